"""Whether two answers say the same thing. The grader, the gates and the vote all ask here."""

import os
import re
from functools import lru_cache
from typing import Literal

from ..runtime.subprocesses import ChildLost
from ..runtime.workers import WorkerPool
from .numbers import same_number

Comparison = Literal["equal", "different", "timed_out", "unreadable"]

TIME_LIMIT_SECONDS = 5.0

# At least two, so that one slow answer does not hold up the others.
_pool = WorkerPool(f"{__package__}.symbolic_worker", size=max(2, min(os.cpu_count() or 2, 4)))
_WORDS = re.compile(r"[a-z' ]*[a-z]{4}[a-z' ]*")


@lru_cache(maxsize=4096)
def compare(gold: str, answer: str) -> Comparison:
    """Order matters: a gold inequality accepts its interval, and "unreadable" speaks of `gold`."""
    if (same := same_number(gold, answer)) is not None:
        return "equal" if same else "different"
    gold_text, answer_text = _as_text(gold), _as_text(answer)
    if gold_text == answer_text:
        return "equal"
    if _WORDS.fullmatch(gold_text):  # As mathematics, a word is a product of letters and equals its anagrams.
        return "different"
    try:
        outcome: Comparison = _pool.ask([gold, answer], TIME_LIMIT_SECONDS)
    except ChildLost:
        return "timed_out"
    return outcome


def equivalent(first: str, second: str) -> bool:
    """For two answers of which neither is the reference. Having no answer agrees with nothing."""
    return bool(first and second) and compare(first, second) == "equal"


def _as_text(answer: str) -> str:
    text = " ".join(re.sub(r"\\text\w*\{([^{}]*)\}", r"\1", answer).split())
    return text.lower() if _WORDS.fullmatch(text.lower()) or text.lower() in ("yes", "no") else text
