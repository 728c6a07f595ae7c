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

from bundled_sources import EXCLUDED, VALID, make_sources
from packing import pack

from mt.cli import main
from mt.files import RECORD
from mt.languages import Direction
from mt.storage.info import BUNDLED
from mt.training.run import finished_at

RECIPES = Path(__file__).with_name("recipes")


def train(direction: Direction, recipe: dict[str, Any], corpora: Path, work: Path, more: list[str]) -> list[Path]:
    """Each stage's folder, once all have finished."""
    made = work / "made"
    stages: list[Path] = []
    for index, stage in enumerate(recipe["stages"]):
        folder = work / f"stage-{index + 1}"
        arguments: list[object] = ["--direction", direction, "--output", folder]
        if (folder / RECORD).exists():
            arguments += ["--resume"]
        else:
            joined = _sources_of_stage(recipe, index)
            sources = [_source_path(name, direction, corpora, made) for name in joined]
            weights = [source["weights"][index] for source in joined.values()]
            arguments += ["--both-directions", "--data", *sources, "--valid", made / VALID]
            arguments += ["--exclude", made / EXCLUDED, *stage["options"].split()]
            arguments += ["--weights", *(there for there, _ in weights)]
            arguments += ["--reverse-weights", *(back for _, back in weights)]
            arguments += ["--init", stages[-1]] if stages else []
        if not finished_at(folder) and (status := main([*map(str, arguments), *more], command="train")):
            sys.exit(status)
        stages.append(folder)
    return stages


def _sources_of_stage(recipe: dict[str, Any], index: int) -> dict[str, Any]:
    """A source joins at the first stage that gives it a weight, so a later one has no part in the tokenizer."""
    return {name: source for name, source in recipe["sources"].items() if any(map(any, source["weights"][: index + 1]))}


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
