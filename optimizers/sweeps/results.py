"""What a sweep found."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import dspy

from ...data.problems import fingerprint
from ...evaluation.records import Evaluation
from ...evaluation.statistics.intervals import PairedDifference
from ...evaluation.statistics.verdicts import ORACLE_MARK
from ...modules.pipeline import as_given
from ...modules.strategy import Strategy
from ...runtime.budget.usage import Usage
from ...runtime.errors import BudgetExceeded
from ..costs import Cost
from ..provenance import provenance_of
from ..ranking import Scored, best_of, contenders_among, pareto_front, recommend

if TYPE_CHECKING:
    import pandas


class Named(Protocol):
    """A sweep's trial, or one that was read back from its run. `model` is None unless the sweep varied that."""

    @property
    def name(self) -> str: ...
    @property
    def model(self) -> str | None: ...
    @property
    def result(self) -> Evaluation: ...


Trial = TypeVar("Trial", bound=Named)


@dataclass(frozen=True, eq=False, repr=False)
class SweepTrial(Scored):
    """One setting at one depth. `control` is resampling under the same gate, at the nearest cost that it has."""

    params: dict[str, Any] = field(default_factory=dict)
    control: Scored | None = None

    def __repr__(self) -> str:
        return f"SweepTrial({self.label}: {self.result.accuracy:.1%} of {self.result.n:,})"

    @property
    def label(self) -> str:
        varied = [f"{name} {value}" for name, value in self.params.items() if name not in ("strategy", "depth")]
        has_one_depth = self.program.has_layers and not any(name.endswith(".depth") for name in self.params)
        depth = [f"depth {self.program.depth}"] if has_one_depth else []
        return ", ".join([str(self.params.get("strategy", self.program.name)), *varied, *depth])

    @property
    def name(self) -> str:
        """The label, with a mark if its figures are an oracle's."""
        return self.label + (ORACLE_MARK if self.result.oracle else "")

    @property
    def setting(self) -> str:
        """The label that all of its depths share."""
        return self.label.removesuffix(f", depth {self.program.depth}")

    @property
    def model(self) -> str | None:
        """None unless the sweep varied the model."""
        return self.params.get("model")

    def control_figures(self, cost: Cost) -> dict[str, Any]:
        if self.control is None:
            return {}
        return {
            "control_depth": self.control.program.depth,
            "control_accuracy": self.control.result.accuracy,
            "control_cost_per_question": cost.known(self.control.result.records),
            **({"control_score": self.control.result.score} if self.result.grader.gives_points else {}),
        }


@dataclass(frozen=True, repr=False)
class Sweep:
    """`best`, `front` and `recommended` choose among the trials that ran on every problem.

    An oracle's figures are upper bounds, so they count only if every trial used it.
    """

    trials: list[SweepTrial]
    paid: Usage
    run_id: str
    cost: Cost = field(default_factory=Cost)
    untried: int = 0
    model_uri: str | None = None
    stopped: BudgetExceeded | None = None

    def __repr__(self) -> str:
        parts = [f"{len(self.trials)} trials", *(["stopped by a limit"] if self.stopped else [])]
        if any(trial.result.n for trial in self.trials):
            chosen = {"best": self.best, "recommended": self.recommended}
            parts += [f"{name}: {each.label[:100]} at {each.result.accuracy:.1%}" for name, each in chosen.items()]
        return f"Sweep({'; '.join(parts)})"

    def rows(self) -> list[dict[str, Any]]:
        """Each trial's figures, and its control's."""
        front = self.front if any(trial.result.n for trial in self.trials) else []
        return [
            {
                "setting": trial.label,
                "oracle": trial.result.oracle,
                "n": trial.result.n,
                "accuracy": trial.result.accuracy,
                **({"score": trial.result.score} if trial.result.grader.gives_points else {}),
                "cost_per_question": self.cost.known(trial.result.records),
                **dict.fromkeys(("control_depth", "control_accuracy", "control_cost_per_question")),
                **trial.control_figures(self.cost),
                "on_front": trial in front,
                "stopped_early": trial.stopped_early,
            }
            for trial in self.trials
        ]

    def to_dataframe(self) -> "pandas.DataFrame":
        """A row for each setting at each depth, with a column for each thing that was varied."""
        import pandas

        return pandas.DataFrame([trial.params | row for trial, row in zip(self.trials, self.rows(), strict=True)])

    @cached_property
    def _contenders(self) -> list[SweepTrial]:
        return contenders_among(self.trials)

    @property
    def best(self) -> SweepTrial:
        """The most accurate, and of equals the cheapest. Having been chosen here, its score is optimistic."""
        return best_of(self._contenders, self.cost)

    @property
    def best_by_model(self) -> dict[str, SweepTrial]:
        """Each model's most accurate trial, of those that got furthest. Empty unless the sweep varied the model."""
        return best_by_model(self.trials, self.cost)

    @property
    def best_gain(self) -> PairedDifference | None:
        """The best's gain over its control, allowing for its having been chosen here. None if it has no control."""
        if (control := self.best.control) is None:
            return None
        tried = ((trial.program.depth, trial.result) for trial in self.trials)
        return gain_of_best(self.best.result, control.result, tried)

    @property
    def front(self) -> list[SweepTrial]:
        """The Pareto front of accuracy against cost, cheapest first."""
        return pareto_front(self._contenders, self.cost)

    @property
    def recommended(self) -> SweepTrial:
        """The cheapest that is not shown to be worse than another."""
        return recommend(self._contenders, self.cost)

    def to_keep(self) -> dspy.Module:
        """The recommended program, whose `provenance` says that these problems chose it."""
        chosen = self.recommended
        program: Strategy = chosen.program.changed()
        problems = [record.problem for record in chosen.result.records]
        program.provenance = provenance_of(program, "sweep", problems, self.run_id, self.stopped is not None)
        program.provenance["validation"] = {**chosen.result.figures(), "fingerprint": fingerprint(problems)}
        return as_given(program)


def best_by_model(trials: Sequence[Trial], cost: Cost) -> dict[str, Trial]:
    scored = [trial for trial in trials if trial.result.n]
    models = dict.fromkeys(trial.model for trial in scored if trial.model)
    return {
        model: best_of(contenders_among([each for each in scored if each.model == model]), cost) for model in models
    }


def gain_of_best(best: Evaluation, control: Evaluation, tried: Iterable[tuple[int, Evaluation]]) -> PairedDifference:
    """The best result's gain over its control, allowing for every rival that could have been tested in its place.

    `tried` has each trial's depth and result. One at depth 0 is its own control, so it could not show a gain.
    """
    candidates = sum(depth > 0 and result.n > 0 and result.oracle == best.oracle for depth, result in tried)
    return best.against(control).after_choosing_among(candidates)
