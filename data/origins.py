"""Where problems come from.

An origin's `whole` is a set's test split as published, or every row of a file. A set's three splits share no question.
A file has no splits of its own: `dealing.py` makes them.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ..runtime import progress
from ..runtime.errors import InputError
from .catalog import advice_on_file
from .dealing import Dealer, in_order
from .field_columns import Columns
from .files import read_problems
from .generated import generate
from .problems import SPLITS, Problem
from .splits import Splits, apart, distinct, hold_out, thirds, thirds_by


@dataclass
class GeneratedOrigin:
    level: str | None
    seed: int

    @cached_property
    def whole(self) -> list[Problem]:
        return generate("test", self.seed, self.level)

    def split(self, name: str) -> list[Problem]:
        return self.whole if name == "test" else generate(name, self.seed, self.level)


@dataclass
class FileOrigin:
    path: Path
    columns: Columns

    @cached_property
    def whole(self) -> list[Problem]:
        advice = advice_on_file(self.path)
        try:
            problems = read_problems(self.path, self.columns)
        except InputError as error:
            raise InputError(f"{error} {advice}".rstrip()) from None
        if advice:
            progress.notify(advice)
        return problems


@dataclass
class PublishedOrigin:
    """A set whose `published` splits come from `read`. Rows with one value of the field `group` stay together."""

    name: str
    read: Callable[[str], list[Problem]]
    published: Collection[str]
    seed: int
    group: str | None = None

    @property
    def is_test_only(self) -> bool:
        return "train" not in self.published

    @cached_property
    def whole(self) -> list[Problem]:
        return self.read("test")

    def split(self, name: str) -> list[Problem]:
        if self.is_test_only:
            return self._thirds[SPLITS.index(name)]
        return self.whole if name == "test" else self._with_training[SPLITS.index(name)]

    @cached_property
    def _thirds(self) -> Splits:
        if self.group is None:
            note_repeats(self.whole, self.name)
            return thirds(self.whole, self.seed)
        if unknown := sum(self.group not in problem for problem in self.whole):
            raise InputError(
                f"This copy of {self.name} cannot be split: {unknown:,} of its rows name no {self.group}, so problems "
                f"of one {self.group} could fall on both sides. Use the publisher's files, or evaluate on all of it."
            )
        return thirds_by(self.group, self.whole, self.seed)

    @cached_property
    def _with_training(self) -> Splits:
        """The test split stays as published. A question that it shares with the others is taken out of them."""
        test, train = self.whole, self.read("train")
        if "validation" in self.published:
            validation = self.read("validation")
        else:
            train, validation = self._hold_out(train)
        without = distinct if self.group is None else apart
        validation = without(validation, test)
        return Splits(without(train, validation + test), validation, test)

    def _hold_out(self, train: list[Problem]) -> tuple[list[Problem], list[Problem]]:
        return hold_out(train, self.seed, self.group)


class HubOrigin(PublishedOrigin):
    """Any set on the hub. Unlike a benchmark it may grow, so no problem's split or place depends on the others."""

    def split(self, name: str) -> list[Problem]:
        return in_order(super().split(name), self.seed)

    def _hold_out(self, train: list[Problem]) -> tuple[list[Problem], list[Problem]]:
        dealer = Dealer(self.name, self.seed, among=SPLITS[:2], wheel=["train"] * 7 + ["validation"])
        return dealer.deal(apart(train, self.whole))[:2]


Origin = GeneratedOrigin | FileOrigin | PublishedOrigin


def note_repeats(problems: list[Problem], source: str) -> None:
    """Tell the user how many rows the splits leave out, since they hold each question once."""
    if repeats := len(problems) - len(distinct(problems)):
        progress.notify(f"Left out {repeats} of the rows of {source}: each repeats an earlier row's question.")
