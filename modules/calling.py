"""One call to a predictor, made the same way under any model and adapter."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

import dspy
from dspy import lm15
from dspy.clients.call_result import response_text

from ..data.problems import question_key
from ..extraction import read_answer
from ..extraction.scope import without_thinking
from ..runtime.adapter import MathAdapter, is_verbatim, part_to_check, read_reply
from ..runtime.budget.usage import Usage, collect_own_responses, collect_responses, usage_of
from ..runtime.labelled_fields import as_labelled, read_texts
from ..runtime.lm import faults
from ..runtime.lm.model import LM
from ..runtime.lm.thinking import default_temperature
from ..runtime.lm.truncation import require_whole_prompt
from ..runtime.local.catalog import is_local
from .attempts import Step
from .layering import lm_now

Demo = Mapping[str, Any]

SAMPLE_TEMPERATURE = 0.7

_ADAPTER = MathAdapter()


@dataclass(frozen=True)
class Draw:
    """How a reply is drawn.

    Attributes:
        index: Tells apart samples of one request, which the ledger would otherwise merge.
        direct: Asks for the outputs of a user's signature with no working before them.
    """

    temperature: float = 0.0
    index: str | None = None
    local_max_tokens: int | None = None
    direct: bool = False


GREEDY = Draw()


def in_layer(layer: int, temperature: float = 0.0, local_max_tokens: int | None = None) -> Draw:
    """Returns a draw that makes each layer a new try, even where its request equals an earlier layer's."""
    return Draw(temperature, f"layer-{layer}", local_max_tokens)


def predictor(signature: type[dspy.Signature], demos: Iterable[Demo] = ()) -> dspy.Predict:
    predict = dspy.Predict(signature)
    predict.demos = [dspy.Example(**demo) for demo in demos]
    return predict


def other_than(question: str, demos: Iterable[Demo]) -> list[Demo]:
    """Leaves out the exemplars of this very question, which would hand the model its answer."""
    asked = question_key(question)
    return [demo for demo in demos if question_key(demo.get("question", "")) != asked]


@dataclass(frozen=True)
class Reply:
    """A predictor's outputs. Where the adapter failed, they are the text that could be salvaged for each.

    One that was cut off `is_finished` only if it has a `part_to_check`.
    """

    fields: Mapping[str, Any]
    usage: Usage
    cut_off: bool
    logprob: float | None = None
    is_finished: bool = True


def call(
    role: str, predictor: dspy.Predict, draw: Draw, inputs: dict[str, str], demos: Sequence[Demo] | None = None
) -> Step:
    """Calls `predictor` once, and records the call as a step of `role`.

    `inputs` hold the `question`, if the call is about one. By default the predictor's own demos are shown.
    """
    question = inputs.get("question", "")
    reply = complete(predictor, draw, inputs, other_than(question, predictor.demos if demos is None else demos))
    outputs = {name: str(reply.fields.get(name) or "") for name in predictor.signature.output_fields}
    if "answer" in outputs and not isinstance(dspy.settings.adapter or _ADAPTER, MathAdapter):
        # A stock adapter passes on whatever is in the field: a sentence, or half of a number.
        outputs["answer"] = "" if reply.cut_off else read_answer(outputs["answer"], question)
    parsed = bool(outputs.get("answer", all(outputs.values())))
    answer_line = reply.fields.get("answer_line") or ""
    return Step(role, inputs, outputs, reply.usage, reply.cut_off, parsed, answer_line, logprob=reply.logprob)


def complete(
    predictor: dspy.Predict, draw: Draw, inputs: Mapping[str, Any], demos: Sequence[Demo], signature: Any = None
) -> Reply:
    """Runs `predictor` under our adapter, unless another is configured. `signature` replaces its own for this call.

    A checker's `feedback` is shown to a role that has no such input, too.
    """
    signature = signature or predictor.signature
    if "feedback" in inputs and "feedback" not in signature.input_fields:
        signature = _with_feedback(signature)
    other = {} if signature is predictor.signature else {"signature": signature}
    lm = lm_now(predictor.lm)
    if predictor.lm not in (None, lm):
        other["lm"] = lm
    own_config = config_of(lm, draw) | predictor.config
    adapter = dspy.settings.adapter or _ADAPTER
    with _collecting(lm, adapter) as responses, default_temperature(lm, draw.temperature, own_config) as config:
        try:
            fields = predictor(**inputs, demos=demos, config=config, **other)
            if responses and not isinstance(lm, LM):  # Ours checks this before it stores a reply.
                require_whole_prompt(responses[-1].usage, _shown(predictor, inputs, demos), lm.model)
        except dspy.AdapterParseError:
            fields = None
        except dspy.LMError as error:
            faults.blame(error, lm)
            raise
    if not responses:
        return Reply(fields, Usage(), False)
    # A stock adapter that failed has asked twice by now. The reply to its first request is the one to salvage.
    response = responses[0 if fields is None else -1]
    cut_off, tokens = response.finish_reason == "length", () if fields is None else response.logprobs
    reply = Reply(fields, usage_of(responses), cut_off, fmean(each.logprob for each in tokens) if tokens else None)
    if fields is not None and not cut_off:
        return reply
    text = response_text(response) or ""
    text = as_labelled(signature, text) if is_verbatim() else text
    is_finished = not cut_off or bool(part_to_check(signature, without_thinking(text)))
    if fields is None or is_finished:
        try:
            fields = read_reply(signature, text, str(inputs.get("question", "")), cut_off=cut_off)
        except dspy.AdapterParseError:
            fields = read_texts(signature, without_thinking(text))
    return replace(reply, fields=fields, is_finished=is_finished)


@functools.lru_cache(maxsize=256)
def _with_feedback(signature: Any) -> Any:
    return signature.append("feedback", dspy.InputField(desc="what a check made of the earlier answers"), str)


def _shown(predictor: dspy.Predict, inputs: Mapping[str, Any], demos: Sequence[Demo]) -> str:
    return "\n".join(str(each.get(name, "")) for each in (*demos, inputs) for name in predictor.signature.fields)


@contextmanager
def _collecting(lm: dspy.BaseLM, adapter: dspy.Adapter) -> Iterator[list[lm15.Response]]:
    if type(lm) is LM and type(adapter) is MathAdapter:  # Another adapter may call a model of its own.
        with collect_own_responses(adapter=adapter) as responses:
            yield responses
    else:
        with collect_responses() as responses, dspy.context(adapter=adapter):
            yield responses


def config_of(lm: dspy.BaseLM, draw: Draw) -> dict[str, Any]:
    config: dict[str, Any] = {}
    if draw.index is not None:
        rollout = lm.kwargs.get("rollout_id")
        config["rollout_id"] = draw.index if rollout is None else f"{rollout}/{draw.index}"
    if draw.local_max_tokens and is_local(lm.model):  # A hosted model may need the room for hidden reasoning.
        config["max_tokens"] = min(draw.local_max_tokens, lm.kwargs.get("max_tokens") or draw.local_max_tokens)
    return config
