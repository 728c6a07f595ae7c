"""A comparison as plain text, JSON, HTML, CSV and LaTeX."""

import csv
import re
from collections.abc import Iterable
from dataclasses import asdict
from html import escape
from typing import Any

import pandas as pd

from mt.evaluation.comparison import Comparison
from mt.evaluation.plots import as_figure, has_curves
from mt.evaluation.ranking import SIGNIFICANT, rows_of, verdicts
from mt.evaluation.scores import METRIC_NAMES, RESAMPLES, tokenizer_note
from mt.evaluation.tables import metrics_of, model_cells, sentence_table, settings_of, summary_tables

_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}",
    ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}", "\n": " ", "\r": " ",
}  # fmt: skip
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
svg {{ max-width: 100%; height: auto; }}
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
    references = f", {len(test.references)} references each" if len(test.references) > 1 else ""
    return f"{test.name}, {test.direction}: {len(test):,} sentences{references}"


def findings(comparison: Comparison) -> list[str]:
    """What nobody should quote the scores without: which is better, what was read, and what was odd about it."""
    test = comparison.test
    columns = [f"{test.layout.describe()}."] if test.layout else []
    return verdicts(comparison) + columns + _warnings(comparison)


def _warnings(comparison: Comparison) -> list[str]:
    note = tokenizer_note(comparison.test.direction.target)
    return comparison.test.checks.notes + ([note] if note else [])


def notes(comparison: Comparison) -> list[str]:
    """How to read the scores, and the signatures to publish with them."""
    rows = rows_of(comparison)
    lines = [f"± is the 95% confidence interval over the test sentences, from {RESAMPLES:,} bootstrap resamples."]
    for row in rows:
        if len(row.systems) > 1:
            each = ", ".join(f"{bleu:.2f}" for bleu in row.values("bleu"))
            lines.append(
                f"{row.name} differ only in seed (BLEU {each}): the row has their mean and standard deviation, sd."
            )
    if len(rows) > 1 and comparison.has_p_values:
        lines.append(f"p is from a paired bootstrap test against {rows[0].name}; under {SIGNIFICANT} counts as clear.")
        lines.append(
            "It covers the choice of test sentences, not the seed: two runs of one recipe can differ clearly too."
        )
    for system in comparison.systems:
        facts = system.facts
        if (seen := facts["seen_in_training"]) is not None:
            lines.append(f"{system.name} saw {seen:,} of the {len(comparison.test):,} test sentences in training.")
        decoding = [f"--{name}" for name in ("exact", "raw") if facts.get(name)]
        if facts.get("length_penalty", 1) != 1:
            decoding.append(f"--length-penalty {facts['length_penalty']:g}")
        if decoding:
            lines.append(f"{system.name} translated with {' '.join(decoding)}.")
    return lines + _signatures(comparison)


def _signatures(comparison: Comparison) -> list[str]:
    facts = comparison.systems[0].facts
    keys = {"BLEU": "signature", "chrF": "chrf_signature", "TER": "ter_signature"}
    return [f"{name}: {facts[key]}" for name, key in keys.items() if key in facts]


def sentence_means(comparison: Comparison) -> list[str]:
    return [
        f"{system.name}: mean sentence BLEU {system.facts['mean_sentence_bleu']:.2f} (not the corpus BLEU)"
        for system in comparison.systems
    ]


def as_text(comparison: Comparison) -> str:
    tables = [table.to_string(index=False) for table in summary_tables(comparison).values()]
    paragraphs = [
        title(comparison),
        tables[0],
        "\n".join(findings(comparison)),
        *tables[1:],
        "\n".join(notes(comparison)),
    ]
    return "\n\n".join(filter(None, paragraphs))


