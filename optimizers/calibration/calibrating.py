"""The last step of a program's compile: its confidence, and its threshold if the user set a most error."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ...data.dealing import lot
from ...data.problems import Problem, fingerprint, is_among
from ...data.splits import Splits, apart, shrink
from ...evaluation.records import Evaluation
from ...evaluation.runner import Runner
from ...evaluation.statistics.clusters import cluster_of
from ...metrics.grader import CHECKER
from ...modules.pipeline import Pipeline
from ...modules.strategy import Strategy
from ...runtime.errors import InputError, require_count
from .abstention import LEVEL, Answer, fewest_rows, rows_needed, threshold_for, usual_rows
from .fitting import cases_of, fitted


def promised_error(program: object) -> float | None:
    """The `max_error` that a program was compiled with, if any."""
    calibration = program.settings.calibration if isinstance(program, Strategy) else None
    return calibration.max_error if calibration else None


@dataclass(frozen=True)
class Abstention:
    """At most `max_error` of the answered questions may be wrong. `rows` training problems are set aside to show it.

    If `training` is set, only that many of the other training problems are trained on.
    """

    max_error: float
    rows: int | None = None
    training: int | None = None

    def __post_init__(self) -> None:
        if (
            isinstance(self.max_error, bool)
            or not isinstance(self.max_error, int | float)
            or not 0 < self.max_error < 1
        ):
            raise InputError(f"The most error is a share between 0 and 1, such as 0.05; got {self.max_error!r}.")
        if self.rows is not None:
            require_count("The number of calibration problems", self.rows, minimum=1)

    @classmethod
    def of(cls, max_error: float | None, rows: int | None) -> "Abstention | None":
        if max_error is None and rows is not None:
            raise InputError("Calibration problems are for a most error. Add --max-error, or leave out their number.")
        return None if max_error is None else cls(max_error, rows)

    def require_suitable(self, student: Strategy) -> None:
        if isinstance(student, Pipeline):
            raise InputError("A pipeline returns your own prediction, which has no confidence. Leave out --max-error.")
        if student.uses_oracle:
            raise InputError("The oracle gate cannot answer a new question, or abstain on one. Leave out --max-error.")

    def with_splits(self, draw: Callable[[Sequence[int]], Splits], sizes: Sequence[int]) -> tuple[Splits, "Abstention"]:
        """Splits whose training part ends with the problems that may calibrate: those that tuning leaves unused.

        If those are too few, tuning gives up problems until calibration has half. The test split gives up none.
        """
        train, validation, test = draw(sizes)
        whole = draw([sys.maxsize, sys.maxsize, sizes[2]])
        room = sum(map(len, whole)) - len(test)  # Under a limit, the two draws share it out differently.
        used = len(train), len(validation)
        rows = min(self.rows or usual_rows(self.max_error), max(room - sum(used), room // 2))
        training, validating = shrink(used, max(room - rows, len(used)))
        validation = validation[:validating]
        # The validation problems fit the confidence, so nothing that resembles them may check it.
        fitted_on = set(map(cluster_of, validation))
        unused = [each for each in whole.validation if cluster_of(each) not in fitted_on]
        offered = [*train, *whole.train[len(train) :], *unused]
        return Splits(offered, validation, test), replace(self, rows=rows, training=training)

    def set_aside(self, train: Sequence[Problem], tuned_on: set[str], seed: int) -> tuple[list[Problem], list[Problem]]:
        """A part of `train`, by default half, with no problem that informed the student; and the part to train on.

        Each problem draws its own lot, so most are chosen again when `train` grows. Problems from one template, or
        variants of one question, are right or wrong together. So they leave `train` together, and only one is run.
        """
        clusters: dict[Hashable, list[Problem]] = defaultdict(list)
        for problem in train:
            clusters[cluster_of(problem)].append(problem)
        wanted = len(train) // 2 if self.rows is None else self.rows
        most_taken = len(train) - self.training if self.training else wanted
        trained_on = set(map(cluster_of, train[: self.training or 0]))
        chosen, taken, passed_over = list[Problem](), list[Problem](), 0
        for key in sorted(clusters, key=lambda key: (key in trained_on, lot(str(key), seed, "calibration"))):
            group = clusters[key]
            if len(chosen) >= wanted or len(taken) >= most_taken:
                break
            if any(is_among(problem, tuned_on) for problem in group):
                passed_over += len(group)
            elif len(taken) + len(group) < len(train):
                chosen.append(group[0])
                taken += group
        if len(chosen) < (fewest := fewest_rows(self.max_error)):
            reasons = []
            if len(taken) > len(chosen):
                reasons.append("Problems from one template, or variants of one question, count once.")
            if passed_over:
                reasons.append(f"The starting program was tuned on {passed_over:,} others, which cannot serve.")
            raise InputError(
                f"To show that at most {_percent(self.max_error)} of the answers are wrong takes {fewest:,} "
                f"calibration problems even if none is wrong, and usually about {usual_rows(self.max_error):,}. "
                f"Only {len(chosen):,} are set aside from the problems for tuning. "
                + " ".join(["Give more, or allow a larger error.", *reasons])
            )
        return chosen, apart(train, taken)[: self.training]


@dataclass
class CalibrationReport:
    """What the calibration problems showed: how many the program `answered`, and how many of those were `wrong`."""

    max_error: float
    problems: Sequence[Problem] = field(repr=False)
    threshold: float | None = None
    answered: int = 0
    wrong: float = 0
    rows_needed: int | None = None
    is_finished: bool = False

    def figures(self) -> dict[str, Any]:
        found = {name: value for name, value in vars(self).items() if name not in ("problems", "is_finished")}
        return found | {"n": len(self.problems), "fingerprint": fingerprint(self.problems)}

    def __str__(self) -> str:
        rows, promise = len(self.problems), f"at most {_percent(self.max_error)} of its answers are wrong"
        if not self.is_finished:
            return "The calibration problems were not all run, so the program abstains on every question."
        if self.threshold is not None:
            return (
                f"The program abstains below a confidence of {self.threshold:.1%}. It answered {self.answered:,} of "
                f"{rows:,} calibration problems, {self.wrong:g} of them wrongly. With {1 - LEVEL:.0%} confidence, "
                f"{promise}, on questions like those."
            )
        remedy = "More problems would not help: its surest answers are wrong more often. Allow a larger error."
        if self.rows_needed:
            remedy = f"About {self.rows_needed:,} would. Give more problems, and set --calibration-size."
        return (
            f"The {rows:,} calibration problems cannot show that {promise}, so it abstains on every question. {remedy}"
        )


def calibrate(
    program: Strategy, validation: Evaluation, runner: Runner | None, report: CalibrationReport | None
) -> None:
    """Fits `program`'s confidence to its `validation` result, and fills in `report` if it is to abstain.

    With no `runner`, or if a budget stops it, the program is left abstaining on everything.
    """
    cases = cases_of(validation.records, program)
    # Under a checker alone, nothing is known of right and wrong beyond what the gate has said.
    has_nothing_to_fit = not cases or validation.grader == CHECKER or isinstance(program, Pipeline)
    if program.uses_oracle or (has_nothing_to_fit and report is None):
        return
    calibration = fitted(cases).model_copy(update={"max_error": report and report.max_error})
    program.calibrate(calibration)
    if report is None or runner is None:
        return
    result = runner.run(program, report.problems, "Calibrating")
    answers = [Answer(calibration.chance(features), 1 - score) for features, score in cases_of(result.records, program)]
    threshold = threshold_for(report.max_error, [calibration.chance(case.features) for case in cases], answers)
    program.calibrate(calibration.model_copy(update={"threshold": threshold}))
    report.threshold, report.is_finished = threshold, True
    if threshold is None:
        report.rows_needed = rows_needed(report.max_error, answers)
    else:
        losses = [each.loss for each in answers if each.chance >= threshold]
        report.answered, report.wrong = len(losses), round(sum(losses), 2)


def _percent(share: float) -> str:
    return f"{100 * share:g}%"
