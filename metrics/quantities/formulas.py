"""Where a problem's text is mathematics: LaTeX, a diagram's code, or a bare expression such as 3x + 1 = 7."""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_DELIMITED = re.compile(
    r"\[asy\].*?\[/asy\]|\\begin\{([a-z]+\*?)\}.*?\\end\{\1\}|\\\[.*?\\\]|\\\(.*?\\\)|\$\$.+?\$\$"
    r"|(?<!\\)\$(?P<inline>(?:\\.|[^$\\])+)\$",
    re.DOTALL,
)
_OPERAND = r"[(|]{0,4}-?(?:\d+(?:[.,]\d+)*[a-zA-Z]?|[a-zA-Z])(?:\([a-z\d, ]{1,20}\))?[)|!]{0,4}"
# With no spaces, a hyphen joins words or a range, and a slash makes a fraction, which is a quantity.
_OPERATOR = r"(?: ?(?:[<>!]=|[+*=<>^×÷≤≥≠−]) ?| [-/] |(?<=[a-z)])[-/](?=[\d(])|[-/](?=\(|[a-z]\b))"  # noqa: RUF001
_BARE = re.compile(rf"(?<![\w$.,']){_OPERAND}(?:{_OPERATOR}{_OPERAND}){{1,200}}(?!\w)")
_LONE_NUMBER = re.compile(r"(?:\$|\\\()\s*(-?(?:\\\$)?\d(?:[\d.,]|\{,\}|,\\!)*(?:\\%)?)\s*(?:\$|\\\))")


def formula_spans(text: str) -> list[Span]:
    delimited = list(_delimited(text))
    return sorted([*delimited, *(match.span() for match in _BARE.finditer(blanked(text, delimited)))])


def formulas(text: str) -> set[str]:
    """Each formula without its spaces and delimiters. A number on its own is a quantity, and no formula."""
    found = (text[start:end] for start, end in formula_spans(text))
    bare = (re.sub(r"\s|(?<!\\)\$|\\[()\[\]]", "", each) for each in found if not _LONE_NUMBER.fullmatch(each))
    return {each.rstrip(".,") for each in bare}


def prose(text: str) -> str:
    """`text` with no formulas. The numbers that LaTeX held on their own stay."""
    for start, end in reversed(formula_spans(text)):
        number = _LONE_NUMBER.fullmatch(text[start:end])
        text = text[:start] + (re.sub(r"[{}\\!]", "", number[1]) if number else "\0") + text[end:]
    return text


def blanked(text: str, spans: list[Span]) -> str:
    """`text` at the same length, with nothing to be found in `spans`."""
    for start, end in spans:
        text = text[:start] + "\0" * (end - start) + text[end:]
    return text


def _delimited(text: str) -> Iterator[Span]:
    position = 0
    while match := _DELIMITED.search(text, position):
        if match["inline"] and _is_between_prices(match["inline"], text[match.end() : match.end() + 1]):
            position = match.start() + 1
        else:
            yield match.span()
            position = match.end()


def _is_between_prices(inside: str, following: str) -> bool:
    if "\\" not in inside and re.search(r"\b[a-z]{3,} [a-z]{3,} [a-z]+\b", inside):  # Prices may end in $, too.
        return True
    if not re.match(r" ?\.?\d", inside):
        return False
    return following.isdigit() or ("\\" not in inside and bool(re.search(r"\s[A-Za-z]{2,}[\s.,]", inside)))
