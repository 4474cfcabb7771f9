"""Reading any signature's outputs from labelled lines, such as `Answer: 8`, as their declared types."""

import enum
import functools
import json
import operator
import re
from collections.abc import Mapping
from contextlib import suppress
from fractions import Fraction
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import dspy
from dspy.adapters.utils import parse_value
from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from ..extraction import read_answer
from .dspy_internals import Signature

# The outputs in which a model thinks aloud before it gives the others.
REASONING = ("solution", "reasoning")

_FENCE = re.compile(r"```[\w+-]*\n(.*?)\n?```", re.DOTALL)
_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_BOX = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}")
_NUMBER = r"-?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d+)?(?:[eE][-+]?\d{1,2})?|-?\d+/[1-9]\d*"
_QUANTITY = re.compile(rf"(?:\\?[$€£] ?)?({_NUMBER})((?: [A-Za-z]{{2,}}){{0,2}})")
_NOT_A_UNIT = re.compile(r"(?i)\b(?:hundred|thousand|\w+illion|dozen|half|third|quarter|pi|squared|cubed|or|and)s?\b")
_TRUTHS = {"true": True, "yes": True, "false": False, "no": False}
_KINDS = {int: "a whole number", float: "a number", bool: "true or false"}
# Shown the schema of a plain list, a small model copies it, and writes {"items": [...]}.
_LISTS: dict[Any, str] = {
    list[int]: "a JSON list of whole numbers",
    list[float]: "a JSON list of numbers",
    list[str]: "a JSON list of strings",
}
_JSON = "JSON that fits the schema"
_LIMITS = {
    "gt": "above {}",
    "ge": "at least {}",
    "lt": "below {}",
    "le": "at most {}",
    "multiple_of": "a multiple of {}",
    "min_length": "at least {} characters",
    "max_length": "at most {} characters",
    "pattern": "matching {}",
}


@functools.lru_cache(maxsize=512)
def label_of(name: str) -> str:
    return name.replace("_", " ").capitalize()


def is_text(field: FieldInfo) -> bool:
    return field.annotation in (str, dspy.Reasoning)


def description_of(field: FieldInfo) -> str:
    """The description that the signature gives, if it is not DSPy's stand-in."""
    description = str(field.json_schema_extra["desc"])  # type: ignore[index]
    return "" if description.startswith("${") else description


def describe_type(field: FieldInfo) -> str:
    """What a model must write for this output, in words; "" for any text."""
    if field.annotation is str and not field.metadata:
        return ""
    kind = _without_none(field.annotation)
    if choices := _choices(kind):
        words = f"one of: {', '.join(choices)}"
    elif kind in _KINDS:
        words = _KINDS[kind]
    elif kind in (str, dspy.Reasoning) or _is_code(kind):
        words = "text" if field.metadata or kind is not field.annotation else ""
    elif kind in _LISTS and not field.metadata:
        words = _LISTS[kind]
    else:
        return f"{_JSON} {json.dumps(TypeAdapter(field.rebuild_annotation()).json_schema(), sort_keys=True)}"
    limits = [
        phrase.format(getattr(each, limit))
        for limit, phrase in _LIMITS.items()
        for each in field.metadata
        if getattr(each, limit, None) is not None
    ]
    return ", ".join([words, *limits, *([] if kind is field.annotation else ["or null"])])


def read_texts(signature: Signature, reply: str) -> dict[str, str]:
    """The text of each output. Text under no label is the first output's, if that is text or is the only one.

    Where a label is repeated, the last stands. A last output with no label is sought in the reply's closing words.
    """
    fields = signature.output_fields
    names, texts = list(fields), _labelled_texts(fields, reply)
    is_lone_result = len(names) == 1 or (len(names) == 2 and is_text(fields[names[0]]))
    if is_lone_result and not texts[names[-1]]:
        texts[names[-1]] = _unlabelled(reply, names[-1], fields[names[-1]], is_alone=len(names) == 1)
    return texts


