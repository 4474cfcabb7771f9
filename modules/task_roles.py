"""The built-in roles on a user's signature: its fields in place of their `question` and `answer`, and plain wording."""

import functools
from collections.abc import Collection, Mapping
from typing import Any, TypeAlias

import dspy
from dspy.signatures import make_signature

from ..data.fields import results_among
from ..runtime.labelled_fields import description_of, is_text
from ..signatures.own_tasks import REWORDED, THE_TASK
from ..signatures.solving import Solve

Signature: TypeAlias = Any  # A subclass of `dspy.Signature`.

# A signature's field that has the name of one of these is shown to a model with "task_" before it.
ROLE_FIELDS = (
    *("solution", "prompt", "earlier_answers", "last_answer", "feedback", "reflection"),
    *("attempt", "critique", "verdict", "advice", "checked_steps"),
)


def names_in_roles(task: Signature) -> dict[str, str]:
    """Each field's name in a built-in role. The first output that holds working as text is the role's `solution`."""
    results = results_among(task.output_fields)
    working = [name for name, field in task.output_fields.items() if name not in results and is_text(field)]
    names = {name: f"task_{name}" if name in ROLE_FIELDS else name for name in task.fields}
    return names | dict.fromkeys(working[:1], "solution")


def role_for(task: Signature, role: Signature) -> Signature:
    """`role` with the task's inputs for its `question`, and the task's outputs for any `answer`."""
    names, plain = names_in_roles(task), reworded(role)
    replaced = {"question": task.input_fields, "answer": task.output_fields}
    fields = {}
    for name, field in plain.fields.items():
        if name not in replaced:
            fields[name] = (field.annotation, field)
        for own_name, own in replaced.get(name, {}).items():
            if names[own_name] != "solution":
                fields[names[own_name]] = (own.annotation, own)
            elif (description := description_of(own)) or "solution" not in plain.fields:
                fields["solution"] = (str, dspy.OutputField(desc=description))
    return make_signature(fields, task.instructions if role is Solve else plain.instructions)


def names_in(role: Signature, names: Mapping[str, str], fields: Collection[str]) -> dict[str, str]:
    """The names that `role` has for those of the task's `fields` that it holds. A user's own role renames none."""
    found = {name: names[name] if names[name] in role.fields else name for name in fields}
    return {name: in_role for name, in_role in found.items() if in_role in role.fields}


@functools.lru_cache(maxsize=256)
def reworded(role: Signature) -> Signature:
    """`role` without its mentions of mathematics."""
    plain = role.with_instructions(_plain(role.instructions))
    for name, field in role.fields.items():
        plain = plain.with_updated_fields(name, desc=_plain(field.json_schema_extra["desc"]))
    return plain


@functools.lru_cache(maxsize=256)
def with_task_instructions(role: Signature, instructions: str) -> Signature:
    return role.with_instructions(f"{role.instructions}\n\n{THE_TASK.format(instructions)}")


@functools.lru_cache(maxsize=256)
def without_working(role: Signature) -> Signature:
    return role.delete("solution")


def _plain(text: str) -> str:
    for phrase, replacement in REWORDED.items():
        text = text.replace(phrase, replacement)
    return text
