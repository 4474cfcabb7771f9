"""Strategies as DSPy modules, their gates, and program files."""

from .attempts import Attempt
from .gates import Agreement, Oracle
from .maps import MAPS
from .program_file import load, save
from .resample import Resample
from .self_reflection import SelfReflection
from .single_pass import Baseline, CoT

__all__ = ["MAPS", "Agreement", "Attempt", "Baseline", "CoT", "Oracle", "Resample", "SelfReflection", "load", "save"]
