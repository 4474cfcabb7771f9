"""A file's `split` column, which says in which split each row belongs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..runtime import progress
from ..runtime.errors import InputError
from .problems import SPLITS, Problem
from .tables.table import listed
from .tables.values import text_of

FIELD = "split"
BLANK = ""
_SPELLINGS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
    BLANK: BLANK,
}


def is_split_heading(heading: str) -> bool:
    return heading.strip().lower() == FIELD


@dataclass(frozen=True)
class SplitColumn:
    """`marks` are the splits that a file's rows name, with BLANK if a row names none. It is empty if no row does."""

    marks: frozenset[str] = frozenset()

    @classmethod
    def of(cls, problems: Sequence[Problem], source: str) -> "SplitColumn":
        """The column of a whole file. One that does not divide the rows into splits is passed over."""
        cells = set(map(_cell, problems))
        marks = {_SPELLINGS[cell] for cell in cells & _SPELLINGS.keys()}
        others = sorted(cells - _SPELLINGS.keys())
        if cells <= {BLANK}:
            return cls()
        if marks <= {BLANK} or (len(marks) == 1 and not others):
            why = f"names no split (it has {listed(others, 3)})" if others else f"says {min(marks)} in every row"
            progress.notify(f"{source}: the split column {why}, so the rows are divided by seed.")
            return cls()
        if others:
            raise InputError(
                f"{source}: the split column has values that name no split: {listed(others, 5)}. Write train, "
                "validation or test, or leave the cell empty. To ignore the column, rename it."
            )
        return cls(frozenset(marks))

    def mark_of(self, problem: Problem) -> str:
        return _SPELLINGS[_cell(problem)] if self.marks else BLANK

    def homes(self, among: Collection[str]) -> dict[str, list[str]]:
        """For each mark, the splits that a row with it may go to, of those that the file is to fill.

        A split that the column leaves empty shares the rows of another. Rows marked test are never shared.
        """
        named = self.marks - {BLANK}
        homes = {mark: [mark] for mark in SPLITS if mark in named}
        if named == {"train", "validation"} and "test" in among:
            homes["validation"] = ["test"]
        filled = {"train"}.union(*homes.values())
        with_unfilled = ["train", *(name for name in SPLITS if name not in filled)]
        if "train" in named and len(named) == 2 and "validation" not in filled:
            homes["train"] = with_unfilled
        if self.marks == {"validation", "test"}:
            homes["validation"] = ["train", "validation"]
        if BLANK in self.marks or not self.marks:
            homes[BLANK] = with_unfilled
        return {mark: [name for name in names if name in among] for mark, names in homes.items()}

    def tell(self, source: str, among: Collection[str]) -> None:
        """Say that the column is used, and where rows go other than to the split that they name."""
        if not self.marks:
            return
        sentences = [f"{source}: the splits follow its split column."]
        for mark, names in self.homes(among).items():
            if names != [mark]:
                fate = f"go to {' or '.join(names)}" if names else "are not used, since another file gives that split"
                sentences.append(f"Rows {f'marked {mark}' if mark else 'left blank'} {fate}.")
        progress.notify(" ".join(sentences))


def _cell(problem: Problem) -> str:
    return next((text_of(cell).strip().lower() for name, cell in problem.items() if is_split_heading(name)), BLANK)
