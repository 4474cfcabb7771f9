"""Noticing a stated answer of which extraction kept only the first part."""

import re

_LAST_STATEMENT = re.compile(r"(?:\A|\n)[* \t]*(?:Final [Aa]|A)nswer:([^\n]*)\Z")
# Another case or a condition, as in "3, as well as any power of 2".
_GOES_ON = re.compile(
    r"\b(?:or|and|as well as|for (?:all|some|any|every)|where|except)\b"
    r".{0,200}?(?:[\d=]|\b(?:[b-z]|primes?|odd|even)\b)"
)


def says_more(reply: str, answer: str) -> bool:
    """Whether `reply` ends on a line "Answer: …" that goes on, after `answer`, with more mathematics."""
    stated = _LAST_STATEMENT.search(reply.rstrip()[-2000:])
    return bool(answer and stated and _GOES_ON.search(stated[1].partition(answer)[2]))
