"""How many problems it would take to settle a comparison."""

import math
from dataclasses import dataclass
from statistics import NormalDist

from .intervals import ALPHA, FEWEST_CHANGES, PairedDifference

_POWER = 0.8
# No number of problems settles a difference of zero, so a smaller one than this is not looked for.
_LEAST_DIFFERENCE = 0.02


@dataclass(frozen=True)
class SampleSize:
    """With `problems` in all, a true `difference` would show with a chance of `power`.

    `clusters` is None if problems stand alone. Otherwise they must come from that many templates.
    """

    problems: int
    clusters: int | None
    difference: float
    power: float
    alpha: float
    by_points: bool = False

    @property
    def assumption(self) -> str:
        truth = f"the true difference is {100 * self.difference:.1f} points"
        if self.by_points:
            truth = f"one run's wins exceed its losses by {self.difference:.1%} of all problems"
        return f"{self.power:.0%} power at level {self.alpha:.2g}, if {truth} and the runs disagree as often as here"

    @property
    def advice(self) -> str:
        templates = f" from {self.clusters:,} clusters" if self.clusters else ""
        difference = f"a difference of {100 * self.difference:.0f} points"
        if self.by_points:
            difference = f"a lead on {self.difference:.0%} of them"
        return f"It would take about {self.problems:,} test problems{templates} to show {difference}."


def problems_to_settle(
    paired: PairedDifference, alpha: float = ALPHA, least_difference: float = _LEAST_DIFFERENCE
) -> SampleSize:
    """How many problems would show the difference seen here, or `least_difference` if that is larger.

    It is Connor's (1987) size for McNemar's test, corrected for continuity and multiplied by the design effect.
    """
    difference = max(abs(paired.difference), least_difference)
    changed = max(paired.squares / max(paired.n, 1), difference**2 if paired.gaps else difference)
    each, effect = max(paired.n, 1) / max(paired.units, 1), paired.design_effect()
    # The mean square of an independent problem's change, with the design effect on its variance.
    variance = effect * (changed - difference**2)
    level, power = NormalDist().inv_cdf(1 - alpha / 2), NormalDist().inv_cdf(_POWER)
    plain = (level * math.sqrt(variance + each * difference**2) + power * math.sqrt(variance)) ** 2 / difference**2
    corrected = plain / 4 * (1 + math.sqrt(1 + 4 / (plain * difference))) ** 2
    fewest = FEWEST_CHANGES + math.ceil(math.log2(ALPHA / alpha))
    units = max(math.ceil(corrected / each), fewest, paired.units + 1 if paired.p_value >= alpha else 0)
    clusters = units if paired.clusters else None
    return SampleSize(math.ceil(units * each), clusters, difference, _POWER, alpha, paired.by_points)


def problems_to_clear(paired: PairedDifference, floor: float) -> int:
    """Roughly how many problems would lift the interval's lower end above `floor`, which is below the difference."""
    room, tail = paired.difference - floor, ALPHA / 2 / paired.chosen_among / paired.holm_divisor
    variance = paired.squares / paired.n - paired.difference**2
    spread = NormalDist().inv_cdf(1 - tail) + NormalDist().inv_cdf(_POWER)
    # The second term is what it takes if the programs never differ, to rule out a rare loss.
    needed = spread**2 * variance / room**2 - math.log(tail) / room
    return max(math.ceil(needed * paired.design_effect()), paired.n + 1)
