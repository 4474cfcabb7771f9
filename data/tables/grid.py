"""From the lines of cells in a CSV file or a sheet to rows under a header."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...runtime import progress
from . import limits
from .roles import Role
from .table import Row, listed
from .values import text_of

HEADER_SEARCH_ROWS = 50


class Line(NamedTuple):
    place: str
    values: Sequence[Any]


class Fit(NamedTuple):
    """How much a line is like a header, weightiest first. A title seldom has several cells."""

    roles: int = 0
    has_several_cells: bool = False
    sure_roles: int = 0


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def header_index(lines: Sequence[Line], roles: Sequence[Role]) -> int:
    """The first of the lines that fit best. There must be a line."""
    fits = [_fit(line, roles) for line in lines[:HEADER_SEARCH_ROWS]]
    return fits.index(max(fits))


def best_fit(lines: Sequence[Line], roles: Sequence[Role]) -> Fit:
    return max((_fit(line, roles) for line in lines[:HEADER_SEARCH_ROWS]), default=Fit())


def under_header(source: str, lines: Sequence[Line], start: int) -> tuple[list[str], list[Row]]:
    """The columns and rows of the table whose header is `lines[start]`. Empty columns with no heading are left out."""
    header, body = lines[start], lines[start + 1 :]
    headings = _headings(header)
    repeats = {index for index, line in enumerate(body) if _repeats(line, headings)}
    if skipped := [line.place for line in (*lines[:start], *(body[index] for index in sorted(repeats)))]:
        progress.notify(f"{source}: {header.place} is the header. Skipped as titles or its repeats: {listed(skipped)}.")
    body = [line for index, line in enumerate(body) if index not in repeats]

    used = {index for line in body for index, value in enumerate(line.values) if not is_blank(value)} | set(headings)
    limits.require_shape(source, columns=len(used))
    names = distinct_names({index: headings.get(index, f"column {index + 1}") for index in sorted(used)})
    rows = [
        Row(line.place, {names[index]: value for index, value in enumerate(line.values) if index in names})
        for line in body
    ]
    return list(names.values()), rows


def _fit(line: Line, roles: Sequence[Role]) -> Fit:
    headings = [text_of(value).strip() for value in line.values[: limits.COLUMNS] if not is_blank(value)]
    named = [role for role in roles if role.among(headings)]
    return Fit(len(named), len(headings) > 1, sum(bool(role.surest().among(headings)) for role in named))


def _headings(line: Line) -> dict[int, str]:
    return {index: text_of(value).strip() for index, value in enumerate(line.values) if not is_blank(value)}


def _repeats(line: Line, headings: dict[int, str]) -> bool:
    """Files that were joined end to end hold their header more than once."""
    return all(
        index < len(line.values) and text_of(line.values[index]).strip("\ufeff ") == heading
        for index, heading in headings.items()
    )


def distinct_names(headings: dict[int, str]) -> dict[int, str]:
    """A second `answer` becomes `answer (2)`, so that neither is lost and either can be chosen."""
    names, taken, seen = {}, set(headings.values()), Counter[str]()
    for index, heading in headings.items():
        name = heading
        while seen[heading] and name in taken:
            seen[heading] += 1
            name = f"{heading} ({seen[heading]})"
        seen[heading] = seen[heading] or 1
        taken.add(name)
        names[index] = name
    return names
