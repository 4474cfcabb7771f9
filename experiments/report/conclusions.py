"""What a report may say of its results: what to choose, a verdict, what else was found, and why to be careful."""

import re
from dataclasses import dataclass, field

from ...evaluation.judging import SELF_JUDGED
from ...evaluation.layers import models_line
from ...evaluation.records import ERROR, LABELS, Evaluation
from ...evaluation.runs.descriptions import tally, who_failed
from ...evaluation.statistics.intervals import PairedDifference
from ...evaluation.statistics.verdicts import CHECKER_NOTICE, ORACLE_NOTICE, sample_size_warning, verdict
from ...metrics.grader import CHECKER
from ...optimizers.sweeps.findings import OPTIMISTIC, advice, score_and_cost
from ...optimizers.sweeps.results import gain_of_best
from ...runtime.replay import REPLAY_NOTICE
from .results import Entry, Results, control_name

_UPPER_BOUND = "as an upper bound from the oracle gate"


@dataclass
class Conclusions:
    """`recommendation` says what to choose, and then why. `tone` is the verdict's: better, worse or neutral."""

    verdict: str
    tone: str = "neutral"
    recommendation: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)


def conclusions_of(results: Results) -> Conclusions:
    subject = results.subject
    gains = {name: _gain(results, rival) for name, rival in results.rivals.items()}
    gains = {name: gain for name, gain in gains.items() if gain.n}
    limits = _limits(results)
    headline, *others = [verdict(gain, name) for name, gain in gains.items()] or [
        f"{_score(subject.result).capitalize()}."
    ]
    found = Conclusions(_limited(headline, limits), recommendation=_recommendation(results, gains))
    if gains and results.kind != "sweep":
        opening = "The result" if subject.result.is_graded else "The score"
        found.findings.append(f"{opening} of {subject.name} is {_score(subject.result)}.")
    found.findings += [_limited(sentence, [_UPPER_BOUND] if subject.result.oracle else []) for sentence in others]
    found.findings += filter(None, [models_line(subject.result.records)])
    found.findings += _about_labels(results)
    if results.tuned_on:
        found.findings.append(f"These figures leave out the {results.tuned_on:,} problems that it was tuned on.")
    if first := next(iter(gains.values()), None):
        # A colour reads as a settled matter.
        if first.is_settled and not (limits or first.is_split or _lacks_a_control(results)):
            found.tone = "better" if first.difference > 0 else "worse"
        found.cautions += filter(None, [sample_size_warning(first)])
    found.findings += _choices(results)
    found.cautions[:0] = _cautions(results)
    return found


def _recommendation(results: Results, gains: dict[str, PairedDifference]) -> list[str]:
    """Empty if the run offers no choice, or no fair ground for one."""
    run, subject, best = results.run, results.subject, results.best
    if results.kind == "sweep" and best and results.recommended:
        return advice(results.candidates, results.recommended, best, results.cost, stopped_short(results))
    if decision := run.tags.get("recommendation"):
        return re.split(r"(?<=\.)\s+", decision, maxsplit=1)
    if "command" not in run.tags or stopped_short(results) or subject.result.oracle or _was_tuned_on_all(results):
        return []
    own = score_and_cost(subject.result, results.cost)
    if _was_chosen_here(results) and len(results.candidates) > 1:
        check = "No test has confirmed that, so evaluate it on other problems."
        return [f"Recommended: {subject.name}.", f"It scores {own} on validation, where it won. {check}"]
    if not gains:
        return []
    name, gain = next(iter(gains.items()))
    rival = score_and_cost(results.rivals[name].result, results.cost)
    if gain.is_settled and gain.difference > 0 and not gain.is_split:
        return [f"Recommended: {subject.name}.", f"It scores {own}, against {rival} with {name}."]
    chance = " That gap could be chance." if gain.difference and not gain.is_settled else ""
    return [f"Recommended: {name}.", f"It scores {rival}, against {own} with {subject.name}.{chance}"]


def _gain(results: Results, rival: Entry) -> PairedDifference:
    result = results.subject.result
    if results.kind == "sweep" and _was_chosen_here(results):
        return gain_of_best(result, rival.result, ((each.depth, each.result) for each in results.candidates))
    return result.against(rival.result)


def _score(result: Evaluation) -> str:
    low, high = result.score_interval
    if result.is_graded:
        return f"{tally(result)} (95% interval {low:.0%} to {high:.0%})"
    right = tally(result) if result.grader.gives_points else f"{result.correct:,} of {result.n:,} right"
    return f"{right} ({result.score:.1%}, 95% interval {low:.0%} to {high:.0%})"


def _limited(sentence: str, limits: list[str]) -> str:
    return f"{sentence[:-1]}, {' and '.join(limits)}." if limits else sentence


def _limits(results: Results) -> list[str]:
    """What must travel with the verdict, wherever it is quoted."""
    limits = {
        _UPPER_BOUND: results.subject.result.oracle,
        "in a replay of recorded samples": results.subject.is_replayed,
        "by the program's own checker": results.subject.result.grader == CHECKER,
        "on the problems that chose it": _was_chosen_here(results),
        "on validation problems": _is_validation(results) and not _was_chosen_here(results),
        "on problems that it was tuned on": _was_tuned_on_all(results),
        "in a run that stopped short": stopped_short(results) or results.subject.stopped_early,
    }
    return [limit for limit, applies in limits.items() if applies]