def as_json(comparison: Comparison) -> dict[str, Any]:
    """`systems` has every system by itself. `seed_groups` has the rows in which several are merged."""
    test, rows = comparison.test, rows_of(comparison)
    settings: dict[str, dict[str, Any]] = {}
    for row, row_settings in zip(rows, settings_of(rows), strict=True):
        row_settings.pop("seed", None)
        settings |= {system.name: {"settings": row_settings} for system in row.systems if system.run}
    seed_groups = [
        {"systems": [system.name for system in row.systems]}
        | {metric: row.score(metric) for metric in metrics_of(comparison)}
        | {f"{metric}_std": row.deviation(metric) for metric in metrics_of(comparison)}
        for row in rows
        if len(row.systems) > 1
    ]
    columns = asdict(test.layout) if test.layout else {}
    columns.pop("has_columns", None)
    return {
        "test_set": test.name,
        "direction": str(test.direction),
        "sentences": len(test),
        "columns": columns,
        "systems": [
            {"name": system.name, **system.facts, **settings.get(system.name, {})} for system in comparison.systems
        ],
        "seed_groups": seed_groups,
        "verdicts": verdicts(comparison),
        "notes": _warnings(comparison),
    }


def as_latex(comparison: Comparison) -> bytes:
    """A tabular for the booktabs package. A merged row has its standard deviation over the seeds."""
    rows = rows_of(comparison)
    table = pd.DataFrame(model_cells(rows)).map(lambda cell: _latex(cell) if isinstance(cell, str) else "--")
    for metric in metrics_of(comparison):
        cells = [f"{row.score(metric):.2f}" for row in rows]
        for position, row in enumerate(rows):
            if row.deviation(metric) is not None:
                cells[position] += rf" $\pm$ {row.deviation(metric):.2f}"
        table[METRIC_NAMES[metric]] = cells
    comments = [title(comparison), r"Needs \usepackage{booktabs}. $\pm$ is the standard deviation over seeds."]
    lines = [
        *(f"% {' '.join(comment.split())}" for comment in comments + _signatures(comparison)),
        rf"\begin{{tabular}}{{l{'r' * (len(table.columns) - 1)}}}",
        r"\toprule",
        " & ".join(map(_latex, table.columns)) + r" \\",
        r"\midrule",
        *(" & ".join(cells) + r" \\" for cells in table.itertuples(index=False)),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "".join(line + "\n" for line in lines).encode()


def _latex(text: str) -> str:
    return "".join(_LATEX.get(character, character) for character in text)


def as_csv(table: pd.DataFrame) -> bytes:
    """For Excel: a byte-order mark tells it the encoding, and an apostrophe keeps a cell from running as a formula."""
    # Every text is quoted, or an Excel that splits at semicolons would begin a new cell after one.
    safe = table.map(lambda cell: f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell)
    return safe.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\r\n").encode("utf-8-sig")


def summary_html(comparison: Comparison) -> str:
    tables = [f"<h3>{heading}</h3>{_html_table(table)}" for heading, table in summary_tables(comparison).items()]
    found = "<br>".join(map(escape, findings(comparison)))
    lines = "<br>".join(map(escape, notes(comparison) + sentence_means(comparison)))
    return "\n".join([tables[0], f"<p>{found}</p>", f"<p>{lines}</p>", *tables[1:]])


def as_html(comparison: Comparison) -> bytes:
    """One file that needs nothing else."""
    body = summary_html(comparison)
    if has_curves(comparison):
        svg = as_figure(comparison, "svg").decode()
        inline = re.sub(r' xmlns(:\w+)?="[^"]*"', "", svg[svg.index("<svg") :], count=2)  # HTML knows the namespaces
        body += f"<h3>Test BLEU and validation curves</h3>{inline}"
    body += f"<h3>Sentences, worst first (click a heading to sort)</h3>{_html_table(sentence_table(comparison))}"
    return _PAGE.format(title=escape(title(comparison)), body=body).encode()


def _html_table(table: pd.DataFrame) -> str:
    def cells(tag: str, values: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(value))}</{tag}>" for value in values) + "</tr>\n"

    rows = "".join(cells("td", row) for row in table.itertuples(index=False))
    return f"<table><thead>{cells('th', table.columns)}</thead><tbody>{rows}</tbody></table>"
