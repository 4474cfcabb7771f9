"""Gates that are a user's own function: a checker in the form that `dspy.Refine` takes, or a test of the attempts."""

import inspect
import math
import numbers
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import dspy

from ...data.fields import inputs_of
from ...metrics.optimizing import MetricResult
from ...metrics.yes_or_no import as_bool, require_callable, shown
from ...runtime.budget.usage import collect_responses, usage_of
from ...runtime.errors import BudgetExceeded, CheckerError, InputError, ModelError
from ...signatures.own_tasks import SCORED
from ...signatures.reflection import WRONG
from ..attempts import Attempt, Decision, Step, prediction_of
from ..tasks import inputs_in
from .basic import Gate, GateFunction, Sampler


class Check(NamedTuple):
    """What a user's function made of an answer. `steps` count any calls that it made to a model."""

    score: float
    feedback: str
    is_decision: bool
    steps: tuple[Step, ...]


class FunctionGate(Gate):
    """A file holds no code, so it has such a gate's name and settings alone. Copies share the function."""

    function: Callable[..., object]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _run(self, *arguments: object) -> Check:
        with collect_responses() as responses:
            try:
                returned = self.function(*arguments)
            except (BudgetExceeded, ModelError, InputError, dspy.LMError):
                raise
            except Exception as error:
                raise CheckerError(
                    f"The checker {name_of(self.function)} raised {type(error).__name__}: {error}"
                ) from error
        score, feedback = returned, ""
        if isinstance(returned, dspy.Prediction):
            score, feedback = returned.get("score"), str(returned.get("feedback") or "").strip()
        decision = as_bool(score)
        if decision is None and not _is_number(score):
            raise InputError(
                "A checker must return true or false, a number, or a dspy.Prediction with one of those as its `score` "
                f"and any `feedback`; {name_of(self.function)} returned {shown(returned)}."
            )
        steps = tuple(Step("gate", {}, {}, usage_of([each]), False) for each in responses)
        return Check(float(score if decision is None else decision), feedback, decision is not None, steps)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Reward(FunctionGate):
    """An attempt stands if your checker scores it at `threshold` or above. If none does, the best-scored one stands.

    Args:
        reward_fn: Takes the inputs as a dictionary and the prediction, as for `dspy.Refine`. It returns true or false,
            a number, or a `dspy.Prediction` with a `score` and `feedback`, which later layers are shown.
        threshold: The least score that passes.
    """

    reward_fn: Callable[[dict[str, Any], dspy.Prediction], object]
    threshold: float = 1.0
    name = "reward"
    options = ("threshold",)
    feedback = WRONG

    def __post_init__(self) -> None:
        require_callable("The reward function", self.reward_fn, "args", "pred")
        if isinstance(self.threshold, bool) or not _is_number(self.threshold):
            raise InputError(f"The threshold must be a number; got {self.threshold!r}.")

    @property
    def function(self) -> Callable[..., object]:  # type: ignore[override]
        return self.reward_fn

    def check(self, question: str, attempts: Sequence[Attempt], sample: Sampler) -> Decision:
        if not attempts[-1].answer:
            return Decision(False, "It gave no final answer.")
        found = self._run(inputs_in(question), prediction_of(attempts[-1]))
        passed = found.score >= self.threshold
        plain = (
            "It failed the check." if found.is_decision else SCORED.format(score=found.score, threshold=self.threshold)
        )
        return Decision(passed, "" if passed else found.feedback or plain, steps=found.steps, score=found.score)

    def metric(self, example: dspy.Example, prediction: dspy.Prediction, *_: Any, **__: Any) -> dspy.Prediction:
        """The checker as a metric: 1 if it passes, or else its score's share of the threshold."""
        if prediction.get("failure") or prediction.get("answer") == "":
            return MetricResult(score=0.0, feedback=prediction.get("failure") or "It gave no final answer.")
        found = self._run(inputs_of(example), prediction)
        return MetricResult(score=self.share_of(found.score), feedback=found.feedback)

    def share_of(self, score: float) -> float:
        if score >= self.threshold:
            return 1.0
        return max(score / self.threshold, 0.0) if self.threshold > 0 else 0.0


@dataclass(frozen=True)
class Custom(FunctionGate):
    """The last attempt stands if the user's function of the question and the attempts returns true."""

    function: GateFunction
    name = "custom"

    def __post_init__(self) -> None:
        require_callable("The gate function", self.function, "question", "attempts")
        if _second_parameter(self.function) in ("pred", "prediction"):
            raise InputError(
                f"A gate function takes the question and the attempts, and {name_of(self.function)} takes a "
                f"prediction. For a reward function, write gate=Reward({name_of(self.function)})."
            )

    def check(self, question: str, attempts: Sequence[Attempt], sample: Sampler) -> Decision:
        found = self._run(question, tuple(attempts))
        if not found.is_decision:
            raise InputError(
                f"A gate function must return true or false, alone or as a Prediction's `score`; this one gave "
                f"{found.score:g}. For a score and a threshold, use Reward(function, threshold)."
            )
        decision = self._decision(bool(found.score), steps=found.steps)
        return replace(decision, feedback=found.feedback) if found.feedback and not decision.passed else decision


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and math.isfinite(value)


def gate_of(function: Callable[..., Any]) -> FunctionGate:
    """A function is a checker, unless it is written to take the attempts."""
    return Custom(function) if _second_parameter(function) == "attempts" else Reward(function)


def _second_parameter(function: Callable[..., object]) -> str | None:
    with suppress(ValueError, TypeError, IndexError):  # A built-in callable may have no signature.
        return list(inspect.signature(function).parameters)[1]
    return None


def name_of(function: object) -> str:
    return str(getattr(function, "__name__", type(function).__name__))
