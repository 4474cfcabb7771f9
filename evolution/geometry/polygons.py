"""Copies of a regular polygon with unit sides: parting them, and the smallest similar polygon around them."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .plane import Array, hull, rotation

_ROUNDING = 1e-9


def directions(angles: Array) -> Array:
    return np.stack([np.cos(angles), np.sin(angles)], axis=-1)


@dataclass(frozen=True)
class Polygon:
    """At angle 0 it stands on a side. A layout has a row (x, y, angle) for each copy."""

    sides: int

    @property
    def apothem(self) -> float:
        return 0.5 / math.tan(math.pi / self.sides)

    @property
    def radius(self) -> float:
        return 0.5 / math.sin(math.pi / self.sides)

    @property
    def period(self) -> float:
        return math.tau / self.sides

    def normals(self, angles: Array) -> Array:
        """The sides' outward normals, as [copy, side, xy]."""
        return directions(angles[:, None] + self.period * np.arange(self.sides) - math.pi / 2)

    def arms(self, angles: Array) -> Array:
        """From the centre to each vertex, as [copy, vertex, xy]."""
        return self.radius * self.normals(angles + self.period / 2)

    def vertices(self, layout: Array) -> Array:
        return layout[:, None, :2] + self.arms(layout[:, 2])

    @cached_property
    def triples(self) -> tuple[Array, Array]:
        """The bases of the container's linear program: three sides each, and the matrix that takes how far the
        pieces reach past them to the container's (x, y, side)."""
        rows = np.column_stack([self.normals(np.zeros(1))[0], np.full(self.sides, self.apothem)])
        sides = np.array(list(itertools.combinations(range(self.sides), 3)))
        return sides, np.linalg.inv(rows[sides])

    @cached_property
    def duals(self) -> Array:
        """Every vertex of that program's dual, as a weight for each side. The largest weighted reach is the optimum."""
        found = {}
        for sides, inverse in zip(*self.triples, strict=True):
            if inverse[2].min() > -_ROUNDING:
                weights = np.zeros(self.sides)
                weights[sides] = inverse[2]
                found[tuple(weights > _ROUNDING)] = weights
        return np.array(list(found.values()))


@dataclass(frozen=True)
class Packed:
    """Pieces that do not overlap, in a container of this side, at the origin and at angle 0."""

    layout: Array
    side: float


def parting_factors(polygon: Polygon, layout: Array) -> Array:
    """For each pair, the least factor on the offset of their centres at which a side of one parts them."""
    normals, arms = polygon.normals(layout[:, 2]), polygon.arms(layout[:, 2])
    apart = np.einsum("isd,ijd->ijs", normals, layout[None, :, :2] - layout[:, None, :2])
    needed = polygon.apothem - np.einsum("isd,jvd->ijsv", normals, arms).min(axis=3)
    factors = np.divide(needed, apart, out=np.full_like(needed, np.inf), where=apart > 1e-100).min(axis=2)
    np.fill_diagonal(factors, 0)
    return np.asarray(np.minimum(factors, factors.T))


def pack(polygon: Polygon, layout: Array) -> Packed:
    """Scale the centres, up or down, until the tightest pair just clears. Then fit the container."""
    # A large angle would swallow the small ones added to it, and fold the piece up.
    angles = np.arctan2(np.sin(layout[:, 2]), np.cos(layout[:, 2]))
    layout = np.column_stack([layout[:, :2] - layout[0, :2], angles])
    layout[:, :2] *= parting_factors(polygon, layout).max() * (1 + _ROUNDING)

    points = polygon.vertices(layout).reshape(-1, 2)
    angle = _container_angle(polygon, points)
    points = points @ rotation(-angle)
    normals = polygon.normals(np.zeros(1))[0]
    reach = (points @ normals.T).max(axis=0)
    # Each basis proposes a centre, and the side is measured from it. So the container holds every vertex whichever
    # is chosen, and no solver's tolerance enters the score.
    sides, inverses = polygon.triples
    centres = np.einsum("bds,bs->bd", inverses[:, :2], reach[sides])
    needed = (reach - centres @ normals.T).max(axis=1) / polygon.apothem
    best = needed.argmin()
    placed = np.column_stack([layout[:, :2] @ rotation(-angle) - centres[best], angles - angle])
    return Packed(placed, float(needed[best]) * (1 + 1e-12))


def _container_angle(polygon: Polygon, points: Array) -> float:
    """Between angles at which a wall lies along the hull, each dual vertex's value is a concave arc of a sinusoid.
    So the least of their maximum is at such an angle, or where two arcs cross."""
    outline = points[hull(points.tolist())]
    edges = np.roll(outline, -1, axis=0) - outline
    flush = np.sort(np.arctan2(edges[:, 1], edges[:, 0]) % polygon.period)
    middles = (flush + np.append(flush[1:], flush[0] + polygon.period)) / 2
    touching = outline[(polygon.normals(middles) @ outline.T).argmax(axis=2)]
    cosine, sine = ((touching * polygon.normals(np.array([at]))).sum(axis=2) @ polygon.duals.T for at in (0, np.pi / 2))
    one, other = np.triu_indices(len(polygon.duals), 1)
    crossings = np.arctan2(cosine[:, other] - cosine[:, one], sine[:, one] - sine[:, other]) % math.pi
    angles = np.concatenate([flush, crossings[crossings <= 2 * polygon.period]])
    reach = (polygon.normals(angles) @ outline.T).max(axis=2)
    return float(angles[(reach @ polygon.duals.T).max(axis=1).argmin()])
