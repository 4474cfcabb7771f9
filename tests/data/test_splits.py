"""A file's splits: by each problem's own lot, by a split column, or from other files."""

import random
from functools import partial
from pathlib import Path

import dspy
import pytest
from support import load_splits, sums, write_problems

from reflectune import InputError, load_problems
from reflectune.data.graded_proofs import GradedProofs
from reflectune.data.problems import SPLITS, digests
from reflectune.data.sources import DataChoice
from reflectune.data.variants import make_variant
from reflectune.optimizers.calibration.calibrating import Abstention

ALL = (999, 999, 999)


def file_of(rows, name="p.jsonl"):
    return write_problems(Path(name), rows)


def marked(*runs):
    """A file of sums, with so many rows of each mark in turn."""
    marks = [mark for mark, count in runs for _ in range(count)]
    return file_of([{**row, "split": mark} for row, mark in zip(sums(0, len(marks)), marks, strict=True)])


def numbers(problems):
    return [int(problem.answer) - 1000 for problem in problems]


def sets(splits):
    return [set(numbers(split)) for split in splits]


def said(capsys):
    return " ".join(capsys.readouterr().err.split())


def variant_of(problem):
    return make_variant(problem.copy(id="0"), f"Say. {problem.question}", None, "rename", 0, "m", keeps_solution=False)


def remembered(problems):
    return set().union(*map(digests, problems))


def test_the_lots_are_the_same_on_every_machine_and_in_every_release():
    assert list(map(numbers, load_splits(file_of(sums(0, 12)), ALL))) == [[8, 11, 9, 1, 7], [0, 3, 4], [2, 6, 10, 5]]


@pytest.mark.parametrize("seed", [0, 1])
def test_adding_and_shuffling_rows_moves_no_problem_and_keeps_their_order(seed):
    grown = sums(0, 330)
    random.Random(0).shuffle(grown)
    before, after = (load_splits(file_of(rows), ALL, seed=seed) for rows in (sums(0, 240), grown))

    for name, old, new in zip(SPLITS, before, after, strict=True):
        assert 60 < len(old) < 100
        assert numbers(old) == [number for number in numbers(new) if number < 240]
        assert load_problems("p.jsonl", name, seed=seed) == new
    assert sets(after) != sets(load_splits("p.jsonl", ALL, seed=seed + 1))


@pytest.mark.parametrize(
    ("sizes", "limit", "expected"),
    [((5, 6, 7), None, [5, 6, 7]), ((5, 6, 999), 60, [5, 6, None]), ((8, 8, 999), 20, [5, 5, 10]), (ALL, 3, [1, 1, 1])],
)
def test_a_compile_takes_the_start_of_each_split(capsys, sizes, limit, expected):
    path = file_of(sums(0, 90) * 2)
    splits = load_splits(path, sizes, limit=limit)

    assert "Left out 90 of the rows" in (notices := said(capsys)) and "borrow" not in notices
    assert list(splits) == [load_problems(path, name)[:size] for name, size in zip(SPLITS, expected, strict=True)]


@pytest.mark.parametrize("seed", range(8))
def test_only_a_split_that_would_be_empty_borrows_and_it_says_so(capsys, seed):
    own = [each & {0, 1, 2} for each in sets(load_splits(file_of(sums(0, 40)), ALL, seed=seed))]
    small = sets(load_splits(file_of(sums(0, 3)), ALL, seed=seed))

    assert sorted(map(sorted, small)) == [[0], [1], [2]]
    assert all(kept <= lot for kept, lot in zip(small, own, strict=True) if lot)
    assert ("must borrow" in said(capsys)) == (not all(own))


def test_a_variant_has_its_originals_split_even_in_another_file():
    originals = sums(0, 30)
    variants = [variant_of(variant_of(each).copy(source="")) for each in originals]

    assert sets(load_splits(file_of(variants), ALL)) == sets(load_splits(file_of(originals), ALL))


def test_the_test_split_passes_over_tuned_on_problems_without_shrinking(capsys):
    path = file_of(sums(0, 90))
    whole = load_splits(path, ALL)
    train, validation, test = load_splits(path, (9, 9, 9), tuned_on=remembered(whole.test[:5] + whole.train))

    assert (train, validation, test) == (whole.train[:9], whole.validation[:9], whole.test[5:14])
    assert "Left 5 problems out of the test split" in said(capsys)


