"""`reflectune list` and `reflectune ui`."""

import inspect
import shutil
import textwrap
from itertools import groupby
from typing import Annotated, Any

from typer import Argument, Option

from ...runtime.errors import InputError, unknown_name
from ..options.declaration import Command
from ..options.groups import GeneralOptions
from ..render.terminal import COLUMNS, print_json, print_table, say

_RECENT = 20


@Command("list", ["list", "list runs --limit 5 --json"], without=["config"])
def list_command(
    *,
    kind: Annotated[str | None, Argument(metavar="KIND", help="programs, gates, data, models, studies, runs.")] = None,
    limit: Annotated[int | None, Option(min=1, max=1000, metavar="N", help=f"How many runs ({_RECENT}).")] = None,
    general: GeneralOptions,
) -> None:
    """Show programs, gates, data sets, models, studies or runs."""
    if kind == "runs":
        return _list_runs(limit or _RECENT, general.as_json)
    if limit is not None:
        raise InputError("--limit is for `list runs`. Leave it out.")

    from ...data.catalog import describe_data_sets
    from ...experiments.studies.catalog import describe_studies
    from ...modules import shipped
    from ...modules.gates.registry import GATES
    from ...modules.strategies.registry import STRATEGIES
    from ...runtime.local.catalog import describe_models

    programs = {name: _summary(each) for name, each in STRATEGIES.items()} | {shipped.NAME: shipped.DESCRIPTION}
    listed = {
        "programs": _entries(programs),
        "gates": _entries({name: _summary(each) for name, each in GATES.items()}),
        "data": describe_data_sets(),
        "models": _entries(describe_models()),
        "studies": _entries(describe_studies()),
    }
    if kind is not None:
        if kind not in listed:
            raise unknown_name("kind", kind, [*listed, "runs"])
        listed = {kind: listed[kind]}
    if general.as_json:
        return print_json(listed)
    for title, entries in listed.items():
        if title == "data":
            _print_data_sets(entries)
        else:
            rows = [(f"  {each['name']}", each["description"]) for each in entries]
            print_table((title.capitalize(), ""), rows, text_columns=2)
    return None


@Command("ui", ["ui --port 5001"])
def ui(
    port: Annotated[int, Option(min=1, max=65535, metavar="N", help="The port, on this machine only.")] = 5000,
) -> None:
    """Open MLflow's pages on the runs that Reflectune has logged."""
    from ...tracking.ui import serve_ui

    serve_ui(port, announce=lambda line: print(line, flush=True))


def _list_runs(count: int, as_json: bool) -> None:
    from ...evaluation.runs.stored import StoredRun
    from ..render.runs import print_runs

    runs = [run.summary() for run in StoredRun.recent(count)]
    return print_json({"runs": runs}) if as_json else print_runs(runs)


def _summary(documented: type) -> str:
    return (inspect.getdoc(documented) or "").partition("\n")[0]


def _entries(descriptions: dict[str, str]) -> list[dict[str, Any]]:
    return [{"name": name, "description": text} for name, text in descriptions.items()]


def _print_data_sets(entries: list[dict[str, Any]]) -> None:
    """Neighbours that share a licence and credit show them once, after the last."""
    margin = max(len(each["name"]) for each in entries) + 4
    width = max(min(shutil.get_terminal_size().columns, COLUMNS) - margin, 30)

    def show(name: str, text: str) -> None:
        for index, line in enumerate(textwrap.wrap(text, width, break_on_hyphens=False)):
            say(("" if index else f"  {name}").ljust(margin) + line)

    say("Data")
    for (licence, credit), family in groupby(entries, lambda each: (each["licence"], each["credit"])):
        for each in family:
            sizes = ", ".join(f"{size:,} {split}" for split, size in each["splits"].items())
            show(each["name"], f"{each['description']} {sizes}{'' if each['has_answers'] else '; no final answers'}.")
        show("", f"Licence: {licence}. Credit: {credit}.")
        say()
    show("hf:OWNER/NAME[:CONFIG]", "Any other set on the Hugging Face hub.")
    say()
