"""Running candidates on the same problems in the same order, and stopping those that are hopeless."""

import math
import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from ..data.problems import Problem
from ..evaluation.records import Evaluation, Record
from ..evaluation.runner import Runner
from ..modules.strategy import Strategy
from ..runtime import progress
from ..runtime.errors import BudgetExceeded
from .ranking import Scored, paired

ByDepth = dict[int, Scored]
# Whether a depth is not worth going on with, given its records so far.
Hopeless = Callable[[Sequence[Record]], bool]

_FIRST_LAP = 16


def laps(problems: int) -> Iterator[int]:
    """After how many problems a race is judged: 16, 32, 48, 64, 96, 128, 192 and so on, and then the end.

    They do not follow the concurrency, because that must not change a result.
    """
    end = _FIRST_LAP
    while end < problems - _FIRST_LAP // 2:
        yield end
        end += max(_FIRST_LAP, 2 ** (end.bit_length() - 2))
    yield problems


def trails(mine: Sequence[Record], rival: Sequence[Record], level: float) -> bool:
    """Whether a one-sided sign test on the problems where they differ (mid-p) puts `mine` behind at `level`."""
    from scipy.stats import binom

    gap = paired(mine, rival)
    if gap.broken <= gap.fixed:
        return False
    differing = gap.fixed + gap.broken
    return bool(binom.cdf(gap.fixed, differing, 0.5) - binom.pmf(gap.fixed, differing, 0.5) / 2 < level)


class Course:
    """The problems, in a seeded order: a file's first rows may all be easy, or all on one subject."""

    def __init__(self, problems: Sequence[Problem], runner: Runner, seed: int) -> None:
        self.problems = [problem.with_inputs("question") for problem in problems]  # Copies, to tell repeats apart.
        self.runner = runner
        self._order = random.Random(seed).sample(self.problems, len(self.problems))
        self._places = {id(problem): place for place, problem in enumerate(self.problems)}

    def race(
        self, program: Strategy, depths: Iterable[int], label: str, hopeless: Hopeless | None, is_proven: bool
    ) -> ByDepth:
        """Each of `depths`, read off one pass, which gets shallower as its deepest depth becomes hopeless.

        A `BudgetExceeded` holds what was scored.
        """
        runner, alive, size = replace(self.runner, model_is_proven=is_proven), sorted(set(depths)), len(self._order)
        results: dict[int, Evaluation] = {}
        if hopeless is None or next(laps(size)) == size:
            self._lap(runner, program, alive, size, results, label)
            return self._scored(program, results)
        with progress.bar(label, size, "problems") as bar:
            for start, end in pairwise([0, *laps(size)]):
                self._lap(runner, program, alive, end, results)
                bar.advance(end - start)
                while alive and end < size and hopeless(results[alive[-1]].records):
                    alive.pop()
                if not alive:
                    break
        return self._scored(program, results)

    def replay(self, program: Strategy, notes: Mapping[str, Any] | None) -> ByDepth | None:
        """A finished race again, from the ledger, given its `notes_of`. Only calls that failed are made again.

        None if the race must be run: there are no notes, or errors that may have stopped it have since passed.
        """
        if notes is None:
            return None
        runner, reach = replace(self.runner, model_is_proven=True), notes["reach"]
        results: dict[int, Evaluation] = {}
        for end in sorted(set(reach.values())):
            self._lap(runner, program, [int(depth) for depth in reach if reach[depth] >= end], end, results)
        scored = self._scored(program, results)
        was_stopped = min(reach.values()) < len(self._order)
        return None if was_stopped and notes_of(scored)["errors"] < notes["errors"] else scored

    def _lap(
        self,
        runner: Runner,
        program: Strategy,
        depths: Sequence[int],
        end: int,
        results: dict[int, Evaluation],
        label: str | None = None,
    ) -> None:
        start = results[depths[0]].n if results else 0
        try:
            _extend(results, runner.run_depths(program, self._order[start:end], depths, label))
        except BudgetExceeded as stop:
            _extend(results, stop.partial)
            stop.partial = self._scored(program, results, interrupted=depths)
            raise

    def _scored(self, program: Strategy, results: dict[int, Evaluation], interrupted: Sequence[int] = ()) -> ByDepth:
        scored = {}
        for depth, result in sorted(results.items()):
            records = sorted(result.records, key=lambda record: self._places[id(record.problem)])
            missing = len(self.problems) - len(records)
            result = replace(result, records=records, unfinished=missing if depth in interrupted else 0)
            scored[depth] = Scored(program.at_depth(depth), result, bool(missing) and depth not in interrupted)
        return scored


def notes_of(by_depth: ByDepth) -> dict[str, Any]:
    """How many problems each depth was run on, and how many errors there were."""
    reach = {str(depth): entry.result.n for depth, entry in by_depth.items()}
    return {"reach": reach, "errors": sum(entry.result.errors for entry in by_depth.values())}


def projected_accuracy(entry: Scored, leader: Scored | None) -> float:
    """For the sampler. A short race's own accuracy mostly tells how hard its problems were, but its gap does not."""
    if entry.is_whole or leader is None:
        return entry.result.score
    theirs = {id(record.problem): record.score for record in leader.result.records}
    gaps = [
        record.score - theirs[id(record.problem)] for record in entry.result.records if id(record.problem) in theirs
    ]
    return leader.result.score + sum(gaps) / max(len(gaps), 1)


def finite(cost: float) -> float:
    """NSGA-II cannot measure the distance to a setting that only met errors."""
    return 1e12 if math.isinf(cost) else cost


def _extend(results: dict[int, Evaluation], more: Mapping[int, Evaluation]) -> None:
    for depth, result in more.items():
        earlier = results[depth].records if depth in results else []
        results[depth] = replace(result, records=[*earlier, *result.records])
