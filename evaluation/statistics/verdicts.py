"""Saying what a paired comparison shows, and no more."""

from collections.abc import Sequence

from .intervals import ALPHA, PairedDifference
from .sample_size import problems_to_settle

ORACLE_MARK = " (oracle)"
ORACLE_NOTICE = "Oracle: the gate consulted the answer key, so these figures are upper bounds."
CHECKER_NOTICE = "The score is the program's own checker's. No answer was checked against an answer key."

# Prompt changes usually move accuracy by less than this.
_TYPICAL_GAIN = 0.10
# Decimals of a point. Beyond these there is only the noise of floating point.
_FINEST = 9


def verdict(paired: PairedDifference, other: str, p_value: float | None = None) -> str:
    """One sentence, which says "Better" or "Worse" when its interval excludes zero. It shows `p_value`, if given."""
    figures = [_size_of(paired)]
    if paired.clusters:
        figures.append(_sample(paired))
    if paired.left_out:
        figures.append(f"{paired.left_out} left out for errors")
    if paired.chosen_among > 1:
        figures.append(f"allowing for the choice among {paired.chosen_among}")
    if p_value is not None:
        figures.append(f"p = {p_value:.2g}")
    return f"{_finding(paired, other)} ({'; '.join(figures)})."


def signed_range(interval: Sequence[float], decimals: int = 0, kept_apart_from: float = 0.0) -> str:
    """An interval of differences in points, as in "-3 to +12".

    It gets more decimals where rounding would make it reach zero, or the difference `kept_apart_from`.
    """
    low, high, mark = (round(100 * each, _FINEST) for each in (*interval, kept_apart_from))
    while any(low > each >= round(low, decimals) or high < each <= round(high, decimals) for each in (0, mark)):
        decimals += 1
    return " to ".join(f"{end:+.{decimals}f}" if round(end, decimals) else "0" for end in (low, high))


def _finding(paired: PairedDifference, other: str) -> str:
    if not paired.is_settled:
        return f"No evidence of a gain over {other}"
    if paired.is_split:
        outcome, total = ("Wins", "fewer") if paired.difference > 0 else ("Loses", "more")
        return f"{outcome} more problems than {other}, but earns {total} points in all"
    return f"{'Better' if paired.difference > 0 else 'Worse'} than {other}"


def _size_of(paired: PairedDifference) -> str:
    decimals = int(paired.n > 200)
    difference = f"{100 * paired.difference:+z.{decimals}f}"
    interval = f"95% interval {signed_range(paired.interval, decimals)}"
    if paired.by_points:
        counts = f"more points on {paired.fixed} of {paired.n} problems, and fewer on {paired.broken}"
        return f"{counts}; a lead of {difference} in 100 problems, {interval}"
    if paired.gaps:
        return f"{difference} points of mean score, {interval}; {paired.fixed} scored more, {paired.broken} less"
    return f"{difference} points, {interval}; {paired.fixed} fixed, {paired.broken} broken"


def sample_size_warning(paired: PairedDifference) -> str | None:
    """A warning if an inconclusive comparison was too coarse to show a gain of the usual size, and what would do."""
    low, high = paired.interval
    resolution = max(paired.smallest_visible_gain, (high - low) / 2)
    if paired.is_settled or resolution < _TYPICAL_GAIN:
        return None
    size = problems_to_settle(paired, ALPHA / paired.chosen_among, least_difference=_TYPICAL_GAIN)
    return f"The sample is too small to show a gain: it has {_sample(paired)}. {size.advice}"


def _sample(paired: PairedDifference) -> str:
    clusters = f" in {paired.units} cluster{'' if paired.units == 1 else 's'}"
    return f"{paired.n} problem{'' if paired.n == 1 else 's'}" + (clusters if paired.clusters else "")
