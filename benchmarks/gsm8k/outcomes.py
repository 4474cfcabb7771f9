"""`outcomes.csv`: how each program did on each test problem, with no text of problem or solution."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

PATH = Path(__file__).with_name("outcomes.csv")


class Outcome(BaseModel):
    """`row` is the 0-based place in the data's file. The counts include every call, a gate's too."""

    data: str
    program: str
    depth: int
    row: int
    answer: str
    right: bool
    calls: int
    prompt_tokens: int
    completion_tokens: int


def read() -> dict[tuple[str, str, int], dict[int, Outcome]]:
    """By data, program and depth, and then by row."""
    table: dict[tuple[str, str, int], dict[int, Outcome]] = defaultdict(dict)
    if PATH.exists():
        with PATH.open(encoding="utf-8", newline="") as file:
            for each in map(Outcome.model_validate, csv.DictReader(file)):
                table[each.data, each.program, each.depth][each.row] = each
    return table


def append(outcomes: Iterable[Outcome]) -> None:
    with PATH.open("a", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(Outcome.model_fields), lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerows(each.model_dump() for each in outcomes)
