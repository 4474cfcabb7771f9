"""Problems: generated ones, named benchmarks and users' files, and their splits."""

from typing import TYPE_CHECKING

from ..runtime.lazy import lazy_names

if TYPE_CHECKING:
    from .sources import load_problems

__all__ = ["load_problems"]
__getattr__ = lazy_names(__name__, {".sources": ("load_problems",)})
