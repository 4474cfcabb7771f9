"""An adapter that speaks plain prose, which small models can follow and which leaves LaTeX alone."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from contextvars import ContextVar
from functools import partial
from typing import Any, get_args

import dspy
from dspy import lm15
from dspy.adapters import Prompt
from dspy.adapters.utils import format_field_value
from dspy.clients.call_result import response_text
from dspy.streaming.messages import sync_send_to_stream
from pydantic import BaseModel

from ..extraction import extract_answer
from ..extraction.leftovers import split_answer_line
from ..extraction.scope import without_thinking
from .dspy_internals import ResponseAdapter, Signature
from .labelled_fields import (
    REASONING,
    describe_type,
    description_of,
    finished_part,
    is_text,
    label_of,
    read_texts,
    read_value,
    settled_texts,
)
from .streaming import FieldStream, in_thread, is_listened_to

# DSPy shows an adapter the inputs before a call but not after it, and the question helps to find the answer.
_question = ContextVar("question", default="")
_VERBATIM = "reflectune_verbatim"
_CHECKED = "reflectune_checked"


class MathAdapter(ResponseAdapter):
    """Fields are lines that start with a label, exemplars are chat turns, and nothing is escaped.

    Each output is read from its labelled line, as its declared type. A reply that ignores the format is salvaged, and
    never asked for again. Each prediction also gets `cut_off`, true if the reply ran out of tokens.

    Only beside a `solution` is the field `answer` read as mathematics, as the grader does. If the reply's last line,
    "Answer: …", then says more than was extracted, the prediction gets all of that as `answer_line`, for a judge.
    A call with images, audio, tools or a history is handed to DSPy's default adapter.
    Reflectune's programs use this adapter unless another is configured.
    """

    def __call__(self, lm: Any, lm_kwargs: Any, signature: Signature, demos: Any, inputs: Any) -> Any:
        is_native = _is_native(signature, inputs)
        complete = _default_adapter() if is_native else super().__call__
        if not is_listened_to():
            return complete(lm, lm_kwargs, signature, demos, inputs)
        stream = FieldStream(partial(_streamed, signature, is_native))
        with dspy.context(send_stream=stream):
            values = complete(lm, lm_kwargs, signature, demos, inputs)
        for response in stream.last_responses(values[0]):
            sync_send_to_stream(dspy.settings.send_stream, response)
        return values

    async def acall(self, lm: Any, lm_kwargs: Any, signature: Signature, demos: Any, inputs: Any) -> Any:
        if is_listened_to():
            return await in_thread(partial(self.__call__, lm, lm_kwargs, signature, demos, inputs))
        complete = _default_adapter().acall if _is_native(signature, inputs) else super().acall
        return await complete(lm, lm_kwargs, signature, demos, inputs)

    def format(self, signature: Signature, demos: list[dict[str, Any]], inputs: dict[str, Any]) -> Prompt:
        names = (*signature.input_fields, *signature.output_fields)
        messages: list[lm15.Message] = []
        for demo in demos:
            values = tuple((name, demo[name]) for name in names if name in demo)
            is_text = all(type(value) is str for _, value in values)
            messages += (_remembered_turns if is_text else _exemplar_turns)(signature, values)
        messages.append(lm15.Message.user(_render_inputs(signature, inputs)))
        system = f"{signature.instructions}\n{_describe_inputs(signature)}{_describe_format(signature)}"
        return Prompt(system=system.strip(), messages=messages)

    def parse(self, signature: Signature, completion: str) -> dict[str, Any]:
        return read_reply(signature, completion, _question.get(), cut_off=False)

    def note_inputs(self, inputs: dict[str, Any]) -> None:
        _question.set(str(inputs.get("question") or inputs.get("problem") or ""))

    def read_responses(self, signature: Signature, responses: list[lm15.Response]) -> list[dict[str, Any]]:
        values = []
        for response in responses:
            text = response_text(response) or ""
            if response.finish_reason == "length":
                values.append({**read_reply(signature, text, _question.get(), cut_off=True), "cut_off": True})
            else:
                values.append({**self.parse(signature, text), "cut_off": False})
        _question.set("")
        return values


def _default_adapter() -> dspy.Adapter:
    return dspy.XMLAdapter(use_native_function_calling=True)


@functools.lru_cache(maxsize=512)
def has_native_fields(signature: Any) -> bool:
    """Whether a field is more than text to a model: an image, audio, a file, tools or a history."""
    return any(_is_native_type(field.annotation, ()) for field in signature.fields.values())


def _is_native(signature: Any, inputs: Mapping[str, Any]) -> bool:
    """An input may hold an image though its field declares no type."""
    others = [value for value in inputs.values() if not isinstance(value, str)]
    kinds = [type(each) for value in others for each in (value[:1] if isinstance(value, list) else [value])]
    return has_native_fields(signature) or any(_is_native_type(kind, ()) for kind in kinds)


def _is_native_type(kind: Any, within: tuple[Any, ...]) -> bool:
    if not (isinstance(kind, type) and issubclass(kind, BaseModel)):
        return any(_is_native_type(each, within) for each in get_args(kind))
    if issubclass(kind, dspy.Type | dspy.History):
        return not issubclass(kind, dspy.Reasoning | dspy.Code)
    fields = () if kind in within else kind.model_fields.values()
    return any(_is_native_type(field.annotation, (*within, kind)) for field in fields)


def _streamed(signature: Signature, is_native: bool, start: str) -> dict[str, str]:
    """What may be sent on of a reply's `start`. An answer that is read as mathematics is known only at the end."""
    texts = {} if is_native else settled_texts(signature, without_thinking(start))
    return {name: text for name, text in texts.items() if name != "answer" or "solution" not in texts}


