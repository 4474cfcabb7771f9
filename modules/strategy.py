"""What every strategy shares: a first attempt, then layers for as long as the gate refuses."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import dspy

from ..metrics.arithmetic.recalculation import recalculated
from ..metrics.yes_or_no import shown
from ..runtime.adapter import checking_answers
from ..runtime.errors import InputError
from ..runtime.lm.model_spec import LayerModel, ModelBinding, ModelSpec
from ..runtime.replay import is_replay
from ..runtime.streaming import in_thread
from ..signatures.exemplars import SOLVE
from ..signatures.solving import Solve
from . import layering
from .attempts import Attempt, Confidence, Decision, Outcome, Step, as_call, conclude, same_answer
from .calling import GREEDY, SAMPLE_TEMPERATURE, Demo, Draw, in_layer
from .confidence.calibration import Calibration, digest_of, model_identity
from .confidence.features import features_of
from .containment import copied
from .feedback import worded_for
from .gates.basic import Gate, NoGate, Oracle
from .gates.reward import Reward
from .gates.stopping import Standing, StoppingRule
from .replay.answering import counting_attempts, replaying
from .role_module import RoleModule
from .settings import Check
from .strategy_settings import StrategySettings
from .task_choice import require_task_in_place
from .tasks import MATH, SameAnswer, Signature, Task, task_for
from .user_module import run_module

# A DSPy setting. If it holds a list, each strategy adds itself and its prediction to that as it ends.
WATCHERS = "reflectune_watchers"


class Strategy(RoleModule):
    """A first attempt by the solver, then one more in each layer for as long as the gate refuses.

    A subclass gives its solver and settings, keeps its other predictors in attributes, and defines `_retry`. This
    class is internal. Users subclass `CustomStrategy`.
    """

    settings_type: ClassVar[type[StrategySettings]] = StrategySettings
    # How each setting is checked, other than a depth and a gate that must be there.
    checks: ClassVar[Mapping[str, Check]] = {}
    # Whether the attempts of a run hold what every shallower depth would have returned.
    nests: ClassVar[bool] = True
    writes_proofs: ClassVar[bool] = False
    # Whether it is a part of a pipeline that is being tuned, which must hear of each of its runs.
    is_watched = False

    def __new__(cls, *arguments: Any, **named: Any) -> Self:
        """Catches a task given in the wrong place, which would otherwise be a bare TypeError or a bad depth."""
        if arguments or named:
            require_task_in_place(cls, arguments, named)
        return super().__new__(cls)  # type: ignore[no-any-return]

    def __init__(
        self, solver: dspy.Predict, task: Task = MATH, module: dspy.Module | None = None, /, **settings: Any
    ) -> None:
        if "depth" in settings and self._has_plain_layers:
            settings.setdefault("stop", None)
        super().__init__(self.settings_type(self.name, self.checks, **settings), solver, module)
        self.task = task
        self._require_fit_for_task()

    def deepcopy(self) -> Self:
        try:
            return copied(self, lambda each: not isinstance(each, Strategy | dspy.Predict))
        except TypeError:  # A subclass holds something that cannot be copied, so DSPy copies each attribute apart.
            copy: Self = super().deepcopy()
            copy._hold(copy.module)
            return copy

    def load_state(self, state: dict[str, Any], *, allow_unsafe_lm_state: bool = False) -> None:
        """DSPy tells a module whether the user trusts a state's addresses, but not the module's settings."""
        if allow_unsafe_lm_state and (layers := state.get("settings", {}).get("layer_models")):
            self.binding.layers = layering.from_state(layers)
        super().load_state(state, allow_unsafe_lm_state=allow_unsafe_lm_state)

    def __repr__(self) -> str:
        """Like the call that would make it, with the number of each role's exemplars."""
        parts = []
        if self.module is not None:
            parts.append(f"module={type(self.module).__name__}")
        elif not self.task.is_math:
            parts.append(f"signature={shown(self.task.signature.signature, 80)}")
        for name, value in self.settings.values.items():
            value = value.name if isinstance(value, Gate) else value
            if isinstance(value, str | int | float | list) and value is not False:
                parts.append(f"{name}={shown(value, 40)}")
        parts += ["stop=..."] if self.settings.values.get("stop") else []
        parts += [f"{place}={model.spec.name}" for place, model in self.layer_models().items()]
        sizes = {role: len(self.exemplars(role)) for role in self.own_roles()}
        if counts := [f"{role} {size}" for role, size in sizes.items() if size]:
            parts.append(f"exemplars: {', '.join(counts)}")
        return as_call(type(self).__name__, parts)

    @property
    def provenance(self) -> dict[str, Any]:
        """Where a tuned program came from. It is kept with the settings, so that DSPy's own state has it too."""
        return self.settings.provenance

    @provenance.setter
    def provenance(self, provenance: dict[str, Any]) -> None:
        self.settings.provenance = provenance

    @property
    def _has_plain_layers(self) -> bool:
        return type(self)._attempts is Strategy._attempts and self.nests and not self.writes_proofs

    @property
    def can_stop(self) -> bool:
        return self._has_plain_layers and self.has_layers

    @property
    def is_direct(self) -> bool:
        """Whether the solver gives its outputs with no working. A user's own setting of that name is another."""
        return "direct" in self.checks and bool(self.settings.values["direct"])

    @property
    def can_be_direct(self) -> bool:
        """Whether the solver's working is our addition to the user's signature."""
        return self.module is None and not self.task.has_working

    @property
    def checks_attempts(self) -> bool:
        return self.gate is not None and not isinstance(self.gate, NoGate)

    @property
    def uses_oracle(self) -> bool:
        return self.gate is not None and self.gate.needs_key

    @property
    def tuned_on(self) -> set[str]:
        """Digests of the questions that informed this program's exemplars and depth."""
        return set(str(self.provenance.get("tuned_on", "")).split())

    def forward(self, *values: Any, **inputs: Any) -> dspy.Prediction:
        """Solves one problem. By default the one input is `question`, and the one output is `answer`.

        The prediction also has `solution`, `cut_off`, `attempts`, `corrections` and `usage`. If the outputs of a user's
        signature could not be read in any attempt, they are None, and `failure` says why.
        """
        return self._solve(self.task.question(*values, **inputs))

    async def aforward(self, *values: Any, **inputs: Any) -> dspy.Prediction:
        return await in_thread(partial(self._solve, self.task.question(*values, **inputs)))

    def _solve(self, question: str) -> dspy.Prediction:
        watchers = dspy.settings.get(WATCHERS)
        if self.is_watched and watchers is None:
            raise InputError(
                "A strategy was called in a thread that has none of DSPy's settings, so its calls would escape the "
                "budget and the figures. Use dspy.Parallel, or start the work with contextvars.copy_context().run."
            )
        self.require_ready(question)
        with dspy.context(lm=self.require_main_lm()), counting_attempts():
            prediction = conclude(self._attempts(question), self.depth)
            if self.settings.calibration:
                prediction["calibrated"] = self._confidence(prediction, self.settings.calibration)
        if watchers is not None:
            watchers.append((self, prediction))
        return prediction

    def calibrate(self, calibration: Calibration) -> None:
        """Gives predictions a confidence, for as long as the prompts, settings and models stay as they are now."""
        update = {"basis": self._basis(), "models": self._models()}
        self.settings.calibration = calibration.model_copy(update=update)

    def _confidence(self, prediction: dspy.Prediction, calibration: Calibration) -> Confidence:
        features = features_of(prediction, self.task.is_math)
        if calibration.basis == self._basis() and calibration.suits(self._models(), features):
            return calibration.confidence(features)
        return calibration.outdated()

    def _basis(self) -> str:
        return digest_of(
            self.resolved_settings(), {role: (each, self.exemplars(role)) for role, each in self.roles().items()}
        )

    def _models(self) -> dict[str, str]:
        return {place: model_identity(lm) for place, lm in self.role_lms().items()}

    def require_ready(self, question: str) -> None:
        """Raise if `question` cannot be seen through. Called before anything is spent on it."""
        self._require_fit_for_task()
        if self.gate and self.depth:
            self.gate.require_ready(question)

    def _require_fit_for_task(self) -> None:
        if self.is_direct and not self.can_be_direct:
            raise InputError(
                "direct drops the working that the solver adds to a signature of your own, and this program has no "
                "such working: it is for mathematics, runs a module, or declares its working. Leave direct out."
            )
        if self.task.is_math:
            return
        if self.gate and self.gate.needs_math:
            what = f"The {self.gate.name} gate"
        elif self.settings.values.get("recalculate"):
            what = "recalculate"
        else:
            return
        raise InputError(f"{what} is for the built-in math task. Leave it out, or leave out signature and module.")

    def _attempts(self, question: str) -> list[Attempt]:
        attempts = [self._made_on(self._model_at(0), question, partial(self._solve_afresh, question, GREEDY))]
        while self.depth and not self._ends(attempts, self._decide(question, attempts)):
            model = self._model_at(len(attempts))
            attempts.append(self._made_on(model, question, partial(self._retry, question, attempts)))
        return attempts

    def cut_short(self, recorded: Sequence[Attempt]) -> list[Attempt]:
        """The attempts that this program would make, given those of a run that stopped no earlier. It calls nothing."""
        attempts: list[Attempt] = []
        for attempt in recorded:
            attempts.append(attempt)
            decision = attempt.gate if self.gate else self._decide(attempt.question, attempts)
            if self._ends(attempts, decision):
                break
        return attempts

    def _ends(self, attempts: list[Attempt], decision: Decision | None) -> bool:
        """Notes `decision` on the last attempt, and says whether no layer follows."""
        if decision and self.binding.layers:
            decision = layering.with_ties_broken(decision, attempts)
        attempts[-1] = replace(attempts[-1], gate=decision)
        if (decision.passed if decision else attempts[-1].is_final) or len(attempts) > self.depth:
            return True
        rule = self.settings.values.get("stop") if self.can_stop else None
        return bool(rule and StoppingRule.model_validate(rule).stops(Standing.of(attempts)))

    def _made_on(self, model: LayerModel | None, question: str, make: Callable[[], Attempt]) -> Attempt:
        with layering.running_on(model):
            attempt = self._recalculated(question, make())
        return replace(attempt, model=model.spec.label) if model else attempt

    def _recalculated(self, question: str, attempt: Attempt) -> Attempt:
        """`attempt`, with a note of the answer that exact arithmetic gives, if that is another."""
        if not (self.settings.values.get("recalculate") and attempt.answer):
            return attempt
        solution, answer = recalculated(question, attempt.solution, attempt.answer)
        if answer == attempt.answer:
            return attempt
        return replace(attempt, recalculation=Outcome(answer, solution, attempt.cut_off))

    def _if_supported(self, question: str, layer: int, mended: Attempt, written: Outcome) -> Attempt:
        """`mended` follows from equations that the arithmetic check rewrote, and the model had `written` before.

        The check cannot tell a slip from loose notation, so another answer stands only if a fresh attempt reaches it.
        """
        if not (written.answer and mended.answer) or same_answer(written, mended, question):
            return mended
        fresh = self._solve_afresh(question, Draw(SAMPLE_TEMPERATURE, f"support-{layer}"))
        steps = (*mended.steps[:-1], *fresh.steps, mended.steps[-1])
        if same_answer(fresh, mended, question):
            return replace(mended, steps=steps, corrected_from=written.answer)
        suspicion = Outcome(mended.answer, mended.solution, mended.cut_off) if self.task.is_math else None
        return replace(mended, steps=steps, outcome=written, recalculation=suspicion)

    def _decide(self, question: str, attempts: Sequence[Attempt]) -> Decision | None:
        if self.gate is None:
            return None
        if attempts[-1].failure:  # There is nothing for a gate to check, and the error says what to mend.
            return Decision(False, attempts[-1].failure)
        return self.gate.check(question, attempts, partial(self._gate_sample, question))

    def _retry(self, question: str, attempts: Sequence[Attempt]) -> Attempt:
        """Makes the attempt of layer `len(attempts)`, by default as a sample that sees no earlier one.

        The gate, if there is one, has refused all of `attempts`.
        """
        turn = len(attempts)
        if model := self._model_at(turn):  # Each model draws as it would alone, so programs that mix them share calls.
            # A layer that names no model may have run on this one.
            turn = sum(each is None or each.spec == model.spec for each in map(self._model_at, range(turn)))
        return self._solve_afresh(question, in_layer(turn, SAMPLE_TEMPERATURE) if turn else GREEDY)

    def _solve_afresh(self, question: str, draw: Draw) -> Attempt:
        step, model = self._ask("solver", draw, question=question), layering.lm_now(self.solver.lm).model
        return Attempt(self.solver.signature.instructions, "", (step,), model=model if is_replay(model) else "")

    def _gate_sample(self, question: str, index: int) -> Attempt:
        model = self.binding.layers.get(layering.SAMPLES) or self._model_at(0)
        draw = Draw(SAMPLE_TEMPERATURE, f"gate-{index}")
        return self._made_on(model, question, partial(self._solve_afresh, question, draw))

    def _ask(self, role: str, draw: Draw, **inputs: str) -> Step:
        """Calls a role. Under a user's module, one that would give the answer runs that module in its place."""
        if self.module is not None and (role == "solver" or role not in self.roles()):
            return run_module(self.module, role, draw, inputs)
        predictor = self.roles()[role]
        draw = replace(draw, direct=True) if role == "solver" and self.is_direct else draw
        with replaying(role, predictor, self.task, inputs), checking_answers(isinstance(self.gate, Reward)):
            return self.task.call(role, predictor, draw, inputs, self.exemplars(role))

    def task_options(self) -> dict[str, Any]:
        """The keywords that give another strategy this one's task, with a copy of its module."""
        if self.task.is_math:
            return {}
        module = self.changed().module
        return {"signature": self.task.signature, "module": module, "same_answer": self.task.same_answer}

    def make_zero_shot(self) -> None:
        self.solver.demos = []

    def exemplars(self, role: str) -> list[Demo]:
        """The role's demos, worded for the gate that runs now."""
        demos = filter(self.task.suits, self.roles()[role].demos)
        return worded_for(self.gate.feedback, demos) if self.gate else list(demos)

    def changed(self, **settings: Any) -> Self:
        """A copy with other settings."""
        copy: Self = self.deepcopy()
        copy.settings.update(**settings)
        for role, original in self.roles().items():
            if original.lm is not None and role in copy.roles():
                copy.roles()[role].lm = original.lm
        return copy

    def pinned(self) -> Self:
        """A copy that remembers the model in use, and keeps the defaults that follow from it. It has no calibration."""
        model = ModelSpec.of(self.require_main_lm())
        copy = self.changed()
        kept = {"provenance": copy.provenance, "layer_models": layering.as_state(copy.binding.layers)}
        copy.settings.load_state(self.resolved_settings() | kept)
        copy.binding = ModelBinding(model, opened=self.binding.opened, layers=copy.binding.layers)
        return copy

    def at_depth(self, depth: int) -> Self:
        return self if depth == self.depth else self.changed(depth=depth)

    def prepared_for(self, problems: Iterable[dspy.Example]) -> Self:
        """This program, with the answers to `problems` in its gate if that is the oracle."""
        return self.changed(gate=self.gate.knowing(problems)) if isinstance(self.gate, Oracle) else self

    def resolved_settings(self) -> dict[str, Any]:
        """The settings as plain data, with defaults that depend on the model filled in.

        `recalculate` is left out when off, as it is in the program files and the names of studies that are stored.
        """
        return {name: value for name, value in self.settings.as_data().items() if value or name != "recalculate"}


class AnyTaskStrategy(Strategy):
    """A strategy that takes any signature. Its solver is a chain of thought, or the user's module."""

    def __init__(
        self,
        signature: str | Signature | None,
        module: dspy.Module | None,
        same_answer: SameAnswer | None,
        zero_shot: bool,
        /,
        **settings: Any,
    ) -> None:
        task = task_for(signature, module, same_answer)
        super().__init__(task.predictor(Solve, () if zero_shot else SOLVE), task, module, **settings)
