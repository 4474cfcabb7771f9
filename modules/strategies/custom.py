"""The base of a user's own strategy. It is public so that the hooks of `Strategy` stay free to change."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import dspy

from ...data.fields import results_among
from ...runtime.budget.usage import collect_responses
from ...runtime.errors import InputError, unknown_name
from ...signatures.own_tasks import RAN_OUT
from ..attempts import Attempt, Outcome, Step
from ..calling import Draw
from ..gates.basic import GateChoice
from ..strategy import AnyTaskStrategy
from ..strategy_settings import StrategySettings
from ..tasks import SameAnswer, Signature, Task

_RESULT = ("solution", "answer")


class CustomStrategy(AnyTaskStrategy):
    """Subclass this, keep each `dspy.Predict` in an attribute, and define `retry`.

    The first attempt is a chain of thought by `self.solver`. The gate, the vote and the records are as in any program.

    Args:
        depth: The most layers after the first attempt.
        gate: A gate's name or object, or a function of the question and the attempts.
        signature: Your own task, as a string or a class. Its outputs come back as their declared types.
        module: Your own module, as the solver.
        same_answer: Whether two predictions of your own task agree. By default their values are compared.
        zero_shot: Give the solver no exemplars.
        recalculate: Move a vote to the answer that its arithmetic gives, if another attempt reached that by itself.
        **settings: Your own numbers, texts and switches. They are logged, saved and swept; `setting` reads one.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.name = cls.__name__

    def __init__(
        self,
        depth: int = 3,
        gate: GateChoice = "agreement",
        *,
        signature: str | Signature | None = None,
        module: dspy.Module | None = None,
        same_answer: SameAnswer | None = None,
        zero_shot: bool = False,
        recalculate: bool = False,
        **settings: str | float | None,
    ) -> None:
        if type(self).retry is CustomStrategy.retry:
            raise InputError(f"{type(self).__name__} has no layer. Define retry(self, question, attempts, ask).")
        super().__init__(signature, module, same_answer, zero_shot)
        values = {"depth": depth, "gate": gate, "recalculate": recalculate, "stop": None, **settings}
        self._has_own_stop = "stop" in settings
        self.settings = StrategySettings(self.name, dict.fromkeys(settings, _plain), **values)
        self._require_fit_for_task()

    @property
    def can_stop(self) -> bool:
        """A setting of the user's own that is named `stop` is no stopping rule."""
        return super().can_stop and not self._has_own_stop

    def retry(self, question: str, attempts: Sequence[Attempt], ask: Callable[..., dspy.Prediction]) -> dspy.Prediction:
        """One layer: a prediction with a new `solution` and `answer`. The gate has refused all of `attempts`.

        `ask(role, temperature=0, **inputs)` calls the predictor in the attribute `role` with the question and
        `inputs`, and returns its outputs. Every call to a model must go through it.

        Under a signature of your own, `question` is all of its inputs as text, and `question.inputs` has them by name.
        The prediction must then have that signature's outputs.
        """
        raise NotImplementedError

    def setting(self, name: str) -> Any:
        """The value now, which a sweep or `load` may have changed since the constructor ran."""
        if name not in self.settings.values:
            raise unknown_name("setting", name, self.settings.values)
        return self.settings.values[name]

    def require_ready(self, question: str) -> None:
        for role, each in (self.own_roles() if self.task.is_math else self._layer_roles()).items():
            _require_usable(f"{self.name}.{role}", each.signature, self.task)
        solving = self.solver.signature
        if self.task.is_math and (len(solving.input_fields) > 1 or not set(_RESULT) <= set(solving.output_fields)):
            raise InputError(f"{self.name}.solver must take the question alone, and give a solution and an answer.")
        super().require_ready(question)

    def _retry(self, question: str, attempts: Sequence[Attempt]) -> Attempt:
        steps: list[Step] = []

        def ask(role: str, /, temperature: float = 0.0, **inputs: object) -> dspy.Prediction:
            texts = {"question": question} | {name: str(value) for name, value in inputs.items()}
            self._require_fitting(role, texts, question)
            # Asking a role twice is asking for two samples, which the ledger would otherwise merge.
            draw = Draw(temperature, f"layer-{len(attempts)}/{sum(step.role == role for step in steps)}")
            steps.append(self._ask(role, draw, **texts))
            typed = steps[-1].typed.values if steps[-1].typed else {}
            return dspy.Prediction(**steps[-1].outputs | typed, cut_off=steps[-1].cut_off)

        with collect_responses() as responses:
            result = self.retry(question, tuple(attempts), ask)
        if not steps or len(responses) > sum(step.usage.calls for step in steps):
            raise InputError(
                f'{self.name}.retry must call a model, and only through ask, as in ask("solver"). '
                "Any other call would be missing from the program's cost."
            )
        if not self.task.is_math:
            return self._typed_attempt_of(result, steps, question)
        if not isinstance(result, dspy.Prediction) or not all(isinstance(result.get(each), str) for each in _RESULT):
            raise InputError(
                f"{self.name}.retry must return a dspy.Prediction whose solution and answer are text; got {result!r}."
            )
        return self._attempt_of(result, steps)

    def _require_fitting(self, role: str, inputs: dict[str, str], question: str) -> None:
        roles = {"solver": self.solver, **self._layer_roles()}
        if not isinstance(role, str) or role not in roles:
            raise InputError(
                f"{self.name} has no role {role!r}. Name an attribute that holds a dspy.Predict: {', '.join(roles)}."
            )
        if inputs["question"] != question:  # It is how an exemplar that would give the answer away is found.
            raise InputError("ask passes the question itself. Put any other text in an input of its own.")
        wanted = ["question"]
        if role != "solver" or self.task.is_math:
            wanted += [name for name in roles[role].signature.input_fields if name not in (*wanted, *self.task.inputs)]
        if set(inputs) != set(wanted):
            raise InputError(f"{self.name}.{role} takes {', '.join(wanted)}; it was given {', '.join(inputs)}.")

    def _attempt_of(self, result: dspy.Prediction, steps: Sequence[Step]) -> Attempt:
        last = steps[-1]
        is_last_reply = all(last.outputs.get(name) == result[name] for name in _RESULT)
        outcome = None if is_last_reply else Outcome(result.answer, result.solution, bool(result.get("cut_off")))
        return self._with_notes(steps, outcome)

    def _typed_attempt_of(self, result: Any, steps: Sequence[Step], question: str) -> Attempt:
        wanted = list(results_among(dict.fromkeys(self.task.outputs)))
        if not isinstance(result, dspy.Prediction) or not all(name in result for name in wanted):
            raise InputError(
                f"{self.name}.retry must return a dspy.Prediction with {', '.join(wanted)}; got {result!r}."
            )
        typed = steps[-1].typed
        if typed and all(typed.values.get(name) is result[name] for name in wanted):
            return self._with_notes(steps, None)
        solution, cut_off = str(result.get("solution", "")), bool(result.get("cut_off"))
        stated = replace(steps[-1], outputs={"solution": solution}, cut_off=cut_off)
        found = {name: result.get(name, "") for name in self.task.outputs}
        step = self.task.failed(stated, RAN_OUT) if cut_off else self.task.with_answer(stated, question, found)
        return self._with_notes(steps, step.as_outcome())

    def _with_notes(self, steps: Sequence[Step], outcome: Outcome | None) -> Attempt:
        notes = (text for step in steps for name, text in step.outputs.items() if text and name not in _RESULT)
        return Attempt(
            self.roles()[steps[-1].role].signature.instructions, "\n".join(notes), tuple(steps), outcome=outcome
        )

    def _is_run_by_module(self, role: dspy.Predict) -> bool:
        """A role of the user's own is always called as it is."""
        return False


def _plain(name: str, value: Any) -> Any:
    if not isinstance(value, str | int | float | None):
        raise InputError(f"The setting {name} must be a number, text, true, false or None; got {value!r}.")
    return value


def _require_usable(where: str, signature: Signature, task: Task) -> None:
    if "question" not in signature.input_fields and not set(task.inputs) <= set(signature.input_fields):
        raise InputError(f"{where} has no input named question. Add one: every role is given the question.")
    for name, field in signature.fields.items():
        if field.annotation is not str and (task.is_math or name not in task.signature.fields):
            raise InputError(f"The field {name} of {where} is not text. Make it a str, and convert it in retry.")
