"""A strategy's settings, and what DSPy's state holds with them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..runtime.lm.model_spec import ModelBinding
from . import layering
from .confidence.calibration import Calibration
from .gates.basic import Gate
from .gates.registry import make_gate
from .gates.reward import Reward
from .gates.stopping import optional_rule
from .settings import Check, Settings, count, switch

_OFF = {"stop": None, "direct": False}


def optional_gate(name: str, value: Any) -> Gate | None:
    """Checks the gate of a strategy that also knows by itself when to stop."""
    return None if value is None else make_gate(value)


class StrategySettings(Settings):
    """A strategy's settings. If one is a gate, its predictors are saved with it.

    The provenance and the models are kept here too, so that DSPy's own state can hold them.
    """

    def __init__(self, owner: str, checks: Mapping[str, Check], **values: Any) -> None:
        usual = {"depth": count("The depth"), "gate": lambda _, gate: make_gate(gate), "recalculate": switch}
        super().__init__(owner, {**usual, "stop": optional_rule, **checks}, **values)
        self.provenance: dict[str, Any] = {}
        self.calibration: Calibration | None = None
        self.binding = ModelBinding()

    def as_data(self) -> dict[str, Any]:
        """A setting that earlier releases did not store is left out where it is off."""
        off = list(_OFF.items())
        values = {name: each for name, each in self.values.items() if (name.rpartition(".")[2], each) not in off}
        return {name: value.state() if isinstance(value, Gate) else value for name, value in values.items()}

    def dump_state(self, json_mode: bool = True) -> dict[str, Any]:
        """A gate's predictors go here too, since they come and go with the gate and DSPy expects a fixed set.

        Their models do not: DSPy would not tell `load_state` whether the user trusts the file with one. The
        layers' models do, and one at an address that the program does not already have is refused on loading.
        """
        gate = self.values.get("gate")
        roles = {role: each.dump_state(json_mode) | {"lm": None} for role, each in gate.roles().items()} if gate else {}
        layers = layering.as_state(self.binding.layers)
        extras = {"gate_roles": roles, "provenance": self.provenance, "layer_models": layers}
        extras["calibration"] = self.calibration.model_dump(mode="json") if self.calibration else {}
        return self.as_data() | {name: value for name, value in extras.items() if value}

    def load_state(self, state: dict[str, Any]) -> None:
        extras = ("gate_roles", "provenance", "layer_models", "calibration")
        changes = {name: value for name, value in state.items() if name not in extras}
        if "depth" in state:  # It is a whole state, so what it leaves out is off.
            changes = {name: off for name, off in _OFF.items() if self.values.get(name)} | changes
            if state.get("layer_models", {}) != layering.as_state(self.binding.layers):
                self.binding.layers = layering.from_untrusted_state(state.get("layer_models", {}), self.binding.layers)
        self.provenance = dict(state.get("provenance", {}))
        self.calibration = Calibration.model_validate(state["calibration"]) if "calibration" in state else None
        gate = self.values.get("gate")
        saved_gate = changes.get("gate")
        if isinstance(gate, Reward) and isinstance(saved_gate, dict) and saved_gate.get("name") == gate.name:
            changes["gate"] = replace(gate, threshold=saved_gate["threshold"])
        if gate and changes.get("gate") == gate.state():
            del changes["gate"]  # It holds what saved state lacks: the oracle's answers, or a user's function.
        self.update(**changes)
        for role, saved in state.get("gate_roles", {}).items():
            loaded = self.values["gate"].roles()[role]
            lm = loaded.lm
            loaded.load_state(saved | {"lm": None})
            loaded.lm = lm
