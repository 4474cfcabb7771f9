"""A program's settings, in a form that DSPy's `save` and `load` keep."""

from typing import Any

from dspy.predict.parameter import Parameter

from ..runtime.errors import InputError, require_count, unknown_name
from .gates import Gate, Oracle, make_gate

STYLES = ("paper", "compact")


class Settings(Parameter):
    """DSPy saves only attributes that are Parameters, and finds those in nested modules too.

    A strategy has just the settings that it was created with, so none is accepted that would have no effect.
    """

    def __init__(self, strategy: str, **values: Any) -> None:
        self.strategy = strategy
        self.values = {name: _checked(name, value) for name, value in values.items()}

    def update(self, **changes: Any) -> None:
        for name in changes:
            if name not in self.values:
                raise InputError(f"The {self.strategy} program has no {name} to set. Leave it out, or use maps.")
        self.values.update({name: _checked(name, value) for name, value in changes.items()})

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        return {name: value.state() if isinstance(value, Gate) else value for name, value in self.values.items()}

    def load_state(self, state: dict[str, Any]) -> None:
        gate = self.values.get("gate")
        self.update(**state)
        if isinstance(gate, Oracle) and isinstance(self.values["gate"], Oracle):
            self.values["gate"] = gate  # Saved state has no answers, so keep those that the user supplied.

    def reset(self) -> None:
        """Optimizers reset what they are about to learn, which is not these."""


def _checked(name: str, value: Any) -> Any:
    if name == "gate":
        return make_gate(value)
    if name == "depth":
        require_count("The depth", value)
    elif name == "style" and value is not None and value not in STYLES:
        raise unknown_name("style", value, STYLES)
    elif name == "reuse_prompt" and not isinstance(value, bool):
        raise InputError(f"reuse_prompt must be true or false; got {value!r}.")
    return value
