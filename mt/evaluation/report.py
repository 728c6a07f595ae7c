"""A comparison as pandas tables, and those as plain text, CSV and HTML."""

import csv
import re
from collections.abc import Iterable
from html import escape

import pandas as pd

from mt.evaluation.comparison import Comparison, System
from mt.evaluation.scores import METRIC_NAMES, RESAMPLES

_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title>
<style>
:root {{ color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif; }}
body {{ margin: 2rem auto; max-width: 80rem; padding: 0 1rem; }}
table {{ border-collapse: collapse; }}
th, td {{ border-bottom: 1px solid #8884; padding: .3rem .7rem; text-align: left; vertical-align: top; }}
th {{ cursor: pointer; }}
</style>
<h1>{title}</h1>
{body}
<script>
for (const head of document.querySelectorAll("th")) head.onclick = () => {{
  const body = head.closest("table").tBodies[0], sign = head.sign = -(head.sign || -1);
  const cell = row => row.cells[head.cellIndex].textContent;
  body.append(...[...body.rows].sort((a, b) => sign * (cell(a) - cell(b) || cell(a).localeCompare(cell(b)))));
}};
</script></html>
"""


def title(comparison: Comparison) -> str:
    test = comparison.test
    references = f", {len(test.references)} references each" * (len(test.references) > 1)
    return f"{test.name}, {test.direction}: {len(test):,} sentences{references}"


def summary_tables(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """The scores, BLEU by length and any beam-size sweep, by their headings."""
    systems = comparison.systems
    lengths = {comparison.length_unit: list(comparison.groups), "sentences": list(map(len, comparison.groups.values()))}
    lengths |= {f"{system.name} BLEU": list(system.facts["bleu_by_length"].values()) for system in systems}
    sweep = [{"system": system.name, **row} for system in systems for row in system.facts.get("sweep", [])]
    names = METRIC_NAMES | {"beam_size": "beam size", "sentences_per_second": "sentences/s"}
    tables = {
        "Scores": pd.DataFrame([_score_row(system) for system in systems]).fillna("–"),
        "BLEU by sentence length": pd.DataFrame(lengths),
        "Beam size, quality and speed": pd.DataFrame(sweep).rename(columns=names),
    }
    return {heading: table.round(2) for heading, table in tables.items() if len(table)}


def _score_row(system: System) -> dict[str, str]:
    facts, row = system.facts, {"system": system.name}
    for metric, name in METRIC_NAMES.items():
        if metric in facts:
            row[name] = f"{facts[metric]:.2f} ± {facts[f'{metric}_interval']:.2f}"
        if f"{metric}_p_value" in facts:
            row[name] += f" (p = {facts[f'{metric}_p_value']:.3f})"
    row["seen in training"] = "unknown" if facts["seen_in_training"] is None else f"{facts['seen_in_training']:,}"
    if "beam_size" in facts:
        row |= {"beam size": str(facts["beam_size"]), "sentences/s": f"{facts['sentences_per_second']:,.0f}"}
    return row


def notes(comparison: Comparison) -> list[str]:
    """How to read the scores, and the signatures to publish with them."""
    baseline, *others = comparison.systems
    lines = [f"± is the 95% confidence interval, from {RESAMPLES:,} bootstrap resamples."]
    if others:
        lines.append(f"p is from a paired bootstrap test against {baseline.name}; under 0.05, chance is unlikely.")
    for system in comparison.systems:
        if (seen := system.facts["seen_in_training"]) is not None:
            lines.append(f"{system.name} saw {seen:,} of the {len(comparison.test):,} test sentences in training.")
    signatures = {"BLEU": "signature", "chrF": "chrf_signature", "TER": "ter_signature"}
    return lines + [f"{name}: {baseline.facts[key]}" for name, key in signatures.items() if key in baseline.facts]


def sentence_means(comparison: Comparison) -> list[str]:
    return [
        f"{system.name}: mean sentence BLEU {system.facts['mean_sentence_bleu']:.2f} (not the corpus BLEU)"
        for system in comparison.systems
    ]


def sentence_table(comparison: Comparison) -> pd.DataFrame:
    """A row for each sentence and system, worst first."""
    test = comparison.test
    texts = {"source": test.sources} if test.sources else {}
    texts |= {f"reference{f' {n}' * (n > 1)}": references for n, references in enumerate(test.references, 1)}
    frames = [
        pd.DataFrame(
            {"row": range(1, len(test) + 1), "system": system.name, **texts, "output": system.outputs}
            | {"BLEU": system.details["sentence_bleu"], "chrF": system.details["sentence_chrf"]}
        )
        for system in comparison.systems
    ]
    return pd.concat(frames).sort_values(["BLEU", "chrF", "row"], ignore_index=True).round(2)


def as_text(comparison: Comparison) -> str:
    tables = [table.to_string(index=False) for table in summary_tables(comparison).values()]
    return "\n\n".join([title(comparison), *tables, "\n".join(notes(comparison))])


def as_csv(table: pd.DataFrame) -> bytes:
    """For Excel: a byte-order mark tells it the encoding, and an apostrophe keeps a cell from running as a formula."""
    # Every text is quoted, or an Excel that splits at semicolons would begin a new cell after one.
    safe = table.map(lambda cell: f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell)
    return safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n").encode("utf-8-sig")


def summary_html(comparison: Comparison) -> str:
    tables = [f"<h3>{heading}</h3>{_html_table(table)}" for heading, table in summary_tables(comparison).items()]
    lines = "<br>".join(map(escape, notes(comparison) + sentence_means(comparison)))
    return "\n".join([tables[0], f"<p>{lines}</p>", *tables[1:]])


def as_html(comparison: Comparison) -> bytes:
    """One file that needs nothing else."""
    sentences = f"<h3>Sentences, worst first (click a heading to sort)</h3>{_html_table(sentence_table(comparison))}"
    return _PAGE.format(title=escape(title(comparison)), body=summary_html(comparison) + sentences).encode()


def _html_table(table: pd.DataFrame) -> str:
    def cells(tag: str, values: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(value))}</{tag}>" for value in values) + "</tr>\n"

    rows = "".join(cells("td", row) for row in table.itertuples(index=False))
    return f"<table><thead>{cells('th', table.columns)}</thead><tbody>{rows}</tbody></table>"
