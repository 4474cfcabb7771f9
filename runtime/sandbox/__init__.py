"""Running model-written code apart from this process, its files, its environment and the network."""

from .base import Limits, Run, Sandbox, SandboxError, Session
from .choice import find_sandbox

__all__ = ["Limits", "Run", "Sandbox", "SandboxError", "Session", "find_sandbox"]
