"""Saying what a paired comparison shows, and no more."""

from .intervals import ALPHA, PairedDifference
from .sample_size import problems_to_settle

ORACLE_MARK = " (oracle)"
ORACLE_NOTICE = "Oracle: the gate consulted the answer key, so these figures are upper bounds."
CHECKER_NOTICE = "The score is the program's own checker's. No answer was checked against an answer key."

# Prompt changes usually move accuracy by less than this.
_TYPICAL_GAIN = 0.10


def verdict(paired: PairedDifference, other: str, p_value: float | None = None) -> str:
    """`p_value` replaces the pair's own, where that was corrected for other comparisons."""
    is_given, p_value = p_value is not None, paired.p_value if p_value is None else p_value
    points = (f"{100 * share:+.{int(paired.n > 200)}f}" for share in (paired.difference, *paired.interval))
    template = "{} points, 95% interval {} to {}; {} fixed, {} broken"
    if paired.gaps:
        template = "{} points of mean score, 95% interval {} to {}; {} scored more, {} less"
    figures = template.format(*points, paired.fixed, paired.broken)
    if paired.by_points:
        figures = f"sign test: more points on {paired.fixed} of {paired.n} problems, and fewer on {paired.broken}"
    if paired.clusters:
        figures += f"; {_sample(paired)}"
    if paired.left_out:
        figures += f"; {paired.left_out} left out for errors"
    if paired.chosen_among > 1:
        figures += f"; allowing for the choice among {paired.chosen_among}"
    if is_given or p_value < ALPHA or paired.chosen_among > 1:
        plain = paired.uncorrected_p_value
        figures += f"; p = {p_value:.2g}" + (f", or {plain:.2g} uncorrected" if p_value != plain else "")
    if p_value >= ALPHA:
        return f"No evidence of a gain over {other} ({figures})."
    if paired.is_split:
        outcome, total = ("Wins", "fewer") if paired.difference > 0 else ("Loses", "more")
        return f"{outcome} more problems than {other}, but earns {total} points in all ({figures})."
    return f"{'Better' if paired.difference > 0 else 'Worse'} than {other} ({figures})."


def sample_size_warning(paired: PairedDifference) -> str | None:
    """A warning if an inconclusive comparison was too coarse to show a gain of the usual size, and what would do."""
    low, high = paired.interval
    resolution = max(paired.smallest_visible_gain, (high - low) / 2)
    if paired.p_value < ALPHA or resolution < _TYPICAL_GAIN:
        return None
    size = problems_to_settle(paired, ALPHA / paired.chosen_among, least_difference=_TYPICAL_GAIN)
    return f"The sample is too small to show a gain: it has {_sample(paired)}. {size.advice}"


def _sample(paired: PairedDifference) -> str:
    clusters = f" in {paired.units} cluster{'' if paired.units == 1 else 's'}"
    return f"{paired.n} problem{'' if paired.n == 1 else 's'}" + (clusters if paired.clusters else "")