def settled_texts(signature: Signature, start: str) -> dict[str, str]:
    """As much of each text output as the `start` of a reply settles. A last line that may become a label waits."""
    fields = signature.output_fields
    lines, _, last = start.rpartition("\n")
    opening = last.lstrip("#*- \t").rstrip("*: ").lower().removeprefix("final ").replace("_", " ")
    if any(label.startswith(opening) for label in ("final ", "<think>", *(label_of(name).lower() for name in fields))):
        start = lines
    texts, first = _labelled_texts(fields, start), next(iter(fields))
    if len(fields) == 1 and first != "answer":
        texts[first] = texts[first] or start.strip()
    # Emphasis or a fence around a whole value is not a part of it, which only its end can show.
    return {name: text for name, text in texts.items() if is_text(fields[name]) and not text.startswith(("*", "`"))}


def finished_part(signature: Signature, start: str) -> str:
    """The `start` of a reply that was cut off, as far as it gives its last output whole; "" if it does not.

    A model may give its answer and then doubt it until the tokens run out. Only a list, an object or a value of one
    line shows where it ends: text may always have been about to go on.
    """
    name, field = list(signature.output_fields.items())[-1]
    kind = _without_none(field.annotation)
    for heading in reversed(list(_heading(name).finditer(start))):
        rest = start[heading.end() :].lstrip()
        line, ended, _ = rest.partition("\n")
        with suppress(ValueError):
            if kind in _KINDS or _choices(kind):
                value = line if ended else ""
            else:
                is_json = rest.startswith(("[", "{")) and not (is_text(field) or _is_code(kind))
                value = rest[: json.JSONDecoder().raw_decode(rest)[1]] if is_json else ""
            if value:
                read_value(name, field, value)
                return f"{start[: heading.end()]} {value}"
    return ""


def as_labelled(signature: Signature, reply: str) -> str:
    """A reply in the format of one of DSPy's own adapters, as labelled lines."""
    fields = signature.output_fields
    with suppress(ValueError):
        values = json.loads(reply)
        if isinstance(values, dict) and values.keys() & fields.keys():
            texts = {name: each if isinstance(each, str) else json.dumps(each) for name, each in values.items()}
            return "\n".join(f"{name}: {text}" for name, text in texts.items() if name in fields)
    names = "|".join(map(re.escape, fields))
    reply = re.sub(rf"</(?:{names})>|\[\[ ## completed ## \]\]", "", reply)
    return re.sub(rf"<({names})>|\[\[ ## ({names}) ## \]\]", lambda found: f"\n{found[1] or found[2]}: ", reply)


def read_value(name: str, field: FieldInfo, text: Any) -> Any:
    """`text` as the field's type, or the field's default if there is no text. A `ValueError` says what is wrong."""
    label, kind = label_of(name), _without_none(field.annotation)
    allows_none = kind is not field.annotation
    if isinstance(text, str) and not text.strip():
        if not field.is_required():
            return field.get_default(call_default_factory=True)
        if allows_none:
            return None
        raise ValueError(f'The reply has no line "{label}: …".')
    if allows_none and isinstance(text, str) and _bare(text).lower() in ("none", "null"):
        return None
    try:
        value = _parsed(text.strip(), kind) if isinstance(text, str) else text
        return TypeAdapter(field.rebuild_annotation()).validate_python(value)
    except ValueError as error:
        wanted = describe_type(field)
        wanted = "JSON that fits its schema" if wanted.startswith(_JSON) else wanted or "text"
        raise ValueError(f"{label} must be {wanted}, and the reply gave {str(text)[:200]!r}.{_faults(error)}") from None


