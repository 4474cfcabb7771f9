"""Compiles a program that sorts numbers. A checker says what is wrong with an answer, and there is no answer key.

Usage: uv run python examples/sorting.py MODEL [URL]
"""

import random
import sys
from collections import Counter
from itertools import pairwise
from typing import Any

from reflectune import LM, MAPS, Budget, ReflectionTuner, Reward, save, sweep  # isort: skip

import dspy


class Sorting(dspy.Signature):
    """Sort the numbers from the lowest to the highest."""

    numbers: list[int] = dspy.InputField()
    ordered: list[int] = dspy.OutputField()


def is_sorted(args: dict[str, Any], pred: dspy.Prediction) -> dspy.Prediction:
    """It counts the numbers and compares neighbours. It sorts nothing, so it cannot say where a number belongs."""
    given, listed = Counter(args["numbers"]), Counter(pred.ordered)
    faults = [f"{number} is missing." for number in given - listed]
    faults += [f"{number} is extra." for number in listed - given]
    faults += [f"{second} must come before {first}." for first, second in pairwise(pred.ordered) if first > second]
    return dspy.Prediction(score=1 / (1 + len(faults)), feedback=" ".join(faults))


def passes(example: dspy.Example, pred: dspy.Prediction) -> bool:
    """It scores the test, and gives a near miss nothing. No program sees it."""
    return bool(pred.ordered == sorted(example.numbers))


def problems(count: int, seed: int, length: int = 14) -> list[dspy.Example]:
    """This `length` suits a model of 3B parameters. A stronger one needs longer lists before it makes mistakes."""
    draw = random.Random(seed)
    return [dspy.Example(numbers=draw.sample(range(-99, 100), length)).with_inputs("numbers") for _ in range(count)]


def main(model: str, url: str | None = None) -> None:
    dspy.configure(lm=LM(model, api_base=url, max_tokens=128))
    program = MAPS(signature=Sorting, gate=Reward(is_sorted), style="repair", direct=True)
    with Budget(max_calls=1500):
        tuned = ReflectionTuner(trials=4).compile(program, trainset=problems(16, seed=0), valset=problems(24, seed=1))
        save(tuned, "sorter.json")
        # On new problems, each depth is scored beside a control, which resamples with the same solver at the same cost.
        swept = sweep(tuned, problems(40, seed=2), metric=passes)
    print(tuned)
    print(swept.to_dataframe().filter(regex="setting|accuracy|cost").to_string(index=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
