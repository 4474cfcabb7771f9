"""Running a user's own module as the solver. In a layer it runs again, and is shown the layer's notes."""

from collections.abc import Mapping, Sequence
from typing import Any

import dspy

from ..data.fields import BOOKKEEPING, WORKING, as_text
from ..runtime.adapter import MathAdapter, has_native_fields, reading_verbatim
from ..runtime.budget.usage import Usage, collect_responses, usage_of
from ..runtime.errors import InputError
from ..runtime.labelled_fields import as_labelled, is_text, read_texts, read_value
from ..runtime.lm import faults
from ..runtime.lm.thinking import default_temperature
from ..signatures.own_tasks import HINTED, RAN_OUT
from .attempts import Step
from .calling import Draw, config_of
from .layering import lm_now
from .roles import roles_of
from .roles import solver_role as solver_role
from .tasks import Task, inputs_in, is_about, task_of


def run_module(module: dspy.Module, role: str, draw: Draw, inputs: Mapping[str, str]) -> Step:
    """Runs `module` on `inputs["question"]`, as one step of `role`. The other inputs are the notes."""
    question, notes = inputs["question"], {name: text for name, text in inputs.items() if name != "question" and text}
    given, task, trace = inputs_in(question), task_of(question), list[Any]()
    problem = {name: as_text(value) for name, value in given.items()}
    adapter = _Drawing(dspy.settings.adapter or MathAdapter(), draw, notes, problem)
    roles, outputs, failure = roles_of(module), {}, ""
    with collect_responses() as responses, reading_verbatim(given), dspy.context(adapter=adapter, trace=trace):
        try:
            outputs = _outputs_of(module(**given))
        except dspy.AdapterParseError as error:
            failure = _failure_in(error)
    if dspy.settings.trace is not None:
        dspy.settings.trace.extend(trace)
    step = Step(
        role,
        {**inputs, "question": str(question)},
        {"solution": _working_in([outputs, *(prediction for *_, prediction in reversed(trace))])},
        usage_of(responses),
        cut_off=any(each.finish_reason == "length" for each in responses),
        exemplar={},
        calls=() if notes else tuple(steps_in(trace, roles, problem)),
    )
    if failure or step.cut_off:
        return task.failed(step, RAN_OUT if step.cut_off else failure)
    return task.with_answer(step, question, outputs, as_given=_guessed_outputs(roles["solver"], task))


def _guessed_outputs(solver: dspy.Predict, task: Task) -> list[str]:
    """Those of the task's outputs that only repeat the last predictor's. The module's code may have changed them."""
    fields, own = solver.signature.output_fields, task.signature.output_fields
    return [
        name for name in own if name in fields and fields[name].rebuild_annotation() == own[name].rebuild_annotation()
    ]


def _working_in(predictions: Sequence[Mapping[str, Any]]) -> str:
    return next((as_text(each[name]) for each in predictions for name in WORKING if each.get(name)), "")


def _failure_in(error: dspy.AdapterParseError) -> str:
    """What was wrong with the reply, in words that a model can act on."""
    texts = read_texts(error.signature, as_labelled(error.signature, str(error.lm_response)))
    try:
        for name, field in error.signature.output_fields.items():
            if not is_text(field):
                read_value(name, field, texts[name])
    except ValueError as fault:
        return str(fault)
    return str(error).strip().partition("\n")[0]


def _outputs_of(prediction: Any) -> dict[str, Any]:
    if not isinstance(prediction, dspy.Prediction):
        raise InputError(f"The module must return a dspy.Prediction; it returned a {type(prediction).__name__}.")
    return {name: value for name, value in prediction.items() if name not in BOOKKEEPING}


def steps_in(
    trace: list[Any], predictors: Mapping[str, dspy.Predict], problem: Mapping[str, str] | None = None
) -> list[Step]:
    """The calls of a user's own predictors, for their exemplars. The step that holds them has their tokens.

    An exemplar has the `problem`'s inputs too, so that it is known for that problem's even in a later predictor.
    """
    roles = {id(each): role for role, each in predictors.items()}
    steps = []
    for predictor, given, prediction in trace:
        if id(predictor) in roles and not has_native_fields(predictor.signature):
            inputs = {name: as_text(given[name]) for name in predictor.signature.input_fields if name in given}
            outputs = {name: as_text(prediction.get(name, "")) for name in predictor.signature.output_fields}
            exemplar = {**(problem or {}), **inputs, **outputs}
            steps.append(Step(roles[id(predictor)], inputs, outputs, Usage(), False, exemplar=exemplar))
    return steps


class _Drawing(dspy.Adapter):
    """Stands before the adapter in use, so that every call inside a module is drawn as the strategy asks.

    The module itself is never changed or copied, since other threads are running it too.
    """

    def __init__(self, adapter: dspy.Adapter, draw: Draw, notes: Mapping[str, str], problem: Mapping[str, str]) -> None:
        super().__init__()
        self._adapter, self._draw, self._notes, self._problem = adapter, draw, notes, problem

    def __call__(self, lm: Any, lm_kwargs: Any, signature: Any, demos: Any, inputs: Any) -> list[dict[str, Any]]:
        asked = {name: as_text(inputs[name]) for name in signature.input_fields if name in inputs}
        demos = [demo for demo in demos if not is_about(demo, self._problem) and not is_about(demo, asked)]
        if self._notes:
            signature = signature.with_instructions(f"{signature.instructions}\n\n{HINTED}")
        for name, text in self._notes.items():
            name = f"note_{name}" if name in signature.fields else name
            signature, inputs = signature.append(name, dspy.InputField(), str), {**inputs, name: text}
        lm = lm_now(lm)
        own_config = config_of(lm, self._draw) | lm_kwargs
        with dspy.context(adapter=self._adapter), default_temperature(lm, self._draw.temperature, own_config) as config:
            try:
                return list(self._adapter(lm, config, signature, demos, inputs))
            except dspy.LMError as error:
                faults.blame(error, lm)
                raise
