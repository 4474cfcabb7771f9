"""A user's module that holds strategies, seen as one strategy, so that it is compiled and swept like any other."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Self

import dspy

from ..data.fields import BOOKKEEPING, labelled, question_text, results_among
from ..runtime.budget.usage import collect_responses, usage_of
from ..runtime.errors import InputError, require_count
from ..runtime.lm.model_spec import LayerModel, ModelBinding
from ..runtime.streaming import in_thread
from ..signatures.solving import Solve
from .attempts import Attempt, Step, TypedOutputs, calls_in, conclude, standing_in, with_samples
from .containment import modules_in, substitute
from .strategy import WATCHERS, Strategy
from .strategy_settings import StrategySettings
from .tasks import MathTask
from .user_module import solver_role, steps_in


class Pipeline(Strategy):
    """Each strategy in the module is a part, and is known by its path, such as "extract" or "steps.0".

    Roles and settings have their part's path before them, as in "extract.reflector" and "extract.gate". A part runs at
    the lesser of its own setting "PATH.depth" and the pipeline's `depth`.
    """

    # What a part answers decides what the next one is asked, so a deep run does not hold a shallow one.
    nests = False

    def __init__(self, held: dspy.Module) -> None:
        parts = _parts_of(held)
        self.name = type(held).__name__  # type: ignore[misc]
        super().__init__(next(iter(parts.values())).solver)
        self.held, self.task = held, _task_of(held)
        self._given_parts = {id(part): path for path, part in parts.items()}
        values = _by_path({path: part.settings.values for path, part in parts.items()})
        depth = max(part.depth for part in parts.values())
        self.settings = StrategySettings(self.name, dict.fromkeys(values, _unchecked), depth=depth, **values)
        roles = _by_path({path: part.binding.roles for path, part in parts.items()})
        mains = [part.binding.main for part in parts.values()]
        self.binding = ModelBinding(mains[0] if all(main == mains[0] for main in mains) else None, roles)
        tuned_on = " ".join(sorted(set().union(*(part.tuned_on for part in parts.values()))))
        self.provenance = next(iter(parts.values())).provenance | ({"tuned_on": tuned_on} if tuned_on else {})

    @property
    def parts(self) -> dict[str, Strategy]:
        return _parts_of(self.held)

    @property
    def checks_attempts(self) -> bool:
        return any(part.checks_attempts for part in self.parts.values())

    @property
    def uses_oracle(self) -> bool:
        return any(part.uses_oracle for part in self.parts.values())

    def __repr__(self) -> str:
        parts = (f"{path}={part.name} at depth {part.depth}" for path, part in self.parts.items())
        return f"{self.name}({', '.join(parts)})"

    def forward(self, *values: Any, **inputs: Any) -> dspy.Prediction:
        """The module's prediction. Its one attempt holds the calls that every part made."""
        ended, trace = list[tuple[Strategy, dspy.Prediction]](), list[Any]()
        with collect_responses() as responses, dspy.context(trace=trace, **{WATCHERS: ended}):
            prediction = self.held(*values, **inputs)
        if not isinstance(prediction, dspy.Prediction):
            raise InputError(f"{self.name} must return a dspy.Prediction; it returned a {type(prediction).__name__}.")
        paths = {id(part): path for path, part in self.parts.items()}
        for path in (self._given_parts.get(id(part)) for part, _ in ended if id(part) not in paths):
            if path is not None:
                raise InputError(
                    f"A copy of this {self.name} still calls the original's {path}, so tuning it would change nothing. "
                    "Call it from a method, and not from a lambda or an inner function that __init__ keeps."
                )
        calls = tuple(step for part, made in ended if id(part) in paths for step in _calls_of(paths[id(part)], made))
        given = dict(zip(self.task.inputs, values, strict=False)) | inputs
        calls += tuple(steps_in(trace, self._other_predictors()))
        outputs = {name: value for name, value in prediction.items() if name not in BOOKKEEPING}
        texts = {"answer": labelled(results_among(outputs)), "solution": str(outputs.get("solution", ""))}
        typed, cut_off = TypedOutputs(outputs, prediction.get("failure", "")), bool(prediction.get("cut_off"))
        asked = {"question": question_text(given)}
        step = Step("solver", asked, texts, usage_of(responses), cut_off, typed=typed, exemplar={}, calls=calls)
        return conclude([Attempt("", "", (step,))], 0)

    async def aforward(self, *values: Any, **inputs: Any) -> dspy.Prediction:
        return await in_thread(partial(self.forward, *values, **inputs))

    def own_roles(self) -> dict[str, dspy.Predict]:
        return _by_path({path: part.roles() for path, part in self.parts.items()}) | self._other_predictors()

    def _other_predictors(self) -> dict[str, dspy.Predict]:
        """Those that are in no part run at every depth, as a solver does."""
        parts = self.parts
        taken, in_parts = (
            {id(each) for part in parts.values() for each in part.predictors()},
            tuple(map("{}.".format, parts)),
        )
        named = self.held.named_predictors()
        return {
            solver_role(name): each for name, each in named if id(each) not in taken and not name.startswith(in_parts)
        }

    def main_lm(self) -> dspy.BaseLM | None:
        return next(filter(None, (part.main_lm() for part in self.parts.values())), None)

    def exemplars(self, role: str) -> list[Any]:
        path, _, name = role.rpartition(".")
        return self.parts[path].exemplars(name) if path in self.parts else list(self.roles()[role].demos)

    def changed(self, **settings: Any) -> Self:
        changed = super().changed(**settings)
        for part in changed.parts.values():
            part.is_watched = True
        for name, value in changed.settings.values.items():
            path, _, setting = name.rpartition(".")
            if setting == "depth" and path:
                require_count(f"The depth of {path}", 0 if value is None else value)
                changed.parts[path].depth = changed.depth if value is None else min(value, changed.depth)
            elif path and name in settings:
                changed.parts[path].settings.update(**{setting: value})
        return changed

    def prepared_for(self, problems: Iterable[dspy.Example]) -> Self:
        """An oracle gate inside can only know the answer if its strategy is asked a problem's own question."""
        listed = list(problems)
        gates = {
            f"{path}.gate": part.prepared_for(listed).gate for path, part in self.parts.items() if part.uses_oracle
        }
        return self.changed(**gates) if gates else self

    def pinned(self) -> Self:
        """Each part remembers its own model."""
        pinned = self.changed()
        for part in pinned.parts.values():
            like = part.pinned()
            part.settings, part.binding = like.settings, like.binding
        return pinned

    def resolved_settings(self) -> dict[str, Any]:
        return {"depth": self.depth} | _by_path({path: part.resolved_settings() for path, part in self.parts.items()})

    def with_settings(self, resolved: Mapping[str, Any]) -> "Pipeline":
        """A copy with the `resolved_settings` of another pipeline of this module."""
        other = self.changed()
        given = {name.rpartition(".")[0] for name in resolved} - {""}
        if given != {path for path, part in other.parts.items() if part.resolved_settings()}:
            raise InputError(
                f"its pipeline has strategies at {', '.join(sorted(given))}, and this {self.name} has them at "
                f"{', '.join(other.parts)}. Pass the module that was compiled."
            )
        for name, value in resolved.items():
            if path := name.rpartition(".")[0]:
                other.parts[path].settings.load_state({name.rpartition(".")[2]: value})
        return Pipeline(other.held)

    def bind_parts(self) -> None:
        """Hand each part its share of the models that a file names."""
        for path, part in self.parts.items():
            roles = {name.removeprefix(f"{path}."): model for name, model in self.binding.roles.items()}
            part.binding = ModelBinding(self.binding.main, {name: roles[name] for name in roles if "." not in name})

    def bind_layers(self, models: Mapping[str, LayerModel]) -> None:
        """Each layer is named after its part, as in "extract.layer1"."""
        split = {name: name.rpartition(".") for name in models}
        for name in (name for name, (path, _, _) in split.items() if path not in self.parts):
            raise InputError(f"{name} is the layer of none of the strategies in {self.name}. Set it on one of them.")
        for path, part in self.parts.items():
            part.bind_layers({place: models[name] for name, (own, _, place) in split.items() if own == path})

    def layer_models(self) -> dict[str, LayerModel]:
        return _by_path({path: part.layer_models() for path, part in self.parts.items()})

    @property
    def layered(self) -> list[str]:
        """The paths of the parts that have a depth."""
        return [path for path, part in self.parts.items() if part.has_layers]

    def at_any_depth(self, paths: Iterable[str]) -> Self:
        """A copy in which these parts follow the pipeline's `depth`, however deep that is."""
        return self.changed(**{f"{path}.depth": None for path in paths})

    def with_parts(self, replacement: Callable[[Strategy], Strategy]) -> "Pipeline":
        """A copy in which each part that may have layers gives way to another strategy, which can go to any depth."""
        paths = [path for path in self.layered if self.settings.values[f"{path}.depth"] != 0]
        other = self.changed()
        substitutes = {id(other.parts[path]): replacement(other.parts[path]) for path in paths}
        for path, holder in modules_in(other.held, _may_hold_parts).items():
            if _may_hold_parts(path, holder):
                substitute(holder, substitutes)
        return Pipeline(other.held).at_any_depth(paths)

    def unwrapped(self) -> dspy.Module:
        """A copy of the user's module. Each part has the provenance, so that DSPy's state of the module keeps it."""
        held = self.changed().held
        for part in _parts_of(held).values():
            part.provenance, part.is_watched = self.provenance, False
        if not hasattr(type(held), "provenance"):
            held.provenance = self.provenance
        return held


