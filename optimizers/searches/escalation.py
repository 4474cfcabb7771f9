"""The `escalation` optimizer: which model each layer runs on.

Every model answers alone first, which shows what it costs. A plan then starts on cheaper models, and turns to a dearer
one where they leave doubt.
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

import dspy

from ...data.problems import Problem
from ...evaluation.estimates.dry_run import Estimate, estimate_pass
from ...evaluation.records import Record
from ...modules.attempts import Attempt
from ...modules.gates.basic import Agreement
from ...modules.gates.scorer import Scorer
from ...modules.layering import SAMPLES, place_of
from ...modules.replay.answering import recording_of
from ...modules.strategies.self_consistency import SelfConsistency
from ...modules.strategy import Strategy
from ...runtime.errors import InputError
from ...runtime.lm.model_spec import LayerModel, ModelSpec
from ...runtime.replay import is_replay
from ..controls import voting_for
from ..costs import Cost
from ..estimates import estimate_control, worst_of
from ..ranking import Scored, pareto_front
from ..replays import deepest_recorded
from ..stage import Search, Stage, StageForecast
from .stopping import unstopped

NAME = "escalation"
# In a vote, a dearer model is asked unless this many cheaper attempts all agree.
_PANELS = (2, 3)
# Plans share their first attempts, and differ on the problems that reach a layer. A dry run counts this much.
_NEW_IN_A_PLAN = 0.4

# Each place's model, as its rank from the cheapest.
Plan = Mapping[str, int]


def _run(stage: Stage) -> None:
    base = _base(stage)
    models = _models(base, stage.config.layer_lms)
    alone = [(lm, _alone(stage, base, lm)) for lm in models]
    cost = Cost(stage.config.cost.unit, is_default=True).among(models)
    alone.sort(key=lambda pair: cost.of(pair[1].result.records) if pair[1].result.usage.calls else 0)
    stage.report.dearest = alone[-1][1]
    stage.report.notes.append(f"The dearest model is {alone[-1][0].model}.")
    if cost.unit != "usd":
        stage.report.notes.append(f"Models were ranked by {cost.unit}. To rank them by dollars, give each a --price.")
    search = _search_votes if isinstance(base, SelfConsistency) else _search_layers
    search(stage, base, [lm for lm, _ in alone])


def _base(stage: Stage) -> Strategy:
    return unstopped(stage.program) if isinstance(stage.program, SelfConsistency) else stage.program


def _changes(stage: Stage, change: str) -> list[str]:
    """Those of the base, unless it is a trial of the stopping optimizer, whose rule a vote drops."""
    earlier = stage.base.candidate.changes
    is_dropped = stage.base.candidate.optimizer == "stopping" and isinstance(stage.program, SelfConsistency)
    return [*(earlier[:-1] if is_dropped else earlier), change]


def _models(program: Strategy, others: Sequence[dspy.BaseLM]) -> list[dspy.BaseLM]:
    """The different ones among `others` and those that a program, which may have been compiled before, solves with."""
    layers = [each.opened() for each in program.layer_models().values()]
    lms = [program.active_lm(), *layers, *([program.require_main_lm()] if layers else []), *others]
    specs = [ModelSpec.of(lm) for lm in lms]
    return [lm for place, lm in enumerate(lms) if specs[place] not in specs[:place]]


def _bound(program: Strategy, models: Mapping[str, dspy.BaseLM], **settings: object) -> Strategy:
    bound = program.changed(**settings)
    bound.bind_layers({place: LayerModel.of(lm) for place, lm in models.items()})
    return bound


def _alone(stage: Stage, base: Strategy, lm: dspy.BaseLM) -> Scored:
    """It is never raced, since it may be the control."""
    program = _bound(base, {place_of(0): lm}, depth=0)
    result = stage.runner.run(program, stage.selector.race.problems, f"{_short(lm)} alone")
    return stage.keep(program, _changes(stage, f"{_short(lm)} alone"), result)


def _short(lm: dspy.BaseLM) -> str:
    return PurePath(lm.model).stem if is_replay(lm.model) else str(lm.model)


def _panels(models: Sequence[dspy.BaseLM], depth: int) -> Iterator[tuple[int, ...]]:
    """The models of each vote in turn, by rank: a panel, and then a model that is dearer than all of it."""
    for size in (size for size in _PANELS if size <= depth):
        for panel in itertools.combinations_with_replacement(range(len(models) - 1), size):
            recordings = {rank: recording_of(models[rank]) for rank in panel}
            if all(each is None or each.fewest >= panel.count(rank) for rank, each in recordings.items()):
                yield from ((*panel, last) for last in range(panel[-1] + 1, len(models)))


def _search_votes(stage: Stage, base: Strategy, models: Sequence[dspy.BaseLM]) -> None:
    """Samples are independent, so one pass of each model holds every plan. Only the best for their cost are trials."""
    stage.report.is_exhaustive = True
    plans = list(_panels(models, max(stage.depths)))
    if not plans:
        stage.report.notes.append("A vote needs another model, and a depth of 2 or more, to turn to a dearer one.")
        return
    passes = []
    for rank, lm in enumerate(models):
        program = _bound(base, {place_of(0): lm}, depth=max(max(plan.count(rank) for plan in plans) - 1, 0))
        passes.append(stage.runner.run(program, stage.selector.race.problems, f"Sampling {_short(lm)}"))
    drawn = [{id(record.problem): record.attempts for record in each.records} for each in passes]

    def scored(plan: tuple[int, ...]) -> Scored:
        places = {place_of(layer): models[rank] for layer, rank in enumerate(plan)}
        program = _bound(base, places, depth=len(plan) - 1, stop={"lead": len(plan) - 1})

        def attempts_of(record: Record) -> list[Attempt]:
            """Empty if a model that it would ask had failed."""
            turns = [drawn[rank][id(record.problem)][plan[:at].count(rank) :][:1] for at, rank in enumerate(plan)]
            made = [turn[0] for turn in itertools.takewhile(bool, turns)]
            # With one more to hand, a run that would go on does.
            attempts = program.cut_short([*made, *made[:1]])
            return attempts if len(attempts) <= len(made) else []

        return Scored(program, stage.runner.read_off(program, passes[plan[0]], attempts_of))

    entries = {scored(plan): plan for plan in plans}
    front = pareto_front([each for each in entries if stage.config.cost.allows(each.result.records)], stage.config.cost)
    for entry in front[-stage.candidates :]:
        *panel, last = (_short(models[rank]) for rank in entries[entry])
        change = f"{', '.join(panel[:-1])} and {panel[-1]}, then {last} if they differ"
        stage.keep(entry.program, _changes(stage, change), entry.result)
    stage.report.notes.append(f"It scored {len(plans)} orders of the models, and entered the best for their cost.")


def _plans(base: Strategy, models: Sequence[dspy.BaseLM]) -> Iterator[Plan]:
    """The likeliest first: the dearest model for the layers, behind the cheapest ones."""
    draws_samples, ranks = isinstance(base.gate, Agreement | Scorer) and base.gate.samples, range(len(models))
    reflects = base.own_roles().keys() != {"solver"}
    able = [rank for rank in ranks if not (reflects and is_replay(models[rank].model))]
    for last in reversed(able):
        for first in range(last):
            yield {place_of(0): first, place_of(1): last}
            for between in range(first + 1, last):
                if draws_samples:
                    yield {place_of(0): first, SAMPLES: between, place_of(1): last}
                if base.depth > 1 and between in able:
                    yield {place_of(0): first, place_of(1): between, place_of(2): last}
    yield from ({place_of(0): rank} for rank in able if models[rank] is not base.active_lm())
    for first in reversed(ranks):  # A dearer model's attempt may need only a cheap second look.
        yield from ({place_of(0): first, place_of(1): last} for last in able if last < first)


def _search_layers(stage: Stage, base: Strategy, models: Sequence[dspy.BaseLM]) -> None:
    """A layer may see the attempts before it, so each plan is run. Those that start alike share their first calls."""
    plans = list(_plans(base, models))
    stage.report.is_exhaustive = len(plans) <= stage.candidates
    for plan in plans[: stage.candidates]:
        deepest = (deepest_recorded(_bound(base, {place_of(0): models[rank]})) for rank in plan.values())
        depth = min(max(stage.depths), *deepest)
        if depth:
            program = _bound(base, {place: models[rank] for place, rank in plan.items()}, depth=depth)
            change = ", ".join(f"{_described(place)} on {_short(models[rank])}" for place, rank in plan.items())
            stage.enter(program, _changes(stage, change), range(1, depth + 1), rival=stage.selector.leader())


def _described(place: str) -> str:
    names = {place_of(0): "the first attempt", SAMPLES: "the gate's samples"}
    return names.get(place) or f"layers from {place.removeprefix('layer')}"


def _on_each(program: Strategy, lms: Sequence[dspy.BaseLM], problems: Sequence[Problem], depth: int) -> list[Estimate]:
    """A pass of `program` on each model alone. A replay is left to the calls that it can answer."""
    passes = []
    for lm in _models(program, lms):
        alone = _bound(unstopped(program), {place_of(0): lm}, depth=depth)
        can_layer = not is_replay(lm.model) or program.own_roles().keys() == {"solver"}
        passes.append(estimate_pass(alone.at_depth(min(depth, deepest_recorded(alone)) if can_layer else 0), problems))
    return passes


def estimate_any(program: Strategy, lms: Sequence[dspy.BaseLM], problems: Sequence[Problem]) -> Estimate:
    """The most that one pass may use, whichever of these other models its layers get."""
    return worst_of(_on_each(program, lms, problems, program.depth) if lms else [estimate_pass(program, problems)])


def estimate_test(program: Strategy, lms: Sequence[dspy.BaseLM], problems: Sequence[Problem]) -> Estimate:
    """The tests of the dearest model alone, and of a program whose layers may all be on the dearest."""
    return worst_of(_on_each(program, lms, problems, 0)) + estimate_any(program, lms, problems)


def estimate_voting(program: Strategy, lms: Sequence[dspy.BaseLM], problems: Sequence[Problem], cost: Cost) -> Estimate:
    """The control may vote on the cheapest model, many times over, to match a program that runs on the dearest."""
    like = worst_of(_on_each(program, lms, problems, program.depth))
    controls = (voting_for(_bound(program, {place_of(0): lm})) for lm in _models(program, lms))
    return worst_of([estimate_control(control, like, problems, cost) for control in controls])


def _estimate(stage: StageForecast) -> Estimate:
    program, lms, (train, validation, _) = stage.largest, stage.config.layer_lms, stage.splits
    firsts = sum(_on_each(stage.student, lms, validation, 0)[1:], Estimate())
    if isinstance(program, SelfConsistency):
        deepest = min(max(_PANELS) - 1, program.depth)
        return replace(sum(_on_each(program, lms, validation, deepest)[1:], Estimate()), low=firsts.low)
    plans = min(len(list(_plans(program, _models(program, lms)))), stage.candidates)
    # The training pass of a stopping rule may then run on any of the models too.
    later = worst_of(_on_each(program, lms, train, program.depth))
    planned = worst_of(_on_each(program, lms, validation, program.depth)).scaled(0, plans, plans * _NEW_IN_A_PLAN)
    return firsts + planned + later


def _require_layers(program: Strategy) -> None:
    if not (program.can_stop and program.depth):
        raise InputError(
            f"--layer-lm (layer_lms=) names models for a program's layers, and this {program.name} program has none "
            "that can change model. Use self-consistency, resample or maps at depth 1 or more."
        )


SEARCH = Search(NAME, _run, _estimate, _require_layers)
