"""Numeric moves on the corner's path."""

import numpy as np
from scipy.optimize import minimize

from ..task import Candidate, Move
from .corridor import QUARTER, along, largest_run, midpoints, walls
from .plane import Array, log_uniform

LIMIT = 5.0  # At 45 degrees no connected shape is longer than 2 + 2√2, and the limit bounds the number of columns.
_STEPS = 32
_SHARES = np.linspace(0, 1, _STEPS + 1)
_ANGLES, _WIDTH = 6 * _STEPS, 0.005
_SPEED_COST = 0.003  # About the area that the search's margin takes for each unit of speed.


def start(rng: np.random.Generator) -> Candidate:
    """A short random walk."""
    return _finished(np.cumsum(rng.normal(0, 0.02, (_STEPS + 1, 2)), axis=0))


def bend(parent: Candidate, other: Candidate, rng: np.random.Generator) -> Candidate:
    """Push a stretch of the path, of any length, by any amount."""
    reach = log_uniform(rng, 0.04, 1)
    bump = np.exp(-(((_SHARES - rng.random()) / reach) ** 2))
    return _finished(_knots(parent) + bump[:, None] * rng.normal(0, reach * log_uniform(rng, 0.005, 0.5), 2))


def smooth(parent: Candidate, other: Candidate, rng: np.random.Generator) -> Candidate:
    path = _knots(parent)
    for _ in range(rng.integers(1, 5)):
        path[1:-1] = (path[:-2] + 2 * path[1:-1] + path[2:]) / 4
    return _finished(path)


def blend(parent: Candidate, other: Candidate, rng: np.random.Generator) -> Candidate:
    """A weighted mean of two paths, whose weight drifts along the turn."""
    weight = np.linspace(rng.uniform(-0.2, 1), rng.uniform(-0.2, 1), _STEPS + 1)[:, None]
    return _finished((1 - weight) * _knots(parent) + weight * _knots(other))


def polish(parent: Candidate, other: Candidate, rng: np.random.Generator) -> Candidate:
    """L-BFGS on the path's steps rather than its knots, which keeps the path smooth as it moves."""
    phase = rng.random()  # New columns each time, so that no path adapts to one grid.

    def loss(flat: Array) -> tuple[float, Array]:
        steps = flat.reshape(-1, 2)
        area, pull = _area_and_gradient(_from_steps(steps), phase)
        gradient = np.cumsum(pull[:0:-1], axis=0)[::-1]
        gradient[:, 1] -= _SHARES @ pull[:, 1]
        # A high norm of the steps' lengths stands in for the top speed, which has no gradient at a tie.
        squares = (steps**2).sum(axis=1) + 1e-12
        longest = (squares**8).sum() ** (1 / 16)
        cost = _SPEED_COST * _STEPS / QUARTER
        slowing = cost * (squares / longest**2)[:, None] ** 7 * steps / longest
        return cost * longest - area, (slowing - gradient).ravel()

    steps = np.diff(_knots(parent), axis=0).ravel()
    found = minimize(loss, steps, jac=True, method="L-BFGS-B", options={"maxfun": 60, "maxiter": 60})
    return _finished(_from_steps(found.x.reshape(-1, 2)))


def _area_and_gradient(path: Array, phase: float) -> tuple[float, Array]:
    """An estimate with no margin, to steer by. Each column pulls on the walls that bound it."""
    x = (np.arange(np.floor((max(path[-1, 0], -LIMIT) - 1) / _WIDTH), 1 / _WIDTH) + phase) * _WIDTH
    places, column = np.column_stack([x, np.ones(len(x))]), np.arange(len(x))
    outer, inner = walls(path, _ANGLES, 1).reshape(-1, 2), walls(path, _ANGLES, 0)
    ceilings = places @ outer.T
    first, second = places @ inner[0].T, places @ inner[1].T
    top, angle = ceilings.argmin(axis=1), np.minimum(first, second).argmax(axis=1)
    bottom = angle + _ANGLES * (second[column, angle] < first[column, angle])
    high = np.minimum(ceilings[column, top], 1)
    low = np.maximum(np.minimum(first[column, angle], second[column, angle]), 0)
    kept = largest_run(low, high)
    high, low = high[kept], low[kept]

    bounded = np.bincount(top[kept], high < 1, 2 * _ANGLES) - np.bincount(bottom[kept], low > 0, 2 * _ANGLES)
    by_wall = _WIDTH * bounded[:, None] * np.column_stack([-outer[:, 0], np.ones(2 * _ANGLES)])
    weights = np.maximum(1 - _STEPS * np.abs(_SHARES[:, None] - midpoints(_ANGLES)), 0)
    return float((high - low).sum() * _WIDTH), weights @ (by_wall[:_ANGLES] + by_wall[_ANGLES:])


def _knots(candidate: Candidate) -> Array:
    return along(np.array(candidate, dtype=float), _SHARES)


def _from_steps(steps: Array) -> Array:
    return _pinned(np.vstack([[0, 0], np.cumsum(steps, axis=0)]))


def _pinned(path: Array) -> Array:
    path = path - path[0]
    path[:, 1] -= _SHARES * path[-1, 1]
    return np.asarray(path)


def _finished(path: Array) -> Candidate:
    """Rounded, so that a model has less to read."""
    return (np.clip(_pinned(path), -LIMIT, LIMIT).round(4) + 0.0).tolist()


MOVES: dict[str, Move] = {"bend": bend, "smooth": smooth, "blend": blend, "polish": polish}
