"""`evolve_task`: a search over a task's candidates, resumed from its checkpoint and logged as an MLflow run."""

import json
import os
import time
from dataclasses import asdict, replace
from typing import Any

import dspy
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from ..evaluation.estimates.dry_run import Estimate, usage_of_call
from ..evaluation.estimates.reply_lengths import reply_allowance, typical_length
from ..evaluation.plots.drawing import log_plot
from ..evaluation.runner import DEFAULT_CONCURRENCY
from ..evaluation.runs.descriptions import note
from ..evaluation.runs.logging import known, limit_params, model_params, paid_figures, version_tags
from ..runtime.budget.limits import require_metered
from ..runtime.budget.usage import Bill, billing
from ..runtime.errors import BudgetExceeded, InputError, ReflectuneError, no_model, require_count
from ..runtime.lm.model import LM
from ..runtime.lm.model_spec import ModelSpec
from ..runtime.progress import notify, spinner
from ..tracking.runs import Run, start_run
from . import plots
from .breeding import can_start
from .candidate_writer import CandidateWriter
from .candidates import as_file
from .catalog import can_draw, find_task, task_label
from .checkpoint import Checkpoint
from .custom import CustomTask
from .result import TaskResult
from .search import TaskSearch
from .settings import DEFAULT_POPULATION, SearchLimits, SearchSettings
from .state import State
from .task import Task

_SECONDS_BETWEEN_REPORTS = 15


def evolve_task(
    task: Task | str | os.PathLike[str],
    *,
    operators: str = "all",
    generations: int | None = None,
    minutes: float | None = None,
    target: float | None = None,
    population: int = DEFAULT_POPULATION,
    model_children: int | None = None,
    model_every: int | None = None,
    seed: int = 0,
    fresh: bool = False,
    concurrency: int = DEFAULT_CONCURRENCY,
    experiment: str | None = None,
) -> TaskResult:
    """Evolve candidates for `task` with NSGA-II. The same call again continues from its checkpoint.

    Args:
        task: From `make_task`, a `CustomTask`, a built-in task's name, or the path of a task's Python file.
        operators: "all", "numeric" (no model is needed) or "model". The model is DSPy's configured one.
        generations: The most generations after the first population.
        minutes: The most time, over all restarts. With neither limit, 300 generations or 15 minutes.
        target: Stop at this certified score.
        model_children: How many children the model writes in each of its turns (4).
        model_every: The model's turns come every so many generations; by default in 0, 2, 4, 8 and so on.
        fresh: Start again, and replace the checkpoint.
        concurrency: How many of the model's calls run at once.
        experiment: The MLflow experiment, when no run is active to nest under.
    """
    began = time.monotonic()
    settings = SearchSettings(operators, population, model_children, model_every, seed)
    limits = SearchLimits(generations, minutes, target)
    if isinstance(task, str | os.PathLike):
        task = find_task(os.fspath(task))
    elif not hasattr(task, "certify"):
        raise InputError(f"A {type(task).__name__} is not a task. Use make_task(name) or CustomTask(text, evaluate).")
    return run_search(task, settings, limits, began, fresh=fresh, concurrency=concurrency, experiment=experiment)


def run_search(task: Task, settings: SearchSettings, limits: SearchLimits, began: float, **options: Any) -> TaskResult:
    """Does what `search_task` does, but raises a budget's stop, with the result as its `partial`."""
    result = search_task(task, settings, limits, began, **options)
    if result.stopped:
        raise result.stopped.holding(result)
    return result


def search_task(
    task: Task,
    settings: SearchSettings,
    limits: SearchLimits,
    began: float,
    *,
    fresh: bool,
    concurrency: int,
    experiment: str | None,
) -> TaskResult:
    """Runs or resumes a search. A budget's stop is in the result, unless it came before any valid candidate.

    `began` is when the command started, on the monotonic clock.
    """
    require_count("The concurrency", concurrency, minimum=1)
    limits, writer, lm = limits.or_defaults(settings), None, None
    if settings.uses_model:
        lm = dspy.settings.lm
        if lm is None:
            raise InputError(f'{no_model()} Or search without one: operators="numeric".')
        require_metered(lm)
        writer = CandidateWriter(task, lm, concurrency)
    elif not can_start(task):
        raise InputError(
            "With the model's operators off, the task needs a first candidate. Give it STARTS or start(rng)."
        )
    checkpoint = Checkpoint(_identity(task, settings, lm))
    with checkpoint.held():
        state = State() if fresh else checkpoint.load()
        if state.generation:
            notify(f"Continuing after generation {state.generation - 1}, from {checkpoint.path}. --fresh starts again.")
        if limits.generations is not None and state.generation - 1 > limits.generations:
            notify(f"Warning: that is beyond the limit of {limits.generations}, so the result is the longer search's.")
        name = f"evolve {task_label(task)}" + ("" if settings.operators == "all" else f", {settings.operators} only")
        # The built-in tasks' matrices are tiny. On a busy machine BLAS's threads wait for each other at every product,
        # which makes a move tens of times slower.
        threads = None if isinstance(task, CustomTask) else 1
        with start_run(name, experiment) as run, billing() as bill, threadpool_limits(threads, "blas"):
            _log_setup(run, task, settings, limits, lm)
            try:
                return _logged_result(TaskSearch(task, settings, limits, writer, checkpoint, state, began), run, bill)
            except KeyboardInterrupt:
                notify(f"The search is saved. The same command{', without --fresh,' if fresh else ''} continues it.")
                raise
            except ReflectuneError as error:
                run.log(tags=note([f"Failed: {error}"]))
                raise
            finally:
                run.log(metrics=paid_figures(bill.paid))


