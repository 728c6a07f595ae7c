"""A comparison as pandas tables."""

from typing import Any

import pandas as pd

from mt.evaluation.comparison import Comparison
from mt.evaluation.ranking import Row, rows_of
from mt.evaluation.runs import differing_settings
from mt.evaluation.scores import METRIC_NAMES

UNKNOWN = "–"


def score_table(comparison: Comparison) -> pd.DataFrame:
    """Unrounded numbers, as `mt.score` returns them. A column that no row has is left out."""
    rows = rows_of(comparison)
    records = []
    for row, settings in zip(rows, settings_of(rows), strict=True):
        record: dict[str, Any] = {"system": row.name}
        if len(rows) < len(comparison.systems):
            record["seeds"] = len(row.systems)
        for metric in metrics_of(comparison):
            is_tested = row is not rows[0] and comparison.has_p_values
            record[metric] = row.score(metric)
            record[f"{metric}_std"] = row.deviation(metric)
            record[f"{metric}_interval"] = row.interval(metric)
            record[f"{metric}_p_value"] = row.p_value(metric, rows[0]) if is_tested else None
        record |= settings
        record |= {name: row.systems[0].facts.get(name) for name in ("parameters", "seen_in_training", "beam_size")}
        record |= {name: row.mean(name) for name in ("training_minutes", "sentences_per_second")}
        records.append(record | {"signature": row.systems[0].facts["signature"]})
    table = pd.DataFrame(records, dtype=object).dropna(axis="columns", how="all")
    counts = [name for name in ("parameters", "seen_in_training", "beam_size") if name in table]
    return table.astype(dict.fromkeys(counts, "Int64")).fillna(float("nan")).infer_objects()


def metrics_of(comparison: Comparison) -> list[str]:
    return [metric for metric in METRIC_NAMES if metric in comparison.systems[0].facts]


def settings_of(rows: list[Row]) -> list[dict[str, Any]]:
    """For each row, the settings in which the rows differ. It has None for those that its folder does not record."""
    runs = [row.systems[0].run for row in rows]
    names = differing_settings([run for run in runs if run])
    settings = [{name: run.settings.get(name) if run else None for name in names} for run in runs]
    seeds = [[system.facts.get("seed") for system in row.systems] for row in rows]
    if len({seed for row_seeds in seeds for seed in row_seeds} - {None}) > 1:
        for row_settings, row_seeds in zip(settings, seeds, strict=True):
            row_settings["seed"] = row_seeds[0] if len(row_seeds) == 1 else row_seeds
    return [{name: _flat(value) for name, value in row.items()} for row in settings]


def _flat(value: Any) -> Any:
    return " ".join(map(str, value)) if isinstance(value, list) else value


def summary_tables(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """The tables for people to read, by their headings."""
    rows = rows_of(comparison)
    lengths = {comparison.length_unit: list(comparison.groups), "sentences": list(map(len, comparison.groups.values()))}
    for row in rows:
        by_seed = pd.DataFrame([system.facts["bleu_by_length"] for system in row.systems])
        lengths[f"{row.name} BLEU"] = by_seed.mean().tolist()
    sweep = [{"system": system.name, **run} for system in comparison.systems for run in system.facts.get("sweep", [])]
    names = METRIC_NAMES | {"beam_size": "beam size", "sentences_per_second": "sentences/s"}
    models = [cells for cells in model_cells(rows) if len(cells) > 1]
    has_several_models = sum("parameters" in system.facts for system in comparison.systems) > 1
    tables = {
        "Scores": pd.DataFrame([_score_cells(comparison, row, rows[0]) for row in rows]).fillna(UNKNOWN),
        "Models": pd.DataFrame(models if has_several_models else []).fillna(UNKNOWN),
        "BLEU by sentence length": pd.DataFrame(lengths),
        "Beam size, quality and speed": pd.DataFrame(sweep).rename(columns=names),
    }
    return {heading: table.round(2) for heading, table in tables.items() if len(table)}


def _score_cells(comparison: Comparison, row: Row, baseline: Row) -> dict[str, str]:
    facts, cells = row.systems[0].facts, {"system": row.name}
    for metric in metrics_of(comparison):
        remarks = [] if row.deviation(metric) is None else [f"sd {row.deviation(metric):.2f}"]
        if row is not baseline and comparison.has_p_values:
            remarks.append(f"p = {row.p_value(metric, baseline):.3f}")
        score = f"{row.score(metric):.2f} ± {row.interval(metric):.2f}"
        cells[METRIC_NAMES[metric]] = f"{score} ({', '.join(remarks)})" if remarks else score
    cells["seen in training"] = "unknown" if facts["seen_in_training"] is None else f"{facts['seen_in_training']:,}"
    if "beam_size" in facts:
        cells |= {"beam size": str(facts["beam_size"]), "sentences/s": f"{row.mean('sentences_per_second'):,.0f}"}
    return cells


def model_cells(rows: list[Row]) -> list[dict[str, str]]:
    """Each row's name, the settings that differ, its parameters and its training time, where they are known."""
    described = []
    for row, settings in zip(rows, settings_of(rows), strict=True):
        cells = {"system": row.name}
        is_run = row.systems[0].facts.get("seed") is not None
        for name, value in settings.items():
            if value is not None:
                cells[name.replace("_", " ")] = f"{value:g}" if isinstance(value, float) else str(value)
            elif is_run:
                cells[name.replace("_", " ")] = "not set"
        if (parameters := row.mean("parameters")) is not None:
            cells["parameters"] = f"{parameters:,.0f}"
        if (minutes := row.mean("training_minutes")) is not None:
            cells["training minutes"] = f"{minutes:.1f}"
        described.append(cells)
    return described


def sentence_table(comparison: Comparison) -> pd.DataFrame:
    """A row for each sentence and system, worst first. `row` is the sentence's number in the user's file."""
    test = comparison.test
    texts = {"source": test.sources} if test.sources else {}
    for number, references in enumerate(test.references, 1):
        texts["reference" if number == 1 else f"reference {number}"] = references
    frames = [
        pd.DataFrame(
            {"row": test.row_numbers, "system": system.name, **texts, "output": system.outputs}
            | {"BLEU": system.details["sentence_bleu"], "chrF": system.details["sentence_chrf"]}
        )
        for system in comparison.systems
    ]
    return pd.concat(frames).sort_values(["BLEU", "chrF", "row"], ignore_index=True).round(2)
