"""Train a bundled model by its recipe in scripts/recipes, and pack it into the package.

python scripts/train_bundled.py zh-en CORPORA WORK cedict_ts.u8

Run it again to go on after an interruption. CORPORA has a folder for each pair, with train/NAME.tsv.gz for each
source, valid*.tsv, test-tatoeba.tsv and test-ntrex.tsv; and the folders multi30k, wmt22 and monolingual.
"""

import argparse
import sys
import tomllib
from pathlib import Path
from typing import Any

from bundled_sources import EXCLUDED, VALID, english_to_teach, make_sources
from packing import pack
from teachers import taught_pairs

from mt.cli import main
from mt.data.store import save_pairs
from mt.devices import pick_device
from mt.files import RECORD
from mt.languages import Direction
from mt.storage.info import BUNDLED
from mt.training.run import finished_at

RECIPES = Path(__file__).with_name("recipes")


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
                    _teach(direction, source, work, work / "made" / f"{name}.jsonl")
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


def _teach(direction: Direction, source: dict[str, Any], work: Path, file: Path) -> None:
    """The source's teacher is a stage's name or a model's."""
    if not file.exists():
        english, teacher = english_to_teach(work / "made", source), source["teacher"]
        model = str(work / teacher) if teacher.startswith("stage-") else teacher
        save_pairs(file, taught_pairs(english, direction.source, model, pick_device()), direction)


def _source_path(name: str, direction: Direction, corpora: Path, made: Path) -> Path:
    places = (made / f"{name}.jsonl", corpora / str(direction) / "train" / f"{name}.tsv.gz", corpora / name)
    return next((path for path in places if path.exists()), places[1])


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
