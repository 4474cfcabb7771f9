"""Voting over independent chains of thought."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import dspy

from ..attempts import Attempt, Decision, as_counted, groups_of
from ..gates.stopping import Standing
from ..settings import switch
from ..strategy import AnyTaskStrategy
from ..tasks import SameAnswer, Signature

# `early_stop` ends a vote once the chance of an upset is no more than this.
SETTLED = 0.05


class SelfConsistency(AnyTaskStrategy):
    """Draw several chains of thought, and return the commonest answer (Wang et al., 2023).

    Args:
        depth: How many samples join the greedy first attempt in the vote. Equivalent answers count as one.
        early_stop: Stop once the leading answer is 95% likely to stay ahead (Aggarwal et al., 2023), which takes at
            least four votes.
        stop: A rule that ends the vote sooner, such as `{"lead": 2}`: once an answer is two votes ahead. A compile fits
            one that weighs what another sample may change against its cost.
        signature: Your own task, as a string or a class. Its outputs come back as their declared types.
        module: Your own module, as the solver.
        same_answer: Whether two predictions of your own task agree. By default their values are compared.
        zero_shot: Give the solver no exemplars.
        recalculate: Move a vote to the answer that its arithmetic gives, if another attempt reached that by itself.
        direct: On a task of your own, have the solver give the outputs alone, with no working before them.
    """

    name = "self-consistency"
    checks: ClassVar = {"early_stop": switch, "direct": switch}

    def __init__(
        self,
        depth: int = 4,
        *,
        early_stop: bool = False,
        stop: Mapping[str, Any] | None = None,
        signature: str | Signature | None = None,
        module: dspy.Module | None = None,
        same_answer: SameAnswer | None = None,
        zero_shot: bool = False,
        recalculate: bool = False,
        direct: bool = False,
    ) -> None:
        settings = {"depth": depth, "early_stop": early_stop, "recalculate": recalculate, "stop": stop}
        super().__init__(signature, module, same_answer, zero_shot, direct=direct, **settings)

    def _decide(self, question: str, attempts: Sequence[Attempt]) -> Decision:
        """The attempt that passes must itself give the leading answer, since it is the one that stands."""
        if not self.settings.values["early_stop"]:
            return Decision(passed=False)
        counted = as_counted(attempts)
        groups: list[list[int]] = [*groups_of(counted, question), [], []]
        leader, runner_up, *_ = sorted(groups, key=len, reverse=True)
        is_settled = Standing(len(leader), len(runner_up), len(counted), 0).upset <= SETTLED
        return Decision(passed=bool(is_settled) and len(attempts) - 1 in leader and counted[-1] is attempts[-1])
