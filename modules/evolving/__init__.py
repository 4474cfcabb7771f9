"""The `evolve` strategy: NSGA-II over reasoning paths, with a long-term memory."""

from .strategy import Evolve, require_evolve

__all__ = ["Evolve", "require_evolve"]
