"""Signatures for a layer of reflection, after Loureiro et al. (2025). The wording is this project's own."""

import dspy

# What a gate tells the reflector. Only a gate with the answer key knows that an answer is wrong.
WRONG = "Every earlier answer is wrong. Your new answer must be different."
DOUBTED = "The earlier answers are doubted. Keep one only if your new working confirms it."

FIVE_PARTS = """Write a reflection in five parts:
1. Diagnosis: where the earlier answers went wrong, or why one of them holds.
2. Keywords: the kinds of error involved, from general to specific.
3. Working: a new solution, step by step.
4. Instructions: what to do to get this problem right.
5. Advice: what to do on similar problems."""

# A small model that has no last sentence to write goes on to solve the problem.
YOUR_TURN = "Now it is your turn."

# Stands in for a tailored prompt that came back empty or cut off, in the compact style.
BRIEF_FALLBACK = "Use each fact in the question once, in order, and check what is asked."


class AutoPrompt(dspy.Signature):
    __doc__ = f"""You adapt instructions to a problem. A student's answer to the math problem that you are given has \
been questioned, and the student will now reflect on it. Rewrite the template below as a reflection prompt for this \
problem. In it, name the field of expertise that the student should adopt, the mistakes that are usual in this kind \
of problem, and how many steps it needs. Keep the five parts. Then invent a different problem of like difficulty, and \
show a wrong answer to it, a reflection on that answer, and its right solution. The student will solve the given \
problem, so calculate nothing with its numbers. Reply with the prompt alone, and end it with "{YOUR_TURN}"

Template:
{FIVE_PARTS}"""

    question: str = dspy.InputField()
    prompt: str = dspy.OutputField(desc="the reflection prompt for this problem, with its invented example")


class Reflect(dspy.Signature):
    """Reflect on your earlier answers to a math problem, as the prompt directs."""

    prompt: str = dspy.InputField(desc="how to reflect")
    question: str = dspy.InputField()
    earlier_answers: str = dspy.InputField(desc="final answers only, without their reasoning")
    feedback: str = dspy.InputField(desc="what the check made of them")
    reflection: str = dspy.OutputField(desc="the reflection, in five parts")


class FixedReflect(dspy.Signature):
    __doc__ = f"You are an expert in mathematics, reviewing your earlier answers to a problem. {FIVE_PARTS}"

    question: str = dspy.InputField()
    earlier_answers: str = dspy.InputField(desc="final answers only, without their reasoning")
    feedback: str = dspy.InputField(desc="what the check made of them")
    reflection: str = dspy.OutputField(desc="the reflection, in five parts")


class AnswerAgain(dspy.Signature):
    """Solve the math problem step by step, using your reflection on earlier attempts."""

    question: str = dspy.InputField()
    reflection: str = dspy.InputField()
    solution: str = dspy.OutputField(desc="the steps, with their arithmetic")
    answer: str = dspy.OutputField(desc="the final answer alone")


class BriefAutoPrompt(dspy.Signature):
    """Write a one-sentence prompt that warns a student of the likeliest mistake in this problem. Do not solve it."""

    question: str = dspy.InputField()
    prompt: str = dspy.OutputField(desc="one sentence")


class ReflectAndAnswer(dspy.Signature):
    """Reflect briefly on the earlier answers, heeding the prompt. Then solve the math problem afresh, step by step."""

    # The question comes first so that every layer of a problem shares it as a prefix.
    question: str = dspy.InputField()
    earlier_answers: str = dspy.InputField(desc="final answers only, without their reasoning")
    feedback: str = dspy.InputField(desc="what the check made of them")
    prompt: str = dspy.InputField(desc="what to watch for")
    reflection: str = dspy.OutputField(desc="one sentence")
    solution: str = dspy.OutputField(desc="the steps, with their arithmetic")
    answer: str = dspy.OutputField(desc="the final answer alone")


class Repair(dspy.Signature):
    """The last answer failed a check. Repair it."""

    question: str = dspy.InputField()
    last_answer: str = dspy.InputField()
    feedback: str = dspy.InputField(desc="what the check made of it")
    reflection: str = dspy.OutputField(desc="one sentence on what to change")
    answer: str = dspy.OutputField(desc="the final answer alone")
