"""Proofs that people have graded: IMO-GradingBench, or a user's file. No problem falls in two of their splits."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import dspy

from ..runtime.errors import InputError
from .input_fields import require_inputs_shown
from .lookup import existing_file
from .problems import Problem, make_problem
from .proof_scale import SCALE, grade_from
from .sources import DataChoice
from .split_column import FIELD, is_split_heading
from .splits import Splits, mixed
from .tables.columns import Column, find_column, require_column
from .tables.grid import without_empty_rows
from .tables.reading import read_table
from .tables.roles import QUESTION, Role
from .tables.table import Row, Table, brief, listed

BENCHMARK = "imo-gradingbench"
_PROOF = Role("proof", "", ("proof candidate", "response reply completion model_solution attempt", "solution"))
_POINTS = Role("grade", "--answer-column", ("points marks", "grade score"))
_LABEL = Role("label", "", ("label reward verdict", "grade"))


def checked_proofs(rows: Iterable[Any], name: str) -> list[Problem]:
    """Copy rows so that each has `question`, `response`, `points` and `label`. Points and label imply each other."""
    checked = []
    for index, row in enumerate(rows):
        given = dict(row.items()) if hasattr(row, "items") else {}
        question, key = given.get("question") or given.get("problem"), "proof" if "proof" in given else "response"
        grade = grade_from(given.get("points"), given.get("label"))
        if not (isinstance(question, str) and question.strip() and isinstance(given.get(key), str) and grade):
            raise InputError(
                f"Item {index} of {name} needs `problem`, `proof`, and `points` or `label`: {SCALE}. "
                f'load_problems("{BENCHMARK}") gives graded proofs too.'
            )
        require_inputs_shown(row, f"Item {index} of {name}", ("question", "problem", "proof", "response"))
        fields = {"id": f"row-{index}", **given, "question": question, "response": given[key], **grade}
        checked.append(dspy.Example(**fields).with_inputs("question"))
    if not checked:
        raise InputError(f"{name} is empty. Give at least one graded proof.")
    return checked


@dataclass(frozen=True)
class GradedProofs(DataChoice):
    """A source of graded proofs. Its `answer_column` is the column of grades."""

    def __post_init__(self) -> None:
        if self.is_named and self.name != BENCHMARK:
            raise InputError(
                f"A judge of proofs solves nothing, and {self.source} holds no graded proofs to measure it on. Choose "
                f"--data {BENCHMARK}, or a file of graded proofs. To grade a program's proofs with it, use --judge."
            )
        if self.data_dir is not None and not self.is_named:
            raise InputError(f"--data-dir holds a named benchmark's files, and {self.source} is not one. Leave it out.")

    def all_in(self, split: str | None) -> list[Problem]:
        proofs = super().all_in(split)
        return checked_proofs(proofs, BENCHMARK) if self.is_named else proofs

    def _arranged(self, splits: Splits) -> Splits:
        """A problem keeps all of its proofs, and the problems take turns."""
        return Splits(*(mixed(split, "question") for split in splits))

    @property
    def _whole(self) -> list[Problem]:
        return super()._whole if self.is_named else self._rows

    @cached_property
    def _rows(self) -> list[Problem]:
        path = existing_file(self.source)
        question, points = QUESTION.named(self.question_column), _POINTS.named(self.answer_column)
        return _read(
            without_empty_rows(read_table(path, [question, _PROOF, points], self.sheet)), question, points, path
        )


def _read(table: Table, question: Role, points: Role, path: Path) -> list[Problem]:
    if not table.rows:
        raise InputError(f"{path} holds no proofs. Give it a row for each, with a problem, a proof and a grade.")
    questions = require_column(table, question)
    grades = find_column(table, points, questions.names)
    labels = Column(table, ()) if points.chosen else find_column(table, _LABEL, grades.names)
    proofs = find_column(table, _PROOF, [*questions.names, *grades.names])
    if not (grades.names or labels.names) or not proofs.names or (len(proofs.names) > 1 and table.kind != "json"):
        raise InputError(
            f"{path} needs one column headed 'proof', and one headed 'points' or 'label' (columns: "
            f"{listed(table.columns)}). Head them so."
        )
    marks = Column(table, tuple(filter(is_split_heading, table.columns)))

    def graded(index: int, row: Row) -> Problem:
        if not (text := questions.text(row)):
            raise table.error(row, "there is no problem. Fill it in, or remove the row.")
        cells = grades.text(row), labels.text(row)
        if not (grade := grade_from(*cells)):
            raise table.error(row, f"the grade must be {SCALE}; got {brief(' and '.join(filter(None, cells)))!r}.")
        details = {FIELD: marks.if_text(row)} if marks.names else {}
        return make_problem(f"row-{index}", text, None, response=proofs.text(row), **grade, **details, source=path.name)

    rows = [graded(index, row) for index, row in enumerate(table.rows)]
    if max(row.points for row in rows) == 1 and not _is_labelled(table, grades, labels):
        raise InputError(
            f"No proof in {path} has more than 1 point. Points are out of 7, so 1 is not full marks. If 1 means "
            "correct, write 7. If it means a partial proof, add a column 'label' that says partial or incorrect."
        )
    return rows


def _is_labelled(table: Table, grades: Column, labels: Column) -> bool:
    """Whether any grade is given in words, which leave no doubt of the scale."""
    return any(labels.text(row) or grades.text(row).isalpha() for row in table.rows)
