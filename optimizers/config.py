"""A compile's settings, checked before anything is spent."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import dspy

from ..evaluation.runner import DEFAULT_CONCURRENCY
from ..metrics.dspy_metrics import Metric, answer_match
from ..metrics.yes_or_no import require_callable
from ..runtime.errors import InputError, require_count, unknown_name
from .calibration.calibrating import Abstention
from .costs import Cost

AUTO = "auto"
KEEPS = ("tuned", "voting", "best")


def optimizers_in(chain: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(map(str.strip, chain.split(",")) if isinstance(chain, str) else chain)


@dataclass(frozen=True)
class CompileConfig:
    """`ReflectionTuner` describes the fields. Each target checks those whose meaning depends on it."""

    optimizers: tuple[str, ...]
    trials: int = 8
    max_exemplars: int = 4
    tune_solver: bool = True
    teacher: dspy.BaseLM | None = None
    metric: Metric = answer_match
    cost: Cost = field(default_factory=lambda: Cost.named(None))
    keep: str = "tuned"
    seed: int = 0
    concurrency: int = DEFAULT_CONCURRENCY
    within: float | None = None
    layer_lms: Sequence[dspy.BaseLM] = ()
    abstention: Abstention | None = None

    def __post_init__(self) -> None:
        require_count("The number of trials", self.trials, minimum=1)
        require_count("The number of exemplars", self.max_exemplars)
        require_count("The seed", self.seed, maximum=2**32 - 1)
        require_count("The concurrency", self.concurrency, minimum=1)
        require_callable("The metric", self.metric, "example", "prediction")
        if self.keep not in KEEPS:
            raise unknown_name("program to keep", self.keep, KEEPS)
        if not isinstance(self.teacher, dspy.BaseLM | None):
            raise InputError(f'The teacher must be a model, such as LM("openai/gpt-4.1"); got {self.teacher!r}.')
        points = 0 if self.within is None else self.within
        if isinstance(points, bool) or not isinstance(points, int | float) or not 0 <= points <= 100:
            raise InputError(f"--within (within=) takes points of accuracy, from 0 to 100; got {self.within!r}.")
        if not (isinstance(self.layer_lms, list | tuple) and all(isinstance(lm, dspy.BaseLM) for lm in self.layer_lms)):
            raise InputError(
                f'layer_lms takes a list of models, such as [LM("openai/gpt-4.1")]; got {self.layer_lms!r}.'
            )

    @property
    def candidates(self) -> int:
        """How many each optimizer may try. One of its trials is the program that it starts from."""
        return self.trials - 1

    def require_optimizers_among(self, known: Sequence[str]) -> None:
        for name in self.optimizers or [""]:
            if name not in known:
                raise unknown_name("optimizer", name, known)
