"""Signatures for making variants of a problem, and their worked examples, which were written for this project.

`request` comes last, because a small model that has just read a question answers it.
"""

import dspy

REWORD = "Write this problem again in other words. Do not solve it."
RENAME = "List new names for its people, objects or variables. Do not solve it."
DISTRACT = "Write one extra sentence that has nothing to do with the answer. Do not solve it."


class Paraphrase(dspy.Signature):
    """Reword a math problem. Keep every fact, name, number and unit, copy each formula exactly, and ask for the same \
thing. Reply with the reworded problem alone."""

    question: str = dspy.InputField()
    request: str = dspy.InputField()
    paraphrase: str = dspy.OutputField(desc="the same problem in other words")


class ProposeNames(dspy.Signature):
    """Choose new names for the people, objects and variables of a math problem, so that its answer stays the same. \
Keep each person's gender. Leave numbers, units and mathematical terms alone. Reply with one line for each, as in: \
old -> new"""

    question: str = dspy.InputField()
    request: str = dspy.InputField()
    names: str = dspy.OutputField(desc="one line for each: old -> new")


class ProposeDetail(dspy.Signature):
    """Invent one sentence of background for a math problem. It may hold a number, but it must say nothing of what the \
problem counts or asks for, so that the answer stays the same. Reply with the sentence alone."""

    question: str = dspy.InputField()
    request: str = dspy.InputField()
    detail: str = dspy.OutputField(desc="one irrelevant sentence")


_KAYAKS = "Ingrid rents out 14 kayaks at $6 each. Half of them come back late. How much does she earn?"
_LANTERNS = "Osei hangs 9 lanterns. Marisol hangs 4 more lanterns than Osei. How many lanterns do they hang in all?"
_ROOT = "Let $t$ be a positive number with $t^2 = 3t + 10$. Find $t$."

PARAPHRASES = tuple(
    {"question": question, "request": REWORD, "paraphrase": paraphrase}
    for question, paraphrase in {
        _KAYAKS: "At $6 apiece, 14 kayaks are rented out by Ingrid, and half are returned late. What are her earnings?",
        _ROOT: "A positive number $t$ satisfies $t^2 = 3t + 10$. What is the value of $t$?",
        _LANTERNS: "While Osei puts up 9 lanterns, Marisol puts up 4 more than he does. What is the total number of "
        "lanterns that they put up?",
    }.items()
)
NAMES = tuple(
    {"question": question, "request": RENAME, "names": names}
    for question, names in {
        _KAYAKS: "Ingrid -> Noor\nkayaks -> scooters",
        _ROOT: "t -> w",
        _LANTERNS: "Osei -> Henrik\nMarisol -> Yuki\nlanterns -> banners",
    }.items()
)
DETAILS = tuple(
    {"question": question, "request": DISTRACT, "detail": detail}
    for question, detail in {
        _KAYAKS: "Ingrid's boathouse has 5 windows.",
        _ROOT: "This exercise comes from page 47 of an old notebook.",
        _LANTERNS: "Marisol lives 8 miles from the park.",
    }.items()
)
