"""What a program costs on one question, in the unit that the user pays in."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import dspy

from ..evaluation.records import ERROR, Record
from ..runtime.budget.prices import FREE, Price
from ..runtime.budget.usage import Usage, total
from ..runtime.errors import InputError, unknown_name

UNITS = ("tokens", "completion_tokens", "calls", "usd")
SAME_COST = "at the same cost"
_ALIKE = 1.25


@dataclass(frozen=True)
class Cost:
    """`ceiling` is the most that a program may use for the average question.

    A cost that `is_default` is in tokens, until `among` finds that every model has a price.
    `fallback_price` values the tokens of a priced model whose server does not say what it billed.
    """

    unit: str = "tokens"
    ceiling: float | None = None
    is_default: bool = False
    fallback_price: Price = FREE

    def __post_init__(self) -> None:
        if self.unit not in UNITS:
            raise unknown_name("cost", self.unit, UNITS)
        if self.ceiling is None:
            return
        if (
            isinstance(self.ceiling, bool)
            or not isinstance(self.ceiling, int | float)
            or not 0 < self.ceiling < math.inf
        ):
            raise InputError(f"The most cost per question must be a number above 0; got {self.ceiling!r}.")
        if self.unit != "usd" and self.ceiling < 1:
            raise InputError(
                f"No program answers for {self.ceiling:g} {self.unit}. Raise the ceiling; for dollars, add --cost usd."
            )

    @classmethod
    def named(cls, unit: str | None, ceiling: float | None = None) -> "Cost":
        """The default cost, if `unit` is None."""
        return cls("tokens" if unit is None else unit, ceiling, is_default=unit is None)

    def among(self, lms: Iterable[dspy.BaseLM]) -> "Cost":
        """The cost for programs that run on these models. A ceiling keeps the unit that it was given in."""
        prices: list[Any] = [getattr(lm, "price", None) for lm in lms]
        is_priced = None not in prices and any(map(any, prices))
        is_wanted = self.unit == "usd" or (self.is_default and self.ceiling is None)
        return replace(self, unit="usd", fallback_price=max(prices, key=sum)) if is_priced and is_wanted else self

    def to_match(self, records: Iterable[Record]) -> "Cost":
        """The cost in which a control is held against these records. On a free model, dollars would match any."""
        return Cost() if self.unit == "usd" and not self.of(records) else self

    def of(self, records: Iterable[Record]) -> float:
        """Problems that met an error, or were not asked, are left out: they would make a program look cheap."""
        usages = [record.usage for record in records if record.status != ERROR and record.usage.calls]
        if not usages:
            return math.inf
        amount: float = sum(map(self._dollars, usages)) if self.unit == "usd" else getattr(total(usages), self.unit)
        return amount / len(usages)

    def _dollars(self, usage: Usage) -> float:
        if usage.usd is not None:
            return usage.usd
        price = self.fallback_price
        return (usage.prompt_tokens * price.input + usage.completion_tokens * price.output) / 1e6

    def known(self, records: Iterable[Record]) -> float | None:
        """For JSON and MLflow: None if no problem ran without an error."""
        return amount if math.isfinite(amount := self.of(records)) else None

    def allows(self, records: Iterable[Record], slack: float = 1.0) -> bool:
        return self.ceiling is None or self.of(records) <= self.ceiling * slack

    def words(self, amount: float) -> str:
        if math.isinf(amount):
            return "unknown"
        if self.unit == "usd":
            return f"${amount:.3g}" if amount >= 1e-4 or not amount else f"${amount:.7f}"
        if self.unit == "calls":
            return f"{amount:,.2f} calls"
        return f"{amount:,.0f} {'tokens' if self.unit == 'tokens' else 'reply tokens'}"

    def relative(self, records: Sequence[Record], to: Sequence[Record]) -> str:
        """Such as "at the same cost", which a control can come near but seldom has."""
        cost = self.to_match(to)
        ratio = cost.of(records) / (cost.of(to) or math.nan)
        return f"at {ratio:.2g} times the cost" if ratio < 1 / _ALIKE or ratio > _ALIKE else SAME_COST

    def rates(self, lms: Iterable[dspy.BaseLM]) -> list[object]:
        """What decides a cost, besides the calls. It is part of a study's name.

        A default cost has one name in either unit, so a search goes on where it was when its model gains a price.
        """
        if self.is_default:
            return ["tokens", self.ceiling]
        return [self.unit, self.ceiling, *(getattr(lm, "price", None) for lm in lms if self.unit == "usd")]

    def require_known(self, lms: Iterable[dspy.BaseLM]) -> None:
        if self.unit != "usd":
            return
        prices = {lm.model: getattr(lm, "price", None) for lm in lms}
        for model in (model for model, price in prices.items() if price is None):
            raise InputError(
                f"Costs in dollars need a price for {model}. Give it with --price {model}=IN,OUT, per million tokens; "
                "in Python, with reflectune.LM(..., price=(IN, OUT))."
            )
        if not any(any(price or ()) for price in prices.values()):
            raise InputError("These models cost no dollars, so dollars cannot rank them. Use --cost tokens or calls.")
