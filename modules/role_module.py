"""Which predictors a strategy calls, and which model each of its roles and layers runs on."""

import re
from collections.abc import Callable, Mapping
from typing import ClassVar

import dspy

from ..runtime.errors import InputError, no_model
from ..runtime.lm.model_spec import LayerModel, ModelBinding, ModelSpec
from . import layering
from .gates.basic import Gate, GateChoice
from .roles import roles_named, roles_of
from .strategy_settings import StrategySettings


class RoleModule(dspy.Module):
    """The part of `Strategy` that holds its roles and their models. It makes no call."""

    name: ClassVar[str]

    def __init__(self, settings: StrategySettings, solver: dspy.Predict, module: dspy.Module | None) -> None:
        super().__init__()
        self.settings, self.solver = settings, solver
        self._hold(module)

    def _hold(self, module: dspy.Module | None) -> None:
        """A module's predictors are attributes here too, since DSPy saves nothing of a module that it has compiled."""
        for role, each in ({} if module is None else roles_of(module)).items():
            setattr(self, role, each)
        self.module = module

    @property
    def binding(self) -> ModelBinding:
        return self.settings.binding

    @binding.setter
    def binding(self, binding: ModelBinding) -> None:
        self.settings.binding = binding

    @property
    def depth(self) -> int:
        """The most layers that run after the first attempt."""
        return int(self.settings.values.get("depth", 0))

    @depth.setter
    def depth(self, depth: int) -> None:
        self.settings.update(depth=depth)

    @property
    def has_layers(self) -> bool:
        return "depth" in self.settings.values

    @property
    def gate(self) -> Gate | None:
        return self.settings.values.get("gate")

    @gate.setter
    def gate(self, gate: GateChoice) -> None:
        self.settings.update(gate=gate)

    @property
    def can_stop(self) -> bool:
        """Whether it takes a stopping rule, and models for its layers."""
        raise NotImplementedError

    def roles(self) -> dict[str, dspy.Predict]:
        """The predictors that this program calls, by the names that program files and the tuner know them by."""
        return self.own_roles() | (self.gate.roles() if self.gate else {})

    def own_roles(self) -> dict[str, dspy.Predict]:
        """The roles that are not the gate's. A user's module stands in for those of the layers that give an answer."""
        layers = self._layer_roles()
        if self.module is None:
            return {"solver": self.solver, **layers}
        return roles_of(self.module) | {role: each for role, each in layers.items() if not self._is_run_by_module(each)}

    def _layer_roles(self) -> dict[str, dspy.Predict]:
        """By default, every other attribute that holds a predictor."""
        taken = ("solver", "module") if self.module is None else ("module", *roles_of(self.module))
        return {role: each for role, each in vars(self).items() if isinstance(each, dspy.Predict) and role not in taken}

    def _is_run_by_module(self, role: dspy.Predict) -> bool:
        return "solution" in role.signature.output_fields

    def named_predictors(self) -> list[tuple[str, dspy.Predict]]:
        """Only those in use, so that DSPy's optimizers spend nothing on another style's.

        A gate's are left out too: bootstrapping would make exemplars of its mistakes whenever the answer ended right.
        """
        in_use = {id(each) for each in self.own_roles().values()}
        return [(name, each) for name, each in super().named_predictors() if id(each) in in_use]

    def set_lm(self, lm: dspy.BaseLM, role: str | None = None) -> None:
        """Run every predictor on `lm`, or only those of one `role`, such as "reflector" or "verifier".

        As a role, "layer2" is every call of that layer and of those after it, and "samples" the gate's samples.
        """
        if role is not None and layering.is_place(role) and role not in self.roles():
            self.bind_layers(self.binding.layers | {role: LayerModel.of(lm)})
            return
        if role is None:
            self.bind_layers({})
        for name in self.roles() if role is None else roles_named(role, self.name, self.roles()):
            self.roles()[name].lm = lm

    def bind_layers(self, models: Mapping[str, LayerModel]) -> None:
        """Give these layers, and no others, models of their own."""
        if models and not self.can_stop:
            raise InputError(
                f"The {self.name} program has no layers that can run on other models. Use self-consistency, resample "
                "or maps."
            )
        self.binding.layers = dict(models)

    def layer_models(self) -> dict[str, LayerModel]:
        """The models of the layers that have their own, as far as the depth reaches."""
        return layering.in_use(self.binding.layers, self.depth)

    def _model_at(self, layer: int) -> LayerModel | None:
        return layering.model_at(self.binding.layers, layer)

    def main_lm(self) -> dspy.BaseLM | None:
        """The model of roles that have none: the configured one, the one that the file names, or the solver's."""
        if dspy.settings.lm is None and self.binding.opened is None and self.binding.main is not None:
            self.open_role_models(ModelSpec.open)  # First, since other threads go on once `opened` is set.
            self.binding.opened = self.binding.main.open()
        return dspy.settings.lm or self.binding.opened or self.solver.lm

    def require_main_lm(self) -> dspy.BaseLM:
        lm = self.main_lm()
        if lm is None:
            raise no_model()
        return lm

    def active_lm(self) -> dspy.BaseLM:
        """The model that solves: the first attempt's own, the solver's own, or else the main one."""
        main = self.require_main_lm()  # This comes first, since it may open the solver's model too.
        first = self._model_at(0)
        return first.opened() if first else self.solver.lm or main

    def role_lms(self) -> dict[str, dspy.BaseLM]:
        """Each role's own model, or else the main one; and the model of each layer that has its own."""
        main = self.require_main_lm()
        roles = self.roles() if self._model_at(0) is None else self.gate.roles() if self.gate else {}
        layers = {place: model.opened() for place, model in self.layer_models().items()}
        return {role: each.lm or main for role, each in roles.items()} | layers

    def open_role_models(self, opened: Callable[[ModelSpec], dspy.BaseLM]) -> None:
        """Give each role the model that the program's file names for it. A new perspective gets the first one's."""
        for role, each in self.roles().items():
            model = self.binding.roles.get(role) or self.binding.roles.get(re.sub(r"\d+$", "1", role))
            if each.lm is None and model is not None:
                each.lm = opened(model)
        for layer in self.layer_models().values():
            layer.lm = layer.lm or opened(layer.spec)
