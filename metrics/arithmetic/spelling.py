"""The right result, written as the wrong one was, and the place where it belongs."""

import re
from fractions import Fraction

from .allowances import places_of
from .sides import Side

_MOST_PLACES = 10
_SEPARATORS = (",\\!", "{,}", "\\,", "\u202f", ",")


def place_of(side: Side) -> tuple[int, int]:
    """A number's currency sign, percent sign, unit and box stay where they are."""
    tokens = side.number or side.tokens
    if side.number and tokens[0].kind == "$":
        tokens = tokens[1:]
    return tokens[0].start, tokens[-1].end


def is_replaceable(text: str) -> bool:
    """Not if it opens or closes a group or a formula that goes on beyond it."""
    return text.count("{") == text.count("}") and not re.search(r"\\[()\[\]]|\$(?![\d.])", text)


def spelled(value: Fraction, like: Side, *, in_latex: bool) -> str:
    """A fraction stays a fraction. A decimal is exact if it can be, and otherwise is rounded."""
    if like.number and "%" in like.kinds:
        # The left of "0.4 * 100 = 45%" is a percentage already.
        shown = like.value.exact * 100
        value = min(value * 100, value, key=lambda reading: abs(reading - shown) / (abs(reading) + abs(shown) or 1))
    exact_places = next((places for places in range(_MOST_PLACES) if 10**places % value.denominator == 0), None)
    places = places_of(like)
    suits_fraction = places is None and "%" not in like.kinds and (exact_places is None or set(like.kinds) & set("f/v"))
    if value.denominator > 1 and suits_fraction:
        sign, (top, bottom) = "-" * (value < 0), abs(value).as_integer_ratio()
        return rf"{sign}\frac{{{top}}}{{{bottom}}}" if in_latex else f"{sign}{top}/{bottom}"
    if exact_places is None:
        exact_places = 2
        while abs(value) * 10**exact_places < 10:
            exact_places += 1
    places = max(min(places or 0, _MOST_PLACES), exact_places)
    whole, decimals = divmod(round(abs(value) * 10**places), 10**places)
    written = "".join(token.text for token in like.number)
    separator = next((separator for separator in _SEPARATORS if separator in written), "")
    return "-" * (value < 0) + f"{whole:,}".replace(",", separator) + (f".{decimals:0{places}}" if places else "")
