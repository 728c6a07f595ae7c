"""The test sets that the page offers, and its built-in examples."""

from functools import lru_cache
from pathlib import Path

from mt.data.catalog import corpora_on_disk
from mt.data.readers import ReadOptions, read_pairs
from mt.data.store import TEST
from mt.demo.model_registry import ModelRegistry
from mt.evaluation.testset import TestSet, read_test_set
from mt.languages import Direction

EXAMPLES = "built-in examples"


def offered_test_sets(registry: ModelRegistry, direction: Direction) -> dict[str, str]:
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
    return read_test_set(data, direction, ReadOptions())
