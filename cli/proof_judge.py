"""`evaluate` and `compile`, where the program is a judge of proofs and the data are graded proofs."""

import json
from pathlib import Path

from typer import Context

NAME, BENCHMARK = "proof-grader", "imo-gradingbench"


def is_meant(program: str, data: str) -> bool:
    return program == NAME or data.lower() == BENCHMARK or _is_a_judges_file(Path(program).expanduser())


def evaluate(context: Context) -> None:
    from .proof_judge_commands import evaluate

    evaluate(context)


def compile(context: Context) -> None:
    from .proof_judge_commands import compile

    compile(context)


def _is_a_judges_file(path: Path) -> bool:
    try:
        return bool(json.loads(path.read_text(encoding="utf-8-sig"))["format"] == "reflectune-judge")
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False  # Whatever loads it as a program will say what is wrong.
