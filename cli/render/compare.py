"""Printing a comparison."""

from collections.abc import Iterable, Mapping, Sequence
from textwrap import indent

from ...evaluation.records import GROUPINGS, Evaluation
from ...evaluation.runs.descriptions import other_outcomes
from ...evaluation.statistics.verdicts import signed_range
from ...experiments.comparisons.breakdown import cost_per_100, seconds_per_problem
from ...experiments.comparisons.compared_runs import ComparedRun
from ...experiments.comparisons.comparison import Comparison, Loss, Pair
from ...experiments.comparisons.run_names import shortened
from ...experiments.comparisons.variant_drops import Drop
from ...experiments.layout import aligned, dollars, wrapped
from .ranking import print_ranking
from .scores import score_cells, score_headings
from .terminal import COLUMNS, counted, say, share_text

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
        _tell(caution.text)


def print_left_out(count: int, total: int) -> None:
    if count:
        _tell(
            f"Left out {count:,} of the {total:,} problems, because a program was tuned on them or on their variants."
        )
    else:
        say(f"No program was tuned on any of the {counted(total, 'problem')}, so none is left out.")


def print_stopped(results: Mapping[str, Evaluation], total: int) -> None:
    """What a limit left of the programs' scores. They are not compared, as quick problems are no fair sample."""
    scores = score_headings(results.values())
    rows = [(shortened(label), *score_cells(result)) for label, result in results.items() if result.n]
    if rows:
        _print_table(("Program", *scores), rows)
    _tell(
        f"Partial: the limit came before each program had answered all {total:,} problems, so they are not compared. "
        "Run the same command with a higher limit, which repeats no call."
    )


def _tell(text: str, margin: str = "") -> None:
    say(indent(wrapped(text), margin))


def _print_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Columns that do not fit go in a further table, which repeats the first column."""
    table = [[shortened(cell) for cell in row] for row in (header, *rows)]
    while len(table[0]) > 1:
        end = len(table[0])
        while max(map(len, aligned([row[:end] for row in table], text_columns).splitlines())) > COLUMNS:
            end -= 1
        say(aligned([row[:end] for row in table], text_columns) + "\n")
        table, text_columns = [[row[0], *row[end:]] for row in table], 1


def _print_runs(group: Sequence[ComparedRun]) -> None:
    first = group[0].result
    clusters = f", in {len(first.clusters):,} clusters of one template or question" if first.clusters else ""
    _tell(f"On {first.n:,} problems from {group[0].data}{clusters}. Calls, tokens and cost are per 100 questions.")
    say()
    scores = score_headings(run.result for run in group)
    header = ("Program", "Run", *scores, "Calls", "Tokens", "Cost", "Seconds each")
    _print_table(header, (_row(run, len(scores)) for run in group), text_columns=2)
    for field in GROUPINGS:
        parts = [run.result.by(field) for run in group]
        if len(parts[0]) > 1:
            rows = [
                (name, f"{part.n:,}", *(f"{each[name].score:.1%}" for each in parts)) for name, part in parts[0].items()
            ]
            _print_table((field.title(), "Problems", *(run.label for run in group)), rows)
    if len({run.model for run in group} - {""}) > 1 and not all(run.model in run.label for run in group):
        _tell(f"Models: {'; '.join(f'{run.label} ran on {run.model}' for run in group if run.model)}.")
    for run in group:
        if counts := other_outcomes(run.result.statuses):
            _tell(f"Not right for another reason than a wrong answer ({run.label}): {counts}.")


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
    _tell(f"{pair.run.label}: {pair.verdict}")
    mine, theirs = cost_per_100(pair.run.result), cost_per_100(pair.baseline.result)
    if mine and theirs and theirs.tokens:
        in_dollars = f", and costs {mine.usd / theirs.usd:,.2f} times as much" if mine.usd and theirs.usd else ""
        say(f"  It uses {mine.tokens / theirs.tokens:,.2f} times the tokens{in_dollars}.")
    names = ("More points", "Fewer points") if pair.paired.by_points else ("Fixed", "Broken")
    if pair.paired.gaps:
        names = ("Scored more", "Scored less")
    for name, ids in zip(names, (pair.fixed_ids, pair.broken_ids), strict=True):
        if ids:
            more = f" and {len(ids) - _MOST_IDS:,} more, which --json lists" if len(ids) > _MOST_IDS else ""
            _tell(f"{name}: {', '.join(map(shortened, ids[:_MOST_IDS]))}{more}.", margin="  ")
    if pair.to_settle:
        _tell(pair.to_settle.advice, margin="  ")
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
    _print_table(("Program", "Variants", "GSM8K", "Symbolic", "Symbolic loss", "95% interval", "Relative"), rows, 2)


def _print_drop(drop: Drop) -> None:
    _tell(f"{drop.plain.label}, from {drop.plain.data} to {drop.varied.data}, each variant against its own original:")
    say()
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
    _print_table(("Kind", "Variants", "Originals", "On originals", "On variants", "Drop", "95% interval"), rows)
    say(drop.verdict)
    say()


def _points(difference: float, interval: Sequence[float]) -> tuple[str, str]:
    return f"{100 * difference:.1f} points", signed_range(interval)
