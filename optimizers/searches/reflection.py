"""Our own search over harvested exemplars, which changes one thing at a time so that a trial pays for little.

The solver's exemplars are judged on first attempts: one call for each problem. The other roles' are then judged with
the solver fixed, so the ledger already has every first attempt, and only problems that reach reflection are paid for.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ...evaluation.estimates.dry_run import Estimate, estimate_pass, extreme
from ...modules.pipeline import Pipeline
from ...modules.strategy import Strategy
from ...runtime import progress
from ...runtime.local.catalog import is_local
from ...signatures.exemplars import SOLVE
from ..config import CompileConfig
from ..controls import without_exemplars
from ..estimates import RACED_SHARE, beyond, estimate_opening
from ..exemplars.effect_sampler import EffectSampler
from ..exemplars.harvest import SOLVER, Harvest, Pools, harvest, is_solver, solvers_of, taught
from ..exemplars.space import ExemplarSpace
from ..selector import Trial
from ..stage import Search, Stage, StageForecast

NAME = "reflection"
# A zero-shot solver takes one trial, and another if it wins. That must leave one for the harvest.
_FEWEST_FOR_ZERO_SHOT = 3


def _run(stage: Stage) -> None:
    last = len(stage.selector.trials) + stage.candidates
    if roles := _roles_to_try_zero_shot(stage, stage.program):
        base = _after_zero_shot(stage, roles)
        stage = replace(stage, base=base, candidates=last - len(stage.selector.trials))
    found, base = _harvest(stage), stage.base
    stage.report.harvest = found.figures()
    if isinstance(stage.program, Pipeline):  # Its metric scores the whole, and cannot tell what one layer did.
        del stage.report.harvest["fixed"], stage.report.harvest["kept"]
    solvers = {role: pool for role, pool in found.pools.items() if pool and is_solver(role)}
    others = {role: pool for role, pool in found.pools.items() if pool and role not in solvers and _layers(stage, base)}
    share = _share_of_solver(stage.candidates, stage.program.depth > 0, bool(others))
    if solvers and share:
        depths = stage.depths if share == stage.candidates else [0]
        search_exemplars(replace(stage, candidates=share, depths=depths), SOLVER, solvers, depths)
        if share < stage.candidates:
            base = _deepened(stage)
    if others and (layers := _layers(stage, base)):
        rest = replace(stage, base=base, candidates=last - len(stage.selector.trials), depths=layers)
        search_exemplars(rest, NAME, others)


def search_exemplars(stage: Stage, kind: str, pools: Pools, rivals: Sequence[int] | None = None) -> None:
    """Search how many exemplars each role takes from its pool, and which."""
    space = ExemplarSpace(stage.program, pools, stage.config.max_exemplars)
    identity = [space.pools, space.max_exemplars]
    stage.sample(f"{kind} exemplars", space, partial(EffectSampler, space), identity, rivals)


def _roles_to_try_zero_shot(stage: Stage | StageForecast, program: Strategy) -> list[str]:
    """The built-in exemplars are terse, to suit a small model. A larger one may do better with none."""
    config = stage.config
    if not (config.tune_solver and config.max_exemplars) or stage.candidates < _FEWEST_FOR_ZERO_SHOT:
        return []
    if is_local(program.active_lm().model):
        return []
    return [role for role in solvers_of(program) if list(map(dict, program.exemplars(role))) == list(SOLVE)]


def _after_zero_shot(stage: Stage, roles: Sequence[str]) -> Trial:
    """The better of the base and its zero-shot form. It goes first, since harvested solutions mimic exemplars."""
    changes = [*stage.base.candidate.changes, "the solver's default exemplars dropped"]
    trial = stage.enter(without_exemplars(stage.program, roles), changes, [0], stage.selector.leader([0]))
    if stage.program.depth:
        return _deepened(stage)
    return trial if trial.best is stage.selector.leader() else stage.base


def _share_of_solver(trials: int, has_layers: bool, has_other_pools: bool) -> int:
    """How many of `trials` try the solver's exemplars. One more goes to running their winner at full depth."""
    if has_other_pools:
        return (trials - 1) // 2
    return trials - 1 if has_layers and trials > 1 else trials


def _layers(stage: Stage, base: Trial) -> list[int]:
    """A depth that the ceiling rules out now will hardly fit with more exemplars."""
    return [depth for depth, entry in base.by_depth.items() if depth and stage.config.cost.allows(entry.result.records)]


