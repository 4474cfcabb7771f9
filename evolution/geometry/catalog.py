"""The geometric tasks by name."""

from ...runtime.errors import InputError, unknown_name
from ..task import Task

_OPTIONS = {"sofa": (), "happy-ending": ("k", "n"), "packing": ("shape", "n")}
NAMES = tuple(_OPTIONS)


def make_task(name: str, *, shape: str | None = None, n: int | None = None, k: int | None = None) -> Task:
    """`happy-ending` defaults to k=6 and 2^(k-2) points, and `packing` to five squares."""
    if name not in NAMES:
        raise unknown_name("task", name, NAMES)
    for option, value in {"shape": shape, "n": n, "k": k}.items():
        if value is not None and option not in _OPTIONS[name]:
            owners = " and ".join(task for task in NAMES if option in _OPTIONS[task])
            raise InputError(f"The {name} task has no {option}, which belongs to {owners}. Leave it out.")

    # numpy and scipy load only once a task is wanted.
    if name == "sofa":
        from .sofa import Sofa

        return Sofa()
    if name == "happy-ending":
        from .happy_ending import HappyEnding

        return HappyEnding(6 if k is None else k, n)
    from .packing import Packing

    return Packing("square" if shape is None else shape, 5 if n is None else n)
