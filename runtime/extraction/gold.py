"""Reading a gold answer, which may be bare or stand at the end of a worked solution."""

import re

from .boxes import boxes_in, read_box
from .commitment import committed_answer
from .markup import LONGEST_ANSWER, has_words, math_spans, without_emphasis
from .mentions import mentions_in, result_of
from .phrases import read_phrase
from .question import Question

_PLACEHOLDER = re.compile(r"(?i)n/a|nan|null|tbd|todo|#[A-Z/0]+[!?]?|\W*")
_DANGLING = re.compile(r"(?:[\^_=/+]|\\(?:[dt]?frac(?:\{[^{}]*\})?|sqrt|times|cdot))$")
_WANTS_ALL = re.compile(r"(?i)separated by commas|\b(?:find|enter|list) all\b")


def gold_answer(gold: str, question: Question) -> str:
    """ "" for a placeholder, broken LaTeX, or working with no stated answer: a guess would mark replies wrongly."""
    text = without_emphasis(gold)[0].strip()
    boxed = list(dict.fromkeys(read_box(box.content, question) for box in boxes_in(text)))
    if len(boxed) > 1 and _WANTS_ALL.search(question.text) and "," not in boxed[-1]:
        return ", ".join(boxed)
    if stated := committed_answer(text, question, (), finished=True):
        return stated
    if (
        len(text) > LONGEST_ANSWER
        or _is_broken(text)
        or (_PLACEHOLDER.fullmatch(text) and text not in ("∞", "∅", "-∞"))
    ):
        return ""
    text = " ".join(text.split())
    answer = read_phrase(text, Question(""))
    if not has_words(text) or has_words(answer) or re.fullmatch(r"\(?[A-J]\)?.*|(?i:yes|no|true|false)", answer):
        return answer
    mentions = mentions_in(text)
    if not mentions or ", " in answer or " or " in answer or " to " in answer:
        return answer if _is_whole(text, answer) else text
    if len(mentions) == 1 and not re.search(r"\b(?:for|where|if|and|or|except)\b", text) and not _is_formula(text):
        return answer
    return "" if re.search(r"\d[^.]*\b(?:so|therefore|thus|then)\b|\d ?= ?\W?\d|\. [A-Z]", text) else text


def _is_broken(text: str) -> bool:
    bare = re.sub(r"\\[{}]", "", text)
    return bare.count("{") != bare.count("}") or _DANGLING.search(bare.strip("$ ")) is not None


def _is_whole(text: str, answer: str) -> bool:
    """Whether `answer` left out nothing but linking words and units."""
    return re.findall(r"\d+", text) == re.findall(r"\d+", answer) and len(re.findall("[A-Za-z]{3,}", text)) <= 3


def _is_formula(text: str) -> bool:
    return any(result_of(content) != content or re.search("[A-Za-z]", content) for _, _, content in math_spans(text))
