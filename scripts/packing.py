"""From a recipe's finished stages to a bundled model: its weights in 8 bits, and a card with their scores."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from bundled_sources import VALID

import mt
from mt.data.fingerprints import SEEN
from mt.data.store import load_pairs
from mt.files import METRICS
from mt.languages import Direction
from mt.storage.card import write_card
from mt.storage.folder import Model, load_model, save_model, save_moments
from mt.text.quotes import CUSTOMARY
from mt.training.checkpoint import load_checkpoint
from mt.training.moments import with_moments
from mt.training.run import Run
from mt.training.start import load_base, prepare_for
from mt.training.validation import Validator

CPU = torch.device("cpu")
ENGLISH_WORD = re.compile("▁[a-z]{2,}")  # a piece that starts a lower-case word; names must stay spellable
USUALLY_TRANSLATED = 0.2  # a piece's count in the Chinese text, over its count in the English
NOTICE = "These weights are for non-commercial use only, because some of their training data is."
CARD = """
## What it is good for

{good_for}

## Scores

Cased sacreBLEU with its 95% interval, and chrF, from `evaluate.py` with beam 4, on the weights as stored (8 bits).
"Seen" counts the rows whose source or reference is in the training data. The Tatoeba rows are a part of the Tatoeba
Challenge test set v2021-08-07 (Tiedemann 2020), and the validation set is another part, with the news and Wikipedia
sentences of Parallel UD (Zeman et al. 2017). About a fifth of the Tatoeba rows are one English word away from a
training sentence, so they flatter; NTREX-128 (Federmann et al. 2022) does not.

| Direction | Test set | Rows | Seen | BLEU | chrF |
|---|---|---|---|---|---|
{rows}

## How it was made

```
python scripts/train_bundled.py {direction} CORPORA WORK DICTIONARY
```

That runs the stages of `scripts/recipes/{direction}.toml`, which took {steps} steps on a CPU. The stages are bounded
in time, so another machine gives other weights. The model keeps {share:.0%} of the last stage's change to its weights.
The table below says how often the last stage used each source. {encoder}
"""


def pack(direction: Direction, recipe: dict[str, Any], corpora: Path, stages: list[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    made = stages[0].with_name("made")
    model = _averaged(stages, recipe["last_stage_share"])
    if direction.source == "zh":
        forbid_untranslated_words(model, stages[-1])
    _describe(model, direction, recipe)
    save_model(model, folder, quantised=True)

    model = load_model(folder, CPU)  # from here on, everything is measured on the weights as stored
    validator = Validator(model, load_pairs(made / VALID, direction))
    model.info.validation_bleu = validator().bleu
    model.info.write(folder)
    save_moments(with_moments(model, validator.pairs), folder)
    shutil.copyfile(stages[-1] / SEEN, folder / SEEN)

    steps = [f"{pd.read_csv(stage / METRICS).step.max():,}" for stage in stages]
    text = CARD.format(
        direction=direction,
        good_for=recipe["good_for"],
        share=recipe["last_stage_share"],
        encoder=recipe["encoder"],
        rows="\n".join(_score_rows(model, corpora, folder)),
        steps=f"{', '.join(steps[:-1])} and {steps[-1]}",
    )
    usage = f'from mt import Translator\n\noutputs = Translator.load("{direction}").translate(sentences)'
    write_card(folder, model, usage, more=text)


@torch.no_grad()
def _averaged(stages: list[Path], share: float) -> Model:
    """The last stage favours everyday text at the cost of news, so the model keeps only a share of its change."""
    before, model = (load_model(stage, CPU) for stage in stages[-2:])
    checkpoint = load_checkpoint(stages[-1])  # the stage's last weights, which need not be its best
    assert checkpoint
    for name, weight in model.transformer.named_parameters():
        weight.copy_(before.transformer.get_parameter(name).lerp(checkpoint[1][f"model/{name}"], share))
    return model


def forbid_untranslated_words(model: Model, stage: Path) -> None:
    """Take the English words that Chinese text nearly always translates out of the pieces for writing Chinese.

    A word's embedding lies close to its translation's, so the model would often write "tears" for 眼泪.
    """
    run = Run.read(stage)
    store = prepare_for(run.direction, run.options, load_base(run.direction, run.options), tell=lambda _: None)
    sides = np.tile([0, 1], len(store.lengths)).repeat(store.lengths.ravel())
    vocabulary = store.tokenizer.side("en").vocabulary
    in_chinese, in_english = (np.bincount(store.tokens[sides == side], minlength=len(vocabulary)) for side in (0, 1))
    is_word = np.array([bool(ENGLISH_WORD.fullmatch(piece)) for piece in vocabulary])
    forbidden = np.flatnonzero(is_word & (in_chinese < USUALLY_TRANSLATED * in_english))
    model.transformer.output_mask[model.info.directions.index(Direction("en", "zh")), forbidden] = False


def _describe(model: Model, direction: Direction, recipe: dict[str, Any]) -> None:
    info = model.info
    info.notice = NOTICE
    info.base = None
    info.trial = info.weak = False
    info.marks |= {language: CUSTOMARY[language] for language in direction if language in CUSTOMARY}
    info.data = info.data[: len(recipe["sources"])]  # the rest are those of the stages before
    for source, (name, facts) in zip(info.data, recipe["sources"].items(), strict=True):
        source["name"], source["terms"] = name, facts["terms"]


def _score_rows(model: Model, corpora: Path, folder: Path) -> Iterator[str]:
    for direction in model.info.directions:
        for name, files in _test_sets(corpora, model.info.directions[0], direction):
            result = mt.score(direction, models=[folder], **files).attrs
            (facts,) = result["systems"]
            scores = f"{facts['bleu']:.1f} ± {facts['bleu_interval']:.1f} | {facts['chrf']:.1f}"
            yield f"| {direction} | {name} | {result['sentences']:,} | {facts['seen_in_training']} | {scores} |"


def _test_sets(corpora: Path, pair: Direction, direction: Direction) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each one's name, and its files as `mt.score` takes them."""
    yield "Tatoeba", {"data": corpora / str(pair) / "test-tatoeba.tsv"}
    yield "NTREX news", {"data": corpora / str(pair) / "test-ntrex.tsv"}
    if "de" in pair:
        yield "Multi30k test2016", {"data": corpora / "multi30k" / "test_2016_flickr"}
    sources = corpora / "wmt22" / f"{direction}.src.{direction.source}"
    references = corpora / "wmt22" / f"{direction}.ref.A.{direction.target}"
    if sources.exists():
        yield "WMT22, reference A", {"sources": sources, "references": [references]}
