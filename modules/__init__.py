"""Strategies as DSPy modules, their gates, and program files."""

from .attempts import Attempt
from .custom_strategy import CustomStrategy
from .evolving import Evolve
from .gates import Agreement, Oracle
from .maps import MAPS
from .multi_agent import MultiAgent
from .program_file import load, save
from .program_gate import ProgramGate
from .program_of_thought import ProgramOfThought
from .prover import Prover
from .reflexion import Reflexion
from .resample import Resample
from .scorer_gate import Scorer
from .self_consistency import SelfConsistency
from .self_reflection import SelfReflection
from .single_pass import Baseline, CoT
from .teacher import Teacher
from .text_grad import TextGrad
from .verification import TextualVerifier, Verifier, VerifierGate

__all__ = [
    "MAPS",
    "Agreement",
    "Attempt",
    "Baseline",
    "CoT",
    "CustomStrategy",
    "Evolve",
    "MultiAgent",
    "Oracle",
    "ProgramGate",
    "ProgramOfThought",
    "Prover",
    "Reflexion",
    "Resample",
    "Scorer",
    "SelfConsistency",
    "SelfReflection",
    "Teacher",
    "TextGrad",
    "TextualVerifier",
    "Verifier",
    "VerifierGate",
    "load",
    "save",
]
