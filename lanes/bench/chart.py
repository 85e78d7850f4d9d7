"""Draws throughput against the number of lanes as SVG, one panel a workload."""

from collections.abc import Iterator, Sequence
from html import escape
from math import ceil, floor, log10
from textwrap import wrap

from lanes.bench.results import Comparison
from lanes.bench.tables import describe

_WIDTH, _HEIGHT = 440, 310  # of a panel
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 420, 52, 244  # of its plot
_COLOURS = {"bound": "#767676", "lanes": "#0072b2", "lanes-ray": "#009e73", "waves": "#d55e00"}
_COLOURS |= {"serial": "#aa4499", "bare-git": "#997700"}


def draw(comparisons: Sequence[Comparison]) -> str:
    columns = min(2, len(comparisons))
    width, height = columns * _WIDTH, ceil(len(comparisons) / columns) * _HEIGHT
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12" fill="#222" role="img">',
        "<title>Tasks an hour by number of lanes, with scripted agents</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
    ]
    for index, comparison in enumerate(comparisons):
        row, column = divmod(index, columns)
        lines += [
            f'<g transform="translate({column * _WIDTH} {row * _HEIGHT})">',
            *_panel(comparison),
            "</g>",
        ]
    return "\n".join([*lines, "</svg>", ""])


def _series(comparison: Comparison) -> dict[str, dict[int, float]]:
    """By name, the rate at each number of lanes."""
    counts = sorted(result.lanes for result in comparison.results if result.runner == "lanes")
    series: dict[str, dict[int, float]] = {}
    for result in comparison.results:
        if result.runner == "bare-git" and comparison.workload.seconds:
            continue  # it runs no agent, so it would be far off the scale
        across = counts if result.runner in ("serial", "bare-git") else [result.lanes]
        series.setdefault(result.runner, {}).update(dict.fromkeys(across, result.tasks_per_hour))
        if result.runner == "lanes" and result.bound_seconds:
            series.setdefault("bound", {})[result.lanes] = result.done * 3600 / result.bound_seconds
    return series


def _panel(comparison: Comparison) -> Iterator[str]:
    series = _series(comparison)
    counts = sorted(series["lanes"])
    highest = max(1.0, *(rate for rates in series.values() for rate in rates.values()))
    unit = 10 ** floor(log10(highest / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor * 5 >= highest)
    ticks = [step * index for index in range(ceil(highest / step) + 1)]

    def x(lanes: int) -> float:
        return round(_LEFT + (_RIGHT - _LEFT) * (counts.index(lanes) + 0.5) / len(counts), 1)

    def y(rate: float) -> float:
        return round(float(_BOTTOM - (_BOTTOM - _TOP) * rate / ticks[-1]), 1)

    for index, line in enumerate(wrap(f"Scripted agents: {describe(comparison.workload)}", 58)):
        yield _text(_WIDTH / 2, 18 + 14 * index, line, 'font-weight="bold"')
    for tick in ticks:
        yield f'<path d="M{_LEFT} {y(tick)}H{_RIGHT}" stroke="#e2e2e2"/>'
        yield _text(_LEFT - 5, y(tick) + 4, f"{tick:,.10g}", anchor="end")
    yield from (_text(x(lanes), _BOTTOM + 16, str(lanes)) for lanes in counts)
    yield _text((_LEFT + _RIGHT) / 2, _BOTTOM + 32, "lanes")
    yield _text(-(_TOP + _BOTTOM) / 2, 14, "tasks an hour", 'transform="rotate(-90)"')
    for index, name in enumerate(name for name in _COLOURS if name in series):
        colour, points = _COLOURS[name], [(x(lanes), y(rate)) for lanes, rate in sorted(series[name].items())]
        dashes = ' stroke-dasharray="4 3"' if name == "bound" else ""
        pen = f'fill="none" stroke="{colour}" stroke-width="2"{dashes}'
        yield f'<polyline points="{" ".join(f"{a},{b}" for a, b in points)}" {pen}/>'
        yield from (f'<circle cx="{a}" cy="{b}" r="3" fill="{colour}"/>' for a, b in points)
        left = _RIGHT - 80 * (len(series) - index)
        yield f'<path d="M{left} {_HEIGHT - 18}h16" {pen}/>'
        yield _text(left + 20, _HEIGHT - 14, name, anchor="start")


def _text(x: float, y: float, words: str, style: str = "", anchor: str = "middle") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {style}>{escape(words)}</text>'
