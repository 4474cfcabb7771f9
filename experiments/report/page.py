"""Filling in the page."""

import base64
import hashlib
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import jinja2

from ...evaluation.plots import charts, drawing
from ...evaluation.plots.confidence import confidence_plot
from ...evaluation.records import GROUPINGS
from ...evaluation.runs.descriptions import points_of
from ...metrics.grader import CHECKER, OUTPUTS
from ...optimizers.sweeps.findings import about_depth
from ...runtime import progress
from ..comparisons import breakdown
from ..layout import dollars
from . import problem_data, prompt_changes
from .conclusions import Conclusions
from .results import Entry, Results, control_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(results: Results, conclusions: Conclusions) -> str:
    style, script = _asset("page.css"), _asset("page.js")
    policy = (
        f"default-src 'none'; img-src data:; style-src {_digest(style)}; script-src {_digest(script)}; "
        "base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"count": "{:,.0f}".format, "percent": "{:.1%}".format, "usd": dollars}
    browsed, detailed = _browsed(results), _detailed(results)
    subject = results.subject
    # A vote's samples are independent, so what one of them fixes or breaks is chance.
    shows_layers = detailed.depth > 0 and not detailed.is_vote
    is_graded = any(entry.result.is_graded for entry in (*browsed, *results.by_depth))
    rivals = {entry: {charts.RESAMPLING.lower(): entry.control} for entry in browsed if entry.control}
    return environment.from_string(_asset("page.html")).render(
        style=style,
        script=script,
        policy=policy,
        results=results,
        run=results.run,
        subject=subject,
        conclusions=conclusions,
        facts=_facts(results),
        by_points=subject.result.grader.gives_points,
        is_graded=is_graded,
        by_checker=subject.result.grader == CHECKER,
        measure="Score" if subject.result.grader.gives_points else "Mean score" if is_graded else "Accuracy",
        points_of=points_of,
        cost_per_100=breakdown.cost_per_100,
        seconds_per_problem=breakdown.seconds_per_problem,
        depth=_depth_section(results),
        front=_front_section(results),
        detailed=detailed,
        about_depth=about_depth(all(entry.is_vote for entry in results.candidates or [subject])),
        shows_layers=shows_layers,
        layer_plot=shows_layers
        and detailed.layers
        and _picture(partial(charts.by_layer, detailed.layers, detailed.result.oracle)),
        gates=_gates(results),
        confidence=(confidence := subject.result.confidence),
        confidence_plot=confidence and _picture(partial(confidence_plot, confidence)),
        settings=results.prompts and prompt_changes.setting_changes(*results.prompts),
        roles=results.prompts and prompt_changes.role_changes(*results.prompts),
        groups={name: found for name in GROUPINGS if (found := subject.result.by(name))},
        browsed=browsed,
        data=problem_data.pack(browsed, {**rivals, subject: results.rivals}),
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text(encoding="utf-8")


def _digest(content: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(content.encode()).digest()).decode()}'"


def _facts(results: Results) -> dict[str, str]:
    run, params, grader = results.run, results.run.params, results.subject.result.grader
    started = datetime.fromtimestamp(run.started / 1000, UTC)
    facts = {
        "Model": params.get("model"),
        "Other models": params.get("layer_lms"),
        "Grader": (grader.model or grader in (OUTPUTS, CHECKER)) and grader,
        "Data": params.get("data"),
        "Gate": results.subject.run and results.subject.run.params.get("gate"),
        "Seed": params.get("seed"),
        "Started": f"{started:%Y-%m-%d %H:%M} UTC",
        "Run": run.id,
        "Part of": run.parent and str(run.parent),
    }
    if results.kind == "sweep" and len({each.run and each.run.params.get("gate") for each in results.candidates}) > 1:
        del facts["Gate"]
    return {name: str(value) for name, value in facts.items() if value and value != "None"}


def _browsed(results: Results) -> list[Entry]:
    """Of the controls, only the verdict's: a sweep has one for every setting and depth."""
    return list(dict.fromkeys([*results.scored, *results.rivals.values(), *results.candidates]))


def _detailed(results: Results) -> Entry:
    """The program whose layers and gate are shown. A winner at depth 0 has neither, so a deeper one stands in."""
    subject = results.subject
    if results.kind == "sweep":
        alike = [entry for entry in results.candidates if entry.setting == subject.setting]
        subject = max(alike, key=lambda entry: (entry.is_whole, entry.depth))
    deeper = (entry for entry in reversed(results.by_depth) if entry.depth and entry.run)
    return subject if subject.depth else next(deeper, subject)


def _gates(results: Results) -> list[tuple[Entry, Any]]:
    """Each setting's gate, at its deepest."""
    deepest = {entry.setting: entry for entry in sorted(results.by_depth, key=lambda entry: entry.depth)}
    return [(entry, errors) for entry in deepest.values() if entry.run and (errors := entry.result.gate_errors)]


def _depth_section(results: Results) -> dict[str, Any] | None:
    name = charts.at_nearest_cost(control_name(results.run))
    curves = charts.curves(
        (
            entry.depth,
            results.point(entry),
            replace(results.point(entry.control), label=name) if entry.control else None,
        )
        for entry in results.by_depth
    )
    if not any(len(curve.points) > 1 or curve.controls for curve in curves):
        return None
    return {"plot": _picture(partial(charts.by_depth, curves)), "curves": curves, "control": name}


def _front_section(results: Results) -> dict[str, Any] | None:
    if len(results.candidates) + len(results.controls) < 2:
        return None
    name = charts.at_nearest_cost(control_name(results.run))
    title = charts.TRIALS if results.kind == "compile" else charts.SETTINGS
    controls = [replace(results.point(entry), label=name) for entry in results.controls]
    front = [entry for entry in results.front if results.point(entry).cost is not None]
    points, best = ([results.point(entry) for entry in entries] for entries in (results.candidates, front))
    return {
        "plot": _picture(partial(charts.front, points, best, controls, results.cost.unit, title)),
        "letters": {front[place]: letter for place, letter in charts.letters(len(front)).items()},
    }


def _picture(draw: Callable[[float], "Figure"]) -> dict[str, str] | None:
    """A plot as two images, since a wide plot's text is too small once it shrinks to a narrow window."""
    try:
        widths = {"wide": drawing.WIDE, "narrow": drawing.NARROW}
        drawn = {size: drawing.to_bytes(draw(width), "svg") for size, width in widths.items()}
    except Exception as error:
        progress.notify(f"Warning: a plot could not be drawn ({error!r}). Its figures are in the report's tables.")
        return None
    return {size: f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}" for size, svg in drawn.items()}
