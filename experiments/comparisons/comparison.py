"""Comparing runs: problem by problem where they share problems, and by rank over models and data sets."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, TypeAlias

from ...evaluation.records import ERROR, Evaluation, by_problem
from ...evaluation.statistics.intervals import ALPHA, PairedDifference, as_a_family
from ...evaluation.statistics.sample_size import SampleSize, problems_to_settle
from ...evaluation.statistics.verdicts import verdict
from ...runtime.errors import InputError
from .breakdown import SymbolicLoss, symbolic_loss
from .cautions import Caution, cautions
from .comparable import accuracies_without_errors, by_shared_problems, no_shared_problems
from .compared_runs import ComparedRun, read_comparand
from .ranks import GridCell, RankTest, grid_table, rank_test, require_ranked
from .requirements import Requirement, RequirementResult
from .run_names import told_apart
from .variant_drops import Drop, variant_drops, why_no_drop

Source: TypeAlias = str | Evaluation


@dataclass(frozen=True)
class Pair:
    """`run` against `baseline`. `to_settle` is None if the test has decided, or errors left nothing to go by."""

    baseline: ComparedRun
    run: ComparedRun
    paired: PairedDifference
    holm_p_value: float
    fixed_ids: list[str] = field(repr=False)
    broken_ids: list[str] = field(repr=False)
    to_settle: SampleSize | None

    @property
    def verdict(self) -> str:
        if not self.paired.n:
            return f"Cannot be compared with {self.baseline.label}: on every problem, one of the two met an error."
        return verdict(self.paired, self.baseline.label, self.holm_p_value)

    def figures(self) -> dict[str, Any]:
        return {
            "baseline": self.baseline.label,
            "baseline_id": self.baseline.result.run_id,
            "run": self.run.label,
            "run_id": self.run.result.run_id,
            "data": self.run.data,
            **{name: getattr(self.paired, name) for name in ("n", "fixed", "broken", "left_out")},
            **self.paired.figures(),
            "holm_p_value": self.holm_p_value,
            "significant": self.paired.is_settled,
            "oracle_mismatch": self.run.result.oracle != self.baseline.result.oracle,
            "grader_mismatch": self.run.result.grader != self.baseline.result.grader,
            "by_points": self.paired.by_points,
            "verdict": self.verdict,
            "to_settle": self.to_settle and vars(self.to_settle) | {"assumption": self.to_settle.assumption},
            "fixed_ids": self.fixed_ids,
            "broken_ids": self.broken_ids,
        }


@dataclass(frozen=True)
class Loss:
    plain: ComparedRun
    symbolic: ComparedRun
    loss: SymbolicLoss

    def figures(self) -> dict[str, Any]:
        names = {"program": self.plain.program, "model": self.plain.model, "data": self.symbolic.data}
        return {**names, "oracle": self.plain.result.oracle, **self.loss.figures()}


@dataclass(frozen=True)
class Comparison:
    """`groups` holds the runs on each set of problems, baseline first. `pairs` is the family of Holm's correction."""

    groups: list[list[ComparedRun]]
    pairs: list[Pair]
    symbolic_losses: list[Loss]
    ranked: str | None
    ranking: RankTest | None
    cautions: list[Caution]
    variant_drops: list[Drop] = field(default_factory=list)
    last_against_first: Pair | None = field(default=None, repr=False)

    @property
    def runs(self) -> list[ComparedRun]:
        return [run for group in self.groups for run in group]

    def meets(self, requirement: str, margin: float | None = None) -> RequirementResult:
        """Whether the last run is shown to be "better" than the first, or "no-worse" by `margin` points (5).

        The decision is true only if it passed, and its `reason` says why.
        """
        wanted = Requirement(requirement, margin)
        if (pair := self.last_against_first) is None:
            raise InputError(
                "--require holds the last run against the first, and those two share no problem. Name two runs on the "
                "same problems."
            )
        return wanted.decide(pair.run, pair.baseline, pair.paired)

    def figures(self) -> dict[str, Any]:
        return {
            "runs": [run.figures() for run in self.runs],
            "pairs": [pair.figures() for pair in self.pairs],
            "family_size": len(self.pairs),
            "oracle": any(run.result.oracle for run in self.runs),
            "symbolic_loss": [loss.figures() for loss in self.symbolic_losses],
            "variant_drop": [drop.figures() for drop in self.variant_drops],
            "friedman": self.ranking and self.ranking.friedman,
            "critical_difference": self.ranking and self.ranking.critical_difference,
            "ranking": self.ranking and {"ranked": self.ranked, **self.ranking.figures()},
            "cautions": [caution._asdict() for caution in self.cautions],
        }


