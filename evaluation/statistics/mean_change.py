"""Gaffke's (2005) test for the mean of changes from -1 to 1, and the bound that inverts it.

The changes that were seen get random weights, from a flat Dirichlet distribution. So does one more change of -1, which
stands for what the sample may have missed. The p-value of a mean is the chance that the weighted mean is no higher.
For changes of -1, 0 and 1, the test of a mean of 0 is McNemar's exact test.
"""

from collections.abc import Sequence

# Each change, with how many independent problems had it. A count may be a fraction.
Changes = Sequence[tuple[float, float]]

_JUST_ABOVE_ZERO = 1e-9


def p_value_above(changes: Changes, mean: float) -> float:
    """The one-sided p-value for the claim that the true mean is above `mean`."""
    from scipy.special import betainc

    gaps = [(change - mean, count) for change, count in (*changes, (-1, 1)) if count]
    above = [(gap, count) for gap, count in gaps if gap > 0]
    below = [(-gap, count) for gap, count in gaps if gap < 0]
    if not (above and below):
        return 0.0 if above else 1.0
    (shape, scale), (other_shape, other_scale) = _as_one_gamma(above), _as_one_gamma(below)
    return float(betainc(shape, other_shape, other_scale / (scale + other_scale)))


def lower_bound(changes: Changes, level: float) -> float:
    """The least mean that the one-sided test does not rule out at `level`."""
    from scipy.optimize import brentq

    def excess(mean: float) -> float:
        return p_value_above(changes, mean) - level

    # The search keeps to one side of zero, so that its tolerance cannot set the bound against the test.
    if excess(0) < 0:
        return max(float(brentq(excess, 0, 1)), _JUST_ABOVE_ZERO)
    return float(brentq(excess, -1, 0)) if excess(-1) < 0 else -1.0


def _as_one_gamma(terms: Changes) -> tuple[float, float]:
    """Satterthwaite's (1946) shape and scale for a weighted sum of gamma variables. It is exact for equal weights."""
    mean = sum(weight * shape for weight, shape in terms)
    scale = sum(weight**2 * shape for weight, shape in terms) / mean
    return mean / scale, scale