def _faults(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return ""
    faults = (f"{'.'.join(map(str, each['loc']))} {each['msg']}".strip() for each in error.errors()[:3])
    return f" {'; '.join(faults)}."


def _labelled_texts(fields: Mapping[str, FieldInfo], reply: str) -> dict[str, str]:
    """A line inside a block of code is never a label."""
    blocks = [found.span() for found in _BLOCK.finditer(reply)]
    headings = [each for each in _heading(*fields).finditer(reply) if not any(a < each.start() < b for a, b in blocks)]
    starts = [*(each.start() for each in headings), len(reply)]
    names, texts = {label_of(name): name for name in fields}, dict.fromkeys(fields, "")
    for heading, end in zip(headings, starts[1:], strict=True):
        text = reply[heading.end() : end].strip()
        if heading[0].count("**") == 1:  # The whole line is bold.
            text = re.sub(r"\*\*(?=[ \t]*$)", "", text, count=1, flags=re.MULTILINE)
        if text:
            texts[names[label_of(heading[1])]] = text
    first = next(iter(fields))
    if len(fields) > 1 and is_text(fields[first]) and not (texts[first] and first not in REASONING):
        texts[first] = f"{reply[: starts[0]]}{texts[first]}".strip()
    return texts


def _without_none(kind: Any) -> Any:
    if get_origin(kind) not in (Union, UnionType) or NoneType not in get_args(kind):
        return kind
    return functools.reduce(operator.or_, (each for each in get_args(kind) if each is not NoneType))


def _is_code(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, dspy.Code)


def _parsed(text: str, kind: Any) -> Any:
    line = text.partition("\n")[0].strip()
    if kind in (str, dspy.Reasoning):
        wrapped = re.fullmatch(r"\*\*([^*]+)\*\*", text) or (_FENCE.fullmatch(text) if text.count("```") == 2 else None)
        return wrapped[1] if wrapped else text
    if choices := _choices(kind):
        loosely = {_bare(choice).lower(): value for choice, value in choices.items()}
        return choices.get(line, loosely.get(_bare(line).lower(), line))
    if kind is bool:
        return _TRUTHS.get(_bare(line).lower(), line)
    if kind in (int, float):
        return _number(_bare(line))
    fenced = _FENCE.search(text)
    text = fenced[1] if fenced and not _is_code(kind) else text
    value = parse_value(text, kind)
    with suppress(json.JSONDecodeError):
        first, end = json.JSONDecoder().raw_decode(text)
        # DSPy gathers a list, and any other in the words after it, into a list of lists.
        if isinstance(value, list) and value[:1] == [first] and re.match(r"[^\[{]*[^\W\d]", text[end:]) and value[1:]:
            raise ValueError(text)
    return value


def _number(line: str) -> int | float:
    """The one number that the line states, so "$1,200" and "7 days" are read, and "8 or 9" and "2 million" are not."""
    for text in (line, read_answer(line, "")):
        text = re.sub(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}", r"\1/\2", text)
        found = _QUANTITY.fullmatch(text)
        if found and re.search(r"\d", found[1]) and not _NOT_A_UNIT.search(found[2]):
            number = Fraction(found[1].replace(",", ""))
            return int(number) if number.denominator == 1 else float(number)
    raise ValueError(line)


def _bare(line: str) -> str:
    """Without the emphasis, quotation marks, box and full stop that a model puts around a short value."""
    boxed = _BOX.search(line)
    return (boxed[1] if boxed else line).strip().strip("*`\"'<> ").removesuffix(".").strip("*`\"' ")


def _choices(kind: Any) -> dict[str, Any]:
    """The values of a Literal or an Enum, by how they are written."""
    if isinstance(kind, enum.EnumMeta):
        return {str(member.value): member for member in kind.__members__.values()}  # type: ignore[var-annotated]
    return {str(value): value for value in get_args(kind)} if get_origin(kind) is Literal else {}


def _unlabelled(reply: str, name: str, field: FieldInfo, is_alone: bool) -> str:
    """What the reply states as the output, in a sentence, a box or a block of code. Failing that, its last line."""
    if is_alone and is_text(field) and name != "answer":
        return reply.strip()
    stated = re.findall(rf"(?i)\b{re.escape(label_of(name))}\**(?: is\b:?|:)\**[ \t]*(\S.*)", reply)
    found = stated or _BOX.findall(reply) or ([] if is_alone and is_text(field) else _FENCE.findall(reply))
    if found:
        return str(found[-1]).strip()
    opening = re.search(r"^[\[{]", reply, re.MULTILINE)
    if opening and not is_text(field):
        return reply[opening.start() :]
    return reply.strip() if is_alone and is_text(field) else reply.strip().rpartition("\n")[2]


@functools.lru_cache(maxsize=512)
def _heading(*names: str) -> re.Pattern[str]:
    labels = "|".join(re.escape(name).replace("_", "[ _]") for name in sorted(names, key=len, reverse=True))
    return re.compile(
        rf"^ ?(?:[#*\-][#*\- \t]{{0,7}})?(?:final )?({labels})(?:\*\*:|:\*\*|:|[* \t]*$)", re.IGNORECASE | re.MULTILINE
    )
