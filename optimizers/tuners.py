"""The DSPy optimizers that compile a strategy, a verifier and a judge. Each only calls the compile driver."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import dspy
from dspy.teleprompt import Teleprompter

from ..data.problems import Problem
from ..evaluation.runner import DEFAULT_CONCURRENCY
from ..metrics.dspy_metrics import Metric, answer_match
from ..metrics.grader import CHECKER
from ..modules.pipeline import as_given
from ..runtime import progress
from .calibration.calibrating import Abstention
from .compile import compile_target
from .config import CompileConfig, optimizers_in
from .costs import Cost
from .ranking import as_compared
from .targets import verifier
from .targets.base import Target
from .targets.judge import JudgeTarget
from .targets.program import ProgramTarget

Student = TypeVar("Student", bound=dspy.Module)
Rows = Iterable[Problem | Mapping[str, Any]]


class _Tuner(Teleprompter):
    _target: type[Target]
    _config: CompileConfig
    _experiment: str | None

    def compile(self, student: Student, *, trainset: Rows, valset: Rows | None = None) -> Student:
        """A tuned copy of `student`, with the search's summary in `provenance`.

        Without `valset`, every second training problem validates, with all of its rows. A training row whose problem
        is in `valset` is left out. At a budget's limit, `BudgetExceeded.partial` is the best program so far.
        """
        target = self._target(student, self._config)
        result = compile_target(target, target.separate(trainset, valset), experiment=self._experiment)
        program: Student = as_given(result.program)
        if result.stopped:
            raise result.stopped.holding(program)
        for report in [*result.reports, *filter(None, [target.calibration])]:
            progress.notify(str(report))
        if result.choice:
            progress.notify(f"Kept trial {result.best_number}. {result.choice.words(target.config.cost)}")
        if result.dearest:
            alone, cost = result.dearest.result, target.config.cost
            at_cost = cost.relative(alone.records, to=result.best.result.records)
            progress.notify(
                f"On validation the dearest model alone scored {alone.score:.1%} {at_cost}, and the tuned program "
                f"{result.best.result.score:.1%}."
            )
        if result.voting and result.voting_wins and result.kept == "tuned":
            keep = target.keeps_control_with
            way = f' To get it, compile again with keep="{keep}": its calls are stored.' if keep else ""
            scores = " to ".join(f"{each.score:.1%}" for each in as_compared(result.voting.result, result.best.result))
            progress.notify(f"{target.control_name.capitalize()} beat the tuned program on validation, {scores}.{way}")
        if result.validation.grader == CHECKER:
            progress.notify("The problems have no gold answers, so each score is the checker's.")
            if result.validation.is_graded:
                progress.notify(f"It passed {result.validation.correct} of {result.validation.n} validation problems.")
        if result.model_uri:
            progress.notify(f"MLflow model: {result.model_uri}")
        return program


class ReflectionTuner(_Tuner):
    """Tunes a strategy's exemplars and depth, and with DSPy's optimizers its instructions.

    The student may also be a module of your own that holds strategies. Each of them is then tuned for the whole.

    It runs the program on the training problems and keeps, as exemplars, the solutions and layers that ended right.
    Optuna then searches their choice and count for each role, in trials that race on the validation problems and are
    scored at every depth up to the program's own. The untuned program is always a candidate, and a tie goes to the
    cheaper. The winner's validation score is optimistic: measure it on problems that were in neither list.

    Args:
        metric: A DSPy metric that gives true or false, or a score from 0 to 1. By default the outputs are held against
            the gold answers. If the problems have none, the program's checker scores them.
        optimizer: "reflection" (as above); "variety", which chooses whole sets of exemplars and gives MAPS the reread
            style; "scorer", which fits the `Scorer` gate in place of the program's own; "auto", which shares the
            trials among those three; "styles", which tries MAPS's other styles; "bootstrap", "mipro" or "gepa";
            "stopping", which fits a rule that ends a vote or a gate's layers early; or several in turn, as
            "variety,scorer". If MAPS has a checker on your own task, and you named no style, repair is tried first.
        trials: The most candidates for each optimizer, the program that it starts from included.
        max_exemplars: The most harvested exemplars for one role. "variety" takes sets of four, or none at 0.
        tune_solver: Whether the solver's prompt is tuned too.
        teacher: A stronger model, which makes the exemplars and proposes the instructions.
        cost: What cheaper means: "tokens", "completion_tokens", "calls" or "usd". By default it is dollars if every
            model has a price, and otherwise tokens.
        max_cost_per_question: A ceiling for the average validation problem. It is in tokens, unless `cost` is given.
        within: Return the cheapest candidate whose validation accuracy is within this many points of the best. Rules
            that stop early are then among the candidates.
        layer_lms: Other models that the layers may run on. Which does, and in what order, is searched.
        keep: What to return: the "tuned" program, plain "voting" at the same cost, or the "best" of the two. Under a
            checker, resampling takes the place of voting.
        max_error: Have the program abstain so that, with 90% confidence, at most this share of its answers is wrong.
        calibration_size: How many of the training problems are set aside to show that. By default half are.
        seed: Seeds the search.
        concurrency: How many problems run at once.
        experiment: The MLflow experiment, when no run is active to nest under.
    """

    def __init__(
        self,
        metric: Metric = answer_match,
        *,
        optimizer: str | Sequence[str] = "reflection",
        trials: int = 8,
        max_exemplars: int = 4,
        tune_solver: bool = True,
        teacher: dspy.BaseLM | None = None,
        cost: str | None = None,
        max_cost_per_question: float | None = None,
        within: float | None = None,
        layer_lms: Sequence[dspy.BaseLM] = (),
        keep: str = "tuned",
        max_error: float | None = None,
        calibration_size: int | None = None,
        seed: int = 0,
        concurrency: int = DEFAULT_CONCURRENCY,
        experiment: str | None = None,
    ) -> None:
        super().__init__()
        config = CompileConfig(
            optimizers_in(optimizer),
            trials,
            max_exemplars,
            tune_solver,
            teacher,
            metric,
            Cost.named(cost, max_cost_per_question),
            keep,
            seed,
            concurrency,
            within,
            layer_lms,
        )
        config = replace(config, abstention=Abstention.of(max_error, calibration_size))
        ProgramTarget.check(config)
        self._target, self._config, self._experiment = ProgramTarget, config, experiment


class VerifierTuner(_Tuner):
    """Tunes a `Verifier`'s perspectives and their exemplars for first-error F1.

    Rows have `question`, `steps` and `first_error`, as ProcessBench's do. The untuned verifier is always a candidate,
    and a tie goes to the cheaper. The winner's validation score is optimistic: measure it with `evaluate_verifier`
    on problems that were in neither list.

    Args:
        trials: The most passes over the validation rows, the untuned verifier's included.
        max_exemplars: The most exemplars from the training rows that a perspective is shown.
        seed: Seeds Optuna's sampler.
        concurrency: How many solutions run at once.
        experiment: The MLflow experiment, when no run is active to nest under.
    """

    def __init__(
        self,
        *,
        trials: int = 8,
        max_exemplars: int = 4,
        seed: int = 0,
        concurrency: int = DEFAULT_CONCURRENCY,
        experiment: str | None = None,
    ) -> None:
        super().__init__()
        config = CompileConfig((verifier.OPTIMIZER,), trials, max_exemplars, seed=seed, concurrency=concurrency)
        self._target, self._config, self._experiment = verifier.VerifierTarget, config, experiment


class JudgeTuner(_Tuner):
    """Tunes a `ProofAutoGrader` for four-way agreement with human grades. It sees only problem and proof.

    The untuned judge is always a candidate. One whose prompt leaves no room for a proof that the untuned judge could
    read is ruled out. The winner's validation score is optimistic: measure it with `evaluate_judge` on other problems.

    Args:
        optimizer: reflection, bootstrap, mipro or gepa; or a chain, as in "gepa,reflection".
        trials: The most passes over the validation proofs for each optimizer, its starting judge's included.
        max_exemplars: The most training proofs that each optimizer adds to the prompt.
        teacher: A stronger model, to write the exemplars' reasons and propose instructions.
        seed: Seeds the search.
        concurrency: How many proofs are graded at once.
        experiment: The MLflow experiment, when no run is active to nest under.
    """

    def __init__(
        self,
        *,
        optimizer: str | Sequence[str] = "reflection",
        trials: int = 8,
        max_exemplars: int = 4,
        teacher: dspy.BaseLM | None = None,
        seed: int = 0,
        concurrency: int = DEFAULT_CONCURRENCY,
        experiment: str | None = None,
    ) -> None:
        super().__init__()
        names = optimizers_in(optimizer)
        config = CompileConfig(names, trials, max_exemplars, teacher=teacher, seed=seed, concurrency=concurrency)
        JudgeTarget.check(config)
        self._target, self._config, self._experiment = JudgeTarget, config, experiment
