"""Draws the latency of a replay over time, as SVG."""

import math
from html import escape

from tables import Record

WIDTH, HEIGHT = 760, 380
LEFT, RIGHT, TOP, BOTTOM = 70, 740, 64, 330
COLORS = {"off": "#c2620a", "on": "#1565c0"}
STYLES = {"median": 'stroke-width="2.2"', "p99": 'stroke-width="1.2" stroke-dasharray="4 3"'}


def _text(x: float, y: float, words: str, anchor: str = "start", size: int = 12) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}">{escape(words)}</text>'


def _line(points: list[tuple[float, float]], color: str, style: str = "") -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{path}" fill="none" stroke="{color}" {style}/>'


def _ticks(least: float, most: float) -> list[float]:
    """Round values for a logarithmic axis, which enclose the range."""
    decades = range(math.floor(math.log10(least)) - 1, math.ceil(math.log10(most)) + 2)
    values = [digit * 10.0**decade for decade in decades for digit in (1, 2, 5)]
    first, last = max(value for value in values if value <= least), min(value for value in values if value > most)
    return [value for value in values if first <= value <= last]


def latency_svg(device: str, seconds: float, runs: dict[str, Record]) -> str:
    latencies = [value for run in runs.values() for period in run["periods"] for value in period[1:]]
    ticks = _ticks(min(latencies), max(latencies))

    def x(time: float) -> float:
        return LEFT + (RIGHT - LEFT) * time / seconds

    def y(latency: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * math.log(latency / ticks[0]) / math.log(ticks[-1] / ticks[0])

    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>']
    parts.append(_text(LEFT, 24, f"Latency of a request in µs, on {device}", size=15))
    for tick in ticks:
        parts += [
            _line([(LEFT, y(tick)), (RIGHT, y(tick))], "#ddd"),
            _text(LEFT - 8, y(tick) + 4, f"{tick:,.0f}", "end"),
        ]
    parts += [_text(x(seconds * k / 4), BOTTOM + 18, f"{seconds * k / 4:g} s", "middle") for k in range(5)]
    parts.append(_line([(x(seconds / 2), TOP), (x(seconds / 2), BOTTOM)], "#777"))
    parts.append(_text(x(seconds / 2), BOTTOM + 36, "shapes and scalars change", "middle"))
    legend = LEFT
    for mode, run in runs.items():
        for column, (measure, style) in enumerate(STYLES.items(), start=1):
            parts.append(_line([(x(period[0]), y(period[column])) for period in run["periods"]], COLORS[mode], style))
            parts.append(_line([(legend, 44), (legend + 22, 44)], COLORS[mode], style))
            parts.append(_text(legend + 28, 48, f"specializing {mode}, {measure}"))
            legend += 176 if measure == "median" else 164
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif">'
    return "\n".join([opening, *parts, "</svg>\n"])
