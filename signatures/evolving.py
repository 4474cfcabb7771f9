"""Signatures for evolving reasoning paths, after Jinuk Lee, with their exemplars. The wording is this project's own."""

import dspy

# What the evaluators tell the operators of a path.
UNFINISHED = "It stops before its answer."
NO_WORKING = "It shows no working."
FALSE_EQUATION = "In step {step}, {equation} is false: it makes {value}."
BROKEN_STEP = "Step {step} does not follow. {reason}"
REPEATED_STEP = "Step {step} repeats an earlier one."
WRONG_ANSWER = "Its answer is wrong."
DOUBTED_ANSWER = "Its answer is doubted."
NO_FAULT = "No fault was found. Use fewer words, and keep every calculation."


class CheckTransitions(dspy.Signature):
    """Judge whether each step follows from the question and the steps before it. If all do, reply "Right." If not, \
reply with one line for each that does not: "Wrong step", its number, a colon, and a short reason."""

    question: str = dspy.InputField()
    steps: str = dspy.InputField()
    review: str = dspy.OutputField(desc='"Right.", or lines of the form "Wrong step 2: the reason"')


class Mutate(dspy.Signature):
    """Write a better step-by-step solution of the math problem. Keep the draft's sound steps, and mend what the \
feedback faults."""

    question: str = dspy.InputField()
    draft: str = dspy.InputField(desc="an earlier solution, as far as its first weak step")
    feedback: str = dspy.InputField()
    solution: str = dspy.OutputField(desc="all the steps, with their arithmetic")
    answer: str = dspy.OutputField(desc="the final answer alone")


class Cross(dspy.Signature):
    """Write one step-by-step solution of the math problem from the sound parts of two drafts. Heed the feedback on \
each."""

    question: str = dspy.InputField()
    first_draft: str = dspy.InputField()
    first_feedback: str = dspy.InputField()
    second_draft: str = dspy.InputField()
    second_feedback: str = dspy.InputField()
    solution: str = dspy.OutputField(desc="all the steps, with their arithmetic")
    answer: str = dspy.OutputField(desc="the final answer alone")


class Summarise(dspy.Signature):
    """State this solution's method in one sentence that would help with similar problems. Use no numbers or names."""

    question: str = dspy.InputField()
    working: str = dspy.InputField()
    method: str = dspy.OutputField(desc="one sentence")


def with_methods(solving: type[dspy.Signature]) -> type[dspy.Signature]:
    """The solver's signature, as tuned, with room for remembered patterns."""
    field = dspy.InputField(desc="what worked on similar problems, and may not suit this one")
    extended: type[dspy.Signature] = solving.prepend("methods_that_may_help", field, str)
    return extended


_SEEDS = "A gardener has 45 seeds. He sows 4 rows of 9 seeds. How many seeds are left?"
_STAMPS = "Noor has 16 stamps, and Pia has three times as many. How many stamps do they have together?"
_SEEDS_SOLVED = {"solution": "The rows take 4 * 9 = 36.\nHe has 45 - 36 = 9 left.", "answer": "9"}
_STAMPS_SOLVED = {"solution": "Pia has 3 * 16 = 48.\nTogether they have 16 + 48 = 64.", "answer": "64"}
_NOT_TRIPLED = "Pia has three times as many, not 3 more."

CHECK_TRANSITIONS = (
    {
        "question": _STAMPS,
        "steps": "Step 1: Pia has 16 + 3 = 19.\nStep 2: Together they have 16 + 19 = 35.\nStep 3: Answer: 35",
        "review": f"Wrong step 1: {_NOT_TRIPLED}",
    },
    {
        "question": _SEEDS,
        "steps": "Step 1: The rows take 4 * 9 = 36.\nStep 2: He has 45 - 36 = 9 left.\nStep 3: Answer: 9",
        "review": "Right.",
    },
)
MUTATE = (
    {
        "question": _STAMPS,
        "draft": "Pia has 16 + 3 = 19.",
        "feedback": BROKEN_STEP.format(step=1, reason=_NOT_TRIPLED),
        **_STAMPS_SOLVED,
    },
    {
        "question": _SEEDS,
        "draft": "First we must find the seeds in the rows, which are 4 * 9 = 36.\nThat leaves him with 45 - 36 = 9.\n"
        "Answer: 9",
        "feedback": NO_FAULT,
        **_SEEDS_SOLVED,
    },
)
CROSS = (
    {
        "question": _SEEDS,
        "first_draft": "The rows take 4 * 9 = 36.\nAnswer: 36",
        "first_feedback": DOUBTED_ANSWER,
        "second_draft": "The rows take 4 * 9 = 32.\nHe has 45 - 32 = 13 left.\nAnswer: 13",
        "second_feedback": FALSE_EQUATION.format(step=1, equation="4 * 9 = 32", value=36),
        **_SEEDS_SOLVED,
    },
    {
        "question": _STAMPS,
        "first_draft": "Pia has 16 + 3 = 19.\nTogether they have 16 + 19 = 35.\nAnswer: 35",
        "first_feedback": BROKEN_STEP.format(step=1, reason=_NOT_TRIPLED),
        "second_draft": "Pia has 3 * 16 = 48.\nAnswer: 48",
        "second_feedback": DOUBTED_ANSWER,
        **_STAMPS_SOLVED,
    },
)
SUMMARISE = (
    {
        "question": _SEEDS,
        "working": _SEEDS_SOLVED["solution"],
        "method": "Multiply the groups by their size to get the amount used, then subtract that from the start.",
    },
    {
        "question": _STAMPS,
        "working": _STAMPS_SOLVED["solution"],
        "method": "Find the unknown amount from its ratio to the known one, then add both.",
    },
)
