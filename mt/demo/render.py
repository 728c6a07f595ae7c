"""The page's HTML. Every text that comes from a user or a model goes through `escape`."""

import base64
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from html import escape

from mt.demo.jobs import Status
from mt.evaluation.scores import sentence_scores
from mt.languages import HAN, KANA
from mt.search.explain import Explanation
from mt.text.pipeline import Sentence

_TOKEN = re.compile(rf"\s*(?:[^\W{HAN}{KANA}]+|\S)")  # a word, or one Chinese character or mark, with its space


def comparison(output: str, reference: str, language: str) -> str:
    """The translation beside the reference, with their scores, and with what they share marked."""
    sides = [_TOKEN.findall(text.strip()) for text in (output, reference)]
    ours, theirs = ([token.strip() for token in side] for side in sides)
    blocks = SequenceMatcher(None, ours[: 3 * len(theirs) + 100], theirs).get_matching_blocks()  # bounds its time
    columns = []
    for side, (heading, tokens) in enumerate(zip(("Translation", "Reference"), sides, strict=True)):
        shared = {block[side] + offset for block in blocks for offset in range(block.size)}
        marked = (_mark(token, f'class="{"same" if at in shared else "differs"}"') for at, token in enumerate(tokens))
        columns.append(f'<div><h4>{heading}</h4><p lang="{language}">{"".join(marked)}</p></div>')
    bleu, chrf = sentence_scores(output, [reference], language)
    scores = f'<p class="scores">BLEU <b>{bleu:.1f}</b> · chrF <b>{chrf:.1f}</b></p>'
    return f'{scores}<div class="beside">{"".join(columns)}</div>'


def _mark(token: str, attributes: str) -> str:
    word = token.lstrip()
    return f"{token[: len(token) - len(word)]}<span {attributes}>{escape(word)}</span>"


def details(sentence: Sentence, explanation: Explanation | None) -> str:
    rows = "".join(f"<tr><td>{score:.3f}</td><td>{escape(text)}</td></tr>" for text, score in sentence.translations)
    parts = [
        f"<h3>{escape(sentence.source)}</h3><h4>Alternatives</h4>",
        f'<table class="alternatives"><tr><th>Score</th><th>Translation</th></tr>{rows}</table>',
    ]
    if explanation:
        parts += [
            "<h4>Confidence in each word</h4>",
            _confidence(explanation),
            "<h4>Attention</h4>",
            _heat_map(explanation),
        ]
    return "".join(parts)


def _confidence(explanation: Explanation) -> str:
    """A word's probability is the product of its pieces'."""
    words: list[tuple[str, float]] = []
    for piece, probability in zip(explanation.output_pieces, explanation.probabilities, strict=True):
        if words and (not words[-1][0].strip() or not piece or _TOKEN.fullmatch(words[-1][0] + piece)):
            words[-1] = (words[-1][0] + piece, words[-1][1] * probability)
        else:
            words.append((piece, probability))
    cells = (
        f'<span style="--sure:{sure:.2f}">{escape(word.strip())}<small>{sure:.0%}</small></span>'
        for word, sure in words
    )
    return f'<p class="confidence">{"".join(cells)}</p>'


def _heat_map(explanation: Explanation) -> str:
    """A table rather than a picture, so that the browser's own fonts write the Chinese."""
    head = "".join(f"<th><span>{escape(piece)}</span></th>" for piece in explanation.source_pieces)
    rows = (
        f"<tr><th>{escape(piece)}</th>"
        + "".join(f'<td style="--weight:{w:.2f}" title="{w:.2f}"></td>' for w in weights)
        for piece, weights in zip(explanation.output_pieces, explanation.attention, strict=True)
    )
    return f'<div class="wide"><table class="heat"><thead><tr><th></th>{head}</thead>{"".join(rows)}</table></div>'


def note(text: str, kind: str = "note") -> str:
    return f'<p class="{kind}">{escape(text)}</p>' if text else ""


def status(progress: Status) -> str:
    bar = f'<progress value="{progress.done}" max="{progress.total}"></progress>' if progress.total else ""
    return note(progress.what) + bar


def downloads(files: Sequence[tuple[str, bytes]]) -> str:
    """Links that hold the files themselves, so that the server keeps no result for another visitor to fetch."""
    return " ".join(
        f'<a class="download" download="{escape(name)}" '
        f'href="data:application/octet-stream;base64,{base64.b64encode(content).decode()}">Download {escape(name)}</a>'
        for name, content in files
    )