@pytest.mark.parametrize("untouched", range(3))
def test_a_test_split_that_was_all_tuned_on_borrows_a_problem_that_was_not(untouched):
    seen = [each for index, each in enumerate(sums(0, 3)) if index != untouched]
    train, validation, test = sets(load_splits(file_of(sums(0, 3)), ALL, tuned_on=remembered(seen)))

    assert test == {untouched} and len(train) == len(validation) == 1


def test_a_split_column_is_honoured_in_any_spelling_and_under_any_seed():
    path = marked(("Train", 2), ("training ", 1), ("val", 1), ("valid", 1), ("DEV", 1), ("validation", 1), ("test", 2))

    for settings in ({}, {"seed": 5}, {"needs_gold": False}, {"signature": dspy.Signature("question -> answer")}):
        assert sets(load_splits(path, ALL, **settings)) == [{0, 1, 2}, {3, 4, 5, 6}, {7, 8}]
    assert sorted(numbers(load_problems(path, "test"))) == [7, 8]


@pytest.mark.parametrize(
    ("marks", "homes", "notice"),
    [
        (["train", "test"], ["TV", "X"], "Rows marked train go to train or validation."),
        (["train", "dev"], ["TV", "X"], "Rows marked validation go to test."),
        (["dev", "test"], ["TV", "X"], "Rows marked validation go to train or validation."),
        (["test", ""], ["X", "TV"], "Rows left blank go to train or validation."),
        (["train", ""], ["T", "TVX"], "Rows left blank go to train or validation or test."),
        (["dev", "test", None], ["V", "X", "T"], "Rows left blank go to train."),
        (["train", "test", ""], ["TV", "X", "TV"], "follow its split column"),
        (["test", "test"], ["TVX", "TVX"], "says test in every row"),
        (["easy", "hard"], ["TVX", "TVX"], "names no split (it has easy, hard)"),
    ],
)
def test_a_split_that_the_column_leaves_empty_is_filled(capsys, marks, homes, notice):
    splits = sets(load_splits(marked(*((mark, 20) for mark in marks)), ALL))

    for index, letters in enumerate(homes):
        rows = set(range(20 * index, 20 * index + 20))
        assert "".join(letter for letter, split in zip("TVX", splits, strict=True) if split & rows) == letters
    assert sum(map(len, splits)) == 20 * len(marks)
    assert notice in said(capsys)


def test_a_value_that_names_no_split_is_refused_only_where_splits_are_needed():
    path = marked(("train", 5), ("holdout", 2))

    assert len(load_problems(path)) == 7
    with pytest.raises(InputError, match="name no split: holdout"):
        load_splits(path, ALL)


def test_a_row_marked_test_is_never_lent():
    with pytest.raises(InputError, match="No problem is left for the"):
        load_splits(marked(("train", 1), ("test", 9)), ALL)


def test_a_signatures_own_split_is_no_split_column():
    path, task = marked(("train", 10), ("test", 10)), dspy.Signature("question -> split")

    assert {each.split for each in load_splits(path, ALL, signature=task).test} == {"train", "test"}


def test_a_problem_marked_for_two_splits_is_not_tuned_on(capsys):
    one, two, three, four = sums(1, 5)
    rows = [(one, "train"), (two, "val"), (three, "train"), (three, "test"), (four, "val"), (variant_of(four), "test")]

    assert sets(load_splits(file_of([{**row, "split": mark} for row, mark in rows]), ALL)) == [{1}, {2}, {3, 4}]
    assert "Left out 2 of the rows" in said(capsys)


def test_a_test_file_is_the_test_split_and_moves_no_row_between_the_others(capsys):
    path, held = file_of(sums(0, 60)), file_of([*sums(55, 70), variant_of(sums(0, 1)[0])], "held.jsonl")
    before, after = sets(load_splits(path, ALL)), sets(splits := load_splits(path, ALL, test_data=held))

    assert (after[0] | after[1], after[2]) == (set(range(1, 55)), {0, *range(55, 70)})
    assert all(old - after[2] < new for old, new in zip(before[:2], after[:2], strict=True))
    assert (splits.train[0].source, splits.test[0].source) == ("p.jsonl", "held.jsonl")
    assert "Left out 6 of the rows of p.jsonl: held.jsonl has" in said(capsys)


