"""How many convex k-gons one more point would make, at every place along a line at once.

Turn the plane so that the line is upright. A convex polygon is a cup and a cap between its leftmost and rightmost
points, and the new point's count changes only where a line through two others crosses its own. The counts steer a
move and are never a score, so floats serve.
"""

import numpy as np

from .plane import Array


def sweep(points: Array, k: int) -> tuple[Array, Array]:
    """For the line x = 0: the heights at which the count can change, in order, and the count below, between and
    above them. The points' x are distinct and not 0."""
    x, y = points[np.argsort(points[:, 0])].T
    n, split = len(x), int(np.searchsorted(x, 0))
    index = np.arange(n)
    ordered = index[:, None] < index
    slopes = (y - y[:, None]) / (x - x[:, None] + np.eye(n))
    crossings = (y[:, None] - slopes * x[:, None])[ordered]
    order = np.argsort(crossings)
    cells = len(order) + 1
    # Cell c is above a pair's line if c >= ranks[0, pair]. Index 1 is the plane upside down, where caps are cups.
    ranks = np.zeros((2, n, n), dtype=np.intp)
    ranks[0][ordered] = np.argsort(order) + 1
    ranks[1][ordered] = cells - ranks[0][ordered]
    ranks += ranks.transpose(0, 2, 1)

    # bends[flip, q, r, p] is 1 if p, q, r is a cup. Seen from the right, a cup's slopes fall.
    both = np.array([slopes, -slopes])
    bends = ((both[:, :, :, None] > both[:, :, None]) & ordered[:, :, None] & ordered.T[:, None]).astype(np.float32)
    mirrored = bends[:, split:, split:, split:][:, ::-1, ::-1, ::-1].transpose(0, 1, 3, 2)
    from_left, from_right = _cups(bends, split, k), _cups(np.ascontiguousarray(mirrored), n - split, k)
    spanning = (np.ones(n, dtype=np.float32) @ from_left[:, :, split:])[:, :, ::-1]
    left = _Side(from_left, ranks[:, :split, :split])
    right = _Side(from_right, ranks[:, split:, split:][:, ::-1, ::-1])

    counts = left.as_end(cells) + right.as_end(cells)
    if 0 < split < n:
        counts += _between(left, right, spanning, ranks[:, :split, split:][:, :, ::-1], cells, k)
    return crossings[order], counts


def _cups(bends: Array, starts: int, k: int) -> Array:
    """Counts of cups, as [edges, flip, last, last but one, first]. A cup of one point is its own last but one."""
    n = bends.shape[1]
    cups = np.zeros((k - 1, 2, n, n, starts), dtype=np.float32)
    first = np.arange(starts)
    cups[0][:, first, first, first] = 1
    cups[1][:, :, first, first] = np.arange(n)[:, None] > first
    for edges in range(2, k - 1):
        np.matmul(bends, cups[edges - 1], out=cups[edges].transpose(0, 2, 1, 3))
    return cups


class _Side:
    """The cups on one side of the line that run towards it, by their last edge."""

    def __init__(self, cups: Array, ranks: Array) -> None:
        index = np.arange(ranks.shape[1])
        last, before = np.nonzero(index[:, None] >= index)
        order = np.argsort(ranks[0, last, before])
        self.last, before = last[order], before[order]
        self.opens = ranks[:, self.last, before]  # The first cell in which the new point extends the cup.
        self.cups = cups.transpose(1, 2, 3, 0, 4)[:, self.last, before]  # [flip, last edge, edges, first]

    def as_end(self, cells: int) -> Array:
        """Polygons in which the new point is leftmost or rightmost."""
        size = self.cups.shape[3]
        if not size:
            return np.zeros(cells)
        # The cups of one point come first, and are open everywhere. The rest open from below as the caps close.
        cups = np.cumsum(self.cups[0], axis=0)[size - 1 :]
        caps = np.cumsum(self.cups[1], axis=0)
        caps = caps[-1] + caps[size - 1] - caps[size - 1 :]
        counts = np.einsum("cea,cea->c", cups, caps[:, ::-1]).astype(float)
        return np.asarray(counts[np.searchsorted(self.opens[0, size:], np.arange(cells), "right")])


def _between(left: _Side, right: _Side, spanning: Array, ranks: Array, cells: int, k: int) -> Array:
    """Polygons in which the new point joins a cup from the left to one from the right, under a cap that spans both."""
    lengths = np.arange(k - 2)
    remaining = np.maximum(k - 2 - lengths[:, None] - lengths, 0)
    counts = []
    for flip in (0, 1):
        lefts, rights = (side.cups[flip, :, : k - 2].reshape(len(side.last), -1) for side in (left, right))
        caps = spanning[remaining, 1 - flip].transpose(0, 3, 1, 2).reshape(lefts.shape[1], -1)
        opens = np.maximum(left.opens[flip, :, None], right.opens[flip]).ravel()
        closes = np.maximum(ranks[flip][left.last][:, right.last].ravel(), opens)
        weights = (lefts @ caps @ rights.T).ravel().astype(float)
        counts.append(np.cumsum(np.bincount(opens, weights, cells) - np.bincount(closes, weights, cells)))
    return counts[0] + counts[1][::-1]
