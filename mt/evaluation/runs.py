"""What a model's folder says of how it was made: its settings, its training time and its curves."""

import csv
import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from mt.files import METRICS, RECORD
from mt.storage.info import ModelInfo

DATA_KEY = "data hash"
_PATHS = ("data", "valid", "exclude", "init", "transfer")
# The model's own config gives its shape in full, and the rest has no effect on the weights.
_LEFT_OUT = ("size", "layers", "save_every", "seed")


@dataclass
class RunFacts:
    settings: dict[str, Any] = field(default_factory=dict)  # None stands for an option that was not given
    seed: int | None = None  # None unless the folder is a run's, as is the rest
    minutes: float | None = None
    validations: list[dict[str, float]] = field(default_factory=list)  # step, valid_loss and valid_bleu


def read_run(folder: Path, direction_name: str) -> RunFacts:
    """A record that is missing or damaged is no reason to withhold the scores."""
    info = ModelInfo.read(folder)
    facts = RunFacts(asdict(info.config.architecture) | {"vocab_size": info.config.vocab_size})
    with suppress(OSError, ValueError, LookupError, TypeError):
        record = json.loads((folder / RECORD).read_bytes())
        given = {name: value for name, value in (record["options"] | record["recipe"]).items() if name not in _LEFT_OUT}
        given |= {name: _short(given[name]) for name in _PATHS if given.get(name)}
        facts.settings |= given | facts.settings | {"finished": bool(info.finished), DATA_KEY: record["data_key"][:8]}
        facts.settings["code"] = record.get("code")
        facts.seed = record["recipe"]["seed"]
    with suppress(OSError, ValueError, LookupError, TypeError, csv.Error):
        rows = list(csv.DictReader((folder / METRICS).read_text("utf-8-sig").splitlines()))
        columns = {"step": "step", "valid_loss": "valid_loss", "valid_bleu": f"valid_bleu_{direction_name}"}
        facts.validations = [{name: float(row[column]) for name, column in columns.items()} for row in rows]
        facts.minutes = float(rows[-1]["minutes"])
    return facts


def _short(paths: str | list[str]) -> str:
    """Without their folders, since the same data may have been named from another place."""
    return " ".join(Path(path).name for path in (paths if isinstance(paths, list) else [paths]))


def differing_settings(runs: list[RunFacts]) -> list[str]:
    """The names of the settings in which these differ. A model that is not a run is known only by its shape."""
    names = []
    for name in dict.fromkeys(name for run in runs for name in run.settings):
        values = {json.dumps(run.settings.get(name)) for run in runs if name in run.settings or run.seed is not None}
        if len(values) > 1:
            names.append(name)

    def kinds(names: list[str]) -> int:
        return len({json.dumps([run.settings.get(name) for name in names]) for run in runs})

    others = [name for name in names if name != DATA_KEY]
    return names if kinds(names) > kinds(others) else others  # the hash is shown only where nothing else tells
