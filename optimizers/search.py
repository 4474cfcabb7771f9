"""The Optuna study over exemplars and depth."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import optuna

from ..evaluation.records import Evaluation
from ..modules.strategy import Strategy
from .ranking import rank
from .space import Candidate, Choice, Space

# The sampler repeats itself in a small space. A repeat costs nothing, but the search must end.
_ASKS_PER_TRIAL = 10
_RANDOM_TRIALS = 5


@dataclass(frozen=True)
class Trial:
    """One pass over the validation problems, scored at every depth up to its own. Number 0 is the untuned program."""

    number: int
    candidate: Candidate
    deepest: Strategy
    by_depth: dict[int, Evaluation]

    @property
    def depth(self) -> int:
        return min(self.by_depth, key=lambda depth: rank(self.by_depth[depth]))

    @property
    def result(self) -> Evaluation:
        return self.by_depth[self.depth]

    @property
    def program(self) -> Strategy:
        return self.deepest.at_depth(self.depth)


def search(space: Space, trials: int, seed: int, run_trial: Callable[[int, Candidate], Trial]) -> list[Trial]:
    """Up to `trials` trials, the untuned program first; fewer if the space runs out."""
    with _quiet_optuna():
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
        study = optuna.create_study(direction="maximize", sampler=sampler)
    for params in space.opening_params():
        study.enqueue_trial(params)

    done: list[Trial] = []
    known: dict[tuple[tuple[Choice, ...], int], Evaluation] = {}
    for _ in range(1 if space.is_empty else trials * _ASKS_PER_TRIAL):
        asked = study.ask()
        candidate = space.suggest(asked)
        if (candidate.choices, candidate.depth) not in known:
            done.append(run_trial(len(done), candidate))
            known |= {(candidate.choices, depth): result for depth, result in done[-1].by_depth.items()}
        with _quiet_optuna():
            study.tell(asked, known[candidate.choices, candidate.depth].accuracy)
        if len(done) == trials:
            break
    return done


@contextmanager
def _quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(logging.WARNING)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)
