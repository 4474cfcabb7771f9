"""What the same cost buys without reflection."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

from ..data.problems import Problem
from ..evaluation.records import Evaluation, Record
from ..evaluation.runner import Runner
from ..modules.gates.reward import Reward
from ..modules.pipeline import Pipeline
from ..modules.strategies.prover import Prover
from ..modules.strategies.resample import Resample
from ..modules.strategies.self_consistency import SelfConsistency
from ..modules.strategy import Strategy
from ..runtime import progress
from .costs import Cost
from .ranking import Scored, best_of
from .replays import deepest_recorded

Plain = TypeVar("Plain", Resample, SelfConsistency)

# Where the gate passes nearly everything, no depth may reach the cost.
DEEPEST = 32
# What a compile calls its control.
VOTING, RESAMPLING = "plain voting", "resampling"


def resampling_for(program: Strategy) -> Strategy:
    """Retries under `program`'s own gate. A program with none is held against a vote."""
    if isinstance(program, Pipeline):
        return program.with_parts(resampling_for)
    if isinstance(program, Prover):
        return program.changed(depth=0, retry="resample")
    control = _solving_like(Resample(0, program.gate or "none", **program.task_options()), program)
    for role in program.gate.roles() if program.gate else ():
        control.roles()[role].lm = program.roles()[role].lm
    return control


def voting_for(program: Strategy) -> Strategy:
    """A compile's control: a plain vote. A vote would ignore a checker, so a program with one gets resampling."""
    if isinstance(program, Pipeline):
        return program.with_parts(voting_for)
    if has_checker(program):
        return resampling_for(program)
    return _solving_like(SelfConsistency(0, **program.task_options()), program)


def variants_of(control: Strategy) -> list[Strategy]:
    """`control`, and under a checker also its zero-shot form, which `dspy.BestOfN` would be.

    Each sample pays for the solver's exemplars. Without them the same cost buys more samples, and any one may pass.
    """
    bare = _zero_shot(control)
    return [control, bare] if exemplars_in(bare) < exemplars_in(control) else [control]


def _zero_shot(control: Strategy) -> Strategy:
    if isinstance(control, Pipeline):
        return control.with_parts(_zero_shot)
    return without_exemplars(control, control.own_roles()) if has_checker(control) else control


def without_exemplars(program: Strategy, roles: Iterable[str]) -> Strategy:
    bare = program.changed()
    for role in roles:
        bare.roles()[role].demos = []
    return bare


def exemplars_in(program: Strategy) -> int:
    return sum(len(program.exemplars(role)) for role in program.own_roles())


def has_checker(program: Strategy) -> bool:
    parts = program.parts.values() if isinstance(program, Pipeline) else [program]
    return any(isinstance(part.gate, Reward) for part in parts)


def is_plain(program: Strategy) -> bool:
    """Whether `program` is its own control."""
    if isinstance(program, Pipeline):
        return all(is_plain(program.parts[path]) for path in program.layered)
    return type(program) in (Resample, SelfConsistency) or (isinstance(program, Prover) and program.retry == "resample")


def _solving_like(control: Plain, program: Strategy) -> Plain:
    """On the same model, and with the same prompt if that asks for a worked solution."""
    if program.solver.signature.fields.keys() == control.solver.signature.fields.keys():
        control.solver.signature, control.solver.demos = program.solver.signature, list(program.solver.demos)
    elif not program.solver.demos:
        control.solver.demos = []
    control.settings.update(recalculate=program.settings.values.get("recalculate", False), direct=program.is_direct)
    first = program.at_depth(0).layer_models() if program.binding.layers else {}
    control.solver.lm, control.binding = program.solver.lm, replace(program.binding, roles={}, layers=first)
    return control


class CostMatchedBaseline:
    """The best that a control does at a given cost, in any of its `variants_of`."""

    def __init__(self, control: Strategy, problems: Sequence[Problem], runner: Runner, cost: Cost) -> None:
        self._cost = cost
        self._variants = [_ControlByDepth(each, problems, runner, cost) for each in variants_of(control)]

    def nearest(self, target: float, label: str) -> Scored:
        """With no `target`, it is the first attempt of the control as it was given."""
        found = [each.nearest(target, label) for each in (self._variants if target else self._variants[:1])]
        return best_of([each for each in found if self._cost.allows(each.result.records)] or found, self._cost)


class _ControlByDepth:
    """A control at depth 0, 1, 2 and so on, each run only when the one before it proves too cheap."""

    def __init__(self, control: Strategy, problems: Sequence[Problem], runner: Runner, cost: Cost) -> None:
        self._control, self._problems, self._cost = control, problems, cost
        self._runner = replace(runner, model_is_proven=True)
        self._by_depth: list[Scored] = []

    def nearest(self, target: float, label: str) -> Scored:
        """The depth whose cost per question is nearest to `target`, within the ceiling if any is; 0 for no target.

        A control must be able to gain. So it retries at least once, and a vote has three voters: two can only tie.
        """
        least = 0 if not target else 1 if self._control.checks_attempts else 2
        with progress.spinner(label):
            while self._can_deepen() and (len(self._by_depth) <= least or self._falls_short_of(target)):
                self._deepen()
        entries = self._by_depth[least:] or self._by_depth[-1:]
        allowed = [entry for entry in entries if self._cost.allows(entry.result.records)] or entries[:1]
        return min(allowed, key=lambda entry: abs(self._cost_of(entry) - target))

    def _falls_short_of(self, target: float) -> bool:
        """On a free model no depth would reach a cost in dollars, so none is sought."""
        return 0 < self._cost_of(self._by_depth[-1]) < target

    def _cost_of(self, entry: Scored) -> float:
        return self._cost.of(entry.result.records)

    def _can_deepen(self) -> bool:
        if self._by_depth and len(self._by_depth) > deepest_recorded(self._control):
            return False
        if len(self._by_depth) < 2:
            return True
        *_, before, last = self._by_depth
        if not self._control.nests:  # Its records do not show which problems are still open.
            return len(self._by_depth) < 3 or (len(self._by_depth) <= DEEPEST and _calls(last) > _calls(before))
        return len(self._by_depth) <= DEEPEST and any(map(_is_open, last.result.records))

    def _deepen(self) -> None:
        program = self._control.at_depth(len(self._by_depth))
        self._by_depth.append(Scored(program, self._run(program)))

    def _run(self, program: Strategy) -> Evaluation:
        if len(self._by_depth) < 2 or not program.nests:  # Depth 0 asks no gate.
            return self._runner.run(program, self._problems)
        before = self._by_depth[-1].result
        again = self._runner.run(program, [record.problem for record in before.records if _is_open(record)])
        deeper = iter(again.records)
        return replace(before, records=[next(deeper) if _is_open(record) else record for record in before.records])


def _calls(entry: Scored) -> int:
    return entry.result.usage.calls


def _is_open(record: Record) -> bool:
    decision = record.attempts[-1].gate if record.attempts else None
    return decision is not None and not decision.passed
