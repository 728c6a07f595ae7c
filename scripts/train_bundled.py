"""Train a bundled model by its recipe in scripts/recipes, and pack it into the package.

python scripts/train_bundled.py zh-en CORPORA WORK cedict_ts.u8

Run it again to go on after an interruption. CORPORA has a folder for each pair, with train/NAME.tsv.gz for each
source, valid*.tsv, test-tatoeba.tsv and test-ntrex.tsv; and the folders multi30k, wmt22 and monolingual.
"""

import argparse
import shutil
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from bundled_sources import ENGLISH, EXCLUDED, VALID, make_sources
from teachers import taught_pairs

import mt
from mt.cli import main
from mt.data.fingerprints import SEEN
from mt.data.store import save_pairs
from mt.devices import pick_device
from mt.files import RECORD
from mt.languages import Direction
from mt.storage.card import write_card
from mt.storage.folder import load_model, save_model, save_moments
from mt.storage.info import BUNDLED
from mt.text.quotes import CUSTOMARY
from mt.training.checkpoint import load_checkpoint
from mt.training.run import finished_at

RECIPES = Path(__file__).with_name("recipes")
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
in time, so another machine gives other weights. The table below has the first stage's weights. {encoder}
"""


def train(direction: Direction, recipe: dict[str, Any], corpora: Path, work: Path, more: list[str]) -> list[Path]:
    """Each stage's folder, once all have finished."""
    stages = [work / f"stage-{index + 1}" for index in range(len(recipe["stages"]))]
    for index, folder in enumerate(stages):
        if finished_at(folder):
            continue
        arguments: list[object] = ["--direction", direction, "--output", folder]
        if (folder / RECORD).exists():
            arguments += ["--resume"]
        else:
            for name, source in sources_of(recipe, index).items():
                if "teacher" in source:
                    _teach(direction, source["teacher"], work, work / "made" / f"{name}.jsonl")
            arguments += data_options(direction, recipe, index, corpora, work / "made")
            arguments += stage_options(recipe, index, work)
        if status := main([*map(str, arguments), *more], command="train"):
            sys.exit(status)
    return stages


def sources_of(recipe: dict[str, Any], index: int) -> dict[str, Any]:
    """A source joins at the first stage that gives it a weight, so that an earlier stage can be its teacher."""
    return {name: source for name, source in recipe["sources"].items() if any(map(any, source["weights"][: index + 1]))}


def data_options(direction: Direction, recipe: dict[str, Any], index: int, corpora: Path, made: Path) -> list[object]:
    sources = [_source_path(name, direction, corpora, made) for name in sources_of(recipe, index)]
    return ["--data", *sources, "--valid", made / VALID, "--exclude", made / EXCLUDED]


def stage_options(recipe: dict[str, Any], index: int, work: Path) -> list[object]:
    there, back = zip(*(source["weights"][index] for source in sources_of(recipe, index).values()), strict=True)
    start = ["--init", work / f"stage-{index}"] if index else []
    weights = ["--both-directions", "--weights", *there, "--reverse-weights", *back]
    return [*start, *weights, *recipe["stages"][index]["options"].split()]


def _teach(direction: Direction, teacher: str, work: Path, file: Path) -> None:
    """`teacher` is a stage's name or a model's."""
    if not file.exists():
        english = (work / "made" / ENGLISH).read_text("utf-8").split("\n")
        model = str(work / teacher) if teacher.startswith("stage-") else teacher
        save_pairs(file, taught_pairs(english, direction.source, model, pick_device()), direction)


def _source_path(name: str, direction: Direction, corpora: Path, made: Path) -> Path:
    places = (made / f"{name}.jsonl", corpora / str(direction) / "train" / f"{name}.tsv.gz", corpora / name)
    return next((path for path in places if path.exists()), places[1])


def pack(direction: Direction, recipe: dict[str, Any], corpora: Path, stages: list[Path], folder: Path) -> None:
    """Store the last stage's weights in 8 bits, and write a card with the scores of what is stored."""
    folder.mkdir(parents=True, exist_ok=True)
    model = load_model(stages[-1], torch.device("cpu"))
    info = model.info
    info.notice = NOTICE
    info.base = None
    info.trial = info.weak = False
    info.marks |= {language: CUSTOMARY[language] for language in direction if language in CUSTOMARY}
    info.data = info.data[-len(recipe["sources"]) :]  # each stage lists the same sources, and the first comes last
    for source, (name, facts) in zip(info.data, recipe["sources"].items(), strict=True):
        source["name"], source["terms"] = name, facts["terms"]
    save_model(model, folder, quantised=True)
    save_moments(model, folder)
    shutil.copyfile(stages[-1] / SEEN, folder / SEEN)

    rows = []
    for way in info.directions:
        for name, files in _test_sets(corpora, direction, way):
            result = mt.score(way, models=[folder], **files).attrs
            (facts,) = result["systems"]
            scores = f"{facts['bleu']:.1f} ± {facts['bleu_interval']:.1f} | {facts['chrf']:.1f}"
            rows.append(f"| {way} | {name} | {result['sentences']:,} | {facts['seen_in_training']} | {scores} |")
    steps = [checkpoint[0].step for stage in stages if (checkpoint := load_checkpoint(stage))]
    text = CARD.format(
        direction=direction,
        good_for=recipe["good_for"],
        encoder=recipe["encoder"],
        rows="\n".join(rows),
        steps=" and ".join(f"{count:,}" for count in steps),
    )
    usage = f'from mt import Translator\n\noutputs = Translator.load("{direction}").translate(sentences)'
    write_card(folder, model, usage, more=text)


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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.epilog = "Any other option goes to train.py, for every stage."
    parser.add_argument("direction", choices=sorted(path.stem for path in RECIPES.glob("*.toml")))
    parser.add_argument("corpora", type=Path)
    parser.add_argument("work", type=Path, help="a folder for the made sources and the runs")
    parser.add_argument("dictionary", type=Path, help="the text file of CC-CEDICT for zh-en, or of Ding for de-en")
    parser.add_argument("--exclude", type=Path, nargs="+", default=[], help="further pairs never to train on")
    parser.add_argument("--into", type=Path, help="the packed model's folder (default: the package's)")
    given, others = parser.parse_known_args()
    pair = Direction.parse(given.direction)
    settings = tomllib.loads((RECIPES / f"{pair}.toml").read_text("utf-8"))
    if not (given.work / "made").exists():
        given.work.mkdir(parents=True, exist_ok=True)
        make_sources(pair, given.corpora, given.work / "made", given.exclude, given.dictionary)
    runs = train(pair, settings, given.corpora, given.work, others)
    pack(pair, settings, given.corpora, runs, given.into or BUNDLED / str(pair))
