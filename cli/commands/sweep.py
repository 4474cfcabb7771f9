"""`reflectune sweep`."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from ...runtime.option_text import distinct_values, parse_axes, parse_depths
from ...runtime.progress import notify
from ...runtime.user_code import files_in, reference_in
from ..invocation import Invocation
from ..options.declaration import Command
from ..options.groups import CostUnit, DataOptions, GradingOptions, ProgramOptions, Repeated
from ..render.terminal import print_partial, say

_AXES_WITH_FLAGS = ("gate", "style", "exemplars", "perspectives", "temperature")


@dataclass(frozen=True)
class AxisOptions:
    title = "What to compare"

    program: Annotated[Repeated, Option(metavar="NAMES|FILES", help="Programs, as in maps,FILE.py:NAME (maps).")] = None
    depth: Annotated[str | None, Option(metavar="A..B", help="The depths to score, as in 0,1,3 (0..3).")] = None
    lm: Annotated[Repeated, Option(metavar="MODELS", help="Models, each MODEL or MODEL@URL.")] = None
    gate: Annotated[Repeated, Option(metavar="NAMES", help="Gates, as in agreement,FILE.py:NAME.")] = None
    style: Annotated[Repeated, Option(metavar="NAMES", help="MAPS's styles: compact, paper, repair, reread.")] = None
    exemplars: Annotated[Repeated, Option(metavar="COUNTS", help="How many of the solver's, as in 0,4,8.")] = None
    perspectives: Annotated[Repeated, Option(metavar="COUNTS", help="A verifier's, as in 1..3.")] = None
    temperature: Annotated[Repeated, Option(metavar="VALUES", help="The model's, as in 0,0.5,1.")] = None
    vary: Annotated[Repeated, Option(metavar="KEY=VALUES", help="Another setting, as in gate.samples=1,2.")] = None


@dataclass(frozen=True)
class SamplerOptions:
    title = "Search"

    sampler: Annotated[str, Option(metavar="NAME", help="grid, tpe or nsga2.")] = "grid"
    trials: Annotated[int | None, Option(metavar="N", help="How many settings tpe or nsga2 tries (20).")] = None
    cost: CostUnit = "tokens"
    control: Annotated[bool, Option(help="Whether each depth is held against resampling at its cost.")] = True
    race: Annotated[bool, Option(help="Whether hopeless settings stop early.")] = True


@Command(
    "sweep",
    [
        "sweep --data gsm8k --limit 100 --depth 0..3 --out best.json",
        "sweep --program maps,resample --gate my.py:fits --data rows.csv",
    ],
)
def sweep(
    *,
    out: Annotated[Path | None, Option(metavar="FILE", help="Where to save the recommended program.")] = None,
    axes: AxisOptions,
    search: SamplerOptions,
    program: ProgramOptions,
    data: DataOptions,
    grading: GradingOptions,
    run: Invocation,
) -> None:
    """Score settings at each depth, and recommend one. Uses a file's rows, or a named set's validation split."""
    from ...data.problems import source_of
    from ...evaluation.grader_choice import grader_figures
    from ...evaluation.runner import Runner
    from ...evaluation.runs.logging import count_tuned_on
    from ...modules.files.program_file import save
    from ...optimizers.costs import Cost
    from ...optimizers.sweeps.choice import SweepChoice
    from ...optimizers.sweeps.estimate import estimate_sweep
    from ...optimizers.sweeps.running import DEFAULT_TRIALS, Sweeper, SweepPlan
    from ...runtime.outputs import Output
    from ...tracking.runs import unlogged_run
    from ..render import sweep as render
    from ..render.scores import print_grader

    depths = None if axes.depth is None else parse_depths(axes.depth)
    runner = Runner(concurrency=run.options.concurrency)
    cost = Cost(search.cost, is_default="cost" not in run.given())
    plan = SweepPlan(runner, search.sampler, search.trials, cost, search.control, search.race, run.seed)
    sources = distinct_values(axes.program) or ["maps"]
    values = parse_axes(axes.vary, {name: getattr(axes, name) for name in _AXES_WITH_FLAGS})
    gates = values.get("gate") or [None]
    first = replace(program.choice(sources[0]), gate=next(filter(reference_in, gates), gates[0]))
    started = [replace(first, source=each).start() for each in sources]
    source, grader = run.data_and_grader(data, grading, first, started[0])
    shared = program.choice(proofs=grader.proofs), grader.among(run.models())
    choice = SweepChoice(dict(zip(sources, started, strict=True)), distinct_values(axes.lm), values, *shared)
    code = [*first.files, *files_in(*sources, *gates, grading.metric)]
    split = data.split or ("validation" if source.is_named else None)
    run.means(program=sources, depth=axes.depth or "0..3", split=split)
    if search.trials == DEFAULT_TRIALS:
        run.means(trials=None)
    with run.running(choice.models, choice.programs[0]) as others:
        values = choice.open_axes(others)
        problems = source.problems(split, rows=data.row_range, limit=data.limit)
        metric = grader.open(choice.open_others(), choice.programs[:1])
        plan = replace(plan, runner=Runner(metric, run.options.concurrency))
        sweeper = Sweeper(plan, choice.programs, problems, depths, values)
        graded_by = grader_figures(sweeper.plan.runner.metric, [setting.program for setting in sweeper.grid.settings])
        output = saved_as = None
        if out is not None and not run.options.worker_only:
            inputs = [data.data, *sources, run.general.config, grader.judge_file, *code]
            output = Output(out, inputs, holds_program=True)
        if run.dry_run:
            return run.print_estimate(estimate_sweep(sweeper))
        if run.options.worker_only:
            return run.with_workers(lambda: sweeper.search(unlogged_run()))
        work = partial(sweeper.logged, run.options.experiment, out is not None)
        swept = run.until_budget(lambda: run.with_workers(work))
        if output and swept.recommended.result.n > 0:
            saved_as = save(swept.to_keep(), output)
            if any(each.settings.calibration for each in choice.programs):
                notify(f"{saved_as} gives no confidence and never abstains. For those, compile it.")

    if run.as_json:
        tuned_on = max(count_tuned_on(each, sweeper.race.problems) for each in choice.programs)
        scored = {"data": source_of(problems[0]), "problems_tuned_on": tuned_on, "out": saved_as and str(saved_as)}
        logged = {"run_id": swept.run_id, "model_uri": swept.model_uri}
        run.print_json({**render.document(swept), **scored, **graded_by, **logged}, swept.paid)
    else:
        render.print_sweep(swept)
        print_grader(graded_by)
        print_partial(swept.best.result.n, swept.best.result.unfinished, "problems")
        if run.stop and not swept.best.result.unfinished:
            say("Partial: the limit came before the sweep's end.")
        run.print_footer(swept.paid, swept.run_id, swept.model_uri)
        if swept.run_id and swept.best.result.n:
            say(f"For plots and every attempt, run `reflectune report {swept.run_id[:8]}`.")
        if saved_as:
            say(f"Saved the recommended program as {saved_as}.")
    return run.end(output)
