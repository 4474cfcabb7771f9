"""Problems by a data set's name or a file's path."""

import os
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from ..runtime import progress
from ..runtime.errors import InputError, require_count, unknown_name
from .benchmarks.any_set import FORM, PREFIX, HubSet
from .benchmarks.benchmark import Benchmark
from .benchmarks.competitions import MATH
from .benchmarks.imo_bench import GRADING_BENCH, PROOF_BENCH
from .catalog import DATA_SETS, Generated, Subject, name_of
from .field_columns import Columns
from .filters import Filter, Wanted
from .origins import FileOrigin, GeneratedOrigin, Origin, PublishedOrigin, note_repeats
from .problems import SPLITS, Problem
from .splits import Splits, divide, shrink
from .typed_values import Signature, lone_input, parsed_signature, result_fields, typed_value
from .variants import KIND

Source = str | os.PathLike[str]


def load_problems(
    source: Source = "generated",
    split: str | None = None,
    *,
    rows: range | None = None,
    limit: int | None = None,
    seed: int = 0,
    data_dir: Source | None = None,
    level: Wanted | None = None,
    subject: Wanted | None = None,
    question_column: str | None = None,
    answer_column: str | None = None,
    signature: str | Signature | None = None,
    question: str | None = None,
    sheet: str | None = None,
    answer_is: str | None = None,
) -> list[Problem]:
    """Load problems as `dspy.Example`s whose only input is `question`, with `answer` and what else the set records.

    Args:
        source: A data set's name, `hf:OWNER/NAME[:CONFIG]`, or the path of a file.
        split: "train", "validation" or "test". By default, a named set's published test split and every row of a
            file. The splits of a file, and of a set with only a test split, are seeded thirds.
        rows: The 0-based positions to keep within the split, after `level` and `subject`.
        limit: The most problems to keep, from the start of `rows`.
        seed: Seeds generated problems, the division into splits, and the order of GPQA's choices.
        data_dir: A folder with the publisher's files, or its parent, to read in place of the hub.
        level: The levels to keep, such as 5, [4, 5] or "3..5".
        subject: The subjects to keep, such as "algebra" or ["algebra", "geometry"].
        question_column: The column of questions in a file or an `hf:` set, if its name is not a usual one. A
            nested field is named by its path, as in "doc.question". No other column is then joined to it.
        answer_column: Likewise, the column of gold answers.
        signature: Your own task. Its inputs and its outputs are then read from the columns with their names, as their
            types, and the other columns are kept too. Those of the outputs hold gold values, and may be absent.
        question: A template that joins columns into the question, such as "{body} {question}".
        sheet: The name of a workbook's sheet, or its number from 1.
        answer_is: How the answers name a choice, if the file does not tell: "letter", "text", "index0" or "index1".
    """
    task = None if signature is None else parsed_signature(signature)
    columns = question_column, answer_column, task, task is None, question, sheet, answer_is
    choice = DataChoice(source, seed, data_dir, level, subject, *columns)
    return choice.problems(split, rows=rows, limit=limit)


