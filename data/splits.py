"""Dividing problems into training, validation and test splits that share no question."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import count
from typing import NamedTuple

from ..runtime import progress
from ..runtime.errors import InputError
from .problems import SPLITS, Problem, fingerprint, is_among, own_digests, question_digest, question_key, question_of
from .variants import families


class Splits(NamedTuple):
    train: list[Problem]
    validation: list[Problem]
    test: list[Problem]


def distinct(problems: Iterable[Problem], apart_from: Iterable[Problem] = ()) -> list[Problem]:
    """Keep the first problem with each question, leaving out the questions of `apart_from`."""
    first: dict[str, Problem] = {}
    for problem in apart(problems, apart_from):
        first.setdefault(question_key(question_of(problem)), problem)
    return list(first.values())


def apart(problems: Iterable[Problem], others: Iterable[Problem]) -> list[Problem]:
    """Leave out the questions of `others` but keep repeats, which may be several solutions to one problem."""
    taken = {question_key(question_of(problem)) for problem in others}
    return [problem for problem in problems if question_key(question_of(problem)) not in taken]


def unrelated(problems: Iterable[Problem], others: Iterable[Problem]) -> list[Problem]:
    """Leave out the questions of `others`, and their variants and originals."""
    taken = set[str]().union(*map(own_digests, others))
    return [problem for problem in problems if not taken or taken.isdisjoint(own_digests(problem))]


def thirds(problems: Sequence[Problem], seed: int) -> Splits:
    """Shuffle a benchmark into three equal splits. Its rows are fixed, so a problem's split may depend on the rest."""
    shuffled = distinct(problems)
    random.Random(seed).shuffle(shuffled)
    return Splits(*(shuffled[start::3] for start in range(3)))


def halves(problems: Sequence[Problem]) -> tuple[list[Problem], list[Problem]]:
    """Deal the problems into two halves in turn, each with its variants."""
    groups = families(distinct(problems))
    first, second = ([problem for family in groups[start::2] for problem in family] for start in range(2))
    return first, second


def thirds_by(field: str, problems: Iterable[Problem], seed: int) -> Splits:
    """Make rough thirds that keep the problems with one value of `field` together.

    Each value draws its own lot, so it has the same split in every set that holds it.
    """
    splits = Splits([], [], [])
    for problem in problems:
        splits[_lot(problem[field], seed, len(SPLITS))].append(problem)
    return splits


def hold_out(train: Sequence[Problem], seed: int, field: str | None) -> tuple[list[Problem], list[Problem]]:
    """Set an eighth of `train` aside to validate on, keeping the problems with one value of `field` together."""
    if field is not None:
        parts: tuple[list[Problem], list[Problem]] = [], []
        for problem in train:
            parts[_lot(problem[field], seed, 8) == 0].append(problem)
        return parts
    shuffled = list(train)
    random.Random(seed).shuffle(shuffled)
    size = max(len(shuffled) // 8, 1)
    return shuffled[size:], shuffled[:size]


def mixed(problems: Iterable[Problem], field: str | None) -> list[Problem]:
    """Scramble in one fixed order in which the values of `field` take turns, so that any start is a fair sample."""
    scrambled = sorted(problems, key=lambda problem: fingerprint([problem]))
    if field is None:
        return scrambled
    turns: defaultdict[object, Iterator[int]] = defaultdict(count)
    return sorted(scrambled, key=lambda problem: next(turns[problem.get(field)]))


def _lot(value: str, seed: int, lots: int) -> int:
    return int(question_digest(f"{seed}/{value}"), 16) % lots


def without_overlap(splits: Splits) -> Splits:
    """Keep a problem that is in several splits only in the last, which is furthest from tuning."""
    validation = unrelated(splits.validation, splits.test)
    kept = Splits(unrelated(splits.train, validation + splits.test), validation, splits.test)
    for name, before, after in zip(SPLITS, splits, kept, strict=True):
        if left_out := len(before) - len(after):
            progress.notify(f"Left {left_out:,} problems out of the {name} split: each is in a later split too.")
    return kept


def held_out_from(splits: Splits, tuned_on: Set[str]) -> Splits:
    """Take a program's tuned-on problems out of the test split. If that is all of them, the compile refuses it."""
    test = [problem for problem in splits.test if not is_among(problem, tuned_on)] or splits.test
    if left_out := len(splits.test) - len(test):
        progress.notify(f"Left {left_out:,} problems out of the test split: the starting program was tuned on them.")
    return splits._replace(test=test)


def first_of(splits: Splits, sizes: Sequence[int], limit: int | None) -> Splits:
    """The start of each split: at most `sizes`, and at most `limit` problems in all."""
    train, validation, test = (min(size, len(split)) for size, split in zip(sizes, splits, strict=True))
    if limit is not None:
        # However large a test is asked for, it takes at most half of the limit from the other two.
        train, validation, _ = shrink([train, validation, min(test, train + validation)], limit)
        test = min(test, limit - train - validation)
    return Splits(splits.train[:train], splits.validation[:validation], splits.test[:test])


def require_three_families(problems: Sequence[Problem]) -> None:
    _require_three(total := len(distinct(problems)))
    if (originals := len(families(problems))) < len(SPLITS):
        raise InputError(
            f"Compiling needs at least 3 different problems, to train, validate and test on. These {total} rows are "
            f"variants of {originals}, and a problem's variants stay in one split. Give it variants of more problems."
        )


def _require_three(count: int) -> None:
    if count < len(SPLITS):
        raise InputError(
            f"Compiling needs at least 3 different problems, to train, validate and test on; there are {count}. "
            "Give it more."
        )


def shrink(sizes: Sequence[int], available: int) -> list[int]:
    """Shrink `sizes`, in about the same proportions, to a sum of at most `available`, emptying none."""
    if sum(sizes) <= available:
        return list(sizes)
    shrunk = [min(size, 1) for size in sizes]
    if available < sum(shrunk):
        _require_three(available)
    wanted = [index for index, size in enumerate(sizes) if size]
    for _ in range(available - len(wanted)):
        shrunk[min(wanted, key=lambda index: shrunk[index] / sizes[index])] += 1
    return shrunk
