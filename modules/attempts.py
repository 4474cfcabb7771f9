"""The record of what a program did on one question, and the answer that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import dspy

from ..metrics.equivalence import equivalent
from ..runtime.usage import Usage, total


@dataclass(frozen=True)
class Step:
    """One predictor's call."""

    role: str
    inputs: dict[str, str]
    outputs: dict[str, str]
    usage: Usage
    cut_off: bool


@dataclass(frozen=True)
class Decision:
    """A gate's decision on one attempt. `samples` are the independent answers newly drawn to reach it."""

    passed: bool
    feedback: str = ""
    samples: tuple["Attempt", ...] = ()

    @property
    def usage(self) -> Usage:
        return total(sample.usage for sample in self.samples)


@dataclass(frozen=True)
class Attempt:
    """One answer to the question.

    Attributes:
        prompt: What guided it: the solver's instructions, or the layer's reflection prompt.
        reflection: What the model made of the earlier answers; "" where there was no reflection.
        steps: The calls that made it, the last of which gave the answer.
        gate: The gate's decision; None at depth 0, where no gate runs.
    """

    prompt: str
    reflection: str
    steps: tuple[Step, ...]
    gate: Decision | None = None

    @property
    def question(self) -> str:
        return self.steps[-1].inputs["question"]

    @property
    def answer(self) -> str:
        return self.steps[-1].outputs["answer"]

    @property
    def solution(self) -> str:
        return self.steps[-1].outputs["solution"]

    @property
    def cut_off(self) -> bool:
        return self.steps[-1].cut_off

    @property
    def usage(self) -> Usage:
        """The calls and tokens that made this attempt. Those that checked it are in `gate.usage`."""
        return total(step.usage for step in self.steps)

    @property
    def samples(self) -> tuple["Attempt", ...]:
        return self.gate.samples if self.gate else ()


def conclude(attempts: Sequence[Attempt], depth: int) -> dspy.Prediction:
    """What a program of `depth` layers returns, given the attempts of a run at least that deep."""
    attempts = [replace(attempts[0], gate=None)] if depth == 0 else list(attempts[: depth + 1])
    everything = with_samples(attempts)
    last = attempts[-1]
    chosen = last if last.gate and last.gate.passed else _vote(everything)
    return prediction_of(chosen, attempts=attempts, usage=total(each.usage for each in everything))


def with_samples(attempts: Sequence[Attempt]) -> list[Attempt]:
    """The attempts and their gates' samples, in the order in which they were made."""
    return [each for attempt in attempts for each in (attempt, *attempt.samples)]


def prediction_of(attempt: Attempt, **extra: object) -> dspy.Prediction:
    return dspy.Prediction(answer=attempt.answer, solution=attempt.solution, cut_off=attempt.cut_off, **extra)


def _vote(candidates: Sequence[Attempt]) -> Attempt:
    """The earliest member of the largest group of equivalent answers; a tie goes to the earliest group."""
    groups: list[list[Attempt]] = []
    for candidate in candidates:
        alike = (group for group in groups if equivalent(group[0].answer, candidate.answer, candidate.question))
        if group := next(alike, None):
            group.append(candidate)
        elif candidate.answer:
            groups.append([candidate])
    return max(groups, key=len)[0] if groups else candidates[0]