def as_strategy(program: object, purpose: str = "This") -> Strategy:
    """`program` if it is a strategy, or else a pipeline around a copy of it."""
    if isinstance(program, Strategy):
        return program
    if not isinstance(program, dspy.Module) or not holds_strategies(program):
        raise InputError(
            f"{purpose} needs one of Reflectune's strategies, such as MAPS(), or a module that holds one; got a "
            f"{type(program).__name__}. To reflect on a module of your own, pass MAPS(module=your_module)."
        )
    return Pipeline(program).changed()


def holds_strategies(module: dspy.Module) -> bool:
    return bool(_parts_of(module))


def as_given(program: Strategy) -> dspy.Module:
    """What the user gets back: their own kind of module, if they gave one."""
    return program.unwrapped() if isinstance(program, Pipeline) else program


def held_by(program: dspy.Module) -> dspy.Module:
    """The module whose `forward` decides the inputs and outputs."""
    return program.held if isinstance(program, Pipeline) else program


def _by_path(by_part: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    return {f"{path}.{name}": value for path, values in by_part.items() for name, value in values.items()}


def _parts_of(held: dspy.Module) -> dict[str, Strategy]:
    return {path: each for path, each in modules_in(held, _may_hold_parts).items() if isinstance(each, Strategy)}


def _may_hold_parts(path: str, module: dspy.BaseModule) -> bool:
    """A module that DSPy has compiled is frozen, and is left out of the state of the module that holds it."""
    return not (isinstance(module, Strategy | dspy.Predict) or (path and getattr(module, "_compiled", False)))


def _task_of(held: dspy.Module) -> MathTask:
    """The parameters of `forward` are the inputs. As for any module, the default metric grades the output `answer`."""
    task = MathTask(Solve)
    parameters = list(inspect.signature(type(held).forward).parameters.values())[1:]
    named = tuple(each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY))
    task.inputs = named or task.inputs
    return task


def _calls_of(path: str, prediction: dspy.Prediction) -> Iterator[Step]:
    """A part's calls. Only those of the attempt that stood can make exemplars, since no other reached the result."""
    standing = standing_in(prediction)
    for attempt in with_samples(prediction.attempts):
        is_whole = attempt is standing and not attempt.cut_off and attempt.steps[-1].parsed
        for call in calls_in(attempt.steps):
            yield replace(
                call,
                role=f"{path}.{call.role}",
                exemplar=call.exemplar if is_whole and call.parsed and not call.cut_off else {},
            )


def _unchecked(name: str, value: Any) -> Any:
    """The part checks its own values."""
    return value
