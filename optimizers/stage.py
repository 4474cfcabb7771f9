"""One optimizer's turn in a compile: what a search is given, what it reports, and how it is estimated."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import dspy

from ..data.problems import Problem
from ..data.splits import Splits
from ..evaluation.estimates.dry_run import Estimate
from ..evaluation.inspection import models_of
from ..evaluation.records import Evaluation
from ..evaluation.runner import Runner
from ..modules.strategy import Strategy
from ..runtime.budget.usage import Usage
from ..tracking.runs import Run
from .config import CompileConfig
from .racing import notes_of, projected_accuracy
from .ranking import Scored
from .selector import Candidate, Selector, Trial
from .study.naming import study_name
from .study.sampling import Sampler, Space
from .study.study import Study, TrialValues

Choice = TypeVar("Choice", bound=Hashable)

# With fewer, the winner is mostly luck.
_ENOUGH_CANDIDATES = 4


class CandidateSpace(Space[Choice], Protocol):
    """A space whose first opening stands for the program that the search starts from."""

    def build(self, choice: Choice) -> dspy.Module: ...

    def changes(self, choice: Choice) -> Sequence[str]:
        """How the program differs, in words."""


@dataclass
class StageReport:
    """What one optimizer got for what it paid.

    Attributes:
        candidates: How many it tried. Those that `stopped_early`, and those that were `ruled_out`, are among them.
        beside: The candidates of the optimizers with which it shared its trials.
        is_exhaustive: Whether it tried all that it has to try, however few.
        harvest: Counts of what the training problems yielded.
        dearest: The dearest model alone, if it chose among models.
    """

    optimizer: str
    candidates: int = 0
    stopped_early: int = 0
    ruled_out: int = 0
    beside: int = 0
    is_exhaustive: bool = False
    paid: Usage = field(default_factory=Usage)
    harvest: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    dearest: Scored | None = None

    @property
    def is_too_few(self) -> bool:
        return self.candidates + self.beside < _ENOUGH_CANDIDATES and not self.is_exhaustive

    def count(self, trials: Sequence[Trial], selector: Selector) -> None:
        # The best solver is entered twice: for its first attempts, and at full depth.
        tried = {id(trial.candidate.program): trial.best for trial in trials}.values()
        self.candidates = len(tried)
        self.stopped_early = sum(entry.stopped_early for entry in tried)
        self.ruled_out = sum(selector.faults(entry.result) > 0 for entry in tried)

    def figures(self) -> dict[str, Any]:
        counts = {"candidates": self.candidates, "stopped_early": self.stopped_early, "too_few": self.is_too_few}
        return {"optimizer": self.optimizer, **counts}

    def __str__(self) -> str:
        early = f", {self.stopped_early} of them stopped early" if self.stopped_early else ""
        noun = "candidate" if self.candidates == 1 else "candidates"
        sentences = [f"The {self.optimizer} optimizer tried {self.candidates} {noun}{early}."]
        if self.is_too_few:
            sentences.append("That is too few to choose from: allow more trials, training problems or budget.")
        return " ".join(sentences + self.notes)


@dataclass(frozen=True)
class Stage:
    """What a search works with. It makes candidates from `base`, and enters them in the `selector`.

    Attributes:
        candidates: How many it may enter. A search that calls `enter` itself must keep to that.
        base: The best trial so far.
        depths: Those at which a candidate is scored, unless the search says otherwise.
        log_result: Writes a result to a child of `run`, as the target does.
    """

    config: CompileConfig
    candidates: int
    base: Trial
    depths: Sequence[int]
    train: Sequence[Problem]
    selector: Selector
    report: StageReport
    run: Run
    log_result: Callable[..., None]
    has_workers: bool

    @property
    def program(self) -> dspy.Module:
        return self.base.candidate.program

    @property
    def student(self) -> dspy.Module:
        """The untuned program."""
        return self.selector.trials[0].candidate.program

    @property
    def runner(self) -> Runner:
        return self.selector.race.runner

    def enter(
        self,
        program: dspy.Module,
        changes: Sequence[str],
        depths: Sequence[int] | None = None,
        rival: Scored | None = None,
    ) -> Trial:
        """Score `program` as the next trial. `changes` say how it differs from the student."""
        candidate = Candidate(program, self.report.optimizer, tuple(changes))
        label = f"Trial {len(self.selector.trials)}: {changes[-1] if changes else self.report.optimizer}"
        return self.selector.enter(candidate, depths or self.depths, label, rival=rival)

    def keep(self, program: Strategy, changes: Sequence[str], result: Evaluation) -> Scored:
        """Add `program` as the next trial, at its own depth, with a result that was read off earlier passes."""
        candidate = Candidate(program, self.report.optimizer, tuple(changes))
        return self.selector.keep(candidate, {program.depth: Scored(program, result)}).best

    def sample(
        self,
        what: str,
        space: CandidateSpace[Choice],
        sampler: Sampler,
        identity: Sequence[object],
        rivals: Sequence[int] | None = None,
    ) -> None:
        """Enter the candidates that `sampler` picks, in a stored study that resumes and that workers share.

        Args:
            what: What is searched, such as "solver exemplars". It opens the study's name.
            identity: Whatever decides the space's candidates, besides the base program.
            rivals: The depths whose leader a candidate is raced against; by default all.
        """
        selector, base, depths = self.selector, self.base, self.depths
        before = len(selector.trials) - 1

        def attempt(position: int, choice: Choice, notes: Any) -> TrialValues:
            rival, trial = selector.leader(rivals), base
            if position:
                changes = (*base.candidate.changes, *space.changes(choice))
                candidate = Candidate(space.build(choice), self.report.optimizer, changes, choice)
                label = f"Trial {before + position}: {what}, {position} of at most {self.candidates}"
                trial = selector.enter(candidate, depths, label, number=before + position, rival=rival, notes=notes)
            entries = [entry for depth, entry in trial.by_depth.items() if depth in depths]
            if not entries and rival:  # An earlier search scored the base in its layers only.
                entries = [rival]
            fitting = (each for each in entries if selector.cost.allows(each.result.records))
            value = max(
                (projected_accuracy(each, rival) for each in fitting if not selector.faults(each.result)), default=0.0
            )
            stopped_early = not any(entry.is_whole for entry in entries)
            return TrialValues(value, stopped_early=stopped_early, notes=notes_of(trial.by_depth))

        seed = self.config.seed
        details = [*identity, list(depths), selector.cost.rates(models_of(self.program)), seed]
        name = study_name(what, [self.program], selector.race.problems, self.runner.metric, details, self.has_workers)
        Study(name, space, sampler, seed).search(1 + self.candidates, attempt)


@dataclass(frozen=True)
class StageForecast:
    """What a dry run knows when a search over a program begins.

    Attributes:
        student: The untuned program.
        bases: Any of these may be the best so far. A search that makes dearer ones puts them here, for the next.
        largest: The dearest of `bases`, and `whole` what its pass over the validation problems would use.
    """

    config: CompileConfig
    candidates: int
    splits: Splits
    student: Strategy
    bases: list[Strategy]
    largest: Strategy
    whole: Estimate


@dataclass(frozen=True)
class Search:
    """An optimizer of programs, as `--optimizer` names it. `require_suitable` refuses a program that it cannot tune."""

    name: str
    run: Callable[[Stage], None]
    estimate: Callable[[StageForecast], Estimate]
    require_suitable: Callable[[Strategy], None] = lambda _: None
