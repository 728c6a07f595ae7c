"""Line plots as SVG, so that they follow the page's theme and fonts and can be redrawn whole."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

WIDTH, HEIGHT = 420, 260
LEFT, RIGHT, TOP, BOTTOM = 56, WIDTH - 24, 10, HEIGHT - 42  # of the area inside the axes
COLOURS = ["#3b82f6", "#f59e0b", "#10b981", "#ef4444", "#a855f7", "#06b6d4", "#ec4899", "#84cc16", "#a16207", "#64748b"]
MOST_DOTS = 60  # a line with more points has no dots


class Line(NamedTuple):
    name: str
    colour: str
    points: list[tuple[float, float]]


def line_plot(title: str, x_title: str, lines: Sequence[Line]) -> str:
    lines = [line for line in lines if line.points]
    if not lines:
        return f'<figure><figcaption>{title}</figcaption><p class="note">Nothing is measured yet.</p></figure>'
    widths = [0, *(x for line in lines for x, _ in line.points)]
    heights = [y for line in lines for _, y in line.points]
    x_ticks = ticks(min(widths), max(widths))
    y_ticks = ticks(min(heights), max(heights))

    def across(x: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (x - x_ticks[0]) / (x_ticks[-1] - x_ticks[0]), 1)

    def down(y: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (y - y_ticks[0]) / (y_ticks[-1] - y_ticks[0]), 1)

    parts = [f'<text x="{(LEFT + RIGHT) / 2}" y="{HEIGHT - 4}">{x_title}</text>']
    for x in x_ticks:
        parts.append(f'<path class="grid" d="M{across(x)} {TOP}V{BOTTOM}"/>')
        parts.append(f'<text class="x" x="{across(x)}" y="{BOTTOM + 17}">{x:,.10g}</text>')
    for y in y_ticks:
        parts.append(f'<path class="grid" d="M{LEFT} {down(y)}H{RIGHT}"/>')
        parts.append(f'<text class="y" x="{LEFT - 6}" y="{down(y) + 4}">{y:.6g}</text>')
    for name, colour, points in lines:
        corners = " ".join(f"{across(x)},{down(y)}" for x, y in points)
        parts.append(f'<polyline stroke="{colour}" points="{corners}"><title>{escape(name)}</title></polyline>')
        for x, y in points if len(points) <= MOST_DOTS else []:
            tip = f"<title>{escape(name)}: {y:.4g} at {x:,.6g}</title>"
            parts.append(f'<circle fill="{colour}" r="3.5" cx="{across(x)}" cy="{down(y)}">{tip}</circle>')
    picture = f'<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">{"".join(parts)}</svg>'
    return f"<figure><figcaption>{title}</figcaption>{picture}</figure>"


def ticks(low: float, high: float) -> list[float]:
    """About five round numbers that span the range."""
    if math.isclose(low, high, rel_tol=1e-4):
        margin = abs(low) / 10 or 1
        low, high = max(0, low - margin) if low >= 0 else low - margin, high + margin
    power = 10 ** math.floor(math.log10((high - low) / 5))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= (high - low) / 5)
    return [index * step for index in range(math.floor(low / step), math.ceil(high / step) + 1)]
