"""Reading a judge's reply. No decision is guessed."""

import json
import re
from collections.abc import Callable
from typing import TypeVar

from ...runtime.errors import JudgeError
from .fencing import heading

Decision = TypeVar("Decision")

_DECORATION = " \t\r*_#`\"'<>[]{}$.,!\u2705\u2713\u2714\u274c\u2717\u2718\ufe0f"
_LATEX = re.compile(r"\\(?:boxed|text(?:bf)?|math(?:rm|bf)|[()\[\]])")
_SECOND_THOUGHT = re.compile(r"\b(?:no[,!]|(?:wait|actually|not really|not sure|on second thought|maybe|perhaps)\b)")
_LEAD_IN = re.compile(r"(?:(?<=[.!?]) |\n)[^.!?\n]{0,40}\Z")


def decision_in(reply: str, label: str, read: Callable[[str], Decision | None], quotable: list[str]) -> Decision:
    """The decision after the last `label`. Any other that the reply states must agree with it."""
    stated = [reply[found.end() :].lstrip(" \t\r\n*").split("\n", 2)[:2] for found in heading(label).finditer(reply)]
    stated = stated or _unlabelled(reply, quotable)
    line = _bare(stated[-1][0]) if stated else ""
    if (last := read(line)) is None or _SECOND_THOUGHT.search(line):
        raise JudgeError(f"The judge gave no {label} that can be read. Its reply ends: {reply[-80:]!r}")
    # The line below counts too: a judge that recites the scale puts a second grade there.
    if any(read(_bare(each)) not in (None, last) for lines in stated for each in lines):
        raise JudgeError(f"The judge gave more than one {label}, and they differ.")
    return last


def text_of(name: str, parsed: str, reply: str, label: str) -> str:
    """The field `name`, without the decision that the adapter may have left in it, or the words that lead to that."""
    try:
        return str(json.loads(reply.strip("`").removeprefix("json"))[name])
    except (ValueError, LookupError, TypeError, RecursionError):
        before, *decided = heading(label).split(parsed, maxsplit=1)
        return (_LEAD_IN.sub("", before) if decided else before).strip(" \n*#")


def _bare(line: str) -> str:
    return _LATEX.sub("", line).strip(_DECORATION).lower()


def _unlabelled(reply: str, quotable: list[str]) -> list[list[str]]:
    """A small model may leave out the label. Only a reply of a few words counts, unless the candidate opens so."""
    words = _bare(reply)
    if not re.fullmatch(r"\S+(?: \S+){0,3}", words):
        return []
    return [] if words in (_bare(text.strip().partition("\n")[0]) for text in quotable) else [[words]]
