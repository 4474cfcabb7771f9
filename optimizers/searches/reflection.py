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
from ..estimates import RACED_SHARE, beyond, estimate_opening
from ..exemplars.effect_sampler import EffectSampler
from ..exemplars.harvest import SOLVER, Harvest, Pools, harvest, is_solver, solvers_of, taught
from ..exemplars.space import ExemplarSpace
from ..selector import Trial
from ..stage import Search, Stage, StageForecast

NAME = "reflection"


def _run(stage: Stage) -> None:
    found = _harvest(stage)
    stage.report.harvest = found.figures()
    if isinstance(stage.program, Pipeline):  # Its metric scores the whole, and cannot tell what one layer did.
        del stage.report.harvest["fixed"], stage.report.harvest["kept"]
    base, last = stage.base, len(stage.selector.trials) + stage.candidates
    solvers = {role: pool for role, pool in found.pools.items() if pool and is_solver(role)}
    others = {role: pool for role, pool in found.pools.items() if pool and role not in solvers and _layers(stage, base)}
    share = _share_of_solver(stage.candidates, stage.program.depth > 0, bool(others))
    # A single trial goes to the harvest, if there is one.
    zero_shot = _may_drop_exemplars(stage.config, stage.program) and share > bool(solvers)
    depths = stage.depths if share == stage.candidates else [0]
    if zero_shot:
        _enter_zero_shot(stage, depths)
    if solvers and share:
        search_exemplars(replace(stage, candidates=share - zero_shot, depths=depths), SOLVER, solvers, depths)
    if (solvers or zero_shot) and 0 < share < stage.candidates:
        base = _deepened(stage)
    if others and (layers := _layers(stage, base)):
        rest = replace(stage, base=base, candidates=last - len(stage.selector.trials), depths=layers)
        search_exemplars(rest, NAME, others)


def search_exemplars(stage: Stage, kind: str, pools: Pools, rivals: Sequence[int] | None = None) -> None:
    """Search how many exemplars each role takes from its pool, and which."""
    space = ExemplarSpace(stage.program, pools, stage.config.max_exemplars)
    identity = [space.pools, space.max_exemplars]
    stage.sample(f"{kind} exemplars", space, partial(EffectSampler, space), identity, rivals)


def _may_drop_exemplars(config: CompileConfig, program: Strategy) -> bool:
    """The built-in exemplars suit a small model. A larger one copies their brevity, and may do better with none."""
    if not (config.tune_solver and config.max_exemplars) or SOLVER not in program.own_roles():
        return False
    is_built_in = list(map(dict, program.exemplars(SOLVER))) == list(SOLVE)
    return is_built_in and not is_local(program.active_lm().model)


def _enter_zero_shot(stage: Stage, depths: Sequence[int]) -> None:
    program = stage.program.changed()
    program.solver.demos = []
    changes = [*stage.base.candidate.changes, "no exemplars for the solver"]
    stage.enter(program, changes, depths, stage.selector.leader(depths))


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
    if first is None or len(selector.trial_of(first).by_depth) > 1:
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
    firsts = _share_of_solver(trials, student.depth > 0, _reflects(student)) if stage.config.tune_solver else 0
    first_attempts = estimate_pass(stage.largest.at_depth(0), stage.splits.validation)
    solvers = first_attempts.scaled(0, firsts, firsts * RACED_SHARE)
    # The other trials change only the layers, so they pay once for what comes before those.
    shared = estimate_opening(stage.largest, stage.splits.validation) if _reflects(student) else Estimate()
    rest = trials - firsts
    layers = beyond(stage.whole, shared).scaled(0, rest, rest * RACED_SHARE)
    return harvesting + solvers + layers + shared.scaled(0, 0, firsts > 0)


def _estimate_harvest(stage: StageForecast, program: Strategy) -> Estimate:
    passes = _harvesters(stage.config, program).values()
    return sum((estimate_pass(each, stage.splits.train) for each in passes), Estimate())


SEARCH = Search(NAME, _run, _estimate)
