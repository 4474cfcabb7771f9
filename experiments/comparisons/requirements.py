"""Whether one run may replace another: the check that a CI job makes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ...evaluation.records import by_problem
from ...evaluation.statistics.intervals import PairedDifference
from ...evaluation.statistics.sample_size import problems_to_clear
from ...evaluation.statistics.verdicts import signed_range
from ...runtime.errors import InputError, unknown_name
from .compared_runs import ComparedRun

NO_WORSE, BETTER = "no-worse", "better"
DEFAULT_MARGIN = 5.0
# A handful of problems cannot stand for a task, however they turn out.
FEWEST_PROBLEMS = 10


@dataclass(frozen=True)
class RequirementResult:
    """`margin` is in points. `interval` is that of the difference in score, or None if the runs allow no fair one."""

    require: str
    margin: float
    passed: bool
    reason: str
    interval: tuple[float, float] | None = None

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return f"{'Passed' if self.passed else 'Failed'} --require {self.require}: {self.reason}"

    def figures(self) -> dict[str, Any]:
        return vars(self) | {"interval": self.interval and list(self.interval)}


@dataclass(frozen=True)
class Requirement:
    """`name` is "no-worse" or "better". `margin` is the loss in points that "no-worse" tolerates."""

    name: str
    margin: float | None = None

    def __post_init__(self) -> None:
        if self.name not in (NO_WORSE, BETTER):
            raise unknown_name("requirement", self.name, [NO_WORSE, BETTER])
        if self.margin is not None and self.name == BETTER:
            raise InputError("--margin is the loss that --require no-worse tolerates. With better, leave it out.")
        if self.margin is not None and not 0 <= self.margin < 100:
            raise InputError(
                f"--margin is the loss to tolerate, in points from 0 to under 100, as in --margin 5; got {self.margin}."
            )

    @property
    def tolerated(self) -> float:
        if self.name == BETTER:
            return 0.0
        return DEFAULT_MARGIN if self.margin is None else self.margin

    def failed(self, reason: str) -> RequirementResult:
        return RequirementResult(self.name, self.tolerated, False, reason)

    def decide(self, run: ComparedRun, baseline: ComparedRun, paired: PairedDifference) -> RequirementResult:
        """Hold `run` against `baseline`. `paired` is their comparison, whose corrections apply here too."""
        if obstacle := next(_obstacles(run, baseline), None):
            return self.failed(obstacle)
        gap = replace(_gap_in_score(run, baseline), chosen_among=paired.chosen_among, holm_divisor=paired.holm_divisor)
        if gap.n < FEWEST_PROBLEMS:
            return self.failed(f"it takes at least {FEWEST_PROBLEMS} graded problems to pass, and there are {gap.n}.")
        floor = -self.tolerated / 100
        passed = gap.interval[0] > floor
        if passed and self.name == BETTER and paired.interval[0] <= 0:
            return self.failed(f"{run.label} earns more points than {baseline.label}, but not on enough problems.")
        bound = f"-{self.tolerated:g}" if self.tolerated else "0"
        claim = f"within {self.tolerated:g} points of {baseline.label}, or better"
        claim = claim if self.tolerated else f"better than {baseline.label}"
        interval = signed_range(gap.interval, decimals=1, kept_apart_from=floor)
        reason = (
            f"{run.label} is {'shown' if passed else 'not shown'} to be {claim}. The 95% interval of the difference is "
            f"{interval} points, and its lower end {'is' if passed else 'must be'} above {bound}."
        )
        if not passed and gap.difference > floor:
            reason += f" If more problems go like these, about {problems_to_clear(gap, floor):,} in all would show it."
        return RequirementResult(self.name, self.tolerated, passed, reason, gap.interval)


def _gap_in_score(run: ComparedRun, baseline: ComparedRun) -> PairedDifference:
    """Proofs count by their points here. A problem with no readable gold is left out, as it would count as a tie."""
    return PairedDifference.of(
        (mine.problem, round(mine.score - theirs.score, 9))
        for mine, theirs in by_problem(run.result.records, baseline.result.records)
        if "unreadable_gold" not in (mine.status, theirs.status)
    )


def _obstacles(run: ComparedRun, baseline: ComparedRun) -> Iterator[str]:
    """The reasons why these two runs cannot show that a requirement is met, whatever their scores."""
    for each in (run, baseline):
        result, details = each.result, each.details
        if result.oracle:
            yield f"{each.label} consulted the answer key, so its score is an upper bound. Use another gate."
        if result.partial or details.stopped_early or details.is_cut_short:
            yield f"{each.label} was stopped before its end, so its problems are no fair sample. Run it to its end."
        if result.errors:
            yield f"{each.label} met an error on {result.errors:,} of the problems. Score it again to retry them."
        if each.problems_tuned_on and not each.not_held_out:
            yield f"{each.label} was tuned on these problems. Score it on others."
        if each.chosen_by == "compile":
            yield f"{each.label} was scored on the problems that its compile chose by. Name the compile's test runs."
    if run.result.confidence and not run.result.confidence.answered:
        yield f"{run.label} abstains on every question. Compile it with more problems, or a larger --max-error."
    if run.result.grader != baseline.result.grader:
        yield f"{run.label} and {baseline.label} had different graders. Score both with one."
    if not (run.result.score or baseline.result.score):
        yield "neither scored on any problem, so their tie shows nothing. Check the model and the gold answers."
