"""What a `--data` value means: a corpus that we know by name, or the user's own files."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

from mt.console import say
from mt.data.download import NotPublished, fetch
from mt.data.readers import Part, ReadOptions, find_parts, read_pairs
from mt.errors import UserError
from mt.languages import Direction

MULTI30K_URL = (
    "https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw"
)
MULTI30K_FILES = {
    "train.de.gz": "726e39b2fa9eb9ffb6dc763fb35a179f80fae06ffc5d28b6ace5faa883de28a6",
    "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
    "val.de.gz": "f0cba2f995189cf5770f29a8a9a537a3ad3f51657ad873405082ff6863a5e75a",
    "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
    "test_2016_flickr.de.gz": "9204244e408ccb38d2a55cfcd344df15005fc42a07a6e55ca6c52b6ababb8cc8",
    "test_2016_flickr.en.gz": "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9",
}
OPUS_URL = "https://object.pouta.csc.fi"
# Each corpus uses one of these. Plain "zh" comes last: beside a more exact code, it is some other Chinese.
OPUS_CODES = {"zh": ("zh_cn", "zh_CN", "zhs", "cmn", "zh"), "zh-Hant": ("zh_tw", "zh_TW", "zht")}
OPUS_NOT_MANDARIN = {"ted2020": "zh"}  # it appears to be Cantonese, so not even a copy on disk is used
TATOEBA_VERSION = "v2023-04-12"
TRANSLATION2019ZH_URL = "https://drive.google.com/file/d/1EX8eE5YWBxCaohBO8Fh4e2j3b9C2bTVQ"
TRANSLATION2019ZH_VALID_ROWS = 3200


class Rows(NamedTuple):
    """The pairs of a file, or of two, from `start` up to `stop`."""

    part: Part
    start: int = 0
    stop: int | None = None

    def read(
        self, direction: Direction, options: ReadOptions, on_broken: Callable[[str], None] | None = None
    ) -> Iterator[tuple[str, str]]:
        return islice(read_pairs(self.part, direction, options, on_broken), self.start, self.stop)


@dataclass(frozen=True)
class Corpus:
    name: str
    terms: str = "the terms that its publisher gives"
    train: list[Rows] = field(default_factory=list)
    valid: list[Rows] = field(default_factory=list)
    test: list[Rows] = field(default_factory=list)
    undivided: bool = False  # `train` is all there is, and may as well be a validation or test set
    split_by_hash: bool = False  # its validation and test sets are held out of `train`, whatever else is given


def data_folder() -> Path:
    return Path(os.environ.get("MT_DATA_DIR") or "data").expanduser()


def default_corpus(direction: Direction) -> str:
    if set(direction) == {"de", "en"}:
        return "multi30k"
    if set(direction) == {"zh", "en"}:
        if _translation2019zh_file("train"):
            return "translation2019zh"
        say(f"Using Tatoeba. For translation2019zh (5 million pairs), {_translation2019zh_remedy()}")
    return "tatoeba"


def corpora_on_disk(direction: Direction) -> list[str]:
    """The catalog's corpora for this direction that need no download."""
    present = {
        "multi30k": set(direction) == {"de", "en"}
        and all((data_folder() / "multi30k" / name).is_file() for name in MULTI30K_FILES),
        "translation2019zh": set(direction) == {"zh", "en"} and _translation2019zh_file("valid"),
        "tatoeba": _tatoeba_file(direction).is_file(),
    }
    return [name for name, found in present.items() if found]


def find_corpus(name: str, direction: Direction) -> Corpus:
    """A catalog name comes first; `./multi30k` names a folder."""
    catalog = {"multi30k": _multi30k, "tatoeba": _tatoeba, "translation2019zh": _translation2019zh}
    if name.lower() in catalog:
        return catalog[name.lower()](direction)
    if name.lower().startswith("opus:"):
        return _opus(name, direction)
    path = Path(name).expanduser()
    found = {split: [Rows(part) for part in parts] for split, parts in find_parts(path, direction).items()}
    train, valid, test = found.get("all") or found.get("train", []), found.get("valid", []), found.get("test", [])
    return Corpus(path.resolve().name, train=train, valid=valid, test=test, undivided="all" in found)


