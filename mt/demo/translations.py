"""The Translate tab's background work: a translation first, and then what the model made of it."""

import time
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mt.demo import limits, render
from mt.demo.model_registry import ModelRegistry
from mt.languages import Direction
from mt.search.explain import Explanation
from mt.text.glossary import parse_glossary
from mt.text.pipeline import Sentence
from mt.translator import Translator

DETAILED_SENTENCES = 5
ATTENTION_KINDS = {
    "cross": "Cross-attention",
    "encoder": "Encoder self-attention",
    "decoder": "Decoder self-attention",
}


class Request(NamedTuple):
    direction: Direction
    source: str
    glossary: str
    number: int  # so that asking again translates again, with the newest weights of a run that is training


@dataclass(frozen=True, eq=False)
class Translation:
    text: str
    facts: str  # the device, the beam size and the time taken
    translator: Translator
    source: str
    beam_size: int
    glossary: dict[str, str]


@dataclass(frozen=True, eq=False)
class Analysis:
    translator: Translator
    sentences: list[Sentence]
    unsure: list[tuple[int, int]]  # ranges of characters in the whole translation
    sizes: dict[str, tuple[int, int]]  # the layers and heads of each kind of attention


class AttentionChoice(NamedTuple):
    kind: str
    layer: int  # counted from 1; 0 is the last
    head: int  # counted from 1; 0 is the mean of all


def translate(registry: ModelRegistry, request: Request, model: str, beam: float | None) -> Translation:
    source, beam_size = limits.check_text("source", request.source), limits.check_beam_size(beam)
    glossary = parse_glossary(limits.check_text("glossary", request.glossary))
    translator = registry.translator(request.direction, model)
    started = time.perf_counter()
    (text,) = translator.translate([source], beam_size, glossary)
    facts = f"{translator.device}, beam {beam_size}, {1000 * (time.perf_counter() - started):,.0f} ms"
    return Translation(text, facts, translator, source, beam_size, glossary)


def analyse(translation: Translation) -> Analysis:
    """The explanations are large, so only the marks are kept, and `details` makes again those that it shows."""
    translator = translation.translator
    sentences = translator.alternatives(translation.source, translation.beam_size, translation.glossary)
    unsure, sizes = [], {}
    # The layout may have broken and indented a sentence's lines, so it is looked for without any white space.
    places = [place for place, character in enumerate(translation.text) if not character.isspace()]
    whole, position = _squeezed(translation.text), 0
    for sentence in sentences:
        text, explanation = sentence.translations[0].text, translator.explain(sentence)
        if explanation:
            sizes = {kind: _attention(explanation, kind)[0].shape[:2] for kind in ATTENTION_KINDS}
        if (found := whole.find(_squeezed(text), position)) < 0:
            continue
        position = found + len(_squeezed(text))
        for start, end in explanation.unsure if explanation else []:
            first, last = found + len(_squeezed(text[:start])), found + len(_squeezed(text[:end])) - 1
            unsure.append((places[first], places[last] + 1))
    return Analysis(translator, sentences, unsure, sizes)


def _squeezed(text: str) -> str:
    return "".join(text.split())


def details(analysis: Analysis, choice: AttentionChoice) -> str:
    parts = []
    for sentence in analysis.sentences[:DETAILED_SENTENCES]:
        explanation = analysis.translator.explain(sentence)
        attention = _attention_map(explanation, choice) if explanation else None
        parts.append(render.details(sentence, explanation, attention))
    if len(analysis.sentences) > DETAILED_SENTENCES:
        parts.append(render.note(f"These are the first {DETAILED_SENTENCES} sentences."))
    return "".join(parts) or render.note("There is no sentence to explain.")


def _attention(explanation: Explanation, kind: str) -> tuple[np.ndarray, list[str], list[str]]:
    """The weights, as (layers, heads, queries, keys), and the labels of the queries and the keys."""
    if kind == "encoder":
        return explanation.encoder_attention, explanation.source_labels, explanation.source_labels
    if kind == "decoder":
        return explanation.decoder_attention, explanation.output_labels, explanation.decoder_labels
    return explanation.cross_attention, explanation.output_labels, explanation.source_labels


def _attention_map(explanation: Explanation, choice: AttentionChoice) -> render.AttentionMap:
    weights, queries, keys = _attention(explanation, choice.kind)
    layer = choice.layer or len(weights)
    shown = weights[layer - 1, choice.head - 1] if choice.head else weights[layer - 1].mean(axis=0)
    heads = f"head {choice.head}" if choice.head else "mean of all heads"
    title = f"{ATTENTION_KINDS.get(choice.kind, 'Attention')}, layer {layer}, {heads}"
    return render.AttentionMap(title, queries, keys, shown.tolist())
