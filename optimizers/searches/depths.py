"""The `depths` optimizer: in a pipeline, lower one strategy's depth at a time, while the others keep theirs."""

from ...evaluation.estimates.dry_run import HARD_SHARE, Estimate
from ...modules.pipeline import Pipeline
from ...modules.strategy import Strategy
from ...runtime.errors import InputError
from ..stage import Search, Stage, StageForecast

NAME = "depths"


def has_depths_to_choose(program: Strategy) -> bool:
    """Every trial is scored at each depth for all parts together, which is all that one part with layers needs."""
    return isinstance(program, Pipeline) and sum(part.depth > 0 for part in program.parts.values()) > 1


def _most_trials(program: Strategy) -> int:
    return sum(part.depth for part in program.parts.values())


def _run(stage: Stage) -> None:
    """The last part goes first: the calls of the parts before it are stored, so its trials cost nothing."""
    selector, base, left = stage.selector, stage.base, stage.candidates
    stage.report.is_exhaustive = left >= _most_trials(stage.program)
    for path, part in reversed(stage.program.parts.items()):
        tried = []
        for depth in range(min(part.depth, left)):
            program = base.candidate.program.changed(**{f"{path}.depth": depth})
            changes = [*base.candidate.changes, f"{path} at depth {depth} at most"]
            tried.append(stage.enter(program, changes, rival=selector.leader()))
        left -= len(tried)
        leader = selector.leader()
        if leader is not None and selector.trial_of(leader) in tried:
            base = selector.trial_of(leader)


def _estimate(stage: StageForecast) -> Estimate:
    """A shallower part repeats stored calls, so typically little is new."""
    trials = min(stage.candidates, _most_trials(stage.student))
    return stage.whole.scaled(0, trials, trials * HARD_SHARE)


def _require_pipeline(program: Strategy) -> None:
    if not has_depths_to_choose(program):
        raise InputError(
            "The depths optimizer is for a module that holds several strategies with layers. Leave it out."
        )


SEARCH = Search(NAME, _run, _estimate, _require_pipeline)
