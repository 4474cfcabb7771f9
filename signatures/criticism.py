"""Signatures for criticising a solution and rewriting it, with their exemplars. The wording is this project's own."""

import dspy

# What the verifier is told that a text was meant to do.
CHECK_CRITIQUE = "Criticise this attempt, without solving the problem:\n{attempt}"
CHECK_REWRITE = "Improve this attempt:\n{attempt}\nHeed this criticism of it:\n{critique}"


class Teach(dspy.Signature):
    """You are a math teacher. Check the student's solution against the question, and name any mistake briefly."""

    question: str = dspy.InputField()
    attempt: str = dspy.InputField(desc="the student's solution")
    feedback: str = dspy.InputField(desc="what a separate check made of it, if one ran")
    critique: str = dspy.OutputField(desc="one or two sentences")
    verdict: str = dspy.OutputField(desc="correct or incorrect")


class Revise(dspy.Signature):
    """Solve the math problem again, step by step. Mend what the advice rightly faults in the earlier attempt."""

    question: str = dspy.InputField()
    attempt: str = dspy.InputField(desc="the earlier solution")
    advice: str = dspy.InputField()
    solution: str = dspy.OutputField(desc="the steps, with their arithmetic")
    answer: str = dspy.OutputField(desc="the final answer alone")


class Criticise(dspy.Signature):
    """Criticise this attempt at a math problem in a sentence or two. Do not solve the problem."""

    question: str = dspy.InputField()
    attempt: str = dspy.InputField()
    feedback: str = dspy.InputField(desc="what a separate check made of it, if one ran")
    critique: str = dspy.OutputField(desc="what is weak or wrong, if anything")


class Advise(dspy.Signature):
    """Turn the critique of this attempt into one instruction for improving it. Do not rewrite the attempt."""

    question: str = dspy.InputField()
    attempt: str = dspy.InputField()
    critique: str = dspy.InputField()
    advice: str = dspy.OutputField(desc="one sentence")


# Each holds the fields of all four signatures, and each predictor is shown its own.
_CASES = (
    {
        "question": "A florist has 50 tulips. She makes 6 bunches of 7 tulips. How many tulips are left?",
        "attempt": "The bunches take 6 * 7 = 42.\nAnswer: 42",
        "critique": "The question asks for the tulips that are left, but 42 is the number used.",
        "verdict": "incorrect",
        "advice": "Subtract the tulips used from the 50 that she had.",
        "solution": "The bunches take 6 * 7 = 42.\nShe has 50 - 42 = 8 left.",
        "answer": "8",
    },
    {
        "question": "Tickets cost $12 for adults and $5 for children. What do 2 adults and 3 children pay?",
        "attempt": "The adults pay 2 * 12 = 24.\nThe children pay 3 * 5 = 15.\nTogether they pay 24 + 15 = 39.\n"
        "Answer: 39",
        "critique": "Both kinds of ticket are counted once, and the arithmetic holds.",
        "verdict": "correct",
        "advice": "Keep the solution as it is.",
        "solution": "The adults pay 2 * 12 = 24.\nThe children pay 3 * 5 = 15.\nTogether they pay 24 + 15 = 39.",
        "answer": "39",
    },
    {
        "question": "Imre reads 18 pages on Monday and twice as many on Tuesday. How many pages does he read in all?",
        "attempt": "On Tuesday he reads 18 + 2 = 20.\nIn all he reads 18 + 20 = 38.\nAnswer: 38",
        "critique": "Tuesday has twice as many pages as Monday, but the first step adds 2.",
        "verdict": "incorrect",
        "advice": "Multiply Monday's pages by 2 for Tuesday, and add again.",
        "solution": "On Tuesday he reads 2 * 18 = 36.\nIn all he reads 18 + 36 = 54.",
        "answer": "54",
    },
)


def exemplars_for(signature: type[dspy.Signature]) -> list[dict[str, str]]:
    return [{name: case[name] for name in signature.fields if name in case} for case in _CASES]
