"""Which of a question's numbers can change, to what, and which others a program for it may hold."""

import math
import random
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from .formulas import formula_spans
from .quantities import DIGITS, ORDINAL, PERCENT, quantities

# Not an exponent, an index, a time of day, part of a fraction or of a word, or the count of a scale such as million.
_FREE = re.compile(
    rf"(?<![\w.,:/^{{}}\\])(?:{DIGITS})(?![\d}}]|[.,:/]\d|,\\!|\{{,|st\b|nd\b|rd\b|th\b|/| \d+/\d"
    r"| ?(?:[ap]\.?m\b|o'clock|hundred|thousand|[mb]illion|dozen))"
)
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


class Numeral(NamedTuple):
    start: int
    text: str
    value: Fraction
    is_percentage: bool

    @property
    def places(self) -> int:
        return len(self.text.partition(".")[2])

    def choices(self, others: Sequence[Fraction]) -> list[Fraction]:
        """From half of it to twice it, as round as it is, and on the same side of each of the question's `others`."""
        steps = [each * Fraction(10) ** power for power in range(-self.places, len(self.text)) for each in (1, 5)]
        step = max((each for each in steps if _is_round(self.value, each)), default=steps[0])
        bounds = [*others, Fraction(1), *([Fraction(100)] if self.is_percentage else [])]
        low = max([self.value / 2 - step, *(each for each in bounds if each < self.value)])
        high = min([self.value * 2 + step, *(each for each in bounds if each > self.value)])
        first, last = max(math.floor(low / step) + 1, 1), math.ceil(high / step) - 1
        middle = int(self.value / step)
        near = range(max(first, middle - 200), min(last, middle + 200) + 1)
        return [step * count for count in near if count != middle]

    def written(self, value: Fraction) -> str:
        return f"{Decimal(value.numerator) / value.denominator:{',' * (',' in self.text)}.{self.places}f}"


def _is_round(value: Fraction, step: Fraction) -> bool:
    """Whether `value` is a multiple of `step`, with enough multiples near it to choose from."""
    return value % step == 0 and value >= 4 * step


def stated(question: str) -> Counter[Fraction]:
    """Every number in the question, without its sign."""
    counts = Counter(abs(each.value) for each in quantities(question).elements())
    inside = (question[start:end] for start, end in formula_spans(question))
    in_formulas = Counter(Fraction(each.replace(",", "")) for text in inside for each in re.findall(DIGITS, text))
    in_digits = Counter(Fraction(each.replace(",", "")) for each in re.findall(DIGITS, question))
    # A number on its own in LaTeX is both a quantity and in a formula, and is written once.
    lone = Counter(Fraction(each.replace(",", "")) for each in re.findall(rf"\$({DIGITS})\$", question))
    return (counts + (in_formulas - lone)) | in_digits


def implied(question: str) -> set[Fraction]:
    """The numbers that a program may hold although the question does not write them."""
    known = (n for words, numbers in _KNOWN.items() if re.search(words, question, re.I | re.S) for n in numbers)
    values = set(map(Fraction, (*known, *_ALWAYS_KNOWN)))
    for value, unit in quantities(question):
        if unit in (PERCENT, "cent"):
            values |= {value / 100}
        elif 0 < value < 1 and value.denominator <= _FINEST_FRACTION:
            values |= {Fraction(value.numerator), Fraction(value.denominator)}
    return values


def complements(question: str) -> dict[Fraction, set[Fraction]]:
    """For each percentage, the ways in which a program may hold it with a step already taken: 20% as 0.8 or 1.2."""
    shares = (each.value for each in quantities(question) if each.unit == PERCENT)
    return {share: {share / 100, 1 - share / 100, 1 + share / 100, 100 - share, 100 + share} for share in shares}


def givens(question: str) -> list[set[Fraction]]:
    """For each number that a whole solution should use, the values by which a program may hold it."""
    found, shortcuts = quantities(question), complements(question)
    fractions = {value for value, _ in found if 0 < value < 1}
    parts = {part for each in fractions if each.denominator <= _FINEST_FRACTION for part in each.as_integer_ratio()}
    optional = {*_ALWAYS_KNOWN, *fractions, *parts, *(value for value, unit in found if unit == ORDINAL)}
    return [{each, each / 100, *shortcuts.get(each, ())} for each in stated(question) if each not in optional]


def changeable(question: str) -> list[Numeral]:
    """Those in digits whose value has no other meaning here, so that a program's use of it is beyond doubt."""
    if "[asy]" in question:  # The diagram would no longer fit.
        return []
    counts, known = stated(question), implied(question) - {Fraction(2)}
    numerals = []
    for match in _FREE.finditer(question):
        value = Fraction(match[0].replace(",", ""))
        if counts[value] == 1 and value not in known and len(match[0]) <= 15:
            is_percentage = bool(re.match(r" ?(?:\\?%|per ?cent)", question[match.end() :]))
            numerals.append(Numeral(match.start(), match[0], value, is_percentage))
    return numerals


def drawn(
    numerals: Sequence[Numeral], question_numbers: Sequence[Fraction], rng: random.Random
) -> dict[Fraction, Fraction]:
    """New values for `numerals`, where there is room. The question's numbers stay in the same order of size."""
    changes: dict[Fraction, Fraction] = {}
    for numeral in rng.sample(numerals, len(numerals)):
        others = [changes.get(each, each) for each in question_numbers if each != numeral.value]
        if choices := numeral.choices(others):
            changes[numeral.value] = rng.choice(choices)
    return changes


def renumbered(question: str, numerals: Sequence[Numeral], changes: Mapping[Fraction, Fraction]) -> str:
    for each in sorted(numerals, reverse=True):
        if each.value in changes:
            question = (
                question[: each.start] + each.written(changes[each.value]) + question[each.start + len(each.text) :]
            )
    return question