@dataclass(frozen=True)
class DataChoice:
    """A source, and the settings that say how to read it. See `load_problems`."""

    source: Source
    seed: int = 0
    data_dir: Source | None = None
    level: Wanted | None = None
    subject: Wanted | None = None
    question_column: str | None = None
    answer_column: str | None = None
    signature: Signature | None = None
    needs_gold: bool = True
    question: str | None = None
    sheet: str | None = None
    answer_is: str | None = None

    @property
    def is_named(self) -> bool:
        return self.name is not None

    @property
    def holds_proofs(self) -> bool:
        """Whether its problems ask for proofs: IMO-ProofBench's, or a file of their variants."""
        if self.is_named:
            return self._entry is PROOF_BENCH
        if self.signature is not None or any("answer" in problem for problem in self._origin.whole):
            return False
        return self.needs_gold or any(KIND in problem for problem in self._origin.whole)

    def require_answers(self) -> None:
        if not self.is_named and self.holds_proofs:
            raise InputError(
                f"{self.source} holds problems that ask for proofs, so there is no final answer to grade. Choose "
                "problems with answers."
            )
        entry = self._entry
        if isinstance(entry, Benchmark) and entry.lacks_answers:
            use = f'use this one from Python: load_problems("{self.name}")'
            if entry is PROOF_BENCH or entry is GRADING_BENCH:
                use = "give this one to `reflectune evaluate` or `reflectune compile`"
            raise InputError(
                f"{self.name} holds {entry.lacks_answers}, so there is no final answer to grade. Choose a set with "
                f"answers (see `reflectune list data`), or {use}."
            )

    def problems(self, split: str | None, *, rows: range | None = None, limit: int | None = None) -> list[Problem]:
        if split is not None and split not in SPLITS:
            raise unknown_name("split", split, SPLITS)
        if limit is not None:
            require_count("The limit", limit, minimum=1)
        problems = self.all_in(split)
        if rows and not 0 <= min(rows) <= max(rows) < len(problems):
            raise InputError(
                f"Rows {rows[0]}..{rows[-1]} are not all in {self.source}, which has {len(problems)} problems here. "
                f"Choose within 0..{len(problems) - 1}."
            )
        problems = (problems if rows is None else [problems[row] for row in rows])[:limit]
        if not problems:
            raise InputError(f"This part of {self.source} holds no problems. Choose other rows.")
        if split is not None:
            self._tell_of_thirds(split)
        return problems

    def splits(
        self,
        sizes: Sequence[int],
        *,
        rows: range | None = None,
        limit: int | None = None,
        val_data: Source | None = None,
        test_data: Source | None = None,
        tuned_on: Set[str] = frozenset(),
    ) -> Splits:
        """Return training, validation and test splits of at most `sizes`, and of at most `limit` problems in all.

        Args:
            val_data: A file that is the validation split, and `test_data` one that is the test split.
            tuned_on: The starting program's `tuned_on`. The test split is filled with other problems.
        """
        if not self.is_named:
            problems = self.problems(None, rows=rows, limit=limit)
            note_repeats(problems, str(self.source))
            return divide(problems, sizes, self.seed)
        if rows is not None:
            raise InputError(
                f"{self.source} has its own splits, so rows cannot be chosen for a compile. Set the split sizes."
            )
        sizes = sizes if limit is None else shrink(sizes, limit)
        splits = Splits(*(self.all_in(split)[:size] for split, size in zip(SPLITS, sizes, strict=True)))
        self._tell_of_thirds("train")
        return splits

    def all_in(self, split: str | None) -> list[Problem]:
        """Return all the problems of a split that pass the filters, each marked with its source."""
        wanted = {"level": self.level, "subject": self.subject}
        filters = [Filter.of(field, values) for field, values in wanted.items() if values is not None]
        origin = self._origin
        problems = origin.whole if split is None else origin.split(split)
        name = self.name or Path(self.source).name
        for each in filters:
            each.check(origin.whole + problems, name)
        implied = [Filter.of("subject", self._entry.subject)] if isinstance(self._entry, Subject) else []
        problems = [problem for problem in problems if all(each.accepts(problem) for each in filters + implied)]
        notes = [*map(str, filters), *(["in thirds"] if split is not None and self.is_test_only else [])]
        label = f"{name} ({', '.join(notes)})" if notes else name
        if not problems:
            part = f"The {split} split of {label}" if split else label
            raise InputError(f"{part} holds no problems. Choose another split or seed, or more problems.")
        if self._entry is not None and self.signature is not None:
            problems = [self._with_typed_gold(problem) for problem in problems]
        is_a_field = self.signature is not None and "source" in self.signature.fields
        for problem in problems:
            problem["data_source" if is_a_field else "source"] = label
        return problems

    def _with_typed_gold(self, problem: Problem) -> Problem:
        """A named set's answer, as the gold value of the signature's `answer` or of its lone result."""
        fields = result_fields(self.signature)
        name = "answer" if "answer" in fields or len(fields) > 1 else next(iter(fields))
        if name not in fields or "answer" not in problem:
            return problem
        try:
            return problem.copy(**{name: typed_value(fields[name], problem.answer)}).with_inputs("question")
        except ValueError as error:
            raise InputError(
                f"In {self.name}, the answer to {problem.id} {error}. Change the type of {name}, or choose another set."
            ) from None

    def _tell_of_thirds(self, split: str) -> None:
        if not self.is_test_only:
            return
        if split == "test":
            advice = "This is the third that is kept from tuning, not the whole benchmark: for that, name no split."
        else:
            advice = (
                "What you tune or choose here has seen benchmark problems: report its score on --split test with this "
                "seed, not on the whole benchmark."
            )
        progress.notify(f"{self.name} has only a test split, which was dealt into thirds by seed {self.seed}. {advice}")

    @property
    def is_test_only(self) -> bool:
        return self.is_named and isinstance(self._origin, PublishedOrigin) and self._origin.is_test_only

    @cached_property
    def name(self) -> str | None:
        """The set's own name, or None for a file."""
        if not isinstance(self.source, str):
            return None
        if self.source in DATA_SETS or self.source.startswith(PREFIX):
            return self.source
        return None if os.path.isfile(self.source) else name_of(self.source)  # noqa: PTH113  It never raises.

    @property
    def _entry(self) -> Generated | Benchmark | Subject | None:
        return DATA_SETS.get(self.name or "")

    @cached_property
    def _origin(self) -> Origin:
        name, entry = self.name, self._entry
        layout = self.question, self.sheet, self.answer_is
        columns = Columns(self.question_column, self.answer_column, self.signature, self.needs_gold, *layout)
        if entry is not None and self.signature is not None and lone_input(self.signature) != "question":
            raise InputError(
                f"The problems of {name} have one input, question, and this task takes "
                f"{', '.join(self.signature.input_fields)}. Give --data a file with a column for each input."
            )
        if entry is not None and {columns.question, columns.answer, columns.template, columns.answer_is} != {None}:
            raise InputError(
                f"The columns of {name} are known. Leave out --question-column and --answer-column, as well as "
                "--question and --answer-is, which are for files and hf: sets."
            )
        if name is not None and self.sheet is not None:
            raise InputError(f"--sheet chooses among a workbook's sheets, and {name} is no workbook. Leave it out.")
        if self.data_dir is not None and not isinstance(entry, Benchmark | Subject):
            raise InputError(f"--data-dir holds a named benchmark's files, and {self.source} is not one. Leave it out.")
        if name is None:
            return FileOrigin(existing_file(self.source), columns, self.seed)
        if entry is None:
            hub_set = HubSet(name, columns)
            return PublishedOrigin(name, hub_set.read, hub_set.tables, self.seed)
        if isinstance(entry, Generated):
            return GeneratedOrigin(entry.level, self.seed)
        benchmark, whole = (MATH, "math") if isinstance(entry, Subject) else (entry, name)
        folder = None if self.data_dir is None else _existing_folder(self.data_dir)
        read = partial(benchmark.read, whole, seed=self.seed, folder=folder)
        return PublishedOrigin(name, read, benchmark.sizes, self.seed, benchmark.group)


def existing_file(source: Source) -> Path:
    path = Path(source).expanduser()
    if path.is_dir():
        raise InputError(
            f"{source} is a folder. To read a publisher's files from it, name the set: --data "
            f"{name_of(path.name) or 'NAME'} --data-dir {source} (see `reflectune list data`). Or name a file in it."
        )
    if path.exists():
        return path
    if variants := [name for name in DATA_SETS if name.partition(":")[0] == str(source).lower().partition(":")[0]]:
        raise unknown_name("data set", str(source), variants)
    if path.suffix or len(path.parts) > 1:
        raise InputError(
            f"The file {source} does not exist. Check the path; or name a set (see `reflectune list data`), or one on "
            f"the hub as {FORM}."
        )
    raise unknown_name("data set", str(source), [*DATA_SETS, FORM, "the path of a file"])


def _existing_folder(data_dir: Source) -> Path:
    folder = Path(data_dir).expanduser()
    if not folder.is_dir():
        fault = "is a file" if folder.exists() else "does not exist"
        raise InputError(f"--data-dir {data_dir} {fault}. Name the folder that holds the publisher's files.")
    return folder
