"""The commands, assembled."""

from typing import Annotated

import typer

from .commands.browse import list_command, ui
from .commands.compare import compare
from .commands.compile import compile
from .commands.evaluate import evaluate
from .commands.evolve import evolve
from .commands.grade import grade
from .commands.report import report
from .commands.robustify import robustify
from .commands.serve import serve
from .commands.solve import solve
from .commands.study import study
from .commands.sweep import sweep
from .commands.tour import tour
from .commands.trace import trace
from .commands.verify import verify

app = typer.Typer(
    name="reflectune",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_JOBS = (tour, compile, solve, evaluate, sweep, compare, study, grade, verify, evolve, robustify, serve)
for command in (*_JOBS, report, list_command, trace, ui):
    app.add_typer(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"reflectune {version('reflectune')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Compile reasoning programs for your model, and measure what they gain and cost."""