def _require_languages(name: str, direction: Direction, first: str, second: str) -> None:
    if set(direction) != {first, second}:
        raise UserError(f"{name} holds {first} and {second}, not {direction}: choose other data or another direction.")


def _multi30k(direction: Direction) -> Corpus:
    _require_languages("multi30k", direction, "de", "en")
    folder = data_folder() / "multi30k"
    for name, sha256 in MULTI30K_FILES.items():
        missing = [other for other in MULTI30K_FILES if other != name and not (folder / other).exists()]
        fetch(f"{MULTI30K_URL}/{name}", folder / name, sha256, missing)
    train, valid, test = (
        [Rows(tuple(folder / f"{stem}.{language}.gz" for language in direction))]
        for stem in ("train", "val", "test_2016_flickr")
    )
    return Corpus("multi30k", "Elliott et al. 2016; no licence stated, for research use", train, valid, test)


def _tatoeba_file(direction: Direction) -> Path:
    return data_folder() / "tatoeba" / _opus_file(*("cmn" if code in OPUS_CODES else code for code in direction))


def _tatoeba(direction: Direction) -> Corpus:
    path = _tatoeba_file(direction)
    fetch(f"{OPUS_URL}/OPUS-Tatoeba/{TATOEBA_VERSION}/moses/{path.name}", path)
    return Corpus("tatoeba", "Tatoeba's contributors, through OPUS; CC BY 2.0 FR", [Rows((path,))], split_by_hash=True)


def _opus(name: str, direction: Direction) -> Corpus:
    match = re.fullmatch(r"opus:(\w[\w.-]*):(\w[\w.-]*)", name, re.IGNORECASE | re.ASCII)
    if not match:
        raise UserError(f"'{name}' is not an OPUS corpus: write opus:NAME:VERSION, such as opus:TED2020:v1.")
    corpus, version = match.groups()
    folder = data_folder() / "opus" / corpus / version
    candidates = product(*(OPUS_CODES.get(code, (code,)) for code in direction))
    names = [_opus_file(*codes) for codes in candidates if OPUS_NOT_MANDARIN.get(corpus.lower()) not in codes]
    for file in sorted(names, key=lambda file: not (folder / file).exists()):
        with suppress(NotPublished):
            path = fetch(f"{OPUS_URL}/OPUS-{corpus}/{version}/moses/{file}", folder / file)
            return Corpus(name, "through OPUS; see the LICENSE in its zip file", [Rows((path,))], undivided=True)
    raise UserError(f"OPUS has no {' or '.join(names)} in {corpus} {version}: check the name at opus.nlpl.eu.")


def _opus_file(*codes: str) -> str:
    return f"{'-'.join(sorted(codes))}.txt.zip"


def _translation2019zh(direction: Direction) -> Corpus:
    _require_languages("translation2019zh", direction, "zh", "en")
    train, valid = _translation2019zh_file("train"), _translation2019zh_file("valid")
    if not valid:
        raise UserError(f"translation2019zh_valid.json is missing: {_translation2019zh_remedy()}")
    return Corpus(
        "translation2019zh",
        "Xu 2019, nlp_chinese_corpus; no licence stated for the text",
        [Rows((train,))] if train else [],
        [Rows((valid,), stop=TRANSLATION2019ZH_VALID_ROWS)],
        [Rows((valid,), start=TRANSLATION2019ZH_VALID_ROWS)],
    )


def _translation2019zh_file(split: str) -> Path | None:
    folders = (data_folder(), data_folder() / "translation2019zh")
    return next((path for folder in folders if (path := folder / f"translation2019zh_{split}.json").is_file()), None)


def _translation2019zh_remedy() -> str:
    return f"download {TRANSLATION2019ZH_URL} and unzip its two .json files into {data_folder()}{os.sep}"
