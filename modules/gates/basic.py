"""What every gate does, and the gates that have no predictor of their own."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import dspy

from ...data.fields import inputs_of, question_text
from ...data.problems import question_key
from ...metrics.grader import grade_answer
from ...runtime.errors import InputError, require_count
from ...signatures.reflection import DOUBTED, WRONG
from ..attempts import Attempt, Decision, Step, groups_of, same_answer, with_samples
from ..tasks import task_of

Sampler = Callable[[int], Attempt]


class Gate(ABC):
    """Decides whether an attempt stands. Files and sweeps make one from its `name` and its `options`."""

    name: ClassVar[str]
    # The constructor's arguments. Each has a default, and is kept in the attribute of its name.
    options: ClassVar[tuple[str, ...]] = ()
    needs_key: ClassVar[bool] = False
    needs_math: ClassVar[bool] = False
    feedback: ClassVar[str] = DOUBTED

    @abstractmethod
    def check(self, question: str, attempts: Sequence[Attempt], sample: Sampler) -> Decision:
        """Decide on the last of `attempts`. `sample(i)` draws the i-th answer that has seen no other."""

    def require_ready(self, question: str) -> None:  # noqa: B027
        """Raise if this gate cannot check `question`. Called before anything is spent on it."""

    def state(self) -> dict[str, Any]:
        return {"name": self.name} | {option: copy.copy(getattr(self, option)) for option in self.options}

    def roles(self) -> dict[str, dspy.Predict]:
        """The gate's own predictors, under names that start with "gate_"."""
        return {}

    def _decision(self, passed: bool, samples: Sequence[Attempt] = (), steps: Sequence[Step] = ()) -> Decision:
        return Decision(passed, "" if passed else self.feedback, tuple(samples), tuple(steps))


GateFunction = Callable[[str, Sequence[Attempt]], object]
GateChoice = Gate | str | GateFunction


@dataclass(frozen=True)
class Agreement(Gate):
    """An attempt stands if it equals an independent sample.

    Up to `samples` are drawn for a question, one at a time as needed, and every layer is held against the same ones.
    More samples pass more attempts, wrong ones too.
    """

    samples: int = 1
    name = "agreement"
    options = ("samples",)

    def __post_init__(self) -> None:
        require_count("The agreement gate's number of samples", self.samples, minimum=1)

    def check(self, question: str, attempts: Sequence[Attempt], sample: Sampler) -> Decision:
        last = attempts[-1]
        earlier = [each for attempt in attempts for each in attempt.samples]
        passed = any(same_answer(each, last, question) for each in earlier)
        drawn: list[Attempt] = []
        while last.answer and not passed and len(earlier) + len(drawn) < self.samples:
            drawn.append(sample(len(earlier) + len(drawn)))
            passed = same_answer(drawn[-1], last, question)
        return self._decision(passed and not _is_outvoted(question, attempts), drawn)


def _is_outvoted(question: str, attempts: Sequence[Attempt]) -> bool:
    """Whether more fresh answers have gone to another than to the last attempt's.

    Without this, deep retries would go on until one repeated a wrong sample, and so would get worse with depth. An
    attempt that reflected has seen the earlier answers, so its vote is not fresh.
    """
    *before, last = attempts
    voters = [last, *(each for each in with_samples(before) if not each.reflection)]
    own, *others = groups_of(voters, question)
    return any(len(group) > max(len(own), 2) for group in others)


class Oracle(Gate):
    """An attempt stands if it equals the gold answer: the papers' protocol, whose scores are upper bounds.

    The gate finds the answer among `problems` by its question, and shows it to no model. Program files never hold it.
    """

    name = "oracle"
    needs_key = True
    feedback = WRONG

    def __init__(self, problems: Iterable[dspy.Example] = ()) -> None:
        self._problems = {question_key(question_text(inputs_of(problem))): problem for problem in problems}

    def knowing(self, problems: Iterable[dspy.Example]) -> "Oracle":
        oracle = Oracle(problems)
        oracle._problems = {**self._problems, **oracle._problems}
        return oracle

    def require_ready(self, question: str) -> None:
        problem, task = self._problems.get(question_key(question)), task_of(question)
        if problem is None or not ("answer" in problem if task.is_math else task.gold_of(problem)):
            raise InputError(
                "The oracle gate needs this question's gold answer, and has none. For new questions use the "
                "agreement gate (--gate agreement); in Python, Oracle(problems) supplies the answers."
            )

    def check(self, question: str, attempts: Sequence[Attempt], sample: Sampler) -> Decision:
        problem, task, last = self._problems[question_key(question)], task_of(question), attempts[-1]
        if last.typed:
            return self._decision(task.meets(task.gold_of(problem), last.typed.values))
        return self._decision(grade_answer(problem["answer"], last.answer, question).correct)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Oracle":
        return self


@dataclass(frozen=True)
class NoGate(Gate):
    """No attempt stands: every layer runs, and then the attempts vote."""

    name = "none"

    def check(self, question: str, attempts: Sequence[Attempt], sample: Sampler) -> Decision:
        return self._decision(False)
