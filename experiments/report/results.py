"""A stored run and its children, as the programs that a report shows and the comparisons that it may draw."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ...evaluation.layers import LayerEffect, is_replayed
from ...evaluation.plots import charts
from ...evaluation.records import Evaluation
from ...evaluation.runner import recorded_depths
from ...evaluation.runs.stored import StoredRun
from ...evaluation.statistics.verdicts import ORACLE_MARK
from ...modules.strategies.registry import STRATEGIES, make_program
from ...modules.strategies.self_consistency import SelfConsistency
from ...optimizers.controls import RESAMPLING, VOTING
from ...optimizers.costs import UNITS, Cost
from ...optimizers.ranking import best_of, contenders_among, pareto_front
from ...runtime.errors import InputError

_TESTED = {"cot": "chain of thought", "untuned": "the untuned program"}


@dataclass(eq=False)
class Entry:
    """One program's result. `run` is None for a control, and for a depth that was read off deeper attempts."""

    label: str
    result: Evaluation
    run: StoredRun | None = None
    depth: int = 0
    control: "Entry | None" = None
    stopped_early: bool = False

    @property
    def name(self) -> str:
        return self.label + ORACLE_MARK if self.result.oracle else self.label

    @property
    def setting(self) -> str:
        return self.label.removesuffix(f", depth {self.depth}")

    @property
    def model(self) -> str | None:
        return self.run.params.get("swept_model") if self.run else None

    @property
    def is_vote(self) -> bool:
        return self.run is not None and self.run.params.get("strategy") == SelfConsistency.name

    @property
    def is_whole(self) -> bool:
        return not self.stopped_early and not self.result.partial

    @cached_property
    def has_attempts(self) -> bool:
        return any(record.attempts for record in self.result.records)

    @cached_property
    def is_replayed(self) -> bool:
        return is_replayed(self.result.records)

    @cached_property
    def has_marks(self) -> bool:
        return any(record.marks for record in self.result.records)

    @cached_property
    def layers(self) -> list[LayerEffect]:
        return self.result.layers

    @cached_property
    def depths(self) -> "list[Entry]":
        """Itself last, after every shallower depth that its attempts hold. A judge was not asked about those."""
        strategy = STRATEGIES.get(self.run.params.get("strategy", "")) if self.run else None
        if not (strategy and strategy.nests and self.has_marks) or self.result.grader.model:
            return [self]
        return [
            Entry(f"{self.setting}, depth {depth}", result, None, depth, stopped_early=self.stopped_early)
            for depth, result in recorded_depths(self.result, self.depth).items()
            if depth < self.depth
        ] + [self]


@dataclass
class Results:
    """What a report shows.

    Attributes:
        subject: The program that the verdict is about.
        rivals: What `subject` is held against, by their names in a sentence. The first decides the verdict.
        scored: The programs of the first table.
        by_depth: Those of the section on depth.
        candidates: Those that a choice was made among, and `controls` those that stood beside them.
        best: The candidate that won. `recommended` is the one that a sweep advised.
        prompts: The untuned program's file and the tuned one's.
        tuned_on: How many of the run's problems `subject` leaves out, because the program was tuned on them.
    """

    run: StoredRun
    kind: str
    subject: Entry
    scored: list[Entry]
    by_depth: list[Entry]
    rivals: dict[str, Entry] = field(default_factory=dict)
    candidates: list[Entry] = field(default_factory=list)
    controls: list[Entry] = field(default_factory=list)
    best: Entry | None = None
    recommended: Entry | None = None
    prompts: tuple[dict[str, Any], dict[str, Any]] | None = None
    tuned_on: int = 0

    @cached_property
    def cost(self) -> Cost:
        """In the unit that the run chose by. If it made no choice, in dollars where every call has a price."""
        unit = (self.run.parent if self.kind == "single" and self.run.parent else self.run).params.get("cost", "usd")
        dollars = [entry.result.usage.usd for entry in (self.subject, *self.candidates)]
        is_unpriced = unit == "usd" and (None in dollars or not any(dollars))
        return Cost("tokens" if is_unpriced or unit not in UNITS else unit)

    @cached_property
    def contenders(self) -> list[Entry]:
        return contenders_among(self.candidates)

    @cached_property
    def front(self) -> list[Entry]:
        return pareto_front(self.contenders, self.cost)

    def point(self, entry: Entry) -> charts.Point:
        point = charts.Point.of(entry.label, entry.result, self.cost.known(entry.result.records), entry.is_whole)
        return replace(point, is_recommended=entry is self.recommended)