def _was_chosen_here(results: Results) -> bool:
    if results.kind == "sweep":
        return len({entry.setting for entry in results.candidates}) > 1
    return results.kind == "compile" and _is_validation(results)


def _was_tuned_on_all(results: Results) -> bool:
    return "problems_tuned_on" in results.run.tags and not results.tuned_on


def _is_validation(results: Results) -> bool:
    return results.subject.run is not None and results.subject.run.tags.get("split") == "validation"


def _lacks_a_control(results: Results) -> bool:
    run = results.subject.run or results.run
    is_its_own = run.params.get("strategy") in ("resample", "self-consistency")
    return results.kind != "compile" and bool(results.rivals) and not results.subject.control and not is_its_own


def stopped_short(results: Results) -> bool:
    run = results.run
    return run.status != "FINISHED" or run.tags.get("partial") == "true" or results.subject.result.partial


def _about_labels(results: Results) -> list[str]:
    """What "right" means, where a verifier or a judge was scored against people's labels."""
    run = results.subject.run
    if run is None or results.subject.result.grader != LABELS:
        return []
    if "judged" in run.tags:
        return ["Here a problem is a proof, and it is right if the judge gave it the grade that people did."]
    meaning = "Here a problem is a solution, and it is right if the verifier named its first wrong step, or none."
    f1 = run.metrics.get("held_out_f1" if results.tuned_on else "f1")
    return [meaning] if f1 is None else [f"{meaning} Its F1, by which a compile chooses, is {f1:.1%}."]


def _choices(results: Results) -> list[str]:
    best = results.best
    if best is None or len(results.candidates) < 2:
        return []
    if results.kind == "sweep":  # One that was cut off before it could recommend still has a best so far.
        return [] if results.recommended else [f"The best so far is {best.name}, at {best.result.score:.1%}."]
    found = [f"Best of {len(results.candidates)} trials on validation: {best.name}, at {best.result.score:.1%}."]
    if choice := results.run.tags.get("choice"):
        found = [f"Chosen among {len(results.candidates)} trials on validation: {best.name}. {choice}"]
    if results.run.tags.get("voting_wins") == "true":
        found.append(f"{control_name(results.run).capitalize()} did better than that on validation.")
    saved = results.run.params.get("strategy")
    if saved and best.run and saved != best.run.params["strategy"]:
        found.append(f"The saved program is {control_name(results.run)}, not the tuned one.")
    return found


def _cautions(results: Results) -> list[str]:
    run, subject, result = results.run, results.subject, results.subject.result
    cautions = []
    if any(entry.result.oracle for entry in (*results.scored, *results.candidates)):
        is_mixed = not all(entry.result.oracle for entry in results.scored)
        mixed = "Figures marked oracle come from a gate that consulted the answer key, so they are upper bounds."
        cautions.append(mixed if is_mixed else ORACLE_NOTICE)
    if any(entry.is_replayed for entry in (*results.scored, *results.candidates)):
        cautions.append(REPLAY_NOTICE)
    if result.grader == CHECKER:
        cautions.append(CHECKER_NOTICE)
    if result.partial:
        cautions.append(
            f"Partial: {result.n:,} of {result.n + result.unfinished:,} problems finished within the limit. Those that "
            "finish first need the fewest calls, so they are not a fair sample."
        )
    elif stopped_short(results):
        how = {"RUNNING": "is still going", "FAILED": "failed before its end"}.get(run.status, "was stopped")
        cautions.append(f"Partial: the run {how}, so this is what it had finished.")
    if subject.stopped_early:
        cautions.append("It fell behind another program and was stopped early, so it ran on only some problems.")
    if results.kind == "sweep" and len(results.candidates) > 1:
        cautions.append(OPTIMISTIC)
    elif _is_validation(results):
        cautions.append("The validation problems chose among the trials, so the winner's score on them is optimistic.")
    elif results.kind == "single" and run.command == "sweep":
        cautions.append("This is one result of a sweep. If it was picked for its score, that score is optimistic.")
    if (count := run.tags.get("problems_tuned_on")) and not results.tuned_on:
        cautions.append(f"Not a held-out score: the program was tuned on {count} of these problems, or on variants.")
    if _lacks_a_control(results):
        cautions.append(
            "This has no control, so any gain may come from the further calls alone. A sweep can hold each depth "
            "against resampling at the same cost."
        )
    if result.grader.model:
        cautions.append(f"Graded by {result.grader}: a model, which can be mistaken. Its calls are not in the costs.")
        if "judges_itself" in (run.parent or run).tags:
            cautions.append(SELF_JUDGED)
    if result.grader.gives_points:
        cautions.append("A proof is right only at 7 points. Scores, choices and plots go by points.")
        if results.rivals:
            cautions[-1] += " The verdict counts the problems won and lost, whatever the margin."
    if errors := result.statuses[ERROR]:
        who = who_failed(result).capitalize()
        cautions.append(
            f"{who} failed on {errors:,} of {result.n:,} problems. They count as not right, and comparisons "
            "leave them out."
        )
    return cautions
