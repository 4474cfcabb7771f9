"""Compiling and sweeping: exemplar harvesting, Optuna studies and DSPy's optimizers."""

from .judges.tuner import JudgeTuner
from .sweep_results import Sweep
from .sweeping import sweep
from .tuner import ReflectionTuner
from .verifier_tuner import VerifierTuner

__all__ = ["JudgeTuner", "ReflectionTuner", "Sweep", "VerifierTuner", "sweep"]
