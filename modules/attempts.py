"""The record of what a program did on one question, and the answer that follows from it."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import dspy

from ..data.fields import BOOKKEEPING, WORKING, as_data
from ..metrics.equivalence import equivalent
from ..metrics.yes_or_no import shown
from ..runtime.budget.usage import Usage, total

_LONGEST_REPR = 400


def as_call(name: str, parts: Sequence[str]) -> str:
    """A short `repr`, in the form of a call."""
    return f"{name}({textwrap.shorten(', '.join(parts), _LONGEST_REPR, placeholder=' ...')})"


@dataclass(frozen=True)
class Confidence:
    """The chance that an answer is right, if that is known, and whether the program declines to stand by it."""

    chance: float | None = None
    abstained: bool = False

    def as_data(self) -> dict[str, Any]:
        return {"confidence": self.chance, "abstained": self.abstained}


class Prediction(dspy.Prediction):
    """A program's result. It prints in a few lines, and `toDict` gives JSON.

    A signature may have outputs of its own named `confidence` and `abstained`. Ours are always in `calibrated`.
    """

    @property
    def confidence(self) -> Any:
        """The chance that the answer is right. None unless the program is as it was when it was compiled."""
        return self.get("confidence", confidence_in(self).chance)

    @property
    def abstained(self) -> Any:
        """Whether the answer is only a best guess, by a program that was compiled with a most error."""
        return self.get("abstained", confidence_in(self).abstained)

    def toDict(self) -> dict[str, Any]:
        plain = confidence_in(self).as_data() if "calibrated" in self else {}
        plain |= {name: as_data(value) for name, value in self.items() if name not in ("attempts", "calibrated")}
        return plain | ({"attempts": [each.toDict() for each in self.attempts]} if "attempts" in self else {})

    def __repr__(self) -> str:
        own = [name for name in self.keys() if name not in (*BOOKKEEPING, "calls")]
        parts = [f"{name}={shown(self[name], 80)[:100]}" for name in sorted(own, key=lambda name: name in WORKING)]
        parts += [f"{name}={shown(self[name], 120)}" for name in ("failure", "cut_off") if self.get(name)]
        parts += [f"{name}={value}" for name, value in confidence_in(self).as_data().items() if value]
        parts += [f"attempts={len(self.attempts)}"] if "attempts" in self else []
        parts += [f"calls={self.usage.calls}", f"tokens={self.usage.tokens}"] if "usage" in self else []
        return as_call("Prediction", parts)


def confidence_in(prediction: dspy.Prediction) -> Confidence:
    found = prediction.get("calibrated")
    return found if isinstance(found, Confidence) else Confidence()


@dataclass(frozen=True)
class TypedOutputs:
    """The outputs of a user's own signature, as their declared types.

    Attributes:
        failure: Why they could not be read. Each value is then None.
        vote: The same for all the attempts at a question that gave the same answer.
    """

    values: dict[str, Any]
    failure: str = ""
    vote: str = ""


@dataclass(frozen=True)
class Step:
    """One predictor's call. It is not `parsed` if the reply lacked what was asked for, and a fallback stood in.

    Attributes:
        answer_line: The answer as it was stated, if extraction kept only a part of that. Only a judge is shown it.
        typed: Under a user's own signature, the outputs that `outputs["answer"]` shows as text.
        exemplar: The call by the names of the predictor's own fields, where those differ. Empty if it can make none.
        calls: Those inside a user's module, if this step ran one.
        gave_the_answer: A meta-prompter answered the question in place of writing a prompt.
        logprob: The mean log-probability of the reply's tokens, if the server gave them.
    """

    role: str
    inputs: dict[str, str]
    outputs: dict[str, str]
    usage: Usage
    cut_off: bool
    parsed: bool = True
    answer_line: str = ""
    typed: TypedOutputs | None = None
    exemplar: dict[str, str] | None = None
    calls: tuple["Step", ...] = ()
    gave_the_answer: bool = False
    logprob: float | None = None

    def as_outcome(self) -> "Outcome":
        answer, solution = self.outputs["answer"], self.outputs["solution"]
        return Outcome(answer, solution, self.cut_off, answer_line=self.answer_line, typed=self.typed)


@dataclass(frozen=True)
class Decision:
    """A gate's decision on one attempt.

    `samples` are the independent answers newly drawn to reach it, and `steps` any other calls that it made. A gate
    that weighs votes gives `weights`: one for each attempt and sample so far, in the order of their making. A checker
    gives its `score`.
    """

    passed: bool
    feedback: str = ""
    samples: tuple["Attempt", ...] = ()
    steps: tuple[Step, ...] = ()
    weights: tuple[float, ...] = ()
    score: float | None = None

    @property
    def usage(self) -> Usage:
        return total(sample.usage for sample in self.samples) + total(step.usage for step in self.steps)


@dataclass(frozen=True)
class Outcome:
    """An answer that is not simply the last call's: a program's output, say. `failure` is why a program gave none."""

    answer: str
    solution: str
    cut_off: bool = False
    failure: str = ""
    answer_line: str = ""
    typed: TypedOutputs | None = None


@dataclass(frozen=True)
class Attempt:
    """One answer to the question.

    Attributes:
        prompt: What guided it: the solver's instructions, or the layer's reflection prompt.
        reflection: What the model made of the earlier answers; "" where there was no reflection.
        steps: The calls that made it. The last gave the answer, unless there is an `outcome`.
        gate: The gate's decision; None where no gate ran.
        is_final: Whether the strategy itself has nothing to add, as when its teacher approves. A gate overrules this.
        recalculation: The other answer that its equations give when worked exactly. `as_counted` says when that counts.
        corrected_from: The answer that the model gave before the arithmetic check and a fresh attempt both gave this.
        model: The model that made it, if that is its layer's own or a replay; otherwise "".
    """

    prompt: str
    reflection: str
    steps: tuple[Step, ...]
    gate: Decision | None = None
    outcome: Outcome | None = None
    is_final: bool = False
    recalculation: Outcome | None = None
    corrected_from: str = ""
    model: str = ""

    @property
    def question(self) -> str:
        return self.steps[0].inputs["question"]

    @property
    def answer(self) -> str:
        return self.outcome.answer if self.outcome else self.steps[-1].outputs["answer"]

    @property
    def solution(self) -> str:
        return self.outcome.solution if self.outcome else self.steps[-1].outputs["solution"]

    @property
    def answer_line(self) -> str:
        return (self.outcome or self.steps[-1]).answer_line

    @property
    def typed(self) -> TypedOutputs | None:
        return (self.outcome or self.steps[-1]).typed

    @property
    def failure(self) -> str:
        """Why the outputs of a user's own signature could not be read; "" if they could."""
        return self.typed.failure if self.typed else ""

    def toDict(self) -> dict[str, Any]:
        """DSPy calls this when it turns a prediction that holds attempts into plain data."""
        return {"answer": self.answer, "solution": self.solution, "cut_off": self.cut_off, **as_data(self)}

    @property
    def is_proof(self) -> bool:
        return "proof" in self.steps[-1].outputs

    @property
    def cut_off(self) -> bool:
        return self.outcome.cut_off if self.outcome else self.steps[-1].cut_off

    @property
    def usage(self) -> Usage:
        """The calls and tokens that made this attempt. Those that checked it are in `gate.usage`."""
        return total(step.usage for step in self.steps)

    def as_outcome(self) -> Outcome:
        """For a later attempt that keeps this one's answer."""
        return Outcome(self.answer, self.solution, self.cut_off, answer_line=self.answer_line, typed=self.typed)

    @property
    def samples(self) -> tuple["Attempt", ...]:
        return self.gate.samples if self.gate else ()


