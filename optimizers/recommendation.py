"""What to do with a compile's program, judged on the test split."""

from dataclasses import dataclass

from ..evaluation.records import Evaluation
from ..evaluation.statistics.intervals import ALPHA
from .costs import Cost

# Costs that differ by less than this share count as the same.
_SAME_COST = 0.05
# A cheaper program is worth a switch if the test rules out a loss of this many points, or of those of `within`.
_TOLERATED_POINTS = 2.0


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
    """How the `new` program did beside an `old` one, on the same test problems. `name` is the old one's."""

    new: Evaluation
    old: Evaluation
    name: str
    cost: Cost
    within: float | None = None

    @property
    def is_gain(self) -> bool:
        paired = self.new.against(self.old)
        return paired.p_value < ALPHA and paired.difference > 0 and not paired.is_split

    @property
    def is_loss(self) -> bool:
        paired = self.new.against(self.old)
        return paired.p_value < ALPHA and paired.difference < 0

    @property
    def is_cheaper(self) -> bool:
        return self._cost_ratio < 1 - _SAME_COST

    @property
    def possible_loss(self) -> float:
        """The points of accuracy that the new program may truly be behind."""
        return -100 * self.new.against(self.old).interval[0]

    @property
    def favours_new(self) -> bool:
        tolerated = _TOLERATED_POINTS if self.within is None else self.within
        return self.is_gain or (self.is_cheaper and self.possible_loss < tolerated)

    @property
    def _cost_ratio(self) -> float:
        new, old = self.cost.known(self.new.records), self.cost.known(self.old.records)
        return new / old if new is not None and old else 1.0

    def words(self, subject: str) -> str:
        """Such as "It scores 4 points more than old.json, which could be chance, and costs 58% more (...)"."""
        new, old = self.new.score, self.old.score
        points = round(100 * abs(new - old), 1)
        if points:
            amount = f"{points:g} point{'' if points == 1 else 's'} {'more' if new > old else 'less'}"
            scores = f"scores {amount} than {self.name} ({new:.1%} against {old:.1%})"
            scores += "" if self.is_gain or self.is_loss else ", which could be chance"
        else:
            scores = f"scores the same as {self.name} ({new:.1%})"
        each = " against ".join(self.cost.words(self.cost.of(side.records)) for side in (self.new, self.old))
        return f"{subject} {scores}. It costs {self._cost_words} ({each} a question)."

    @property
    def _cost_words(self) -> str:
        ratio = self._cost_ratio
        if ratio >= 2:
            return f"{ratio:.1f} times as much"
        if abs(ratio - 1) <= _SAME_COST:
            return "about the same"
        return f"{abs(ratio - 1):.0%} {'more' if ratio > 1 else 'less'}"


def recommend(change: Change, noun: str) -> Recommendation:
    """The old program stays unless the test favours the new one, since a switch on no evidence only adds risk."""
    reason = change.words(f"The new {noun}")
    if change.favours_new:
        return Recommendation(True, f"Switch to the new {noun}.", reason)
    if change.is_cheaper and not change.is_loss:
        reason += f" Switch for that saving only if you can risk a loss of {change.possible_loss:.0f} points."
    return Recommendation(False, f"Keep {change.name}.", reason)
