"""Signatures for TextualVerifier, after Situmorang et al. (2025). The wording is this project's own.

Each has one output, and none but the restatement asks for a right step to be copied: generated tokens cost the most.
"""

from collections.abc import Sequence

import dspy

# The paper's default comes first. It does not print its other four, so these are stand-ins.
PERSPECTIVES = {
    "calculation": "Look for slips in calculation: each operation must be the one needed, and give the stated result.",
    "fidelity": "Look for misreadings: each number and condition must be what the question says.",
    "logic": "Look for faults of logic: each claim must follow from the question and from what came before.",
    "completeness": "Look for omissions: no quantity, case or condition that matters may be left out.",
    "recomputation": "Work out each result yourself, by another route if there is one, and compare.",
}

_MEANT = "what the text was meant to do; if absent, to solve the question"


class SplitSteps(dspy.Signature):
    """Group the numbered sentences into steps of reasoning. Reply only with the number of each step's first \
sentence, such as "1, 2, 4"."""

    question: str = dspy.InputField()
    sentences: str = dspy.InputField()
    starts: str = dspy.OutputField(desc="rising numbers, with commas between them")


class RestateSteps(dspy.Signature):
    """Restate the text as short numbered steps, one on each line. Keep every claim, number and equation as it is, \
even a wrong one. Add nothing."""

    question: str = dspy.InputField()
    text: str = dspy.InputField()
    steps: str = dspy.OutputField(desc='lines of the form "Step 1: ..."')


class ReviewStep(dspy.Signature):
    """Check one step of a solution. If it is right, reply "Right." If not, reply "Wrong:" and the corrected step."""

    instruction: str = dspy.InputField(desc=_MEANT)
    question: str = dspy.InputField()
    earlier_steps: str = dspy.InputField(desc="already checked; may be absent")
    step: str = dspy.InputField()
    review: str = dspy.OutputField(desc='"Right.", or "Wrong:" and the corrected step')


class ReviewSteps(dspy.Signature):
    """Check every step of a solution. If all are right, reply "Right." If not, reply with one line for each wrong \
step: "Wrong step", its number, a colon, and the corrected step."""

    instruction: str = dspy.InputField(desc=_MEANT)
    question: str = dspy.InputField()
    steps: str = dspy.InputField()
    review: str = dspy.OutputField(desc='"Right.", or lines of the form "Wrong step 2: the corrected step"')


class Vote(dspy.Signature):
    """Checkers disagree. Under each heading of the ballot, choose the version that is right; if several are, the one \
with most support. Reply with one line for each heading: the heading, a colon and a letter."""

    instruction: str = dspy.InputField(desc=_MEANT)
    question: str = dspy.InputField()
    steps: str = dspy.InputField(desc="the steps as they stand; may be absent")
    ballot: str = dspy.InputField()
    choice: str = dspy.OutputField(desc='lines of the form "Step 2: B"')


class MergeSteps(dspy.Signature):
    """Some steps were corrected. Rewrite the later steps so that they follow from the corrections, one on each line, \
under their own numbers. If none needs it, reply "No change."."""

    instruction: str = dspy.InputField(desc=_MEANT)
    question: str = dspy.InputField()
    corrected_steps: str = dspy.InputField(desc="the steps up to the first correction")
    later_steps: str = dspy.InputField()
    rewritten: str = dspy.OutputField(desc='lines of the form "Step 3: ...", or "No change."')


class Decide(dspy.Signature):
    """Decide between an original text and its revision. Reply "Replace." if the revision is better, "Keep." if the \
original is, or "Enhance:" and one more step if the original lacks only that."""

    instruction: str = dspy.InputField(desc=_MEANT)
    question: str = dspy.InputField()
    original: str = dspy.InputField()
    revision: str = dspy.InputField()
    decision: str = dspy.OutputField(desc='"Replace.", "Keep.", or "Enhance:" and the step to add')


class AnswerFromVerified(dspy.Signature):
    """Solve the math problem from its checked steps. Rely on those marked VERIFIED, and redo any other."""

    question: str = dspy.InputField()
    checked_steps: str = dspy.InputField()
    solution: str = dspy.OutputField(desc="the steps, with their arithmetic")
    answer: str = dspy.OutputField(desc="the final answer alone")


class RateStep(dspy.Signature):
    """Rate one step of a solution to a math problem. Reply "Good." if it is right and makes progress, "Neutral." if \
it is not wrong but makes none, or "Bad." if it is wrong."""

    question: str = dspy.InputField()
    earlier_steps: str = dspy.InputField(desc="absent for the first step")
    step: str = dspy.InputField()
    rating: str = dspy.OutputField(desc='"Good.", "Neutral." or "Bad."')


def numbered(steps: Sequence[str], start: int = 0) -> str:
    """Each step is flattened to one line, so that none can pass for two."""
    return "\n".join(f"Step {index + 1}: {' '.join(step.split())}" for index, step in enumerate(steps, start))
