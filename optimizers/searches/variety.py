"""The `variety` optimizer: whole sets of exemplars compete for the first attempt, and the rest become MAPS's layers."""

import re
from collections.abc import Sequence

import dspy

from ...data.problems import Problem
from ...evaluation.estimates.dry_run import Estimate, estimate_pass
from ...modules.calling import Demo
from ...modules.gates.reward import Reward
from ...modules.gates.scorer import Scorer
from ...modules.pipeline import Pipeline
from ...modules.strategies import rereading
from ...modules.strategies.maps import MAPS
from ...modules.strategy import Strategy
from ...runtime.errors import InputError
from ...signatures.solving import Solve
from ..config import AUTO, CompileConfig
from ..estimates import RACED_SHARE
from ..exemplars.harvest import SOLVER, harvest, in_turn, taught
from ..exemplars.sets import LONGEST_EXEMPLAR, ExemplarSet, named_sets, written_sets
from ..racing import projected_accuracy
from ..ranking import Scored
from ..stage import Search, Stage, StageForecast
from . import scorer

NAME = "variety"


def _run(stage: Stage) -> None:
    config, program = stage.config, stage.program
    sets = _written(stage, stage.train)
    if harvester := _harvester(stage, program, stage.train):
        solved = harvest(stage.runner.run(harvester, stage.train, "Harvesting solutions"), config.metric).pools[SOLVER]
        sets = in_turn(named_sets("teacher's solutions" if config.teacher else "model's solutions", solved), sets)
    first, others = _ranked(stage, sets)
    if not program.depth or not (first or _rereads(program)):
        return
    exemplars = first.exemplars if first else program.solver.demos
    candidate = _candidate(config, program, exemplars, [each.exemplars for each in others])
    changes = _changes_with(stage, first) if first else list(stage.base.candidate.changes)
    if _rereads(program):
        changes.append("layers that reread under other exemplars")
    changes += scorer.recalculation_in(candidate, program)
    if isinstance(candidate.gate, Scorer) and not isinstance(program.gate, Scorer):
        changes.append(scorer.UNFITTED)
    stage.enter(candidate, changes)


def _ranked(stage: Stage, sets: list[ExemplarSet]) -> tuple[ExemplarSet | None, list[ExemplarSet]]:
    """The set for the solver, or None to leave it be; and the rest, those that did best on first attempts first."""
    tried = [(each, _first_attempts(stage, each)) for each in sets[: _solver_trials(stage, stage.program)]]
    if not tried:  # Fuller solutions usually beat the terse ones that a program starts with.
        return (sets[0], sets[1:]) if sets and stage.config.tune_solver else (None, sets)
    leader = stage.selector.leader([0])
    first = next((each for each, entry in tried if entry is leader), None)
    tried.sort(key=lambda pair: -projected_accuracy(pair[1], leader))
    return first, [*(each for each, _ in tried if each is not first), *sets[len(tried) :]]


def _first_attempts(stage: Stage, chosen: ExemplarSet) -> Scored:
    program = stage.program.changed()
    program.solver.demos = [dspy.Example(**each) for each in chosen.exemplars]
    return stage.enter(program, _changes_with(stage, chosen), [0], rival=stage.selector.leader([0])).best


def _changes_with(stage: Stage, chosen: ExemplarSet) -> list[str]:
    """A set takes the place of whatever exemplars an earlier search gave the solver."""
    kept = (each for each in stage.base.candidate.changes if not re.search("solver.* exemplar|for the solver$", each))
    return [*kept, f"{chosen.name} for the solver"]


def _candidate(
    config: CompileConfig, base: Strategy, first: Sequence[Demo], others: Sequence[Sequence[Demo]]
) -> Strategy:
    """`base` with the set `first` for its solver, and `others` for its layers."""
    program = base.changed(**{"style": rereading.STYLE} if _rereads(base) else {})
    program.solver.demos = [dspy.Example(**each) for each in first]
    if rereader := program.roles().get(rereading.ROLE):
        rereader.signature, rereader.lm = program.solver.signature, rereader.lm or program.solver.lm
        # Rereading changes an answer enough for the solver's own exemplars to serve once more.
        sets = [*others, *rereading.sets_of(first)][: program.depth]
        rereader.demos = [dspy.Example(**each) for chosen in sets for each in chosen]
    is_scorer_fitted = scorer.NAME in config.optimizers or (AUTO in config.optimizers and can_vary(base))
    return scorer.weighed(program) if is_scorer_fitted else program


def _rereads(program: Strategy) -> bool:
    """Whether this optimizer gives `program` other layers."""
    return isinstance(program, MAPS) and program.depth > 0


def can_vary(program: Strategy) -> bool:
    """`auto` would put the scorer in place of the program's gate, and a checker knows more than that does."""
    is_checked = program.uses_oracle or isinstance(program.gate, Reward)
    return _rereads(program) and program.task.is_math and not is_checked


def _solver_trials(stage: Stage | StageForecast, program: Strategy) -> int:
    """The last trial is kept for the layers."""
    return stage.candidates - (program.depth > 0) if stage.config.tune_solver else 0


def _written(stage: Stage | StageForecast, train: Sequence[Problem]) -> list[ExemplarSet]:
    return written_sets(stage.student, train if stage.config.max_exemplars else ())


def _harvester(stage: Stage | StageForecast, program: Strategy, train: Sequence[Problem]) -> Strategy | None:
    """What solves the training problems for more sets: a teacher; or the model, if too few are written."""
    config = stage.config
    wanted = max(_solver_trials(stage, program), program.depth * _rereads(program) + config.tune_solver)
    if not (config.max_exemplars and wanted and len(train) >= rereading.SET_SIZE):
        return None
    if config.teacher is not None:
        return taught(program.at_depth(0), config.teacher, {SOLVER})
    return program.at_depth(0) if len(_written(stage, train)) < wanted else None


def _estimate(stage: StageForecast) -> Estimate:
    base, (train, validation, _) = stage.largest, stage.splits
    sets = [each.exemplars for each in _written(stage, train)]
    paid = Estimate()
    if harvester := _harvester(stage, base, train):
        paid = estimate_pass(harvester, train).scaled(0, 1)
        longest_exemplar = {"question": "?", "solution": "word " * (LONGEST_EXEMPLAR // 5), "answer": "0"}
        sets.append([longest_exemplar] * rereading.SET_SIZE)
    longest = max(sets, key=lambda each: len(str(each)), default=[])
    first = max(longest, base.solver.demos, key=lambda each: len(str(each)))
    dearest = _candidate(stage.config, base, first, [longest] * base.depth)
    stage.bases.append(dearest)
    trials = _solver_trials(stage, base)
    paid += estimate_pass(dearest.at_depth(0), validation).scaled(0, trials, min(trials, len(sets)) * RACED_SHARE)
    return paid + estimate_pass(dearest, validation).scaled(0, base.depth > 0, base.depth > 0)


def _require_worked_solver(program: Strategy) -> None:
    if isinstance(program, Pipeline) or not program.task.is_math:
        raise InputError("The variety optimizer is for one strategy on the built-in math task. Use reflection.")
    if program.solver.signature.fields.keys() != Solve.fields.keys():
        raise InputError(
            f"The variety optimizer chooses worked solutions as exemplars, and this {program.name} program writes "
            "none. Use maps or cot on problems with final answers, or another optimizer."
        )


SEARCH = Search(NAME, _run, _estimate, _require_worked_solver)
