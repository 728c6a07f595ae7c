"""The files that a bundled model trains and validates on: the published corpora, and the pairs made from them."""

import gzip
import random
import tempfile
from itertools import compress
from pathlib import Path

import numpy as np
from dated_pairs import dated
from made_pairs import Maker
from word_lists import Pair, from_cedict, from_ding

from mt.data.cleaning import Cleaner
from mt.data.fingerprints import contains, distinct, fingerprints
from mt.data.holdout import in_reserve
from mt.data.readers import read_pairs
from mt.data.store import save_pairs
from mt.languages import Direction

VALID, EXCLUDED = "valid.jsonl", "excluded.jsonl"
PRACTICAL = Path(__file__).with_name("practical.tsv")
SAMPLE = 12_000  # pairs of each corpus but Tatoeba to make others from, so that no large corpus sets the words' senses


def make_sources(direction: Direction, corpora: Path, folder: Path, exclude: list[Path], dictionary: Path) -> None:
    """Fill `folder` with a NAME.jsonl for each made source, the validation set, and the pairs never to train on."""
    published = corpora / str(direction)
    valid = _read(sorted(published.glob("valid*.tsv")), direction)
    tatoeba = _read([published / "train" / "tatoeba.tsv.gz"], direction)
    excluded = _read([*sorted(published.glob("test-*.tsv")), *exclude], direction)
    excluded += compress(tatoeba, _is_reserved(tatoeba))

    pairs: list[Pair] = []
    for file in sorted(published.glob("train/*.tsv.gz")):
        rows = _read([file], direction)
        count = len(rows) if file.name.startswith("tatoeba") else min(len(rows), SAMPLE)
        pairs += Cleaner(direction)(random.Random(0).sample(rows, count))
    pairs = _without(pairs, valid + excluded, direction)  # a variant of a held-out pair would give it away

    with tempfile.TemporaryDirectory(dir=folder.parent) as partial:
        for name, made in _made_from(pairs, direction, corpora, dictionary).items():
            save_pairs(Path(partial, f"{name}.jsonl"), made, direction)
        save_pairs(Path(partial, VALID), valid, direction)
        save_pairs(Path(partial, EXCLUDED), excluded, direction)
        Path(partial).rename(folder)


def _read(files: list[Path], direction: Direction) -> list[Pair]:
    return [pair for file in files for pair in read_pairs((file,), direction, on_broken=print)]


def _is_reserved(pairs: list[Pair]) -> np.ndarray:
    """Which pairs the catalog's `tatoeba` could hold out, from whichever release of Tatoeba."""
    low, high = in_reserve(fingerprints((english for _, english in pairs), "en"))
    return low | high


def _without(pairs: list[Pair], others: list[Pair], direction: Direction) -> list[Pair]:
    """The pairs that share no sentence with the others."""
    overlaps = np.zeros(len(pairs), dtype=bool)
    for side, language in enumerate(direction):
        banned = distinct(fingerprints((pair[side] for pair in others), language))
        overlaps |= contains(banned, fingerprints((pair[side] for pair in pairs), language))
    return list(compress(pairs, ~overlaps))


def _made_from(pairs: list[Pair], direction: Direction, corpora: Path, dictionary: Path) -> dict[str, list[Pair]]:
    maker = Maker(direction, pairs)
    made = {"phrases": maker.phrases(), "copies": maker.copies(), "dates": dated(pairs, direction.source)}
    if direction.source == "zh":
        made["cedict"], made["cedict-headwords"], made["cedict-glosses"] = from_cedict(dictionary, pairs)
        made["practical"] = _read([PRACTICAL], direction)
    else:
        texts = (gzip.decompress(file.read_bytes()).decode() for file in sorted(corpora.glob("monolingual/*.gz")))
        made["ding"], made["ding-german"], made["ding-english"] = from_ding(dictionary, pairs, texts)
    return {name: list(compress(rows, ~_is_reserved(rows))) for name, rows in made.items()}
