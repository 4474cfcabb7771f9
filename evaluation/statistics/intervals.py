"""Intervals and paired comparisons, at 95%. Clustered problems count for as much as their design effect allows."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import TYPE_CHECKING

from .clusters import Cluster, clusters_of, design_effect, worst_design_effect
from .mean_change import Changes, lower_bound, p_value_above

if TYPE_CHECKING:
    from ...data.problems import Problem

ALPHA = 0.05
_Z = NormalDist().inv_cdf(1 - ALPHA / 2)


def _fewest_changes(alpha: float) -> int:
    """An exact test needs this many changes, all one way, to rule out chance."""
    return math.floor(math.log2(2 / alpha)) + 1


FEWEST_CHANGES = _fewest_changes(ALPHA)


def accuracy_interval(correct: float, n: int, clusters: Sequence[tuple[int, float]] = ()) -> tuple[float, float]:
    """Wilson's interval, which holds its level at small `n` and near 0 and 1.

    With partial credit it errs on the wide side: no scores from 0 to 1 vary more than those that are all 0 or 1.
    """
    telling = min(sum(total > 0 for _, total in clusters), sum(total < size for size, total in clusters))
    effect = design_effect(clusters, correct, telling, ALPHA)
    right, size = correct / effect, n / effect
    # Written out, because importing SciPy's would add most of a second to every command.
    centre = (right + _Z**2 / 2) / (size + _Z**2)
    margin = _Z * math.sqrt(right * (size - right) / size + _Z**2 / 4) / (size + _Z**2)
    return (centre - margin if correct else 0.0), (centre + margin if correct < n else 1.0)


@dataclass(frozen=True)
class PairedDifference:
    """One program's accuracy minus another's, on the same `n` problems. `clusters` is empty if each stands alone.

    If it is `by_points`, a problem is `fixed` where the proof earned more points, and `broken` where it earned fewer.
    `difference` is then the share of problems won less the share lost, and no gap in score. `margin` is the gap in
    points, summed over the problems.

    Under a graded metric, `gaps` has each gap in score that is not 0, and `difference` is the mean gap. A problem is
    then `fixed` where it scored more, and `broken` where it scored less.

    If a program was picked for its score on these problems, `chosen_among` counts the candidates. `p_value` and
    `interval` then have Bonferroni's correction, so they hold whichever one was picked.

    As one of several comparisons, it has its `interval` widened to the level of Holm's step, which is `ALPHA` divided
    by `holm_divisor`. Its `p_value` stays its own.
    """

    n: int
    fixed: int
    broken: int
    left_out: int = 0
    clusters: tuple[Cluster, ...] = ()
    by_points: bool = False
    margin: int = 0
    chosen_among: int = 1
    gaps: tuple[float, ...] = field(default=(), repr=False)
    holm_divisor: int = 1

    def after_choosing_among(self, candidates: int) -> "PairedDifference":
        return replace(self, chosen_among=max(candidates, 1))

    @property
    def is_split(self) -> bool:
        """Whether one side won more problems, and the other more points."""
        return (self.fixed - self.broken) * self.margin < 0

    @classmethod
    def of(cls, changes: Iterable[tuple["Problem", float]], left_out: int = 0) -> "PairedDifference":
        """From each problem's change: 1 if it was fixed, -1 if it was broken, or else its gap in score."""
        listed = list(changes)
        alone = cls.of_independent([change for _, change in listed])
        return replace(alone, left_out=left_out, clusters=clusters_of(listed))

    @classmethod
    def of_independent(cls, changes: Sequence[float]) -> "PairedDifference":
        """`of`, as if every problem stood alone."""
        gaps = tuple(filter(None, changes))
        fixed = sum(gap > 0 for gap in gaps)
        return cls(len(changes), fixed, len(gaps) - fixed, gaps=gaps if any(gap % 1 for gap in gaps) else ())

    @property
    def net(self) -> float:
        """The sum of the changes."""
        return round(math.fsum(self.gaps), 9) if self.gaps else self.fixed - self.broken

    @property
    def squares(self) -> float:
        """The sum of their squares."""
        return math.fsum(gap**2 for gap in self.gaps) if self.gaps else self.fixed + self.broken

    @property
    def difference(self) -> float:
        return self.net / max(self.n, 1)

    @property
    def units(self) -> int:
        """How many independent pieces of evidence there are."""
        return len(self.clusters) or self.n

    def design_effect(self, alpha: float | None = None) -> float:
        if 0 < len(self.clusters) < FEWEST_CHANGES:  # So few cannot show how alike a cluster's problems are.
            return worst_design_effect(self.clusters)
        telling = sum(total != 0 for _, total in self.clusters)
        return design_effect(self.clusters, self.squares, telling, alpha)

    @cached_property
    def _both_ways(self) -> tuple[Changes, Changes]:
        """The changes, with their counts divided by the design effect; and the same as the other program sees them."""
        counts: dict[float, int] = Counter(self.gaps) if self.gaps else {1: self.fixed, -1: self.broken}
        counts[0] = self.n - self.fixed - self.broken
        effect = self.design_effect(ALPHA)
        changes = [(change, count / effect) for change, count in counts.items()]
        return changes, [(-change, count) for change, count in changes]

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The differences that the test does not rule out. So it excludes zero exactly when the test rejects."""
        level = ALPHA / 2 / self.chosen_among / self.holm_divisor
        mine, theirs = self._both_ways
        return lower_bound(mine, level), -lower_bound(theirs, level)

    @property
    def is_settled(self) -> bool:
        """Whether the interval excludes zero."""
        low, high = self.interval
        return low > 0 or high < 0

    @property
    def p_value(self) -> float:
        return min(self.chosen_among * self.uncorrected_p_value, 1.0)

    @property
    def uncorrected_p_value(self) -> float:
        """Two-sided. For scores of 0 or 1 on problems that stand alone, it is that of McNemar's exact test."""
        return min(2 * min(p_value_above(changes, 0) for changes in self._both_ways), 1.0)

    @property
    def mcnemar_p_value(self) -> float:
        """As if every problem stood alone, and every gap were as large as any other."""
        return PairedDifference(self.n, self.fixed, self.broken).p_value

    def figures(self) -> dict[str, object]:
        tests = {"p_value": self.p_value, "mcnemar_p_value": self.mcnemar_p_value}
        kind: dict[str, object] = {"by_points": True} if self.by_points else {}
        if self.gaps:
            kind["graded"] = True
        if self.chosen_among > 1:
            kind["chosen_among"] = self.chosen_among
        return {"difference": self.difference, "interval": list(self.interval), **tests, "clusters": self.units, **kind}

    @property
    def smallest_visible_gain(self) -> float:
        """The least difference that the test could call real at this `n`: that many fixed, and none broken."""
        fewest = _fewest_changes(ALPHA / self.chosen_among)
        if self.gaps:  # A gap may be as small as any.
            return math.inf if self.units < fewest else 0.0
        return math.inf if 0 < len(self.clusters) < fewest else fewest / max(self.n, 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) adjusted p-values: the chance that any true null among them falls below a level is that level."""
    from statsmodels.stats.multitest import multipletests

    return [float(p) for p in multipletests(p_values, method="holm")[1]] if p_values else []


def as_a_family(pairs: Sequence[PairedDifference]) -> list[tuple[PairedDifference, float]]:
    """Each comparison with Holm's correction: its interval at the level that it was tested at, and its adjusted p.

    Holm's steps end at the first comparison that stays open. All later ones get that step's level.
    """
    p_values = [pair.p_value for pair in pairs]
    adjusted = holm(p_values)
    settled = sum(p < ALPHA for p in adjusted)
    steps = [min(sum(other < p for other in p_values), settled) for p in p_values]
    widened = [replace(pair, holm_divisor=len(pairs) - step) for pair, step in zip(pairs, steps, strict=True)]
    return list(zip(widened, adjusted, strict=True))
