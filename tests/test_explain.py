"""`Translator.explain`: the pieces that the model read and wrote, its attention, and the words it was unsure of."""

import math
from functools import cache

import numpy as np
import pytest

from mt import Translator, UserError
from mt.search.explain import explain
from mt.search.sentences import Translation
from mt.search.trace import Token, Trace, as_tokens
from mt.text.guarded import Pass
from mt.text.pipeline import Sentence

load = cache(Translator.load)


def test_every_layer_and_head_has_labelled_rows_that_sum_to_one():
    translator = load("de-en")
    shape, explanation = translator.model.info.config.architecture, translator.explain("Der Hund schläft.")
    assert "".join(explanation.source_labels) == "Der Hund schläft.</s>"
    assert "".join(explanation.output_labels) == translator.translate(["Der Hund schläft."])[0] + "</s>"
    assert explanation.decoder_labels == ["<2en>", *explanation.output_labels[:-1]]
    read, written = len(explanation.source_labels), len(explanation.output_labels)
    for weights, expected in [
        (explanation.encoder_attention, (shape.encoder_layers, shape.heads, read, read)),
        (explanation.decoder_attention, (shape.decoder_layers, shape.heads, written, written)),
        (explanation.cross_attention, (shape.decoder_layers, shape.heads, written, read)),
    ]:
        assert weights.shape == expected and np.allclose(weights.sum(-1), 1, atol=1e-5)
        assert not np.allclose(weights[0], weights[1]) and not np.allclose(weights[:, 0], weights[:, 1])
    assert not np.triu(explanation.decoder_attention, 1).any()
    dog = explanation.attention[explanation.output_pieces.index(" dog")]
    assert explanation.source_pieces[np.argmax(dog)] == " Hund"


@pytest.mark.parametrize(
    ("direction", "text", "glossary"),
    [
        ("en-de", "THE DOG IS SLEEPING IN THE GARDEN.", None),
        ("en-de", "The dog sleeps at https://example.org for $1,250.50.", {"dog": "Wauwau"}),
        ("zh-en", "车站在哪里？", None),
        ("en-zh", "“Where is the station?”", None),
    ],
)
def test_the_probabilities_are_those_that_the_search_saw(direction, text, glossary):
    translator = load(direction, exact=True)
    (sentence,) = translator.alternatives(text, 2, glossary)
    explanation = translator.explain(sentence)
    assert "".join(explanation.source_pieces) == "".join(one.source for one in sentence.passes)
    assert "".join(explanation.output_pieces) == "".join(one.output.text for one in sentence.passes)
    totals = sum(one.output.score * (len(one.output.ids) + 1) for one in sentence.passes)
    assert totals < sum(map(math.log, explanation.probabilities)) < totals + 1  # the rest is the end token's


def test_the_pieces_are_those_written_even_if_the_text_encodes_otherwise():
    translator = load("de-en")
    ids = [translator.model.tokenizer.processor.piece_to_id(piece) for piece in ("▁d", "o", "g")]
    output = Translation.written("dog", -1.0, ids)
    assert translator.explain(Sentence("Hund", [output], [Pass("Hund", output)])).output_pieces == ["d", "o", "g"]


def test_pieces_spell_the_text():
    tokenizer, text = load("de-en").model.tokenizer, "The 龘 cat 🎉"
    tokens = as_tokens(tokenizer.encode([text])[0], tokenizer.decode, str, ())
    assert "".join(token.text for token in tokens) == text


def test_sentences_lie_side_by_side_and_there_is_a_limit():
    translator = load("de-en")
    both, first = translator.explain("Der Hund schläft. Ich bin müde."), translator.explain("Der Hund schläft.")
    _, _, rows, columns = first.cross_attention.shape
    assert np.array_equal(both.cross_attention[:, :, :rows, :columns], first.cross_attention)
    assert not both.cross_attention[:, :, rows:, :columns].any() and np.allclose(both.cross_attention.sum(-1), 1)
    assert translator.explain("12 + 3") is None
    with pytest.raises(UserError, match="1,500 characters"):
        translator.explain("Der Hund schläft. " * 90)
    with pytest.raises(UserError, match="Only strings"):
        translator.explain(None)


@pytest.mark.parametrize(
    ("pieces", "translation", "unsure"),
    [
        ("The| ca?|t| s|its?|.", "“The cat sits.”", ["cat", "sits"]),
        ("the?| XQ?| saw| the| 5?| dogs", "THE Wauwau SAW THE 5 DOGS", ["THE"]),
        ("a| b| a?", "a b a", ["a"]),
        ("我|喜欢?|小|?|龘|。?", "我喜欢小龘。", ["喜欢", "龘"]),
    ],
)
def test_unsure_ranges_mark_the_models_own_words_in_the_final_text(pieces, translation, unsure):
    """A piece with a question mark is unlikely."""
    pieces, special = pieces.split("|"), Token("", "</s>", True)
    target = [special, *(Token(piece.rstrip("?"), piece, False) for piece in pieces), special]
    probabilities = [0.1 if piece.endswith("?") else 0.9 for piece in pieces] + [0.1]
    weights = np.ones((1, 1, len(probabilities), 1))
    trace = Trace([Token("x", "x", False)], target, probabilities, weights, weights, weights)
    ranges = explain([trace], translation).unsure
    assert [translation[start:end] for start, end in ranges] == unsure
    assert ranges[-1][0] == (0 if unsure == ["THE"] else translation.rindex(unsure[-1]))
