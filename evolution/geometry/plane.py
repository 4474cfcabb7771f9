"""What the three tasks share: reading rows of numbers, convex hulls, and the look of a picture."""

import reprlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..task import InvalidCandidate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Array: TypeAlias = NDArray[Any]

BLUE, PALE, ORANGE, GREY, INK = "#1f5fbf", "#cfdff5", "#c9560c", "#7d8590", "#1f2328"


def read_rows(data: object, noun: str, fields: Sequence[str], fewest: int, most: int, limit: float) -> list[list[Any]]:
    """Rows of plain numbers, none beyond `limit` in size. Integers stay exact."""
    form = f"[{', '.join(fields)}]"
    count = f"exactly {most}" if fewest == most else f"{fewest} to {most}"
    wanted = f"Give a JSON list of {count} {noun}s, each {form}, and nothing else."
    if not isinstance(data, list | tuple):
        raise InvalidCandidate(f"The candidate is not a list. {wanted}")
    if not fewest <= len(data) <= most:
        raise InvalidCandidate(f"The candidate has {len(data)} {noun}{'' if len(data) == 1 else 's'}. {wanted}")
    for place, row in enumerate(data, 1):
        if not isinstance(row, list | tuple) or len(row) != len(fields):
            raise InvalidCandidate(f"{noun.capitalize()} {place} is not of the form {form}. {wanted}")
        for field, value in zip(fields, row, strict=True):
            where = f"The {field} of {noun} {place}"
            if isinstance(value, bool) or not isinstance(value, int | float):
                shown = reprlib.repr(value) if isinstance(value, str | bool | None) else f"a {type(value).__name__}"
                raise InvalidCandidate(f"{where} is {shown}, not a number. {wanted}")
            if not abs(value) <= limit:  # NaN fails this too.
                raise InvalidCandidate(f"{where} is out of range. Give a finite number from -{limit:g} to {limit:g}.")
    return [list(row) for row in data]


def hull(points: Sequence[Sequence[Any]]) -> list[int]:
    """The hull's corners, anticlockwise. Unlike Qhull, this is exact on integers of any size and takes flat sets."""
    order = sorted(range(len(points)), key=lambda index: tuple(points[index]))
    corners: list[int] = []
    for sweep in (order, order[::-1]):
        chain: list[int] = []
        for index in sweep:
            x, y = points[index]
            while len(chain) > 1:
                (ax, ay), (bx, by) = points[chain[-2]], points[chain[-1]]
                if (bx - ax) * (y - ay) > (by - ay) * (x - ax):
                    break
                chain.pop()
            chain.append(index)
        corners += chain[:-1]
    return corners or order


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def rotation(angle: float) -> Array:
    """`rows @ rotation(angle)` turns each row anticlockwise."""
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])


def tidy(axes: "Axes") -> None:
    axes.set_aspect("equal")
    axes.tick_params(colors=GREY, labelsize=8)
    for spine in axes.spines.values():
        spine.set_visible(False)
