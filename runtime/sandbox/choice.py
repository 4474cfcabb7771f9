"""Which sandbox runs a model's code."""

import os
import threading
from functools import cache

from ..errors import unknown_name
from .base import Sandbox, SandboxError
from .bubblewrap import Bubblewrap
from .monty import Monty

_VARIABLE = "REFLECTUNE_SANDBOX"
# In order of preference.
_KINDS: dict[str, type[Sandbox]] = {kind.name: kind for kind in (Bubblewrap, Monty)}
_REMEDIES = {
    Bubblewrap.name: "On Linux, install the bubblewrap package and allow it user namespaces.",
    Monty.name: "Reinstall the pydantic-monty package.",
}
_probing = threading.Lock()


def find_sandbox() -> Sandbox:
    """The sandbox that `REFLECTUNE_SANDBOX` names, or by default the best that works. Code never runs without one."""
    choice = os.environ.get(_VARIABLE) or "auto"
    if choice != "auto" and choice not in _KINDS:
        raise unknown_name(_VARIABLE, choice, ["auto", *_KINDS])
    faults = []
    for name in _KINDS if choice == "auto" else [choice]:
        with _probing:
            found = _probe(name)
        if isinstance(found, Sandbox):
            return found
        faults.append(f"{name} does not work: {found.rstrip('.')}. {_REMEDIES[name]}")
    if choice != "auto":
        faults.append(f"Or unset {_VARIABLE}, to use whichever sandbox works.")
    raise SandboxError(" ".join(["A model's code runs only in a sandbox.", *faults]))


@cache
def _probe(name: str) -> Sandbox | str:
    """The sandbox, or why it does not work. Being installed is not enough: containers often forbid namespaces."""
    try:
        sandbox = _KINDS[name]()
        return sandbox.run(sandbox.probe).failure or sandbox
    except SandboxError as error:
        return str(error)
