"""`reflectune compile`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from . import options as opt
from .output import label_of, print_footer, print_json, print_results, say

if TYPE_CHECKING:
    from ..optimizers.held_out import CompileReport

_OPTIMIZERS = ("reflection",)
_DEMONSTRATION = (
    "On the embedded model, quick effort is a demonstration: it has too few problems and trials to find or show a "
    "gain. Use --effort standard or thorough, or a hosted model, for a result to rely on."
)

Size = Annotated[int | None, Option(metavar="N", help="Problems in this split, in place of the effort's.")]


def command(
    program: opt.Program = "maps",
    data: opt.Data = "generated",
    out: Annotated[Path, Option(metavar="FILE", help="Where to write the program.")] = Path("program.json"),
    optimizer: Annotated[str, Option(metavar="NAME", help="The optimizer.")] = "reflection",
    effort: Annotated[str, Option(metavar="NAME", help="quick, standard or thorough: sizes and trials.")] = "quick",
    train_size: Size = None,
    val_size: Size = None,
    test_size: Size = None,
    trials: Annotated[int | None, Option(metavar="N", help="Trials, the untuned program included.")] = None,
    max_exemplars: Annotated[int | None, Option(metavar="N", help="The most harvested exemplars for a role.")] = None,
    tune_solver: Annotated[bool | None, Option(help="Whether to search the solver's exemplars too.")] = None,
    lm: opt.Lm = None,
    api_base: opt.ApiBase = None,
    lm_option: opt.LmOptions = None,
    role_lm: opt.RoleLms = None,
    gate: opt.Gate = None,
    gate_samples: opt.GateSamples = None,
    depth: Annotated[int | None, Option(metavar="N", help="The untuned depth, and the deepest to try.")] = None,
    style: opt.Style = None,
    zero_shot: opt.ZeroShot = False,
    program_option: opt.ProgramOptions = None,
    data_dir: opt.DataDir = None,
    level: opt.Level = None,
    subject: opt.Subject = None,
    question_column: opt.QuestionColumn = None,
    answer_column: opt.AnswerColumn = None,
    rows: opt.Rows = None,
    limit: opt.Limit = None,
    seed: opt.Seed = 0,
    concurrency: opt.Concurrency = 16,
    fresh: opt.Fresh = False,
    experiment: opt.Experiment = None,
    config: opt.Config = None,
    as_json: opt.Json = False,
) -> None:
    """Tune a program's exemplars and depth, score it on held-out problems, and save it."""
    from ..data.sources import DataChoice
    from ..optimizers import ReflectionTuner
    from ..optimizers.effort import effort_named
    from ..optimizers.held_out import compile_and_test, with_untouched_test
    from ..runtime.errors import unknown_name
    from ..runtime.files import require_writable
    from ..runtime.local.catalog import is_local
    from ..runtime.progress import notify
    from .setup import ModelChoice, ProgramChoice, running

    if optimizer not in _OPTIMIZERS:
        raise unknown_name("optimizer", optimizer, _OPTIMIZERS)
    source = DataChoice(data, seed, data_dir, level, subject, question_column, answer_column)
    source.require_answers()
    choice = ProgramChoice(program, gate, gate_samples, depth, style, zero_shot, program_option)
    with running(choice, ModelChoice(lm, api_base, lm_option, seed, fresh, role_lm)) as student:
        model = student.active_lm().model
        given: dict[str, Any] = {"train_size": train_size, "val_size": val_size, "test_size": test_size}
        given |= {"trials": trials, "max_exemplars": max_exemplars, "tune_solver": tune_solver}
        plan = replace(effort_named(effort, is_local(model)), **{k: v for k, v in given.items() if v is not None})
        if depth is None and choice.is_named and plan.depth is not None:
            student = student.at_depth(min(student.depth, plan.depth))
        tuner = ReflectionTuner(
            trials=plan.trials,
            max_exemplars=plan.max_exemplars,
            tune_solver=plan.tune_solver,
            seed=seed,
            concurrency=concurrency,
            experiment=experiment,
        )
        splits = source.splits(plan.sizes, rows=opt.parse_rows(rows), limit=limit)
        splits = with_untouched_test(splits, student)
        require_writable(out, inputs=[Path(data).expanduser(), *filter(None, [config])])
        sizes = {name: len(problems) for name, problems in splits._asdict().items()}
        counts = ", ".join(f"{size} {name}" for name, size in sizes.items())
        notify(f"Compiling {student.name} on {model}. Problems: {counts}. Trials: at most {plan.trials}.")
        is_demonstration = effort == "quick" and is_local(model) and val_size is None
        if is_demonstration:
            notify(_DEMONSTRATION if plan.tune_solver else f"{_DEMONSTRATION} The solver's exemplars stay fixed.")
        report = compile_and_test(tuner, student, splits, out)

    if as_json:
        summary = {"out": str(out), "data": splits.test[0].source, "splits": sizes, "demonstration": is_demonstration}
        print_json({**summary, **_document(report)})
    else:
        _print_report(report, splits.test[0].source, out, is_demonstration)


def _print_report(report: "CompileReport", data: str, out: Path, is_demonstration: bool) -> None:
    from ..experiments.verdicts import sample_size_warning, verdict

    tuning, tuned = report.tuning, report.test["tuned"]
    say(f"On {tuned.n} test problems that informed no choice, from {data}:")
    say()
    rows = {f"{name} {label_of(report.programs[name])}": report.test[name] for name in ("untuned", "tuned")}
    print_results({"chain of thought": report.test["cot"], **rows})
    harvested = ", ".join(f"{len(choice.picks)} for the {choice.role}" for choice in tuning.best.candidate.choices)
    exemplars = f"harvested exemplars ({harvested.replace('_', '-')})" if harvested else "the untuned exemplars"
    say(f"Best of {len(tuning.trials)} trials on validation: depth {tuning.program.depth}, with {exemplars}.")
    say(f"Harvest: {tuning.harvest.fixed} layers fixed a wrong answer, {tuning.harvest.kept} kept a doubted right one.")
    say(verdict(tuned.against(report.test["cot"]), "chain of thought"))
    say(verdict(tuned.against(report.test["untuned"]), "the untuned program"))
    if warning := sample_size_warning(tuned.against(report.test["cot"])):
        say(warning)
    if is_demonstration:
        say("This was a demonstration. --effort standard is the first real search.")
    print_footer(report.paid, report.run_id)
    if tuned.oracle:
        say(f"Saved {out}. Its gate needs the answer key: to solve new questions, add --gate agreement.")
    else:
        say(f'Saved {out}. Try: reflectune solve "QUESTION" --program {out}')


def _document(report: "CompileReport") -> dict[str, Any]:
    from ..evaluation.logbook import paid_figures, program_params

    tuned = report.test["tuned"]
    gains = {name: tuned.against(report.test[name]) for name in ("cot", "untuned")}
    return {
        "depth": report.tuning.program.depth,
        "oracle": tuned.oracle,
        "harvest": report.tuning.harvest.figures(),
        "trials": [
            {"params": program_params(trial.program), **trial.result.figures()} for trial in report.tuning.trials
        ],
        "best_trial": report.tuning.best.number,
        "test": {name: result.figures() for name, result in report.test.items()},
        "gain_over": {
            name: {"difference": gain.difference, "interval": list(gain.interval), "p_value": gain.p_value}
            for name, gain in gains.items()
        },
        **paid_figures(report.paid),
        "run_id": report.run_id,
    }
