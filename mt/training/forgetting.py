"""Fine-tuning makes a model forget other text. Moving its weights back towards the base's undoes most of that,
and keeps most of the gain (Wortsman et al. 2022).
"""

from pathlib import Path
from typing import NamedTuple

from mt.languages import Direction
from mt.storage.folder import Model
from mt.training.validation import Sample

EVERYDAY = Path(__file__).with_name("everyday.tsv")  # model-written, and never trained on
SHARES = (1.0, 0.9, 0.8, 0.7, 0.6)  # with less of the change, a model no longer uses the terms that it was taught


class Blend(NamedTuple):
    share: float  # of the way from the base's weights to the fine-tuned ones
    before: dict[Direction, float]  # the base's BLEU on everyday sentences
    after: dict[Direction, float]


def limit_forgetting(model: Model, base: Model, most: float, exact: bool) -> Blend | None:
    """Move the model towards its base, as far as the last share, until it has lost at most so much everyday BLEU.

    None, with nothing changed, if there are no such sentences in a direction that both translate.
    """
    samples = [sample for sample in _everyday_samples(model, exact) if sample.direction in base.info.directions]
    if not samples:
        return None
    before = {sample.direction: sample.bleu_of(base) for sample in samples}
    weights = dict(model.transformer.named_parameters())
    tuned = {name: weight.detach().clone() for name, weight in weights.items()}
    for share in SHARES:
        for name, start in base.transformer.named_parameters():
            weights[name].data.copy_(start.detach().to(tuned[name].device).lerp(tuned[name], share))
        after = {sample.direction: sample.bleu_of(model) for sample in samples}
        if all(before[direction] - after[direction] <= most for direction in before):
            break
    return Blend(share, before, after)


def _everyday_samples(model: Model, exact: bool) -> list[Sample]:
    rows = [line.split("\t") for line in EVERYDAY.read_text("utf-8").splitlines()]
    texts = {language: sentences for language, *sentences in zip(*rows, strict=True)}
    return [
        Sample(direction, texts[direction.source], texts[direction.target], exact)
        for direction in model.info.directions
        if direction.source in texts and direction.target in texts
    ]
