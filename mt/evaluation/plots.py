"""A comparison as a figure: each row's BLEU, and the validation curves of those that are runs."""

import io
import warnings
from typing import Any

from mt.evaluation.comparison import Comparison
from mt.evaluation.ranking import Row, rows_of

CURVES = {"valid_loss": "Validation loss", "valid_bleu": "Validation BLEU, greedy search"}
# Text stays text: searchable in an SVG, never read as a formula, and in a font that journals accept.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "mt", "text.parse_math": False, "pdf.fonttype": 42}


def has_curves(comparison: Comparison) -> bool:
    return any(system.run and system.run.validations for system in comparison.systems)


def as_figure(comparison: Comparison, file_format: str) -> bytes:
    """`file_format` is svg, pdf or png."""
    import matplotlib  # slow to import
    from matplotlib.figure import Figure

    rows = rows_of(comparison)
    curves = CURVES if has_curves(comparison) else {}
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=(5 + 3.5 * len(curves), max(3.2, 0.4 * len(rows))), layout="constrained")
        score_axes, *curve_axes = figure.subplots(1, 1 + len(curves), squeeze=False)[0]
        _draw_scores(score_axes, rows, comparison.test.name)
        for axes, (column, title) in zip(curve_axes, curves.items(), strict=True):
            _draw_curves(axes, rows, column, title)
        file = io.BytesIO()
        unsigned = dict.fromkeys(["Creator", "Date", "Format", "Type"]) if file_format == "svg" else None
        figure.savefig(file, format=file_format, dpi=200, metadata=unsigned)
    return file.getvalue()


def _draw_scores(axes: Any, rows: list[Row], test_name: str) -> None:
    """The names stand here, and their colours serve as the legend of the curves."""
    for position, row in enumerate(rows):
        axes.errorbar(row.score("bleu"), position, xerr=row.interval("bleu"), fmt="o", color=f"C{position}", capsize=4)
        if len(row.systems) > 1:
            axes.plot(row.values("bleu"), [position] * len(row.systems), "x", color=f"C{position}")
    axes.set_yticks(range(len(rows)), [row.name.replace(", ", ",\n") for row in rows])
    for position, label in enumerate(axes.get_yticklabels()):
        label.set_color(f"C{position}")
    axes.set(title=test_name, xlabel="Test BLEU, with its 95% interval", ylim=(len(rows) - 0.5, -0.5))
    axes.grid(axis="x", alpha=0.3)


def _draw_curves(axes: Any, rows: list[Row], column: str, title: str) -> None:
    for position, row in enumerate(rows):
        for system in row.systems:
            points = system.run.validations if system.run else []
            steps, values = [point["step"] for point in points], [point[column] for point in points]
            axes.plot(steps, values, marker=".", color=f"C{position}")
    axes.set(title=title, xlabel="Step")
    axes.grid(alpha=0.3)
