"""Working a solution's arithmetic again, so that a corrected result reaches the steps that use it."""

import re
from fractions import Fraction

from ..quantities.givens import stated
from ..quantities.reading import DIGITS, read_digits
from .check import LONGEST_STEP, check_arithmetic, repaired

_NUMBER = re.compile(rf"(?<![\w.])(?:{DIGITS})")
_STEP_END = re.compile(r"(?<=\n)|(?<=\. )")


def recalculated(question: str, solution: str, answer: str) -> tuple[str, str]:
    """The solution and the answer, with each slip corrected and carried through the later steps.

    Both come back unchanged if that cannot be done safely: where a wrong result equals a number with another
    meaning, or where the right one is negative or a fraction, which tells of a wrong step rather than a slip.
    """
    if len(solution) > LONGEST_STEP:
        return solution, answer
    taken, steps = set(stated(question)), []
    corrections: dict[Fraction, str] = {}
    for written in _STEP_END.split(solution):
        step = _carried(written, corrections)
        slips = check_arithmetic(step)
        # A changed equation with no slip is one that the check cannot read, so its result is out of date.
        if len(slips) > 1 or (step != written and "=" in step and not slips):
            return solution, answer
        for slip in slips:
            if not (_NUMBER.fullmatch(slip.stated) and _NUMBER.fullmatch(slip.value)):
                return solution, answer
            wrong = read_digits(slip.stated)
            if wrong in taken:
                return solution, answer
            corrections[wrong] = slip.value
            step = _carried(repaired(step), corrections)
        if slips and check_arithmetic(step):
            return solution, answer
        taken |= set(map(read_digits, _NUMBER.findall(step)))
        steps.append(step)
    return "".join(steps), _carried(answer, corrections)


def _carried(text: str, corrections: dict[Fraction, str]) -> str:
    return _NUMBER.sub(lambda number: corrections.get(read_digits(number[0]), number[0]), text)