def conclude(attempts: Sequence[Attempt], depth: int) -> dspy.Prediction:
    """What a program of `depth` layers returns, given the attempts of a run at least that deep."""
    attempts = [replace(attempts[0], gate=None)] if depth == 0 else list(attempts[: depth + 1])
    chosen = chosen_among(attempts)
    usage = total(each.usage for each in attempts) + total(each.gate.usage for each in attempts if each.gate)
    return prediction_of(chosen, attempts=attempts, usage=usage, corrections=corrections_in(attempts))


def chosen_among(attempts: Sequence[Attempt]) -> Attempt:
    """The attempt or sample whose answer stands, if no more are made.

    An attempt that passed stands. If none did, a checker's best-scored one stands, and under any other gate all vote.
    Where no gate ran, the last with an answer stands.
    """
    last = attempts[-1]
    if last.is_proof:  # Proofs cannot vote.
        chosen = max(reversed(attempts), key=lambda each: (bool(each.solution), not each.cut_off))
    elif last.gate is None:
        chosen = next((each for each in reversed(attempts) if each.answer), last)
    elif last.gate.passed:
        chosen = last
    else:
        chosen = best_scored(attempts) or _vote(with_samples(attempts), last.gate.weights)
    return chosen


def best_scored(attempts: Iterable[Attempt]) -> Attempt | None:
    """The first of those that a checker scored highest; None if it scored none."""
    scored = [(each.gate.score, each) for each in attempts if each.gate and each.gate.score is not None]
    return max(scored, key=lambda pair: pair[0])[1] if scored else None


