"""The numbers that a solution to a question should use, and the others that it may."""

import re
from collections import Counter
from fractions import Fraction

from .formulas import formula_spans
from .reading import DIGITS, ORDINAL, PERCENT, quantities, read_digits

# What a solver knows without being told, where the question has one of these words.
_KNOWN = {
    r"%|percent|cent|centur|met(?:er|re)|\bcm\b": (100,),
    r"minute|second|\bmins?\b": (60,),
    r"second.*hour|hour.*second": (3600,),
    r"hour.*da(?:y|ily)|da(?:y|ily).*hour": (24,),
    r"week": (7,),
    r"weekday": (5,),
    r"week.*month|month.*week|square|quarter": (4,),
    r"da(?:y|ily).*month|month.*da(?:y|ily)": (30,),
    r"month.*(?:year|annual)|(?:year|annual).*month|inch|dozen": (12,),
    r"week.*(?:year|annual)|(?:year|annual).*week": (52,),
    r"da(?:y|ily).*(?:year|annual)|(?:year|annual).*da(?:y|ily)": (365,),
    r"kilo|milli|\b(?:km|kg|ml|mm)\b": (1000,),
    r"yard|triangle|average": (3,),
    r"ounce": (16,),
    r"decade|digit": (10,),
    r"angle|degree": (90, 180, 360),
}
_ALWAYS_KNOWN = (0, 1, 2)
_FINEST_FRACTION = 12


def stated(question: str) -> Counter[Fraction]:
    """Every number in the question, without its sign."""
    counts = Counter(abs(each.value) for each in quantities(question).elements())
    inside = (question[start:end] for start, end in formula_spans(question))
    in_formulas = Counter(read_digits(each) for text in inside for each in re.findall(DIGITS, text))
    in_digits = Counter(read_digits(each) for each in re.findall(DIGITS, question))
    # A number on its own in LaTeX is both a quantity and in a formula, and is written once.
    lone = Counter(read_digits(each) for each in re.findall(rf"\$({DIGITS})\$", question))
    return (counts + (in_formulas - lone)) | in_digits


def implied(question: str) -> set[Fraction]:
    """The numbers that a solution may hold although the question does not write them."""
    known = (n for words, numbers in _KNOWN.items() if re.search(words, question, re.I | re.S) for n in numbers)
    values = set(map(Fraction, (*known, *_ALWAYS_KNOWN)))
    for value, unit in quantities(question):
        if unit in (PERCENT, "cent"):
            values |= {value / 100}
        elif 0 < value < 1 and value.denominator <= _FINEST_FRACTION:
            values |= {Fraction(value.numerator), Fraction(value.denominator)}
    return values


def complements(question: str) -> dict[Fraction, set[Fraction]]:
    """For each percentage, the ways in which a solution may hold it with a step already taken: 20% as 0.8 or 1.2."""
    shares = (each.value for each in quantities(question) if each.unit == PERCENT)
    return {share: {share / 100, 1 - share / 100, 1 + share / 100, 100 - share, 100 + share} for share in shares}


def givens(question: str) -> list[set[Fraction]]:
    """For each number that a whole solution should use, the values by which a solution may hold it."""
    found, shortcuts = quantities(question), complements(question)
    fractions = {value for value, _ in found if 0 < value < 1}
    parts = {part for each in fractions if each.denominator <= _FINEST_FRACTION for part in each.as_integer_ratio()}
    optional = {*_ALWAYS_KNOWN, *fractions, *parts, *(value for value, unit in found if unit == ORDINAL)}
    return [{each, each / 100, *shortcuts.get(each, ())} for each in stated(question) if each not in optional]
