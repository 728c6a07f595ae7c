"""Train a bundled model with train.py, and pack it into the package. The model cards list the corpora.

python scripts/train_bundled.py train zh-en CORPORA RUN --max-minutes 90    # further options go to train.py
python scripts/train_bundled.py pack zh-en RUN
"""

import argparse
import shutil
import sys
from itertools import compress
from pathlib import Path

import torch

from mt.cli import main
from mt.data.catalog import data_folder
from mt.data.fingerprints import SEEN, fingerprints
from mt.data.holdout import in_reserve
from mt.data.readers import read_pairs
from mt.data.store import save_pairs
from mt.languages import Direction
from mt.model.folder import load_model, save_model
from mt.model.info import BUNDLED

WEIGHTS = {  # how often an epoch uses each source; those not named, once
    "de-en": {"multi30k": 3, "tatoeba": 1.5},
    "zh-en": {"tatoeba": 3},
}


def train(direction: Direction, corpora: Path, run: Path, options: list[str]) -> int:
    folder = corpora / str(direction)
    sources = sorted((folder / "train").glob("*.tsv.gz")) + [corpora / "multi30k"] * ("de" in direction)
    weights = [WEIGHTS[str(direction)].get(source.name.partition(".")[0], 1) for source in sources]
    excluded = [_tatoeba_reserve(folder / "train" / "tatoeba.tsv.gz", direction), *sorted(folder.glob("test-*.tsv"))]
    arguments = [
        *("--direction", direction, "--both-directions", "--output", run, "--valid", folder / "valid.tsv"),
        *("--data", *sources, "--weights", *weights, "--exclude", *excluded, "--dropout", 0.1, *options),
    ]
    return main([str(argument) for argument in arguments], command="train")


def _tatoeba_reserve(path: Path, direction: Direction) -> Path:
    """Every pair that the catalog's `tatoeba` could hold out, from whichever release of Tatoeba."""
    pairs = list(read_pairs((path,), direction))
    low, high = in_reserve(fingerprints((english for _, english in pairs), "en"))
    reserve = data_folder() / f"tatoeba-reserve.{direction}.jsonl"
    reserve.parent.mkdir(parents=True, exist_ok=True)
    save_pairs(reserve, list(compress(pairs, low | high)), direction)
    return reserve


def pack(direction: Direction, run: Path) -> None:
    folder = BUNDLED / str(direction)
    folder.mkdir(parents=True, exist_ok=True)
    save_model(load_model(run, torch.device("cpu")), folder, quantised=True)
    shutil.copyfile(run / SEEN, folder / SEEN)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("step", choices=["train", "pack"])
    parser.add_argument("direction", choices=list(WEIGHTS))
    parser.add_argument("folders", type=Path, nargs="+")
    known, others = parser.parse_known_args()
    if known.step == "pack":
        pack(Direction.parse(known.direction), known.folders[0])
    else:
        sys.exit(train(Direction.parse(known.direction), known.folders[0], known.folders[1], others))
