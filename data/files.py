"""Problems from a user's file, or from the rows of a data set on the hub."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import dspy

from ..extraction import read_answer
from ..runtime import progress
from ..runtime.errors import InputError, require_known_version
from .field_columns import Columns, FieldColumns, plain
from .layout.key_column import key_column, missing_key, no_keys
from .layout.keys import Keys
from .layout.nested import with_nested_columns
from .layout.questions import Questions
from .layout.replies import without_repeats
from .layout.rows import account_of, read_rows, without_totals
from .problems import BAD_ROWS, BARE_QUESTION, Problem, make_problem, without_calculator_notes
from .split_column import FIELD, is_split_heading
from .tables.answers import is_worked
from .tables.columns import Column, find_column, ranked_keys
from .tables.grid import without_empty_rows
from .tables.reading import read_with_faults
from .tables.roles import ANSWER, QUESTION, SOLUTION, Role, key_of
from .tables.table import Row, Table, brief, columns_of, listed
from .tables.values import is_missing, text_of
from .variants import FORMAT_VERSION, KIND, LINKS, PROOF_FIELDS, VERSION_COLUMN

_LONGEST_BARE_ANSWER = 40
_USUAL = Columns()
# GSM-Symbolic's own files name a template by `original_id`. Of two headings for one field, the later wins.
_GROUPINGS = {"originalid": "template", "templateid": "template", **{f: f for f in ("template", "subject", "level")}}


def read_problems(path: Path, columns: Columns = _USUAL) -> list[Problem]:
    """Read a problem from each row of a CSV, TSV, JSON, JSON Lines, Parquet or xlsx file."""
    return _problems(without_empty_rows(read_with_faults(path, _roles(columns), columns.sheet)), columns)


def problems_from_records(
    records: Iterable[Mapping[str, Any]], source: str, columns: Columns = _USUAL, positions: Collection[str] = ()
) -> list[Problem]:
    """Make a problem of each record. Messages name `source`, and count records from 0 as the hub does."""
    rows = [Row(f"row {index}", record) for index, record in enumerate(records)]
    return _problems(Table(source, "typed", columns_of(rows), rows, positions=positions), columns)


def _roles(columns: Columns) -> list[Role]:
    return [*columns.roles_of_inputs(), *columns.gold_roles().values()]


def _problems(table: Table, columns: Columns) -> list[Problem]:
    table = without_totals(table) if columns.asked_in else table
    if not table.rows:
        wanted = "a question and an answer" if columns.signature is None else listed(list(columns.input_roles()))
        raise InputError(f"{table.source} holds no problems. Give it a row for each, with {wanted}.")
    read = _math_problems if columns.signature is None else _typed_problems
    return read(with_nested_columns(table, _roles(columns)), table.rows, columns)


def _sound_problems(table: Table, problem_in: Callable[[int], Problem]) -> list[Problem]:
    problems, bad = read_rows(table, problem_in)
    for problem in problems.values() if bad else ():
        problem[BAD_ROWS] = len(bad)
    return list(problems.values())


def _typed_problems(table: Table, as_saved: Sequence[Row], columns: Columns) -> list[Problem]:
    inputs = FieldColumns.of_inputs(table, columns)
    golds = FieldColumns.of_golds(table, columns, inputs)
    results = listed(list(columns.gold_roles()))
    if columns.needs_gold and not golds.columns:
        raise InputError(
            f"{table.source} has no column for the gold {results} (columns: {listed(table.columns)}). Head one with "
            "the output's name; or score without gold answers, by --gate FILE.py:NAME or --metric FILE.py:NAME."
        )
    taken = [*inputs.headings, *golds.headings]
    groupings = _groupings(table, taken)

    def problem_in(index: int) -> Problem:
        row = table.rows[index]
        given, gold = inputs.inputs(row), golds.filled(row)
        if columns.needs_gold and not gold:
            raise _lacking(table, row, results)
        details = {"id": f"row-{index}", **_other_cells(as_saved[index], taken), **_groups_of(row, groupings)}
        return dspy.Example(details | given | gold).with_inputs(*given)

    problems = _sound_problems(table, problem_in)
    inputs.note_doubts()
    golds.note_doubts()
    described = inputs.described | golds.described
    progress.notify(account_of(table, described, {name: problems[0].get(name) for name in described}))
    return problems


def _math_problems(table: Table, as_saved: Sequence[Row], columns: Columns) -> list[Problem]:
    """Reads a bare answer, GSM8K's solution that ends in `#### 72`, and MATH's that ends in a box."""
    _require_known_format(table)
    questions = Questions(table, QUESTION.named(columns.question), columns.template, taken=[columns.answer or ""])
    if len(kept := without_repeats(questions.column)) < len(table.rows):
        once = replace(table, rows=[table.rows[index] for index in kept])
        return _math_problems(once, [as_saved[index] for index in kept], columns)
    solutions = find_column(table, SOLUTION.ranked_only() if table.kind == "json" else SOLUTION, questions.names)
    links, role = _links(table), ANSWER.named(columns.answer)
    # Variants of proof problems have a reference solution, whose last box is no answer to be graded.
    are_proofs = bool(links and solutions.names) and role.chosen is None and not role.among(table.columns)
    answer_column = Column(table, ()) if are_proofs else _answer_column(table, role, questions, solutions)
    if answer_column is None and columns.needs_gold:
        raise missing_key(table, role)
    keys = Keys(answer_column or Column(table, ()), questions, columns.answer_is)
    taken = [*questions.names, *keys.column.names, *(name for column in links.values() for name in column.names)]
    groupings = _groupings(table, taken)
    marks = [name for name in table.columns if is_split_heading(name) and name not in taken]
    if marks and columns.needs_gold:  # Otherwise every column is kept, below.
        groupings[FIELD] = marks[0]

    def problem_in(index: int) -> Problem:
        row = table.rows[index]
        question = questions.text(row)
        if not question:
            raise _lacking(table, row, "question")
        answer, solution = keys.gold(row, question), "" if solutions == keys.column else solutions.if_text(row)
        stated = answer or solution
        if is_worked(stated) and not are_proofs:
            answer, solution = read_answer(stated, question), solution or stated
        if not (solution if are_proofs else answer or not columns.needs_gold):
            raise _lacking(table, row, "solution" if are_proofs else "answer")
        if not are_proofs:
            solution = without_calculator_notes(solution.partition("####")[0])
        details = {"solution": solution} if solution else {}
        if len(questions.names) > 1 and (bare := questions.alone(row)) not in ("", question):
            details[BARE_QUESTION] = bare
        details |= _groups_of(row, groupings)
        details |= {field: text for field, column in links.items() if (text := column.text(row))}
        if KIND in details and "original_question" not in details:
            raise _lacking(table, row, "original_question for this variant")
        problem = make_problem(f"row-{index}", question, answer or None, **details)
        if not columns.needs_gold:  # The user's own metric may read any column.
            for name, value in _other_cells(as_saved[index], [*taken, "question", "answer", *details]).items():
                problem[name] = value
        return problem

    problems = _sound_problems(table, problem_in)
    keys.note_doubts()
    first = {name: problems[0].get(name) for name in ("question", "answer")}
    source = str(keys) or (first["answer"] and repr(solutions.names[0])) or ""
    progress.notify(account_of(table, {"question": questions, "answer": source}, first))
    return problems


def _other_cells(row: Row, taken: Collection[str]) -> dict[str, Any]:
    """Some of a problem's fields are set here, so columns with those headings go by other names."""
    renamed = {name: f"file_{name}" for name in ("id", "source", BAD_ROWS)}
    cells = {name: value for name, value in row.cells.items() if name not in taken}
    return {renamed.get(name, name): None if is_missing(value) else plain(value) for name, value in cells.items()}


