"""A generator that revises its solution under a teacher's criticism."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import dspy

from ...signatures.criticism import Revise, Teach, exemplars_for
from ..attempts import Attempt
from ..calling import in_layer
from ..gates.basic import GateChoice
from ..strategy import AnyTaskStrategy
from ..strategy_settings import optional_gate
from ..tasks import SameAnswer, Signature
from .criticism import CRITIQUE_TOKENS, approves, criticism_inputs


class Teacher(AnyTaskStrategy):
    """A teacher criticises the solution, and the generator revises it (after Praveen Kumar's "Reflection").

    Args:
        depth: The most rounds of criticism.
        gate: By default none runs: the rounds end when the teacher approves, and the last solution stands. With a
            gate, that decides.
        signature: Your own task, as a string or a class. Its outputs come back as their declared types.
        module: Your own module, as the solver.
        same_answer: Whether two predictions of your own task agree. By default their values are compared.
        zero_shot: Give the solver no exemplars.
    """

    name = "teacher"
    checks: ClassVar = {"gate": optional_gate}

    def __init__(
        self,
        depth: int = 3,
        gate: GateChoice | None = None,
        *,
        signature: str | Signature | None = None,
        module: dspy.Module | None = None,
        same_answer: SameAnswer | None = None,
        zero_shot: bool = False,
    ) -> None:
        super().__init__(signature, module, same_answer, zero_shot, depth=depth, gate=gate)
        self.teacher = self.task.predictor(Teach, exemplars_for(Teach))
        self.reviser = self.task.predictor(Revise, exemplars_for(Revise))

    def _retry(self, question: str, attempts: Sequence[Attempt]) -> Attempt:
        layer, last = len(attempts), attempts[-1]
        inputs = criticism_inputs(question, last)
        taught = self._ask("teacher", in_layer(layer, local_max_tokens=CRITIQUE_TOKENS), **inputs)
        approval = None if taught.cut_off else approves(taught.outputs["verdict"])
        taught = replace(taught, parsed=approval is not None)
        prompt, critique = self.teacher.signature.instructions, taught.outputs["critique"]
        if approval and last.answer and not self.gate:
            return Attempt(prompt, critique, (taught,), outcome=last.as_outcome(), is_final=True)
        revised = self._ask("reviser", in_layer(layer), question=question, attempt=inputs["attempt"], advice=critique)
        return Attempt(prompt, critique, (taught, revised))
