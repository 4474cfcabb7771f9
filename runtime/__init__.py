"""Models, the embedded engine, the adapter, the ledger and worker processes."""

from typing import TYPE_CHECKING

from .errors import InputError, ModelError, ReflectuneError
from .lazy import lazy_names

if TYPE_CHECKING:
    from .adapter import MathAdapter
    from .lm import LM
    from .usage import Usage

__all__ = ["LM", "InputError", "MathAdapter", "ModelError", "ReflectuneError", "Usage"]
__getattr__ = lazy_names(__name__, {".adapter": ("MathAdapter",), ".lm": ("LM",), ".usage": ("Usage",)})
