"""Adds programs' outcomes on a checkable task to `outcomes.csv`. Rows that it has are not run again.

Usage: uv run --with reasoning-gym python benchmarks/checker/score.py URL TASK SPLIT A..B ATTEMPTS PROGRAM...

URL is that of a server of SmolLM3-3B. A PROGRAM is a name in `OURS`, a peer with its module and adapter (such as
refine:cot:chat), the NAME that `tune.py` saved a program under, or control-of-NAME, which resamples with its solver.
Every program has the same checker. A reply may have 600 tokens, or with @128 after the PROGRAM so many. That does
not bind the call in which `Refine` writes advice.
"""

import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from pathlib import Path
from typing import Any

import reflectune  # isort: skip  It turns off the telemetry of DSPy and MLflow.

import dspy
import outcomes
from dspy.utils.callback import BaseCallback
from ideas import WORKING, OneCallLayer
from outcomes import CONTROL
from tasks import TASKS, Task

from reflectune.optimizers.controls import resampling_for
from reflectune.runtime.adapter import checking_answers
from reflectune.runtime.budget.usage import collect_responses, usage_of
from reflectune.runtime.threads import map_concurrently


# Refine's adviser reads the source of its module's class. That of `dspy.Predict` has 2,300 tokens, which this saves it.
class Wrapped(dspy.Module):
    def __init__(self, signature: type[dspy.Signature], **config: Any) -> None:
        super().__init__()
        self.predict = dspy.Predict(signature, **config)

    def forward(self, **inputs: Any) -> dspy.Prediction:
        return self.predict(**inputs)


MODEL, REPLY_TOKENS, CONCURRENCY = "openai/smollm3-3b", 600, 4
OURS: dict[str, Callable[..., dspy.Module]] = {
    "resample": reflectune.Resample,
    "maps": partial(reflectune.MAPS, style="paper"),
    "maps-compact": partial(reflectune.MAPS, style="compact"),
    "maps-repair": partial(reflectune.MAPS, style="repair"),
    "maps-repair-direct": partial(reflectune.MAPS, style="repair", direct=True),
    "resample-direct": partial(reflectune.Resample, direct=True),
    **{kind: partial(OneCallLayer, kind=kind) for kind in WORKING},
}
PEERS = {"best-of-n": dspy.BestOfN, "refine": dspy.Refine}
MODULES = {"cot": dspy.ChainOfThought, "predict": dspy.Predict, "wrapped": Wrapped}
ADAPTERS = {
    "xml": dspy.XMLAdapter,
    "chat": dspy.ChatAdapter,
    "json": dspy.JSONAdapter,
    "labelled": reflectune.MathAdapter,
}

_writing = threading.Lock()


class Failures(BaseCallback):
    """The peers swallow a provider's error, which would then count against them as a wrong answer."""

    def __init__(self) -> None:
        self.seen: list[Exception] = []

    def on_lm_end(self, call_id: str, outputs: Any, exception: Exception | None = None) -> None:
        self.seen += [exception] if exception else []


def program_for(name: str, task: Task, attempts: int) -> tuple[dspy.Module, dict[str, Any]]:
    """The program, and the DSPy settings that it runs under."""
    name, _, limit = name.partition("@")
    short = {"max_tokens": int(limit)} if limit else {}
    if name.partition(":")[0] in PEERS:
        peer, module, adapter = name.split(":")
        # Refine shows its adviser the score, which must be a number, and the source of the function that is wrapped.
        reward = wraps(task.checker)(lambda args, pred: task.checker(args, pred).score)
        solver = MODULES[module](task.signature, **short)
        # By default a peer gives up once half of its replies could not be read. Ours do not, so neither may it.
        return PEERS[peer](solver, attempts, reward, 1.0, fail_count=2 * attempts), {"adapter": ADAPTERS[adapter]()}
    settings = {"lm": dspy.settings.lm.copy(**short)}
    if name in OURS:
        return OURS[name](attempts - 1, reflectune.Reward(task.checker), signature=task.signature), settings
    tuned = reflectune.load(Path(__file__).with_name(f"{name.removeprefix(CONTROL)}.json"), checker=task.checker)
    return (resampling_for(tuned) if name.startswith(CONTROL) else tuned).at_depth(attempts - 1), settings


def run(name: str, task: Task, problem: dspy.Example, most: int) -> tuple[bool, tuple[int, ...]]:
    """Allows one attempt, then two and so on. The ledger has the calls that a longer run shares with a shorter one."""
    inputs, tokens, passed = dict(problem.inputs()), list[int](), False
    while not passed and len(tokens) < most:
        (program, settings), failures, prediction = program_for(name, task, len(tokens) + 1), Failures(), None
        with (
            dspy.context(**settings, callbacks=[failures]),
            checking_answers(),  # The peers too may keep what a cut-off reply gave whole.
            collect_responses() as responses,
            suppress(dspy.AdapterParseError),
        ):
            prediction = program(**inputs)
        if failures.seen:
            raise failures.seen[0]
        tokens.append(usage_of(responses).tokens)
        passed = (
            prediction is not None and not prediction.get("failure") and task.checker(inputs, prediction).score >= 1
        )
    return passed, tuple(tokens)


def main(url: str, task: str, split: str, rows: str, attempts: str, *programs: str) -> None:
    dspy.configure(lm=reflectune.LM(MODEL, api_base=url, max_tokens=REPLY_TOKENS))
    problems = TASKS[task].problems(split)

    def score(name: str, row: int) -> None:
        key = (task, split, name, row)
        if key not in kept or kept[key].at(int(attempts)) is None:
            outcome = outcomes.Outcome(*key, *run(name, TASKS[task], problems[row], int(attempts)))
            with _writing:
                outcomes.add(outcome)
            print(outcome, flush=True)

    kept = outcomes.read()
    for name in programs:
        map_concurrently(partial(score, name), outcomes.rows_in(rows), CONCURRENCY)


if __name__ == "__main__":
    main(*sys.argv[1:])
