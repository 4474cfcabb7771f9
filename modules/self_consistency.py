"""Voting over independent chains of thought."""

from collections.abc import Sequence
from typing import ClassVar

from .attempts import Attempt, Decision, groups_of
from .calling import SAMPLE_TEMPERATURE, in_layer
from .settings import switch
from .strategy import Strategy, worked_solver

_CONFIDENCE = 0.95


class SelfConsistency(Strategy):
    """Draw several chains of thought, and return the commonest answer (Wang et al., 2023).

    Args:
        depth: How many samples join the greedy first attempt in the vote. Equivalent answers count as one.
        early_stop: Stop once the leading answer is 95% likely to stay ahead (Aggarwal et al., 2023), which takes at
            least four votes.
        zero_shot: Give the solver no exemplars.
        recalculate: Correct each solution's arithmetic slips, and carry the corrections through to its answer.
    """

    name = "self-consistency"
    checks: ClassVar = {"early_stop": switch}

    def __init__(
        self, depth: int = 4, *, early_stop: bool = False, zero_shot: bool = False, recalculate: bool = False
    ) -> None:
        super().__init__(worked_solver(zero_shot), depth=depth, early_stop=early_stop, recalculate=recalculate)

    def _retry(self, question: str, attempts: Sequence[Attempt]) -> Attempt:
        return self._solve_afresh(question, in_layer(len(attempts), SAMPLE_TEMPERATURE))

    def _decide(self, question: str, attempts: Sequence[Attempt]) -> Decision:
        """Only a vote for the leader can settle it, so the attempt that passes has the leading answer."""
        if not self.settings.values["early_stop"]:
            return Decision(passed=False)
        from scipy.special import betainc

        leader, runner_up, *_ = *sorted(map(len, groups_of(attempts, question)), reverse=True), 0, 0
        return Decision(passed=bool(1 - betainc(leader + 1, runner_up + 1, 0.5) >= _CONFIDENCE))
