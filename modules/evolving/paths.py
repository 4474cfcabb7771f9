"""A reasoning path, and what can be told of it without a model."""

import re
from dataclasses import dataclass
from functools import cached_property

from ..attempts import Attempt, Step
from ..verification.splitting import sentences_of

_LABEL = re.compile(r"^[\s*#]{0,8}(?:step \d{1,4}[:.)]|\d{1,2}[.)](?=\s))[\s*]*", re.IGNORECASE)
# A piece of one of these, such as "Mr." or "\begin{align*}", would be judged as a step, and its next use as a repeat.
_WHOLE = re.compile(
    r"\b(?:Mrs?|Ms|Dr|Prof|St|Mt)\. +|\\begin\{([a-z]+\*?)\}.{0,2000}?\\end\{\1\}|\[asy\].{0,4000}?\[/asy\]", re.DOTALL
)
_TOKEN = re.compile(r"\w+|[^\w\s]")
_TERM = re.compile(r"\w+|[-+*/^=<>]")
_CALCULATION = re.compile(
    r"[\w)}!%]\s?(?:[-+*/^\u00d7\u00f7]|\\(?:times|cdot|div)|plus|minus|times|of|divided by|x)\s?[$\\({]*\d"
    r"|[\w)}]\s?[-+*/^]\s?[a-z(]\b|\\d?frac|\\sqrt"
)
_OPENERS = {"so", "thus", "then", "hence", "therefore", "again"}
_ANNOUNCING = _OPENERS | {"the", "final", "answer", "is", "boxed", "text"}
_SHORTEST_ARGUMENT = 12  # Words.
# The length at which a path with no repeated step has an efficiency of a half.
_HALVING_TOKENS = 100


@dataclass(frozen=True)
class Path:
    """One solution. `operator` is greedy, sample, memory, crossover or mutation, and `parents` are paths' ids."""

    id: int
    generation: int
    operator: str
    parents: tuple[int, ...]
    call: Step

    @cached_property
    def attempt(self) -> Attempt:
        return Attempt("", "", (self.call,))

    @property
    def answer(self) -> str:
        return self.attempt.answer

    @cached_property
    def steps(self) -> tuple[str, ...]:
        """Its lines and sentences."""
        steps = (_LABEL.sub("", each).strip() for each in sentences_of(self.attempt.solution, _WHOLE))
        return tuple(step for step in steps if re.search(r"\w", step))

    @property
    def is_valid(self) -> bool:
        return bool(self.answer) and not self.call.cut_off

    @cached_property
    def has_working(self) -> bool:
        """Whether it does more than announce its answer: by a calculation, two other steps, or a longer argument."""
        if not self.is_valid:
            return False
        answer = re.compile(rf"(?<![\w.]){re.escape(self.answer)}(?!\w)")
        # The answer may itself be a fraction or a sum, so a calculation counts only apart from it, or before an "=".
        rests = [answer.sub(" ", step) for step in self.steps]
        if any(map(_CALCULATION.search, [*rests, *(step.rpartition("=")[0] for step in self.steps)])):
            return True
        words = [[word for word in re.findall(r"\w+", rest.casefold()) if word not in _ANNOUNCING] for rest in rests]
        others = sum(bool(said) and not answer.search(step) for step, said in zip(self.steps, words, strict=True))
        return others >= 2 or sum(map(len, words)) >= _SHORTEST_ARGUMENT

    @property
    def content(self) -> tuple[object, ...]:
        """Equal for two paths that say the same."""
        return self.answer, self.call.cut_off, "".join("".join(self.steps).split())


@dataclass(frozen=True)
class Analysis:
    """`repeats` are the 0-based steps that say nothing new."""

    efficiency: float
    repeats: tuple[int, ...] = ()


def analyse(path: Path) -> Analysis:
    """The share of steps that are new, discounted by length. Leaving out the working earns nothing.

    Length is counted here and not by the provider, whose count may include hidden thinking.
    """
    if not path.has_working:
        return Analysis(0.0)
    said, repeats = "", []
    for index, step in enumerate(path.steps):
        terms = " ".join(term for term in _TERM.findall(step.casefold()) if term not in _OPENERS)
        if f" {terms} " in said:
            repeats.append(index)
        said += f" {terms} \n"
    tokens = sum(len(_TOKEN.findall(step)) for step in path.steps)
    fresh = 1 - len(repeats) / len(path.steps)
    return Analysis(fresh * _HALVING_TOKENS / (_HALVING_TOKENS + tokens), tuple(repeats))
