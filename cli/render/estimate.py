"""Printing a dry run, and how it stands to the limits."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ...experiments.layout import dollars, wrapped
from ..options.groups import BudgetOptions
from .terminal import print_json, print_table, say, usage_text

if TYPE_CHECKING:
    from ...evaluation.estimates.dry_run import Estimate
    from ...runtime.budget.usage import Usage

_SEARCH_ASSUMPTIONS = (
    "Both figures take every turn of the model. For the most, each prompt holds two candidates of the longest kind "
    "shown, and each reply fills its max_tokens, or else 1,024 tokens (8,192 on a reasoning model) or twice its "
    "typical length. The ideal, the target or the time may end the search before any call."
)
_ASSUMED = (
    "On hard problems replies can be many times longer, and a run can cost more than the most shown here. To measure "
    "them, first run `reflectune evaluate --limit 20` on your problems."
)
_SOURCES = {
    "ledger": "the mean of {:,} replies in the ledger",
    "recording": "the mean of its {:,} recorded replies",
    "assumption": "an assumption, since the ledger has too few of its replies",
}


def print_estimate(parts: "dict[str, Estimate]", budget: BudgetOptions, as_json: bool) -> None:
    from ...evaluation.estimates.dry_run import ASSUMPTIONS, Estimate

    whole = sum(parts.values(), Estimate())
    if as_json:
        by_part = {name: part.figures() for name, part in parts.items()}
        return print_json({**_document(whole, budget, ASSUMPTIONS), "parts": by_part})
    _print_headline(whole)
    rows = [(name, part.typical) for name, part in parts.items() if part.high.calls and len(parts) > 1]
    rows += [("typical total" if len(parts) > 1 else f"{next(iter(parts), 'all')}, typical", whole.typical)]
    rows += [("least", whole.low), ("most", whole.high)]
    header = ("Estimate", "Calls", "Prompt tokens", "Reply tokens", "Cost")
    print_table(header, [(name, *_cells(usage)) for name, usage in rows])
    return _print_notes(whole, budget, ASSUMPTIONS)


def print_search_estimate(estimate: "Estimate", budget: BudgetOptions, as_json: bool) -> None:
    """An evolutionary search has no parts, and no lower bound."""
    if as_json:
        return print_json(_document(estimate, budget, _SEARCH_ASSUMPTIONS))
    _print_headline(estimate)
    return _print_notes(estimate, budget, _SEARCH_ASSUMPTIONS)


def _document(whole: "Estimate", budget: BudgetOptions, assumptions: str) -> dict[str, Any]:
    low, typical, high = (_limits_passed(usage, budget) for usage in (whole.low, whole.typical, whole.high))
    return {
        "dry_run": True,
        **whole.figures(),
        "reply_lengths": [asdict(length) for length in sorted(whole.reply_lengths)],
        "will_pass": low,
        "may_pass": [flag for flag in high if flag not in low],
        "likely_to_pass": typical,
        "assumptions": assumptions,
    }


def _print_headline(whole: "Estimate") -> None:
    say(f"Typical: {usage_text(whole.typical)}. At most: {usage_text(whole.high)}.")
    # A role with a lower max_tokens has a length of its own. The longest stands for the model.
    lengths = {each.model: each for each in sorted(whole.reply_lengths, key=lambda each: (each.model, each.tokens))}
    for model, length in lengths.items():
        source = _SOURCES[length.source].format(length.replies)
        say(wrapped(f"A typical reply of {model} has {length.tokens:,} tokens: {source}."))
    if any(length.source == "assumption" for length in lengths.values()):
        say(wrapped(_ASSUMED))
    say()


def _print_notes(whole: "Estimate", budget: BudgetOptions, assumptions: str) -> None:
    say(wrapped(assumptions))
    if whole.high.usd is None:
        say("A model has no known price. To see the cost, add --price [MODEL=]IN,OUT in dollars per million tokens.")
    low, typical = _limits_passed(whole.low, budget), _limits_passed(whole.typical, budget)
    for flag in _limits_passed(whole.high, budget):
        if flag in low:
            say(f"Even the low estimate passes {flag}.")
        else:
            say(f"The run {'will probably' if flag in typical else 'may'} stop at {flag}.")
    say("Nothing was spent. Calls that an earlier run stored are counted here, but will not be paid for again.")


def _limits_passed(usage: "Usage", budget: BudgetOptions) -> list[str]:
    limits = {
        "--max-calls": (usage.calls, budget.max_calls),
        "--max-total-tokens": (usage.tokens, budget.max_total_tokens),
        "--max-usd": (usage.usd or 0, budget.max_usd),
    }
    return [flag for flag, (amount, limit) in limits.items() if limit is not None and amount > limit]


def _cells(usage: "Usage") -> list[str]:
    return [
        *(f"{count:,}" for count in usage.counts().values()),
        "unknown" if usage.usd is None else dollars(usage.usd),
    ]
