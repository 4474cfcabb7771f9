"""Printing a comparison."""

from collections.abc import Sequence

from ...evaluation.records import GROUPINGS
from ...evaluation.statistics.verdicts import signed_range
from ...experiments.comparisons.breakdown import cost_per_100, seconds_per_problem
from ...experiments.comparisons.compared_runs import ComparedRun
from ...experiments.comparisons.comparison import Comparison, Loss, Pair
from ...experiments.comparisons.variant_drops import Drop
from ...experiments.layout import dollars
from .ranking import print_ranking
from .scores import print_other_outcomes, score_cells, score_headings
from .terminal import print_table, say, share_text

_MOST_IDS = 8


def print_comparison(comparison: Comparison) -> None:
    family = len(comparison.pairs)
    for group in comparison.groups:
        _print_runs(group)
        for pair in comparison.pairs:
            if pair.baseline is group[0]:
                _print_pair(pair)
    if family > 1:
        say(f"Each interval and p allows for making {family} comparisons at once, by Holm's method.\n")
    if comparison.symbolic_losses:
        _print_losses(comparison.symbolic_losses)
    for drop in comparison.variant_drops:
        _print_drop(drop)
    if comparison.ranking:
        print_ranking(comparison.ranking, str(comparison.ranked))
        say()
    for caution in comparison.cautions:
        say(caution.text)


def _print_runs(group: Sequence[ComparedRun]) -> None:
    first = group[0].result
    clusters = f", in {len(first.clusters):,} clusters of one template or question" if first.clusters else ""
    say(f"On {first.n:,} problems from {group[0].data}{clusters}. Calls, tokens and cost are per 100 questions.\n")
    scores = score_headings(run.result for run in group)
    header = ("Program", "Run", *scores, "Calls", "Tokens", "Cost", "Seconds each")
    print_table(header, (_row(run, len(scores)) for run in group), text_columns=2)
    for field in GROUPINGS:
        parts = [run.result.by(field) for run in group]
        if len(parts[0]) > 1:
            rows = [
                (name, f"{part.n:,}", *(f"{each[name].score:.1%}" for each in parts)) for name, part in parts[0].items()
            ]
            print_table((field.title(), "Problems", *(run.label for run in group)), rows)
    print_other_outcomes({run.label: run.result for run in group})


def _row(run: ComparedRun, score_columns: int) -> list[str]:
    result, cost, seconds = run.result, cost_per_100(run.result), seconds_per_problem(run.result)
    right, *scores = score_cells(result)
    return [
        run.label,
        (result.run_id or "")[:8],
        right,
        *[""] * (score_columns - 1 - len(scores)),  # Only proofs have points.
        *scores,
        f"{cost.calls:,.0f}" if cost else "unknown",
        f"{cost.tokens:,.0f}" if cost else "unknown",
        dollars(cost.usd) if cost and cost.usd is not None else "unknown",
        "unknown" if seconds is None else f"{seconds:,.2f}",
    ]


def _print_pair(pair: Pair) -> None:
    say(f"{pair.run.label}: {pair.verdict}")
    mine, theirs = cost_per_100(pair.run.result), cost_per_100(pair.baseline.result)
    if mine and theirs and theirs.tokens:
        say(f"  It uses {mine.tokens / theirs.tokens:,.2f} times the tokens.")
    names = ("More points", "Fewer points") if pair.paired.by_points else ("Fixed", "Broken")
    if pair.paired.gaps:
        names = ("Scored more", "Scored less")
    for name, ids in zip(names, (pair.fixed_ids, pair.broken_ids), strict=True):
        if ids:
            more = f" and {len(ids) - _MOST_IDS:,} more, which --json lists" if len(ids) > _MOST_IDS else ""
            say(f"  {name}: {', '.join(ids[:_MOST_IDS])}{more}.")
    if size := pair.to_settle:
        templates = f" from {size.clusters:,} clusters" if size.clusters else ""
        say(f"  To settle it would take about {size.problems:,} problems{templates} ({size.assumption}).")
    say()


def _print_losses(losses: Sequence[Loss]) -> None:
    rows = [
        (
            each.plain.label,
            each.symbolic.data,
            f"{each.loss.plain:.1%}",
            f"{each.loss.symbolic:.1%}",
            *_points(each.loss.absolute, each.loss.interval),
            share_text(each.loss.relative),
        )
        for each in losses
    ]
    print_table(("Program", "Variants", "GSM8K", "Symbolic", "Symbolic loss", "95% interval", "Relative"), rows, 2)


def _print_drop(drop: Drop) -> None:
    say(f"{drop.plain.label}, from {drop.plain.data} to {drop.varied.data}, each variant against its own original:\n")
    kinds = {**drop.by_kind, "all": drop.overall} if len(drop.by_kind) > 1 else drop.by_kind
    rows = [
        (
            kind,
            *(f"{count:,}" for count in (each.n, each.originals)),
            *(f"{share:.1%}" for share in (each.on_originals, each.on_variants)),
            *_points(each.drop, each.interval),
        )
        for kind, each in kinds.items()
    ]
    print_table(("Kind", "Variants", "Originals", "On originals", "On variants", "Drop", "95% interval"), rows)
    say(drop.verdict)
    say()


def _points(difference: float, interval: Sequence[float]) -> tuple[str, str]:
    return f"{100 * difference:.1f} points", signed_range(interval)
