"""Solving by writing a program."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import dspy

from ...runtime.sandbox import find_sandbox
from ...signatures.program_exemplars import REPAIR_PROGRAM, WRITE_PROGRAM
from ...signatures.programming import RepairProgram, WriteProgram
from ..attempts import Attempt, Step
from ..calling import SAMPLE_TEMPERATURE, Draw, in_layer, predictor
from ..gates.basic import GateChoice
from ..programming import outcome_of, write_program
from ..strategy import Strategy
from ..strategy_settings import optional_gate


class ProgramStrategy(Strategy):
    """A strategy whose solver writes a program, and whose answers are what programs print."""

    checks: ClassVar = {"gate": optional_gate}

    def __init__(self, zero_shot: bool, **settings: Any) -> None:
        super().__init__(predictor(WriteProgram, () if zero_shot else WRITE_PROGRAM), **settings)

    def require_ready(self, question: str) -> None:
        find_sandbox()
        super().require_ready(question)

    def _solve_afresh(self, question: str, draw: Draw) -> Attempt:
        return self._attempt_from(self._write("solver", draw, question=question))

    def _write(self, role: str, draw: Draw, **inputs: str) -> Step:
        return write_program(role, self.roles()[role], draw, self.exemplars(role), **inputs)

    def _attempt_from(self, *steps: Step, reflection: str = "") -> Attempt:
        """Runs the program that the last of `steps` wrote."""
        prompt = self.roles()[steps[0].role].signature.instructions
        return Attempt(prompt, reflection, steps, outcome=outcome_of(steps[-1]))


class ProgramOfThought(ProgramStrategy):
    """Write a Python program, run it in the sandbox, and answer with its output (Chen et al., 2023).

    Args:
        depth: The most programs after the first. The published method has none.
        gate: With none, a layer runs only after a failed program, and is shown the failure. With one, an attempt that
            it refuses is written afresh.
        zero_shot: Give the solver no exemplars.
    """

    name = "pot"

    def __init__(self, depth: int = 0, gate: GateChoice | None = None, *, zero_shot: bool = False) -> None:
        super().__init__(zero_shot, depth=depth, gate=gate)
        self.reviser = predictor(RepairProgram, REPAIR_PROGRAM)

    def own_roles(self) -> dict[str, dspy.Predict]:
        return {"solver": self.solver} if self.gate else {"solver": self.solver, "reviser": self.reviser}

    def _attempt_from(self, *steps: Step, reflection: str = "") -> Attempt:
        attempt = super()._attempt_from(*steps, reflection=reflection)
        return replace(attempt, is_final=bool(attempt.answer))

    def _retry(self, question: str, attempts: Sequence[Attempt]) -> Attempt:
        if self.gate:
            return super()._retry(question, attempts)
        *earlier, failed = (attempt.solution for attempt in attempts)
        # Shown a failure for the second time, a greedy model would write the same repair.
        draw = in_layer(len(attempts), SAMPLE_TEMPERATURE if failed in earlier else 0.0)
        return self._attempt_from(self._write("reviser", draw, question=question, program=failed))
