"""Which results are better than which."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, TypeVar

import dspy

from ..data.problems import Problem
from ..evaluation.records import ERROR, Evaluation, Record, by_problem
from ..evaluation.runs.descriptions import is_checker_error
from ..evaluation.statistics.intervals import PairedDifference
from ..metrics.grader import CHECKER
from ..runtime.errors import ModelError
from .costs import Cost


@dataclass(frozen=True, eq=False)
class Scored:
    """A program at one depth. If it `stopped_early`, its result covers only the first problems of the race."""

    program: dspy.Module
    result: Evaluation
    stopped_early: bool = False

    @property
    def is_whole(self) -> bool:
        return not self.stopped_early and not self.result.unfinished


class Merit(NamedTuple):
    """A candidate's score from 0 to 1, and its cost for the average question.

    Under a checker, `score` is the share of answers that pass, and `mean` is the checker's mean score.
    """

    score: float
    cost: float
    mean: float | None = None

    @classmethod
    def of(cls, result: Evaluation, cost: Cost) -> "Merit":
        passes, mean = quality(result)
        return cls(passes, cost.of(result.records), mean if result.grader == CHECKER else None)

    @property
    def quality(self) -> tuple[float, float]:
        return self.score, self.score if self.mean is None else self.mean


def cheapest_within(merits: Sequence[Merit], points: float) -> int:
    """The place of the cheapest that is within `points` of the best, both in passes and in mean score.

    Of those that cost the same, it is the better, and then the first.
    """
    passes, mean = (each - points / 100 - 1e-9 for each in max(merit.quality for merit in merits))
    near = (place for place, merit in enumerate(merits) if merit.quality[0] >= passes and merit.quality[1] >= mean)
    return max(near, key=lambda place: (-merits[place].cost, merits[place].quality))


class _HasResult(Protocol):
    @property
    def result(self) -> Evaluation: ...


Entry = TypeVar("Entry", bound=_HasResult)


def by_passes(result: Evaluation) -> Evaluation:
    """`result`, with no credit for an answer that its checker refused. Near misses could else outweigh passes."""
    if result.grader != CHECKER or not result.is_graded:
        return result
    return replace(result, records=[replace(record, partial_score=None) for record in result.records])


def as_compared(mine: Evaluation, theirs: Evaluation) -> tuple[Evaluation, Evaluation]:
    """The two `by_passes`, or as they are if they pass equally many of the problems that both have."""
    if mine.grader != CHECKER or not sum(a.correct - b.correct for a, b in by_problem(mine.records, theirs.records)):
        return mine, theirs
    return by_passes(mine), by_passes(theirs)


def quality(result: Evaluation) -> tuple[float, float]:
    """Higher is better. Under a checker, the mean score only settles a tie in passes."""
    return by_passes(result).score, result.score


def rank(result: Evaluation, cost: Cost) -> tuple[float, ...]:
    """Lower is better: a higher quality, then fewer errors, then less cost."""
    passes, score = quality(result)
    return -passes, -score, result.errors, cost.of(result.records), result.usage.tokens, result.usage.calls


def contenders_among(entries: Sequence[Entry]) -> list[Entry]:
    """Those that got furthest. An oracle's figures are upper bounds, so they count only if all are such."""
    fair = [entry for entry in entries if not entry.result.oracle] or entries
    most = max((entry.result.n for entry in fair), default=0)
    return [entry for entry in fair if entry.result.n == most]


def best_of(entries: Iterable[Entry], cost: Cost) -> Entry:
    """Of equals, the first."""
    return min(entries, key=lambda entry: rank(entry.result, cost))


def paired(mine: Sequence[Record], theirs: Sequence[Record]) -> PairedDifference:
    """On the problems that both have. An error counts as a miss: a setting that cannot run must not be chosen."""
    return PairedDifference.of_independent([change for _, change in _changes(mine, theirs)])


def paired_by_template(mine: Sequence[Record], theirs: Sequence[Record]) -> PairedDifference:
    """`paired`, for a claim about other problems than these: a template's problems count as a cluster."""
    return PairedDifference.of(_changes(mine, theirs))


def _changes(mine: Sequence[Record], theirs: Sequence[Record]) -> list[tuple[Problem, float]]:
    rivals = {id(record.problem): record for record in theirs}
    return [(each.problem, each.change_from(rivals[id(each.problem)])) for each in mine if id(each.problem) in rivals]


def pareto_front(entries: Sequence[Entry], cost: Cost) -> list[Entry]:
    """Those more accurate than everything that costs no more, cheapest first."""
    front: list[Entry] = []
    for entry in sorted(entries, key=lambda entry: (cost.of(entry.result.records), rank(entry.result, cost))):
        if not front or quality(entry.result) > quality(front[-1].result):
            front.append(entry)
    return front


def recommend(entries: Sequence[Entry], cost: Cost) -> Entry:
    """The cheapest on the front that the paired test does not show to be worse than another on it.

    The best alone would not do as the rival. A gap that is plain between two depths may not show against another model.
    """
    front = pareto_front(entries, cost)
    return next(
        each for place, each in enumerate(front) if not any(_is_worse(each, dearer) for dearer in front[place + 1 :])
    )


def _is_worse(entry: _HasResult, rival: _HasResult) -> bool:
    sides = [(entry.result, rival.result)]
    if rival.result.grader == CHECKER:
        sides.append((by_passes(entry.result), by_passes(rival.result)))
    gaps = (paired_by_template(mine.records, theirs.records) for mine, theirs in sides)
    # With fewer points in all, a prover may yet win more problems.
    return any(gap.is_settled and gap.difference < 0 for gap in gaps)


def require_answers(best: Evaluation) -> None:
    """A search whose every call failed has no winner."""
    if best.errors and not any(record.status != ERROR and record.usage.calls for record in best.records):
        example = next(record.error for record in best.records if record.error)
        remedy = "Check the model and its options; --zero-shot makes prompts shorter."
        if best.grader.model and any(record.attempts for record in best.records):
            remedy = "Check the judge's options, or choose a stronger judge with --judge-lm."
        if any(map(is_checker_error, best.records)):
            remedy = "Mend the checker, so that it returns a score for any answer."
        raise ModelError(
            f"Every problem met an error, so there is nothing to choose from: {example.rstrip('.')}. {remedy}"
        )
