"""Retrying without reflection."""

from typing import ClassVar

import dspy

from ..gates.basic import GateChoice
from ..settings import switch
from ..strategy import AnyTaskStrategy
from ..tasks import SameAnswer, Signature


class Resample(AnyTaskStrategy):
    """While the gate refuses, draw another chain of thought that sees no earlier answer.

    This is the control for reflection: what it gains under a gate comes from the gate and from chance alone. Its
    settings are those of `MAPS` that concern the solver and the gate.
    """

    name = "resample"
    checks: ClassVar = {"direct": switch}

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
        direct: bool = False,
    ) -> None:
        options = {"recalculate": recalculate, "direct": direct}
        super().__init__(signature, module, same_answer, zero_shot, depth=depth, gate=gate, **options)
