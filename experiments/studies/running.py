"""Running a study's passes side by side, as one MLflow run with a child for each cell."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from itertools import groupby
from typing import Any

import dspy

from ...data.lookup import Source
from ...evaluation.estimates.dry_run import Estimate
from ...evaluation.runner import DEFAULT_CONCURRENCY, Runner
from ...evaluation.runs.logging import paid_figures
from ...runtime import progress
from ...runtime.budget.usage import billing, collect_responses
from ...runtime.threads import map_concurrently
from ...tracking.runs import Run, start_run
from .cells import Cell, StudyPass
from .logging import log_controls, log_findings, log_plan, logged_cell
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
    children: dict[str, Run] = {}
    with start_run(f"study {plan.name} on {', '.join(plan.models)}", experiment) as run, billing() as bill:
        log_plan(run, plan)
        try:
            # One model at a time, so that two embedded ones do not compete for the machine.
            for _, jobs in groupby(plan.jobs, lambda job: job.model):
                _run_jobs(plan, list(jobs), runner, lambda cell: cells.append(logged_cell(run, plan, cell, children)))
            agreements = list(plan.trials.run(run, runner.concurrency))
        finally:
            run.log(metrics=paid_figures(bill.paid))
        study = StudyResult(plan, cells, agreements, bill.paid, run.id)
        study.tables = as_text(study)
        log_findings(run, study)
        log_controls(study, children)
        results = [each.result for each in cells] + [each.result for each in agreements]
        if stops := [result.stopped for result in results if result.stopped]:
            raise stops[-1].holding(study if any(result.usage.calls for result in results) else None)
    return study


def _run_jobs(plan: StudyPlan, jobs: Sequence[StudyPass], runner: Runner, keep: Callable[[Cell], None]) -> None:
    """Small passes share the concurrency. After a limit the rest still run, as their replies may be stored."""
    width = min(math.ceil(runner.concurrency / max(len(job.sample.problems) for job in jobs)), len(jobs))
    is_proven = False

    def run_one(job: StudyPass) -> list[Cell]:
        each = Runner(job.metric, runner.concurrency // width, is_proven)
        label = None if bar else f"Running {', '.join(job.programs)} on {job.sample.name} with {job.model}"
        # A pass can take many minutes, and a log shows a bar only when it is advanced.
        with collect_responses(bar.advance) if bar else nullcontext():
            return list(plan.kind.run(job, each, label))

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
