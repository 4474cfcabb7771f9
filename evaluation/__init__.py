"""Running a program over problems: records, statistics and MLflow logging."""

from typing import TYPE_CHECKING

from ..runtime.lazy import lazy_names

if TYPE_CHECKING:
    from .estimate import Estimate, estimate_pass
    from .judge_scoring import evaluate_judge
    from .records import Evaluation, Record
    from .scoring import evaluate
    from .task_search import evolve_task
    from .traces import trace
    from .verifier_scoring import evaluate_verifier

__all__ = [
    "Estimate",
    "Evaluation",
    "Record",
    "estimate_pass",
    "evaluate",
    "evaluate_judge",
    "evaluate_verifier",
    "evolve_task",
    "trace",
]
__getattr__ = lazy_names(
    __name__,
    {
        ".estimate": ("Estimate", "estimate_pass"),
        ".judge_scoring": ("evaluate_judge",),
        ".records": ("Evaluation", "Record"),
        ".scoring": ("evaluate",),
        ".task_search": ("evolve_task",),
        ".traces": ("trace",),
        ".verifier_scoring": ("evaluate_verifier",),
    },
)