def reading_verbatim(own_inputs: Iterable[str]) -> AbstractContextManager[None]:
    """Inside this block the task is a user's own, with these inputs, so no answer is read as mathematics."""
    return dspy.context(**{_VERBATIM: tuple(own_inputs)})  # type: ignore[no-any-return]


def is_verbatim() -> bool:
    return bool(dspy.settings.get(_VERBATIM))


def checking_answers(is_checked: bool = True) -> AbstractContextManager[None]:
    """Says whether a checker of the user's will judge the replies that are read inside this block."""
    return dspy.context(**{_CHECKED: is_checked})  # type: ignore[no-any-return]


def part_to_check(signature: Signature, start: str) -> str:
    """What a cut-off reply gave whole, if a checker will judge it. It may be a subtotal, or have been taken back."""
    return finished_part(signature, start) if dspy.settings.get(_CHECKED) else ""


def _is_built_in_form(signature: Signature) -> bool:
    """Whether every output is text, and any `answer` is the final answer of a worked `solution`."""
    fields = signature.output_fields
    if ("solution" in fields and is_verbatim()) or ("answer" in fields and "solution" not in fields):
        return False
    return all(field.annotation is str and field.is_required() and not field.metadata for field in fields.values())


def read_reply(signature: Signature, reply: str, question: str, *, cut_off: bool) -> dict[str, Any]:
    """A value for every output field. Text that the reply does not give is "", and any other type must be there."""
    text = without_thinking(reply)
    if _is_built_in_form(signature):
        return _read_worked(signature, text, question, cut_off)
    finished = part_to_check(signature, text) if cut_off else ""
    texts, fields = read_texts(signature, finished or text), signature.output_fields
    if cut_off and not finished and "answer" in texts:  # It may be half of a number.
        texts["answer"] = ""
    missing = {
        name for name, each in texts.items() if not each and is_text(fields[name]) and fields[name].is_required()
    }
    try:
        return {name: "" if name in missing else read_value(name, fields[name], each) for name, each in texts.items()}
    except ValueError as error:
        raise dspy.AdapterParseError("MathAdapter", signature, reply, str(error)) from error


def _read_worked(signature: Signature, text: str, question: str, cut_off: bool) -> dict[str, Any]:
    sections = _split_sections(signature, text)
    values: dict[str, Any] = {}
    if "answer" in signature.output_fields:
        sections["answer"] = extract_answer(_answering_part(signature, text, cut_off), question, cut_off=cut_off)
        for name in _prose_fields(signature):
            sections[name], line = split_answer_line(sections[name], sections["answer"])
            if line and (name == "solution" or "solution" not in sections):
                values["answer_line"] = line
    return values | {name: sections.get(name, "").strip() for name in signature.output_fields}


