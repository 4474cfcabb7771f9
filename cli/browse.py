"""`reflectune list` and `reflectune ui`."""

import inspect
from typing import Annotated

from typer import Argument, Option

from ..runtime.errors import unknown_name
from . import options as opt
from .output import print_json, print_table, say


def list_command(
    kind: Annotated[str | None, Argument(metavar="[KIND]", help="programs, gates, data or models.")] = None,
    as_json: opt.Json = False,
) -> None:
    """Show the programs, gates, data sets and models."""
    from ..data.sources import DATA_SETS
    from ..modules.gates import GATES
    from ..modules.registry import STRATEGIES
    from ..runtime.local.catalog import describe_models

    catalogue = {
        "programs": {name: _summary(each) for name, each in STRATEGIES.items()},
        "gates": {name: _summary(each) for name, each in GATES.items()},
        "data": {name: each.description for name, each in DATA_SETS.items()},
        "models": describe_models(),
    }
    if kind is not None:
        if kind not in catalogue:
            raise unknown_name("kind", kind, catalogue)
        catalogue = {kind: catalogue[kind]}
    if as_json:
        return print_json(
            {
                title: [{"name": name, "description": text} for name, text in entries.items()]
                for title, entries in catalogue.items()
            }
        )
    for title, entries in catalogue.items():
        print_table((title.capitalize(), ""), [(f"  {name}", text) for name, text in entries.items()], text_columns=2)
        say()
    return None


def ui_command(
    port: Annotated[int, Option(min=1, max=65535, metavar="N", help="The port, on this machine only.")] = 5000,
) -> None:
    """Open MLflow's pages on the runs that Reflectune has logged."""
    from ..evaluation.ui import serve_ui

    serve_ui(port, announce=lambda url: print(f"MLflow is at {url}", flush=True))


def _summary(documented: type) -> str:
    return (inspect.getdoc(documented) or "").partition("\n")[0]