def test_a_validation_file_gives_way_to_the_test_split(capsys):
    dev, held = file_of(sums(8, 14), "dev.jsonl"), file_of(sums(12, 16), "held.jsonl")
    both = load_splits(file_of(sums(0, 10)), ALL, val_data=dev, test_data=held)

    assert sets(both) == [set(range(8)), set(range(8, 12)), set(range(12, 16))]
    assert "Left 2 problems out of the validation split" in said(capsys)
    by_column = load_splits(marked(("train", 4), ("dev", 3), ("test", 3)), ALL, val_data=dev)
    assert sets(by_column) == [set(range(4)), set(range(10, 14)), {7, 8, 9}]
    assert "Rows marked validation are not used" in said(capsys)


def test_another_file_is_read_with_the_column_options_even_beside_a_named_set():
    train = load_problems("generated", "train", level="p1", limit=3)
    held = file_of([{"riddle": train[0].question, "key": "7"}])
    splits = load_splits(
        "generated", (2, 2, 2), level="p1", test_data=held, question_column="riddle", answer_column="key"
    )

    assert (splits.train, [each.answer for each in splits.test]) == (train[1:], ["7"])


@pytest.mark.parametrize(("path", "cause"), [("gsm8k", "--test-data takes a file"), ("p.jsonl", "No problem is left")])
def test_a_test_file_that_cannot_serve_is_refused(path, cause):
    with pytest.raises(InputError, match=cause):
        load_splits(file_of(sums(0, 9)), ALL, test_data=path)


def test_graded_proofs_keep_their_problems_split_as_the_file_grows():
    def proofs(problems, name="p.jsonl", **more):
        rows = [{"problem": each.question, "proof": text, "points": 7, **more} for each in problems for text in "ab"]
        return file_of(rows, name)

    def problems(splits):
        return [sorted(each.question for each in split) for split in splits]

    expected = [sorted(each * 2) for each in problems(load_splits(file_of(sums(0, 30)), ALL))]
    assert problems(GradedProofs(proofs(sums(0, 30))).splits(ALL)) == expected
    held = GradedProofs(proofs(sums(0, 30))).splits(ALL, test_data=proofs(sums(29, 31), "held.jsonl"))
    assert (len(held.train + held.validation), len(held.test)) == (58, 4)


def calibration_of(rows, sizes, limit=None, tuned_on=frozenset()):
    """The training, validation, test and calibration problems of a compile with a most error."""
    draw = partial(DataChoice(file_of(rows)).splits, limit=limit)
    splits, abstention = Abstention(0.2, 40).with_splits(draw, sizes)
    calibration, train = abstention.set_aside(splits.train, tuned_on, seed=0)
    return train, splits.validation, splits.test, calibration


def test_calibration_takes_unused_problems_and_mostly_the_same_as_the_file_grows(capsys):
    *splits, before = calibration_of(sums(0, 240) * 2, (20, 20, 999))

    assert said(capsys).count("Left out 240") == 1
    assert splits == list(load_splits("p.jsonl", (20, 20, 999)))
    assert len(before) == 40 and not set(numbers(before)) & set().union(*sets(splits))
    assert len(set(numbers(before)) & set(numbers(calibration_of(sums(0, 270), (20, 20, 999))[-1]))) >= 30
    again = calibration_of(sums(0, 240), (20, 20, 999), tuned_on=remembered(before))[-1]
    assert len(again) == 40 and not set(numbers(again)) & set(numbers(before))


@pytest.mark.parametrize(("rows", "limit"), [(60, None), (240, 60)])
def test_on_short_data_calibration_takes_half_of_what_is_not_tested(rows, limit):
    train, validation, test, calibration = found = calibration_of(sums(0, rows), (40, 40, 60), limit)

    assert test == load_splits("p.jsonl", (40, 40, 60), limit=limit).test
    assert len(set().union(*sets(found))) == sum(map(len, found)) == 60
    assert len(calibration) == (60 - len(test)) // 2 and train and validation
