"""Grading one reply against a gold answer."""

from dataclasses import dataclass
from typing import Literal

from ..runtime.extraction import extract_answer, read_gold
from .equivalence import TIME_LIMIT_SECONDS, compare

Status = Literal["right", "wrong", "no_answer", "cut_off", "timed_out", "unreadable_gold"]


@dataclass(frozen=True)
class Verdict:
    """How a reply fared. It is true only if the reply is right."""

    status: Status
    extracted: str
    reason: str

    @property
    def correct(self) -> bool:
        return self.status == "right"

    def __bool__(self) -> bool:
        return self.correct


def grade(gold: str | float, response: str, question: str = "", *, cut_off: bool = False) -> Verdict:
    """Find the final answer in `response` and compare it with `gold`. Safe to call from any thread.

    Args:
        gold: The right answer, bare or inside a worked solution that ends in `#### 72` or a box.
        response: A model's whole reply, or just its answer.
        question: What was asked. Where the reply only repeats it, its numbers are not taken for an answer.
        cut_off: Whether the reply ran out of tokens. It then counts only if it had already stated its answer.
    """
    text = "" if response is None else str(response)
    if question.strip():
        text = text.strip().removesuffix(question.strip())
    return grade_answer(gold, extract_answer(text, cut_off=cut_off), cut_off=cut_off)


def grade_answer(gold: str | float, answer: str, *, cut_off: bool = False) -> Verdict:
    """Grade an answer that has already been extracted."""
    expected = "" if gold is None else read_gold(str(gold))
    if not expected:
        return Verdict("unreadable_gold", answer, "The gold answer is empty, or is prose that states no one answer.")
    if not answer:
        if cut_off:
            return Verdict("cut_off", "", "The reply ran out of tokens before it gave an answer.")
        return Verdict("no_answer", "", "The reply gives no final answer.")
    match compare(expected, answer):
        case "equal":
            return Verdict("right", answer, f"The answer {answer} is right.")
        case "different":
            return Verdict("wrong", answer, f"The answer {answer} is wrong; the right answer is {expected}.")
        case "timed_out":
            return Verdict("timed_out", answer, f"The answer could not be compared in {TIME_LIMIT_SECONDS:g} seconds.")
        case "unreadable":
            return Verdict("unreadable_gold", answer, f"The gold answer {expected} cannot be read as mathematics.")
