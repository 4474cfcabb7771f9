"""Reading the verifier's replies. Each reader returns None for a reply that does not say what was asked."""

import re
from collections.abc import Mapping

_FLAGS = re.IGNORECASE | re.MULTILINE
_LEAD = r"[\s*_#>\"'`-]{0,12}"
_STOP = r"[*_\"'`]{0,4}[ \t]{0,4}(?:[:.!,)\u2013\u2014]|-(?=\s)|$)(?:\*\*)?"
_SUBJECT = r"(?:(?:it|(?:the|this) (?:step|solution)|all(?: the)?(?: steps)?|every step)(?: is| are)? )?"
_WRONG = r"(?:wrong|incorrect)"

# A whole sentence must approve: "Right, but…" and "Correct step: …" do not.
_APPROVAL = re.compile(rf"{_LEAD}{_SUBJECT}(?:right|correct)[*_\"'`. !]*$", _FLAGS)
_OBJECTION = re.compile(rf"\b(?<!no )(?:{_WRONG}|but|however|mistakes?|errors?)\b", _FLAGS)
_FAULT = re.compile(rf"^{_LEAD}{_SUBJECT}{_WRONG}(?: step(?: \d+)?)?{_STOP}", _FLAGS)
_NUMBERED_FAULT = re.compile(
    rf"^{_LEAD}(?:{_WRONG}:? step (\d{{1,4}})|step (\d{{1,4}})(?: is|:) {_WRONG}){_STOP}", _FLAGS
)
_NUMBERED = re.compile(rf"^{_LEAD}(?:step (\d{{1,4}}){_STOP}|(\d{{1,4}})[.):]\s)", _FLAGS)
_DECISION = re.compile(rf"{_LEAD}(replace|keep|enhance)\b(?: the original)?{_STOP}", _FLAGS)
_RATING = re.compile(rf"{_LEAD}(bad|neutral|good){_STOP}", _FLAGS)

# A reviewer's repairs, by 0-based step. "" faults a step without repairing it, and no entry approves it.
Repairs = dict[int, str]


def read_step_review(reply: str) -> Repairs | None:
    if fault := _FAULT.search(reply):
        return {0: _one_step(reply[fault.end() :])}
    return {} if _approves(reply) else None


def read_review(reply: str, count: int) -> Repairs | None:
    if repairs := _sections(_NUMBERED_FAULT, reply):
        is_in_range = all(0 <= index < count for index in repairs)
        return {index: _one_step(text) for index, text in repairs.items()} if is_in_range else None
    return {} if _approves(reply) else None


def read_starts(reply: str, count: int) -> list[int] | None:
    if not re.fullmatch(r"(?:[\s,.\[\]\"]*+\d{1,4}+)++[\s,.\[\]\"]*", reply):
        return None
    starts = {int(number) - 1 for number in re.findall(r"\d+", reply)}
    return sorted({0, *starts}) if all(0 <= start < count for start in starts) else None


def read_steps(reply: str) -> list[str] | None:
    steps = _sections(_NUMBERED, reply)
    return list(steps.values()) if steps and list(steps) == list(range(len(steps))) and all(steps.values()) else None


def read_rewrites(reply: str, allowed: range) -> dict[int, str] | None:
    if re.match(rf"{_LEAD}no changes?\b", reply, _FLAGS):
        return {}
    return {index: text for index, text in _sections(_NUMBERED, reply).items() if text and index in allowed} or None


def read_choices(reply: str, options: Mapping[str, int]) -> dict[str, int] | None:
    """For each heading, which of its `options` was chosen."""
    choices = {}
    for heading, count in options.items():
        label = rf"(?i:{heading})[*:. ]+" if len(options) > 1 else r"(?i:(?:step \d+|all steps)[*:. ]+)?"
        found = re.search(rf"^{_LEAD}{label}\(?([A-E])(?:{_STOP}| \()", reply, re.MULTILINE)
        if found is None or (choice := ord(found[1]) - ord("A")) >= count:
            return None
        choices[heading] = choice
    return choices


def read_decision(reply: str) -> tuple[str, str] | None:
    """The decision, and the step that it adds."""
    if (found := _DECISION.match(reply)) is None:
        return None
    decision, addition = found[1].lower(), reply[found.end() :].strip()
    if decision == "enhance":
        return (decision, addition) if addition else None
    return decision, ""


def read_rating(reply: str) -> int | None:
    found = _RATING.match(reply)
    return ("bad", "neutral", "good").index(found[1].lower()) - 1 if found else None


def _approves(reply: str) -> bool:
    """At its start or, after some working, in its last line."""
    verdicts = reply.partition(".")[0], reply.rpartition("\n")[2]
    return any(map(_APPROVAL.match, verdicts)) and not _OBJECTION.search(reply)


def _one_step(repair: str) -> str:
    """A small model goes on to copy the steps that follow."""
    return re.split(r"\nStep \d+:", repair.strip(), maxsplit=1)[0].strip()


def _sections(heading: re.Pattern[str], reply: str) -> dict[int, str]:
    """The text under each numbered heading. Of a repeated number, the first counts."""
    parts = heading.split(reply)
    sections: dict[int, str] = {}
    for one, other, text in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        sections.setdefault(int(one or other) - 1, text.strip())
    return sections
