"""The ways in which two sides may differ though the writer made no slip."""

import math
import re
from fractions import Fraction

from ...runtime.extraction.units import SCALES, Unit, read_unit
from .expressions import value_of
from .sides import Link, Side
from .values import UnreadableError, Value

_ESTIMATE = Fraction(5, 100)
_LONGEST_RESTATEMENT = 12
# From a unit to those beside it: seconds to minutes, inches to feet, cents to dollars.
_CONVERSIONS = {
    "time": (7, 24, 60, 3600),
    "calendar": (12, 52, 365),
    "length": (12, 36, 100, 1000, 5280),
    "mass": (16, 1000),
    "volume": (1000,),
}


def is_slip(link: Link, *, is_estimate: bool) -> bool:
    left, right = link.left, link.right
    if left.value.exact == right.value.exact or not _is_calculation(link) or _changes_unit(left, right):
        return False
    if any(_rounds_to(left.value * Value.of(factor), right, is_estimate) for factor in _factors(left, right)):
        return False
    return not _runs_on(left, right, is_estimate)


def places_of(side: Side) -> int | None:
    """How many decimals a side shows, if it is one number and no fraction."""
    digits = [token for token in side.number if token.kind not in "$-"]
    return len(digits[0].text.partition(".")[2]) if [token.kind for token in digits] == ["n"] else None


def _is_calculation(link: Link) -> bool:
    """Not a label or a share: "Day 2 = 14", "pages 1-5 = 20", "20% = 12", "1/2 cup = 8 spoons"."""
    left = link.left
    if left.kinds == "n-n":
        first, dash, last = left.tokens
        if first.end == dash.start and dash.end == last.start and left.value.exact < 0 <= link.right.value.exact:
            return False
    if not left.number:
        return True
    if places_of(left) is not None:
        return False
    is_share = abs(left.value.exact) < 1 and link.right.value.exact > 1 and "%" not in link.right.kinds
    return not is_share and not (left.units and left.units != link.right.units)


def _measures(side: Side) -> set[Unit]:
    words = [word for unit in side.units for word in unit.lower().split()] + ["dollars"] * ("$" in side.kinds)
    return {unit for word in words if (unit := read_unit(word))}


def _changes_unit(left: Side, right: Side) -> bool:
    """As in "2 hours + 30 minutes = 150 minutes", or "2 adults + 3 children = $40", whose words are unknowns."""
    measures = _measures(left) | _measures(right)
    dimensions = [unit.dimension.replace("calendar", "time") for unit in measures]
    is_sum = not re.search(r"[*/:of]", left.kinds)
    if len(dimensions) > len(set(dimensions)):
        # A product that holds its own rate, such as 2 hours * 60 minutes/hour, converts nothing in silence.
        return is_sum or not _measures(right) <= _measures(left) or "+" in left.kinds or "*" not in left.kinds
    return is_sum and len(set(left.units)) > 1 and _measures(left) != _measures(right)


def _factors(left: Side, right: Side) -> set[Fraction]:
    """What the left may be multiplied by unsaid, as in "0.4 * 100 = 40%" and "90 + 30 = 2 hours"."""
    sizes = {1}
    if "%" in left.kinds + right.kinds:
        sizes.add(100)
    for word in " ".join(right.units).lower().split():
        sizes.add((SCALES | {"dozen": 12, "dozens": 12, "cents": 100}).get(word, 1))
    for unit in _measures(right):
        sizes.update(_CONVERSIONS.get(unit.dimension, ()))
    if "$" in right.kinds and "$" not in left.kinds:
        sizes.add(100)
    return {Fraction(size) ** power for size in sizes for power in (1, -1)}


def _rounds_to(value: Value, stated: Side, is_estimate: bool) -> bool:
    shown, places = stated.value.exact, places_of(stated)
    if is_estimate and abs(value.exact - shown) <= abs(value.exact) * _ESTIMATE:
        return True
    if places is None:
        slack = _scientific_slack(stated)
        return value.low <= stated.value.high + slack and stated.value.low - slack <= value.high
    last_place = Fraction(1, 10**places * (100 if "%" in stated.kinds else 1))
    if is_estimate and shown and not places:
        while (shown / last_place) % 10 == 0:
            last_place *= 10
        return abs(value.exact - shown) < last_place
    low, high = (value.low, value.high) if shown > 0 else (-value.high, -value.low)
    if not places:
        # Whole items are counted up or down: 10 / 3 = 4 buses.
        return value.low <= shown <= value.high or math.floor(value.exact / last_place) <= shown / last_place <= (
            math.ceil(value.exact / last_place)
        )
    return low < abs(shown) + last_place and abs(shown) - last_place / 2 <= high


def _scientific_slack(side: Side) -> Fraction:
    if not re.fullmatch(r"n\*n(?:s|\^\(?-?n\)?)", side.kinds) or side.tokens[2].text != "10":
        return Fraction(0)
    places = len(side.tokens[0].text.partition(".")[2])
    return value_of(side.tokens[2:]).exact / 10**places if places else Fraction(0)


def _runs_on(left: Side, right: Side, is_estimate: bool) -> bool:
    """In "3 + 4 = 7 * 2 = 14" the right side starts from the result, and goes on."""
    for operator in re.finditer(r"(?<=.)[-+*/:]", right.kinds[:_LONGEST_RESTATEMENT]):
        tokens = right.tokens[: operator.start()]
        try:
            start = Side(tokens, [], value_of(tokens))
        except UnreadableError:
            continue
        if _rounds_to(left.value, start, is_estimate):
            return True
    return False