def _identity(task: Task, settings: SearchSettings, lm: dspy.BaseLM | None) -> dict[str, Any]:
    """What names a search's checkpoint. With any change here, stored searches would no longer be found."""
    model = None if lm is None else ModelSpec.of(lm).model_dump() | {"seed": getattr(lm, "ledger_seed", None)}
    if model and isinstance(lm, LM) and lm.served().number:
        model["served"] = lm.served().number
    identity = {"task": task.name, "task_settings": dict(task.settings), **asdict(settings), "model": model}
    objectives = [[each.name, each.maximise] for each in task.objectives]
    return identity | {"objectives": objectives, "moves": list(task.moves)}


def _logged_result(search: TaskSearch, run: Run, bill: Bill) -> TaskResult:
    reporter, stopped = _Reporter(run, search.task), None
    try:
        with spinner(f"Evolving {search.task.name}"):
            stopped_by = search.run(reporter.tick)
    except BudgetExceeded as stop:
        stopped_by, stopped = "budget", stop
    found = search.result()
    if found is None:
        raise stopped or search.no_result_error()
    if search.was_lucky(stopped_by, found):
        notify(
            f"Warning: a lucky measurement stopped the search. Measured afresh, {found.score:.10g} falls short of "
            f"the {stopped_by}. Average more calls of the evaluator with --repeats."
        )
    result = replace(TaskResult.of(search.task, found, stopped_by, bill.paid, run.id), stopped=stopped)
    reporter.flush(found.state)
    _log_result(run, result)
    if stopped:
        run.mark_stopped()
    return result


def forecast_search(task: Task, settings: SearchSettings, limits: SearchLimits) -> Estimate:
    """What a search from the start would use. Typically its candidates are as long as the model's replies."""
    if not settings.uses_model:
        return Estimate()
    if (generations := limits.or_defaults(settings).generations) is None:
        raise InputError("The cost of a search that only time limits is not known. Add --generations.")
    lm = dspy.settings.lm
    calls = settings.model_turns(generations, isinstance(task, CustomTask)) * (settings.model_children or 0)
    writer, length = CandidateWriter(task, lm, 1), typical_length(lm, {})
    prompt, reply = writer.most_tokens(reply_allowance(lm, {}))
    unused = 2 * max(writer.longest_candidate - length.visible_tokens, 0)
    high, typical = usage_of_call(lm, prompt, reply), usage_of_call(lm, prompt - unused, min(length.tokens, reply))
    return Estimate(high, high, typical, frozenset([length])).scaled(0, calls, calls)


class _Reporter:
    """Progress goes to the terminal and to MLflow now and then: a generation can take less time than a log entry."""

    def __init__(self, run: Run, task: Task) -> None:
        self._run, self._task = run, task
        self._logged, self._reported = -1, time.monotonic()

    def tick(self, state: State) -> None:
        if state.elite and time.monotonic() - self._reported >= _SECONDS_BETWEEN_REPORTS:
            best = state.improvements[-1]
            notify(
                f"Generation {state.generation - 1}: {self._task.objectives[0].name} {best.after:.7g}, by "
                f"{best.operator} in generation {best.generation}."
            )
            self.flush(state)

    def flush(self, state: State) -> None:
        steps = {each.generation: {"best_score": each.best, "hypervolume": each.hypervolume} for each in state.history}
        self._run.log_steps({generation: metrics for generation, metrics in steps.items() if generation > self._logged})
        self._logged, self._reported = state.generation - 1, time.monotonic()


def _log_setup(run: Run, task: Task, settings: SearchSettings, limits: SearchLimits, lm: dspy.BaseLM | None) -> None:
    params = {"task": task.name, **task.settings, **asdict(settings), **asdict(limits)}
    params |= {"objectives": ", ".join(f"{'max' if each.maximise else 'min'} {each.name}" for each in task.objectives)}
    tags = {"command": "evolve", "task": task.name, "operators": settings.operators}
    if lm is not None:
        params |= model_params(ModelSpec.of(lm)) | limit_params()
        tags |= {"model": lm.model}
    run.is_command = True
    run.log(known(params), tags={**tags, **version_tags()})


def _log_result(run: Run, result: TaskResult) -> None:
    task, figures = result.task, result.figures()
    names = ("score", "search_score", "generations", "restarts", "model_improvements")
    verdict = f"The search on {task_label(task)} reached {task.objectives[0].name} {result.score:.10g}."
    length = f"It bred {result.generations} generations, and was stopped by: {result.stopped_by}."
    tags = {"stopped_by": result.stopped_by} | note([verdict, length, result.credit_line()])
    run.log(metrics={name: figures[name] for name in names}, tags=tags)
    run.log_text(as_file(result.candidate), "best.json")
    if result.program:
        run.log_text(result.program, "best-program.txt")
    run.log_text(json.dumps(result.front), "front.json")
    run.log_table(figures["improvements"], "improvements.json")
    run.log_table(figures["lineage"], "lineage.json")
    credits = figures["operators"].items()
    rows = [{"operator": name, **credit, "reasons": json.dumps(credit["reasons"])} for name, credit in credits]
    run.log_table(rows, "operators.json")
    log_plot(run, "progress", lambda: plots.by_generation(result))
    if len(task.objectives) > 1:
        log_plot(run, "front", lambda: plots.front(result))
    if can_draw(task):
        log_plot(run, "best", lambda: plots.picture(task, result.candidate, result.score))
