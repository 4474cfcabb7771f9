"""The `stopping` optimizer: fit rules that end the layers early on the training problems, and score them on validation.

One deep pass holds what every such rule would have done, so no candidate makes a call of its own.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

from ...evaluation.estimates.dry_run import Estimate, estimate_pass
from ...evaluation.records import Evaluation
from ...modules.gates.stopping import StoppingRule
from ...modules.strategies.self_consistency import SelfConsistency
from ...modules.strategy import Strategy
from ...runtime.errors import InputError
from ...runtime.replay import is_replay
from ..config import CompileConfig
from ..ranking import Merit, Scored, cheapest_within
from ..selector import Trial
from ..stage import Search, Stage, StageForecast
from .stopping_fitting import Cases, Samples, Votes, fitted_rules

NAME = "stopping"
# A vote's rule is scored at this many thresholds, and the best few are entered as trials.
THRESHOLDS, _MOST_TRIALS = 48, 6


def can_tune(program: Strategy) -> bool:
    return program.can_stop and program.depth > 0


def unstopped(program: Strategy) -> Strategy:
    """`program` with nothing but its gate and its depth to end it."""
    return program.changed(stop=None, **({"early_stop": False} if isinstance(program, SelfConsistency) else {}))


def _stops_early(program: Strategy) -> bool:
    return any(program.settings.values.get(name) for name in ("stop", "early_stop"))


def _run(stage: Stage) -> None:
    stage.report.is_exhaustive = True
    base, left = stage.base, stage.candidates
    if _stops_early(stage.program):
        changes = [*base.candidate.changes, "no early stop"]
        base, left = stage.enter(unstopped(stage.program), changes, range(stage.program.depth + 1)), left - 1
    deep = max(base.by_depth.values(), key=lambda entry: (entry.is_whole, entry.program.depth))
    if not (deep.is_whole and deep.program.depth):
        stage.report.notes.append("No program with layers ran on every validation problem, so no rule was fitted.")
        return
    program, depths = deep.program, [each for each in base.by_depth.values() if each.is_whole]
    # Programs that mix models have one order of attempts, and are to be compared like for like.
    merit_of = None if stage.config.layer_lms else _averaging(stage, deep)
    candidates: dict[str, dict[str, Any]] = {}
    if isinstance(program, SelfConsistency) and left > 0:
        candidates["early_stop"] = {"early_stop": True}
    count = min(left - len(candidates), _MOST_TRIALS)
    rules = _fitted(stage, program, THRESHOLDS if merit_of else count) if count > 0 else []
    if merit_of and rules:
        merits = [merit_of(program.changed(stop=rule.as_data())) for rule in rules]
        others = [merit_of(each.program) for each in depths]
        rules = [rules[place] for place in _shortlist(merits, others, count, stage.config)]
    for number, rule in enumerate(rules, start=1):
        candidates[f"fitted stopping rule {number} of {len(rules)}"] = {"stop": rule.as_data()}
    entries = [_enter(stage, base, deep, change, settings) for change, settings in candidates.items()]
    if merit_of:
        stage.selector.averaged |= {entry: merit_of(entry.program) for entry in depths + entries}


def _fitted(stage: Stage, program: Strategy, count: int) -> list[StoppingRule]:
    training = stage.runner.run(program, stage.train, "Fitting the stopping rule")
    if samples := _samples(stage, program, training):
        cases = Votes(samples.resampled(stage.config.seed, _fixed(program))).cases(len(samples.answers))
    else:
        cases = Cases.of([record for record in training.records if record.attempts], program.depth)
    return fitted_rules(cases, count, _reply_share(stage.config.cost.unit, training))


def _shortlist(merits: Sequence[Merit], others: Sequence[Merit], count: int, config: CompileConfig) -> list[int]:
    """The places of the rules that become trials: the one that would win, the best, and others across the range."""
    ceiling = config.cost.ceiling or math.inf
    places = [place for place, merit in enumerate(merits) if merit.cost <= ceiling] or [0]
    pool = [*(merits[place] for place in places), *(merit for merit in others if merit.cost <= ceiling)]
    chosen = [places[at] for points in (config.within or 0, 0) if (at := cheapest_within(pool, points)) < len(places)]
    spread = places[:: -max(len(places) // max(count - 2, 1), 1)]
    return sorted(list(dict.fromkeys(chosen + spread))[:count])


def _enter(stage: Stage, base: Trial, deep: Scored, change: str, settings: dict[str, Any]) -> Scored:
    program = deep.program.changed(**settings)
    result = stage.runner.read_off(program, deep.result, lambda record: program.cut_short(record.attempts))
    return stage.keep(program, [*(each for each in base.candidate.changes if each != "no early stop"), change], result)


def _averaging(stage: Stage, deep: Scored) -> Callable[[Strategy], Merit] | None:
    """What gives a vote's merit over many draws of the validation samples, if their order does not matter.

    In one draw, a shallow vote may well tie with the best by luck, and would win as the cheaper.
    """
    samples = _samples(stage, deep.program, deep.result)
    if samples is None:
        return None
    votes = Votes(samples.resampled(stage.config.seed, _fixed(deep.program)))
    answered = len(samples.answers) / deep.result.n  # An error is a miss, as it is in any other candidate's score.

    def merit_of(program: Strategy) -> Merit:
        settings = program.settings.values
        rule = settings["stop"] and StoppingRule.model_validate(settings["stop"])
        merit = votes.merit(program.depth, rule, settings["early_stop"])
        return merit._replace(score=merit.score * answered)

    return merit_of


def _samples(stage: Stage, program: Strategy, result: Evaluation) -> Samples | None:
    """The attempts of a vote, if each is graded and they could as well have come in another order."""
    if not isinstance(program, SelfConsistency) or program.settings.values["recalculate"] or program.binding.layers:
        return None
    records = [record for record in result.records if record.attempts]
    if not records or any(len(record.marks) != program.depth + 1 for record in records):
        return None
    samples = Samples.of(records, stage.config.cost.unit)
    return samples if samples.are_in_no_order(_fixed(program)) else None


def _fixed(program: Strategy) -> int:
    """How many attempts keep their place. A model's first one is greedy, and so is unlike its samples."""
    return 0 if is_replay(program.active_lm().model) else 1


def _reply_share(unit: str, result: Evaluation) -> float:
    if unit in ("calls", "completion_tokens"):
        return float(unit == "completion_tokens")
    return result.usage.completion_tokens / max(result.usage.tokens, 1)


def _estimate(stage: StageForecast) -> Estimate:
    """An earlier search may have made the same pass over the training problems."""
    again = stage.splits.validation if _stops_early(stage.student) else []
    return estimate_pass(unstopped(stage.largest), [*stage.splits.train, *again]).scaled(0, 1)


def _require_layers(program: Strategy) -> None:
    if not can_tune(program):
        raise InputError(
            f"The stopping optimizer ends a vote or a gate's layers early, and this {program.name} program has none "
            "that it can end. Use self-consistency, resample or maps at depth 1 or more."
        )


SEARCH = Search(NAME, _run, _estimate, _require_layers)
