"""NSGA-II, its long-term memory, and the search over candidates for a task with an evaluator."""

from typing import TYPE_CHECKING

from ..runtime.lazy import lazy_names

if TYPE_CHECKING:
    from .custom import CustomTask
    from .geometry.catalog import make_task

__all__ = ["CustomTask", "make_task"]
__getattr__ = lazy_names(__name__, {".custom": ("CustomTask",), ".geometry.catalog": ("make_task",)})
