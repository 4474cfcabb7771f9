"""`reflectune grade`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from ..invocation import Invocation
from ..options.declaration import Command
from ..options.groups import (
    LOGGING,
    WORKERS,
    AnswerIs,
    BudgetOptions,
    GradingOptions,
    ModelOptions,
    QuestionTemplate,
    RunOptions,
    Sheet,
    names_in,
)
from ..render.terminal import print_bad_rows, print_json, print_partial, print_table, say

if TYPE_CHECKING:
    from ...evaluation.files.grading import GradedFile

_FOR_A_JUDGE = {"judge_lm", *names_in(ModelOptions, BudgetOptions, RunOptions)}


@Command(
    "grade",
    ["grade replies.csv --out verdicts.csv", "grade replies.csv --grader cascade --lm openai/gpt-4.1-mini"],
    without=[*WORKERS, "role_lm", "judge", "metric", *LOGGING],
    helps={"lm": "The judge's model, unless --judge-lm names one."},
)
def grade(
    *,
    file: Annotated[Path, Argument(metavar="FILE", help="Rows of gold and response; a question is optional.")],
    out: Annotated[Path | None, Option(metavar="FILE", help="Where to write the rows with their verdicts.")] = None,
    answer_column: Annotated[
        str | None, Option("--answer-column", "--gold-column", metavar="NAME", help="The column of gold answers.")
    ] = None,
    response_column: Annotated[str | None, Option(metavar="NAME", help="The column of replies.")] = None,
    question_column: Annotated[str | None, Option(metavar="NAME", help="The column of questions.")] = None,
    question_template: QuestionTemplate = None,
    answer_is: AnswerIs = None,
    sheet: Sheet = None,
    grading: GradingOptions,
    run: Invocation,
) -> None:
    """Grade a file of replies against their gold answers. The rules need no model."""
    from ...data.tables.writing import table_output
    from ...evaluation.files.grading import grade_replies, read_replies

    by_rules = grading.grader in (None, "rules")
    if by_rules:
        run.refuse(_FOR_A_JUDGE, "The rules ask no model, so {} has no effect. Add --grader judge or cascade.")
    output = None if out is None else table_output(out, inputs=[file, run.general.config])
    replies = read_replies(
        file.expanduser(),
        gold=answer_column,
        response=response_column,
        question=question_column,
        template=question_template,
        sheet=sheet,
        answer_is=answer_is,
    )
    if by_rules:
        graded = grade_replies(replies)
        out = graded.write(output) if output else None
        if run.as_json:
            return print_json({**graded.figures(), "out": out and str(out), "grader": "rules"})
        return _print_graded(graded, out)

    from ...evaluation.files.judging import estimate_replies, judge_replies
    from ...evaluation.grader_choice import GraderChoice, grader_figures
    from ...metrics.judges.answers import AnswerMetric

    models, judge_lm = run.models(), grading.judge_lm
    if models.name is None and judge_lm is not None:  # Nothing else is asked, so --lm-option and --price are its own.
        models = models.with_main(judge_lm, "--judge-lm")
        judge_lm = models.name
    run.means(lm=models.name, api_base=models.api_base, judge_lm=None if judge_lm == models.name else judge_lm)
    grader = GraderChoice(grading.grader, judge_lm)
    with run.running(grader.among(models)) as others:
        metric = grader.open(others)
        assert isinstance(metric, AnswerMetric)
        if run.dry_run:
            return run.print_estimate({"judge": estimate_replies(replies, metric)})
        graded = run.until_budget(lambda: judge_replies(replies, metric, run.options.concurrency))
    named = {name: value for name, value in grader_figures(metric, []).items() if name != "judges_itself"}
    out = graded.write(output) if output else None
    if run.as_json:
        run.print_json({**graded.figures(), "out": out and str(out), **named}, run.paid)
    else:
        _print_graded(graded, out, f"{named['grader']}, on {named['judge_model']}")
        run.print_footer(run.paid)
    return run.end(output)


def _print_graded(graded: "GradedFile", out: Path | None, judge: str = "") -> None:
    if graded.n:
        _print_summary(graded)
    if graded.judge_usage is not None:
        say(f"Grader: {judge}. Its calls: {graded.judge_usage.calls:,}.")
    print_bad_rows(len(graded.replies.bad))
    print_partial(graded.n, graded.unfinished, "replies")
    if out:
        say(f"Saved {out}.")


def _print_summary(graded: "GradedFile") -> None:
    from ...data.tables.table import listed

    n = graded.n
    print_table(
        ("Status", "Rows", "Share"),
        [(status.replace("_", " "), f"{count:,}", f"{count / n:.1%}") for status, count in graded.statuses.items()],
    )
    response, gold = graded.replies.columns["response"], graded.replies.columns["gold"]
    say(f"{graded.correct:,} of {n:,} right ({graded.correct / n:.1%}), grading {response!r} against {gold!r}.")
    labels = {"unreadable_gold": "Unreadable gold", "timed_out": "Timed out", "error": "No decision from the judge"}
    for status, label in labels.items():
        if places := graded.places(status):
            say(f"{label}: {listed(places)}.")
