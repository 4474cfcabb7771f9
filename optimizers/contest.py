"""A compile's trials: each candidate on the validation problems, raced against the best so far."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..data.proof_scale import FULL_POINTS
from ..evaluation.records import Record
from ..modules.strategy import Strategy
from .costs import Cost
from .racing import ByDepth, Course, trails
from .ranking import Scored, best_of

# Stopping a good candidate loses little, since what it saves buys others. So weak evidence is enough.
_LEVEL = 0.25
# The first problems of a race give only a rough cost.
_COST_SLACK = 1.25


@dataclass(frozen=True, eq=False)
class Trial:
    """One candidate at each depth that was scored. Number 0 is the untuned program.

    `program` has the student's depth, and `changes` say in words how it differs from the student.
    """

    number: int
    optimizer: str
    program: Strategy
    by_depth: ByDepth
    changes: tuple[str, ...] = ()

    def shown(self, cost: Cost) -> Scored:
        """Its best depth, of those that went the whole way within the ceiling if any did."""
        longest = max(entry.result.n for entry in self.by_depth.values())
        went_furthest = (entry for entry in self.by_depth.values() if entry.result.n == longest)
        return best_of(_eligible(self.by_depth.values(), cost) or went_furthest, cost)


@dataclass
class Contest:
    course: Course
    cost: Cost
    on_trial: Callable[[Trial], None]
    trials: list[Trial] = field(default_factory=list)

    def leader(self, depths: Iterable[int] | None = None) -> Scored | None:
        """The best that went the whole way within the ceiling; of equals, the earliest."""
        wanted = None if depths is None else set(depths)
        entries = (
            entry
            for trial in sorted(self.trials, key=lambda trial: trial.number)
            for depth, entry in trial.by_depth.items()
            if wanted is None or depth in wanted
        )
        return best_of(eligible, self.cost) if (eligible := _eligible(entries, self.cost)) else None

    def cheapest(self) -> Scored | None:
        entries = (entry for trial in self.trials for entry in trial.by_depth.values())
        return min(entries, key=lambda entry: self.cost.of(entry.result.records), default=None)

    def trial_of(self, entry: Scored) -> Trial:
        return next(trial for trial in self.trials if any(each is entry for each in trial.by_depth.values()))

    def enter(
        self,
        entrant: Trial,
        depths: Sequence[int],
        label: str,
        rival: Scored | None = None,
        notes: Mapping[str, Any] | None = None,
    ) -> Trial:
        """Score `entrant` the whole way, for as long as it may beat `rival`, or as far as its stored `notes` say."""

        def hopeless(records: Sequence[Record]) -> bool:
            if not self.cost.allows(records, _COST_SLACK):
                return True
            return rival is not None and _cannot_hope(records, rival)

        judge = hopeless if rival is not None or self.cost.ceiling is not None else None
        replayed = self.course.replay(entrant.program, notes)
        entrant.by_depth.update(replayed or self.course.race(entrant.program, depths, label, judge, bool(self.trials)))
        self.trials.append(entrant)
        self.on_trial(entrant)
        return entrant


def _cannot_hope(records: Sequence[Record], rival: Scored) -> bool:
    lost, lost_by_rival = (sum(FULL_POINTS - each.earned for each in some) for some in (records, rival.result.records))
    is_out_of_reach = lost > lost_by_rival
    return is_out_of_reach or trails(records, rival.result.records, _LEVEL)


def _eligible(entries: Iterable[Scored], cost: Cost) -> list[Scored]:
    return [entry for entry in entries if entry.is_whole and cost.allows(entry.result.records)]
