"""`reflectune compile`."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..invocation import Invocation
from ..options.declaration import Command
from ..options.groups import DataOptions, GradingOptions, ProgramOptions, Repeated, SearchOptions, names_in
from . import proof_judge

if TYPE_CHECKING:
    from ...modules.model_choice import ModelChoice
    from ...modules.program_choice import ProgramChoice
    from ...modules.strategy import Strategy
    from ...optimizers.effort import Effort
    from ...optimizers.recommendation import StartingProgram

# On a replay, the default program is a vote of this many, or of as many as were recorded.
_REPLAYED_VOTES = 16
# A replay costs nothing, so by default each split takes up to this many of its problems.
_REPLAYED_ROWS = 1000


@dataclass(frozen=True)
class SavingOptions:
    title = "Search"

    within: Annotated[
        float | None,
        Option(metavar="POINTS", help="Save the cheapest candidate within this many points of the best accuracy."),
    ] = None
    layer_lm: Annotated[
        Repeated, Option(metavar="MODEL[@URL]", help="Another model that layers may run on. Repeats.")
    ] = None


@dataclass(frozen=True)
class SplitFiles:
    title = "Data"

    val_data: Annotated[Path | None, Option(metavar="FILE", help="A file of validation problems.")] = None
    test_data: Annotated[Path | None, Option(metavar="FILE", help="A file of test problems.")] = None


@Command(
    "compile",
    [
        "compile --data problems.csv --lm openai/gpt-4.1-mini --max-usd 2",
        'compile --signature "sql -> fixed" --gate my.py:runs --data q.csv',
    ],
    without=["split"],
    helps={"depth": "The untuned depth, and the deepest to try."},
)
def compile(
    *,
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the program.")] = Path("program.json"),
    register: Annotated[
        str | None, Option(metavar="NAME", help="Also make it a version of this model in MLflow's registry.")
    ] = None,
    program: ProgramOptions,
    data: DataOptions,
    files: SplitFiles,
    search: SearchOptions,
    saving: SavingOptions,
    grading: GradingOptions,
    run: Invocation,
) -> None:
    """Tune a program for your model, and save it. Tunes its prompts and depth, and scores it on held-out problems."""
    if proof_judge.is_meant(program, data):
        run.refuse(["register", *names_in(SavingOptions)], "{} is for programs, and this is a judge. Leave it out.")
        return proof_judge.compile(out, program, data, search, run, **vars(files))

    from ...evaluation.default_metric import metric_for
    from ...evaluation.grader_choice import grader_figures
    from ...modules.model_choice import numbered
    from ...optimizers.calibration.calibrating import Abstention, promised_error
    from ...optimizers.compile import tune
    from ...optimizers.config import CompileConfig, optimizers_in
    from ...optimizers.costs import Cost
    from ...optimizers.targets.program import ProgramTarget
    from ...runtime.outputs import Output
    from ...runtime.progress import notify
    from ...runtime.replay import is_replay
    from ...runtime.user_code import files_in
    from ...tracking.runs import unlogged_run
    from ..render import compile as render
    from ..render import demonstration
    from ..render.scores import print_grader

    run.require_registry(register)
    is_replayed = is_replay(run.model.lm or "")
    if is_replayed and not {"program", "style", "role_lm"} & run.given():  # A recording cannot reflect.
        name = "resample" if program.gate or program.gate_samples else "self-consistency"
        program = replace(program, program=name, depth=_REPLAYED_VOTES - 1 if program.depth is None else program.depth)
        run.means(program=name, depth=program.depth)
    started = program.choice().start()
    source, grader = run.data_and_grader(data, grading, program.choice(), started)
    choice = program.choice(proofs=grader.proofs)
    optimizer = search.optimizer
    if optimizer is None:  # auto would replace what the user chose.
        optimizer = "auto" if choice.is_plain and not run.model.role_lm else "reflection"
    run.means(optimizer=optimizer)
    student = choice.finish(started)
    layer_lms = numbered("layer_lm", saving.layer_lm or ())
    models = run.models().with_others(teacher=search.teacher or None, **layer_lms)
    with run.running(grader.among(models), student) as others:
        metric = grader.open(others, [student])
        size = search.sizes.applied_to(_effort(search.effort, student, others.values(), files, run))
        if choice.depth is None and choice.is_named and size.depth is not None:
            student = student.at_depth(min(student.depth, size.depth))
        config = CompileConfig(
            optimizers_in(optimizer),
            size.trials,
            size.max_exemplars,
            size.tune_solver,
            others.get("teacher"),
            metric,
            Cost(search.cost, search.max_cost_per_question, is_default="cost" not in run.given()),
            search.keep,
            run.seed,
            run.options.concurrency,
            saving.within,
            [others[key] for key in layer_lms],
        )
        max_error = promised_error(started) if search.max_error is None else search.max_error
        abstention = Abstention.of(max_error, search.calibration_size)
        draw = partial(source.splits, rows=data.row_range, limit=data.limit, tuned_on=student.tuned_on)
        draw = partial(draw, val_data=files.val_data, test_data=files.test_data)
        drawn, abstention = abstention.with_splits(draw, size.sizes) if abstention else (draw(size.sizes), None)
        target = ProgramTarget(student, replace(config, abstention=abstention))
        target.start = _starting_program(choice, models) if choice.is_file else None
        splits = target.held_apart(drawn)
        is_demonstration = size.is_demonstration and search.sizes.val_size is None
        # On so few problems a control would show nothing.
        target.wants_control = bool(splits.test) or not is_demonstration or config.keep != "tuned"
        graded_by = grader_figures(metric_for(student, metric, splits.validation), [student])
        if run.dry_run:
            return run.print_estimate(target.estimate(splits))
        if run.options.worker_only:
            worked = run.with_workers(lambda: tune(target, splits, unlogged_run()))
            if worked.stopped:
                raise worked.stopped
            return None
        own_file = choice.source if choice.is_file else None
        code = [*choice.files, *files_in(grading.metric)]
        inputs = [data.data, files.val_data, files.test_data, run.general.config, grader.judge_file, *code]
        output = Output(out, inputs, source=own_file, holds_program=True)
        if is_demonstration:
            notify(demonstration.NOTICE)
        elif search.sizes.tune_solver is None and not config.tune_solver:
            notify("At this effort the solver's exemplars stay fixed. Add --tune-solver to search them too.")
        result = run.compile(target, splits, output)
    run.register(result, register)

    if run.as_json:
        run.print_compile_json(
            result, splits, {**render.document(result), **graded_by, "demonstration": is_demonstration}
        )
    else:
        if is_demonstration and not (splits.test or result.stopped):
            demonstration.print_steps(result)
        render.print_result(result)
        print_grader(graded_by)
        run.print_footer(result.paid, result.run_id, result.model_uri)
        render.print_saved(result, choice)
        if is_demonstration:
            demonstration.print_next_steps()
    return run.end(output)


def _effort(name: str, student: "Strategy", others: Iterable[Any], files: SplitFiles, run: Invocation) -> "Effort":
    """`others` are the models that are no part of the student."""
    from ...optimizers.effort import HOSTED_TEST_SIZE, program_effort
    from ...runtime.local.catalog import is_local
    from ...runtime.replay import is_replay

    effort = program_effort(name, is_local(student.active_lm().model))
    if "effort" not in run.given() and all(is_replay(lm.model) for lm in [*student.role_lms().values(), *others]):
        return replace(effort, train_size=_REPLAYED_ROWS, val_size=_REPLAYED_ROWS, test_size=_REPLAYED_ROWS)
    return replace(effort, test_size=max(effort.test_size, HOSTED_TEST_SIZE)) if files.test_data else effort


def _starting_program(choice: "ProgramChoice", models: "ModelChoice") -> "StartingProgram":
    """The saved program, without the settings that the command changes for the search.

    It runs on the command's models, because its own may be gone, or dearer than the user has allowed for.
    """
    from ...modules.files.sources import name_of
    from ...modules.gates.reward import FunctionGate
    from ...optimizers.recommendation import StartingProgram

    started = choice.start()
    own_gate, own_model = started.gate, started.binding.main
    # The oracle would be no fair rival to another gate, and a checker that is replaced may not be at hand.
    keeps_new_gate = started.uses_oracle or isinstance(own_gate, FunctionGate)
    unchanged = replace(choice, gate_samples=None, depth=None, style=None, zero_shot=False, options={})
    saved = replace(unchanged, gate=choice.gate if keeps_new_gate else None).finish(started)
    models.open_for(saved)
    alteration = "with another gate" if type(saved.gate) is not type(own_gate) else ""
    if models.roles or (own_model and models.name and not own_model.is_named(models.name)):
        alteration = "on another model"
    return StartingProgram(name_of(choice.source), saved, alteration)
