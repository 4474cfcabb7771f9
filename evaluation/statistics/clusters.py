"""Problems made from one template tend to be right or wrong together, so they are less evidence than their number."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:  # Ranking a table of scores needs no DSPy, which takes seconds to import.
    from ...data.problems import Problem

# Beyond this many gaps in score, their sum under random signs is as good as normal.
_MOST_COUNTED = 2000


class Cluster(NamedTuple):
    """`total` is the sum of its problems' scores: those right, or those fixed less those broken."""

    size: int
    total: float


def cluster_of(problem: "Problem") -> Hashable:
    """A variant belongs with the question that it was made from, and a repeat with the question that it repeats."""
    original, template = problem.get("root_question") or problem.get("original_question"), problem.get("template")
    # A model's variant has its original's template, which is the wider cluster.
    if original and not (problem.get("variant_kind") and template not in (None, "")):
        return " ".join(str(original).split())
    if template not in (None, ""):
        # Two sets may each have a template 7, but the levels and splits of one set share theirs.
        return data_set_of(problem), str(template)
    from ...data.problems import question_key, question_of

    return question_key(question_of(problem))


def data_set_of(problem: "Problem") -> str:
    from ...data.problems import source_of

    source = source_of(problem)
    named = source.partition(" ")[0].partition(":")[0]
    return named if named in ("generated", "gsm-symbolic") else source


def clusters_of(scores: Iterable[tuple["Problem", float]]) -> tuple[Cluster, ...]:
    """Empty if every problem stands alone."""
    groups: defaultdict[Hashable, list[float]] = defaultdict(list)
    for problem, score in scores:
        groups[cluster_of(problem)].append(score)
    if all(len(group) == 1 for group in groups.values()):
        return ()
    return tuple(sorted(Cluster(len(group), round(sum(group), 9)) for group in groups.values()))


def design_effect(
    clusters: Sequence[tuple[int, float]], squares: float, telling: int, alpha: float | None = None
) -> float:
    """How many of these problems are worth one independent problem (Kish, 1965): from 1 to a cluster's size.

    The variance is the jackknife's, which holds with few and unequal clusters.

    Args:
        squares: The sum of the squares of the problems' scores, or a bound on it.
        telling: The clusters that say anything of how alike a cluster's problems are.
        alpha: An interval's error rate, to allow for the estimate's own error as Korn and Graubard (1998) do.
    """
    n = sum(size for size, _ in clusters)
    if n == len(clusters):
        return 1.0
    worst = worst_design_effect(clusters)
    if len(clusters) == 1:
        return worst
    mean = sum(total for _, total in clusters) / n
    between = sum(((total - size * mean) / (1 - size / n)) ** 2 for size, total in clusters) * (1 - 1 / len(clusters))
    # Where nearly all scores are equal, the data cannot show how far a template's problems move together. A made-up
    # cluster that moves as one then decides, and it fades as real clusters tell.
    weight = 1 / (1 + telling)
    effect = max((between + weight * worst**2) / (squares - n * mean**2 + weight * worst), 1.0)
    if alpha is not None:
        from scipy.special import ndtri, stdtrit

        effect *= float(stdtrit(len(clusters) - 1, 1 - alpha / 2) / ndtri(1 - alpha / 2)) ** 2
    return min(effect, worst)


def worst_design_effect(clusters: Sequence[tuple[int, float]]) -> float:
    """The design effect if all of a cluster's problems had one outcome."""
    return sum(size**2 for size, _ in clusters) / sum(size for size, _ in clusters)


def sign_flip_tail(totals: Iterable[float]) -> tuple[float, float]:
    """Under random signs, the chance that one side's sum is at most the lesser side's here; and that it is equal."""
    import numpy as np

    given = [total for total in totals if total]
    if len(given) > _MOST_COUNTED and any(total % 1 for total in given):
        return math.erfc(abs(sum(given)) / math.sqrt(2 * sum(total**2 for total in given))) / 2, 0.0
    signed = _as_whole_numbers(given)
    lesser = min(sum(total for total in signed if total > 0), -sum(total for total in signed if total < 0))
    chances = np.zeros(lesser + 1)  # Of each sum, up to the lesser side's, of the totals that get a plus sign.
    chances[0] = 1
    for size in map(abs, signed):
        chances[size:] = chances[size:] + chances[: max(lesser + 1 - size, 0)]
        chances /= 2
    return float(chances.sum()), float(chances[-1])


def _as_whole_numbers(totals: Sequence[float]) -> list[int]:
    """Fractions go on a fine grid. The test stays exact, since the rounding takes no account of their signs."""
    if not any(total % 1 for total in totals):
        return [int(total) for total in totals]
    scale = (2520 if len(totals) <= 100 else 120) / max(map(abs, totals))
    return [int(math.copysign(max(round(abs(total) * scale), 1), total)) for total in totals]
