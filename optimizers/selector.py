"""The one way to pick a winner: each candidate runs on the validation problems, raced against the best so far."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import dspy

from ..data.proof_scale import FULL_POINTS
from ..evaluation.records import ERROR, Evaluation
from .costs import Cost
from .racing import ByDepth, Race, require_unstopped, trails
from .ranking import Merit, Scored, as_compared, by_passes, cheapest_within, rank

# Stopping a good candidate loses little, since what it saves buys others. So weak evidence is enough.
_LEVEL = 0.25
# The first problems of a race give only a rough cost.
_COST_SLACK = 1.25


@dataclass(frozen=True)
class Candidate:
    """A program to try, at the student's depth.

    Attributes:
        optimizer: The one that made it; "" for the untuned program.
        changes: How it differs from the student, in words.
        choice: The point of a search space that it was built from, if any.
    """

    program: dspy.Module
    optimizer: str = ""
    changes: tuple[str, ...] = ()
    choice: Any = None


@dataclass(frozen=True, eq=False)
class Trial:
    """A candidate, and its result at each depth that was scored. Number 0 is the program that the search began with.

    `best` is its best depth: of those that could win if any could, and otherwise of those that got furthest.
    """

    number: int
    candidate: Candidate
    by_depth: ByDepth
    best: Scored


class Ranking:
    """Which of two results is better. A target may have rules of its own.

    Attributes:
        ruled_out_note: What to tell the user of the candidates that had `faults`, with {} for their number.
    """

    ruled_out_note: ClassVar[str] = ""

    def rank(self, result: Evaluation, cost: Cost) -> tuple[float, ...]:
        """Lower is better."""
        return rank(result, cost)

    def faults(self, result: Evaluation, start: Evaluation) -> int:
        """How many rows rule a candidate out whatever its score, given the result of the search's first program."""
        return 0


@dataclass
class Selector:
    """The trials of a search, and the choice among them.

    Attributes:
        within: How many points of score the winner may give up, to be cheaper.
        averaged: For a vote, its merit over many draws from its samples. The luck of one draw is not in it.
    """

    race: Race
    cost: Cost
    ranking: Ranking
    on_trial: Callable[[Trial], None]
    trials: list[Trial] = field(default_factory=list)
    within: float | None = None
    averaged: dict[Scored, Merit] = field(default_factory=dict)

    def enter(
        self,
        candidate: Candidate,
        depths: Sequence[int],
        label: str,
        *,
        number: int | None = None,
        rival: Scored | None = None,
        notes: Mapping[str, Any] | None = None,
    ) -> Trial:
        """Score `candidate` the whole way, for as long as it may beat `rival`, or as far as its stored `notes` say.

        A trial that a budget cuts short is not kept, and the stop ends the search.
        """

        def hopeless(result: Evaluation) -> bool:
            if not self.cost.allows(result.records, _COST_SLACK) or self.faults(result):
                return True
            if rival is None:
                return False
            if self.within and self.cost.of(result.records) < self.cost.of(rival.result.records):
                mine, theirs = by_passes(result), by_passes(rival.result)
                lost = (1 - mine.score) * mine.n / theirs.n  # It may trail, and still win.
                return lost > 1 - theirs.score + self.within / 100 + 1e-9
            return _cannot_hope(*as_compared(result, rival.result))

        may_stop_early = rival is not None or self.cost.ceiling is not None
        by_depth = self.race.replay(candidate.program, notes) or self.race.run(
            candidate.program, depths, label, hopeless if may_stop_early else None, is_proven=bool(self.trials)
        )
        require_unstopped(by_depth)
        return self.keep(candidate, by_depth, number)

    def keep(self, candidate: Candidate, by_depth: ByDepth, number: int | None = None) -> Trial:
        """Add a trial whose results on these problems are already known."""
        furthest = max(entry.result.n for entry in by_depth.values())
        entries = self._eligible(by_depth.values()) or [each for each in by_depth.values() if each.result.n == furthest]
        trial = Trial(len(self.trials) if number is None else number, candidate, by_depth, self.best_of(entries))
        self.trials.append(trial)
        self.trials.sort(key=lambda each: each.number)  # Workers may end them in another order.
        self.on_trial(trial)
        return trial

    def leader(self, depths: Sequence[int] | None = None) -> Scored | None:
        """The best that went the whole way, within the ceiling and without a fault."""
        by_depth = (each for trial in self.trials for each in trial.by_depth.items())
        eligible = self._eligible(entry for depth, entry in by_depth if depths is None or depth in depths)
        return self.best_of(eligible) if eligible else None

    def winner(self) -> Scored | None:
        """The leader, or the cheapest that comes `within` reach of the best."""
        if self.within is None and not self.averaged:
            return self.leader()
        entries = self.contenders()
        return entries[cheapest_within(list(map(self.merit_of, entries)), self.within or 0)] if entries else None

    def contenders(self) -> list[Scored]:
        return self._eligible(entry for trial in self.trials for entry in trial.by_depth.values())

    def merit_of(self, entry: Scored) -> Merit:
        return self.averaged.get(entry) or Merit.of(entry.result, self.cost)

    def best_of(self, entries: Sequence[Scored]) -> Scored:
        """Of equals, the earliest."""
        best, *others = entries
        for entry in others:
            if self._beats(entry.result, best.result):
                best = entry
        return best

    def cheapest(self) -> Scored | None:
        entries = (entry for trial in self.trials for entry in trial.by_depth.values())
        return min(entries, key=lambda entry: self.cost.of(entry.result.records), default=None)

    def trial_of(self, entry: Scored) -> Trial:
        return next(trial for trial in self.trials if entry in trial.by_depth.values())

    def faults(self, result: Evaluation) -> int:
        return self.ranking.faults(result, self.trials[0].best.result) if self.trials else 0

    def _eligible(self, entries: Iterable[Scored]) -> list[Scored]:
        whole = (entry for entry in entries if entry.is_whole)
        return [entry for entry in whole if self.cost.allows(entry.result.records) and not self.faults(entry.result)]

    def _beats(self, challenger: Evaluation, holder: Evaluation) -> bool:
        """A problem on which the provider failed the holder is no evidence against it.

        If that is more than a quarter of them, the holder's own prompt is the likely cause, and they count as misses.
        """
        if 0 < 4 * holder.statuses[ERROR] <= holder.n:
            answered = [record for record in holder.records if record.status != ERROR]
            challenger, holder = challenger.on_problems_of(answered), holder.on_problems_of(answered)
        return self.ranking.rank(challenger, self.cost) < self.ranking.rank(holder, self.cost)


def _cannot_hope(result: Evaluation, rival: Evaluation) -> bool:
    # The tests below count right answers. A score such as F1 can be ahead with fewer of them.
    if result.score >= rival.on_problems_of(result.records).score:
        return False
    lost, lost_by_rival = (FULL_POINTS * each.n - each.points for each in (result, rival))
    return lost > lost_by_rival or trails(result.records, rival.records, _LEVEL)
