"""Running a program over problems: records, statistics and MLflow logging."""

from typing import TYPE_CHECKING

from ..runtime.lazy import lazy_names

if TYPE_CHECKING:
    from .records import Evaluation, Record
    from .scoring import evaluate
    from .verifier_scoring import evaluate_verifier

__all__ = ["Evaluation", "Record", "evaluate", "evaluate_verifier"]
__getattr__ = lazy_names(
    __name__,
    {".records": ("Evaluation", "Record"), ".scoring": ("evaluate",), ".verifier_scoring": ("evaluate_verifier",)},
)
