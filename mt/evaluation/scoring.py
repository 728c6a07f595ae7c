"""`mt.score`, and what evaluate.py shares with it: from the names of models and files to saved results."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from numbers import Integral
from pathlib import Path
from typing import Any

import pandas as pd

from mt.console import Steps, say
from mt.data.readers import ReadOptions
from mt.errors import UserError
from mt.evaluation import report, scores
from mt.evaluation.comparison import Comparison
from mt.evaluation.plots import as_figure
from mt.evaluation.tables import score_table, sentence_table
from mt.evaluation.testset import assemble_test_set
from mt.files import check_output, write_bytes
from mt.languages import Direction
from mt.limits import MAX_BEAM_SIZE
from mt.storage.lookup import default_model, find_model

SAVED_AS: dict[str, Callable[[Comparison], bytes]] = {
    ".csv": lambda comparison: report.as_csv(score_table(comparison)),
    ".tex": report.as_latex,
    ".svg": lambda comparison: as_figure(comparison, "svg"),
    ".pdf": lambda comparison: as_figure(comparison, "pdf"),
    ".png": lambda comparison: as_figure(comparison, "png"),
}


@dataclass
class Request:
    """evaluate.py's options, by name. Where several may be given, so may a single one."""

    direction: Direction
    models: Sequence[Any] = ()  # names, folders or Translators
    hypotheses: Sequence[Path] = ()
    data: str | None = None
    references: Sequence[Path] = ()
    sources: Path | None = None
    encoding: str | None = None
    columns: tuple[str, str] | None = None
    clean: bool = True
    beam_size: int = 4
    device: str | None = None
    exact: bool = False
    raw: bool = False
    length_penalty: float = 1.0
    ter: bool = False
    sweep: Sequence[int] = ()
    merge_seeds: bool = True
    table: Path | None = None
    report: Path | None = None
    save: Sequence[Path] = ()

    def __post_init__(self) -> None:
        self.models, self.sweep = _several(self.models), _several(self.sweep)
        for name in ("hypotheses", "references", "save"):
            setattr(self, name, [_path(name, path) for path in _several(getattr(self, name))])
        for name in ("sources", "table", "report"):
            setattr(self, name, None if getattr(self, name) is None else _path(name, getattr(self, name)))
        if not isinstance(self.data, str | None):
            self.data = str(_path("data", self.data).absolute())  # a Path is never a catalog name
        if self.columns is not None:
            if len(_several(self.columns)) != 2:
                raise UserError("columns takes two names or numbers: the source's and the reference's.")
            self.columns = str(self.columns[0]), str(self.columns[1])
        if not all(
            isinstance(size, Integral) and 1 <= int(size) <= MAX_BEAM_SIZE for size in [self.beam_size, *self.sweep]
        ):
            raise UserError(f"A beam size must be a whole number from 1 to {MAX_BEAM_SIZE}.")
        if wrong := [path for path in self.save if path.suffix.lower() not in SAVED_AS]:
            raise UserError(f"Cannot tell what to save as {wrong[0]}: end its name in one of {', '.join(SAVED_AS)}.")
        if len({path.resolve() for path in self.results}) < len(self.results):
            raise UserError("Two of --table, --report and --save name the same file: give each its own.")

    @property
    def results(self) -> list[Path]:
        return [path for path in (self.table, self.report, *self.save) if path]


def score(direction: str | Direction, models: Any = (), data: str | Path | None = None, **options: Any) -> pd.DataFrame:
    """Score models or output files on a test set, and return a row for each system.

    `options` are evaluate.py's, by name. What the command prints below its tables is in the table's `attrs`.
    """
    models = options.pop("model", models)
    if unknown := sorted(set(options) - {option.name for option in fields(Request)}):
        raise UserError(f"mt.score has no option {unknown[0]}: use evaluate.py's, such as beam_size or hypotheses.")
    request = Request(Direction.parse(str(direction)), models, data=data, **options)  # type: ignore[arg-type]
    comparison = compare(request)
    save_results(comparison, request)
    for line in report.findings(comparison):
        say(line)
    table = score_table(comparison)
    table.attrs = report.as_json(comparison)
    return table


def compare(request: Request, scorer: Callable[..., dict[str, Any]] = scores.score) -> Comparison:
    """Every name and file is checked before the first model is run."""
    direction = request.direction
    # A run brings its own test set, so without other data the default model is needed first.
    is_default = not request.models and not request.hypotheses
    models = [default_model(direction)] if is_default and not request.data else request.models
    folders = [_folder(model, direction) for model in models]
    reading = ReadOptions(request.encoding, request.columns)
    known = [folder for folder in folders if folder]
    test = assemble_test_set(
        direction, reading, request.data, request.sources, request.references, known, request.hypotheses, request.clean
    )
    if is_default and request.data and (not test.outputs or _has_default_model(direction)):
        models = [default_model(direction)]
        folders = [_folder(models[0], direction)]
    for path in request.results:
        check_output(path, [*test.files, *folders, *request.hypotheses, *request.references, request.sources])
    outputs = list(test.outputs.items())
    for path in request.hypotheses:
        outputs += test.read_outputs(path, request.encoding, str(path)).items()

    decoding = {name: getattr(request, name) for name in ("device", "exact", "raw", "length_penalty")}
    with Steps() as steps:
        comparison = Comparison(test, request.ter, scorer, steps, request.merge_seeds)
        for model, folder in zip(models, folders, strict=True):
            is_named = isinstance(model, str | os.PathLike)
            name = os.fspath(model) if is_named else folder.name if folder else "translator"
            say(f"Model: {name}")
            comparison.add_model(name, model, request.beam_size, request.sweep, describe_run=True, **decoding)
        for name, lines in outputs:
            comparison.add_outputs(name, lines)
    return comparison


def save_results(comparison: Comparison, request: Request) -> None:
    if request.table:
        write_bytes(request.table, report.as_csv(sentence_table(comparison)))
    if request.report:
        write_bytes(request.report, report.as_html(comparison))
    for path in request.save:
        write_bytes(path, SAVED_AS[path.suffix.lower()](comparison))


def _folder(model: Any, direction: Direction) -> Path | None:
    if isinstance(model, str | os.PathLike):
        return find_model(model if isinstance(model, str) else Path(model), direction)
    if getattr(model, "direction", None) != direction:
        raise UserError(f"{model!r} is not a model for {direction}: give a name, a folder or a Translator.")
    return model.folder


def _has_default_model(direction: Direction) -> bool:
    try:
        find_model(default_model(direction), direction)
    except UserError:
        return False
    return True


def _several(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def _path(option: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise UserError(f"{option} takes the path of a file, not a {type(value).__name__}: save it, and give its path.")
    return Path(value).expanduser()