def _groups_of(row: Row, groupings: Mapping[str, str]) -> dict[str, str]:
    return {field: text for field, name in groupings.items() if (text := text_of(row.cells.get(name)).strip())}


def _require_known_format(table: Table) -> None:
    for row in table.rows if VERSION_COLUMN in table.columns else ():
        version = text_of(row.cells.get(VERSION_COLUMN)).strip() or "1"
        if not re.fullmatch(r"[1-9]\d{0,8}", version):
            raise table.error(row, f"{VERSION_COLUMN!r} must be a version's number; got {brief(version)!r}. Empty it.")
        require_known_version(table.source, int(version), FORMAT_VERSION)


def _links(table: Table) -> dict[str, Column]:
    """In a file of variants, the columns that tie each to its original. There, `original_id` names no template."""
    names = {key_of(name): name for name in table.columns}
    if key_of(KIND) not in names:
        return {}
    return {
        field: Column(table, (names[key_of(field)],)) for field in (*LINKS, *PROOF_FIELDS) if key_of(field) in names
    }


def _groupings(table: Table, taken: Collection[str]) -> dict[str, str]:
    """The column for each field by which results are clustered or broken down."""
    keys = {key_of(name).removesuffix("s"): name for name in table.columns if name not in taken}
    found = {field: keys[key] for key, field in _GROUPINGS.items() if key in keys}
    # One template for every row is more likely a prompt's than a problem's.
    if "template" in found and len({text_of(row.cells.get(found["template"])) for row in table.rows}) == 1:
        del found["template"]
    return found


def _answer_column(table: Table, role: Role, questions: Questions, solutions: Column) -> Column | None:
    """The column of answers; or one with no names, if each answer is to be read from its worked solution.

    None if the table has no answers.
    """
    worked = [is_worked(solutions.if_text(row)) for row in table.rows if not row.fault]
    has_choices = bool(questions.choices.names)
    taken = [*questions.names, *questions.choices.names]
    is_ranked = set(ranked_keys(table, role)) - set(no_keys(table, role, has_choices))
    if role.chosen is None and all(worked) and not is_ranked and not has_choices:
        # A marked answer is surer than a column such as `label`; and in JSON, than any but the ranked keys.
        return Column(table, ()) if table.kind == "json" else key_column(table, role.surest(), taken)
    column = key_column(table, role, questions.names if role.chosen else taken, has_choices)
    if role.chosen is None and role.vaguest().among(column.names[:1]) and not has_choices:
        progress.notify(f"{table.source}: taking {column.names[0]!r} for the answers; {role.option} chooses another.")
    if column.names or any(worked):
        return column
    if solutions.names and all(len(solutions.if_text(row)) <= _LONGEST_BARE_ANSWER for row in table.rows):
        return solutions
    empty = find_column(table, role.surest(), taken)
    return empty if empty.names and not any(text_of(empty.value(row)) for row in table.rows) else None


def _lacking(table: Table, row: Row, what: str) -> InputError:
    keys = f" (keys: {listed(list(row.cells))})" if table.kind == "json" else ""
    return table.error(row, f"there is no {what}{keys}. Fill it in, or remove the row.")
