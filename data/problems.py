"""A problem is a `dspy.Example`, so every DSPy tool accepts it. On the math task its only input is its question."""

import hashlib
import json
import re
from collections.abc import Iterable, Set
from typing import Any, TypeAlias

import dspy

from .fields import as_text, inputs_of, question_text

Problem: TypeAlias = dspy.Example
SPLITS = ("train", "validation", "test")
# The question's own column, where others were joined to it.
BARE_QUESTION = "bare_question"
# How many rows of the problem's file were skipped, if any were.
BAD_ROWS = "bad_rows"
# The fields of a labelled solution or a graded proof that are judged, with their labels.
_JUDGED = ("steps", "first_error", "ratings", "response", "points")
# Fields that tell of a question, such as a proof's, and are no gold output.
_DETAILS = frozenset(
    {"id", "source", "subject", "level", "template", "solution", "guidelines", "reference_answer", "problem_id"}
    | {"variant_kind", "made_by", "original_id", "original_question", "root_question"}
    | {BARE_QUESTION, BAD_ROWS}
)


def make_problem(id: str, question: str, answer: str | None, **details: Any) -> Problem:
    """Make a problem. One with no final answer, such as a proof, has no `answer` field."""
    gold = {} if answer is None else {"answer": answer}
    return dspy.Example(id=id, question=question, **gold, **details).with_inputs("question")


def without_calculator_notes(working: str) -> str:
    """Remove the notes that GSM8K's solutions make of each calculation, as in <<3*4=12>>."""
    return re.sub(r"<<[^<>]*>>", "", working).strip()


def question_of(problem: Problem) -> str:
    """The text by which a problem is known and shown: its question, or else all its inputs."""
    inputs = inputs_of(problem)
    return problem["question"] if _asks_a_question(problem, inputs) else question_text(inputs)


def _asks_a_question(problem: Problem, inputs: dict[str, Any]) -> bool:
    """A labelled solution or a graded proof is about its question, even if it names what is judged as an input too."""
    others = inputs.keys() - {"question"}
    if "first_error" in problem:
        others -= {"steps"}
    if "points" in problem and "label" in problem:
        others -= {"problem", "proof", "response"}
    return not others and isinstance(problem.get("question"), str)


def source_of(problem: Problem) -> str:
    """The name of the set or file that a problem came from; "" if none. A task may have a `source` of its own."""
    is_an_input = "source" in inputs_of(problem)
    return str(problem.get("data_source") or (not is_an_input and problem.get("source")) or "")


def bad_rows_beside(problems: Iterable[Problem]) -> int:
    """How many rows were skipped in the files that these problems came from."""
    counts = {(source_of(each), each[BAD_ROWS]) for each in problems if isinstance(each.get(BAD_ROWS), int)}
    return sum(count for _, count in counts)


def question_key(question: str) -> str:
    """Return a key that is equal for two spacings of one question."""
    return " ".join(question.split())


def question_digest(question: str) -> str:
    return hashlib.sha256(question_key(question).encode(errors="replace")).hexdigest()[:10]


def digests(problem: Problem) -> set[str]:
    """Return the digests by which a program may know a problem.

    Release 0.1.0 remembered the question's own column, with the choices after it if a set on the hub had any.
    """
    bare, question = problem.get(BARE_QUESTION), question_of(problem)
    former = (bare, bare + question.rpartition(bare)[2]) if isinstance(bare, str) and bare else ()
    return own_digests(problem) | set(map(question_digest, former))


def is_among(problem: Problem, known: Set[str]) -> bool:
    """Whether `known`, such as a program's `tuned_on`, has a digest of this problem or of the one that it varies."""
    return bool(known) and not known.isdisjoint(digests(problem))


def own_digests(problem: Problem) -> set[str]:
    """Return the digests by which a program remembers a problem. All variants of one question share one."""
    questions = (question_of(problem), problem.get("original_question"), problem.get("root_question"))
    return {question_digest(question) for question in questions if question}


def fingerprint(problems: Iterable[Problem]) -> str:
    return hashlib.sha256(json.dumps([content_of(problem) for problem in problems]).encode()).hexdigest()[:16]


def content_of(problem: Problem) -> list[str]:
    """What is asked, and what the answer is held against."""
    inputs = inputs_of(problem)
    judged = [name for name in (("answer",) if "answer" in problem else _JUDGED) if name in problem]
    is_question = _asks_a_question(problem, inputs)
    if judged and is_question:
        return [problem["question"], *(str(problem[name]) for name in judged)]
    details = _DETAILS if is_question else ("id", "source", BAD_ROWS)
    gold = sorted(name for name, _ in problem.items() if name not in inputs and name not in details)
    return [question_of(problem), *(f"{name}: {as_text(problem[name])}" for name in gold)]
