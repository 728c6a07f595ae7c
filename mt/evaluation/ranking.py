"""The rows of a comparison, in which seeds of one recipe are merged, and which of them is better."""

import json
import math
from dataclasses import dataclass
from statistics import fmean, stdev

import numpy as np

from mt.evaluation.comparison import FEWEST_ROWS, Comparison, System
from mt.evaluation.scores import METRIC_NAMES, half_interval, p_value

SIGNIFICANT = 0.05


@dataclass
class Row:
    """One system, or several runs that differ only in their seed."""

    systems: list[System]

    @property
    def name(self) -> str:
        return ", ".join(system.name for system in self.systems)

    def values(self, fact: str) -> list[float]:
        return [system.facts[fact] for system in self.systems if system.facts.get(fact) is not None]

    def mean(self, fact: str) -> float | None:
        return fmean(self.values(fact)) if self.values(fact) else None

    def score(self, metric: str) -> float:
        return fmean(self.values(metric))

    def deviation(self, metric: str) -> float | None:
        """The sample standard deviation over the seeds."""
        return stdev(self.values(metric)) if len(self.systems) > 1 else None

    def interval(self, metric: str) -> float:
        return half_interval(self._resamples(metric))

    def p_value(self, metric: str, other: "Row") -> float:
        return p_value(self.score(metric) - other.score(metric), self._resamples(metric), other._resamples(metric))

    def _resamples(self, metric: str) -> list[float]:
        return np.mean([system.details["resamples"][metric] for system in self.systems], axis=0).tolist()


def rows_of(comparison: Comparison) -> list[Row]:
    """In the order given. If a seed comes twice, something unrecorded differs, such as the code: nothing is merged."""
    recipes = [_recipe(system) if comparison.merge_seeds else None for system in comparison.systems]
    rows: dict[str | int, Row] = {}
    for position, (system, recipe) in enumerate(zip(comparison.systems, recipes, strict=True)):
        seeds = [
            other.facts.get("seed") for other, own in zip(comparison.systems, recipes, strict=True) if own == recipe
        ]
        key = recipe if recipe and len(set(seeds)) == len(seeds) else position
        rows.setdefault(key, Row([])).systems.append(system)
    return list(rows.values())


def _recipe(system: System) -> str | None:
    if system.run is None or system.run.seed is None:
        return None
    decoding = [system.facts[name] for name in ("parameters", "exact", "raw", "length_penalty")]
    return json.dumps([system.run.settings, decoding], sort_keys=True)


def verdicts(comparison: Comparison) -> list[str]:
    """A sentence for each row against the first, and one for the best two if the first is not among them."""
    baseline, *others = rows = rows_of(comparison)
    if not others:
        return []
    if not comparison.has_p_values:
        return [
            f"{len(comparison.test):,} sentences are too few to say which system is better: there is no clear "
            f"difference, and no p-value, below {FEWEST_ROWS}."
        ]
    sentences = [_verdict(row, baseline) for row in others]
    best, second = sorted(rows, key=lambda row: -row.score("bleu"))[:2]
    if baseline is not best and baseline is not second:
        sentences.append(_verdict(best, second))
    return sentences


def _verdict(one: Row, other: Row) -> str:
    ahead, behind = (one, other) if one.score("bleu") > other.score("bleu") else (other, one)
    first, second = (row.name if len(row.systems) == 1 else f"the mean of {row.name}" for row in (ahead, behind))
    gaps = {metric: ahead.score(metric) - behind.score(metric) for metric in ("bleu", "chrf")}
    p_values = {metric: ahead.p_value(metric, behind) for metric in gaps}
    evidence = "; ".join(f"{gaps[name]:+.2f} {METRIC_NAMES[name]}, p = {p_values[name]:.3f}" for name in gaps)
    unclear = f"There is no clear difference between {first} and {second}"
    if p_values["bleu"] >= SIGNIFICANT:
        return f"{unclear}{' in BLEU' if p_values['chrf'] < SIGNIFICANT else ''} ({evidence})."
    if gaps["chrf"] < 0 and p_values["chrf"] < SIGNIFICANT:
        return f"{unclear}: BLEU and chrF disagree ({evidence})."
    deviation = max(row.deviation("bleu") or 0 for row in (ahead, behind))
    standard_error = deviation * math.sqrt(1 / len(ahead.systems) + 1 / len(behind.systems))
    if gaps["bleu"] <= 2 * standard_error:
        return f"{unclear}: the seed alone can make such a gap ({evidence})."
    return f"{first if len(ahead.systems) == 1 else 'T' + first[1:]} is better than {second} ({evidence})."
