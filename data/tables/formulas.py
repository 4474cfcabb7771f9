"""Keeping text in a CSV file from running as a formula, in a way that reading undoes exactly."""

import re

# Apostrophes already there are matched too, so that text which merely looks guarded survives the round trip.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20])")
_NEGATIVE_NUMBER = re.compile(r"-(?:\d+(?:[.,]\d+)*|\.\d+)(?:[eE][-+]?\d+)?%?")


def looks_like_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NEGATIVE_NUMBER.fullmatch(text)


def guard(text: str) -> str:
    return f"'{text}" if looks_like_formula(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
