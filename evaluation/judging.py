"""A metric's verdicts over one pass: what each took of a judge, and whether the judge can be used at all."""

import threading
from collections.abc import Iterable, Sequence

import dspy

from ..metrics.dspy_metrics import Metric, verdict_on
from ..metrics.grader import Verdict
from ..metrics.judges.metric import JudgedMetric
from ..modules.strategy import Strategy
from ..runtime import faults, progress
from ..runtime.budget import require_metered
from ..runtime.usage import Usage, collect_responses, usage_of
from .passes import is_about_the_prompt

SELF_JUDGED = (
    "The model judges its own answers, and may favour them. For a score to rely on, choose a stronger judge "
    "(--judge-lm)."
)
# If this many of a judge's calls fail before any is answered, the fault is in its settings or its server.
_FAULTS_TO_GIVE_UP = 16


class Judging:
    """The solver's replies would hide from a `Pass` that the judge has never answered, so this keeps its own count."""

    def __init__(self, metric: Metric) -> None:
        self._metric = metric
        self._lock = threading.Lock()
        self._faults = 0
        self._has_answered = False
        self.failures: list[str] = []

    def verdict(self, problem: dspy.Example, prediction: dspy.Prediction) -> tuple[Verdict, Usage]:
        if not isinstance(self._metric, JudgedMetric):
            return verdict_on(problem, prediction, self._metric), Usage()
        with collect_responses(self._answered) as responses:
            verdict = self._metric.outcome(problem, prediction, self._failed)
        if verdict.status == "error":
            self.failures.append(verdict.reason)
        return verdict, usage_of(responses)

    def report_failures(self) -> None:
        if self.failures:
            progress.notify(f"The judge gave no decision on {len(self.failures)} of them, such as: {self.failures[0]}")

    def _answered(self) -> None:
        self._has_answered = True

    def _failed(self, error: dspy.LMError) -> None:
        with self._lock:
            self._faults += not is_about_the_prompt(error)
            if self._faults >= _FAULTS_TO_GIVE_UP and not self._has_answered:
                raise faults.explain(error, judges_of(self._metric)[0]) from None


def judges_of(metric: Metric) -> Sequence[dspy.BaseLM]:
    return metric.models() if isinstance(metric, JudgedMetric) else ()


def judges_itself(metric: Metric, programs: Iterable[dspy.Module]) -> bool:
    """Whether the judge has the name of a model that writes what it grades."""
    names = {lm.model for lm in judges_of(metric)}
    for program in programs if names else ():
        main = program.active_lm() if isinstance(program, Strategy) else dspy.settings.lm
        writers = program._own_roles().values() if isinstance(program, Strategy) else program.predictors()
        if any(lm.model in names for each in writers if (lm := each.lm or main)):
            return True
    return False


def require_metered_judges(metric: Metric) -> None:
    for lm in judges_of(metric):
        require_metered(lm)
