"""Running a program over problems and grading the answers, with no logging."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import dspy

from ..data.problems import Problem
from ..metrics.dspy_metrics import Metric, answer_match, uses_the_grader, verdict_on
from ..metrics.grader import can_be_met
from ..modules.attempts import Attempt, conclude, prediction_of
from ..modules.strategy import Strategy
from ..runtime import faults, progress
from ..runtime.errors import InputError, no_model, require_count
from ..runtime.local.engine import LocalEngine
from ..runtime.threads import map_concurrently
from ..runtime.usage import Usage, collect_responses, usage_of
from .records import ERROR, Evaluation, Record

DEFAULT_CONCURRENCY = 16

# If this many problems fail before any succeeds, the fault is the model's and not theirs.
_FAILURES_TO_GIVE_UP = 16

_Outcome = tuple[Record, dspy.LMError | None]


@dataclass(frozen=True)
class Runner:
    """`model_is_proven` says that it has answered these problems before, so refused prompts are the program's fault."""

    metric: Metric = answer_match
    concurrency: int = DEFAULT_CONCURRENCY
    model_is_proven: bool = False

    def __post_init__(self) -> None:
        require_count("The concurrency", self.concurrency, minimum=1)

    def run(self, program: dspy.Module, problems: Sequence[Problem], label: str) -> Evaluation:
        """A provider's failure on one problem is that problem's error. If none succeeds, it is raised."""
        lm = model_of(program)
        if isinstance(lm.engine, LocalEngine):
            lm.engine.weights()  # Any download and conversion come first, and stay out of the estimate of time left.
        outcomes = self._first_pass(program, problems, label)

        # A passing fault that outlasted DSPy's retries would otherwise count against whichever program met it.
        unlucky = [index for index, (_, error) in enumerate(outcomes) if error and dspy.is_retryable_lm_error(error)]
        retried = map_concurrently(lambda index: self._run_one(program, problems[index]), unlucky, self.concurrency)
        for index, outcome in zip(unlucky, retried, strict=True):
            outcomes[index] = outcome

        if errors := [error for _, error in outcomes if error]:
            progress.notify(f"{len(errors)} of them met an error, such as: {faults.describe(errors[0], lm)}")
        has_gate = any(strategy.checks_attempts for strategy in _strategies_in(program))
        return Evaluation([record for record, _ in outcomes], oracle=uses_oracle(program), has_gate=has_gate)

    def run_depths(
        self, program: Strategy, problems: Sequence[Problem], depths: Iterable[int], label: str
    ) -> dict[int, Evaluation]:
        """Each of `depths`, with its own use, read off one pass at the deepest."""
        *shallower, deepest = sorted(set(depths))
        whole = self.run(program.at_depth(deepest), problems, label)
        return {**{depth: self._cut(program, whole, depth) for depth in shallower}, deepest: whole}

    def _first_pass(self, program: dspy.Module, problems: Sequence[Problem], label: str) -> list[_Outcome]:
        finished = failed = 0
        to_call = sum(not self._is_ungradable(problem) for problem in problems)

        def watch(outcome: _Outcome) -> None:
            nonlocal finished, failed
            record, error = outcome
            finished += not self._is_ungradable(record.problem)
            if error is None or (self.model_is_proven and isinstance(error, dspy.LMInvalidRequestError)):
                return
            failed += 1
            if failed == finished >= min(to_call, _FAILURES_TO_GIVE_UP):
                raise faults.explain(error, model_of(program))

        def run_with_progress(problem: Problem) -> _Outcome:
            with _crediting(bar, program):
                return self._run_one(program, problem)

        with progress.bar(label, len(problems), "problems") as bar:
            return map_concurrently(run_with_progress, problems, self.concurrency, watch)

    def _cut(self, program: Strategy, whole: Evaluation, depth: int) -> Evaluation:
        shallow = program.at_depth(depth)

        def cut(record: Record) -> Record:
            if not (record.attempts and program.nests):  # A failure may lie deeper than this depth goes.
                return self._run_one(shallow, record.problem)[0]
            prediction = conclude(record.attempts, depth)
            return self._record(record.problem, prediction, prediction.usage)

        return replace(whole, records=map_concurrently(cut, whole.records, self.concurrency))

    def _run_one(self, program: dspy.Module, problem: Problem) -> _Outcome:
        if self._is_ungradable(problem):
            return Record(problem, "unreadable_gold", Usage()), None
        with collect_responses() as responses, dspy.context(trace=[]):
            try:
                prediction = program(question=problem.question)
            except dspy.LMError as error:
                lm = model_of(program)
                if faults.ends_the_run(error):
                    raise faults.explain(error, lm) from None
                return Record(problem, ERROR, usage_of(responses), error=faults.describe(error, lm)), error
            except dspy.AdapterParseError:  # Only a user's own module lets this through.
                return Record(problem, "no_answer", usage_of(responses)), None
        return self._record(problem, prediction, usage_of(responses)), None

    def _is_ungradable(self, problem: Problem) -> bool:
        return uses_the_grader(self.metric) and not can_be_met(problem.answer, problem.question)

    def _record(self, problem: Problem, prediction: dspy.Prediction, usage: Usage) -> Record:
        verdict = verdict_on(problem, prediction, self.metric)
        attempts = prediction.get("attempts")
        recorded = tuple(each for each in attempts if isinstance(each, Attempt)) if isinstance(attempts, list) else ()
        solution = str(prediction.get("solution") or "")
        marks = self._marks(problem, recorded) if verdict.status != "unreadable_gold" else ()
        return Record(problem, verdict.status, usage, verdict.extracted, solution, recorded, marks=marks)

    def _marks(self, problem: Problem, attempts: Sequence[Attempt]) -> tuple[bool, ...]:
        """A user's own metric may be slow or paid for, so it is asked about the final answer only."""
        if not uses_the_grader(self.metric):
            return ()
        return tuple(verdict_on(problem, prediction_of(attempt)).correct for attempt in attempts)


