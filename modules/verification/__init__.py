"""TextualVerifier (Situmorang et al., 2025): checking and repairing a solution step by step."""

from .gate import VerifierGate
from .strategy import Verifier
from .textual_verifier import TextualVerifier

__all__ = ["TextualVerifier", "Verifier", "VerifierGate"]
