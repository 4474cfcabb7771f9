"""`evaluate` and `compile`, where the program is a judge of proofs and the data are graded proofs."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from ...runtime.errors import InputError
from ..invocation import Invocation
from ..options.groups import (
    LOGGING,
    BudgetOptions,
    DataOptions,
    GeneralOptions,
    ProgramOptions,
    SearchOptions,
    names_in,
)
from ..render.terminal import say

if TYPE_CHECKING:
    from ...data.graded_proofs import GradedProofs
    from ...metrics.judges.proofs import ProofAutoGrader

NAME, BENCHMARK = "proof-grader", "imo-gradingbench"

_SHARED = {
    *("program", "data", "data_dir", "question_column", "answer_column", "sheet", "rows", "limit"),
    *("lm", "api_base", "lm_option", "seed", "fresh", "concurrency", "storage", *LOGGING),
    *names_in(BudgetOptions, GeneralOptions),
}
_TUNING = {"out", "optimizer", "teacher", "effort", "train_size", "val_size", "test_size", "trials", "max_exemplars"}


def is_meant(program: ProgramOptions, data: DataOptions) -> bool:
    return program.program == NAME or data.data.lower() == BENCHMARK or _is_a_judges_file(program.program)


def evaluate(program: ProgramOptions, data: DataOptions, run: Invocation) -> None:
    from ...evaluation.judges.scoring import estimate_grading, evaluate_judge
    from ..render.proof_judge import print_evaluation

    judge, source = _judge_and_proofs(program, data, run, {"split"})
    with run.running(run.models(), judge):
        judge.binding.main = None  # Wherever it is logged, it names the model that it ran on.
        rows = source.problems(data.split, rows=data.row_range, limit=data.limit)
        if run.dry_run:
            return run.print_estimate({NAME: estimate_grading(judge, rows)})
        found = run.until_budget(lambda: evaluate_judge(judge, rows, **run.options.for_a_job))

    if run.as_json:
        run.print_json({**found.figures(), "data": rows[0].source})
    else:
        print_evaluation(NAME, found)
        run.print_footer(found.paid, found.run_id)
    return run.end()


def compile(
    out: Path, program: ProgramOptions, data: DataOptions, search: SearchOptions, run: Invocation, **files: Path | None
) -> None:
    """`files` are `val_data` and `test_data`."""
    from ...modules.files.sources import name_of
    from ...optimizers.config import CompileConfig, optimizers_in
    from ...optimizers.effort import effort_named
    from ...optimizers.recommendation import StartingProgram
    from ...optimizers.targets.judge import JudgeTarget
    from ...runtime.local.catalog import is_local
    from ...runtime.outputs import Output
    from ..render.compile import print_decision, print_recommendation
    from ..render.proof_judge import compile_document, print_compile

    student, source = _judge_and_proofs(program, data, run, {*_TUNING, *files})
    optimizer = "reflection" if search.optimizer is None or search.optimizer == "auto" else search.optimizer
    if search.sizes.max_exemplars is not None and set(optimizers_in(optimizer)) == {"gepa"}:
        raise InputError("gepa tunes only instructions, so --max-exemplars has no effect. Leave it out.")
    out = out if "out" in run.given() else Path("judge.json")
    run.means(optimizer=optimizer)
    with run.running(run.models().with_others(teacher=search.teacher or None), student) as others:
        student.binding.main = None  # Wherever it is logged or saved, it names the model that it ran on.
        size = search.sizes.applied_to(effort_named(search.effort, is_local(student.active_lm().model)))
        config = CompileConfig(
            optimizers_in(optimizer),
            size.trials,
            size.max_exemplars,
            teacher=others.get("teacher"),
            seed=run.seed,
            concurrency=run.options.concurrency,
        )
        target = JudgeTarget(student, config)
        target.start = StartingProgram(name_of(program.program)) if _is_a_judges_file(program.program) else None
        drawn = source.splits(size.sizes, rows=data.row_range, limit=data.limit, tuned_on=student.tuned_on, **files)
        splits = target.held_apart(drawn)
        if run.dry_run:
            return run.print_estimate(target.estimate(splits))
        inputs = [data.data, *files.values(), run.general.config]
        output = Output(out, inputs, source=program.program, holds_program=True)
        result = run.compile(target, splits, output)

    if run.as_json:
        run.print_compile_json(result, splits, compile_document(result))
    else:
        print_recommendation(result)
        print_compile(result)
        run.print_footer(result.paid, result.run_id)
        say(f"Saved the judge to {result.saved_as}.")
        print_decision(result)
    return run.end(output)


def _judge_and_proofs(
    program: ProgramOptions, data: DataOptions, run: Invocation, own: Collection[str]
) -> tuple["ProofAutoGrader", "GradedProofs"]:
    """`own` names the options that the command uses besides the shared ones. Any other that is given is refused."""
    from ...data.graded_proofs import GradedProofs
    from ...modules.program_choice import choose_judge
    from ...modules.strategies.registry import STRATEGIES

    given = run.given()
    name = program.program if "program" in given else NAME
    if name in STRATEGIES:
        raise InputError(
            f"{BENCHMARK} holds graded proofs, for measuring a judge, and {name} is not one. Leave out --program, "
            f"or name {NAME} or a judge's file."
        )
    judge, proofs = choose_judge(name), data.data if "data" in given else BENCHMARK
    source = GradedProofs(
        proofs,
        run.seed,
        data.data_dir,
        question_column=data.question_column,
        answer_column=data.answer_column,
        sheet=data.sheet,
    )
    run.refuse(
        given - {*_SHARED, *own},
        "{} has no effect where the program is a judge of proofs, whose file is --program and whose model is --lm. "
        "Leave it out.",
        only_if_changed=False,
    )
    run.means(program=name, data=proofs)
    return judge, source


def _is_a_judges_file(name: str) -> bool:
    path = Path(name).expanduser()
    try:
        return path.is_file() and json.loads(path.read_bytes())["format"] == "reflectune-judge"
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False  # Whatever loads it as a program will say what is wrong.
