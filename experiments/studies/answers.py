"""A study in which programs solve problems, and a grader marks their answers or proofs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import dspy

from ...data.catalog import name_of
from ...data.graded_proofs import BENCHMARK, checked_proofs
from ...data.problems import Problem
from ...data.sources import DataChoice
from ...evaluation.estimates.dry_run import HARD_SHARE, Estimate, estimate_pass
from ...evaluation.gold_check import report_unreadable_gold
from ...evaluation.inspection import require_all_metered
from ...evaluation.records import Evaluation
from ...evaluation.runner import Runner, checked_problems
from ...metrics.dspy_metrics import answer_match
from ...modules.strategy import Strategy
from ...optimizers.controls import DEEPEST, CostMatchedBaseline, resampling_for
from ...optimizers.costs import Cost
from ...optimizers.ranking import Scored
from ...runtime.budget.usage import Usage, total
from ...runtime.errors import BudgetExceeded, InputError
from .cells import Cell, StudyPass
from .samples import Sample
from .study_file import StudyFile

_COST = Cost("tokens")


class AnswerStudy:
    needs_a_judge = False

    def __init__(self, judge_lm: dspy.BaseLM | None, seed: int) -> None:
        """Each job's metric holds the judge, if there is one."""

    def check(self, study: StudyFile) -> None:
        for name, entry in study.programs.items():
            if any(each.up or each.down for each in entry.published.values()):
                raise InputError(f"In [programs.{name}], up and down are for a study of steps. Leave them out.")

    def read(self, source: DataChoice, split: str | None) -> list[Problem]:
        if name_of(str(source.source)) == BENCHMARK:
            return checked_proofs(source.problems(split), BENCHMARK)
        if source.holds_proofs:
            return source.problems(split)
        source.require_answers()
        return checked_problems(source.problems(split), str(source.source))

    def shares_a_pass(self, program: Strategy) -> bool:
        return program.nests and program.has_layers

    def check_sample(self, sample: Sample, grader: str) -> None:
        if grader == "rules" and "answer" in sample.problems[0]:
            report_unreadable_gold(sample.distinct, answer_match)

    def require_ready(self, job: StudyPass) -> None:
        first = job.sample.problems[0]
        if not job.deepest.task.is_math:
            raise InputError(
                "It has a signature of its own, and a study runs only the math task. Score it with `evaluate` or "
                "`sweep`, and hold the runs against each other with `compare`."
            )
        if job.deepest.writes_proofs and not job.sample.asks_for_proofs:
            raise InputError(f"It writes proofs, and {job.sample.name} wants final answers. Name cot or maps instead.")
        require_all_metered(job.deepest)
        job.deepest.prepared_for([first]).require_ready(first.question)

    def estimate(self, jobs: Sequence[StudyPass]) -> Estimate:
        """Programs with one solver share their first attempts, so at the low end only the dearest of them counts."""
        problems = jobs[0].sample.distinct
        lows: dict[tuple[str, int], list[Usage]] = {}
        summed = Estimate()
        for job in jobs:
            whole, solver = estimate_pass(job.deepest, problems), job.deepest.solver
            lows.setdefault((solver.signature.instructions, len(solver.demos)), []).append(whole.low)
            summed += sum((_for_control(job.programs[each], problems) for each in job.controls.values()), whole)
        return replace(summed, low=total(max(each, key=lambda low: low.calls) for each in lows.values()))

    def run(self, job: StudyPass, runner: Runner, label: str | None) -> Iterator[Cell]:
        problems, program = job.sample.problems, job.deepest.prepared_for(job.sample.distinct)
        by_depth = runner.run_depths(program, problems, [each.depth for each in job.programs.values()], label)
        for name, each in job.programs.items():
            yield job.cell(name, by_depth[each.depth], each)

        control = resampling_for(program)
        baseline = CostMatchedBaseline(control, problems, runner, _COST)
        unfinished = Evaluation([], control.uses_oracle, unfinished=len(problems))
        for name, of in job.controls.items():
            matched = by_depth[job.programs[of].depth]
            # With nothing but errors there is no cost to match, and the control is the first attempt alone.
            target = _COST.known(matched.records) or 0
            found = Scored(control, unfinished)
            try:
                if not matched.partial:
                    found = baseline.nearest(target, f"Resampling at the cost of {of} on {job.sample.name}")
            except BudgetExceeded as stop:
                found = Scored(control, replace(unfinished, stopped=stop))
            yield job.cell(name, found.result, found.program)


def _for_control(program: Strategy, problems: Sequence[Problem]) -> Estimate:
    """It stops within a layer of `program`'s tokens. If its replies are short, it takes every layer to get there."""
    two_layers = estimate_pass(resampling_for(program).at_depth(1), problems)
    most = math.ceil((DEEPEST + 1) / 2)
    matched = estimate_pass(program, problems)
    needed = 1 + matched.high.tokens / max(two_layers.high.tokens, 1)
    high = replace(two_layers.scaled(0, min(most, needed)).high, calls=two_layers.high.calls * most)
    # The controls of a study share their calls with each other, and their first attempts with the programs.
    return replace(matched.scaled(0, 0, HARD_SHARE), high=high)