@contextmanager
def _crediting(bar: progress.Bar, program: dspy.Module) -> Iterator[None]:
    """Move `bar` on by one problem: a little at each reply, and the rest at the end."""
    usual_calls = 1 + 2 * program.depth if isinstance(program, Strategy) else len(program.predictors()) + 1
    credit = 0.0

    def on_reply() -> None:
        nonlocal credit
        share = min(1 / usual_calls, (1 - credit) / 2)
        credit += share
        bar.advance(under_way=share)

    with collect_responses(on_reply):
        yield
    bar.advance(1, under_way=-credit)


def checked_problems(problems: Iterable[Problem], name: str) -> list[Problem]:
    checked = [each if isinstance(each, dspy.Example) else dspy.Example(**each) for each in problems]
    if not checked:
        raise InputError(f"{name} is empty. Give at least one problem.")
    for index, problem in enumerate(checked):
        question, answer = problem.get("question"), problem.get("answer")
        if not isinstance(question, str) or not question.strip() or answer is None or not str(answer).strip():
            raise InputError(f"Item {index} of {name} needs a question and an answer; it has {problem.keys()}.")
    return checked


def model_of(program: dspy.Module) -> dspy.BaseLM:
    """The model that `program` mainly runs on."""
    for strategy in _strategies_in(program):
        return strategy.active_lm()
    lm = next((each.lm for each in program.predictors() if each.lm), dspy.settings.lm)
    if lm is None:
        raise no_model()
    return lm


def uses_oracle(program: dspy.Module) -> bool:
    return any(strategy.uses_oracle for strategy in _strategies_in(program))


def _strategies_in(program: dspy.Module) -> list[Strategy]:
    return [module for _, module in program.named_sub_modules(type_=Strategy)]
