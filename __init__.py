"""Reflectune compiles math-reasoning programs for your model. Its names load on first use."""

from typing import TYPE_CHECKING

from .runtime.environment import turn_off_telemetry
from .runtime.lazy import lazy_names

turn_off_telemetry()

if TYPE_CHECKING:
    from .data import load_problems
    from .evaluation import evaluate
    from .metrics import Verdict, answer_feedback, answer_match, grade
    from .modules import MAPS, Agreement, Baseline, CoT, Oracle, Resample, SelfReflection, load, save
    from .optimizers import ReflectionTuner, sweep
    from .runtime import LM, InputError, MathAdapter, ModelError, ReflectuneError

__all__ = [
    "LM",
    "MAPS",
    "Agreement",
    "Baseline",
    "CoT",
    "InputError",
    "MathAdapter",
    "ModelError",
    "Oracle",
    "ReflectionTuner",
    "ReflectuneError",
    "Resample",
    "SelfReflection",
    "Verdict",
    "answer_feedback",
    "answer_match",
    "evaluate",
    "grade",
    "load",
    "load_problems",
    "save",
    "sweep",
]
__getattr__ = lazy_names(
    __name__,
    {
        ".data": ("load_problems",),
        ".evaluation": ("evaluate",),
        ".metrics": ("Verdict", "answer_feedback", "answer_match", "grade"),
        ".modules": ("MAPS", "Agreement", "Baseline", "CoT", "Oracle", "Resample", "SelfReflection", "load", "save"),
        ".optimizers": ("ReflectionTuner", "sweep"),
        ".runtime": ("LM", "InputError", "MathAdapter", "ModelError", "ReflectuneError"),
    },
)


def __dir__() -> list[str]:
    return __all__
