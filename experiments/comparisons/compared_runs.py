"""The runs of a comparison: their results, and what program, model and data each was."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ...data.problems import digests, source_of
from ...evaluation.records import Evaluation, breakdown_figures
from ...evaluation.runs.stored import StoredRun, open_run
from ...evaluation.statistics.verdicts import ORACLE_MARK
from ...runtime.errors import InputError, ReflectuneError
from .breakdown import cost_per_100, seconds_per_problem


@dataclass(frozen=True)
class RunDetails:
    """What tells two runs of one strategy or model apart. `given_label` is the caller's own.

    `own_name` is the name that the user gave the run, or else that of its program's file. `place` counts from 1, in the
    order in which the runs were given.

    If the run was a sweep's most accurate, `chosen_among` counts that sweep's results.
    """

    given_label: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)
    model_options: Mapping[str, str] = field(default_factory=dict)
    tuned_on: frozenset[str] = frozenset()
    stopped_early: bool = False
    is_cut_short: bool = False
    seed: str = ""
    chosen_among: int = 1
    own_name: str = ""
    place: int = 0


@dataclass(frozen=True, eq=False)
class ComparedRun:
    """One run. `result` holds the problems that are compared, and `set_aside` counts its others.

    `problems_tuned_on` counts the shared problems that this run was tuned on. `not_held_out` counts those of its others
    that were set aside because any run of its group was tuned on them.

    `chosen_by` is "sweep" or "compile" if these very results were used to choose among settings.
    """

    label: str
    result: Evaluation
    program: str
    model: str = ""
    data: str = ""
    problems_tuned_on: int = 0
    chosen_by: str | None = None
    set_aside: int = 0
    not_held_out: int = 0
    details: RunDetails = field(default_factory=RunDetails, repr=False)

    @property
    def identity(self) -> tuple[object, ...]:
        """Equal for runs of one program and model, whatever their problems."""
        # The seed also draws the sample of problems, so it may well differ between two data sets.
        return self.program, self.model, self.details.settings, self.details.model_options

    def figures(self) -> dict[str, Any]:
        cost = cost_per_100(self.result)
        return {
            **{name: getattr(self, name) for name in ("label", "program", "model", "data")},
            "seed": self.details.seed or None,
            "run_id": self.result.run_id,
            **self.result.figures(),
            "cost_per_100": cost and vars(cost),
            "seconds_per_problem": seconds_per_problem(self.result),
            **breakdown_figures(self.result),
            **{name: getattr(self, name) for name in ("problems_tuned_on", "chosen_by", "set_aside")},
        }

    def on(self, result: Evaluation) -> "ComparedRun":
        """This run, on some of its problems."""
        known = self.details.tuned_on
        tuned = sum(not known.isdisjoint(digests(record.problem)) for record in result.records) if known else 0
        return replace(self, result=result, problems_tuned_on=tuned, set_aside=self.result.n - result.n)


def read_comparand(source: object, place: int, label: str = "") -> ComparedRun:
    """Read a run by its name, or an evaluation. One that was logged is described by its run, if that still opens."""
    if isinstance(source, str):
        run = open_run(source)
        return _described(run, run.evaluation(), place, label)
    if not isinstance(source, Evaluation):
        raise InputError(
            f"Run {place} of the comparison is a {type(source).__name__}. Give what `evaluate` returns, or a run's id."
        )
    if source.run_id:
        with suppress(ReflectuneError):
            return _described(open_run(source.run_id), source, place, label)
    name = label or f"run {place}"
    details = RunDetails(label, tuned_on=source.tuned_on, place=place)
    return ComparedRun(name, source, marked(name, source), data=_data_of(source), details=details)


def marked(name: str, result: Evaluation) -> str:
    """Add the oracle's mark to `name` if the result consulted the answer key."""
    return name + ORACLE_MARK if result.oracle else name


def _described(run: StoredRun, result: Evaluation, place: int, label: str) -> ComparedRun:
    params, saved = run.params, run.program_json() or {}
    tuned_on = run.tuned_on()
    parts = [params.get("strategy", run.name)]
    if params.get("depth", "0") != "0":
        parts += [f"depth {params['depth']}"]
        parts += [f"{params['gate']} gate"] if params.get("gate", "None") not in ("oracle", "None") else []
    program = marked(("tuned " if tuned_on else "") + ", ".join(parts), result)
    model = saved.get("model") or {}
    options = {name.removeprefix("model_"): value for name, value in params.items() if name.startswith("model_")}
    options |= {name: params[name] for name in ("api_base", "seed") if name in params}
    seed = options.pop("seed", "")
    stopped_early, is_cut_short = (run.tags.get(tag, "").lower() == "true" for tag in ("stopped_early", "partial"))
    details = RunDetails(
        label,
        _settings(saved),
        options,
        tuned_on,
        stopped_early,
        is_cut_short,
        seed,
        _sweep_size(run),
        _own_name(run),
        place,
    )
    # A sweep's own run lists all its models. An evaluation's program may name one that --lm replaced.
    ran_on = params.get("model") if run.command == "evaluate" else None
    name, data = ran_on or model.get("name") or params.get("model", ""), _data_of(result) or params.get("data", "")
    return ComparedRun(
        label or program, result, program, name, data, chosen_by=_chosen_by(run, details), details=details
    )


def _own_name(run: StoredRun) -> str:
    """Only a command's own run has one. Unless the user named it, its name starts with the command."""
    if "command" not in run.tags:
        return ""
    if not run.name.startswith(f"{run.command} "):
        return run.name.removesuffix(ORACLE_MARK)
    # A sweep's run stands for its most accurate setting, which need not be the one in its file.
    return "" if run.command == "sweep" else run.tags.get("program_file", "")


def _settings(saved: Mapping[str, Any]) -> dict[str, str]:
    settings, roles = dict(saved.get("settings", {})), saved.get("roles", {})
    if isinstance(gate := settings.pop("gate", None), dict):
        settings |= {f"gate {name}": value for name, value in gate.items()}
    settings |= {f"{role} on": each["model"]["name"] for role, each in roles.items() if each.get("model")}
    settings["prompts"] = hashlib.sha256(json.dumps(roles, sort_keys=True).encode()).hexdigest()[:6]
    return {name: str(value) for name, value in settings.items()}


def _data_of(result: Evaluation) -> str:
    return ", ".join(sorted({source_of(record.problem) for record in result.records} - {""}))


def _chosen_by(run: StoredRun, details: RunDetails) -> str | None:
    if run.command == "compile":
        return "compile" if run.tags.get("split") != "test" else None
    return "sweep" if details.chosen_among > 1 else None


def _sweep_size(run: StoredRun) -> int:
    """How many results a sweep chose this run from, as its most accurate. For any other run it is 1."""
    if run.command != "sweep":
        return 1
    sweep = run if "command" in run.tags else run.parent
    if sweep is None or run.metrics.get("accuracy") != sweep.metrics.get("accuracy"):
        return 1
    return len(sweep.table("trials.json") or sweep.children()) or 1
