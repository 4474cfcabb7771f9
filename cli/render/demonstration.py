"""Printing what a first, small compile did, for someone who has not seen one."""

import textwrap

from ...data.problems import question_of
from ...evaluation.records import Record
from ...evaluation.runs.descriptions import tally
from ...optimizers.results import CompileResult
from .terminal import print_table, say, say_wrapped

NOTICE = (
    "On the embedded model, quick effort is a demonstration: a real compile on too few problems to show a gain.\n"
    "For a result to rely on, use --effort standard or a hosted model."
)
_NEXT_STEPS = {
    "reflectune ui": "Browse this compile's runs in MLflow",
    "reflectune tour": "See a finished experiment and its report, with no model",
    "reflectune compile --effort standard": "Search and test in earnest, which takes hours on a CPU",
    "reflectune compile --lm MODEL --data FILE --dry-run": "Price a compile for your own model and problems",
}
_LONGEST_QUOTE = 330


def print_steps(result: CompileResult) -> None:
    records = (record for trial in result.trials for record in trial.by_depth[max(trial.by_depth)].result.records)
    if retried := [record for record in records if len(record.attempts) > 1]:
        _print_retry(max(retried, key=_interest))
    cost = result.target.config.cost
    say("It then compared these programs on the validation problems. Depth 0 never retries.\n")
    rows = [
        (f"trial {trial.number}" if trial.number else "untuned", str(depth), tally(each.result), cost.words(amount))
        for trial in result.trials
        for depth, each in trial.by_depth.items()
        for amount in [cost.of(each.result.records)]
    ]
    print_table(("Program", "Depth", "Score", "Cost of a question"), rows)


def print_next_steps() -> None:
    say("\nThis was a demonstration, too small to show a gain. Next:\n")
    print_table(("Command", "Does"), _NEXT_STEPS.items(), text_columns=2)


def _interest(record: Record) -> tuple[bool, bool]:
    """A retry that mended a wrong answer shows the most, and then one that has a written reflection."""
    return record.marks[:2] == (False, True), bool(record.attempts[1].reflection)


def _print_retry(record: Record) -> None:
    first, retry, *_ = record.attempts
    marks = [*(" (right)" if mark else " (wrong)" for mark in record.marks), "", ""]
    samples = ", ".join(sample.answer or "no answer" for sample in first.gate.samples) if first.gate else ""
    parts = {
        "Question": question_of(record.problem),
        "First answer": (first.answer or "none") + marks[0],
        "The gate": f"doubted it, as asking again gave {samples}." if samples else "doubted it.",
        "Prompt": retry.prompt if retry.reflection else "",
        "Reflection": retry.reflection,
        "New working": retry.solution,
        "New answer": (retry.answer or "none") + marks[1],
    }
    say("One of the retries that the compile read. The program itself never sees which answers are right.\n")
    for name, text in parts.items():
        if text:
            say_wrapped(f"  {name + ':':14}{textwrap.shorten(text, _LONGEST_QUOTE, placeholder=' ...')}", indent=16)
    say()
