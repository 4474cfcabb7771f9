"""The plots that runs carry and reports show."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ...tracking.runs import Run
from ..layers import LayerEffect, is_replayed
from ..records import Evaluation
from ..statistics.verdicts import ORACLE_MARK
from .drawing import BLUE, GREEN, GREY, ORANGE, PLAIN, PURPLE, WIDE, add_key, log_plot, new_axes, new_figure, wrapped

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PANELS = 6
LETTERS = "ABCDEFGHIJKL"

_ORACLE, _SHORT = "oracle: upper bounds", "Ran on only some problems"
SETTINGS, TRIALS = "Each setting at each depth", "Trials, on the validation problems"
RESAMPLING = "Resampling at the nearest cost"
_RING: dict[str, Any] = {
    "color": GREEN,
    "marker": "o",
    "markersize": 14,
    "fillstyle": "none",
    "mew": 2,
    "linestyle": "",
}
_COSTS = {
    "tokens": "Tokens per question",
    "completion_tokens": "Reply tokens per question",
    "calls": "Calls per question",
    "usd": "Dollars per question",
}


def at_nearest_cost(control: str) -> str:
    return f"{control.capitalize()} at the nearest cost"


@dataclass(frozen=True)
class Point:
    """A program's score. One that is not `is_whole` ran on only some of the problems. `cost` is None if unknown.

    If it is `by_points`, `accuracy` is the share of all points. If it `is_graded`, that is a mean score.
    """

    label: str
    accuracy: float
    interval: tuple[float, float]
    cost: float | None = None
    oracle: bool = False
    is_whole: bool = True
    by_points: bool = False
    is_graded: bool = False
    is_recommended: bool = False

    @classmethod
    def of(cls, label: str, result: Evaluation, cost: float | None = None, is_whole: bool = True) -> "Point":
        kind = result.grader.gives_points, result.is_graded
        return cls(label, result.score, result.score_interval, cost, result.oracle, is_whole, *kind)


@dataclass(frozen=True)
class Curve:
    """One setting by depth, and its control at the cost of each depth."""

    label: str
    points: dict[int, Point]
    controls: dict[int, Point]

    @property
    def oracle(self) -> bool:
        return any(point.oracle for point in self.points.values())


def curves(scores: Iterable[tuple[int, Point, Point | None]]) -> list[Curve]:
    """Each depth, score and control, grouped by setting: the most accurate first, and upper bounds last."""
    found: dict[tuple[str, bool], Curve] = {}
    for depth, point, control in scores:
        label = point.label.removesuffix(f", depth {depth}")
        curve = found.setdefault((label, point.oracle), Curve(label, {}, {}))
        curve.points[depth] = point
        if control:
            curve.controls[depth] = control

    def standing(curve: Curve) -> tuple[bool, float]:
        return curve.oracle, -max(point.accuracy if point.is_whole else -1 for point in curve.points.values())

    return sorted(found.values(), key=standing)


def by_depth(curves: Sequence[Curve], width: float = WIDE) -> "Figure":
    """A panel for each of the first curves, all on one scale."""
    from matplotlib.ticker import MaxNLocator

    shown = curves[:MOST_PANELS]
    columns = 1 if width < WIDE else min(len(shown), 2 if len(shown) == 4 else 3)
    rows = math.ceil(len(shown) / columns)
    figure = new_figure(width, 3.5 if len(shown) == 1 else 0.8 + 2.6 * rows)
    everything = [point for curve in shown for point in (*curve.points.values(), *curve.controls.values())]
    depths = sorted({depth for curve in shown for depth in curve.points})
    key: dict[str, Any] = {}
    for index, curve in enumerate(shown):
        axes = new_axes(figure, rows, columns, index + 1)
        # Side by side, since a program and its control often tie.
        shift = 0.012 * (depths[-1] - depths[0] + 1) * math.sqrt(columns) * bool(curve.controls)
        _draw_curve(axes, key, "The program, with 95% intervals", curve.points, -shift, color=BLUE, marker="o")
        name = next((point.label for point in curve.controls.values()), "")
        _draw_curve(axes, key, name, curve.controls, shift, color=GREY, marker="s", linestyle="--")
        title = wrapped(curve.label, int(10.5 * width / columns)) + (f"\n({_ORACLE})" if curve.oracle else "")
        axes.set_title(title, loc="left", **PLAIN)
        axes.set_xlim(depths[0] - 0.4, depths[-1] + 0.4)
        if len(depths) <= 8:
            axes.set_xticks(depths)
        else:
            axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
        axes.set_xlabel("Depth", **PLAIN)
        _scale_accuracy(
            axes, [end for point in everything for end in point.interval], _measure(everything), index % columns == 0
        )
    if len(curves) > len(shown):
        figure.suptitle(f"The {len(shown)} most accurate of {len(curves):,} settings", **PLAIN)
    add_key(figure, key, columns=1 if width < WIDE else 3)
    return figure


def _draw_curve(
    axes: "Axes", key: dict[str, Any], name: str, points: dict[int, Point], shift: float, **style: Any
) -> None:
    if not points:
        return
    whole = {depth: point.accuracy for depth, point in sorted(points.items()) if point.is_whole}
    (key[name],) = axes.plot([depth + shift for depth in whole], list(whole.values()), markersize=5.5, **style)
    lows, highs = zip(*(point.interval for point in points.values()), strict=True)
    axes.vlines([depth + shift for depth in points], lows, highs, color=style["color"], linewidth=1.2, alpha=0.55)
    if short := {depth + shift: point.accuracy for depth, point in points.items() if not point.is_whole}:
        hollow: dict[str, Any] = style | {"linestyle": "", "markerfacecolor": "white"}
        (key[_SHORT],) = axes.plot(list(short), list(short.values()), **hollow)
    for depth, point in points.items():
        if point.is_recommended:
            (key["Recommended"],) = axes.plot([depth + shift], [point.accuracy], **_RING)


def front(
    points: Sequence[Point],
    best: Sequence[Point],
    controls: Sequence[Point],
    unit: str,
    title: str,
    width: float = WIDE,
) -> "Figure":
    """`best` is the front, cheapest first. Its points get `letters`; all others lie below or to the right of it."""
    from matplotlib.lines import Line2D

    points, best, controls = ([one for one in each if one.cost is not None] for each in (points, best, controls))
    names = {f"{letter}:  {_named(best[index], width)}": index for index, letter in letters(len(best)).items()}
    all_oracle = bool(points) and all(point.oracle for point in points)
    groups = _off_the_front([point for point in points if point not in best], controls, all_oracle)
    lines = sum(1 + name.count("\n") for name in names) + len(groups) + 1
    figure = new_figure(width, 3.4 + 0.23 * lines / (1 if width < WIDE else 2))
    axes, key = new_axes(figure, 1, 1, 1), {}
    costs, scores = [point.cost or 0 for point in best], [point.accuracy for point in best]
    if best:
        style: dict[str, Any] = {"color": BLUE, "marker": "o", "drawstyle": "steps-post", "zorder": 4}
        (key["The front, with 95% intervals"],) = axes.plot(costs, scores, **style)
        axes.vlines(costs, *zip(*(point.interval for point in best), strict=True), color=BLUE, alpha=0.3)
    for name, (group, look) in groups.items():
        style = {"color": GREY, "marker": "o", "markersize": 5, "linestyle": "", "alpha": 0.85, **look}
        (key[name],) = axes.plot([each.cost or 0 for each in group], [each.accuracy for each in group], **style)
    for point in best:
        if point.is_recommended:
            (key["Recommended"],) = axes.plot([point.cost or 0], [point.accuracy], **_RING)
    for name, index in names.items():
        place: dict[str, Any] = {"xytext": (-7, 6), "textcoords": "offset points", "ha": "right", "weight": "bold"}
        axes.annotate(name[0], (costs[index], scores[index]), **place, **PLAIN)
        key[name] = Line2D([], [], linestyle="")

    points = [*points, *controls]
    _scale_cost(axes, [point.cost or 0 for point in points] or [0], unit, width >= WIDE)
    _scale_accuracy(
        axes, [*(each.accuracy for each in points), *(end for each in best for end in each.interval)], _measure(points)
    )
    axes.set_title(title + (f"\n({_ORACLE})" if all_oracle else ""), loc="left", **PLAIN)
    add_key(figure, key, columns=1 if width < WIDE else 2)
    return figure


def _off_the_front(
    others: Sequence[Point], controls: Sequence[Point], all_oracle: bool
) -> dict[str, tuple[list[Point], dict[str, Any]]]:
    """The groups that have a point, and their looks, by name."""
    fair = [point for point in others if point.oracle == all_oracle]
    groups: dict[str, tuple[list[Point], dict[str, Any]]] = {
        "Not on the front": ([point for point in fair if point.is_whole], {}),
        _SHORT: ([point for point in fair if not point.is_whole], {"markerfacecolor": "white"}),
        "Oracle: upper bounds": ([each for each in others if each not in fair], {"color": PURPLE, "marker": "D"}),
    }
    for point in controls:
        look = {"color": PURPLE if point.oracle > all_oracle else ORANGE, "marker": "x", "markersize": 6}
        groups.setdefault(point.label + (ORACLE_MARK if point.oracle else ""), ([], look))[0].append(point)
    return {name: group for name, group in groups.items() if group[0]}


def _scale_cost(axes: "Axes", spent: Sequence[float], unit: str, is_wide: bool) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

    if is_log := 0 < 30 * min(spent) < max(spent):
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if is_wide else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        reach = 1.06 * max(spent) or 1
        axes.set_xlim(-0.04 * reach, reach)
        axes.xaxis.set_major_locator(MaxNLocator(7 if is_wide else 3, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.9f}".rstrip("0").rstrip(".")))
    axes.set_xlabel(_COSTS[unit] + (" (log scale)" if is_log else ""), **PLAIN)


def letters(size: int) -> dict[int, str]:
    """By place on a front. A long one has letters at even steps, both ends included."""
    count = min(size, len(LETTERS))
    return {round(index * (size - 1) / max(count - 1, 1)): LETTERS[index] for index in range(count)}


def by_layer(layers: Sequence[LayerEffect], oracle: bool, width: float = WIDE) -> "Figure":
    from matplotlib.ticker import MaxNLocator

    figure = new_figure(width, 3.2)
    axes, key = new_axes(figure, 1, 1, 1), {}
    numbers = [layer.layer for layer in layers]
    has_room = len(layers) <= 0.8 * width
    kinds: dict[str, tuple[float, list[int], dict[str, Any]]] = {
        "Fixed: wrong, then right": (-0.17, [layer.fixed for layer in layers], {"color": BLUE}),
        "Broken: right, then wrong": (0.17, [layer.broken for layer in layers], {"color": ORANGE, "hatch": "//"}),
    }
    for name, (shift, counts, look) in kinds.items():
        key[name] = axes.bar([number + shift for number in numbers], counts, 0.32, edgecolor="white", **look)
        if has_room:
            axes.bar_label(key[name], [f"{count:,}" for count in counts], padding=2, **PLAIN)
    if has_room:
        axes.set_xticks(numbers, [f"Layer {layer.layer}\n{layer.reached:,} reached" for layer in layers])
    else:
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    margin = 0.6 + max(3 - len(layers), 0) / 2
    axes.set_xlim(numbers[0] - margin, numbers[-1] + margin)
    axes.set_ylim(0, 1.18 * max(1, *(max(layer.fixed, layer.broken) for layer in layers)))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.set_xlabel("" if has_room else "Layer", **PLAIN)
    axes.set_ylabel("Answers", **PLAIN)
    axes.set_title("Fixed and broken" + (f"\n({_ORACLE})" if oracle else ""), loc="left", **PLAIN)
    add_key(figure, key, columns=1 if width < WIDE else 2)
    return figure


def log_layers(run: Run, result: Evaluation) -> None:
    if layers := result.layers:
        log_plot(run, "fixed-and-broken", lambda: by_layer(layers, result.oracle), is_replayed(result.records))


def _measure(points: Iterable[Point]) -> str:
    listed = list(points)
    if any(point.by_points for point in listed):
        return "Share of points"
    return "Mean score" if any(point.is_graded for point in listed) else "Accuracy"


def _scale_accuracy(axes: "Axes", values: Sequence[float], measure: str, is_labelled: bool = True) -> None:
    """At least ten points high, so that noise does not look like a slope."""
    from matplotlib.ticker import FuncFormatter, MaxNLocator

    low, high = min(values, default=0), max(values, default=1)
    margin = max(0.1 - (high - low), 0.16 * (high - low)) / 2
    axes.set_ylim(max(low - margin, -0.03), min(high + margin, 1.07))
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{abs(value):.0%}" if 0 <= round(value, 6) <= 1 else "")
    )
    axes.set_ylabel((measure if is_labelled else ""), **PLAIN)


def _named(point: Point, width: float) -> str:
    return wrapped(point.label, 40 if width < WIDE else 44) + (ORACLE_MARK if point.oracle else "")
