"""Numeric moves on a set of integer points."""

import math

import numpy as np

from ..task import Candidate, Move
from .convex_counts import GRID, collinear, count_convex, turns
from .line_sweep import sweep
from .plane import Array, log_uniform, rotation

_ROOM = 1.5  # How far a point may go, in radii of the set.
P = dict(alpha=(0.3, 1.0), T=(0.1, 1.0), steps=1.0)


class PointMoves:
    def __init__(self, k: int, n: int) -> None:
        self.k, self.n = k, n
        self._slides = min(60 * n, round(1500 / (1 + (n / 22) ** 3.5)))

    @property
    def by_name(self) -> dict[str, Move]:
        return {"jitter": self.jitter, "slide": self.slide, "anneal": self.anneal}

    def start(self, rng: np.random.Generator) -> Candidate:
        while True:
            points = rng.integers(-(self.n**3), self.n**3, (self.n, 2)).tolist()
            if not collinear(turns(points)):
                return points

    def jitter(self, parent: Candidate, other: Candidate, rng: np.random.Generator) -> Candidate:
        points = _rounded_out(parent)
        points[rng.integers(self.n)] += rng.normal(0, log_uniform(rng, 1e-3, 0.5), 2)
        return _finished(points, parent)

    def slide(self, parent: Candidate, other: Candidate, rng: np.random.Generator) -> Candidate:
        return _finished(self._walk(_rounded_out(parent), np.full(self._slides // 4, 1e-3), rng), parent)

    def anneal(self, parent: Candidate, other: Candidate, rng: np.random.Generator) -> Candidate:
        heat = log_uniform(rng, *P["T"]) * (1 + count_convex(parent, self.k)[self.k] / self.n / 10)
        return _finished(self._walk(_rounded_out(parent), heat * np.geomspace(1, 0.3, self._slides), rng), parent)

    def _walk(self, points: Array, temperatures: Array, rng: np.random.Generator) -> Array:
        alpha = rng.uniform(*P["alpha"])
        best, lowest, change = points.copy(), math.inf, 0.0
        for temperature in temperatures:
            index = rng.integers(self.n)
            here = points[index]
            rest = np.delete(points, index, axis=0) - here
            if rng.random() < 0.3:
                angle = rng.uniform(0, math.pi)
            else:
                one, two = rest[rng.integers(self.n - 1, size=2)]
                dx, dy = one + (two - one) * rng.normal() * log_uniform(rng, 0.01, 1)
                angle = math.atan2(dy, dx) + 1e-5 * rng.normal()
            frame = rotation(math.pi / 2 - angle)
            heights, counts = sweep(rest @ frame, self.k)
            x, y = here @ frame
            half = math.sqrt(max(_ROOM**2 - x * x, 0))
            edges = np.clip(np.concatenate([[-np.inf], heights, [np.inf]]), -y - half, -y + half)
            lengths = np.diff(edges)
            cells = np.flatnonzero(lengths > 1e-6)
            if not len(cells):
                continue
            odds = alpha * np.log(lengths[cells]) - counts[cells] / temperature
            cell = cells[(odds + rng.gumbel(size=len(cells))).argmax()]
            points[index] = here + frame[:, 1] * (edges[cell] + lengths[cell] * rng.uniform(0.2, 0.8))
            change += counts[cell] - counts[np.searchsorted(heights, 0)]
            if change <= lowest:
                best, lowest = points.copy(), change
        return best


def _rounded_out(candidate: Candidate) -> Array:
    points = np.array([[x - candidate[0][0], y - candidate[0][1]] for x, y in candidate], dtype=float)
    basis, _, axes = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)
    points = basis @ axes
    return points / np.linalg.norm(points, axis=1).max()


def _finished(points: Array, parent: Candidate) -> Candidate:
    points = points / np.abs(points).max()
    signs = turns((points * GRID).round().astype(np.int64).tolist())
    if collinear(signs):
        return parent
    for digits in range(2, 10):
        child = (points * 10**digits).round().astype(np.int64).tolist()
        if np.array_equal(turns(child), signs):
            break
    return child
