"""Writing a run's report, and attaching it to the run."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from ...evaluation.runs.stored import open_run
from ...runtime import progress
from ...runtime.completeness import BEST_SO_FAR, FINISHED
from ...runtime.errors import InputError, ReflectuneError
from ...runtime.outputs import Output
from .conclusions import conclusions_of, stopped_short
from .page import render
from .results import read

ARTIFACT = "report.html"


@dataclass(frozen=True)
class Report:
    """The sentences at the top of the page. `recommendation` is empty if the run offers no choice.

    The verdict is on `program`.
    """

    path: Path
    run_id: str
    program: str
    verdict: str
    findings: list[str]
    cautions: list[str]
    oracle: bool
    attached: bool
    recommendation: list[str]


def write_report(run: str, out: str | PathLike[str] = ARTIFACT) -> Report:
    """Write one self-contained HTML page on a run of evaluate, verify, sweep or compile, and attach it to the run.

    It needs no model and makes no call. A store that refuses the attachment is only a warning.

    Args:
        run: An MLflow run's id, the start of its id, its name, or "latest".
        out: The file, which is replaced if it exists. The page on a run that was stopped goes beside a finished one.
    """
    output = out if isinstance(out, Output) else Output(out, example=ARTIFACT)
    if output.path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"A report is an HTML file, and {output.path} is not named as one. End its name with .html.")
    stored = open_run(run)
    with progress.spinner("Writing the report"):
        results = read(stored)
        found = conclusions_of(results)
        page = render(results, found).encode(errors="replace")
    path = output.write(page, BEST_SO_FAR if stopped_short(results) else FINISHED)
    try:
        stored.attach(page, ARTIFACT)
        attached = True
    except ReflectuneError as error:
        progress.notify(f"Warning: the report is saved, but not attached to its run. {error}")
        attached = False
    sentences = found.verdict, found.findings, found.cautions
    subject = results.subject
    return Report(path, stored.id, subject.name, *sentences, subject.result.oracle, attached, found.recommendation)
