"""What to do with a compile's program, judged on the test split."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import dspy

from ..evaluation.records import ERROR, Evaluation, by_problem
from ..metrics.grader import CHECKER
from .costs import Cost

# Costs that differ by less than this share count as the same.
_SAME_COST = 0.05
# A cheaper program is worth a switch if the test rules out a loss of this many points, or of those of `within`.
_TOLERATED_POINTS = 2.0
# If a provider failed on a larger share of the test, the rest is no fair sample.
_MOST_ERRORS = 0.05


@dataclass(frozen=True)
class StartingProgram:
    """The saved program that a recompile starts from.

    Attributes:
        program: What stands for it in the test. None if the student does.
        alteration: How that differs from the saved program, as in "on another model"; "" if it does not.
    """

    name: str
    program: dspy.Module | None = None
    alteration: str = ""

    @property
    def as_tested(self) -> str:
        return f"{self.name} {self.alteration}".strip()


@dataclass(frozen=True)
class Recommendation:
    """`action` says what to do, in one short sentence, and `reason` gives the change in accuracy and in cost."""

    use_new: bool
    action: str
    reason: str

    def __str__(self) -> str:
        return f"{self.action} {self.reason}"


@dataclass(frozen=True)
class Change:
    """How the `new` program did beside an `old` one, on the same test problems. `name` is the old one's.

    `errors` counts the problems that are left out because a provider failed either program.
    """

    new: Evaluation
    old: Evaluation
    name: str
    cost: Cost
    within: float | None = None
    errors: int = 0

    def without_errors(self) -> Self:
        pairs = list(by_problem(self.new.records, self.old.records))
        kept = [pair for pair in pairs if all(record.status != ERROR for record in pair)]
        if not kept:
            return replace(self, errors=len(pairs))
        new, old = map(list, zip(*kept, strict=True))
        sides = replace(self.new, records=new), replace(self.old, records=old)
        return replace(self, new=sides[0], old=sides[1], errors=len(pairs) - len(kept))

    @property
    def is_gain(self) -> bool:
        """A verifier's score is not its accuracy, and a proof's is not its wins, so both must be ahead."""
        return self.new.against(self.old).interval[0] > 0 and self.new.score > self.old.score

    @property
    def is_loss(self) -> bool:
        return self.new.against(self.old).interval[1] < 0 and self.new.score < self.old.score

    @property
    def is_cheaper(self) -> bool:
        return self._cost_ratio < 1 - _SAME_COST

    @property
    def possible_loss(self) -> float:
        """The points by which the new program may truly be behind."""
        return 100 * max(-self.new.against(self.old).interval[0], self.old.score - self.new.score)

    @property
    def favours_new(self) -> bool:
        tolerated = _TOLERATED_POINTS if self.within is None else self.within
        return self.is_gain or (self.is_cheaper and self.possible_loss < tolerated)

    def obstacles(self) -> Iterator[str]:
        """The reasons why no score could recommend the new program."""
        if self.new.oracle and not self.old.oracle:
            yield "Its gate read the answer key, so its score is an upper bound, and it cannot answer new questions."
        if self.new.confidence and not self.new.confidence.answered:
            yield "It abstains on every question."
        if self.errors > _MOST_ERRORS * (self.new.n + self.errors):
            yield "That is too many errors to decide on. Run the command again to retry them."

    @property
    def _cost_ratio(self) -> float:
        new, old = self.cost.known(self.new.records), self.cost.known(self.old.records)
        return new / old if new is not None and old else 1.0

    def words(self, subject: str) -> str:
        """Such as "It scores 4 points more than old.json (...), which could be chance. It costs 58% more (...)"."""
        new, old = self.new.score, self.old.score
        subject += ", counting passes alone," if self.new.grader == CHECKER else ""
        if points := round(100 * abs(new - old), 1):
            amount = f"{points:g} point{'' if points == 1 else 's'} {'more' if new > old else 'less'}"
            scores = f"scores {amount} than {self.name} ({new:.1%} against {old:.1%})"
            scores += "" if self.is_gain or self.is_loss else ", which could be chance"
        else:
            scores = f"scores the same as {self.name} ({new:.1%})"
        each = " against ".join(self.cost.words(self.cost.of(side.records)) for side in (self.new, self.old))
        left_out = f" A provider failed on {self.errors:,} of the problems, which are left out." if self.errors else ""
        return f"{subject} {scores}. It costs {self._cost_words} ({each} a question).{left_out}"

    @property
    def _cost_words(self) -> str:
        ratio = self._cost_ratio
        if ratio >= 2:
            return f"{ratio:.1f} times as much"
        if abs(ratio - 1) <= _SAME_COST:
            return "about the same"
        return f"{abs(ratio - 1):.0%} {'more' if ratio > 1 else 'less'}"


def recommend(change: Change, noun: str, start: StartingProgram | None, keeps_new_promise: bool) -> Recommendation:
    """The old program stays unless the test favours the new one, since a switch on no evidence only adds risk.

    `keeps_new_promise` says that only the new one abstains as the user asked, which is a gain in itself.
    """
    reason = change.words(f"The new {noun}")
    use, keep = f"Use the new {noun}.", f"Stay with {change.name} for now."
    obstacles = list(change.obstacles())
    if start:
        use, keep = f"Switch to the new {noun}.", f"Keep {start.name}."
    if start and start.alteration:
        obstacles.append(
            f"That is not {start.name} as you saved it. To decide, run `reflectune compare` on both files."
        )
    if obstacles:
        return Recommendation(False, keep, f"{reason} {obstacles[0]}")
    if change.favours_new:
        return Recommendation(True, use, reason)
    if keeps_new_promise and change.new.score >= change.old.score:
        return Recommendation(True, use, f"{reason} Only the new {noun} abstains as --max-error asks.")
    if change.is_cheaper and not change.is_loss:
        reason += f" Switch for that saving only if you can risk a loss of {change.possible_loss:.0f} points."
    return Recommendation(False, keep, reason)
