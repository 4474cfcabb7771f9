"""Splits for problems that may grow in number: those of a file, or of any set on the hub.

A problem's split, and its place in that split's order, are drawn from its own question and the seed. So a file that
gains rows, loses them or is sorted keeps its splits, and a compile of it repeats most of the last one's calls.
"""

from collections.abc import Collection, Iterable, Sequence, Set
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from ..runtime import progress
from .problems import SPLITS, Problem, is_among, question_digest, question_of, source_of
from .split_column import BLANK, SplitColumn
from .splits import Splits, unrelated
from .variants import families, root_of


def lot(text: str, seed: int, purpose: str) -> int:
    """A number that looks random, and is the same on every machine. Each `purpose` draws a separate one."""
    return int(question_digest(f"{seed}/{purpose}/{text}"), 16)


def in_order(problems: Iterable[Problem], seed: int) -> list[Problem]:
    """Put the problems in the order in which a compile takes them."""
    return sorted(problems, key=lambda problem: lot(question_of(problem), seed, "order"))


class _Family(NamedTuple):
    """A problem with its variants and repeats. It goes whole to one of its `homes`."""

    root: str
    rows: list[Problem]
    homes: Sequence[str]


@dataclass(frozen=True)
class Dealer:
    """Divides the rows of `source` into splits.

    Attributes:
        among: The splits to fill. Leaving one out moves no row between the others.
        wheel: What a problem's lot is drawn from. A split that is there twice gets twice the share.
        tuned_on: The digests of problems that cannot test the program at hand.
    """

    source: str
    seed: int
    column: SplitColumn = field(default_factory=SplitColumn)
    among: Collection[str] = SPLITS
    wheel: Sequence[str] = SPLITS
    tuned_on: Set[str] = frozenset()

    def deal(self, problems: Sequence[Problem], claimed: Sequence[Problem] = ()) -> Splits:
        """Each split keeps its repeated questions. One stays empty only if no other can spare it a problem.

        Args:
            claimed: The problems of other files, which give the splits that are not `among` these.
        """
        self.column.tell(self.source, self.among)
        hands: dict[str, list[_Family]] = {name: [] for name in SPLITS}
        for family in self._families(self._unclaimed(problems, claimed) if claimed else problems):
            if family.homes:
                hands[self._home_of(family)].append(family)
        borrowers = [name for name in reversed(SPLITS) if name in self.among and self._borrow(name, hands)]
        if names := " and the ".join(reversed(borrowers)):
            progress.notify(
                f"{self.source} is so small that the {names} split would have no problem to use, and must borrow one "
                "from another split. A borrowed problem may move back as rows are added."
            )
        return Splits(*([row for family in hands[name] for row in family.rows] for name in SPLITS))

    def _unclaimed(self, problems: Sequence[Problem], claimed: Sequence[Problem]) -> list[Problem]:
        """A row marked test stays, so that it is a validation file that gives the problem up."""
        mark_of = self.column.mark_of
        kept = [row for row in problems if mark_of(row) == "test"]
        kept += unrelated((row for row in problems if mark_of(row) != "test"), claimed)
        if left_out := len(problems) - len(kept):
            files = " or ".join(sorted(set(map(source_of, claimed))))
            progress.notify(
                f"Left out {left_out:,} of the rows of {self.source}: {files} has the same problem, or a variant."
            )
        return kept

    def _families(self, problems: Sequence[Problem]) -> list[_Family]:
        """A family whose rows are marked for several splits keeps those of the last, which is furthest from tuning."""
        homes, mark_of = self.column.homes(self.among), self.column.mark_of
        found = []
        for rows in families(problems):
            mark = max(map(mark_of, rows), key=(BLANK, *SPLITS).index)
            found.append(_Family(root_of(rows), [row for row in rows if mark_of(row) in (mark, BLANK)], homes[mark]))
        if left_out := len(problems) - sum(len(family.rows) for family in found):
            progress.notify(
                f"Left out {left_out:,} of the rows of {self.source} that are marked for tuning: the same problem, or "
                "a variant of it, is marked for a later split too."
            )
        return found

    def _home_of(self, family: _Family) -> str:
        draws = (self.wheel[lot(family.root, self.seed, f"split {turn}") % len(self.wheel)] for turn in count())
        return next(name for name in draws if name in family.homes)

    def _borrow(self, name: str, hands: dict[str, list[_Family]]) -> bool:
        """Give the split `name` a family from the fullest other, if it has none that it can use."""
        if any(self._serves(family, name) for family in hands[name]):
            return False
        offers = [
            (lender, family)
            for lender in SPLITS
            for family in hands[lender]
            if name in family.homes and (self._serves(family, name) or not hands[name])
            # A test split that holds only tuned-on problems can repay its lender with one of those.
            if hands[name] or self._can_spare(family, lender, hands[lender])
        ]
        if not offers:
            return False

        def merit(offer: tuple[str, _Family]) -> tuple[bool, int, int]:
            lender, family = offer
            return self._serves(family, name), len(hands[lender]), lot(family.root, self.seed, "order")

        lender, family = max(offers, key=merit)
        hands[lender] = [other for other in hands[lender] if other is not family]
        hands[name].append(family)
        return True

    def _can_spare(self, family: _Family, name: str, hand: Sequence[_Family]) -> bool:
        others = (other for other in hand if other is not family)
        return any(self._serves(other, name) or not self._serves(family, name) for other in others)

    def _serves(self, family: _Family, name: str) -> bool:
        return name != "test" or not all(is_among(row, self.tuned_on) for row in family.rows)
