"""The ways of asking the default model that were compared on GSM8K's training problems."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import dspy

from reflectune.modules.attempts import Attempt, Step
from reflectune.modules.calling import Demo, Draw, call, predictor
from reflectune.modules.programming import outcome_of, write_program
from reflectune.signatures.exemplars import BRIEF_AUTO_PROMPT, REFLECT_AND_ANSWER, SOLVE
from reflectune.signatures.exemplars import SOLVE_IN_FULL as FULL
from reflectune.signatures.program_exemplars import WRITE_CHECK
from reflectune.signatures.programming import WriteCheck
from reflectune.signatures.reflection import DOUBTED, BriefAutoPrompt, ReflectAndAnswer
from reflectune.signatures.solving import Solve

Way = Callable[[str, Draw], Attempt]

GREEDY = Draw(local_max_tokens=320)


class Restate(dspy.Signature):
    """Rewrite the math problem as a prompt for a student: each fact in a short sentence, then what to find. \
Do not calculate."""

    question: str = dspy.InputField()
    prompt: str = dspy.OutputField(desc="the facts, then what to find")


def _program(index: int, *lines: str) -> Demo:
    code = ["```python", "def solve():", *(f"    {line}" for line in lines), "print(solve())", "```"]
    return {"question": SOLVE[index]["question"], "code": "\n".join(code)}


NAMED_PROGRAMS = [
    _program(
        1,
        "brushes = 3",
        "price_per_brush = 4",
        "canvas_price = 11",
        "total_cost = brushes * price_per_brush + canvas_price",
        "change = 30 - total_cost",
        "return change",
    ),
    _program(
        2,
        "kofi_magnets = 14",
        "lena_magnets = 2 * kofi_magnets",
        "ravi_magnets = lena_magnets - 5",
        "total_magnets = kofi_magnets + lena_magnets + ravi_magnets",
        "return total_magnets",
    ),
    _program(
        3,
        "singers = 60",
        "altos = singers / 3",
        "remaining_singers = singers - altos",
        "tenors = remaining_singers * 0.25",
        "return tenors",
    ),
    _program(
        4,
        "climbs_per_day = 3",
        "minutes_per_climb = 8",
        "minutes_per_day = climbs_per_day * minutes_per_climb",
        "days = 2 * 7",
        "total_minutes = minutes_per_day * days",
        "return total_minutes",
    ),
    _program(
        6,
        "beads_left = 13",
        "beads_before_losing = beads_left + 4",
        "beads_at_start = beads_before_losing * 2",
        "return beads_at_start",
    ),
    _program(
        7,
        "money_needed = 150 - 42",
        "earned_per_week = 6 * 3",
        "weeks = money_needed / earned_per_week",
        "return weeks",
    ),
]
RESTATED = [
    {"question": SOLVE[index]["question"], "prompt": prompt}
    for index, prompt in [
        (
            1,
            "Odile buys 3 brushes. "
            "Each brush costs $4. She also buys a canvas for $11. She pays with $30. Find her change.",
        ),
        (
            3,
            "The choir has 60 singers. A third of all the singers are altos. "
            "25% of the singers who are not altos are tenors. Find the number of tenors.",
        ),
        (
            6,
            "Yara gave away half of her beads. Then she lost 4 beads. "
            "Now she has 13 beads. Find how many beads she had at the start.",
        ),
        (
            7,
            "The telescope costs $150. Bram already has $42. He earns $6 for each hour. "
            "He works 3 hours each week. Find the number of weeks until he can buy it.",
        ),
    ]
]


def ways(train: Sequence[dspy.Example]) -> dict[str, Way]:
    """The first sixteen of `train` are exemplars, with their published solutions."""
    published = [{name: each[name] for name in ("question", "solution", "answer")} for each in train[:16]]
    return {
        "built-in": partial(_solve, SOLVE),
        "full": partial(_solve, FULL),
        "full, reordered": partial(_solve, FULL[4:] + FULL[:4]),
        "published": partial(_solve, published[:8]),
        "published, others": partial(_solve, published[8:]),
        "program": partial(_run, WRITE_CHECK),
        "program, named": partial(_run, NAMED_PROGRAMS),
        "full, reread": partial(_reread, FULL),
        "published, reread": partial(_reread, published[:8]),
        "four published": partial(_solve, published[:4]),
        "four others, reread": partial(_reread, published[8:12]),
        "full, restated": _restated,
        "full, hinted": _hinted,
        "compact layer": _compact_layer,
    }


def _solve(exemplars: Sequence[Demo], question: str, draw: Draw, *before: Step) -> Attempt:
    return Attempt("", "", (*before, call("solver", predictor(Solve, exemplars), draw, {"question": question})))


def _run(exemplars: Sequence[Demo], question: str, draw: Draw) -> Attempt:
    step = write_program("programmer", predictor(WriteCheck, exemplars), draw, exemplars, question=question)
    return Attempt("", "", (step,), outcome=outcome_of(step))


def _reread(exemplars: Sequence[Demo], question: str, draw: Draw) -> Attempt:
    return _solve(exemplars, f"{question}\nRead the question again: {question}", draw)


def _restated(question: str, draw: Draw) -> Attempt:
    step = call("meta_prompter", predictor(Restate, RESTATED), Draw(local_max_tokens=128), {"question": question})
    return _solve(FULL, f"{question}\nIn other words: {step.outputs['prompt']}", draw, step)


def _tailored(question: str, draw: Draw) -> Step:
    prompter = predictor(BriefAutoPrompt, BRIEF_AUTO_PROMPT)
    return call("meta_prompter", prompter, replace(draw, local_max_tokens=64), {"question": question})


def _hinted(question: str, draw: Draw) -> Attempt:
    step = _tailored(question, draw)
    return _solve(FULL, f"{question}\nHint: {step.outputs['prompt']}", GREEDY, step)


def _compact_layer(question: str, draw: Draw) -> Attempt:
    step, earlier = _tailored(question, draw), _solve(FULL, question, GREEDY).answer or "no answer"
    inputs = {"question": question, "earlier_answers": earlier, "feedback": DOUBTED, "prompt": step.outputs["prompt"]}
    reflector = predictor(ReflectAndAnswer, REFLECT_AND_ANSWER)
    return Attempt("", "", (step, call("reflector", reflector, replace(draw, temperature=0), inputs)))
