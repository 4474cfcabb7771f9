"""`outcomes.csv`: what each program did on each problem, so that no row is paid for twice."""

import csv
from pathlib import Path
from typing import NamedTuple

from reflectune.runtime.files import replacing

FILE = Path(__file__).with_name("outcomes.csv")
CONTROL = "control-of-"  # Before a saved program's name, it stands for resampling with that program's solver.


class Outcome(NamedTuple):
    """`tokens` has the prompts and replies of a run of 1, 2 and more attempts. If it `passed`, the last did."""

    task: str
    split: str
    program: str
    row: int
    passed: bool
    tokens: tuple[int, ...]

    def at(self, attempts: int) -> tuple[bool, int] | None:
        """Whether it passed within so many attempts, and for how many tokens. None if it was not run that far."""
        if attempts > len(self.tokens) and not self.passed:
            return None
        return self.passed and attempts >= len(self.tokens), self.tokens[min(attempts, len(self.tokens)) - 1]


def rows_in(text: str) -> range:
    """The rows that A..B names, B among them."""
    first, last = map(int, text.split(".."))
    return range(first, last + 1)


def read() -> dict[tuple[str, str, str, int], Outcome]:
    with FILE.open(newline="", encoding="utf-8") as file:
        _, *lines = csv.reader(file)
    return {
        (task, split, program, int(row)): Outcome(
            task, split, program, int(row), passed == "1", tuple(map(int, tokens.split()))
        )
        for task, split, program, row, passed, tokens in lines
    }


def add(outcome: Outcome) -> None:
    kept = read() | {outcome[:4]: outcome}
    lines = [(*each[:4], int(each.passed), " ".join(map(str, each.tokens))) for each in sorted(kept.values())]
    with replacing(FILE) as file:
        file.write("".join(",".join(map(str, line)) + "\n" for line in [Outcome._fields, *lines]).encode())
