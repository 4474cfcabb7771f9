"""Signatures for the model's operators in a search over a task's candidates.

The task comes first, because every request shares it. A reply is read as JSON, never as a math answer.
"""

import dspy

_TASK = "the goal, and a candidate's form"
_SCORED = "its scores, and what the evaluator says holds it back"
_CANDIDATE = "the candidate, as JSON"
_CODE = "the program, in one ```python block"

ROUNDED = " (numbers rounded)"
NO_CANDIDATE = "The reply held no JSON list or object."
REPLY_CUT_OFF = "The reply was cut off before its candidate ended."
NOTHING_PRINTED = "The program printed no list."


class ProposeCandidate(dspy.Signature):
    """Invent a good candidate for the task. Reply with the candidate alone, as JSON on one line."""

    task: str = dspy.InputField(desc=_TASK)
    candidate: str = dspy.OutputField(desc=_CANDIDATE)


class RewriteCandidate(dspy.Signature):
    """Change the current candidate so that it scores better, heeding the evaluation. Do not repeat it. Reply with \
the new candidate alone, as JSON on one line."""

    task: str = dspy.InputField(desc=_TASK)
    current: str = dspy.InputField()
    evaluation: str = dspy.InputField(desc=_SCORED)
    candidate: str = dspy.OutputField(desc=_CANDIDATE)


class CrossCandidates(dspy.Signature):
    """Combine the good parts of two candidates into a better one. Repeat neither. Reply with the new candidate \
alone, as JSON on one line."""

    task: str = dspy.InputField(desc=_TASK)
    first: str = dspy.InputField()
    first_evaluation: str = dspy.InputField(desc=_SCORED)
    second: str = dspy.InputField()
    second_evaluation: str = dspy.InputField(desc=_SCORED)
    candidate: str = dspy.OutputField(desc=_CANDIDATE)


class WriteConstruction(dspy.Signature):
    """Write a short Python program that builds a good candidate for the task, as a plain list, and prints it. It \
has ten seconds. Reply with the code alone."""

    libraries: str = dspy.InputField(desc="what the program may import")
    task: str = dspy.InputField(desc=_TASK)
    code: str = dspy.OutputField(desc=_CODE)


class RewriteConstruction(dspy.Signature):
    """Rewrite the Python program so that the candidate it prints is valid and scores better, heeding the \
evaluation. It has ten seconds. Reply with the code alone."""

    libraries: str = dspy.InputField(desc="what the program may import")
    task: str = dspy.InputField(desc=_TASK)
    program: str = dspy.InputField()
    evaluation: str = dspy.InputField(desc="its candidate's scores and feedback, or why it failed")
    code: str = dspy.OutputField(desc=_CODE)
