"""Finding the mathematics in a text. Prices and code are not mathematics."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_OPENING = re.compile(
    r"```|`|\[asy\]|\\\\|\\\$|\$\$|\$|\\\[|\\\(|\\begin\{([a-zA-Z]{1,20}\*?)\}|\\(?:boxed|[dt]?frac|sqrt)(?=\{)"
)
_CODE = {"```": "```", "[asy]": "[/asy]"}
_CLOSING = {"$$": "$$", r"\[": r"\]", r"\(": r"\)"}
# Looking no further keeps a text full of unclosed openings from taking quadratic time.
_REACH = 4000
_INLINE = re.compile(r"((?:[^$\\\n]|\\.|\n(?!\s*\n)){1,1000})\$", re.S)
_TEX = re.compile(r"\\[a-zA-Z!,;]|[\^_]")
_WORD = re.compile(r"(?<![\w\\{])[^\W\d_]{2,}(?![\w(])")
_AMOUNT = re.compile(r"\s*(?:[(-]?\.?\d|<<)")  # GSM8K puts a calculator's note in << >> before an amount.
_POINTS = re.compile(r" [A-Z]+ ")  # A figure's name, set off by spaces: $ ABC $.
_BRACE = re.compile(r"\\.|[{}]", re.S)


class Formula(NamedTuple):
    """`source` is as written, with its delimiters."""

    source: str
    latex: str
    is_block: bool = False


def split(text: str) -> Iterator[str | Formula]:
    """Pieces that, put together again, are `text`."""
    done = position = 0
    while opening := _OPENING.search(text, position):
        position, formula = _read(text, opening)
        if formula:
            if done < opening.start():
                yield text[done : opening.start()]
            yield formula
            done = position
    if done < len(text):
        yield text[done:]


def split_answer(answer: str) -> Iterator[str | Formula]:
    """A final answer is often LaTeX with no delimiters."""
    is_bare = re.search(r"\\|\^|_\{", answer) and not re.search(r"(?<!\\)\$|\\[\[(]", answer)
    return iter([Formula(answer, answer)]) if is_bare else split(answer)


def _read(text: str, opening: re.Match[str]) -> tuple[int, Formula | None]:
    """Where to go on from, and the formula that starts at `opening`, if one does."""
    mark, start, inside = opening[0], opening.start(), opening.end()
    if mark in _CODE:
        end = text.find(_CODE[mark], inside)
        return (len(text) if end < 0 else end + len(_CODE[mark])), None
    if mark == "`":
        end = text.find("`", inside, inside + _REACH)
        return (end + 1 if end > 0 and "\n" not in text[inside:end] else inside), None
    if mark == "$":
        found = _INLINE.match(text, inside)
        if found and _is_mathematics(text[start - 1 : start], found[1], text[found.end() : found.end() + 1]):
            return found.end(), Formula(text[start : found.end()], found[1])
    elif mark in _CLOSING or opening[1]:
        closing = _CLOSING.get(mark) or rf"\end{{{opening[1]}}}"
        if (end := text.find(closing, inside, inside + _REACH)) > 0:
            source = text[start : end + len(closing)]
            return start + len(source), Formula(source, source if opening[1] else text[inside:end], mark != r"\(")
    elif mark[1].isalpha() and (after := _after_groups(text, inside, 2 if "frac" in mark else 1)):
        return after, Formula(text[start:after], text[start:after])
    return inside, None


def _is_mathematics(before: str, content: str, after: str) -> bool:
    """Whether two dollar signs enclose a formula, and are not those of "$5 and $10" or "5$ or 6$"."""
    if re.match(r"\\|\^", content):
        return True
    if before.isdigit() or after.isdigit() or not content.strip():
        return False
    has_tex, has_words = bool(_TEX.search(content)), " " in content and bool(_WORD.search(content))
    if not _AMOUNT.match(content):
        return has_tex or content == content.strip() or not has_words or bool(_POINTS.fullmatch(content))
    # What stands before a second price: an operator, an opening bracket, or a space.
    if content.rstrip().endswith(tuple("=+-*/([")):
        return False
    if content[-1].isspace() and not content[0].isspace():
        return has_tex and not has_words
    return has_tex or not has_words


def _after_groups(text: str, start: int, count: int) -> int | None:
    """The end of `count` groups in braces that follow one another from `start`."""
    depth = 0
    for brace in _BRACE.finditer(text, start, start + _REACH):
        if depth == 0 and (brace[0] != "{" or brace.start() != start):
            return None
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if depth == 0:
            start, count = brace.end(), count - 1
            if count == 0:
                return start
    return None
