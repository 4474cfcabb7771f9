"""What a sweep found, in words: the same on the terminal, in the run's description and in its report."""

from collections.abc import Iterator, Sequence

from ...evaluation.layers import is_replayed
from ...evaluation.records import Evaluation, by_problem
from ...evaluation.statistics.intervals import PairedDifference
from ...evaluation.statistics.verdicts import sample_size_warning, verdict
from ..costs import Cost
from .results import Named, Sweep, best_by_model

OPTIMISTIC = "The best was chosen on these problems, so its score is optimistic."


def about_depth(are_votes: bool) -> str:
    if are_votes:
        return "Depth counts the attempts after the first, so depth 2 is a vote of 3."
    return "Depth is how many attempts may follow the first."


def score_and_cost(result: Evaluation, cost: Cost) -> str:
    return f"{result.score:.1%} for {cost.words(cost.of(result.records))} a question"


def advice(trials: Sequence[Named], recommended: Named, best: Named, cost: Cost, is_partial: bool) -> list[str]:
    """What to choose, in one short sentence, and then why. Empty if there was no choice."""
    if len(trials) < 2:
        return []
    opening = "In this replay it" if is_replayed(recommended.result.records) else "It"
    why = "Nothing scores more, and nothing cheaper scores as much."
    if recommended is not best:
        why = "It is the cheapest not shown to be worse than another."
    return [
        f"Recommended{' so far' if is_partial else ''}: {recommended.name}.",
        f"{opening} scores {score_and_cost(recommended.result, cost)}. {why}",
        *([] if recommended is best else [_about_the_best(best, recommended, cost)]),
        *_about_each_model(trials, best.result.n, cost),
    ]


def _about_the_best(best: Named, recommended: Named, cost: Cost) -> str:
    setting, _, depth = best.name.rpartition(", depth ")
    name = f"depth {depth}" if setting and setting == recommended.name.rpartition(", depth ")[0] else best.name
    pairs = by_problem(best.result.records, recommended.result.records)
    lead = PairedDifference.of((mine.problem, mine.change_from(theirs)) for mine, theirs in pairs)
    most = "" if best.result.grader.gives_points else f", or as much as {100 * lead.interval[1]:.0f} points"
    return f"The best is {name}, with {score_and_cost(best.result, cost)}. Its lead could be chance{most}."


def _about_each_model(trials: Sequence[Named], problems: int, cost: Cost) -> Iterator[str]:
    for model, trial in best_by_model(trials, cost).items():
        name = trial.name.replace(f", model {model}", "")
        short = "" if trial.result.n >= problems else f" It ran on only {trial.result.n:,} problems."
        yield f"Best on {model}: {name}, with {score_and_cost(trial.result, cost)}.{short}"


def advice_on(swept: Sweep) -> list[str]:
    trials = [trial for trial in swept.trials if trial.result.n]
    return advice(trials, swept.recommended, swept.best, swept.cost, swept.stopped is not None) if trials else []


def verdicts_on(swept: Sweep) -> list[str]:
    """Whether the gain is real."""
    if not (trials := [trial for trial in swept.trials if trial.result.n]):
        return []
    is_one_setting = len({trial.setting for trial in trials}) == 1
    # The deepest was fixed in advance. Testing the best of several depths would overstate the evidence.
    shallowest, subject = trials[0], trials[-1] if is_one_setting else swept.best
    gains = {}
    if is_one_setting and subject is not shallowest:
        gains[f"depth {shallowest.program.depth}"] = subject.result.against(shallowest.result)
    if subject.control and subject.program.depth:
        chosen = None if is_one_setting else swept.best_gain
        at_cost = swept.cost.relative(subject.control.result.records, to=subject.result.records)
        gains[f"resampling {at_cost}"] = chosen or subject.result.against(subject.control.result)
    name = f"Depth {subject.program.depth}" if is_one_setting else "The best"
    warning = next(filter(None, map(sample_size_warning, gains.values())), None)
    return [*(f"{name}: {verdict(gain, other)}" for other, gain in gains.items()), *filter(None, [warning])]
