"""Whether a reply stands by an answer that it stated, takes it back, or offers others beside it."""

import re
from collections.abc import Sequence
from itertools import islice

from .closing import closing_answer
from .markup import lines_of, sentences_of
from .question import Question
from .sentences import read_sentence
from .statements import Statement, statements_in

_FAULTY = r"(?:wrong|incorrect|not (?:right|correct|possible)|a (?:mistake|slip|error)|an error|impossible)"
_RETRACTION = re.compile(
    rf"(?i)(?:^\W*|\b(?:that|this|which|it)(?: answer| result)? ?)(?:is|was|['\u2019]s|seems|looks|would be) {_FAULTY}"
    r"|\b(?:that|this|it) (?:can(?:no|['\u2019])t be|isn['\u2019]t|doesn['\u2019]t (?:seem|look)) (?:right|correct)"
    r"|\b(?:wait|oops|sorry|actually|hold on|no|but|however)\b[^\n]{0,30}?\bI (?:made an? (?:\w+ )?(?:mistake|error)|"
    r"forgot|mis\w+|was wrong|overlooked|missed)"
    r"|(?:^|[.!\n])\W*(?:correction:|scratch that|no,? wait|wait,? no\b|oops\b|I take that back)"
    r"|\b(?:actually|wait|no|sorry),? (?=(?:it|that)(?: is|['\u2019]s| should be) \W?\d|make that|I meant?\b)"
)
_DISMISSED = re.compile(rf"(?i), (?:which|but (?:that|this)) (?:is|was) {_FAULTY}\W*$")
_SECOND_GUESS = re.compile(
    r"(?i)\W*(?:or(?:,? (?:maybe|perhaps|possibly))?(?= \W{0,2}\d)|"
    r"(?:or |but |though |however, |alternatively, )?(?:maybe |perhaps )?(?:it|that|this) (?:could|might|may) "
    r"(?:also |instead )?be|(?:or )?(?:maybe|perhaps) it(?: is|['\u2019]s)|another possib\w+ (?:answer )?is) (.*)"
)
_OFFERED_TOO = re.compile(
    r"(?i)\b(?:or|otherwise|alternatively),? (?:maybe |perhaps )?(?:the )?(?:final )?$|\bif\b[^.\n]*$"
)
_DOUBT = re.compile(r"(?i)\b(?:wait|hmm+|but|however|actually|hold on|let me|let's)\b")
_REACH = 200


def committed_answer(text: str, question: Question, bold: Sequence[str], *, finished: bool) -> str | None:
    """None if the reply states no answer; "" if it took its last one back and gave no other."""
    statements = statements_in(text, question, bold)
    last = next(statements, None)
    if last is None:
        return None
    after = text[last.end :]
    following = [sentence for line in lines_of(after[: 2 * _REACH])[:2] for sentence in sentences_of(line)]
    following = [sentence for sentence in following if re.search("[A-Za-z]{2}", sentence)]
    if _DISMISSED.search(text, last.start, last.end):
        return closing_answer(after, question, bold) if finished else ""
    if retraction := _RETRACTION.search(_afterthought(after)):
        return closing_answer(after[retraction.end() :], question, bold) if finished else ""
    answers = [last.answer]
    guess = _SECOND_GUESS.fullmatch(following[0]) if following else None
    if guess and (reading := read_sentence(guess[1], question, stated=True)):
        answers.append(reading.answer)
    for earlier in islice(statements, 10) if _may_follow_another(text, last) else ():
        if not _is_offered_with(text, earlier, last):
            break
        answers.insert(0, earlier.answer)
        last = earlier
    return " or ".join(dict.fromkeys(answers))


def _afterthought(after: str) -> str:
    """The sentence after an answer, or a few if it voices doubt. Later talk of mistakes is about something else."""
    near = re.split(r"\n[-#\s]*(?!Correction)[A-Z][A-Za-z ]{2,20}(?::|\n)|\n#|\n---", after[: 2 * _REACH], maxsplit=1)[
        0
    ]
    first = re.match(r"[^.\n]*[.\s$)\]\\]*[^.\n]*\.?", near)
    return near if first is None or _DOUBT.search(first[0]) else first[0]


def _may_follow_another(text: str, statement: Statement) -> bool:
    return re.search(r"(?i)answer|####|boxed", text[max(statement.start - _REACH, 0) : statement.start]) is not None


def _is_offered_with(text: str, earlier: Statement, later: Statement) -> bool:
    """Two answers in a row with the same label and nothing between, or joined by "or", "otherwise" or a condition."""
    between = text[earlier.end : later.start]
    if len(between) > _REACH or _RETRACTION.search(between):
        return False
    same_label = text[earlier.start : earlier.start + 4] == text[later.start : later.start + 4]
    is_bare = re.fullmatch(r"(?i)[\s.,]*(?:the )?", between) and same_label and earlier.end - earlier.start < 30
    return bool(is_bare or _OFFERED_TOO.search(text, earlier.start, later.start))
