"""Compares ways of asking and of voting on the attempts in `attempts.csv`. No model is called.

Usage: python benchmarks/gsm8k/replay.py
"""

from collections.abc import Sequence
from statistics import mean

import table
from table import Line, Table

from reflectune.metrics.equivalence import equivalent
from reflectune.metrics.signs import SIGNS
from reflectune.modules.scoring import DOUBT, FIRST, REFLECTED, SHARPNESS, TRAITS, Weights, chances, weight_of
from reflectune.optimizers.scorer_fitting import Poll, fitted

EQUAL_VOTES: Weights = dict.fromkeys(TRAITS, 0.0) | {SHARPNESS: 2.0, DOUBT: 0.0}
FOLDS = 4

# An undisputed row has the first three alone, so a vote there ends with them.
VOTERS = [(way, "greedy") for way in (*table.FIRST_WAYS, "full, reread")] + [("full", "s1"), ("full", "s2")]


def lines_of(attempts: Table, row: int, voters: Sequence[tuple[str, str]]) -> list[Line]:
    return [attempts[voter][row] for voter in voters if row in attempts[voter]]


def poll_of(lines: Sequence[Line]) -> Poll:
    groups: list[list[int]] = []
    for index, line in enumerate(lines):
        if group := next((each for each in groups if equivalent(lines[each[0]].recalculated, line.recalculated)), None):
            group.append(index)
        elif line.recalculated:
            groups.append([index])
    origins = [{FIRST}, *({REFLECTED} if line.way == "compact layer" else set() for line in lines[1:])]
    traits = [frozenset(line.signs.split()) | origin for line, origin in zip(lines, origins, strict=True)]
    return Poll(traits, groups, [lines[group[0]].recalculated_right for group in groups])


def outcome(lines: Sequence[Line], weights: Weights, confidence: float) -> tuple[bool, int]:
    """Whether the vote ends right, and its reply tokens, if it stops once an answer is likely enough."""
    for count in range(1, len(lines) + 1):
        poll = poll_of(lines[:count])
        likely = chances(
            [sum(weight_of(poll.traits[each], weights) for each in group) for group in poll.groups], weights
        )
        if max(likely, default=0) > confidence:
            break
    is_right = bool(likely) and poll.right[likely.index(max(likely))]
    return is_right, sum(line.completion_tokens for line in lines[:count])


def print_ways(attempts: Table, rows: Sequence[int]) -> None:
    print(f"\nOf {len(rows)} rows: right; right once recalculated; reply tokens each")
    for (way, draw), drawn in attempts.items():
        if drawn.keys() >= set(rows):
            lines = [drawn[row] for row in rows]
            counts = sum(each.right for each in lines), sum(each.recalculated_right for each in lines)
            print(f"  {way:18} {draw:7}", *counts, round(mean(each.completion_tokens for each in lines)))


def print_signs(attempts: Table, rows: Sequence[int]) -> None:
    print("\nA right and a wrong prose attempt at one row: shown by the wrong one alone; by the right one alone")
    prose = [voter for voter in attempts if not voter[0].startswith("program")]
    by_row = (lines_of(attempts, row, prose) for row in rows)
    pairs = [(a, b) for lines in by_row for a in lines for b in lines if a.recalculated_right > b.recalculated_right]
    for sign in SIGNS:
        shown = [(sign in wrong.signs.split()) - (sign in right.signs.split()) for right, wrong in pairs]
        print(f"  {sign:18} {shown.count(1) / len(pairs):.0%} {shown.count(-1) / len(pairs):.0%}")


def print_votes(attempts: Table, rows: Sequence[int]) -> None:
    print(f"\nVotes of at most {len(VOTERS)}, with weights fitted on other rows: right; reply tokens each")
    lines = [lines_of(attempts, row, VOTERS) for row in rows]
    folds = [[poll_of(each) for index, each in enumerate(lines) if index % FOLDS != fold] for fold in range(FOLDS)]
    fits = [fitted(polls, EQUAL_VOTES) for polls in folds]
    rules = {"equal votes": ([EQUAL_VOTES] * FOLDS, 1.0)} | {
        f"scorer at {at}": (fits, at) for at in (0.7, 0.8, 0.9, 1.0)
    }
    for name, (weights, confidence) in rules.items():
        outcomes = [outcome(each, weights[index % FOLDS], confidence) for index, each in enumerate(lines)]
        print(f"  {name:18}", sum(right for right, _ in outcomes), round(mean(tokens for _, tokens in outcomes)))


def default_weights(attempts: Table) -> Weights:
    voters = [*VOTERS, ("compact layer", "s1")]
    return fitted((poll_of(lines_of(attempts, row, voters)) for row in attempts[VOTERS[0]]), EQUAL_VOTES)


def main() -> None:
    attempts = table.read()
    rows = sorted(attempts[VOTERS[0]])
    print_ways(attempts, rows)
    print_ways(attempts, table.disputed(attempts))
    print_signs(attempts, rows)
    print_votes(attempts, rows)
    print("\nThe scorer's default weights:", default_weights(attempts))


if __name__ == "__main__":
    main()
