"""Models, the embedded engine, the adapter, the ledger and worker processes."""

from typing import TYPE_CHECKING

from .errors import BudgetExceeded, InputError, JudgeError, ModelError, ReflectuneError
from .lazy import lazy_names

if TYPE_CHECKING:
    from .adapter import MathAdapter
    from .budget import Budget
    from .lm import LM
    from .usage import Usage

__all__ = [
    "LM",
    "Budget",
    "BudgetExceeded",
    "InputError",
    "JudgeError",
    "MathAdapter",
    "ModelError",
    "ReflectuneError",
    "Usage",
]
__getattr__ = lazy_names(
    __name__, {".adapter": ("MathAdapter",), ".budget": ("Budget",), ".lm": ("LM",), ".usage": ("Usage",)}
)
