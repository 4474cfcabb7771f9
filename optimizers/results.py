"""What a compile found, and what may be said of it."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import dspy

from ..evaluation.records import Evaluation
from ..evaluation.statistics.verdicts import sample_size_warning, verdict
from ..runtime.budget.usage import Usage
from ..runtime.errors import BudgetExceeded
from .calibration.calibrating import promised_error
from .costs import Cost
from .racing import finite
from .ranking import Merit, Scored, as_compared, cheapest_within, quality
from .recommendation import Change, Recommendation, recommend
from .selector import Selector, Trial
from .stage import StageReport
from .targets.base import Target


@dataclass(frozen=True)
class Choice:
    """Why the winner was chosen, where that was not simply for the most right answers on validation."""

    winner: Merit
    best: Merit
    within: float
    is_averaged: bool

    @classmethod
    def of(cls, selector: Selector) -> "Choice | None":
        winner = selector.winner()
        if winner is None or (selector.within is None and not selector.averaged):
            return None
        merits = list(map(selector.merit_of, selector.contenders()))
        best = merits[cheapest_within(merits, 0)]
        return cls(selector.merit_of(winner), best, selector.within or 0, bool(selector.averaged))

    def figures(self) -> dict[str, Any]:
        merits = {"winner": self.winner, "best": self.best}
        known = {name: {**each._asdict(), "cost": finite(each.cost)} for name, each in merits.items()}
        return {"within": self.within, "averaged": self.is_averaged, **known}

    def words(self, cost: Cost) -> str:
        winner, best = (f"{_score_in_words(each)} for {cost.words(each.cost)}" for each in (self.winner, self.best))
        how = (
            " Votes are compared by their mean over many draws from the validation samples." if self.is_averaged else ""
        )
        if self.winner == self.best:
            cheaper = f", and nothing cheaper is within {self._points} of it" if self.within else ""
            return f"{how} It scores best, {winner} a question{cheaper}.".strip()
        return (
            f"{how} It is the cheapest within {self._points} of the best: {winner} a question, against {best}.".strip()
        )

    @property
    def _points(self) -> str:
        return f"{self.within:g} point{'' if self.within == 1 else 's'}"


def _score_in_words(merit: Merit) -> str:
    if merit.mean is None or merit.mean == merit.score:
        return f"{merit.score:.1%}"
    return f"{merit.score:.1%} passed and a mean score of {merit.mean:.1%}"


@dataclass(frozen=True)
class CompileResult:
    """The outcome of a compile, whole or `stopped` by a budget.

    Attributes:
        tuned: The program of `best`, ready to save.
        best: The winner on the validation problems. If no trial ended, it is the untuned program, scored on nothing.
        voting: The control at the winner's cost, on the same problems: plain voting, or resampling under a checker.
        test: A result for each of `tested_programs`. After a stop, some are missing.
    """

    target: Target
    tuned: dspy.Module
    best: Scored
    best_trial: Trial | None
    trials: list[Trial]
    reports: list[StageReport]
    voting: Scored | None
    run_id: str
    test: dict[str, Evaluation] = field(default_factory=dict)
    paid: Usage = field(default_factory=Usage)
    saved_as: Path | None = None
    model_uri: str | None = None
    stopped: BudgetExceeded | None = None
    choice: Choice | None = None

    @property
    def dearest(self) -> Scored | None:
        """The dearest model alone, which is a control wherever layers may run on other models."""
        return next((report.dearest for report in self.reports if report.dearest), None)

    @property
    def voting_wins(self) -> bool:
        return self.voting is not None and quality(self.voting.result) > quality(self.best.result)

    @property
    def kept(self) -> str:
        """Which program is the result: "tuned" or "voting"."""
        keep = self.target.config.keep
        return "voting" if self.voting and (keep == "voting" or (keep == "best" and self.voting_wins)) else "tuned"

    @property
    def program(self) -> dspy.Module:
        return self.voting.program if self.voting and self.kept == "voting" else self.tuned

    @property
    def validation(self) -> Evaluation:
        return self.voting.result if self.voting and self.kept == "voting" else self.best.result

    @property
    def best_number(self) -> int:
        return self.best_trial.number if self.best_trial else 0

    @property
    def best_changes(self) -> str:
        start = f"the exemplars of {self.target.start.name}" if self.target.start else "the untuned exemplars"
        return ", ".join(self.best_trial.candidate.changes if self.best_trial else ()) or start

    @property
    def notes(self) -> list[str]:
        return [note for report in self.reports for note in report.notes]

    @property
    def harvest(self) -> dict[str, int]:
        harvests = [report.harvest for report in self.reports if report.harvest]
        return harvests[-1] if harvests else dict.fromkeys(self.target.harvest_counts, 0)

    @property
    def tested_programs(self) -> dict[str, dspy.Module]:
        voting = {"voting": self.voting.program} if self.voting else {}
        dearest = {"dearest": self.dearest.program} if self.dearest else {}
        return {**self.target.baselines(), "tuned": self.tuned, **voting, **dearest}

    @property
    def is_tested(self) -> bool:
        return bool(self.test) and not self.stopped

    @property
    def recommendation(self) -> Recommendation | None:
        """A recompile is judged against the program that it started from, and a first compile against the simplest.

        None if a limit stopped the compile, or if a first compile had no test.
        """
        target, noun, start = self.target, self.target.noun, self.target.start
        if self.stopped:
            return None
        if not self.test:
            reason = f"The new {noun} was not tested, so nothing shows that it is better. Add --test-size."
            return Recommendation(False, f"Keep {start.name}.", reason) if start else None

        def change_from(name: str) -> Change:
            (new, old), config = as_compared(self.test[self.kept], self.test[name]), target.config
            return Change(new, old, self.test_names[name], config.cost, config.within).without_errors()

        if not start and "voting" in self.test and (control := change_from("voting")).is_loss:
            return Recommendation(False, f"Use {control.name}.", control.words(f"The tuned {noun}"))
        # A search over models is for saving on the dearest one.
        rival = "untuned" if start else next(name for name in ("dearest", "cot", "untuned") if name in self.test)
        promised, old = promised_error(self.program), self.test[rival].confidence
        was_kept = promised == promised_error(self.tested_programs[rival]) and bool(old and old.answered)
        is_new_promise = promised is not None and not was_kept
        advice = recommend(change_from(rival), noun, start, is_new_promise)
        if self.best_number or self.kept != "tuned":
            return advice
        tried = f"{len(self.trials)} trial{'' if len(self.trials) == 1 else 's'} on {self.best.result.n} problems"
        kept = f"The search ({tried}) kept the prompts that it started with. A higher --effort tries more."
        return replace(advice, reason=f"{advice.reason} {kept}")

    @property
    def test_names(self) -> dict[str, str]:
        """What each program in the test is called in a sentence."""
        target = self.target
        return {
            "cot": "chain of thought",
            "untuned": target.start.as_tested if target.start else f"the untuned {target.noun}",
            "voting": target.control_name,
            "dearest": "the dearest model alone",
        }

    def summary(self) -> list[str]:
        if self.best_trial is None:
            return [f"No trial ended, so the {self.target.noun} is the untuned one."]
        lines = [
            f"{'Chosen' if self.choice else 'Best'} on validation: trial {self.best_number}, with {self.best_changes}."
        ]
        if self.choice:
            lines.append(self.choice.words(self.target.config.cost))
        if self.voting_wins:
            lines.append(f"{self.target.control_name.capitalize()} did better on validation.")
        return lines + self.notes

    def verdicts(self) -> list[str]:
        """The tuned program against each of the others in the test, and a warning if that was too small to tell."""
        tuned, names = self.test["tuned"], self.test_names
        for name in {"voting", "dearest"} & self.test.keys():
            names[name] += f" {self.target.config.cost.relative(self.test[name].records, to=tuned.records)}"
        gains = {words: tuned.against(self.test[name]) for name, words in names.items() if name in self.test}
        warning = sample_size_warning(gains[names["untuned"]] if self.target.start else next(iter(gains.values())))
        return [*(verdict(gain, words) for words, gain in gains.items()), *filter(None, [warning])]
