"""Accuracy and cost over a space of settings, with every depth for the price of the deepest."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

import dspy

from ...data.problems import Problem
from ...evaluation.default_metric import CheckerScore, metric_for
from ...evaluation.gold_check import report_unreadable_gold
from ...evaluation.inspection import models_of
from ...evaluation.judging import require_fit
from ...evaluation.records import Evaluation
from ...evaluation.runner import DEFAULT_CONCURRENCY, Runner, checked_problems
from ...evaluation.runs.logging import announce_tuned_on, count_tuned_on, logged_command, publish
from ...metrics.dspy_metrics import Metric, answer_match
from ...modules.pipeline import Pipeline, as_strategy
from ...modules.strategy import Strategy
from ...runtime import progress
from ...runtime.budget.limits import require_metered
from ...runtime.errors import BudgetExceeded, InputError, raise_if_stopped, require_count, unknown_name
from ...tracking.runs import Run
from ..controls import CostMatchedBaseline, is_plain, resampling_for
from ..costs import Cost
from ..racing import ByDepth, Race, finite, notes_of, projected_accuracy, require_unstopped, trails
from ..ranking import as_compared, best_of, require_answers
from ..study.naming import identity_of, study_name
from ..study.sampling import SAMPLERS
from ..study.study import Study, TrialValues
from .grid import Grid, Setting
from .logging import log_findings, log_setting
from .results import Sweep, SweepTrial

DEFAULT_TRIALS = 20
# A sweep's figures are results in themselves, and each setting is tested many times, so it takes strong evidence.
_LEVEL = 0.01
# The mixes of depths grow as a power of the number of strategies, and nobody listed them.
_MOST_MIXES = 256


def sweep(
    program: dspy.Module | Sequence[dspy.Module],
    problems: Iterable[Problem],
    *,
    depths: Iterable[int] | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    sampler: str = "grid",
    trials: int | None = None,
    cost: str | None = None,
    control: bool = True,
    race: bool = True,
    seed: int = 0,
    metric: Metric = answer_match,
    concurrency: int = DEFAULT_CONCURRENCY,
    experiment: str | None = None,
) -> Sweep:
    """Scores each setting at each depth, as an Optuna study, and logs an MLflow run with a child for each.

    Problems that one of the programs was tuned on are left out, unless that would leave none.
    At a budget's limit, `BudgetExceeded.partial` is the sweep so far.

    Args:
        program: A strategy, a module that holds strategies, or a list of those.
        depths: By default 0 to 3. They are all read off one pass. In a module that holds several strategies, each
            one's depth is a setting, such as "extract.depth", and takes these values unless `vary` gives others.
        vary: Lists of values by name: a setting such as "gate", "style", "perspectives" or "gate.samples"; or
            "exemplars", "temperature" or "model", which may follow a role's name, as in "reflector.model".
        sampler: "grid" tries every setting; "tpe" and "nsga2" choose `trials` of them, 20 by default.
        cost: What cheaper means: "tokens", "completion_tokens", "calls" or "usd". By default it is dollars if every
            model has a price, and otherwise tokens.
        control: Whether each depth is held against resampling at the same cost.
        race: Whether a setting stops early once it is shown to be worse than one that costs no more.
        seed: Seeds the sampler, and the order of the problems.
    """
    plan = SweepPlan(Runner(metric, concurrency), sampler, trials, Cost.named(cost), control, race, seed)
    return Sweeper(plan, program, problems, depths, vary or {}).logged(experiment)


@dataclass(frozen=True)
class SweepPlan:
    runner: Runner
    sampler: str
    trials: int | None
    cost: Cost
    control: bool
    race: bool
    seed: int

    def __post_init__(self) -> None:
        require_count("The seed", self.seed)
        if self.sampler not in SAMPLERS:
            raise unknown_name("sampler", self.sampler, SAMPLERS)
        if self.trials is not None:
            require_count("The number of trials", self.trials, minimum=1)
            if self.sampler == "grid":
                raise InputError("A grid tries every setting. Leave out --trials, or add --sampler tpe or nsga2.")


class Sweeper:
    """Making one checks the settings, and spends nothing."""

    def __init__(
        self,
        plan: SweepPlan,
        modules: dspy.Module | Sequence[dspy.Module],
        problems: Iterable[Problem],
        depths: Iterable[int] | None,
        vary: Mapping[str, Sequence[Any]],
    ) -> None:
        listed = modules if isinstance(modules, Sequence) and not isinstance(modules, str) else [modules]
        programs, given = [as_strategy(each, "A sweep") for each in listed], list(problems)
        self._depths = _checked_depths(depths, programs)
        self.plan = plan = replace(plan, runner=replace(plan.runner, metric=_metric_for(programs, plan, given)))
        for program in programs:
            given = checked_problems(given, "The list of problems", plan.runner.metric, program)
        programs, depth_axes = _with_depth_axes(programs, self._depths)
        vary = {**depth_axes, **vary}
        held_out = [each for each in given if not any(count_tuned_on(program, [each]) for program in programs)]
        self.race = Race(held_out or given, plan.runner, plan.seed)
        if 0 < len(held_out) < len(given):
            progress.notify(
                f"Left out {len(given) - len(held_out):,} of these {len(given):,} problems: a program of this sweep "
                "was tuned on them, or on variants of them."
            )
        self.grid = Grid(programs, vary, is_exhaustive=plan.sampler == "grid")
        size = len(self.grid.settings)
        if depth_axes and plan.sampler == "grid" and size > _MOST_MIXES:
            raise InputError(
                f"The depths of this module's strategies make {size:,} settings, and a grid takes {_MOST_MIXES}. Give "
                f'fewer depths, fix some as in vary={{"{next(iter(depth_axes))}": [1]}}, or use sampler="tpe".'
            )
        self.trials = size if plan.sampler == "grid" else min(size, plan.trials or DEFAULT_TRIALS)
        models = {id(lm): lm for setting in self.grid.settings for lm in models_of(setting.program)}.values()
        self.plan = plan = replace(plan, cost=plan.cost.among(models))
        plan.cost.require_known(models)
        for lm in models:
            require_metered(lm)
        require_fit(plan.runner.metric, programs)
        self._found: dict[int, list[SweepTrial]] = {}
        self._children: dict[SweepTrial, Run] = {}
        self._baselines: dict[tuple[str, Cost], CostMatchedBaseline] = {}
        self._answered: set[str] = set()

    def depths_of(self, setting: Setting) -> list[int]:
        program = setting.program
        if _has_several_depths(program):
            return [max(program.settings.values[f"{path}.depth"] for path in program.layered)]
        return self._depths if program.has_layers else [0]

    def has_control(self, setting: Setting) -> bool:
        return self.plan.control and setting.program.has_layers and not is_plain(setting.program)

    def logged(self, experiment: str | None, publishes: bool = False) -> Sweep:
        """If it `publishes`, a sweep that ends logs its recommended program as a model."""
        problems, programs = self.race.problems, [setting.program for setting in self.grid.settings]
        report_unreadable_gold(problems, self.plan.runner.metric)
        with logged_command("sweep", programs, {"data": problems}, experiment, self.plan.runner.metric) as (run, bill):
            announce_tuned_on(run, max(programs, key=lambda program: len(program.tuned_on)), problems)

            stopped = None
            try:
                self.search(run)
            except BudgetExceeded as stop:
                if not self._found:
                    raise
                stopped = stop
            trials = [trial for _, found in sorted(self._found.items()) for trial in found]
            tried = sum(any(trial.result.n for trial in found) for found in self._found.values())
            for found in self._found.values():  # A limit may have come in the middle of one.
                if unlogged := [each for each in found if each.result.n and each not in self._children]:
                    self._children.update(zip(unlogged, log_setting(run, unlogged, self.plan.cost), strict=True))
            swept = Sweep(trials, bill.paid, run.id, self.plan.cost, len(programs) - tried, stopped=stopped)
            log_findings(run, swept, self._children)
            raise_if_stopped(swept)
            require_answers(swept.best.result)
            return replace(swept, model_uri=publish(run, as_strategy(swept.to_keep()))) if publishes else swept

    def search(self, run: Run) -> None:
        plan, programs = self.plan, [setting.program for setting in self.grid.settings]
        details = [self._depths, [each.params for each in self.grid.settings], plan.sampler, plan.race, plan.seed]
        rates = _rates(plan, [lm for program in programs for lm in models_of(program)])
        name = study_name("sweep", programs, self.race.problems, plan.runner.metric, [*details, rates])
        run.log({"sampler": plan.sampler, "settings": len(programs)}, tags={"study": name} if name else {})

        def attempt(position: int, setting: Setting, notes: Any) -> TrialValues:
            by_depth = self._score(position, setting, notes)
            found = self._found[position]
            if self.has_control(setting):
                for index, trial in enumerate(found):
                    if trial.is_whole and plan.cost.known(trial.result.records) is not None:
                        found[index] = self._controlled(trial)
            self._children.update(zip(found, log_setting(run, found, plan.cost), strict=True))
            rivals = self._rivals(setting)
            leader = best_of(rivals, plan.cost) if rivals else None
            top = max(found, key=lambda trial: projected_accuracy(trial, leader))
            price = finite(plan.cost.of(top.result.records))
            return TrialValues(projected_accuracy(top, leader), price, not found[0].is_whole, notes_of(by_depth))

        Study(name, self.grid, SAMPLERS[plan.sampler], plan.seed).search(self.trials, attempt)

    def _score(self, position: int, setting: Setting, notes: Any) -> ByDepth:
        program, cost = setting.program.prepared_for(self.race.problems), self.plan.cost
        rivals = self._rivals(setting) if self.plan.race else []
        models = {f"{lm.model} {lm.kwargs}" for lm in models_of(program)}

        def hopeless(result: Evaluation) -> bool:
            alike = (rival.result.on_problems_of(result.records) for rival in rivals)
            pairs = (as_compared(result, each) for each in alike if cost.of(each.records) <= cost.of(result.records))
            return any(trails(mine.records, theirs.records, _LEVEL) for mine, theirs in pairs)

        depths = self.depths_of(setting)
        label = f"Running {program.name} at depth {depths[-1]}" if program.has_layers else f"Running {program.name}"
        if self.trials > 1:
            label += f" (setting {position + 1} of {self.trials})"
        by_depth = self.race.replay(program, notes) or self.race.run(
            program, depths, label, hopeless if rivals else None, is_proven=models <= self._answered
        )
        self._answered |= models
        self._found[position] = [
            SweepTrial(each.program, each.result, each.stopped_early, {**setting.params, "depth": depth})
            for depth, each in by_depth.items()
        ]
        require_unstopped(by_depth)
        return by_depth

    def _rivals(self, setting: Setting) -> list[SweepTrial]:
        """An oracle's upper bound must not stop a setting that needs no key, nor the other way round."""
        whole = (trial for found in self._found.values() for trial in found if trial.is_whole)
        return [trial for trial in whole if trial.result.oracle == setting.program.uses_oracle]

    def _controlled(self, trial: SweepTrial) -> SweepTrial:
        control, cost = resampling_for(trial.program), self.plan.cost.to_match(trial.result.records)
        if (key := (identity_of(control), cost)) not in self._baselines:
            self._baselines[key] = CostMatchedBaseline(control, self.race.problems, self.plan.runner, cost)
        target = cost.of(trial.result.records) if trial.program.depth else 0
        return replace(trial, control=self._baselines[key].nearest(target, f"Resampling at the cost of {trial.label}"))