def read(run: StoredRun) -> Results:
    reader = {"sweep": _sweep, "compile": _compile}.get(run.tags.get("command", ""))
    children = [child for child in run.children() if child.metrics.get("n")] if reader else []
    return reader(run, children) if reader and children else _single(run)


def _single(run: StoredRun) -> Results:
    entry = _entry(run, _label(run))
    if not entry.result.n:
        raise InputError(f"Run {run} stopped before any problem finished. Run its command again with a higher limit.")
    scored, tuned_on = [entry, *filter(None, [entry.control])], 0
    if run.command in ("evaluate", "verify") and (held_out := _held_out(run, entry.result)):
        tuned_on = entry.result.n - held_out.n
        whole = Entry(f"with the {tuned_on:,} problems that it was tuned on", entry.result, None, entry.depth)
        entry = replace(entry, result=held_out)
        scored = [entry, whole]
    results = Results(run, "single", entry, scored, entry.depths, tuned_on=tuned_on)
    _hold_against_controls(results, entry.depths[0])
    if run.command == "compile" and run.parent and run.tags.get("tested") not in (*_TESTED, "voting", "dearest"):
        siblings = run.parent.children()
        if (untuned := _untuned(siblings)) and untuned.id != run.id:
            results.prompts = _programs(untuned, run)
    return results


def _held_out(run: StoredRun, result: Evaluation) -> Evaluation | None:
    """None unless the program was tuned on some of these problems, and not on all."""
    held_out = replace(result, tuned_on=run.tuned_on()).held_out
    return held_out if held_out and held_out.n < result.n else None


def _sweep(run: StoredRun, children: list[StoredRun]) -> Results:
    entries = [_entry(child, _label(child)) for child in children]
    controls = [entry.control for entry in entries if entry.control]
    results = Results(run, "sweep", entries[-1], entries, entries, candidates=entries, controls=controls)
    results.best = best_of(results.contenders, results.cost)
    results.recommended = next((each for each in entries if _is_tagged(each.run, "recommended")), None)
    if len({entry.setting for entry in entries}) > 1:
        results.subject = results.best
        _hold_against_controls(results, None)
    else:  # The deepest was fixed in advance. Testing the best of several depths would overstate the evidence.
        results.subject = max(entries, key=lambda entry: entry.depth)
        _hold_against_controls(results, min(entries, key=lambda entry: entry.depth))
    return results


def _hold_against_controls(results: Results, shallowest: Entry | None) -> None:
    subject = results.subject
    if subject.control and subject.depth:
        at_cost = results.cost.relative(subject.control.result.records, to=subject.result.records)
        results.rivals[f"resampling {at_cost}"] = subject.control
    if shallowest and shallowest is not subject:
        results.rivals[f"depth {shallowest.depth}"] = shallowest


