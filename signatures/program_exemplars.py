"""The worked examples of the roles that write and review programs, written for this project."""

from .exemplars import SOLVE
from .programming import APPROVE, DECLARATION, NOT_STARTED

_FERRY, _BRUSHES, _MAGNETS, _CHOIR, _LIGHTHOUSE, _POTTER, _BEADS, _TELESCOPE = (each["question"] for each in SOLVE)


def _code(*lines: str) -> str:
    return "\n".join(["```python", *lines, "```"])


def _function(*lines: str) -> str:
    return _code("def solve():", *(f"    {line}" for line in lines), "print(solve())")


_BRUSHES_CODE = _code("brushes = 3 * 4", "cost = brushes + 11", "change = 30 - cost", "print(change)")
_MAGNETS_CODE = _code("kofi = 14", "lena = 2 * kofi", "ravi = lena - 5", "total = kofi + lena + ravi", "print(total)")
_CHOIR_CODE = _code("singers = 60", "altos = singers / 3", "rest = singers - altos", "print(rest * 25 / 100)")
_TELESCOPE_CODE = _code("needed = 150 - 42", "per_week = 6 * 3", "weeks = needed / per_week", "print(weeks)")
_POTTER_CODE = _code("mugs = 5 * 12", "whole = mugs - 6", "crates = whole / 9", "print(crates)")

WRITE_PROGRAM = (
    {"question": _BRUSHES, "code": _BRUSHES_CODE},
    {"question": _MAGNETS, "code": _MAGNETS_CODE},
    {"question": _CHOIR, "code": _CHOIR_CODE},
    {"question": _BEADS, "code": _code("left = 13", "half = left + 4", "start = half * 2", "print(start)")},
    {"question": _TELESCOPE, "code": _TELESCOPE_CODE},
)

# Other problems in another style, so that the gate's program is no copy of a solver's.
WRITE_CHECK = (
    {"question": _FERRY, "code": _function("aboard = 38", "stayed = aboard - 15", "return stayed + 9")},
    {"question": _POTTER, "code": _function("mugs = 5 * 12", "whole = mugs - 6", "return whole / 9")},
    {"question": _LIGHTHOUSE, "code": _function("per_day = 3 * 8", "days = 2 * 7", "return per_day * days")},
    {
        "question": "A jacket costs $80 and a scarf a quarter as much. Ines gets 10% off both. How much does she pay?",
        "code": _function(
            "jacket = 80", "scarf = jacket / 4", "full = jacket + scarf", "return full - full * 10 / 100"
        ),
    },
)

_MAGNETS_FAILED = (
    _code("lena = 2 * kofi", "ravi = lena - 5", "print(lena + ravi)")
    + "\nError: NameError: name 'kofi' is not defined (line 1)"
)
_TELESCOPE_FAILED = (
    _code("weeks = (150 - 42) / 6 * 3 hours", "print(weeks)") + "\nError: SyntaxError: invalid syntax (line 1)"
)
_POTTER_WRONG = _code("mugs = 5 * 12", "print(mugs // 9 + 1)") + "\nOutput: 7"

REPAIR_PROGRAM = (
    {"question": _MAGNETS, "program": _MAGNETS_FAILED, "code": _MAGNETS_CODE},
    {"question": _TELESCOPE, "program": _TELESCOPE_FAILED, "code": _TELESCOPE_CODE},
)

_POTTER_REVIEW = {"critique": "It packs all the mugs, but only whole ones count.", "omissions": "6 mugs crack."}
_MAGNETS_REVIEW = {"critique": "It fails because kofi is never set.", "omissions": "Kofi has 14, which also count."}

CRITIQUE_PROGRAM = (
    {"question": _POTTER, "program": _POTTER_WRONG, **_POTTER_REVIEW, "verdict": "revise"},
    {
        "question": _BRUSHES,
        "program": f"{_BRUSHES_CODE}\nOutput: 7",
        "critique": "It adds both costs and takes them from $30, as asked.",
        "omissions": "None",
        "verdict": APPROVE,
    },
    {"question": _MAGNETS, "program": _MAGNETS_FAILED, **_MAGNETS_REVIEW, "verdict": "revise"},
)

CRITIQUE = "{critique} Omissions: {omissions}"

REVISE_PROGRAM = (
    {
        "question": _POTTER,
        "program": "",
        "critiques": CRITIQUE.format(**_POTTER_REVIEW),
        "code": _POTTER_CODE,
    },
    {
        "question": _MAGNETS,
        "program": _MAGNETS_FAILED,
        "critiques": CRITIQUE.format(**_MAGNETS_REVIEW),
        "code": _MAGNETS_CODE,
    },
)

_BRUSHES_PLAN = "Find the cost of the brushes, add the canvas, and take that from what she pays."
_BRUSHES_ASKED = f"Researcher: {_BRUSHES_PLAN}"
_BRUSHES_DONE = f"{_BRUSHES_ASKED}\nProgrammer:\n{_BRUSHES_CODE}\nOutput: 7"
_MAGNETS_PLAN = "Find Lena's magnets from Kofi's, then Ravi's from Lena's, and add all three."
_CHOIR_HALFWAY = (
    "Researcher: Find the altos, then the rest.\nProgrammer:\n"
    + _code("altos = 60 / 3", "rest = 60 - altos", "print(rest)")
    + "\nOutput: 40"
)
_CHOIR_PLAN = "Now take 25% of the rest, to find the tenors."

# A declaration has no preamble: a small model copies the preamble, and stops there.
RESEARCH = (
    {"question": _BRUSHES, "conversation": NOT_STARTED, "message": _BRUSHES_PLAN},
    {"question": _BRUSHES, "conversation": _BRUSHES_DONE, "message": f"{DECLARATION} 7"},
    {"question": _CHOIR, "conversation": _CHOIR_HALFWAY, "message": _CHOIR_PLAN},
    {"question": _MAGNETS, "conversation": NOT_STARTED, "message": _MAGNETS_PLAN},
)

PROGRAM_ON_REQUEST = (
    {"question": _BRUSHES, "conversation": _BRUSHES_ASKED, "code": _BRUSHES_CODE},
    {
        "question": _CHOIR,
        "conversation": f"{_CHOIR_HALFWAY}\nResearcher: {_CHOIR_PLAN}",
        "code": _code("tenors = rest * 25 / 100", "print(tenors)"),
    },
    {"question": _MAGNETS, "conversation": f"Researcher: {_MAGNETS_PLAN}", "code": _MAGNETS_CODE},
)

ANSWER_FROM_CONVERSATION = (
    {
        "question": _CHOIR,
        "conversation": _CHOIR_HALFWAY,
        "solution": "The program found that the rest are 40. The tenors are 40 * 25 / 100 = 10.",
        "answer": "10",
    },
    {
        "question": _BRUSHES,
        "conversation": f"{_BRUSHES_DONE}\nResearcher: {DECLARATION} 7",
        "solution": "The program found that her change is 7.",
        "answer": "7",
    },
)