def _rates(plan: SweepPlan, lms: Sequence[dspy.BaseLM]) -> list[object]:
    """Prices name the study if they decide which settings stop early, or if the sampler keeps costs in it."""
    prices_decide = len({getattr(lm, "price", None) for lm in lms}) > 1 or plan.sampler == "nsga2"
    return (replace(plan.cost, is_default=False) if prices_decide else plan.cost).rates(lms)


def _metric_for(programs: Sequence[Strategy], plan: SweepPlan, problems: Sequence[Problem]) -> Metric:
    """One for all the programs, since their scores are compared."""
    metrics = [metric_for(program, plan.runner.metric, problems) for program in programs]
    if any(isinstance(each, CheckerScore) and each != metrics[0] for each in metrics):
        raise InputError("These programs have different checkers, and there are no gold answers. Give a metric.")
    return metrics[0]


def _has_several_depths(program: Strategy) -> TypeGuard[Pipeline]:
    return isinstance(program, Pipeline) and len(program.layered) > 1


def _with_depth_axes(programs: Sequence[Strategy], depths: list[int]) -> tuple[list[Strategy], dict[str, list[int]]]:
    """A pipeline's one depth is swept as a strategy's is. If it has several, each is an axis."""
    freed = [each.at_any_depth(each.layered) if isinstance(each, Pipeline) else each for each in programs]
    return freed, {f"{path}.depth": depths for each in freed if _has_several_depths(each) for path in each.layered}


def _checked_depths(depths: Iterable[int] | None, programs: Sequence[Strategy]) -> list[int]:
    if depths is None:
        return list(range(4))
    if not (depths := list(depths)):
        raise InputError("There are no depths to sweep. Give at least one, such as range(4).")
    layered = next((program for program in programs if program.has_layers), programs[0])
    return sorted({layered.at_depth(depth).depth for depth in depths})
