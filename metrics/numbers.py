"""Plain numbers, read exactly and without a worker process."""

import re
from fractions import Fraction

_SCALES = {"thousand": 10**3, "million": 10**6, "billion": 10**9}
_DECORATION = re.compile(r"\\?[$€£]|\\!|(?<=\d)(?:,|\{,\}|\\,)(?:\\!)?(?=\d{3}(?!\d))")
_PLAIN = re.compile(
    r"(?P<sign>[-+]?)\s*(?:(?P<whole>\d+) (?=\d+/))?(?P<value>\d+/\d+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?)"
    r"\s*(?P<percent>\\?%)?\s*(?P<scale>thousand|million|billion)?",
    re.ASCII,
)
_LONGEST = 400
_ROUNDED_DIGITS = 6


def same_number(first: str, second: str) -> bool | None:
    """Whether two plain numbers are equal; None if either is anything else."""
    left, right = _read(first), _read(second)
    if left is None or right is None:
        return None
    (left_value, left_percent), (right_value, right_percent) = left, right
    pairs = [(left_value, right_value)]
    if left_percent != right_percent:  # 50% may answer "what percentage?" with 50, or "what share?" with 0.5.
        pairs.append((left_value / 100, right_value) if left_percent else (left_value, right_value / 100))
    return any(a == b or _rounds_to(a, b) or _rounds_to(b, a) for a, b in pairs)


def _read(text: str) -> tuple[Fraction, bool] | None:
    if len(text) > _LONGEST:
        return None
    number = _PLAIN.fullmatch(_DECORATION.sub("", text.replace("\u2212", "-")).strip())
    if number is None:
        return None
    try:
        value = (Fraction(number["value"]) + int(number["whole"] or 0)) * _SCALES.get(number["scale"], 1)
    except ZeroDivisionError:
        return None
    return -value if number["sign"] == "-" else value, bool(number["percent"])


def _rounds_to(exact: Fraction, decimal: Fraction) -> bool:
    """A fraction with no finite decimal form equals its rounding to six or more significant digits."""
    places = _decimal_places(decimal)
    if not places or _decimal_places(exact) is not None:
        return False
    return bool(abs(decimal) * 10**places >= 10 ** (_ROUNDED_DIGITS - 1) and round(exact, places) == decimal)


def _decimal_places(value: Fraction) -> int | None:
    denominator = value.denominator
    return next((places for places in range(denominator.bit_length()) if 10**places % denominator == 0), None)
