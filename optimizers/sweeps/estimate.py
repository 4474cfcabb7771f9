"""What a sweep would pay for, part by part."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ...evaluation.estimates.dry_run import Estimate, estimate_pass
from ...evaluation.inspection import models_of
from ...modules.strategy import Strategy
from ..controls import resampling_for, voting_for
from ..estimates import beyond, dearness, estimate_control, estimate_judge, estimate_opening
from ..racing import checkpoints
from ..study.naming import identity_of
from .grid import Setting
from .running import Sweeper

_MOST_REHEARSALS = 24


def estimate_sweep(sweeper: Sweeper) -> dict[str, Estimate]:
    problems, settings, cost = sweeper.race.problems, sweeper.grid.settings, sweeper.plan.cost
    kinds: dict[object, list[Setting]] = defaultdict(list)
    for setting in settings:
        program = setting.program
        kind = (
            program.name,
            program.gate and program.gate.name,
            *((lm.model, getattr(lm, "price", None)) for lm in models_of(program)),
        )
        kinds[kind if len(settings) > _MOST_REHEARSALS else setting].append(setting)

    passes: list[Estimate] = []
    controls: dict[str, Estimate] = {}
    for alike in kinds.values():  # A kind's first and last have the lists' first and last values.
        ends = [each.program.at_depth(sweeper.depths_of(each)[-1]) for each in dict.fromkeys([alike[0], alike[-1]])]
        estimates = [estimate_pass(program, problems) for program in ends]
        dearest = max(estimates, key=dearness)
        passes += [replace(dearest, low=estimates[0].low)] * len(alike)
        if sweeper.has_control(alike[0]) and ends[0].depth:
            control = estimate_control(resampling_for(ends[estimates.index(dearest)]), dearest, problems, cost)
            for name in (identity_of(resampling_for(each.program)) for each in alike):
                controls[name] = max(control, controls.get(name, control), key=dearness)

    def at_most(estimates: Iterable[Estimate]) -> Estimate:
        return sum(sorted(estimates, key=dearness)[-sweeper.trials :], Estimate()).scaled(0, 1, 1)

    # The first setting runs in full. Of the rest, only first attempts on another solver are sure to be new.
    solvers = {_solver_of(alike[0].program): alike[0].program.at_depth(0) for alike in kinds.values()}
    least = next(checkpoints(len(problems))) / len(problems) if sweeper.plan.race else 1
    others = list(solvers.values())[1:] if sweeper.trials == len(settings) else []
    low = sum((estimate_pass(program, problems).scaled(least, 0) for program in others), passes[0]).low
    repeats = max(min(sweeper.trials, len(settings)) - len(solvers), 0)  # Of a solver whose calls are stored by then.
    shared = estimate_opening(settings[0].program, problems).scaled(0, 0, repeats)
    parts = {"settings": replace(beyond(at_most(passes), shared), low=low)}
    verdicts = sweeper.trials * max(len(sweeper.depths_of(each)) for each in settings) * len(problems)
    if controls:
        parts["controls"] = at_most(controls.values())
        verdicts += parts["controls"].high.calls
    return parts | estimate_judge(sweeper.plan.runner.metric, settings[0].program, problems, len(problems), verdicts)


def _solver_of(program: Strategy) -> str:
    return identity_of(resampling_for(program) if program.writes_proofs else voting_for(program))
