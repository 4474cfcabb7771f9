"""Prints the tables of `outcomes.csv` as the docs have them. No model is called.

Usage: python benchmarks/gsm8k/summary.py [PICTURE.png]
"""

import math
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import outcomes

from reflectune import load
from reflectune.evaluation.plots import drawing
from reflectune.evaluation.statistics.intervals import PairedDifference, accuracy_interval
from reflectune.modules.shipped import NAME as COMPILED

# It ran under version 0.1.0, which believed every recalculation.
VOTING = f"{COMPILED}, voting, 0.1.0"
PUBLISHED = "cot, published"
SERVED = "symbolic, smollm3"
KEPT = outcomes.read()


class Scored(NamedTuple):
    program: str
    depth: int
    rows: Sequence[outcomes.Outcome]

    @property
    def right(self) -> int:
        return sum(each.right for each in self.rows)

    def per_row(self, count: str) -> float:
        return float(mean(getattr(each, count) for each in self.rows))

    def over(self, other: "Scored") -> str:
        changes = [mine.right - theirs.right for mine, theirs in zip(self.rows, other.rows, strict=True)]
        gain = PairedDifference(len(changes), changes.count(1), changes.count(-1))
        low, high = gain.interval
        return f"{100 * gain.difference:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})".replace("-", "\N{MINUS SIGN}")


def depths_of(program: str, rows: range, data: str = "gsm8k") -> list[Scored]:
    """Those that have every one of `rows`, the shallowest first."""
    deepest = load(COMPILED).depth if program == COMPILED else math.inf
    depths = {depth: each for (*key, depth), each in KEPT.items() if key == [data, program]}
    kept = {depth: each for depth, each in depths.items() if each.keys() >= set(rows)}
    return [Scored(program, depth, [kept[depth][row] for row in rows]) for depth in sorted(kept) if depth <= deepest]


def headline_rows() -> range:
    """Test rows 300 to 599, as far as the compiled program and both chains of thought have been scored."""
    scored = [KEPT["gsm8k", "cot", 0], KEPT["gsm8k", PUBLISHED, 0], KEPT["gsm8k", COMPILED, 0]]
    return range(300, next((row for row in range(300, 600) if any(row not in each for each in scored)), 600))


def table(lines: Sequence[Scored], subject: Scored | None = None) -> Iterator[str]:
    if lines[0].program != "cot":
        sys.exit("Chain of thought lacks some rows, and every gain is measured from it. Add them with score.py.")
    titles = [f"On rows {lines[0].rows[0].row} to {lines[0].rows[-1].row}", "Depth", "Right", "Accuracy"]
    titles += ["Points over `cot`", "Calls", "Prompt tokens", "Reply tokens"]
    titles += [f"The lead of `{subject.program}`"] if subject else []
    yield f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|"
    for line in lines:
        cells = [f"`{line.program}`", str(line.depth), str(line.right), f"{line.right / len(line.rows):.1%}"]
        cells += [line.over(lines[0]) * (line is not lines[0]), f"{line.per_row('calls'):.1f}"]
        cells += [f"{line.per_row(count):,.0f}" for count in ("prompt_tokens", "completion_tokens")]
        cells += [subject.over(line) * (line != subject)] if subject else []
        yield f"| {' | '.join(cells)} |".replace("  ", " ")


def tables() -> Iterator[str]:
    rows = headline_rows()
    compiled, voting = depths_of(COMPILED, rows), depths_of(VOTING, rows)
    plain = [*depths_of("cot", rows), *depths_of(PUBLISHED, rows)]
    yield "\n".join(table([*plain, *voting[2:], compiled[0], compiled[-1]], compiled[-1]))

    rows = range(300, 400)
    names = ("cot", PUBLISHED, "self-reflection", "maps", COMPILED)
    keyless = [each for name in names for each in depths_of(name, rows)[-1:]]
    with_key = [*depths_of("maps, oracle", rows), *depths_of("resample, oracle", rows)[1:]]
    if with_key:
        yield "\n".join(table(keyless + with_key))

    rows = range(0, max(KEPT[SERVED, "maps, oracle", 1]) + 1, 50)  # Each template has 50 rows.
    plain = [*depths_of("cot", rows, SERVED), *depths_of("cot, zero-shot", rows, SERVED)]
    maps, resample = (depths_of(name, rows, SERVED) for name in ("maps, oracle", "resample, oracle"))
    yield "\n".join(table([*plain, maps[1], *resample[1:]], maps[1]))


def picture(rows: range) -> bytes:
    series = {
        COMPILED: ("Compiled MAPS, from depth 0", drawing.BLUE, "o"),
        VOTING: ("Plain voting with its solver (version 0.1.0)", drawing.ORANGE, "s"),
        "cot": ("Chain of thought, built-in exemplars", drawing.INK, "D"),
        PUBLISHED: ("Chain of thought, GSM8K's exemplars", drawing.GREY, "^"),
    }
    figure, key = drawing.new_figure(drawing.WIDE, 4.2), {}
    axes = drawing.new_axes(figure, 1, 1, 1)
    for name, (label, colour, marker) in series.items():
        if points := depths_of(name, rows):
            cost = [each.per_row("completion_tokens") for each in points]
            score = [100 * each.right / len(rows) for each in points]
            [key[label]] = axes.plot(cost, score, color=colour, marker=marker, zorder=2 + (name == COMPILED))
            low, high = accuracy_interval(points[-1].right, len(rows))
            axes.vlines(cost[-1], 100 * low, 100 * high, color=colour, alpha=0.35)
            offset = (-42 if name == "cot" else 7, -4)
            axes.annotate(f"{score[-1]:.1f}%", (cost[-1], score[-1]), offset, textcoords="offset points")
    axes.set_title(f"SmolLM2-1.7B on {len(rows)} GSM8K test problems, with no answer key", loc="left", **drawing.PLAIN)
    axes.set_xlabel("Generated tokens for each question", **drawing.PLAIN)
    axes.set_ylabel("Accuracy in percent, with 95% intervals", **drawing.PLAIN)
    axes.set_xlim(0, axes.get_xlim()[1] * 1.06)
    drawing.add_key(figure, key, columns=2)
    return drawing.to_bytes(figure, "png")


if __name__ == "__main__":
    print(*tables(), sep="\n\n")
    for path in sys.argv[1:]:
        Path(path).write_bytes(picture(headline_rows()))
