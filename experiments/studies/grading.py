"""Who grades a study's answers and proofs, and how well models grade proofs that people have graded."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import dspy

from ...evaluation.estimate import Estimate, estimate_judging
from ...evaluation.inputs import Split
from ...evaluation.judge_agreement import JudgeResult
from ...evaluation.judge_scoring import estimate_grading, log_judged, run_judge
from ...evaluation.tracking import Run
from ...metrics.dspy_metrics import Metric, answer_match
from ...metrics.judges.answers import AnswerAutoGrader
from ...metrics.judges.proofs import ProofAutoGrader
from ...optimizers.controls import DEEPEST
from ...runtime.errors import BudgetExceeded
from .cells import Job
from .samples import Sample


def metric_for(sample: Sample, grader: str, judge_lm: dspy.BaseLM) -> Metric:
    if sample.asks_for_proofs:
        return ProofAutoGrader(judge_lm).metric()
    return answer_match if grader == "rules" else AnswerAutoGrader(judge_lm).metric(cascade=grader == "cascade")


def estimate_judge(job: Job) -> Estimate:
    """Programs may reach the same solutions, so at the low end one is judged. A control may be, at every depth."""
    problems = [
        each if "steps" not in each else each.copy(answer=each.reference_answer) for each in job.sample.distinct
    ]
    most = len(job.programs) + (DEEPEST + 1) * bool(job.controls)
    return estimate_judging(job.metric, job.deepest, problems).scaled(1, most)


@dataclass(frozen=True)
class Agreement:
    """One model, as a judge that sees only problem and proof, against the human grades of one data set."""

    model: str
    data: str
    result: JudgeResult
    run_id: str | None = None

    def figures(self) -> dict[str, Any]:
        return {"model": self.model, "data": self.data, **self.result.figures(), "run_id": self.run_id}


@dataclass(frozen=True)
class JudgeTrials:
    """Each of `lms` on each of `samples`."""

    lms: Mapping[str, dspy.BaseLM]
    samples: Mapping[str, Sample]

    def estimate(self) -> Iterator[tuple[str, str, Estimate]]:
        for model, lm in self.lms.items():
            for name, sample in self.samples.items():
                with dspy.context(lm=lm):
                    estimate = estimate_grading(ProofAutoGrader(lm), sample.distinct)
                yield model, name, estimate

    def run(self, run: Run, concurrency: int) -> tuple[list[Agreement], list[BudgetExceeded]]:
        found, stops = [], []
        for model, lm in self.lms.items():
            judge = ProofAutoGrader(lm)
            for name, sample in self.samples.items():
                try:
                    result = run_judge(judge, sample.problems, concurrency, f"Measuring {model} on {name}")
                except BudgetExceeded as stop:
                    result = stop.partial
                    stops.append(stop)
                found.append(_logged(run, Agreement(model, name, result), judge, sample))
        return found, stops


def _logged(run: Run, agreement: Agreement, judge: ProofAutoGrader, sample: Sample) -> Agreement:
    if not agreement.result.n:
        return agreement
    with run.child(f"{agreement.model} as the judge of {agreement.data}", "judge") as child:
        split = Split.of(sample.problems)
        names = {"model": judge.active_lm().model, "data": split.source}
        child.log(names | {"data_fingerprint": split.fingerprint}, tags=names | {"study_data": agreement.data})
        log_judged(child, judge, agreement.result)
    return replace(agreement, run_id=child.id or None)
