"""A study of steps: a verifier rewrites given solutions, a judge rates their steps, and the grader their answers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import dspy

from ...data.problems import Problem, make_problem
from ...data.sources import DataChoice
from ...evaluation.estimates.dry_run import Estimate, estimate_work
from ...evaluation.gold_check import report_unreadable_gold
from ...evaluation.inspection import require_all_metered
from ...evaluation.judging import Judging, judges_of
from ...evaluation.passes import Pass
from ...evaluation.records import ERROR, Evaluation, Record
from ...evaluation.runner import Runner
from ...evaluation.verifiers.rows import VerifiedRow, require_all_checkable, run_rows
from ...evaluation.verifiers.step_ratings import Transitions, finished, make_judge, verify_and_rate, with_drawn_steps
from ...metrics.dspy_metrics import answer_match, grader_of
from ...metrics.grader import grade, grade_answer
from ...modules.strategies.verifier import Verifier
from ...modules.strategy import Strategy
from ...modules.verification import TextualVerifier
from ...runtime.budget.limits import require_metered
from ...runtime.budget.usage import Usage, total
from ...runtime.errors import InputError
from .cells import Cell, StudyPass
from .samples import Sample
from .study_file import StudyFile

_ANSWER_HEADING = "# Answer"  # PRM800K's solutions end with it.
_GROUPS = 8


class StepStudy:
    """A verifier of depth 0 stands for the solutions as they were given."""

    needs_a_judge = True

    def __init__(self, judge_lm: dspy.BaseLM | None, seed: int) -> None:
        self._judge_lm, self._seed = judge_lm, seed

    def check(self, study: StudyFile) -> None:
        for name, entry in study.programs.items():
            if entry.program != Verifier.name or "gate" in entry.settings or entry.settings.get("depth", 1) > 1:
                raise InputError(
                    f'In a study of steps, [programs.{name}] must be program = "verifier", with no gate, at depth 0 or '
                    "1. Change it, or take it out."
                )
        unused = {
            "zero_shot": any(each.zero_shot for table in (study.programs, study.data) for each in table.values()),
            "figures": study.figures,
            "reference": study.reference,
        }
        for key in (key for key, is_set in unused.items() if is_set):
            raise InputError(f"{key} has no effect in a study of steps, where nothing is solved. Leave it out.")

    def read(self, source: DataChoice, split: str | None) -> list[Problem]:
        rows = source.problems(split)
        if not all("ratings" in row for row in rows):
            raise InputError(f"{source.source} has no rated steps. Choose prm800k, or one of its phases.")
        if not (rows := [row for row in finished(rows) if row.steps and row.get("reference_answer")]):
            raise InputError(f"No solution in {source.source} was finished by its labeller. Choose another part.")
        return [with_drawn_steps(row, self._seed) for row in rows]

    def shares_a_pass(self, program: Strategy) -> bool:
        return False

    def check_sample(self, sample: Sample, grader: str) -> None:
        require_all_checkable(sample.distinct)
        if grader == "rules":
            report_unreadable_gold([_as_problem(row) for row in sample.distinct], answer_match)

    def require_ready(self, job: StudyPass) -> None:
        require_all_metered(job.deepest)
        require_metered(self._judge_lm or job.lm)

    def estimate(self, jobs: Sequence[StudyPass]) -> Estimate:
        """Verifiers share their first perspectives and the judge's first ratings, so the low end is the dearest's."""
        works = (partial(verify_and_rate, _verifier(job), self._judge()) for job in jobs if job.deepest.depth)
        each = [estimate_work(work, jobs[0].sample.distinct, _GROUPS) for work in works]
        low = max((one.low for one in each), key=lambda usage: usage.calls, default=Usage())
        return replace(sum(each, Estimate()), low=low)

    def run(self, job: StudyPass, runner: Runner, label: str | None) -> Iterator[Cell]:
        [(name, program)], given = job.programs.items(), job.sample.problems
        if not program.depth:
            yield job.cell(name, _judged([_graded(row, row.steps, Usage()) for row in given], job, runner), program)
            return
        work = partial(verify_and_rate, _verifier(job), self._judge())
        rated = Transitions.of(run_rows(work, given, job.lm, runner, label))
        result = _judged([_record(row) for row in rated.records], job, runner)
        yield job.cell(name, replace(result, stopped=rated.stopped or result.stopped), program, rated)

    def _judge(self) -> dspy.Predict:
        return make_judge(self._judge_lm)


def _verifier(job: StudyPass) -> TextualVerifier:
    assert isinstance(job.deepest, Verifier)
    return job.deepest.verifier


def _judged(records: list[Record], job: StudyPass, runner: Runner) -> Evaluation:
    """The rules have graded `records`. If the job has a judge of answers, its verdicts replace theirs."""
    judging, stopped = Judging(job.metric), None

    def again(record: Record, responses: object) -> Record:
        if record.status == ERROR:
            return record
        prediction = dspy.Prediction(answer=record.answer, solution=record.solution, cut_off=False)
        verdict, used = judging.verdict(record.problem, prediction)
        record = replace(record, status=verdict.status, answer=verdict.extracted, judge_usage=used)
        if record.status == ERROR:
            return replace(record, error=verdict.reason)
        return replace(record, reason=verdict.reason)

    if judges_of(job.metric):
        each = Pass(
            again, lambda record, _, error: replace(record, status=ERROR, error=error), job.lm, runner.concurrency
        )
        results = each.over(records, None, "")
        records, stopped = results.finished, results.stopped
    unfinished = len(job.sample.problems) - len(records)
    return Evaluation(records, unfinished=unfinished, grader=grader_of(job.metric), stopped=stopped)


def _as_problem(row: Problem) -> Problem:
    return make_problem(row.id, row.question, row.reference_answer, source=row.source)


def _record(row: VerifiedRow) -> Record:
    """The judge only measures, so its calls are not the verifier's cost."""
    if row.error:
        return Record(_as_problem(row.problem), ERROR, row.usage, error=row.error)
    usage = total(step.usage for step in row.calls if step.role != "judge")
    return _graded(row.problem, [each.winner for each in row.findings], usage)


def _graded(row: Problem, steps: Sequence[str], usage: Usage) -> Record:
    problem = _as_problem(row)
    _, heading, stated = steps[-1].rpartition(_ANSWER_HEADING)
    verdict = (grade_answer if heading else grade)(problem.answer, stated.strip(": \n"), problem.question)
    return Record(problem, verdict.status, usage, verdict.extracted, "\n".join(steps))
