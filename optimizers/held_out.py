"""A whole compile: tune, save, and then score on problems that informed no choice."""

from dataclasses import dataclass
from pathlib import Path

from ..data.problems import digests, fingerprint
from ..data.splits import Splits
from ..evaluation.gold_check import report_unreadable_gold
from ..evaluation.logbook import log_result, logged_command, run_name
from ..evaluation.records import Evaluation
from ..modules.program_file import save
from ..modules.single_pass import Baseline, CoT
from ..modules.strategy import Strategy
from ..runtime import progress
from ..runtime.errors import InputError
from ..runtime.usage import Usage
from .tuner import ReflectionTuner, Tuning


@dataclass(frozen=True)
class CompileReport:
    """`programs` and `test` have the same keys: cot, untuned and tuned."""

    tuning: Tuning
    programs: dict[str, Strategy]
    test: dict[str, Evaluation]
    paid: Usage
    run_id: str


def with_untouched_test(splits: Splits, student: Strategy) -> Splits:
    """`splits` without the test problems that an earlier compile of `student` learned from."""
    known = student.tuned_on
    test = [problem for problem in splits.test if known.isdisjoint(digests(problem))]
    if not test:
        raise InputError("This program was already tuned on all of the test problems. Give it other data.")
    if len(test) < len(splits.test):
        progress.notify(f"Left out {len(splits.test) - len(test)} test problems that this program was tuned on before.")
    return splits._replace(test=test)


def compile_and_test(tuner: ReflectionTuner, student: Strategy, splits: Splits, out: Path) -> CompileReport:
    report_unreadable_gold([problem for split in splits for problem in split], tuner._runner.metric)
    with logged_command("compile", student, splits._asdict(), tuner._experiment) as (run, bill):
        tuning = tuner._tune(student, splits.train, splits.validation, run)
        save(tuning.program, out)  # Now, so that a fault in testing does not lose it.

        # Exemplars that the user turned off as unsuited to these problems would weaken the baseline too.
        cot = CoT(zero_shot=not student.solver.demos and not isinstance(student, Baseline))
        cot.solver.lm = student.solver.lm  # And so would a weaker model than the one that solves.
        programs = {"untuned": student, "cot": cot, "tuned": tuning.program}
        test = {}
        for name, program in programs.items():
            with run.child(run_name(f"test: {name}", program)) as child:
                test[name] = tuner._runner.run(program.prepared_for(splits.test), splits.test, f"Testing {name}")
                log_result(child, program, test[name], "test")

        tuning.program.provenance["test"] = {**test["tuned"].figures(), "fingerprint": fingerprint(splits.test)}
        save(tuning.program, out)
        log_result(run, tuning.program, test["tuned"], "test")
        accuracies = {"validation": tuning.best.result, "cot": test["cot"], "untuned": test["untuned"]}
        run.log(metrics={f"{name}_accuracy": result.accuracy for name, result in accuracies.items()})
    return CompileReport(tuning, programs, test, bill.paid, run.id)
