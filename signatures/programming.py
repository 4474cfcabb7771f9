"""Signatures for solving with programs.

Code has a field to itself, because a field named `answer` is read as prose. `libraries` is an input, not part of the
instructions, so that a saved program suits any sandbox; it comes first because every request shares it.
"""

import dspy

_LIBRARIES = "what the program may import"
_CODE = "the program, in one ```python block"
_PROGRAM = "its code, and what running it gave"

APPROVE = "approve"
DECLARATION = "Final answer:"

# What a model is told in place of a result.
NO_CODE = "The reply held no program."
CUT_OFF = "The reply was cut off, so nothing was run. Write a shorter program."
NO_ANSWER = "The program printed no answer."
VARIABLES_LOST = "All variables were lost."
NOT_STARTED = "Nothing has been said yet."


class WriteProgram(dspy.Signature):
    """Write a short Python program that solves the math problem and prints only the answer. Reply with the code \
alone."""

    libraries: str = dspy.InputField(desc=_LIBRARIES)
    question: str = dspy.InputField()
    code: str = dspy.OutputField(desc=_CODE)


class WriteCheck(dspy.Signature):
    """Check a math problem by computing it. Write a Python function that names each quantity and returns what is \
asked, and print its value. Reply with the code alone."""

    libraries: str = dspy.InputField(desc=_LIBRARIES)
    question: str = dspy.InputField()
    code: str = dspy.OutputField(desc=_CODE)


class RepairProgram(dspy.Signature):
    """A Python program for the math problem failed. Write a whole new one that avoids the error and prints only the \
answer. Reply with the code alone."""

    libraries: str = dspy.InputField(desc=_LIBRARIES)
    question: str = dspy.InputField()
    program: str = dspy.InputField(desc=_PROGRAM)
    code: str = dspy.OutputField(desc=_CODE)


class CritiqueProgram(dspy.Signature):
    """Review a Python program for a math problem, given the result of running it. Compare it with each fact in the \
question. Be brief, and write no code."""

    question: str = dspy.InputField()
    earlier_critiques: str = dspy.InputField(desc="of earlier programs, if there were any")
    earlier_answers: str = dspy.InputField(desc="those that a check has refused, if one ran")
    feedback: str = dspy.InputField(desc="what the check made of them")
    program: str = dspy.InputField(desc=_PROGRAM)
    critique: str = dspy.OutputField(desc="what is wrong, or why it is right")
    omissions: str = dspy.OutputField(desc="facts that the program leaves out, or None")
    verdict: str = dspy.OutputField(desc=f"{APPROVE} or revise")


class ReviseProgram(dspy.Signature):
    """Rewrite the Python program for the math problem, heeding the critiques. Write the whole program, and print \
only the answer. Reply with the code alone."""

    libraries: str = dspy.InputField(desc=_LIBRARIES)
    question: str = dspy.InputField()
    program: str = dspy.InputField(desc="the latest, with its error, if it failed")
    critiques: str = dspy.InputField(desc="of the earlier programs, in order")
    code: str = dspy.OutputField(desc=_CODE)


class Research(dspy.Signature):
    __doc__ = f"""You are the Researcher, solving a math problem with a Programmer. Tell the Programmer briefly what \
to compute next. Do not calculate or write code yourself. Once an output answers the question, reply \
"{DECLARATION} <the answer>"."""

    question: str = dspy.InputField()
    conversation: str = dspy.InputField(desc="so far, with the output of each program")
    message: str = dspy.OutputField(desc="what to compute next, or the final answer")


class ProgramOnRequest(dspy.Signature):
    """You are the Programmer, solving a math problem with a Researcher. Write Python that computes and prints what \
the Researcher last asked for. Variables from your earlier code still exist. Reply with the code alone."""

    libraries: str = dspy.InputField(desc=_LIBRARIES)
    question: str = dspy.InputField()
    conversation: str = dspy.InputField(desc="so far, with the output of each program")
    code: str = dspy.OutputField(desc=_CODE)


class AnswerFromConversation(dspy.Signature):
    """Answer the math problem from the conversation of a Researcher and a Programmer. Finish any work that they left \
undone."""

    question: str = dspy.InputField()
    conversation: str = dspy.InputField(desc="with the output of each program")
    solution: str = dspy.OutputField(desc="how the answer follows")
    answer: str = dspy.OutputField(desc="the final answer alone")
