"""A user's problems, from a JSON Lines file."""

import codecs
import json
import re
from pathlib import Path
from typing import Any

from ..runtime.errors import InputError
from ..runtime.extraction import read_answer
from .problems import Problem, make_problem

_QUESTION_KEYS = ("question", "problem")
_ANSWER_KEYS = ("answer", "final_answer", "gold")
_SHAPE = 'Each line must be one JSON object, such as {"question": "What is 2 + 3?", "answer": "5"}.'


def read_jsonl(path: Path) -> list[Problem]:
    lines = re.split(r"\r\n|\r|\n", _read_text(path))  # splitlines would also split at U+2028 inside a string.
    problems: list[Problem] = []
    for number, line in enumerate(lines, start=1):
        if line.strip():
            try:
                problems.append(problem_from_row(_parse(line), id=f"row-{len(problems)}"))
            except InputError as error:
                raise InputError(f"{path}, line {number}: {error}") from None
    if not problems:
        raise InputError(f"{path} holds no problems. {_SHAPE}")
    return problems


def problem_from_row(row: dict[str, Any], id: str) -> Problem:
    """Reads a bare answer, GSM8K's solution that ends in `#### 72`, and MATH's that ends in a box."""
    fields = {re.sub(r"[ -]", "_", key.strip().lower()): value for key, value in row.items()}
    question = _text(fields, _QUESTION_KEYS)
    if not question:
        raise InputError(f"there is no question (keys: {', '.join(row) or 'none'}). {_SHAPE}")
    answer, solution = _text(fields, _ANSWER_KEYS), fields.get("solution")
    solution = solution if isinstance(solution, str) else ""
    stated = answer or solution
    if "####" in stated or "\\boxed" in stated:
        answer, solution = read_answer(stated), solution or stated
    if not answer:
        raise InputError(f"there is no answer (keys: {', '.join(row)}). {_SHAPE}")
    solution = re.sub(r"<<[^<>]*>>", "", solution.partition("####")[0]).strip()  # GSM8K's calculator notes
    return make_problem(id, question, answer, **({"solution": solution} if solution else {}))


def _read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Name a JSON Lines file.") from None
    try:
        return content.decode("utf-16" if content[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path}, line {line}: this is not UTF-8 text. Save the file as JSON Lines in UTF-8."
        ) from None


def _parse(line: str) -> dict[str, Any]:
    try:
        row = json.loads(line, parse_int=str, parse_float=str)  # Numbers stay as written: 0.10 is not retyped.
    except (ValueError, RecursionError) as error:
        raise InputError(f"this is not valid JSON ({getattr(error, 'msg', 'nested too deeply')}). {_SHAPE}") from None
    if not isinstance(row, dict):
        raise InputError(f"this is not a JSON object. {_SHAPE}")
    return row


def _text(fields: dict[str, Any], keys: tuple[str, ...]) -> str:
    key = next((key for key in keys if fields.get(key) is not None), None)
    if key is None:
        return ""
    value = fields[key]
    if not isinstance(value, str):
        raise InputError(f"{key!r} must be text or a number; got {json.dumps(value)[:40]}.")
    if re.search("[\ud800-\udfff]", value):
        raise InputError(f"{key!r} holds half of a Unicode surrogate pair. Remove or complete it.")
    if re.search(r"[\b\f]|\t(?:imes|ext\{|heta|frac)", value):
        raise InputError(f"{key!r} holds LaTeX whose backslash JSON read as an escape. Write \\\\frac for \\frac.")
    return value.strip()
