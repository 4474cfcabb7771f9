"""A problem is a `dspy.Example` whose only input is its question, so every DSPy tool accepts it."""

import hashlib
import json
from collections.abc import Iterable
from typing import TypeAlias

import dspy

Problem: TypeAlias = dspy.Example
SPLITS = ("train", "validation", "test")


def make_problem(id: str, question: str, answer: str, **details: str) -> Problem:
    return dspy.Example(id=id, question=question, answer=answer, **details).with_inputs("question")


def question_key(question: str) -> str:
    """Two questions with the same key are the same question."""
    return " ".join(question.split())


def question_digest(question: str) -> str:
    return hashlib.sha256(question_key(question).encode(errors="replace")).hexdigest()[:10]


def fingerprint(problems: Iterable[Problem]) -> str:
    pairs = [(problem.question, str(problem.answer)) for problem in problems]
    return hashlib.sha256(json.dumps(pairs).encode()).hexdigest()[:16]
