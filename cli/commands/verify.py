"""`reflectune verify`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ...runtime.errors import InputError
from ...runtime.option_text import parse_perspectives
from ..invocation import Invocation
from ..options.declaration import Command
from ..options.groups import LOGGING, TABLE_OPTIONS, WORKERS, DataOptions, EffortOptions, GradingOptions, given
from ..render import verify as render
from ..render.terminal import say

if TYPE_CHECKING:
    from ...modules.strategy import Strategy

_LABELLED_SETS = ("processbench", "prm800k")
_FOR_SCORING = ("split", "rows", "judge_lm")
_SIZES = ("train_size", "val_size", "test_size", "trials", "max_exemplars")


@dataclass(frozen=True)
class VerifierOptions:
    title = "Verifier"

    program: Annotated[str, Option(metavar="FILE", help="A verifier program's file.", show_default=False)] = "verifier"
    version: Annotated[int | None, Option(metavar="N", help="The paper's version, 1 to 4 (3).")] = None
    perspectives: Annotated[
        str | None, Option(metavar="N|NAMES", help="1 to 5 (1), names as in logic,fidelity, or a JSON list of texts.")
    ] = None
    arithmetic: Annotated[bool | None, Option(help="Whether equations are also checked exactly (yes).")] = None

    def build(self) -> "Strategy":
        from ...modules.program_choice import choose_verifier

        perspectives = None if self.perspectives is None else parse_perspectives(self.perspectives)
        settings = given(version=self.version, perspectives=perspectives, arithmetic=self.arithmetic)
        return choose_verifier(self.program, settings)


@Command(
    "verify",
    [
        'verify "What is 3 * 4 + 1?" "3 * 4 = 13. 13 + 1 = 14."',
        "verify --data processbench:gsm8k --compile --out verifier.json",
    ],
    without=[
        *WORKERS,
        "level",
        "subject",
        *TABLE_OPTIONS,
        "grader",
        "judge",
        "metric",
        "tune_solver",
    ],
    helps={
        "judge_lm": "The model that rates PRM800K's steps.",
        "train_size": "--compile's training rows (40).",
        "val_size": "--compile's validation rows (40).",
        "test_size": "--compile's test rows (60).",
        "trials": "--compile's trials, the untuned one included (8).",
        "max_exemplars": "The most exemplars --compile adds (4).",
    },
)
def verify(
    *,
    question: Annotated[str | None, Argument(metavar="QUESTION", help="The problem, or - for standard input.")] = None,
    solution: Annotated[str | None, Argument(metavar="SOLUTION", help="Its solution, or - likewise.")] = None,
    tune: Annotated[bool, Option("--compile", help="Tune the verifier against the labels, and save it.")] = False,
    out: Annotated[Path | None, Option(metavar="FILE", help="Where --compile writes (verifier.json).")] = None,
    data: Annotated[
        str | None, Option(metavar="NAME", help="Labelled solutions: processbench[:PART] or prm800k[:PHASE].")
    ] = None,
    concurrency: Annotated[int | None, Option(metavar="N", help="How many solutions run at once (16).")] = None,
    verifier: VerifierOptions,
    rows_of: DataOptions,
    sizes: EffortOptions,
    grading: GradingOptions,
    run: Invocation,
) -> None:
    """Check a solution step by step. With --data, measure or tune the verifier on a set with step labels."""
    if (question, solution).count(None) != (0 if data is None else 2):
        raise InputError('Give either a question and its solution, as in verify "QUESTION" "SOLUTION", or --data NAME.')
    if data is None:
        for_data = ["tune", "data_dir", "limit", "concurrency", *LOGGING, *_FOR_SCORING]
        run.refuse(for_data, "{} applies to labelled solutions. Leave it out, or use --data NAME.")
    if tune:
        run.refuse(
            _FOR_SCORING, "{} has no effect on --compile, which makes its own splits and scores F1. Leave it out."
        )
    else:
        run.refuse(["out", *_SIZES], "{} applies to tuning. Leave it out, or add --compile.")
    if data is None:
        return _verify_one(verifier, run)
    if data.lower().partition(":")[0] not in _LABELLED_SETS:
        raise InputError(
            f"{data} is not a set with step labels. Choose processbench or prm800k, or a part such as "
            "processbench:gsm8k. For rows of your own, use evaluate_verifier in Python."
        )
    labelled, job = replace(rows_of, data=data), run.options.for_a_job | given(concurrency=concurrency)
    if tune:
        return _compile(verifier, labelled, sizes, out or Path("verifier.json"), job, run)
    return _measure(verifier.build(), labelled, grading.judge_lm, job, run)


def _verify_one(verifier: VerifierOptions, run: Invocation) -> None:
    from ...evaluation.verifiers.estimate import estimate_one
    from ...runtime import progress

    if run.context.params["question"] == run.context.params["solution"] == "-":
        raise InputError("Standard input can hold the question or the solution, not both. Give one as an argument.")
    question, solution, program = run.text_of("question"), run.text_of("solution"), verifier.build()
    with run.running(run.models(), program):
        if run.dry_run:
            return run.print_estimate({"verifier": estimate_one(program, question, solution)})
        with progress.spinner("Verifying"):
            prediction = program.verifier(question=question, solution=solution)
    if run.as_json:
        return run.print_json(render.verified_document(prediction, run.paid))
    return render.print_verified(prediction)


def _measure(
    verifier: "Strategy", data: DataOptions, judge_lm: str | None, job: dict[str, Any], run: Invocation
) -> None:
    from ...evaluation.verifiers.estimate import estimate_verifier
    from ...evaluation.verifiers.scoring import evaluate_verifier

    with run.running(run.models().with_others(judge=judge_lm), verifier) as others:
        problems = data.choice(run.seed).problems(data.split, rows=data.row_range)
        chosen: dict[str, Any] = {"limit": data.limit, "judge_lm": others.get("judge"), "seed": run.seed}
        if run.dry_run:
            return run.print_estimate({"verifier": estimate_verifier(verifier, problems, **chosen)})
        measured = run.until_budget(lambda: evaluate_verifier(verifier, problems, **chosen, **job))
    if run.as_json:
        run.print_json({**measured.figures(), "data": problems[0].source})
    else:
        render.print_measured(measured.figures(), measured.tuned_on)
        run.print_footer(measured.paid, measured.run_id)
    return run.end()


def _compile(
    options: VerifierOptions, data: DataOptions, sizes: EffortOptions, out: Path, job: dict[str, Any], run: Invocation
) -> None:
    from ...modules.files.sources import name_of
    from ...optimizers.config import CompileConfig
    from ...optimizers.effort import Effort
    from ...optimizers.recommendation import StartingProgram
    from ...optimizers.targets.verifier import OPTIMIZER, VerifierTarget
    from ...runtime.outputs import Output
    from ..render.compile import print_decision, print_recommendation

    output = Output(out, [run.general.config], source=options.program, holds_program=True)
    size = sizes.applied_to(Effort(40, 40, 60, trials=8, max_exemplars=4))
    run.means(**{name: getattr(size, name) for name in _SIZES})
    config = CompileConfig((OPTIMIZER,), size.trials, size.max_exemplars, seed=run.seed, concurrency=job["concurrency"])
    verifier = options.build()
    with run.running(run.models(), verifier):
        target = VerifierTarget(verifier, config)
        target.start = None if options.program == verifier.name else StartingProgram(name_of(options.program))
        drawn = data.choice(run.seed).splits(size.sizes, limit=data.limit, tuned_on=verifier.tuned_on)
        splits = target.held_apart(drawn)
        if run.dry_run:
            return run.print_estimate(target.estimate(splits))
        result = run.compile(target, splits, output)
    if run.as_json:
        run.print_compile_json(result, splits, render.compiled_document(result))
    else:
        print_recommendation(result)
        render.print_compiled(result)
        run.print_footer(result.paid, result.run_id, result.model_uri)
        say(f'Saved {result.saved_as}. Try: reflectune verify "QUESTION" "SOLUTION" --program {result.saved_as}')
        print_decision(result)
    return run.end(output)
