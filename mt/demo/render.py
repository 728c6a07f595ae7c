"""The page's HTML. Every text that comes from a user or a model goes through `escape`."""

import base64
import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from mt.evaluation.scores import sentence_scores
from mt.languages import HAN, KANA
from mt.text.pipeline import Sentence

if TYPE_CHECKING:  # a job that only scores files needs no torch
    from mt.search.explain import Explanation

_TOKEN = re.compile(rf"\s*(?:[^\W{HAN}{KANA}]+|\S)")  # a word, or one Chinese character or mark, with its space
MOST_CELLS = 10_000  # in an attention map
LONGEST_CELL = 50  # characters, in the first rows of an upload


class AttentionMap(NamedTuple):
    title: str
    queries: list[str]
    keys: list[str]
    weights: list[list[float]]  # (queries, keys)


def card(
    model: str,
    translation: str,
    language: str = "",
    unsure: Sequence[tuple[int, int]] = (),
    below: str = "",
    is_outdated: bool = False,
) -> str:
    """One model's translation, with the character ranges in `unsure` highlighted."""
    parts, position = [], 0
    for start, end in unsure:
        parts += [escape(translation[position:start]), f"<mark>{escape(translation[start:end])}</mark>"]
        position = end
    text = "".join(parts) + escape(translation[position:])
    copy = '<button class="copy" type="button">Copy</button>' if translation else ""
    heading = f"Translation by {escape(model)}"
    return (
        f'<section class="card{" outdated" if is_outdated else ""}"><header><span>{heading}</span>{copy}</header>'
        f'<div class="translation" tabindex="0" role="region" aria-label="{heading}" lang="{language}">{text}</div>'
        f"{below}</section>"
    )


@lru_cache(maxsize=64)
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


def details(sentence: Sentence, explanation: "Explanation | None", attention: AttentionMap | None) -> str:
    rows = "".join(f"<tr><td>{score:.3f}</td><td>{escape(text)}</td></tr>" for text, score in sentence.translations)
    parts = [
        f"<h3>{escape(sentence.source)}</h3><h4>Alternatives</h4>",
        f'<table class="alternatives"><tr><th>Score</th><th>Translation</th></tr>{rows}</table>',
    ]
    if explanation:
        parts += ["<h4>Confidence in each word</h4>", _confidence(explanation)]
    if attention:
        parts += [f"<h4>{attention.title}</h4>", _heat_map(attention)]
    return "".join(parts)


def _confidence(explanation: "Explanation") -> str:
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


def _heat_map(attention: AttentionMap) -> str:
    """A table rather than a picture, so that the browser's own fonts write the Chinese."""
    if len(attention.queries) * len(attention.keys) > MOST_CELLS:
        return note("This sentence is too long to draw.")
    head = "".join(f"<th><span>{escape(piece)}</span></th>" for piece in attention.keys)
    rows = []
    for piece, weights in zip(attention.queries, attention.weights, strict=True):
        cells = "".join(f'<td style="--weight:{weight:.2f}" title="{weight:.2f}"></td>' for weight in weights)
        rows.append(f"<tr><th>{escape(piece)}</th>{cells}</tr>")
    return wide(f'<table class="heat"><thead><tr><th></th>{head}</tr></thead>{"".join(rows)}</table>')


def first_rows(headings: Sequence[str], rows: Sequence[Sequence[str]], used: Sequence[int]) -> str:
    """The start of an upload, with the `used` columns tinted."""

    def cells(tag: str, texts: Sequence[str]) -> str:
        classes = ["used" if column in used else "unused" for column in range(len(texts))]
        shortened = [text if len(text) <= LONGEST_CELL else text[:LONGEST_CELL] + "…" for text in texts]
        pairs = zip(classes, shortened, strict=True)
        return "<tr>" + "".join(f'<{tag} class="{kind}">{escape(text)}</{tag}>' for kind, text in pairs) + "</tr>"

    return wide(f'<table class="preview">{cells("th", headings)}{"".join(cells("td", row) for row in rows)}</table>')


def wide(html: str) -> str:
    """A box that scrolls sideways, by keyboard too."""
    return f'<div class="wide" tabindex="0">{html}</div>'


def note(text: str, kind: str = "note") -> str:
    return f'<p class="{kind}">{escape(text)}</p>' if text else ""


def error(text: str) -> str:
    return f'<p class="mistake" role="alert">{escape(text)}</p>' if text else ""


def status(what: str, done: int, total: int) -> str:
    if total <= 1:
        return note(f"{what}…")
    return note(f"{what}: {done:,} of {total:,}") + f'<progress value="{done}" max="{total}"></progress>'


def downloads(files: Sequence[tuple[str, bytes]]) -> str:
    """Links that hold the files themselves, so that the server keeps no result for another visitor to fetch."""
    return " ".join(
        f'<a class="download" download="{escape(name)}" '
        f'href="data:application/octet-stream;base64,{base64.b64encode(content).decode()}">Download {escape(name)}</a>'
        for name, content in files
    )
