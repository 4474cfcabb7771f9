"""Signatures for a first attempt."""

import dspy


class Answer(dspy.Signature):
    """Answer the question."""

    question: str = dspy.InputField()
    solution: str = dspy.OutputField(desc="your reply")
    answer: str = dspy.OutputField(desc="the final answer alone")


class Solve(dspy.Signature):
    """Solve the math problem step by step."""

    question: str = dspy.InputField()
    solution: str = dspy.OutputField(desc="the steps, with their arithmetic")
    answer: str = dspy.OutputField(desc="the final answer alone")
