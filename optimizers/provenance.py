"""What every tuned program records of where it came from."""

from collections.abc import Iterable
from importlib.metadata import version

from ..data.problems import Problem, digests
from ..modules.strategy import Strategy


def versions() -> dict[str, str]:
    return {name: version(name) for name in ("reflectune", "dspy")}


def credit_of(student: Strategy) -> dict[str, object]:
    """The licence notice for `student`'s exemplars, which a program made from it may hold too."""
    return {key: value for key, value in student.provenance.items() if key == "credit"}


def tuned_on(student: Strategy, problems: Iterable[Problem]) -> str:
    """Digests of `problems`, and of those that informed `student` before."""
    return " ".join(sorted(student.tuned_on.union(*map(digests, problems))))
