"""The verifier as a program."""

from collections.abc import Sequence
from typing import Any, ClassVar

import dspy

from ...signatures.verification import AnswerFromVerified
from ...signatures.verification_exemplars import ANSWER_FROM_VERIFIED
from ..attempts import Attempt
from ..calling import in_layer
from ..feedback import feedback_on
from ..gates.basic import GateChoice
from ..strategy import AnyTaskStrategy
from ..strategy_settings import optional_gate
from ..tasks import SameAnswer, Signature
from ..verification.options import CHECKS, DEFAULT_PERSPECTIVES, DEFAULT_VERSION, Perspectives
from ..verification.textual_verifier import TextualVerifier, has_steps


class Verifier(AnyTaskStrategy):
    """Solve; then, in each layer, verify the last solution and answer from the verified text.

    Args:
        depth: The most layers.
        gate: With none, the program stops after a layer that found every step right.
        version: As for `TextualVerifier`, and so are `perspectives` and `arithmetic`.
        signature: Your own task, as a string or a class. Its outputs come back as their declared types.
        module: Your own module, as the solver.
        same_answer: Whether two predictions of your own task agree. By default their values are compared.
        zero_shot: Give the solver no exemplars.
    """

    name = "verifier"
    checks: ClassVar = {"gate": optional_gate, **CHECKS}

    def __init__(
        self,
        depth: int = 1,
        gate: GateChoice | None = None,
        version: int = DEFAULT_VERSION,
        perspectives: Perspectives = DEFAULT_PERSPECTIVES,
        *,
        arithmetic: bool = True,
        signature: str | Signature | None = None,
        module: dspy.Module | None = None,
        same_answer: SameAnswer | None = None,
        zero_shot: bool = False,
    ) -> None:
        options: dict[str, Any] = {"version": version, "perspectives": perspectives, "arithmetic": arithmetic}
        super().__init__(signature, module, same_answer, zero_shot, depth=depth, gate=gate, **options)
        self._verifier = TextualVerifier(**options)
        self.answerer = self.task.predictor(AnswerFromVerified, ANSWER_FROM_VERIFIED)

    @property
    def verifier(self) -> TextualVerifier:
        """The verifier that this program calls, under the program's present settings."""
        self._verifier.settings.update(**{name: self.settings.values[name] for name in CHECKS})
        return self._verifier

    def _layer_roles(self) -> dict[str, dspy.Predict]:
        return {**self.verifier.roles(), "answerer": self.answerer}

    def _retry(self, question: str, attempts: Sequence[Attempt]) -> Attempt:
        draw, prompt = in_layer(len(attempts)), self.answerer.signature.instructions
        # This program has no reflector, so it is the answerer that hears what a checker or an error said.
        feedback = feedback_on(attempts) or attempts[-1].failure
        inputs = {"question": question} | ({"feedback": feedback} if feedback else {})
        last = attempts[-1]
        # A user's outputs need not follow from any working, so they are checked with it.
        solution = f"{last.solution}\nAnswer: {last.answer}".strip() if last.typed and last.answer else last.solution
        if not has_steps(solution):
            return Attempt(prompt, "", (self._ask("answerer", draw, **inputs, checked_steps=""),))
        checked = self.verifier(question=question, solution=solution)
        answered = self._ask("answerer", draw, **inputs, checked_steps=checked.verified)
        is_final = checked.sound and bool(answered.outputs["answer"])
        attempt = Attempt(prompt, checked.verified, (*checked.calls, answered), is_final=is_final)
        if any(finding.slips for finding in checked.steps):
            return self._if_supported(question, len(attempts), attempt, attempts[-1].as_outcome())
        return attempt
