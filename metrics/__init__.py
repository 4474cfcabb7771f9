"""The answer grader, and the DSPy metric functions that wrap it."""

from typing import TYPE_CHECKING

from ..runtime.lazy import lazy_names
from .grader import Verdict, grade

if TYPE_CHECKING:
    from .dspy_metrics import answer_feedback, answer_match
    from .judges.answers import AnswerAutoGrader
    from .judges.asking import TooLongError
    from .judges.proofs import ProofAutoGrader

__all__ = ["AnswerAutoGrader", "ProofAutoGrader", "TooLongError", "Verdict", "answer_feedback", "answer_match", "grade"]
__getattr__ = lazy_names(
    __name__,
    {
        ".dspy_metrics": ("answer_feedback", "answer_match"),
        ".judges.answers": ("AnswerAutoGrader",),
        ".judges.asking": ("TooLongError",),
        ".judges.proofs": ("ProofAutoGrader",),
    },
)
