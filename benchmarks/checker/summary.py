"""Prints accuracy against tokens from `outcomes.csv`, and each program's leads. No model is called.

Usage: python benchmarks/checker/summary.py TASK SPLIT A..B [PICTURE.png]

A lead is at equal tokens or less: a rival may make the fewest attempts that cost at least as much. The rivals are the
most accurate peer, the program's control, and untuned MAPS. There is no lead if a rival was not run that far.
The picture leaves out a program that has been run on only some of the problems.
"""

import sys
from collections.abc import Sequence
from itertools import count, groupby
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import outcomes

from reflectune.evaluation.plots import drawing
from reflectune.evaluation.statistics.intervals import PairedDifference, accuracy_interval

UNTUNED = "maps-repair-direct@128"
# How the picture shows the programs of the test. Any other goes by its own name.
SERIES = {
    "sorter@128": ("Compiled MAPS", drawing.BLUE, "o"),
    "sorter-2@128": ("Compiled MAPS", drawing.BLUE, "o"),
    UNTUNED: ("Untuned MAPS", drawing.PURPLE, "^"),
    "control-of-sorter@128": ("Resampling with the compiled solver", drawing.ORANGE, "s"),
    "best-of-n:predict:labelled@128": ("dspy.BestOfN", drawing.INK, "D"),
    "refine:wrapped:json@128": ("dspy.Refine", drawing.GREEN, "v"),
}


class Point(NamedTuple):
    """A program that may make so many `attempts`. `passed` is by row, and `tokens` is the mean."""

    program: str
    attempts: int
    passed: dict[int, bool]
    tokens: float

    @property
    def accuracy(self) -> float:
        return fmean(self.passed.values())


def curve_of(rows: Sequence[outcomes.Outcome]) -> list[Point]:
    points = []
    for attempts in count(1):
        found = {each.row: at for each in rows if (at := each.at(attempts))}
        if len(found) < len(rows) or attempts > max(len(each.tokens) for each in rows):
            break
        passed = {row: at[0] for row, at in found.items()}
        points.append(Point(rows[0].program, attempts, passed, fmean(at[1] for at in found.values())))
    return points


def is_peer(program: str) -> bool:
    return ":" in program


def lead_of(point: Point, curves: Sequence[list[Point]]) -> str:
    """Over the most accurate of the rivals whose `curves` these are."""
    rivals = [
        next((each for each in curve if each.tokens >= point.tokens or each.accuracy == 1), None) for curve in curves
    ]
    matched = [each for each in rivals if each and each.passed.keys() == point.passed.keys()]
    if is_peer(point.program) or not curves or len(matched) < len(curves):
        return ""
    rival = max(matched, key=lambda each: each.accuracy)
    lead = PairedDifference.of_independent([passed - rival.passed[row] for row, passed in point.passed.items()])
    low, high = (f"{100 * end:+z.0f}" for end in lead.interval)
    return f"{100 * lead.difference:+.0f} ({low} to {high}) over `{rival.program}` with {rival.attempts}"


def picture(curves: Sequence[list[Point]], title: str) -> bytes:
    figure, key = drawing.new_figure(drawing.WIDE, 4.6), {}
    axes = drawing.new_axes(figure, 1, 1, 1)
    for curve in sorted(curves, key=lambda curve: -curve[-1].accuracy):
        last, scores = curve[-1], [100 * each.accuracy for each in curve]
        label, colour, marker = SERIES.get(last.program, (last.program, None, "o"))
        style = marker + ("--" if is_peer(last.program) else "-")
        [key[label]] = axes.plot([each.tokens for each in curve], scores, style, color=colour, markersize=5)
        low, high = accuracy_interval(sum(last.passed.values()), len(last.passed))
        axes.vlines(last.tokens, 100 * low, 100 * high, color=key[label].get_color(), alpha=0.35)
    axes.set_title(title, loc="left", **drawing.PLAIN)
    axes.set_xlabel("Prompt and reply tokens for each problem. Each mark allows one more attempt", **drawing.PLAIN)
    axes.set_ylabel("Percent that pass, with 95% intervals", **drawing.PLAIN)
    axes.set(xlim=(0, None), ylim=(0, None))
    drawing.add_key(figure, key, columns=3)
    return drawing.to_bytes(figure, "png")


def main(task: str, split: str, rows: str, path: str | None = None) -> None:
    wanted = {(task, split, row) for row in outcomes.rows_in(rows)}
    chosen = [each for each in outcomes.read().values() if (each.task, each.split, each.row) in wanted]
    curves = [curve_of(list(group)) for _, group in groupby(chosen, key=lambda each: each.program)]
    peers = [curve for curve in curves if is_peer(curve[0].program)]
    print("| Program | Attempts | Passed | Tokens | Lead over the peers | Over its control | Over untuned MAPS |")
    print("|---" * 7 + "|")
    for point in (point for curve in curves for point in curve):
        control = [curve for curve in curves if curve[0].program == outcomes.CONTROL + point.program]
        untuned = [curve for curve in curves if curve[0].program == UNTUNED != point.program]
        leads = [lead_of(point, rivals) for rivals in (peers, control, untuned)]
        cells = [f"`{point.program}`", str(point.attempts), f"{sum(point.passed.values())}/{len(point.passed)}"]
        print(f"| {' | '.join([*cells, f'{point.tokens:,.0f}', *leads])} |")
    if path:
        most = max(len(curve[0].passed) for curve in curves)
        whole = [curve for curve in curves if len(curve[0].passed) == most]
        Path(path).write_bytes(picture(whole, f"SmolLM3-3B with a checker: {task} task, {split} problems {rows}"))


if __name__ == "__main__":
    main(*sys.argv[1:])
