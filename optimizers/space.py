"""What Optuna searches: for each role, how many harvested exemplars and which; and the depth."""

from dataclasses import dataclass
from typing import Any

import dspy
import optuna

from ..modules.strategy import Strategy
from ..signatures.exemplars import Exemplar
from .harvest import SOLVER

# A search of tens of trials cannot tell more candidates apart than this.
_POOL_SIZE = 12
_OPENING_EXEMPLARS = 2


@dataclass(frozen=True)
class Choice:
    """One role's exemplars: those that the program came with, unless `replace`, and then `picks` from the pool."""

    role: str
    picks: tuple[int, ...]
    replace: bool


@dataclass(frozen=True)
class Candidate:
    choices: tuple[Choice, ...]
    depth: int


class Space:
    def __init__(self, student: Strategy, pools: dict[str, list[Exemplar]], max_exemplars: int) -> None:
        self._student, self._max_exemplars = student, max_exemplars
        self._pools = {role: pool[:_POOL_SIZE] for role, pool in pools.items() if pool and max_exemplars}

    @property
    def is_empty(self) -> bool:
        return not self._pools

    def opening_params(self) -> list[dict[str, Any]]:
        """The untuned program; then, as the likeliest gain, the best of the harvest added to the reflecting roles."""
        depth = {"depth": self._student.depth}
        untuned = {**depth, **{f"{role}_count": 0 for role in self._pools}}
        added = dict(untuned)
        for role in [role for role in self._pools if role != SOLVER] or self._pools:
            count = min(self._most(role), _OPENING_EXEMPLARS)
            added |= {f"{role}_count": count, f"{role}_replace": False, **{f"{role}_{i}": i for i in range(count)}}
        return [untuned, added]

    def suggest(self, trial: optuna.Trial) -> Candidate:
        # Every depth up to the suggested one is scored, so 0 comes with each trial and is never worth one of its own.
        depth = trial.suggest_int("depth", min(1, self._student.depth), self._student.depth)
        choices = (self._suggest_choice(trial, role) for role in self._pools)
        return Candidate(tuple(choice for choice in choices if choice.picks), depth)

    def build(self, candidate: Candidate) -> Strategy:
        program = self._student.changed().at_depth(candidate.depth)
        for choice in candidate.choices:
            predictor = program.roles()[choice.role]
            picked = [dspy.Example(**self._pools[choice.role][index]) for index in choice.picks]
            predictor.demos = picked if choice.replace else [*predictor.demos, *picked]
        return program

    def _suggest_choice(self, trial: optuna.Trial, role: str) -> Choice:
        count = trial.suggest_int(f"{role}_count", 0, self._most(role))
        picks = distinct_picks(trial, role, count, len(self._pools[role]))
        has_own = bool(picks and self._student.roles()[role].demos)
        return Choice(role, picks, has_own and trial.suggest_categorical(f"{role}_replace", (False, True)))

    def _most(self, role: str) -> int:
        return min(self._max_exemplars, len(self._pools[role]))


def distinct_picks(trial: optuna.Trial, name: str, count: int, size: int) -> tuple[int, ...]:
    picks: list[int] = []
    for slot in range(count):
        index = trial.suggest_categorical(f"{name}_{slot}", range(size))
        while index in picks:  # Optuna wants the same choices in every trial, so a repeat moves on to the next.
            index = (index + 1) % size
        picks.append(index)
    return tuple(picks)