def _split_sections(signature: Signature, text: str) -> dict[str, str]:
    """Text belongs to the label above it. Text under no label is the body: the solution, if there is one."""
    names = _prose_fields(signature)
    if not names:
        return {}
    body = "solution" if "solution" in names else names[0]
    labels = {label_of(name).lower(): name for name in names}
    first, *labelled = _heading(*names).split(text, maxsplit=len(names))
    if len(names) == 1 and first.strip():
        first, labelled = text, []  # A lone field's label, met in mid-text, is part of the text.
    sections = dict.fromkeys(names, "")
    for label, content in zip(labelled[::2], labelled[1::2], strict=True):
        sections[labels[label.lower()]] += content
    skipped_label = body if not sections[body].strip() or sections[names[0]] else names[0]
    sections[skipped_label] = first + sections[skipped_label]
    if "solution" in names and not sections[body].strip():
        sections[body] = text
    return sections


def _answering_part(signature: Signature, text: str, cut_off: bool) -> str:
    """The reply from its solution on. A reflection before that speaks of earlier answers, which are not this one."""
    others = [name for name in _prose_fields(signature) if name != "solution"]
    if not others or "solution" not in signature.output_fields:
        return text
    if solution := _heading("solution").search(text):
        return text[solution.end() :]
    return "" if cut_off and _heading(*others).search(text) else text


@functools.lru_cache(maxsize=512)
def _heading(*names: str) -> re.Pattern[str]:
    labels = "|".join(re.escape(label_of(name)) for name in names)
    return re.compile(rf"^[#* \t]{{0,8}}({labels})(?:\*\*:|:\*\*|:|[* \t]*$)", re.IGNORECASE | re.MULTILINE)


def _prose_fields(signature: Signature) -> list[str]:
    return [name for name in signature.output_fields if name != "answer"]


def _exemplar_turns(signature: Signature, values: tuple[tuple[str, Any], ...]) -> tuple[lm15.Message, ...]:
    demo = dict(values)
    shown, reply = _render_inputs(signature, demo), _render_outputs(signature, demo)
    # DSPy's optimizers attach bare training rows to every predictor; they would teach it to skip its work.
    if shown and all(name in demo for name in signature.output_fields):
        return lm15.Message.user(shown), lm15.Message.assistant(reply)
    return ()


_remembered_turns: Callable[..., tuple[lm15.Message, ...]] = functools.lru_cache(maxsize=512)(_exemplar_turns)


def _render_inputs(signature: Signature, values: Mapping[str, Any]) -> str:
    fields = signature.input_fields
    return _render(fields, values, unlabelled=next(iter(fields)) if len(fields) == 1 else None)


def _render_outputs(signature: Signature, values: Mapping[str, Any]) -> str:
    first, field = next(iter(signature.output_fields.items()))
    is_body = first != "answer" and is_text(field) and not _needs_labels(signature)
    return _render(signature.output_fields, values, unlabelled=first if is_body else None)


def _needs_labels(signature: Signature) -> bool:
    """A lone output needs none, and nor does the reasoning before an `answer`."""
    first, *others = signature.output_fields
    return bool(others) and not (first in REASONING and others == ["answer"])


def _render(fields: Mapping[str, Any], values: Mapping[str, Any], unlabelled: str | None) -> str:
    texts = {name: format_field_value(field, values[name]) for name, field in fields.items() if name in values}
    return "\n".join(
        text if name == unlabelled else f"{label_of(name)}: {text}" for name, text in texts.items() if text
    )


def _describe_format(signature: Signature) -> str:
    def line(name: str) -> str:
        field = signature.output_fields[name]
        description = ", as ".join(filter(None, [description_of(field), describe_type(field)]))
        return f"{label_of(name)}: <{description or label_of(name).lower()}>"

    fields = signature.output_fields
    if _needs_labels(signature):
        return "Reply in this form:\n" + "\n".join(map(line, fields))
    if "answer" in fields:
        reasons = len(fields) > 1 and not _is_built_in_form(signature)  # The built-in instructions ask for that.
        return f'{"Reason step by step, briefly. " if reasons else ""}End with the line "{line("answer")}".'
    return "" if not describe_type(*fields.values()) else f'Reply with the line "{line(*fields)}".'


def _describe_inputs(signature: Signature) -> str:
    """The built-in prompts explain their own inputs, and a user's signature does so in their descriptions."""
    names = dspy.settings.get(_VERBATIM) or ()
    described = {name: description_of(signature.fields[name]) for name in names if name in signature.input_fields}
    return "".join(f"The input {label_of(name)} is: {text}\n" for name, text in described.items() if text)
