"""Dividing problems into training, validation and test splits that share no question."""

import random
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..runtime.errors import InputError
from .problems import SPLITS, Problem, question_key


class Splits(NamedTuple):
    train: list[Problem]
    validation: list[Problem]
    test: list[Problem]


def distinct(problems: Iterable[Problem], apart_from: Iterable[Problem] = ()) -> list[Problem]:
    """The first problem with each question, leaving out the questions of `apart_from`."""
    seen = {question_key(problem["question"]) for problem in apart_from}
    kept = []
    for problem in problems:
        if (key := question_key(problem["question"])) not in seen:
            seen.add(key)
            kept.append(problem)
    return kept


def thirds(problems: Sequence[Problem], seed: int) -> Splits:
    shuffled = distinct(problems)
    random.Random(seed).shuffle(shuffled)
    return Splits(shuffled[0::3], shuffled[1::3], shuffled[2::3])


def divide(problems: Sequence[Problem], sizes: Sequence[int], seed: int) -> Splits:
    """Splits of `sizes`, shrunk to fit.

    Each is the start of its own third, so a larger compile reuses a smaller one's calls and keeps its test problems
    for testing. Only a split that outgrows its third borrows from what the others leave.
    """
    pools = thirds(problems, seed)
    sizes = shrink(sizes, sum(map(len, pools)))
    spare = [problem for pool, size in zip(pools, sizes, strict=True) for problem in pool[size:]]
    splits = [pool[:size] for pool, size in zip(pools, sizes, strict=True)]
    for split, size in zip(splits, sizes, strict=True):
        while len(split) < size:
            split.append(spare.pop())
    return Splits(*splits)


def shrink(sizes: Sequence[int], available: int) -> list[int]:
    """`sizes`, in about the same proportions, with a sum of at most `available` and none empty."""
    if available < len(SPLITS):
        raise InputError(
            f"Compiling needs at least 3 different problems, to train, validate and test on; there are {available}. "
            "Give it more."
        )
    if sum(sizes) <= available:
        return list(sizes)
    shrunk = [1] * len(sizes)
    for _ in range(available - len(sizes)):
        shrunk[min(range(len(sizes)), key=lambda index: shrunk[index] / sizes[index])] += 1
    return shrunk
