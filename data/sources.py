"""Problems by a data set's name or a file's path."""

import zipfile
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ..runtime import progress
from ..runtime.errors import InputError, require_count, unknown_name
from .benchmarks.benchmark import Benchmark
from .benchmarks.imo_bench import GRADING_BENCH, PROOF_BENCH
from .catalog import DATA_SETS, Generated, Subject
from .dealing import Dealer, in_order
from .field_columns import Columns
from .filters import Filter, Wanted
from .lookup import Source, origin_of, set_named
from .origins import FileOrigin, HubOrigin, Origin, PublishedOrigin, note_repeats
from .problems import SPLITS, Problem
from .split_column import FIELD, SplitColumn
from .splits import Splits, distinct, first_of, held_out_from, require_three_families, without_overlap
from .typed_values import Signature, parsed_signature, result_fields, typed_value
from .variants import KIND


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
            file. A file's `split` column gives its splits. Without one, a problem's question and the seed decide its
            split, so adding rows moves none.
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
        """Return the start of each split: at most `sizes`, and at most `limit` problems in all.

        Args:
            rows: The rows of a file to divide.
            val_data: A file that is the validation split, and `test_data` one that is the test split.
            tuned_on: The starting program's `tuned_on`. The test split is filled with other problems.
        """
        if limit is not None:
            require_count("The limit", limit, minimum=1)
        if rows is not None and self.is_named:
            raise InputError(
                f"{self.source} has its own splits, so rows cannot be chosen for a compile. Set the split sizes."
            )
        key: tuple[object, ...] = rows, val_data, test_data, frozenset(tuned_on)
        if key not in self._divisions:
            paths = {"validation": val_data, "test": test_data}
            given = {name: self._file_for(name, path) for name, path in paths.items() if path is not None}
            main = self
            if given and self._entry:  # A named set's columns are known, so the column options are for the other files.
                main = replace(
                    self, question_column=None, answer_column=None, question=None, sheet=None, answer_is=None
                )
            self._divisions[key] = held_out_from(main._divided(rows, given, tuned_on), tuned_on)
        return first_of(self._divisions[key], sizes, limit)

    def all_in(self, split: str | None) -> list[Problem]:
        """Return all the problems of a split that pass the filters, each marked with its source."""
        if split is None:
            return self._labelled(self._filtered(self._whole), split)
        if self._is_dealt:
            return self._labelled(self._arranged(self._dealer().deal(self.all_in(None)))[SPLITS.index(split)], split)
        assert not isinstance(self._origin, FileOrigin)
        return self._labelled(self._filtered(self._origin.split(split)), split)

    @cached_property
    def _divisions(self) -> dict[tuple[object, ...], Splits]:
        """The whole splits that `splits` has made, so that a second call reads no file and repeats no notice."""
        return {}

    def _divided(self, rows: range | None, given: Mapping[str, list[Problem]], tuned_on: Set[str]) -> Splits:
        """The three whole splits. Other files have `given` some, and this source fills the rest."""
        among = [name for name in SPLITS if name not in given]
        if self._is_dealt:
            problems, dealer = self.problems(None, rows=rows), replace(self._dealer(), among=among, tuned_on=tuned_on)
            splits = self._arranged(dealer.deal(problems, [row for each in given.values() for row in each]))
            if not all(splits) and not given and not self._split_column.marks:
                require_three_families(problems)
            for name, split in zip(SPLITS, splits, strict=True):
                if split:
                    self._labelled(split, name)
        else:
            splits = Splits(*(self.all_in(name) if name in among else [] for name in SPLITS))
        if given:
            splits = without_overlap(splits._replace(**given))
        for name, split in zip(SPLITS, splits, strict=True):
            if not split:
                raise InputError(
                    f"No problem is left for the {name} split, and a problem cannot be in two. Give {self.source} "
                    "more problems; or check its split column, --val-data and --test-data."
                )
        self._tell_of_thirds("train")
        return splits

    def _file_for(self, split: str, source: Source) -> list[Problem]:
        """Every problem of a file that is one split, read with the options of this source that apply to it."""
        path, flag = Path(source).expanduser(), "--test-data" if split == "test" else "--val-data"
        if not path.exists() or path.is_dir():
            raise InputError(f"{flag} takes a file of problems, and {source} is not one. Check the path.")
        sheet = self.sheet if zipfile.is_zipfile(path) else None
        other = replace(self, source=path, data_dir=None, sheet=sheet, level=None, subject=None)
        filters = [each for each in self._filters if any(each.field in problem for problem in other._whole)]
        problems = [problem for problem in other._whole if all(each.accepts(problem) for each in filters)]
        if not problems:
            raise InputError(f"{flag} {source} has no problem of {' and '.join(map(str, filters))}. Give it some.")
        return other._arranged(Splits([], [], other._labelled(problems, None))).test

    def _dealer(self) -> Dealer:
        return Dealer(str(self.source), self.seed, self._split_column)

    def _arranged(self, splits: Splits) -> Splits:
        """Each split with each question once, in the order in which a compile takes them."""
        note_repeats([problem for split in splits for problem in split], str(self.source))
        return Splits(*(in_order(distinct(split), self.seed) for split in splits))

    @property
    def _is_dealt(self) -> bool:
        """Whether its rows are all in one heap, which may grow. A benchmark's do not, so it keeps its splits."""
        return not self.is_named or (isinstance(self._origin, HubOrigin) and self._origin.is_test_only)

    @cached_property
    def _split_column(self) -> SplitColumn:
        is_a_field = self.signature is not None and FIELD in map(str.lower, self.signature.fields)
        return SplitColumn() if is_a_field else SplitColumn.of(self._whole, str(self.source))

    @property
    def _whole(self) -> list[Problem]:
        return self._origin.whole

    @property
    def _filters(self) -> list[Filter]:
        wanted = {"level": self.level, "subject": self.subject}
        return [Filter.of(field, values) for field, values in wanted.items() if values is not None]

    def _filtered(self, problems: list[Problem]) -> list[Problem]:
        filters = self._filters
        for each in filters:
            each.check(self._whole + problems, self.name or Path(self.source).name)
        implied = [Filter.of("subject", self._entry.subject)] if isinstance(self._entry, Subject) else []
        return [problem for problem in problems if all(each.accepts(problem) for each in filters + implied)]

    def _labelled(self, problems: list[Problem], split: str | None) -> list[Problem]:
        name = self.name or Path(self.source).name
        notes = [*map(str, self._filters), *(["in thirds"] if split is not None and self.is_test_only else [])]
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
        if not (self.is_named and isinstance(self._origin, PublishedOrigin) and self._origin.is_test_only):
            return False
        return not (self._is_dealt and self._split_column.marks)

    @cached_property
    def name(self) -> str | None:
        return set_named(self.source)

    @property
    def _entry(self) -> Generated | Benchmark | Subject | None:
        return DATA_SETS.get(self.name or "")

    @cached_property
    def _origin(self) -> Origin:
        layout = self.question, self.sheet, self.answer_is
        columns = Columns(self.question_column, self.answer_column, self.signature, self.needs_gold, *layout)
        return origin_of(self.source, columns, self.seed, self.data_dir)
