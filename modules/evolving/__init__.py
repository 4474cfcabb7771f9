"""The `evolve` strategy: NSGA-II over reasoning paths, with a long-term memory."""

from .strategy import Evolve

__all__ = ["Evolve"]