def _deepened(stage: Stage) -> Trial:
    """The solver with the best first attempts, at every depth; or the stage's base, if that is as good."""
    selector, first = stage.selector, stage.selector.leader([0])
    at_full_depth = [trial.candidate.program for trial in selector.trials if len(trial.by_depth) > 1]
    if first is None or selector.trial_of(first).candidate.program in at_full_depth:
        return stage.base
    label = f"Trial {len(selector.trials)}: the best solver, at full depth"
    deepened = selector.enter(replace(selector.trial_of(first).candidate, optimizer=NAME), stage.depths, label)
    leader = selector.leader()
    return stage.base if leader is not None and selector.trial_of(leader) is stage.base else deepened


def _reflects(program: Strategy) -> bool:
    return program.depth > 0 and not all(map(is_solver, program.roles()))


def _harvesters(config: CompileConfig, program: Strategy) -> dict[str, Strategy]:
    """The passes over the training problems, by label. A later one's exemplars for the solver replace an earlier's.

    A teacher reflects on the student's own first attempts: it would make too few mistakes of its own to learn from.
    """
    if not config.candidates or not config.max_exemplars or not (_reflects(program) or config.tune_solver):
        return {}
    if config.teacher is None:
        return {"Harvesting exemplars": program if _reflects(program) else program.at_depth(0)}
    passes = {}
    if _reflects(program):
        reflecting = program.own_roles().keys() - solvers_of(program)
        passes["Harvesting the teacher's reflections"] = taught(program, config.teacher, reflecting)
    if config.tune_solver:
        passes["Harvesting the teacher's solutions"] = taught(program.at_depth(0), config.teacher, solvers_of(program))
    return passes


def _harvest(stage: Stage) -> Harvest:
    config, program = stage.config, stage.program
    passes = _harvesters(config, program)
    if not passes:
        progress.notify("These settings leave no exemplars to search, so the training problems are not run.")
        return Harvest()
    first, *later = (
        harvest(stage.runner.run(each, stage.train, label), config.metric) for label, each in passes.items()
    )
    for solved in later:
        first.pools |= solved.pools
    if not config.tune_solver:
        first.pools = {role: pool for role, pool in first.pools.items() if not is_solver(role)}
    if _reflects(program) and program.nests and not first.fixed + first.kept:
        progress.notify(
            "No reflection ended right on the training problems, so there are no reflection exemplars to try. "
            "More training problems, or harder ones if the model solves them all, may give some."
        )
    elif not first.pools:
        progress.notify("No training problem was solved, so there are no exemplars to try.")
    return first


def _estimate(stage: StageForecast) -> Estimate:
    """A harvest may be empty, and then no trial follows it."""
    student, trials = stage.student, stage.candidates
    if not _harvesters(stage.config, student):
        return Estimate()
    # An earlier search may have put another program in the student's place.
    harvests = [_estimate_harvest(stage, each) for each in (student, *stage.bases[1:])]
    harvesting = replace(harvests[0], high=extreme(max, [each.high for each in harvests]))
    zero_shot = Estimate()
    if roles := _roles_to_try_zero_shot(stage, student):
        first_attempts = estimate_pass(without_exemplars(student, roles).at_depth(0), stage.splits.validation)
        zero_shot = first_attempts.scaled(0, 1, RACED_SHARE) + stage.whole.scaled(0, student.depth > 0, 0)
        trials -= 1
    firsts = _share_of_solver(trials, student.depth > 0, _reflects(student)) if stage.config.tune_solver else 0
    first_attempts = estimate_pass(stage.largest.at_depth(0), stage.splits.validation)
    solvers = first_attempts.scaled(0, firsts, firsts * RACED_SHARE)
    # The other trials change only the layers, so they pay once for what comes before those.
    shared = estimate_opening(stage.largest, stage.splits.validation) if _reflects(student) else Estimate()
    rest = trials - firsts
    layers = beyond(stage.whole, shared).scaled(0, rest, rest * RACED_SHARE)
    return zero_shot + harvesting + solvers + layers + shared.scaled(0, 0, firsts > 0)


def _estimate_harvest(stage: StageForecast, program: Strategy) -> Estimate:
    passes = _harvesters(stage.config, program).values()
    return sum((estimate_pass(each, stage.splits.train) for each in passes), Estimate())


SEARCH = Search(NAME, _run, _estimate)
