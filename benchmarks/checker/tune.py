"""Compiles MAPS for a checkable task, and saves it here as NAME.json, for `score.py`. No test problem is read.

Usage: uv run --with reasoning-gym python benchmarks/checker/tune.py URL TASK NAME TRAIN VALIDATION TRIALS [--no-solver]

TRAIN and VALIDATION are numbers of problems. Both come from the training split, the first from its start.
"""

import sys
from pathlib import Path

import reflectune  # isort: skip  It turns off the telemetry of DSPy and MLflow.

import dspy
from score import CONCURRENCY, MODEL, OURS
from tasks import TASKS

START, DEPTH, MAX_EXEMPLARS, REPLY_TOKENS = "maps-repair-direct", 3, 2, 128


def main(url: str, task: str, name: str, train: str, validation: str, trials: str, *flags: str) -> None:
    dspy.configure(lm=reflectune.LM(MODEL, api_base=url, max_tokens=REPLY_TOKENS))
    problems, middle = TASKS[task].problems("train"), int(train)
    tuner = reflectune.ReflectionTuner(
        trials=int(trials),
        max_exemplars=MAX_EXEMPLARS,
        tune_solver="--no-solver" not in flags,
        concurrency=CONCURRENCY,
    )
    student = OURS[START](DEPTH, reflectune.Reward(TASKS[task].checker), signature=TASKS[task].signature)
    tuned = tuner.compile(student, trainset=problems[:middle], valset=problems[middle : middle + int(validation)])
    reflectune.save(tuned, Path(__file__).with_name(f"{name}.json"))
    print(tuned)


if __name__ == "__main__":
    main(*sys.argv[1:])