def _compile(run: StoredRun, children: list[StoredRun]) -> Results:
    trials, test, votes, start = {}, {}, [], run.tags.get("started_from")
    for child in children:
        if tested := child.tags.get("tested"):
            name = "chain of thought" if tested == "cot" else _label(child, "" if tested == "voting" else tested)
            name = _label(child, strategy=start) if tested == "untuned" and start else name
            name = f"the dearest model alone, {child.params.get('layer0_model')}" if tested == "dearest" else name
            test[tested] = _entry(child, _control(run, child) if tested == "voting" else name)
        elif (number := child.params.get("trial")) is not None:
            role = "trial 0: untuned" if number == "0" else f"trial {number}"
            if child.tags.get("optimizer") in ("stopping", "escalation") and "change" in child.tags:
                role += f": {child.tags['change']}"
            trials[number] = _entry(child, _label(child, role, strategy=""))
        elif child.tags.get("kind") == "voting":
            votes.append(_entry(child, _control(run, child)))
    if not trials:
        return _single(run)
    candidates = [trials[number] for number in sorted(trials, key=int)]
    results = Results(run, "compile", candidates[0], [], [], candidates=candidates, controls=votes)
    results.best = trials.get(run.tags.get("best_trial", "")) or best_of(results.contenders, results.cost)
    if "tuned" in test:
        results.subject = subject = test["tuned"]
        results.scored = [test[name] for name in ("cot", "untuned", "tuned", "voting", "dearest") if name in test]
        names = _TESTED | ({"untuned": start} if start else {})
        results.rivals = {names[name]: test[name] for name in ("untuned", "cot") if name in test}
        if dearest := test.get("dearest"):
            at_cost = results.cost.relative(dearest.result.records, to=subject.result.records)
            results.rivals[f"the dearest model alone {at_cost}"] = dearest
        if voting := test.get("voting"):
            at_cost = results.cost.relative(voting.result.records, to=test["tuned"].result.records)
            results.rivals[f"{control_name(run)} {at_cost}"] = voting
    else:
        results.subject = subject = results.best
        results.scored = list(dict.fromkeys([candidates[0], subject, *votes]))
        voting = next(iter(votes), None)
    # Where the winner has no layers, the vote was given the cost of another program's.
    subject.control = voting if subject.depth else None
    shown = [subject, test["untuned"] if "tuned" in test and "untuned" in test else candidates[0]]
    results.by_depth = [each for entry in dict.fromkeys(shown) if entry.depth for each in entry.depths]
    if (untuned := _untuned(children)) and subject.run:
        results.prompts = _programs(untuned, subject.run)
    return results


def _entry(run: StoredRun, label: str) -> Entry:
    entry = Entry(label, run.evaluation(), run, _depth(run), stopped_early=_is_tagged(run, "stopped_early"))
    if "control_depth" in run.metrics and (control := run.control()):
        depth = int(run.metrics["control_depth"])
        entry.control = Entry(f"resampling at the nearest cost, depth {depth}", control, None, depth)
    return entry


def _label(run: StoredRun, role: str = "", strategy: str | None = None) -> str:
    """Such as "maps, gate program, depth 2", or "tuned maps, depth 1"."""
    params = run.params
    swept = {name.removeprefix("swept_"): value for name, value in params.items() if name.startswith("swept_")}
    varied = sorted((f"{name} {swept[name]}" for name in swept.keys() - {"strategy", "depth"}), key=run.name.find)
    name = swept.get("strategy", params.get("strategy", "program")) if strategy is None else strategy
    has_layers = _depth(run) or (params.get("strategy") in STRATEGIES and make_program(params["strategy"]).has_layers)
    label = ", ".join([f"{role} {name}".strip(), *varied])
    return f"{label}, depth {_depth(run)}" if has_layers else label


def control_name(run: StoredRun) -> str:
    """What a command's programs were held against."""
    return run.tags.get("control", VOTING if run.command == "compile" else RESAMPLING)


def _control(parent: StoredRun, run: StoredRun) -> str:
    if control_name(parent) == RESAMPLING:
        return f"resampling, depth {_depth(run)}"
    return f"plain voting, {_depth(run) + 1} vote{'s' if _depth(run) else ''}"


def _depth(run: StoredRun) -> int:
    return int(run.params.get("depth", 0))


def _is_tagged(run: StoredRun | None, tag: str) -> bool:
    return run is not None and run.tags.get(tag) == "true"


def _untuned(children: list[StoredRun]) -> StoredRun | None:
    tested = (child for child in children if child.tags.get("tested") == "untuned")
    return next(tested, None) or next((child for child in children if child.params.get("trial") == "0"), None)


def _programs(untuned: StoredRun, tuned: StoredRun) -> tuple[dict[str, Any], dict[str, Any]] | None:
    before, after = untuned.program_json(), tuned.program_json()
    if not (before and after and before["strategy"] == after["strategy"]):
        return None
    if "depth" in before["settings"] and "deepest_tried" in untuned.params:  # A trial is stored at its best depth.
        before["settings"]["depth"] = int(untuned.params["deepest_tried"])
    return before, after
