"""Exact arithmetic of bounded size, which also tracks how far rounded inputs could move a result."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

_MOST_BITS = 2000
_LARGEST_FACTORIAL = 200


class UnreadableError(ValueError):
    """The text is not certainly a calculation, or has no rational value of a modest size."""


@dataclass(frozen=True)
class Bounded:
    """A value, `exact` as its numbers are written. With digits that rounding may have dropped, `low` to `high`."""

    exact: Fraction
    low: Fraction
    high: Fraction

    def __post_init__(self) -> None:
        if self.bits > _MOST_BITS:
            raise UnreadableError

    @classmethod
    def of(cls, number: Fraction | int) -> Self:
        return cls(Fraction(number), Fraction(number), Fraction(number))

    @property
    def bits(self) -> int:
        return max(part.bit_length() for end in (self.exact, self.low, self.high) for part in end.as_integer_ratio())

    def __neg__(self) -> "Bounded":
        return Bounded(-self.exact, -self.high, -self.low)

    def __add__(self, other: "Bounded") -> "Bounded":
        return self._with(other, operator.add)

    def __mul__(self, other: "Bounded") -> "Bounded":
        return self._with(other, operator.mul)

    def __truediv__(self, other: "Bounded") -> "Bounded":
        if other.low <= 0 <= other.high:
            raise UnreadableError
        return self._with(other, operator.truediv)

    def __pow__(self, other: "Bounded") -> "Bounded":
        power, degree = other.exact.as_integer_ratio()
        base = self if degree == 1 else self._root(degree)
        if base.bits * abs(power) > 2 * _MOST_BITS or other.low != other.high or (power <= 0 and not base.exact):
            raise UnreadableError
        ends = [end ** abs(power) for end in (base.low, base.high)]
        ends += [Fraction(0)] if base.low <= 0 <= base.high else []
        raised = Bounded(base.exact ** abs(power), min(ends), max(ends))
        return raised if power >= 0 else Bounded.of(1) / raised

    def factorial(self) -> "Bounded":
        return Bounded.of(math.factorial(_count(self.exact)))

    def choose(self, other: "Bounded") -> "Bounded":
        return Bounded.of(math.comb(_count(self.exact), _count(other.exact)))

    def _with(self, other: "Bounded", operation: Callable[[Fraction, Fraction], Fraction]) -> "Bounded":
        if self.low == self.high and other.low == other.high:
            return Bounded.of(operation(self.exact, other.exact))
        ends = [operation(ours, theirs) for ours in (self.low, self.high) for theirs in (other.low, other.high)]
        return Bounded(operation(self.exact, other.exact), min(ends), max(ends))

    def _root(self, degree: int) -> "Bounded":
        if self.exact < 0 or degree > 12:
            raise UnreadableError
        return Bounded.of(Fraction(*(_whole_root(part, degree) for part in self.exact.as_integer_ratio())))


def _count(number: Fraction) -> int:
    if number.denominator != 1 or not 0 <= number <= _LARGEST_FACTORIAL:
        raise UnreadableError
    return int(number)


def _whole_root(number: int, degree: int) -> int:
    root = 1 << (number.bit_length() // degree + 1)
    while root**degree > number:
        root = ((degree - 1) * root + number // root ** (degree - 1)) // degree
    if root**degree != number:
        raise UnreadableError
    return root


def read_decimal(text: str) -> Bounded:
    """Read a number. 0.33 and 16.7 may have been rounded or cut, but 0.3, 2.5, 0.75 and 4.20 are taken as exact."""
    whole, _, decimals = "".join(character for character in text if character in "0123456789.").partition(".")
    if len(whole + decimals) > _MOST_BITS // 4 or (len(whole) > 1 and whole[0] == "0"):
        raise UnreadableError
    last_place = Fraction(1, 10 ** len(decimals))
    exact = int(whole + decimals) * last_place
    round_step = Fraction(1, 2) if len(decimals) == 1 and exact > 1 else Fraction(1, 20)
    if exact % round_step == 0:
        return Bounded.of(exact)
    return Bounded(exact, exact - last_place / 2, exact + last_place)
