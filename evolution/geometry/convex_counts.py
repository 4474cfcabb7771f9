"""Exact counts of the convex polygons among integer points."""

from collections.abc import Sequence

import numpy as np

from .plane import Array

GRID = 10**9  # Up to here a cross product fits in 64 bits.


def turns(points: Sequence[Sequence[int]]) -> Array:
    """[p, q, r] is 1 if going from p to q to r turns left, -1 if right, and 0 on a line."""
    fits = all(abs(value) <= GRID for point in points for value in point)
    x, y = np.array(points, dtype=np.int64 if fits else object).T
    dx, dy = x - x[:, None], y - y[:, None]
    products = dx[:, :, None] * dy[:, None, :]
    left = products > products.transpose(0, 2, 1)
    return np.asarray(left.astype(np.int8) - left.transpose(0, 2, 1))


def collinear(signs: Array) -> list[int] | None:
    """Three of the points that lie on one line."""
    n = len(signs)
    if np.count_nonzero(signs) == n * (n - 1) * (n - 2):
        return None
    triples = np.argwhere(signs == 0)
    return [int(index) for index in triples[(np.diff(triples) > 0).all(axis=1)][0]]


def _chains(points: Sequence[Sequence[int]], signs: Array, k: int) -> list[Array]:
    """Item j counts the convex polygons of j + 3 points as [q, p, a]: a is the lexicographic least, and p then q come
    last, anticlockwise. Counts stay far below 2^53, so floats hold them exactly."""
    rank = np.argsort(sorted(range(len(points)), key=lambda index: tuple(points[index])))
    later = rank[:, None] < rank
    left = signs > 0
    # Points later than a lie in a half-plane, where a left turn at a is the order by angle.
    fans = left.transpose(1, 0, 2) & later.T[:, None] & later.T
    onward = left.astype(float)
    chains = [fans.astype(float)]
    for _ in range(k - 3):
        chains.append((onward @ chains[-1]).transpose(1, 0, 2) * fans)
    return chains


def count_convex(points: Sequence[Sequence[int]], k: int) -> dict[int, int]:
    """The number of convex polygons of each size from 3 to k. No three points may be collinear."""
    return {size: int(chain.sum()) for size, chain in enumerate(_chains(points, turns(points), k), 3)}


def find_convex(points: Sequence[Sequence[int]], k: int) -> list[int]:
    """One convex k-gon, anticlockwise, or no points if there is none."""
    signs = turns(points)
    *shorter, longest = _chains(points, signs, k)
    if not longest.any():
        return []
    last, before, anchor = (int(index) for index in np.unravel_index(longest.argmax(), longest.shape))
    polygon = [before, last]
    for chain in reversed(shorter):
        polygon.insert(0, int((chain[polygon[0], :, anchor] * (signs[:, polygon[0], polygon[1]] > 0)).argmax()))
    return [anchor, *polygon]
