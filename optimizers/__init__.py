"""Compiling and sweeping: exemplar harvesting and Optuna search."""

from .depth_sweep import Sweep, sweep
from .tuner import ReflectionTuner

__all__ = ["ReflectionTuner", "Sweep", "sweep"]
