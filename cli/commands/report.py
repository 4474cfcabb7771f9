"""`reflectune report`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options.declaration import Command
from ..options.groups import GeneralOptions
from ..render.terminal import print_json, say


@Command("report", ["report latest", "report 3f9a1c2e --out sweep.html"])
def report(
    *,
    run: Annotated[str, Argument(metavar="RUN", help='A run\'s id, the start of its id, its name, or "latest".')],
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the page.")] = Path("report.html"),
    general: GeneralOptions,
) -> None:
    """Write a run's report as one HTML file. The file is also attached to the run. Needs no model."""
    from ...experiments.layout import wrapped
    from ...experiments.report import write_report
    from ...runtime.outputs import Output

    output = Output(out, [general.config], example="report.html")
    report = write_report(run, output)
    if general.as_json:
        figures = {name: value for name, value in vars(report).items() if name != "path"}
        print_json({"out": str(report.path), **figures})
    else:
        verdict = f"{report.program}: {report.verdict}"
        for sentence in (*report.recommendation, verdict, *report.findings, *report.cautions):
            say(wrapped(sentence))
        attached = f", and attached it to MLflow run {report.run_id}" if report.attached else ""
        say(f"Saved {report.path}{attached}.")
    output.require_replaced()
