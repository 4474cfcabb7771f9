"""Intervals and paired comparisons, at 95%. They treat problems as independent."""

import math
from dataclasses import dataclass

ALPHA = 0.05


def accuracy_interval(correct: int, n: int) -> tuple[float, float]:
    """Wilson's interval, which holds its level at small `n` and near 0 and 1."""
    from scipy.stats import binomtest

    interval = binomtest(correct, n).proportion_ci(1 - ALPHA, method="wilson")
    return float(interval.low), float(interval.high)


@dataclass(frozen=True)
class PairedDifference:
    """One program's accuracy minus another's, on the same `n` problems."""

    n: int
    fixed: int
    broken: int
    left_out: int = 0

    @property
    def difference(self) -> float:
        return (self.fixed - self.broken) / max(self.n, 1)

    @property
    def interval(self) -> tuple[float, float]:
        """Bonett and Price's (2012) interval: Wald's, after adding one problem fixed and one broken."""
        from scipy.stats import norm

        n = self.n + 2
        up, down = (self.fixed + 1) / n, (self.broken + 1) / n
        margin = float(norm.ppf(1 - ALPHA / 2)) * math.sqrt((up + down - (up - down) ** 2) / n)
        return max(up - down - margin, -1.0), min(up - down + margin, 1.0)

    @property
    def p_value(self) -> float:
        """McNemar's exact test."""
        from scipy.stats import binomtest

        changed = self.fixed + self.broken
        return float(binomtest(self.fixed, changed).pvalue) if changed else 1.0

    @property
    def smallest_visible_gain(self) -> float:
        """The least difference that the test could call real at this `n`: that many fixed, and none broken."""
        return (math.floor(math.log2(2 / ALPHA)) + 1) / max(self.n, 1)
