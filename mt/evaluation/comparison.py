"""Scoring models and output files on one test set. evaluate.py and the page's Evaluate tab both run this."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mt.errors import UserError
from mt.evaluation.runs import RunFacts, read_run
from mt.evaluation.scores import METRIC_NAMES, p_value, score
from mt.evaluation.testset import TestSet
from mt.languages import is_unspaced

if TYPE_CHECKING:
    from mt.translator import Translator

LENGTH_GROUPS = {"1–10": 10, "11–20": 20, "21–30": 30, "31–50": 50, "51+": float("inf")}
PROGRESS_STEPS = 10  # on a CPU, a test set is translated in about this many chunks, with a report after each
SMALLEST_CHUNK, LARGEST_CHUNK = 32, 400  # sentences. A GPU gets the largest, which it needs to fill its batches
FEWEST_ROWS = 20  # for a p-value: resampling a handful of rows says little of other text

OnProgress = Callable[[str, int, int], None]  # what is being done, how much of it is, and out of how much


@dataclass
class System:
    name: str
    outputs: list[str]
    facts: dict[str, Any] = field(default_factory=dict)  # scores and the like, as `--json` prints them
    details: dict[str, Any] = field(default_factory=dict)  # see `score`
    run: RunFacts | None = None


@dataclass
class Comparison:
    """The first system added is the baseline of the paired test."""

    test: TestSet
    ter: bool = False
    scorer: Callable[..., dict[str, Any]] = score
    on_progress: OnProgress = lambda *_: None
    merge_seeds: bool = True  # whether runs that differ only in their seed are shown as one
    systems: list[System] = field(default_factory=list)

    def __post_init__(self) -> None:
        language = self.test.direction.source if self.test.sources else self.test.direction.target
        side = "source" if self.test.sources else "reference"
        self.length_unit = f"{side} {'characters' if is_unspaced(language) else 'words'}"
        groups: dict[str, list[int]] = {name: [] for name in LENGTH_GROUPS}
        for row, text in enumerate(self.test.sources or self.test.references[0]):
            length = len("".join(text.split()) if is_unspaced(language) else text.split())
            groups[next(name for name, longest in LENGTH_GROUPS.items() if length <= longest)].append(row)
        self.groups = {name: rows for name, rows in groups.items() if rows}

    @property
    def has_p_values(self) -> bool:
        return len(self.test) >= FEWEST_ROWS

    def add_outputs(self, name: str, outputs: list[str], **facts: Any) -> System:
        scores = self._score(name, outputs, ter=self.ter, groups=self.groups)
        details = scores.pop("details")
        scores["mean_sentence_bleu"] = sum(details["sentence_bleu"]) / len(outputs)
        scores["bleu_by_length"] = details["group_bleu"]
        if self.systems and self.has_p_values:
            baseline = self.systems[0]
            for metric in METRIC_NAMES:
                if metric in scores:
                    resamples = details["resamples"][metric], baseline.details["resamples"][metric]
                    scores[f"{metric}_p_value"] = p_value(scores[metric] - baseline.facts[metric], *resamples)
        taken = {system.name for system in self.systems}
        unique = name if name not in taken else f"{name} ({len(taken) + 1})"
        self.systems.append(System(unique, outputs, scores | {"seen_in_training": None} | facts, details))
        return self.systems[-1]

    def add_model(
        self,
        name: str,
        model: "Path | str | Translator",
        beam_size: int,
        sweep: Sequence[int] = (),
        device: str | None = None,
        count_seen: bool = True,
        describe_run: bool = False,
        **decoding: Any,
    ) -> None:
        """`decoding` is `exact`, `raw` and `length_penalty`, as `Translator.load` takes them.

        `count_seen` and `describe_run` both tell of the training data, which a visitor to the page must not learn.
        """
        from mt.translator import Translator  # output files alone need no torch

        if not self.test.sources:
            raise UserError("A model needs source sentences: give --data, or --sources beside --references.")
        if isinstance(model, Translator):
            translator = model
        else:
            translator = Translator.load(self.test.direction, model, device, **decoding)
        translator.translate(self.test.sources[:1])  # the first call loads libraries, and must not count in a speed
        runs = {size: self._translate(name, translator, size) for size in dict.fromkeys([beam_size, *sweep])}
        outputs, speed = runs[beam_size]
        folder = translator.folder
        system = self.add_outputs(
            name,
            outputs,
            seen_in_training=self.test.seen_by(folder) if folder and count_seen else None,
            device=translator.device,
            parameters=translator.parameter_count,
            exact=translator.exact,
            raw=translator.raw,
            length_penalty=translator.length_penalty,
            **speed,
        )
        if folder and describe_run:
            system.run = read_run(folder, str(self.test.direction))
            system.facts |= {"seed": system.run.seed, "training_minutes": system.run.minutes}
        for size in sorted(set(sweep)):
            outputs, speed = runs[size]
            scores = self._score(f"{name}, beam {size}", outputs)
            system.facts.setdefault("sweep", []).append(speed | {"bleu": scores["bleu"], "chrf": scores["chrf"]})

    def _translate(self, name: str, translator: "Translator", beam_size: int) -> tuple[list[str], dict[str, Any]]:
        sources = self.test.sources
        by_length = sorted(range(len(sources)), key=lambda row: len(sources[row]))  # so that a chunk batches well
        outputs = [""] * len(sources)
        chunk = LARGEST_CHUNK
        if translator.model.transformer.device.type == "cpu":
            chunk = min(max(len(sources) // PROGRESS_STEPS, SMALLEST_CHUNK), LARGEST_CHUNK)
        started = time.perf_counter()
        for start in range(0, len(sources), chunk):
            self.on_progress(f"Translating with {name}, beam {beam_size}", start, len(sources))
            rows = by_length[start : start + chunk]
            for row, output in zip(rows, translator.translate([sources[row] for row in rows], beam_size), strict=True):
                outputs[row] = output
        return outputs, {"beam_size": beam_size, "sentences_per_second": len(outputs) / (time.perf_counter() - started)}

    def _score(self, name: str, outputs: list[str], **options: Any) -> dict[str, Any]:
        return self.scorer(
            predictions=outputs,
            references=self.test.references_by_row(),
            language=self.test.direction.target,
            lowercase=self.test.lowercase,
            on_progress=lambda metric, done: self.on_progress(f"Scoring {name}: {metric}", done, len(outputs)),
            **options,
        )
