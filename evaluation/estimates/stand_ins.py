"""Stand-in replies, which steer a program down its shortest and longest paths without a model."""

import itertools
import re
import threading
from collections.abc import Collection, Mapping
from enum import Enum, auto
from typing import Any

import dspy

from ...data.fields import results_among
from ...modules.tasks import Task
from ...signatures.programming import APPROVE, DECLARATION
from ...signatures.verification import numbered

AGREED_ANSWER = "1"
MOST_STEPS, USUAL_STEPS = 20, 6
FEEDBACK_WORDS = 100

_WORD = "work"  # One token in any vocabulary.
_SHORTEST_STEP = 16
_LAST_STEP, _REPAIR = "Lastly", "Instead"


class Scenario(Enum):
    """How a run goes."""

    PASSES = auto()
    # No reply can be read. That skips a gate's calls, and keeps going a program that stops at its first answer.
    UNREADABLE = auto()
    # No two answers agree, no critic approves, and every step is faulted, disputed and repaired.
    FAILS = auto()
    # Likewise, but a check that stops at the first wrong step must read to the end. From the first repair on, one
    # answer keeps coming back, so the solver makes the later attempts.
    FAILS_LATE = auto()


def checker(args: dict[str, Any], pred: dspy.Prediction) -> dspy.Prediction:
    """In place of a user's: it passes the agreed answer, and no other."""
    results = results_among(dict(pred.items())).values()
    return dspy.Prediction(score=all(each == AGREED_ANSWER for each in results), feedback=f"{_WORD} " * FEEDBACK_WORDS)


class StandInTask(Task):
    """A user's task whose outputs may be any text, since no stand-in could meet every type."""

    def _typed(self, found: Mapping[str, Any]) -> dict[str, Any]:
        if not all(results_among(found).values()):
            raise ValueError("The reply gave no answer.")
        return dict(found)


class StandIn:
    """Replies for one problem. A later prompt may quote them, so they are as long as real ones could be."""

    def __init__(self, scenario: Scenario, most_steps: int = MOST_STEPS) -> None:
        self._scenario, self._most_steps = scenario, most_steps
        self._numbers = itertools.count(2)
        self._approved: set[str] = set()
        self._repeated = ""
        self._lock = threading.Lock()

    def reply(
        self, fields: list[str], inputs: Mapping[str, Any], tokens: int, results: Collection[str] = ()
    ) -> dict[str, str]:
        """`results` are the outputs of a user's own task. Unlike a final number, they may fill the whole reply."""
        gives_answer = "solution" in fields or "last_answer" in inputs or set(fields) <= set(results)
        own = [name for name in fields if gives_answer and name.removeprefix("task_") in results]
        if not own:
            return self._reply(fields, inputs, tokens)
        reply = self._reply([*(name for name in fields if name not in own), "answer"], inputs, tokens)
        answer = reply.pop("answer")
        if answer not in ("", AGREED_ANSWER):
            answer += f" {_WORD}" * (tokens // len(own))
        if self._scenario is Scenario.FAILS_LATE:
            self._repeated = self._repeated or inputs.get("last_answer", "")
            answer = self._repeated or answer
        return reply | dict.fromkeys(own, answer)

    def _reply(self, fields: list[str], inputs: Mapping[str, Any], tokens: int) -> dict[str, str]:
        with self._lock:
            number = str(next(self._numbers))
            if self._scenario is Scenario.UNREADABLE:
                return {name: "" if name == "answer" else self._prose(tokens // len(fields)) for name in fields}
            if self._scenario is Scenario.PASSES:
                return {name: self._passing(name, inputs, tokens) for name in fields}
            room = tokens // max(len(set(fields) - {"answer", "verdict"}), 1)
            return {name: self._failing(name, inputs, number, room) for name in fields}

    def _passing(self, name: str, inputs: Mapping[str, Any], tokens: int) -> str:
        """With tokens to fill, a solution has working, and is split into its steps."""
        if tokens and name == "solution":
            return f"{self._prose(tokens)} the answer is {AGREED_ANSWER}"
        if tokens and name in ("starts", "steps"):
            return self._failing(name, inputs, AGREED_ANSWER, tokens)
        return _briefest(name, inputs)

    def _prose(self, tokens: int) -> str:
        steps = min(max(tokens // _SHORTEST_STEP, 1), self._most_steps)
        words = f" {_WORD}" * max(tokens // steps - 3, 0)
        return "\n".join(f"{opening}{words}." for opening in ["Next"] * (steps - 1) + [_LAST_STEP]) if tokens else ""

    def _failing(self, name: str, inputs: Mapping[str, Any], number: str, tokens: int) -> str:
        match name:
            case "answer":
                return number
            case "solution":
                return f"Try {number}: {self._prose(tokens)} the answer is {number}"
            case "code":
                comments = "".join(f"# {line}\n" for line in f"Try {number}: {self._prose(tokens)}".splitlines())
                return f"```python\n{comments}print({number})\n```"
            case "verdict":
                return "revise"
            case "starts":
                return ", ".join(re.findall(r"^\[(\d+)\]", inputs["sentences"], re.MULTILINE))
            case "steps":
                return numbered(re.split(r"\n+|(?<=\.) (?=[A-Z])", inputs["text"]))
            case "review":
                return self._review(inputs, number)
            case "choice":
                return _choice(inputs["ballot"]) if self._scenario is Scenario.FAILS_LATE else ""
            case "rewritten":
                return str(inputs["later_steps"])
        return self._prose(tokens)

    def _review(self, inputs: Mapping[str, Any], number: str) -> str:
        if "steps" in inputs:
            faulted = (line.partition(": ") for line in inputs["steps"].splitlines())
            return "\n".join(f"Wrong {label}: {_REPAIR} {number} {text}" for label, _, text in faulted)
        asked = repr(sorted(inputs.items()))
        if self._scenario is Scenario.FAILS_LATE and _LAST_STEP not in inputs["step"] and asked not in self._approved:
            self._approved.add(asked)  # One perspective approves, and the vote upholds it against the others.
            return "Right."
        return f"Wrong: {_REPAIR} {number} {inputs['step']}"


def _briefest(name: str, inputs: Mapping[str, Any]) -> str:
    return {
        "answer": AGREED_ANSWER,
        "solution": AGREED_ANSWER,
        "code": f"```python\nprint({AGREED_ANSWER})\n```",
        "verdict": "correct" if "attempt" in inputs else APPROVE,
        "message": f"{DECLARATION} {AGREED_ANSWER}",
        "starts": "1",
        "steps": numbered([inputs.get("text", "")]),
        "review": "Right.",
        "rewritten": "No change.",
    }.get(name, _WORD)


def _choice(ballot: str) -> str:
    """The version that approves a lone step, if there is one."""
    approving = re.search(rf"^([A-E]) \(\d+ for\): (?!{_REPAIR}|The step is wrong)", ballot, re.MULTILINE)
    return approving[1] if approving else ""
