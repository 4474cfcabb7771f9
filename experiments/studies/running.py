"""Running a study's passes side by side, as one MLflow run with a child for each cell."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import groupby
from typing import Any

import dspy

from ...data.sources import Source
from ...evaluation.depths import recorded_depths
from ...evaluation.estimate import Estimate
from ...evaluation.inputs import Split
from ...evaluation.logbook import (
    known,
    limit_params,
    log_depths,
    log_result,
    paid_figures,
    program_tags,
    run_name,
    version_tags,
)
from ...evaluation.notes import note
from ...evaluation.record_file import CONTROL_RECORDS, to_bytes
from ...evaluation.runner import DEFAULT_CONCURRENCY, Runner
from ...evaluation.traces import trace_sample
from ...evaluation.tracking import Run, start_run
from ...runtime import progress
from ...runtime.errors import BudgetExceeded
from ...runtime.threads import map_concurrently
from ...runtime.usage import billing, collect_responses
from .cells import Cell, Job
from .notes import ORACLE_NOTICE
from .plan import Models, Names, StudyPlan
from .results import StudyResult
from .tables import as_text


def run_study(
    study: str | os.PathLike[str],
    lm: Models | None = None,
    *,
    reference: Models = (),
    judge_lm: dspy.BaseLM | None = None,
    grader: str | None = None,
    only: Names = (),
    without: Names = (),
    limit: int | None = None,
    data_dir: Source | None = None,
    seed: int = 0,
    concurrency: int = DEFAULT_CONCURRENCY,
    experiment: str | None = None,
) -> StudyResult:
    """Run a published study, or a study file, and log it to MLflow. Printing the result gives its tables.

    At a budget's limit, `BudgetExceeded.partial` is the study so far.

    Args:
        study: "maps", "verifier-steps", "verifier-textgrad", "agents", "imo-bench", or the path of a file.
        lm: A model or a list of them; by default the configured one.
        reference: Models that stand beside those, and answer without reflection.
        judge_lm: The model that grades answers and proofs, by default the first. In a study of steps it rates them
            too, where by default each model rates its own.
        grader: "rules", "judge" or "cascade", for final answers; by default the study's.
        only: The names of the data sets or programs to run, or of some of both.
        without: Those to leave out.
        limit: The most problems from each data set, over all its samples.
        data_dir: A folder with the publishers' files, to read in place of the hub.
        seed: Seeds the samples of problems.
    """
    runner = Runner(concurrency=concurrency)
    choices: dict[str, Any] = {"only": only, "without": without, "limit": limit, "data_dir": data_dir, "seed": seed}
    plan = StudyPlan(study, lm, reference=reference, judge_lm=judge_lm, grader=grader, **choices)
    return run_plan(plan, runner, experiment)


def estimate_study(study: str | os.PathLike[str], lm: Models | None = None, **choices: Any) -> Estimate:
    """What `run_study` would use. It takes the same arguments, but for `concurrency` and `experiment`."""
    return sum(StudyPlan(study, lm, **choices).estimate().values(), Estimate())


def run_plan(plan: StudyPlan, runner: Runner, experiment: str | None) -> StudyResult:
    cells: list[Cell] = []
    stops: list[BudgetExceeded] = []
    children: dict[str, Run] = {}
    with start_run(f"study {plan.name} on {', '.join(plan.models)}", experiment) as run, billing() as bill:
        _log_plan(run, plan)
        try:
            # One model at a time, so that two embedded ones do not compete for the machine.
            for _, jobs in groupby(plan.jobs, lambda job: job.model):
                stops += _run_jobs(
                    plan, list(jobs), runner, lambda cell: cells.append(_logged(run, plan, cell, children))
                )
            agreements, later_stops = plan.trials.run(run, runner.concurrency)
            stops += later_stops
        finally:
            run.log(metrics=paid_figures(bill.paid))
        result = StudyResult(plan, cells, agreements, bill.paid, run.id)
        _log_findings(run, result)
        _log_controls(result, children)
        if stops:
            found = [each.result for each in cells] + [each.result for each in agreements]
            stops[-1].partial = result if any(each.usage.calls for each in found) else None
            raise stops[-1]
    return result


def _run_jobs(
    plan: StudyPlan, jobs: Sequence[Job], runner: Runner, keep: Callable[[Cell], None]
) -> list[BudgetExceeded]:
    """Small passes share the concurrency. After a limit the rest still run, as their replies may be stored."""
    width = min(math.ceil(runner.concurrency / max(len(job.sample.problems) for job in jobs)), len(jobs))
    stops: list[BudgetExceeded] = []
    is_proven = False

    def run_one(job: Job) -> list[Cell]:
        each = Runner(job.metric, runner.concurrency // width, is_proven)
        label = None if bar else f"Running {', '.join(job.programs)} on {job.sample.name} with {job.model}"
        cells: list[Cell] = []
        # A pass can take many minutes, and a log shows a bar only when it is advanced.
        with collect_responses(bar.advance) if bar else nullcontext():
            try:
                for cell in plan.kind.run(job, each, label):
                    cells.append(cell)  # Those before a limit are kept.
            except BudgetExceeded as stop:
                stops.append(stop)
        return cells

    def on_end(cells: list[Cell]) -> None:
        nonlocal is_proven
        for cell in cells:
            is_proven |= cell.result.usage.calls > 0
            keep(cell)
        if bar:
            bar.advance(len(cells))

    size = sum(len(job.programs) + len(job.controls) for job in jobs)
    shown = progress.bar(f"Running {plan.name} with {jobs[0].model}", size, "cells") if width > 1 else nullcontext()
    with dspy.context(lm=jobs[0].lm), shown as bar:
        map_concurrently(run_one, jobs, width, on_end)
    return stops


def _log_plan(run: Run, plan: StudyPlan) -> None:
    params = {
        "study": plan.name,
        "model": ", ".join(plan.models),
        "reference": ", ".join(plan.references.values()) or None,
        "judge_model": plan.judge_lm and plan.judge_lm.model,
        "grader": plan.grader,
        "data": ", ".join([*plan.samples, *plan.trials.samples]),
        "programs": ", ".join(plan.programs),
        "limit": plan.limit,
        "seed": plan.seed,
        **limit_params(),
    }
    tags = {"seed": plan.seed, **version_tags()}
    run.share({"seed": plan.seed}, tags)
    run.log(known(params), tags=tags | {"command": "study", "model": params["model"], "data": params["data"]})
    run.log_text(plan.text, "study.toml")


def _logged(run: Run, plan: StudyPlan, cell: Cell, children: dict[str, Run]) -> Cell:
    if not cell.result.n or cell.strategy is None:
        return cell
    split = Split.of(plan.samples[cell.data].problems)
    name = f"{cell.program} on {cell.data}" + (f" with {cell.model}" if len(plan.lms) > 1 else "")
    with run.child(run_name(name, cell.strategy), "cell") as child:
        child.splits = {"data": split}
        data = {"data": split.source, "data_size": split.size, "data_fingerprint": split.fingerprint}
        child.log(data, tags={"data": split.source, "study_program": cell.program, "study_data": cell.data})
        log_result(child, cell.strategy, cell.result)
        if cell.strategy.depth and cell.strategy.nests and any(record.attempts for record in cell.result.records):
            if not cell.result.grader.model:  # A judge was not asked about the shallower depths.
                log_depths(child, recorded_depths(cell.result, cell.strategy.depth))
            trace_sample(child, cell.result)
        if cell.ratings:
            figures = cell.ratings.figures()
            child.log(metrics={f"steps_{name}": figures[name] for name in ("rated", "rewritten", "up", "down")})
            child.log_table(cell.ratings.table(), "solutions.json")
    children[child.id] = child
    return replace(cell, result=replace(cell.result, run_id=child.id or None))


def _log_controls(result: StudyResult, children: dict[str, Run]) -> None:
    """On the cell that each is the control of, where a report looks for it."""
    cells = {(cell.model, cell.data, cell.program): cell for cell in result.cells}
    for control in result.cells:
        entry = result.plan.file.programs.get(control.program)
        subject = cells.get((control.model, control.data, str(entry and entry.control_of)))
        child = children.get(subject.result.run_id) if subject and subject.result.run_id else None
        if child and control.strategy and control.result.n and control.data in result.plan.samples:
            child.log(metrics={"control_depth": control.strategy.depth, "control_accuracy": control.result.accuracy})
            child.log_bytes(to_bytes(control.result), CONTROL_RECORDS)


def _log_findings(run: Run, result: StudyResult) -> None:
    paper = result.plan.file.paper
    rows = [
        {
            **{name: getattr(cell, name) for name in ("model", "data", "program")},
            **{name: getattr(cell.result, name) for name in ("oracle", "partial", "n", "correct", "accuracy", "score")},
            **dict(zip(("accuracy_low", "accuracy_high"), cell.result.interval, strict=True)),
            "published_percent": result.plan.file.published(cell.program, cell.data).accuracy,
            "published_model": paper and paper.model,
            "run_id": cell.result.run_id,
        }
        for cell in result.cells
        if cell.result.n
    ]
    lines = [f"{'Partial study' if result.partial else 'Study'}: {result.plan.file.title}."]
    lines += ["The tables are in the artifact table.txt, and each cell is a child run."]
    lines += [ORACLE_NOTICE] * any(cell.result.oracle for cell in result.cells)
    ran = [cell.strategy for cell in result.cells if cell.strategy]
    run.log(tags=note(lines) | (program_tags(ran) if ran else {}))
    if rows:
        run.log_table(rows, "cells.json")
    run.log_text(as_text(result), "table.txt")
    if result.ranks:
        run.log(metrics={name: getattr(result.ranks, name) for name in ("friedman", "critical_difference")})
        run.log_bytes(result.ranks.diagram("svg"), "ranks.svg")
