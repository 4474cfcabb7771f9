"""A strategy as a compile target: its searches, and plain voting as its control."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import dspy

from ...data.problems import Problem, question_of
from ...data.splits import Splits, distinct, halves
from ...evaluation.default_metric import CheckerScore, metric_for
from ...evaluation.estimates.dry_run import Estimate, estimate_pass
from ...evaluation.gold_check import report_unreadable_gold
from ...evaluation.inspection import models_of
from ...evaluation.judging import judges_of
from ...evaluation.records import Evaluation
from ...evaluation.runner import Runner, checked_problems
from ...evaluation.runs.logging import log_result
from ...modules.gates.basic import Oracle
from ...modules.pipeline import Pipeline, as_strategy
from ...modules.strategies.prover import for_proofs
from ...modules.strategies.self_consistency import SelfConsistency
from ...modules.strategies.single_pass import Baseline, CoT
from ...modules.strategy import Strategy
from ...runtime import progress
from ...runtime.budget.limits import require_metered
from ...runtime.errors import InputError
from ...runtime.lm.model_spec import ModelSpec
from ...runtime.local.catalog import is_local
from ...tracking.runs import Run
from .. import dspy_optimizers, searches
from ..calibration.calibrating import CalibrationReport, calibrate
from ..config import AUTO, CompileConfig
from ..controls import (
    RESAMPLING,
    VOTING,
    CostMatchedBaseline,
    exemplars_in,
    has_checker,
    is_plain,
    voting_for,
    without_exemplars,
)
from ..estimates import dearness, estimate_control, estimate_judge, with_calls_of, with_more_exemplars
from ..exemplars.harvest import is_solver, solvers_of
from ..plotting import log_trials_plot
from ..ranking import Scored
from ..replays import fitted_to_replays, replays_among
from ..searches import depths, escalation, reflection, scorer, stopping, styles, variety
from ..selector import Selector, Trial
from ..stage import Search, Stage, StageForecast
from .base import Target

_OWN_SEARCHES: list[Search] = [import_module(f".{name}", searches.__name__).SEARCH for name in searches.NAMES]
SEARCHES = {search.name: search for search in (*_OWN_SEARCHES, *dspy_optimizers.SEARCHES)}

_MOST_CONFIDENCES = 3


class ProgramTarget(Target):
    noun, rows_are = "program", "Problems"
    has_workers = True
    student: Strategy
    wants_control = True

    def __init__(self, student: dspy.Module, config: CompileConfig) -> None:
        self.check(config)
        student = as_strategy(student, "ReflectionTuner")
        self._deepest = student.depth
        if config.layer_lms:
            escalation.SEARCH.require_suitable(student)
        student, config = fitted_to_replays(student, config)
        super().__init__(student, config)
        self.harvest_counts = () if isinstance(student, Pipeline) else ("fixed", "kept")
        self.runner, self.depths = Runner(config.metric, config.concurrency), range(student.depth + 1)
        models = [*models_of(student), *config.layer_lms]
        self.config.cost.require_known(models)
        for lm in [*models, *filter(None, [config.teacher]), *judges_of(config.metric)]:
            require_metered(lm)
        for name, search in SEARCHES.items():
            if name in config.optimizers:
                search.require_suitable(student)
        if config.abstention:
            config.abstention.require_suitable(student)
        if config.keep != "tuned" and isinstance(student, Pipeline):
            raise InputError(
                "A pipeline's control has other strategies in it, so your module could not load its state. Leave out "
                "--keep. If the control wins, put Resample or SelfConsistency in the module, and compile that."
            )
        if config.keep == "voting" and has_checker(student):
            raise InputError("This program has a checker, so its control is resampling. Use --keep best, or tuned.")
        if config.keep == "voting" and not self._can_vote:
            why = "writes proofs, which cannot vote" if student.writes_proofs else "costs one vote, or is a vote"
            raise InputError(f"This {student.name} program {why}. Leave out --keep voting.")

    @staticmethod
    def check(config: CompileConfig) -> None:
        """Refuse settings that would suit no program."""
        config.require_optimizers_among([AUTO, *SEARCHES])
        if config.teacher is not None and set(config.optimizers) == {scorer.NAME}:
            raise InputError("The scorer optimizer has no use for a teacher. Leave it out, or add another optimizer.")
        if escalation.NAME in config.optimizers and not config.layer_lms:
            raise InputError("The escalation optimizer chooses among models. Name others with --layer-lm (layer_lms=).")
        if not config.candidates and config.layer_lms:
            raise InputError("One trial is the untuned program alone, which leaves none for other models. Allow more.")
        if not config.candidates and not set(config.optimizers) <= {reflection.NAME, AUTO}:
            raise InputError("One trial is the untuned program alone, which leaves this optimizer none. Allow more.")

    def checked(self, rows: Iterable[Problem], name: str) -> list[Problem]:
        return checked_problems(rows, name, self.config.metric, self.student)

    def warn_of(self, splits: Splits) -> None:
        report_unreadable_gold([problem for split in splits for problem in split], self.config.metric)

    def separate(self, trainset: Iterable[Problem], valset: Iterable[Problem] | None) -> Splits:
        """Also settles what the default metric stands for, which depends on whether the rows have gold answers."""
        trainset, valset = list(trainset), None if valset is None else list(valset)
        metric = metric_for(self.student, self.config.metric, [*trainset, *(valset or ())])
        self.config, self.runner = replace(self.config, metric=metric), replace(self.runner, metric=metric)
        splits = super().separate(trainset, valset)
        train, config = distinct(splits.train), self.config
        if config.abstention:
            if isinstance(metric, CheckerScore):
                raise InputError("--max-error needs gold answers or a metric: a checker cannot tell of its own errors.")
            rows, train = config.abstention.set_aside(train, self.student.tuned_on, config.seed)
            self.calibration = CalibrationReport(config.abstention.max_error, rows)
        return splits._replace(train=train)

    def _second_half(self, rows: list[Problem]) -> list[Problem]:
        return halves(rows)[1]

    def untuned(self) -> Strategy:
        return self.student.pinned()

    def prepared(self, program: Strategy, rows: Sequence[Problem]) -> Strategy:
        return program.prepared_for(rows)

    def to_save(self, program: Strategy) -> Strategy:
        # Not marked `_compiled`: DSPy leaves such a module out of the saved state of any module that holds it.
        settings = self.student.settings.values
        return program.changed(**{name: gate for name, gate in settings.items() if isinstance(gate, Oracle)})

    def stages(self) -> list[tuple[str, int]]:
        config = self.config
        repairs = 0 if styles.NAME in config.optimizers else min(styles.unasked_trials(self.student), config.candidates)
        stages = [(styles.NAME, repairs)] if repairs else []
        for name, candidates in super().stages():
            if name == AUTO and self._replays:
                name = reflection.NAME
            stages += automatic(self.student, candidates, config.tune_solver) if name == AUTO else [(name, candidates)]
        if self._replays and all(map(is_solver, self.student.own_roles())):  # It has no exemplars to search.
            stages = [stage for stage in stages if stage[0] != reflection.NAME]
        if depths.has_depths_to_choose(self.student) and depths.NAME not in self.config.optimizers:
            stages += [(depths.NAME, self.config.candidates)] if self.config.candidates else []
        return stages + [(name, config.candidates) for name in self._implied() if name not in config.optimizers]

    def _implied(self) -> list[str]:
        """The searches that follow from the settings, whichever optimizers were named.

        A gate's rule is fitted to the models that its layers got. A vote's is for the main model's deep vote.
        """
        config, is_vote = self.config, isinstance(self.student, SelfConsistency)
        is_wanted = config.within is not None or self._replays or (is_vote and AUTO in config.optimizers)
        stops = [stopping.NAME] if is_wanted and config.candidates and stopping.can_tune(self.student) else []
        escalates = [escalation.NAME] if config.layer_lms else []
        return stops + escalates if is_vote else escalates + stops

    @property
    def _replays(self) -> list[str]:
        return replays_among(self.student, self.config)

    def provenance(self) -> dict[str, Any]:
        searched = [*models_of(self.student), *self.config.layer_lms] if self.config.layer_lms else []
        models = {
            "searched_models": list(dict.fromkeys(ModelSpec.of(lm).label for lm in searched)),
            "replay": self._replays,
        }
        return {name: each for name, each in models.items() if each}

    @property
    def keeps_control_with(self) -> str | None:
        return None if isinstance(self.student, Pipeline) else "best" if has_checker(self.student) else "voting"

    @property
    def control_name(self) -> str:
        return RESAMPLING if has_checker(self.student) else VOTING

    def search(self, stage: Stage) -> None:
        if stage.report.optimizer == escalation.NAME:  # Several recordings may reach deeper than the main one does.
            stage = replace(stage, depths=range(self._deepest + 1))
        SEARCHES[stage.report.optimizer].run(stage)

    def control(self, selector: Selector, best: Scored) -> Scored | None:
        """Votes with the winner's solver. If the winner has no layers left, it matches the best of those that have."""
        if not self._can_vote:
            return None
        cost = self.config.cost
        entries = (each for trial in selector.trials for each in trial.by_depth.values() if each.program.depth)
        layered = [each for each in entries if each.is_whole and cost.allows(each.result.records)]
        matched = best if best.program.depth or not layered else selector.best_of(layered)
        control = voting_for(best.program)
        baseline = CostMatchedBaseline(control, selector.race.problems, self.runner, cost)
        voting = baseline.nearest(cost.of(matched.result.records), self.control_name.capitalize())
        if not cost.allows(voting.result.records):
            least = "One retry" if has_checker(self.student) else "A vote of three"
            progress.notify(f"{least} does not fit the ceiling, so {self.control_name} is no candidate.")
            return None
        if exemplars_in(voting.program) < exemplars_in(control):
            progress.notify("At this cost the solver's exemplars do not help resampling, so the control has none.")
        return voting

    def calibrate(self, program: Strategy, validation: Evaluation, may_pay: bool) -> None:
        # The student's exemplars may have come from some of these problems.
        held_out = replace(validation, tuned_on=frozenset(self.student.tuned_on)).held_out
        calibrate(program, held_out or validation, self.runner if may_pay else None, self.calibration)

    def baselines(self) -> dict[str, dspy.Module]:
        student, untuned = self.student, (self.start and self.start.program) or self.student
        if isinstance(student, Pipeline):
            return {"untuned": untuned, "cot": student.at_depth(0)}
        # Exemplars that the user turned off as unsuited to these problems would weaken the baseline too.
        cot = CoT(zero_shot=not student.solver.demos and not isinstance(student, Baseline), **student.task_options())
        cot.solver.lm = student.solver.lm  # And so would a weaker model than the one that solves.
        return {"untuned": untuned, "cot": for_proofs(cot) if student.writes_proofs else cot}

    def figures(self, result: Evaluation) -> dict[str, Any]:
        return result.figures()

    def log_result(self, run: Run, program: Strategy, result: Evaluation, split: str, **description: Any) -> None:
        log_result(run, program, result, split, **description)

    def log_trials(self, run: Run, trials: Sequence[Trial], control: Scored | None) -> None:
        log_trials_plot(
            run, {trial.number: trial.best for trial in trials}, control, self.control_name, self.config.cost
        )

    def estimate(self, splits: Splits) -> dict[str, Estimate]:
        (train, validation, test), config, student = splits, self.config, self.untuned()
        largest = with_more_exemplars(student, config, question_of(train[0]))
        bases, whole = [largest], estimate_pass(largest, validation)
        parts = {"untuned, on validation": estimate_pass(student, validation)}
        for name, candidates in self.stages():
            part = SEARCHES[name].estimate(StageForecast(config, candidates, splits, student, bases, largest, whole))
            parts[f"{name} optimizer"] = parts.get(f"{name} optimizer", Estimate()) + part
            passes = [(each, estimate_pass(each, validation)) for each in bases]
            largest, whole = max(passes, key=lambda pair: dearness(pair[1]))
        if self._can_vote:
            voting = estimate_control(voting_for(largest), whole, validation, config.cost)
            if config.tune_solver:  # The winner's solver may have a shorter prompt, and so get more votes.
                bare = voting_for(without_exemplars(largest, solvers_of(largest)))
                voting = with_calls_of(estimate_control(bare, whole, validation, config.cost), voting)
            if config.layer_lms:
                voting = escalation.estimate_voting(largest, config.layer_lms, validation, config.cost)
            parts["voting"] = voting.scaled(0, 1 + len(test) / len(validation))
        if self.calibration:
            parts["calibration"] = escalation.estimate_any(largest, config.layer_lms, self.calibration.problems)
        others = estimate_pass(self.baselines()["cot"], test) + estimate_pass(largest, test)
        if config.layer_lms:
            others = others.scaled(0, 1) + escalation.estimate_test(largest, config.layer_lms, test)
        parts["test"] = estimate_pass(self.baselines()["untuned"], test) + others.scaled(0, 1)
        # Any attempt may be judged, and each takes at least one call to make.
        attempts = sum(part.high.calls for part in parts.values())
        problems = [*train, *validation, *test]
        return parts | estimate_judge(config.metric, student, problems, len(validation) + len(test), attempts)

    @property
    def _can_vote(self) -> bool:
        student = self.student
        is_its_control = is_plain(student) if has_checker(student) else isinstance(student, SelfConsistency)
        return self.wants_control and student.depth > 0 and not is_its_control and not student.writes_proofs


def automatic(student: Strategy, candidates: int, tune_solver: bool) -> list[tuple[str, int]]:
    """The `auto` optimizer: which of ours run, and how they share the trials.

    On the embedded model, written reflections do no better than a plain retry, so they get no trials there. On other
    models they get half: the papers report gains from them, and our run on a 3B model found none over resampling.
    """
    rest, is_embedded = 0, is_local(student.active_lm().model)
    if variety.can_vary(student):
        rest = candidates if is_embedded else candidates // 2 * (candidates >= 6)
    varying = rest - min(rest // 3, _MOST_CONFIDENCES) if tune_solver else min(rest, 1)  # The layers are one trial.
    fitting = min(rest - varying, _MOST_CONFIDENCES)
    reflecting = candidates - (rest if is_embedded else varying + fitting)
    shares = {reflection.NAME: reflecting, variety.NAME: varying, scorer.NAME: fitting}
    return [(name, share) for name, share in shares.items() if share] or [(reflection.NAME, 0)]
