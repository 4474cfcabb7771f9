"""Comparisons between programs, and what they allow one to say."""

from typing import TYPE_CHECKING

from ..runtime.lazy import lazy_names

if TYPE_CHECKING:
    from .comparison import Comparison, compare
    from .rank_file import rank_table
    from .ranks import rank_test
    from .report import write_report
    from .studies.running import estimate_study, run_study
    from .variants.making import robustify

__all__ = [
    "Comparison",
    "compare",
    "estimate_study",
    "rank_table",
    "rank_test",
    "robustify",
    "run_study",
    "write_report",
]
__getattr__ = lazy_names(
    __name__,
    {
        ".comparison": ("Comparison", "compare"),
        ".rank_file": ("rank_table",),
        ".ranks": ("rank_test",),
        ".report": ("write_report",),
        ".studies.running": ("estimate_study", "run_study"),
        ".variants.making": ("robustify",),
    },
)