def compare(
    *runs: Source | Sequence[Source] | Mapping[str, Source], common: bool = False, rank: str | None = None
) -> Comparison:
    """Hold each run against the first on the same problems, and rank them if they span models or data sets.

    Args:
        runs: Evaluations, or MLflow runs by id, start of an id, name or "latest". A mapping gives them labels.
        common: Compare runs that share only some problems on those, rather than refuse them.
        rank: "strategies" or "models". If it is given, runs that cannot be ranked are refused.
    """
    require_ranked(rank)
    sources = list(_labelled(runs))
    if len(sources) < 2:
        raise InputError(f"A comparison needs at least two runs, the baseline first; got {len(sources)}.")
    read = [read_comparand(source, place, label) for place, (label, source) in enumerate(sources, start=1)]
    groups = told_apart(by_shared_problems(read, common))
    losses, drops = list(_losses(groups)), list(variant_drops(groups))
    notes = list(cautions(groups, drops))

    ranked = rank or ("strategies" if len({run.program for group in groups for run in group}) > 1 else "models")
    try:
        ranking = rank_test(grid_table(list(_scores(groups)), ranked))
    except InputError as error:
        if rank:
            raise
        if len(groups) > 1 and not _says_something_of_each(groups, [*losses, *drops]):
            if reason := why_no_drop(groups, drops):
                raise InputError(reason) from None
            raise no_shared_problems(read, str(error) if len(read) > 2 else "") from None
        ranking = None
        if len(groups) > 1 and any(len(group) > 1 for group in groups):
            notes.append(Caution("not_ranked", str(error)))
    pairs = _pairs(groups)
    ends = (each for each in pairs if (each.baseline.details.place, each.run.details.place) == (1, len(read)))
    return Comparison(groups, pairs, losses, ranked if ranking else None, ranking, notes, drops, next(ends, None))


def _labelled(runs: Iterable[object]) -> Iterator[tuple[str, object]]:
    for each in runs:
        if isinstance(each, Mapping):
            yield from ((str(label), source) for label, source in each.items())
        else:
            yield from (("", source) for source in (each if isinstance(each, list | tuple) else [each]))


def _paired(run: ComparedRun, baseline: ComparedRun) -> PairedDifference:
    candidates = run.details.chosen_among * baseline.details.chosen_among
    return run.result.against(baseline.result).after_choosing_among(candidates)


def _pairs(groups: Sequence[Sequence[ComparedRun]]) -> list[Pair]:
    tested = [(first, run, _paired(run, first)) for first, *others in groups for run in others]
    pairs = []
    for (first, run, _), (paired, p_value) in zip(tested, as_a_family([each for *_, each in tested]), strict=True):
        changed = [
            (str(mine.problem.id), mine.lead_over(theirs))
            for mine, theirs in by_problem(run.result.records, first.result.records)
            if ERROR not in (mine.status, theirs.status)
        ]
        fixed, broken = ([id for id, lead in changed if lead == way] for way in (1, -1))
        # At Holm's strictest level, which is the one to pass if the other pairs stay open.
        to_settle = problems_to_settle(paired, ALPHA / len(tested)) if paired.n and not paired.is_settled else None
        pairs.append(Pair(first, run, paired, p_value, fixed, broken, to_settle))
    return pairs


def _scores(groups: Sequence[Sequence[ComparedRun]]) -> Iterator[tuple[GridCell, float]]:
    """Runs that differ only in their seed give one score, their mean: they are no further models or data sets."""
    for group in groups:
        if not (scores := accuracies_without_errors([run.result for run in group])):
            raise InputError(f"Ranking needs answers, and every problem of {group[0].data} met an error in some run.")
        by_seed: defaultdict[GridCell, dict[str, float]] = defaultdict(dict)
        for run, score in zip(group, scores, strict=True):
            cell = GridCell(run.program, run.model, run.data)
            if run.details.seed in by_seed[cell]:
                yield cell, score  # A true repeat, which the grid refuses by name.
            else:
                by_seed[cell][run.details.seed] = score
        for cell, found in by_seed.items():
            yield cell, fmean(found.values())


def _losses(groups: Sequence[Sequence[ComparedRun]]) -> Iterator[Loss]:
    def on(name: str) -> list[ComparedRun]:
        runs = (run for group in groups for run in group if run.result.errors < run.result.n)
        return [run for run in runs if re.fullmatch(rf"{name}(:\w+)?( \([^()]*\))?( #\d+)?", run.data)]

    for plain in on("gsm8k"):
        for symbolic in on("gsm-symbolic"):
            if plain.identity == symbolic.identity:
                yield Loss(plain, symbolic, symbolic_loss(plain.result, symbolic.result))


def _says_something_of_each(groups: Sequence[Sequence[ComparedRun]], losses: Sequence[Loss | Drop]) -> bool:
    """Whether every run has another to be held against."""
    in_a_loss = {
        run for each in losses for run in (each.plain, each.symbolic if isinstance(each, Loss) else each.varied)
    }
    return all(len(group) > 1 or group[0] in in_a_loss for group in groups)
