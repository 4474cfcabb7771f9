"""What the compile driver needs to know of the thing that it compiles."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import dspy

from ...data.problems import Problem, digests
from ...data.splits import Splits, apart, distinct
from ...evaluation.estimates.dry_run import Estimate
from ...evaluation.inspection import models_of
from ...evaluation.records import Evaluation
from ...evaluation.runner import Runner
from ...runtime import progress
from ...runtime.errors import InputError
from ...tracking.runs import Run
from ..calibration.calibrating import CalibrationReport
from ..config import CompileConfig
from ..controls import VOTING
from ..ranking import Scored
from ..recommendation import StartingProgram
from ..selector import Ranking, Selector, Trial
from ..stage import Stage


class Target(Ranking, ABC):
    """A program, a verifier or a judge, with the settings of its compile. Making one spends nothing.

    Attributes:
        noun: What it is called in a sentence, and `rows_are` what its rows are called.
        harvest_counts: What a search counts of the training rows' yield. Each is 0 if no search got that far.
        has_workers: Whether other processes may share its search.
        runner: Runs it on rows, and grades each.
        depths: Those at which a candidate is scored.
        calibration: The rows that are set aside for a threshold on confidence, and what they showed.
        start: The saved program that the student came from, if any. The result is then judged against it.
    """

    noun: ClassVar[str]
    rows_are: ClassVar[str]
    harvest_counts: tuple[str, ...] = ()
    has_workers: ClassVar[bool] = False
    runner: Runner
    depths: Sequence[int]
    calibration: CalibrationReport | None = None
    start: StartingProgram | None = None

    def __init__(self, student: dspy.Module, config: CompileConfig) -> None:
        models = [*models_of(student), *config.layer_lms]
        self.student, self.config = student, replace(config, cost=config.cost.among(models))

    @abstractmethod
    def checked(self, rows: Iterable[Problem], name: str) -> list[Problem]:
        """The rows that can be scored. `name` is the list's, for an error about a bad one."""

    @abstractmethod
    def untuned(self) -> dspy.Module:
        """A copy of the student that remembers its model."""

    @abstractmethod
    def search(self, stage: Stage) -> None:
        """Enter the candidates of the optimizer that `stage.report` names."""

    @abstractmethod
    def figures(self, result: Evaluation) -> dict[str, Any]:
        """What the saved file's provenance keeps of a result."""

    @abstractmethod
    def log_result(self, run: Run, program: dspy.Module, result: Evaluation, split: str, **description: Any) -> None:
        """`description` has the `title` and `findings` of `evaluation.runs.logging.log_result`."""

    @abstractmethod
    def estimate(self, splits: Splits) -> dict[str, Estimate]:
        """What the compile would use, part by part."""

    def warn_of(self, splits: Splits) -> None:
        """Tell the user of rows that will not count, before anything is spent."""

    def provenance(self) -> dict[str, Any]:
        """What else the saved file is to say of its compile."""
        return {}

    def stages(self) -> list[tuple[str, int]]:
        """Each optimizer in turn, with the number of candidates that it may try."""
        return [(name, self.config.candidates) for name in self.config.optimizers]

    def prepared(self, program: dspy.Module, rows: Sequence[Problem]) -> dspy.Module:
        """`program`, ready to run on `rows`."""
        return program

    def to_save(self, program: dspy.Module) -> dspy.Module:
        """A copy that holds nothing of the rows that it was prepared for."""
        return program.changed()

    def control(self, selector: Selector, best: Scored) -> Scored | None:
        """What the winner's cost buys without reflection, for a target that has such a program."""
        return None

    @property
    def control_name(self) -> str:
        return VOTING

    @property
    def keeps_control_with(self) -> str | None:
        """The value of `keep` that returns the control if it won. None if it cannot be kept."""
        return None

    def calibrate(self, program: dspy.Module, validation: Evaluation, may_pay: bool) -> None:
        """Give the program that is kept a confidence, if the target has such a thing."""

    def baselines(self) -> dict[str, dspy.Module]:
        """What the tuned program is tested against, by name."""
        return {"untuned": self.student}

    def headline(self, name: str, result: Evaluation) -> dict[str, float]:
        """The metrics that the compile's own run has for the validation split, or for a rival in the test."""
        name = name if name == "validation" else f"versus_{name}"  # MLflow lists metrics by name, so these come last.
        score = {f"{name}_score": result.score} if result.grader.gives_points else {}
        return {f"{name}_accuracy": result.accuracy, **score}

    def log_trials(self, run: Run, trials: Sequence[Trial], control: Scored | None) -> None:
        """Add a plot of the whole search to the compile's run, if the target has one."""

    def separate(self, trainset: Iterable[Problem], valset: Iterable[Problem] | None) -> Splits:
        """Training and validation rows that share no problem. Without `valset`, every second problem validates."""
        train = self.checked(trainset, "trainset")
        validation = self._second_half(train) if valset is None else self.checked(valset, "valset")
        train = apart(train, validation)
        if not train or not validation:
            raise InputError(
                "Tuning needs training and validation rows with different questions: an exemplar made from a problem "
                "cannot be judged on it. Give rows of more different problems, or a separate valset."
            )
        return Splits(train, validation, [])

    def held_apart(self, splits: Splits) -> Splits:
        """`separate`, with the test rows whose problems inform neither this compile nor an earlier one."""
        train, validation, _ = self.separate(splits.train, splits.validation)
        if not splits.test:
            return Splits(train, validation, [])
        given, known = self.checked(splits.test, "The test split"), self.student.tuned_on
        informed = [*train, *validation, *(self.calibration.problems if self.calibration else ())]
        test = [row for row in apart(given, informed) if known.isdisjoint(digests(row))]
        if not test:
            raise InputError(f"This {self.noun} was already tuned on all of the test problems. Give it other data.")
        if len(test) < len(given):
            progress.notify(f"Left out {len(given) - len(test)} test problems that this {self.noun} is tuned on.")
        return Splits(train, validation, test)

    def _second_half(self, rows: list[Problem]) -> list[Problem]:
        """Every second problem, with all of its rows."""
        return apart(rows, distinct(rows)[::2])
