"""An exact check of the equations in a step of a solution. It calls no model, and is silent when in doubt."""

from .check import Slip, check_arithmetic, repaired

__all__ = ["Slip", "check_arithmetic", "repaired"]
