"""`attempts.csv`: what the default model answered to GSM8K training problems, with no text of problem or solution."""

import csv
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel

PATH = Path(__file__).with_name("attempts.csv")

# A row is disputed unless these agree on it. Retries are drawn for disputed rows only.
FIRST_WAYS = ("full", "published", "built-in")


class Line(BaseModel):
    """`draw` is "greedy", or a sample's name such as "s1" or "s1@0.4". `signs` are the recalculated solution's."""

    row: int
    way: str
    draw: str
    answer: str
    right: bool
    recalculated: str
    recalculated_right: bool
    signs: str
    calls: int
    completion_tokens: int


Table = dict[tuple[str, str], dict[int, Line]]


def read() -> Table:
    table: Table = defaultdict(dict)
    if PATH.exists():
        with PATH.open(encoding="utf-8", newline="") as file:
            for line in map(Line.model_validate, csv.DictReader(file)):
                table[line.way, line.draw][line.row] = line
    return table


def append(lines: Iterable[Line]) -> None:
    with PATH.open("a", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(Line.model_fields), lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerows(line.model_dump() for line in lines)


def disputed(table: Table) -> list[int]:
    from reflectune.metrics.equivalence import equivalent

    first, *others = (table[way, "greedy"] for way in FIRST_WAYS)
    rows = sorted(set(first).intersection(*others))
    return [row for row in rows if not all(equivalent(first[row].answer, each[row].answer) for each in others)]
