"""Typed DSPy signatures. Every prompt lives here, where optimizers find it."""

from .reflection import AnswerAgain, AutoPrompt, BriefAutoPrompt, FixedReflect, Reflect, ReflectAndAnswer
from .solving import Answer, Solve

__all__ = [
    "Answer",
    "AnswerAgain",
    "AutoPrompt",
    "BriefAutoPrompt",
    "FixedReflect",
    "Reflect",
    "ReflectAndAnswer",
    "Solve",
]
