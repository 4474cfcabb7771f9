"""Adds programs' outcomes, at each depth, to `outcomes.csv`. Rows that it has are not run again.

Usage: python benchmarks/gsm8k/score.py DATA[@URL] FILE START:STOP[:STEP] PROGRAM[@DEPTH]...

DATA is the name that FILE's outcomes are kept under. The model is the default one, or SmolLM3-3B on the server at URL.
A program is one of `BASELINES`, "maps-gsm8k", a program's file, or "NAME, voting" for a vote by that one's solver.
"cot, published" has the first eight problems of the `train.jsonl` beside FILE as its exemplars.
Outcomes are kept by name, so delete a program's lines if you change it.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import dspy
import outcomes

from reflectune import LM, MAPS, CoT, Resample, SelfReflection, load, load_problems
from reflectune.data.problems import Problem
from reflectune.evaluation.runner import Runner
from reflectune.modules.strategy import Strategy
from reflectune.optimizers.controls import voting_for

BASELINES: dict[str, Callable[[], Strategy]] = {
    "cot": CoT,
    "cot, zero-shot": lambda: CoT(zero_shot=True),
    "self-reflection": SelfReflection,
    "maps": MAPS,
    "maps, oracle": lambda: MAPS(gate="oracle"),
    "resample, oracle": lambda: Resample(gate="oracle"),
}
# An interrupted run loses at most this many rows.
_BATCH = 100


def program_named(name: str, file: Path) -> Strategy:
    if name.endswith(", voting"):
        return voting_for(program_named(name.removesuffix(", voting"), file))
    if name == "cot, published":
        program = CoT()
        program.solver.demos = load_problems(file.with_name("train.jsonl"))[:8]
        return program
    return BASELINES[name]() if name in BASELINES else load(name)


def scored(
    runner: Runner, data: str, name: str, program: Strategy, problems: dict[int, Problem]
) -> Iterator[outcomes.Outcome]:
    batch = list(problems.values())
    by_depth = runner.run_depths(program.prepared_for(batch), batch, range(program.depth + 1), name)
    if any(result.errors for result in by_depth.values()):
        sys.exit("The model failed on some rows, so this batch is not kept. Run the command again.")
    for depth, result in by_depth.items():
        for row, record in zip(problems, result.records, strict=True):
            place = {"data": data, "program": name, "depth": depth, "row": row}
            yield outcomes.Outcome(**place, answer=record.answer, right=record.correct, **record.usage.counts())


def main(data: str, file: str, rows: str, wanted: Sequence[str]) -> None:
    data, _, url = data.partition("@")
    dspy.configure(lm=LM("openai/smollm3-3b", api_base=url) if url else LM())
    data, runner = f"{data}, smollm3" if url else data, Runner(concurrency=4 if url else 32)
    problems = load_problems(file)
    for name, _, depth in (each.partition("@") for each in wanted):
        program = program_named(name, Path(file))
        program = program.at_depth(int(depth)) if depth else program
        done = outcomes.read()[data, name, program.depth]
        missing = [row for row in range(*map(int, rows.split(":"))) if row not in done]
        for start in range(0, len(missing), _BATCH):
            batch = {row: problems[row] for row in missing[start : start + _BATCH]}
            made = list(scored(runner, data, name, program, batch))
            known = outcomes.read()
            outcomes.append(each for each in made if each.row not in known[data, name, each.depth])


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], sys.argv[3], sys.argv[4:])
