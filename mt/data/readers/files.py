"""Find the files that a name stands for, pair them by language, and sort them into splits."""

import re
from collections.abc import Iterable
from pathlib import Path

from mt.data.readers.names import closeness, language_of
from mt.errors import UserError
from mt.languages import Direction

Part = tuple[Path, ...]  # one file holding both languages, or (source-language file, target-language file)

_SPLIT = re.compile(
    r"(?<![a-z])(?:news)?(?:(?P<train>train(?:ing)?)|(?P<valid>val|valid|validation|dev)|(?P<test>(?:dev)?test|tst))"
    r"(?:set|data)?(?![a-z])"
)
_CLUTTER = re.compile(r"[._~]|(readme|licen[cs]e|copying|citation|changelog|dataset_infos?)(\b|_)", re.IGNORECASE)
_LOCALISATION_SUFFIXES = {".po", ".xlf", ".xliff", ".sdlxliff", ".mqxliff"}
_DATA_SUFFIXES = {".csv", ".json", ".jsonl", ".ndjson", ".parquet", ".tab", ".tmx", ".tsv", ".txt", ".xlsx", ".zip"}
_DATA_SUFFIXES |= _LOCALISATION_SUFFIXES
_WMT_REFERENCE = re.compile(r"-ref\.\w+\.sgm$")
_ROLE_SUFFIXES = {"src": 0, "source": 0, "tgt": 1, "trg": 1, "target": 1}


def find_parts(path: Path, direction: Direction) -> dict[str, list[Part]]:
    """The parts of a file, a pair's stem or a folder: under "train", "valid" and "test", or else under "all"."""
    try:
        if not path.is_dir():
            return {"all": [_named_part(path, direction)]}
        files = [file.relative_to(path) for file in path.rglob("*") if file.is_file()]
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error.strerror}): check the path and its permissions.") from error
    splits = sort_files(files, direction, str(path))
    return {split: [tuple(path / file for file in part) for part in parts] for split, parts in splits.items()}


def sort_files(files: Iterable[Path], direction: Direction, place: str) -> dict[str, list[Part]]:
    """As `find_parts`, for the relative names in a folder or an archive."""
    wanted = [file for file in files if not any(_is_irrelevant(name, direction) for name in file.parts)]
    wanted = [file for file in wanted if not _is_other_locale(file, direction)]
    splits: dict[str, list[Part]] = {}
    # WMT has a set for each direction. The one whose source file is no reference comes first.
    for part in sorted(
        _parts(wanted, direction, place), key=lambda part: (bool(_WMT_REFERENCE.search(part[0].name)), part)
    ):
        match = _SPLIT.search(part[0].as_posix().lower())
        splits.setdefault(str(match.lastgroup) if match else "all", []).append(part)
    if not splits:
        raise UserError(
            f"{place} holds no {direction} data: it needs a table, JSON, TMX or {_pair('NAME', direction)}."
        )
    if len(splits) > 1 and "all" in splits:  # Beside train files, an unnamed one may well be all splits together.
        splits.setdefault("train", splits.pop("all"))
    return splits


def _named_part(path: Path, direction: Direction) -> Part:
    stem, language = _stem_and_language(path, direction) if path.is_file() else (path, None)
    if path.parent.is_dir() and (language or not path.exists()):
        prefix = "" if stem == path.parent else stem.name
        siblings = [file for file in path.parent.iterdir() if file.name.startswith(prefix) and file.is_file()]
        files = _by_language(siblings, direction).get(stem, {}) | ({language: path} if language else {})
        if set(direction) <= set(files) and language in (*direction, None):
            return files[direction.source], files[direction.target]
    if not path.exists():
        raise UserError(f"Cannot find {path}: give a file, a folder, or the stem of {_pair(path.name, direction)}.")
    return (path,)


def _parts(files: list[Path], direction: Direction, place: str) -> list[Part]:
    parts: list[Part] = []
    for stem, group in _by_language(files, direction).items():
        own = tuple(group[language] for language in direction if language in group)
        # manythings.org's deu.txt holds both languages.
        if len(own) == 2 or (own and _unzipped(own[0]).suffix.lower() == ".txt"):
            parts.append(own)
        elif own and len(group) == 1:
            raise UserError(f"{own[0]} in {place} has no partner: it needs {_pair(stem.name, direction)}.")
    others = {_unzipped(file): file for file in sorted(files)[::-1] if not _stem_and_language(file, direction)[1]}
    tables = [(file,) for name, file in others.items() if name.suffix.lower() in _DATA_SUFFIXES]
    return parts + tables or [(file,) for file in others.values()]


def _by_language(files: list[Path], direction: Direction) -> dict[Path, dict[str, Path]]:
    groups: dict[Path, dict[str, Path]] = {}
    for file in sorted(files):
        stem, language = _stem_and_language(file, direction)
        if language:
            rival = groups.setdefault(stem, {}).setdefault(language, file)
            if closeness(_unzipped(file).suffix[1:], language) > closeness(_unzipped(rival).suffix[1:], language):
                groups[stem][language] = file
    return groups


def _stem_and_language(file: Path, direction: Direction) -> tuple[Path, str | None]:
    """Split train.de, train.zh_CN.gz, train_de.txt, train.src, german.txt or newstest2014-deen-src.de.sgm."""
    name = re.sub(r"[-.](?:src|ref)(?=\.\w+\.sgm$)|\.(?:txt|sgm)$", "", _unzipped(file).name, flags=re.IGNORECASE)
    for separator in re.finditer(r"^|[._-]", name):
        suffix = name[separator.end() :].lower()
        language = direction[_ROLE_SUFFIXES[suffix]] if suffix in _ROLE_SUFFIXES else language_of(suffix, direction)
        if language:
            return file.parent / name[: separator.start()], language
    return file, None


def _is_irrelevant(name: str, direction: Direction) -> bool:
    """Clutter, or a name such as news.fr-en.tsv that says it is for other languages."""
    match = re.search(r"(?<![a-z])([a-z]{2,3})-([a-z]{2,3})(?![a-z])", name.lower())
    languages = {language_of(code, direction) for code in match.groups()} if match else set()
    foreign = len(languages) == 2 and None not in languages and languages != set(direction)
    return foreign or bool(_CLUTTER.match(name))


def _is_other_locale(file: Path, direction: Direction) -> bool:
    """Whether it is a file such as fr.po, messages.fr.xlf or fr/LC_MESSAGES/app.po, for another language."""
    if file.suffix.lower() not in _LOCALISATION_SUFFIXES:
        return False
    named = {language_of(name, direction) for name in (*file.parent.parts, *file.stem.split("."))}
    return bool(named - {None, *direction})


def _unzipped(file: Path) -> Path:
    return file.with_suffix("") if file.suffix.lower() == ".gz" else file


def _pair(stem: str, direction: Direction) -> str:
    return f"the two files {stem}.{direction.source} and {stem}.{direction.target}"
