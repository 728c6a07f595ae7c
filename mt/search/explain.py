"""What a model made of a finished translation: how likely each piece was, and where it looked."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

import numpy as np

from mt.languages import HAN, KANA, LETTER
from mt.search.trace import Token, Trace

UNSURE_BELOW = 0.2  # a word is unsure if one of its pieces is less likely than this
_WORD = re.compile(rf"[^\W{HAN}{KANA}]+|[{HAN}{KANA}]")


class Explanation(NamedTuple):
    source_pieces: list[str]
    output_pieces: list[str]
    probabilities: list[float]  # of each output piece
    attention: list[list[float]]  # (output pieces, source pieces): the last layer's, averaged over its heads
    encoder_attention: np.ndarray  # (layers, heads, source labels, source labels)
    decoder_attention: np.ndarray  # (layers, heads, output labels, decoder labels)
    cross_attention: np.ndarray  # (layers, heads, output labels, source labels)
    source_labels: list[str]  # what the encoder read, special tokens included
    output_labels: list[str]  # what the decoder wrote at each step, up to the end token
    decoder_labels: list[str]  # what the decoder read at each step, from the start token
    unsure: list[tuple[int, int]]  # character ranges of the final translation


def explain(traces: Sequence[Trace], translation: str) -> Explanation:
    """`translation` is the text that was made of these passes, with whatever was put back or mended."""
    source = [token for trace in traces for token in trace.source]
    written = [token for trace in traces for token in trace.target[1:]]
    probabilities = [probability for trace in traces for probability in trace.probabilities]
    cross = _side_by_side([trace.cross for trace in traces])
    rows = [row for row, token in enumerate(written) if not token.is_special]
    columns = [column for column, token in enumerate(source) if not token.is_special]
    summary = cross[-1].mean(0)[rows][:, columns]  # the end token soaks up attention that is needed nowhere
    return Explanation(
        source_pieces=[source[column].text for column in columns],
        output_pieces=[written[row].text for row in rows],
        probabilities=[probabilities[row] for row in rows],
        attention=(summary / summary.sum(1, keepdims=True).clip(1e-9)).tolist(),
        encoder_attention=_side_by_side([trace.encoder for trace in traces]),
        decoder_attention=_side_by_side([trace.decoder for trace in traces]),
        cross_attention=cross,
        source_labels=_labels(source),
        output_labels=_labels(written),
        decoder_labels=_labels([token for trace in traces for token in trace.target[:-1]]),
        unsure=_unsure(written, probabilities, translation),
    )


def _labels(tokens: list[Token]) -> list[str]:
    return [token.text if token.text.strip() else token.name for token in tokens]


def _side_by_side(blocks: list[np.ndarray]) -> np.ndarray:
    """The passes' weights along a diagonal: no query looked at another pass's keys."""
    layers, heads, _, _ = blocks[0].shape
    queries, keys = (sum(block.shape[axis] for block in blocks) for axis in (2, 3))
    joined, row, column = np.zeros((layers, heads, queries, keys), np.float32), 0, 0
    for block in blocks:
        joined[:, :, row : row + block.shape[2], column : column + block.shape[3]] = block
        row, column = row + block.shape[2], column + block.shape[3]
    return joined


def _unsure(written: list[Token], probabilities: list[float], translation: str) -> list[tuple[int, int]]:
    """Only the model's own words are marked. What was put back, such as a glossary term, matches none of them."""
    text, least = "", 1.0
    is_doubtful: list[bool] = []  # for each character of the text
    for token, probability in zip(written, probabilities, strict=True):
        least = min(least, probability)
        if added := " " if token.is_special else token.text:  # a character in several bytes has the least of them
            text += added
            is_doubtful += [least < UNSURE_BELOW] * len(added)
            least = 1.0
    own, final = list(_WORD.finditer(text)), list(_WORD.finditer(translation))
    own_words, final_words = ([word[0].casefold() for word in side] for side in (own, final))
    matcher = SequenceMatcher(None, own_words, final_words, autojunk=False)
    ranges: list[tuple[int, int]] = []
    for own_start, final_start, size in matcher.get_matching_blocks():
        for word, shown in zip(own[own_start:][:size], final[final_start:][:size], strict=True):
            if any(is_doubtful[word.start() : word.end()]) and LETTER.search(word[0]):
                is_joined = ranges and ranges[-1][1] == shown.start()  # as the characters of a Chinese word are
                ranges.append((ranges.pop()[0] if is_joined else shown.start(), shown.end()))
    return ranges
