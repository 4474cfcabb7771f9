"""What every strategy shares: a first attempt, then layers for as long as the gate refuses."""

import asyncio
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import dspy

from ..data.problems import question_key
from ..metrics.equivalence import equivalent
from ..runtime.errors import InputError, no_model
from ..runtime.model_spec import ModelSpec
from ..signatures.exemplars import SOLVE
from ..signatures.reflection import DOUBTED, WRONG
from ..signatures.solving import Solve
from .attempts import Attempt, Step, conclude
from .calling import GREEDY, SAMPLE_TEMPERATURE, Draw, call
from .gates import Gate, Oracle
from .settings import Settings

Demo = Mapping[str, Any]

_ANSWER_SEPARATOR = "; "


def predictor(signature: type[dspy.Signature], demos: Iterable[Demo] = ()) -> dspy.Predict:
    predict = dspy.Predict(signature)
    predict.demos = [dspy.Example(**demo) for demo in demos]
    return predict


def worked_solver(zero_shot: bool) -> dspy.Predict:
    return predictor(Solve, () if zero_shot else SOLVE)


class Strategy(dspy.Module):
    """A subclass gives its solver and settings, and defines `_retry` if it has layers."""

    name: ClassVar[str]

    def __init__(self, solver: dspy.Predict, **settings: Any) -> None:
        super().__init__()
        self.settings = Settings(self.name, **settings)
        self.solver = solver
        self.provenance: dict[str, Any] = {}
        self._model: ModelSpec | None = None
        self._own_lm: dspy.BaseLM | None = None

    @property
    def depth(self) -> int:
        """The most layers that run after the first attempt."""
        return int(self.settings.values.get("depth", 0))

    @depth.setter
    def depth(self, depth: int) -> None:
        self.settings.update(depth=depth)

    @property
    def gate(self) -> Gate | None:
        return self.settings.values.get("gate")

    @gate.setter
    def gate(self, gate: Gate | str) -> None:
        self.settings.update(gate=gate)

    @property
    def uses_oracle(self) -> bool:
        return self.gate is not None and self.gate.needs_key

    @property
    def tuned_on(self) -> set[str]:
        """Digests of the questions that informed this program's exemplars and depth."""
        return set(str(self.provenance.get("tuned_on", "")).split())

    def forward(self, question: str) -> dspy.Prediction:
        """Returns `answer`, `solution`, `cut_off`, `attempts` and `usage`."""
        return self._solve(question)

    async def aforward(self, question: str) -> dspy.Prediction:
        return await asyncio.to_thread(self._solve, question)

    def _solve(self, question: str) -> dspy.Prediction:
        if not isinstance(question, str) or not question.strip():
            raise InputError(f"The question must be text, and not empty; got {question!r}.")
        if re.search("[\ud800-\udfff]", question):
            raise InputError("The question is not valid Unicode. Pass it as UTF-8.")
        gate, depth = self.gate, self.depth
        if gate and depth:
            gate.require_ready(question)
        with dspy.context(lm=dspy.settings.lm or self.active_lm()):
            attempts = [self._solve_afresh(question, GREEDY)]
            while gate and depth:
                decision = gate.check(question, attempts, partial(self._gate_sample, question))
                attempts[-1] = replace(attempts[-1], gate=decision)
                if decision.passed or len(attempts) > depth:
                    break
                attempts.append(self._retry(question, attempts))
        return conclude(attempts, depth)

    def _retry(self, question: str, attempts: Sequence[Attempt]) -> Attempt:
        """The attempt of layer `len(attempts)`. The gate has refused all of `attempts`."""
        raise NotImplementedError

    def _solve_afresh(self, question: str, draw: Draw) -> Attempt:
        return Attempt(self.solver.signature.instructions, "", (self._ask("solver", draw, question=question),))

    def _gate_sample(self, question: str, index: int) -> Attempt:
        return self._solve_afresh(question, Draw(SAMPLE_TEMPERATURE, f"gate-{index}"))

    def _ask(self, role: str, draw: Draw, **inputs: str) -> Step:
        # An exemplar made from this very question would hand the model its answer.
        asked = question_key(inputs["question"])
        demos = [demo for demo in self.exemplars(role) if question_key(demo.get("question", "")) != asked]
        return call(role, self.roles()[role], demos, draw, inputs)

    def roles(self) -> dict[str, dspy.Predict]:
        """The predictors that this program calls, by the names that program files and the tuner know them by."""
        return {"solver": self.solver}

    def named_predictors(self) -> list[tuple[str, dspy.Predict]]:
        """Only those in use, so that optimizers spend nothing on another style's."""
        in_use = {id(each) for each in self.roles().values()}
        return [(name, each) for name, each in super().named_predictors() if id(each) in in_use]

    def exemplars(self, role: str) -> list[Demo]:
        """The role's demos, worded for the gate that runs now."""
        worded = []
        for demo in self.roles()[role].demos:
            if self.gate and demo.get("feedback") in (WRONG, DOUBTED):
                if self.gate.feedback == WRONG and _keeps_an_answer(demo):
                    continue
                demo = {**demo, "feedback": self.gate.feedback}
            worded.append(demo)
        return worded

    def active_lm(self, required: bool = True) -> dspy.BaseLM:
        """The model that solves: the solver's own, the configured one, or the one that the program's file names."""
        lm = self.solver.lm or dspy.settings.lm or self._own_lm
        if lm is None and self._model is not None:
            lm = self._own_lm = self._model.open()
        if lm is None and required:
            raise no_model()
        return lm

    def changed(self, **settings: Any) -> Self:
        """A copy with other settings."""
        copy: Self = self.deepcopy()
        copy.settings.update(**settings)
        for role, original in self.roles().items():
            if original.lm is not None and role in copy.roles():
                copy.roles()[role].lm = original.lm
        return copy

    def pinned(self) -> Self:
        """A copy that remembers the model in use, and keeps the defaults that follow from it."""
        copy = self.changed()
        copy.settings.load_state(self.resolved_settings())
        copy._model, copy._own_lm = ModelSpec.of(self.active_lm()), self._own_lm
        return copy

    def at_depth(self, depth: int) -> Self:
        return self if depth == self.depth else self.changed(depth=depth)

    def prepared_for(self, problems: Iterable[dspy.Example]) -> Self:
        """This program, with the answers to `problems` in its gate if that is the oracle."""
        return self.changed(gate=self.gate.knowing(problems)) if isinstance(self.gate, Oracle) else self

    def resolved_settings(self) -> dict[str, Any]:
        """The settings as plain data, with defaults that depend on the model filled in."""
        return self.settings.dump_state()


def review_inputs(question: str, attempts: Sequence[Attempt]) -> dict[str, str]:
    """What a reflector is shown: final answers only, because a model that sees wrong reasoning repeats it."""
    answers = dict.fromkeys(attempt.answer or "no answer" for attempt in attempts)
    decision = attempts[-1].gate
    assert decision is not None
    return {"question": question, "earlier_answers": _ANSWER_SEPARATOR.join(answers), "feedback": decision.feedback}


def _keeps_an_answer(demo: Demo) -> bool:
    earlier = demo.get("earlier_answers", "").split(_ANSWER_SEPARATOR)
    return any(equivalent(answer, demo.get("answer", "")) for answer in earlier)


def require_strategy(program: object, purpose: str) -> None:
    if not isinstance(program, Strategy):
        raise InputError(
            f"{purpose} needs one of Reflectune's strategies, such as MAPS(); got a {type(program).__name__}. "
            "If your module holds one, pass that."
        )
