"""`reflectune grade`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from . import options as opt
from .output import print_json, print_table, say

if TYPE_CHECKING:
    from ..evaluation.file_grading import GradedFile


def command(
    file: Annotated[Path, Argument(metavar="FILE", help="Rows of gold and response; a question is optional.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="Where to write the rows with their verdicts.")] = None,
    answer_column: Annotated[
        str | None, Option("--answer-column", "--gold-column", metavar="NAME", help="The column of gold answers.")
    ] = None,
    response_column: Annotated[str | None, Option(metavar="NAME", help="The column of replies.")] = None,
    question_column: opt.QuestionColumn = None,
    config: opt.Config = None,
    as_json: opt.Json = False,
) -> None:
    """Grade a file of replies against their gold answers. Needs no model."""
    from ..data.tables.writing import require_destination
    from ..evaluation.file_grading import grade_file

    file, out = file.expanduser(), out and out.expanduser()
    if out:
        require_destination(out, inputs=[file, *filter(None, [config])])
    graded = grade_file(file, gold=answer_column, response=response_column, question=question_column)
    if out:
        graded.write(out)
    if as_json:
        print_json({**graded.figures(), "out": out and str(out)})
    else:
        _print_summary(graded, out)


def _print_summary(graded: "GradedFile", out: Path | None) -> None:
    from ..data.tables.table import listed

    n = len(graded.verdicts)
    print_table(
        ("Status", "Rows", "Share"),
        [(status.replace("_", " "), f"{count:,}", f"{count / n:.1%}") for status, count in graded.statuses.items()],
    )
    say()
    response, gold = graded.columns["response"], graded.columns["gold"]
    say(f"{graded.correct:,} of {n:,} right ({graded.correct / n:.1%}), grading {response!r} against {gold!r}.")
    for status, label in (("unreadable_gold", "Unreadable gold"), ("timed_out", "Timed out")):
        if places := graded.places(status):
            say(f"{label}: {listed(places)}.")
    if out:
        say(f"Saved {out}.")
