"""`reflectune solve`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from . import options as opt
from .output import print_json, say

if TYPE_CHECKING:
    from ..modules.attempts import Attempt


def command(
    question: Annotated[str, Argument(metavar="QUESTION", help="The problem, or - to read it from standard input.")],
    program: opt.Program = "maps",
    lm: opt.Lm = None,
    api_base: opt.ApiBase = None,
    lm_option: opt.LmOptions = None,
    gate: opt.Gate = None,
    gate_samples: opt.GateSamples = None,
    depth: opt.Depth = None,
    style: opt.Style = None,
    zero_shot: opt.ZeroShot = False,
    seed: opt.Seed = 0,
    fresh: opt.Fresh = False,
    config: opt.Config = None,
    as_json: opt.Json = False,
) -> None:
    """Answer one question."""
    from ..runtime import progress
    from ..runtime.usage import billing
    from .setup import ModelChoice, ProgramChoice, running

    with (
        running(
            ProgramChoice(program, gate, gate_samples, depth, style, zero_shot),
            ModelChoice(lm, api_base, lm_option, seed, fresh),
        ) as chosen,
        billing() as bill,
    ):
        text = sys.stdin.read() if question == "-" else question
        with progress.spinner("Solving"):
            prediction = chosen(question=text)

    if as_json:
        fields = {name: prediction[name] for name in ("answer", "solution", "cut_off")}
        attempts = [_describe(attempt) for attempt in prediction.attempts]
        return print_json({**fields, **vars(prediction.usage), "paid_calls": bill.paid.calls, "attempts": attempts})
    say(prediction.solution)
    say()
    decision = prediction.attempts[-1].gate
    if decision and not decision.passed:
        tried = "; ".join(attempt.answer or "no answer" for attempt in prediction.attempts)
        say(f"No attempt passed the gate ({tried}), so this answer won a vote.")
    if prediction.cut_off:
        say("The reply was cut off. Allow a longer one with --lm-option max_tokens=N.")
    return say(f"Answer: {prediction.answer}" if prediction.answer else "The model gave no final answer.")


def _describe(attempt: "Attempt") -> dict[str, Any]:
    gate = attempt.gate and {
        "passed": attempt.gate.passed,
        "feedback": attempt.gate.feedback,
        "samples": [sample.answer for sample in attempt.samples],
        **vars(attempt.gate.usage),
    }
    fields = {name: getattr(attempt, name) for name in ("answer", "solution", "prompt", "reflection", "cut_off")}
    return {**fields, **vars(attempt.usage), "gate": gate}
