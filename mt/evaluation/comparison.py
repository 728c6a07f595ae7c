"""Scoring models and output files on one test set. evaluate.py and the page's Evaluate tab both run this."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mt.errors import UserError
from mt.evaluation.scores import METRIC_NAMES, p_value, score
from mt.evaluation.testset import TestSet
from mt.languages import is_unspaced

LENGTH_GROUPS = {"1–10": 10, "11–20": 20, "21–30": 30, "31–50": 50, "51+": float("inf")}
CHUNK = 2000  # sentences between two reports of progress

OnProgress = Callable[[str, int, int], None]  # what is being done, how much of it is, and out of how much


@dataclass
class System:
    name: str
    outputs: list[str]
    facts: dict[str, Any] = field(default_factory=dict)  # scores and the like, as `--json` prints them
    details: dict[str, Any] = field(default_factory=dict)  # see `score`


@dataclass
class Comparison:
    """The first system added is the baseline of the paired test."""

    test: TestSet
    ter: bool = False
    scorer: Callable[..., dict[str, Any]] = score
    on_progress: OnProgress = lambda *_: None
    systems: list[System] = field(default_factory=list)

    def __post_init__(self) -> None:
        language = self.test.direction.source if self.test.sources else self.test.direction.target
        side, unit = "source" if self.test.sources else "reference", "characters" if is_unspaced(language) else "words"
        self.length_unit = f"{side} {unit}"
        groups: dict[str, list[int]] = {name: [] for name in LENGTH_GROUPS}
        for row, text in enumerate(self.test.sources or self.test.references[0]):
            length = len("".join(text.split()) if is_unspaced(language) else text.split())
            groups[next(name for name, longest in LENGTH_GROUPS.items() if length <= longest)].append(row)
        self.groups = {name: rows for name, rows in groups.items() if rows}

    def add_outputs(self, name: str, outputs: list[str], **facts: Any) -> System:
        self.on_progress(f"Scoring {name}", 0, 1)
        scores = self._score(outputs, ter=self.ter, groups=self.groups)
        details = scores.pop("details")
        scores["mean_sentence_bleu"] = sum(details["sentence_bleu"]) / len(outputs)
        scores["bleu_by_length"] = details["group_bleu"]
        for baseline in self.systems[:1]:
            for metric in filter(scores.__contains__, METRIC_NAMES):
                resamples = details["resamples"][metric], baseline.details["resamples"][metric]
                scores[f"{metric}_p_value"] = p_value(scores[metric] - baseline.facts[metric], *resamples)
        taken = {system.name for system in self.systems}
        unique = name if name not in taken else f"{name} ({len(taken) + 1})"
        self.systems.append(System(unique, outputs, scores | {"seen_in_training": None} | facts, details))
        return self.systems[-1]

    def add_model(
        self,
        name: str,
        folder: Path,
        beam_size: int,
        sweep: Sequence[int] = (),
        device: str | None = None,
        count_seen: bool = True,
    ) -> None:
        from mt.translator import Translator  # output files alone need no torch

        if not self.test.sources:
            raise UserError("A model needs source sentences: give --data, or --sources beside --references.")
        translator = Translator.load(self.test.direction, folder, device)
        seen = self.test.seen_by(folder) if count_seen else None
        translator.translate(self.test.sources[:1])  # the first call loads libraries, and must not count in a speed
        runs = {}
        for size in dict.fromkeys([beam_size, *sweep]):
            outputs: list[str] = []
            started = time.perf_counter()
            while len(outputs) < len(self.test):
                self.on_progress(f"Translating with {name}, beam {size}", len(outputs), len(self.test))
                outputs += translator.translate(self.test.sources[len(outputs) : len(outputs) + CHUNK], size)
            runs[size] = (
                outputs,
                {"beam_size": size, "sentences_per_second": len(outputs) / (time.perf_counter() - started)},
            )
        outputs, facts = runs[beam_size]
        system = self.add_outputs(name, outputs, seen_in_training=seen, device=translator.device, **facts)
        for size in sorted(set(sweep)):
            scores = self._score(runs[size][0])
            system.facts.setdefault("sweep", []).append(
                runs[size][1] | {"bleu": scores["bleu"], "chrf": scores["chrf"]}
            )

    def _score(self, outputs: list[str], **options: Any) -> dict[str, Any]:
        references = [list(row) for row in zip(*self.test.references, strict=True)]
        return self.scorer(predictions=outputs, references=references, language=self.test.direction.target, **options)

    def as_json(self) -> dict[str, Any]:
        return {
            "test_set": self.test.name,
            "direction": str(self.test.direction),
            "sentences": len(self.test),
            "systems": [{"name": system.name, **system.facts} for system in self.systems],
        }
