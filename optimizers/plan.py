"""A compile's settings, checked before anything is spent."""

from collections.abc import Sequence
from dataclasses import dataclass

import dspy

from ..evaluation.runner import Runner
from ..runtime.errors import InputError, require_count, unknown_name
from . import scorer_search, search, stock
from .costs import Cost

PROMPT_OPTIMIZERS = (search.NAME, *stock.NAMES)
OPTIMIZERS = (*PROMPT_OPTIMIZERS, scorer_search.NAME)
KEEPS = ("tuned", "voting", "best")


def optimizers_in(chain: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(map(str.strip, chain.split(",")) if isinstance(chain, str) else chain)


@dataclass(frozen=True)
class Plan:
    """`ReflectionTuner` describes the fields."""

    runner: Runner
    optimizers: tuple[str, ...]
    trials: int
    max_exemplars: int
    tune_solver: bool
    teacher: dspy.BaseLM | None
    cost: Cost
    keep: str
    seed: int

    def __post_init__(self) -> None:
        require_count("The number of trials", self.trials, minimum=1)
        require_count("The number of exemplars", self.max_exemplars)
        require_count("The seed", self.seed, maximum=2**32 - 1)
        for name in self.optimizers or [""]:
            if name not in OPTIMIZERS:
                raise unknown_name("optimizer", name, OPTIMIZERS)
        if self.keep not in KEEPS:
            raise unknown_name("program to keep", self.keep, KEEPS)
        if not isinstance(self.teacher, dspy.BaseLM | None):
            raise InputError(f'The teacher must be a model, such as LM("openai/gpt-4.1"); got {self.teacher!r}.')
        if self.trials == 1 and set(self.optimizers) != {search.NAME}:
            raise InputError("One trial is the untuned program alone, which leaves this optimizer none. Allow more.")

    @property
    def brief(self) -> stock.Brief:
        return stock.Brief(
            self.runner.metric,
            self.trials - 1,
            self.max_exemplars,
            self.tune_solver,
            self.seed,
            self.runner.concurrency,
            self.teacher,
        )