def with_samples(attempts: Sequence[Attempt]) -> list[Attempt]:
    """The attempts and their gates' samples, in the order in which they were made."""
    return [each for attempt in attempts for each in (attempt, *attempt.samples)]


def calls_in(steps: Sequence[Step]) -> list[Step]:
    """The steps, with the calls inside a user's module in place of the step that ran it."""
    return [call for step in steps for call in step.calls or [step]]


def prediction_of(attempt: Attempt, **extra: object) -> dspy.Prediction:
    extra |= {"answer_line": attempt.answer_line} if attempt.answer_line else {}
    extra |= {"failure": attempt.failure} if attempt.failure else {}
    outputs = attempt.typed.values if attempt.typed else {"answer": attempt.answer}
    return Prediction(
        {**outputs, "solution": outputs.get("solution", attempt.solution), "cut_off": attempt.cut_off, **extra}
    )


def standing_in(prediction: dspy.Prediction) -> Attempt | None:
    """The attempt or sample whose very values a program's prediction holds."""

    def stands(attempt: Attempt) -> bool:
        return all(prediction.get(name) is value for name, value in prediction_of(attempt).items())

    return next(filter(stands, with_samples(prediction.attempts)), None)


def same_answer(first: Attempt | Outcome, second: Attempt | Outcome, question: str) -> bool:
    """Having no answer agrees with nothing."""
    if first.typed and second.typed:
        return bool(first.answer) and first.typed.vote == second.typed.vote
    return equivalent(first.answer, second.answer, question)


def _vote(candidates: Sequence[Attempt], weights: Sequence[float]) -> Attempt:
    """The earliest that itself gave the weightiest answer. A tie goes to the earliest; by default each weighs 1."""
    votes, counted = dict(enumerate(weights)), as_counted(candidates)
    groups = groups_of(counted, candidates[0].question)
    winners = max(groups, key=lambda group: sum(votes.get(index, 1) for index in group), default=[0])
    return candidates[min(winners, key=lambda index: counted[index] is not candidates[index])]


def as_counted(voters: Sequence[Attempt]) -> list[Attempt]:
    """The voters, with a corrected copy in place of each whose recalculated answer has independent support.

    A false equation may be a slip, or a loose way to write something true, such as 70 + 90 / 2 = 80 for a mean. So a
    vote moves only if at least as many voters reached the recalculated answer by themselves as gave the written one.
    """

    def counted(voter: Attempt) -> Attempt:
        if voter.recalculation is None:
            return voter
        question, recalculated = voter.question, voter.recalculation.answer
        as_written = sum(equivalent(each.answer, voter.answer, question) for each in voters)
        support = sum(equivalent(each.answer, recalculated, question) for each in voters if not each.recalculation)
        return replace(voter, outcome=voter.recalculation) if support >= max(as_written, 1) else voter

    return [counted(voter) for voter in voters]


def corrections_in(attempts: Sequence[Attempt]) -> list[str]:
    """A sentence for each attempt or sample whose answer or vote was corrected by exact arithmetic."""
    names, sentences = [], []
    for layer, attempt in enumerate(attempts):
        names.append(f"Layer {layer}" if layer else "The first attempt")
        names += ["A sample of the gate"] * len(attempt.samples)
    voters = with_samples(attempts)
    for name, voter, counted in zip(names, voters, as_counted(voters), strict=True):
        support = f"Another attempt reached {counted.answer} by itself"
        if voter.corrected_from:
            sentences.append(f"{name} corrected the arithmetic behind {voter.corrected_from}. {support}.")
        elif counted is not voter:
            slip = f"{name} answered {voter.answer}, but its arithmetic gives {counted.answer}"
            sentences.append(f"{slip}. {support}, so this one's vote counts for that.")
    return sentences


def groups_of(candidates: Sequence[Attempt], question: str) -> list[list[int]]:
    """The places of those that have an answer, in groups of equivalent ones."""
    groups: list[list[int]] = []
    for index, candidate in enumerate(candidates):
        alike = (group for group in groups if same_answer(candidates[group[0]], candidate, question))
        if group := next(alike, None):
            group.append(index)
        elif candidate.answer:
            groups.append([index])
    return groups
