"""What the dry runs of a compile and a sweep share. The low end assumes that every saving is made."""

import math
from collections.abc import Sequence
from dataclasses import replace

import dspy

from ..data.problems import Problem
from ..evaluation.estimates.dry_run import Estimate, estimate_judging, estimate_pass, extreme
from ..evaluation.judging import judges_of
from ..metrics.dspy_metrics import Metric
from ..modules.strategy import Strategy
from ..runtime.budget.usage import Usage
from .config import CompileConfig
from .controls import DEEPEST, variants_of
from .costs import Cost
from .exemplars.harvest import is_solver
from .replays import deepest_recorded

# The share of the validation problems that a candidate typically runs on, since a race stops many early.
RACED_SHARE = 0.7
_FEWEST_VOTES = 3
_EXEMPLAR_FIELD = "word " * 100


def dearness(estimate: Estimate) -> tuple[float, int]:
    return estimate.high.usd or 0, estimate.high.tokens


def worst_of(passes: Sequence[Estimate]) -> Estimate:
    """The most that a pass may use which can be any of these. Typically it uses their mean."""
    high = extreme(max, [each.high for each in passes])
    return replace(sum(passes, Estimate()).scaled(0, 0, 1 / len(passes)), high=high)


def beyond(whole: Estimate, stored: Estimate) -> Estimate:
    """`whole`, of which the calls of `stored` are typically in the ledger already."""
    mine, theirs = whole.typical, stored.typical
    counts = {name: max(count - theirs.counts()[name], 0) for name, count in mine.counts().items()}
    usd = None if mine.usd is None or theirs.usd is None else max(mine.usd - theirs.usd, 0)
    return replace(whole, typical=Usage(**counts, usd=usd))


def estimate_opening(program: Strategy, problems: Sequence[Problem]) -> Estimate:
    """The calls that programs with one solver typically share: the first attempt, and a gate's first sample."""
    has_sample = program.has_layers and getattr(program.gate, "samples", 0) > 0
    return estimate_pass(program.at_depth(0), problems).scaled(0, 0, 1 + has_sample)


def estimate_control(control: Strategy, like: Estimate, problems: Sequence[Problem], cost: Cost) -> Estimate:
    """`control`, deep enough to match the most that `like`, a pass over `problems`, may cost or call."""
    return sum((_estimate_matched(each, like, problems, cost) for each in variants_of(control)), Estimate())


def _estimate_matched(control: Strategy, like: Estimate, problems: Sequence[Problem], cost: Cost) -> Estimate:
    attempt = estimate_pass(control.at_depth(0), problems)

    def reaching(each: Usage) -> Strategy:
        depths = [_ratio(like.high, each, unit) for unit in ("calls", cost.unit)]
        return control.at_depth(min(math.ceil(max(2, *depths)), DEEPEST, deepest_recorded(control)))

    deepest = reaching(attempt.high)
    # Short replies make no more tokens in all, but it takes more of them to reach the cost.
    most, most_calls = (estimate_pass(each, problems) for each in (deepest, reaching(attempt.low)))
    # A vote has at least three voters. Under a gate, retries go only to the problems that it refused.
    least = 0 if control.checks_attempts else _FEWEST_VOTES
    matched = attempt.scaled(0, 0, min(max(_ratio(like.typical, attempt.typical, cost.unit), least), deepest.depth + 1))
    stored = estimate_opening(control, problems) if control.checks_attempts else attempt
    return with_calls_of(most_calls, most).scaled(0, 1, 0) + beyond(matched, stored)


def with_calls_of(other: Estimate, estimate: Estimate) -> Estimate:
    """`estimate`, allowing for as many calls as `other` may make."""
    return replace(estimate, high=replace(estimate.high, calls=max(estimate.high.calls, other.high.calls)))


def _ratio(usage: Usage, other: Usage, unit: str) -> float:
    return float((getattr(usage, unit) or 0) / (getattr(other, unit) or math.inf))


def estimate_judge(
    metric: Metric, program: Strategy, problems: Sequence[Problem], least: int, most: int
) -> dict[str, Estimate]:
    """The part of a metric's judge, if it has one, which gives between `least` and `most` verdicts."""
    if not judges_of(metric):
        return {}
    verdicts = (least, most, math.sqrt(least * most))
    return {"judge": estimate_judging(metric, program, problems).scaled(*(each / len(problems) for each in verdicts))}


def with_more_exemplars(student: Strategy, config: CompileConfig, question: str) -> Strategy:
    largest = student.changed()
    for role, predictor in largest.roles().items():
        if config.candidates and (config.tune_solver or not is_solver(role)):
            filler = dict.fromkeys(predictor.signature.output_fields, _EXEMPLAR_FIELD)
            inputs = dict.fromkeys(predictor.signature.input_fields, "")
            inputs["question" if "question" in inputs else next(iter(inputs))] = f"{question} (exemplar)"
            predictor.demos = [*predictor.demos, *[dspy.Example(**inputs | filler)] * config.max_exemplars]
    return largest
