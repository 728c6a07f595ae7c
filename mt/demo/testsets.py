"""The test sets that the page offers, and its built-in examples."""

import random
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from mt.data.catalog import corpora_on_disk
from mt.data.readers import ReadOptions, read_pairs
from mt.data.store import TEST
from mt.errors import UserError
from mt.evaluation.testset import TestSet, assemble_test_set, read_test_set
from mt.languages import Direction
from mt.storage.info import CONFIG

if TYPE_CHECKING:  # a job that only scores files needs no torch
    from mt.demo.model_registry import ModelRegistry

EXAMPLES = "built-in examples"


def offered_test_sets(registry: "ModelRegistry", direction: Direction) -> dict[str, str]:
    """The label and the `--data` value of each test set on disk, then of the examples."""
    found = {}
    if not registry.public:
        for offer in registry.offers().get(direction, []):
            if (offer.folder / TEST).is_file():
                found[f"{offer.name}/{TEST}"] = str(offer.folder / TEST)
        found |= {name: name for name in corpora_on_disk(direction)}
    if examples(direction):
        found[EXAMPLES] = EXAMPLES
    return found


@lru_cache
def examples(direction: Direction) -> list[tuple[str, str]]:
    if not set(direction) <= {"en", "de", "zh"}:
        return []
    return list(read_pairs((Path(__file__).with_name("examples.tsv"),), direction, ReadOptions("utf-8")))


def load_test_set(data: str, direction: Direction) -> TestSet:
    if data == EXAMPLES:
        return TestSet.of_pairs(EXAMPLES, direction, examples(direction))
    if Path(data).name == TEST and (Path(data).parent / CONFIG).is_file():  # a run's own, read as evaluate.py reads it
        return assemble_test_set(direction, ReadOptions(), None, None, [], [Path(data).parent])
    return read_test_set(data, direction, ReadOptions())


def random_pair(registry: "ModelRegistry", direction: Direction, model: str) -> tuple[str, str]:
    """From the model's own test set, else a catalog corpus's, else the examples."""
    sets = offered_test_sets(registry, direction)
    usable = [data for name, data in sets.items() if name == f"{model}/{TEST}" or not name.endswith(TEST)]
    if not usable:
        raise UserError(f"There are no test sentences for {direction}: type one.")
    path = Path(usable[0])
    test = _remembered(usable[0], direction, path.stat().st_mtime_ns if path.is_file() else 0)
    row = random.randrange(len(test))
    return test.sources[row], test.references[0][row]


@lru_cache(maxsize=4)
def _remembered(data: str, direction: Direction, modified: int) -> TestSet:
    return load_test_set(data, direction)
