"""Printing a sweep."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from ...evaluation.statistics.verdicts import ORACLE_MARK, ORACLE_NOTICE
from ...experiments.layout import aligned, wrapped
from ...modules.strategies.self_consistency import SelfConsistency
from ...optimizers.costs import Cost
from ...optimizers.ranking import Scored
from ...optimizers.sweeps.findings import OPTIMISTIC, about_depth, advice_on, verdicts_on
from ...optimizers.sweeps.results import Sweep, SweepTrial
from .scores import print_checker_notice, print_other_outcomes, score_cells, score_headings
from .terminal import COLUMNS, say


def document(swept: Sweep) -> dict[str, Any]:
    front = swept.front
    return {
        "trials": [_trial(trial, swept.cost) | {"on_front": trial in front} for trial in swept.trials],
        "best": swept.best.params,
        "best_gain": swept.best_gain and swept.best_gain.figures(),
        "best_by_model": {model: trial.params for model, trial in swept.best_by_model.items()},
        "recommended": swept.recommended.params,
        "front": [trial.params for trial in front],
        "cost": swept.cost.unit,
        "untried": swept.untried,
        "oracle": any(trial.result.oracle for trial in swept.trials),
    }


def _trial(trial: SweepTrial, cost: Cost) -> dict[str, Any]:
    control = None
    if trial.control:
        gain = trial.result.against(trial.control.result)
        control = {"depth": trial.control.program.depth, **_figures(trial.control, cost), "gain": gain.figures()}
    return {"params": trial.params, **_figures(trial, cost), "stopped_early": trial.stopped_early, "control": control}


def _figures(entry: Scored, cost: Cost) -> dict[str, Any]:
    return {**entry.result.figures(), "cost_per_question": cost.known(entry.result.records)}


def print_sweep(swept: Sweep) -> None:
    """The recommendation, the table, and what may be said of it."""
    trials = [trial for trial in swept.trials if trial.result.n]
    if not trials:
        return
    if advice := advice_on(swept):
        say("\n".join(map(wrapped, advice)) + "\n")
    _print_table(trials, swept)
    print_other_outcomes({trial.label: trial.result for trial in trials})
    print_checker_notice(trial.result for trial in trials)
    for line in [*verdicts_on(swept), *_notes(trials, swept)]:
        say(wrapped(line))


def _notes(trials: list[SweepTrial], swept: Sweep) -> Iterator[str]:
    if any(trial.program.depth for trial in trials):
        yield about_depth(all(isinstance(trial.program, SelfConsistency) for trial in trials))
    if trials[1:]:
        yield f"A row on the front beats every cheaper row. {OPTIMISTIC}"
    if any(trial.result.oracle for trial in trials):
        mixed = "" if swept.best.result.oracle else " They are left out of the front and the recommendation."
        yield ORACLE_NOTICE + mixed
    if any(trial.stopped_early for trial in trials):
        yield "A setting that stopped early was shown to be worse than one that costs no more. --no-race runs it out."
    if swept.untried:
        tried = len({trial.setting for trial in trials})
        yield f"Tried {tried:,} of {tried + swept.untried:,} settings."


def _print_table(trials: list[SweepTrial], swept: Sweep) -> None:
    """If the names leave the figures no room, each setting's name gets a line of its own above its depths."""
    header = [*score_headings(trial.result for trial in trials), "Calls", "Per question"]
    if any(trial.control for trial in trials):
        header += ["Resampling", "Its cost"]
    marks = dict.fromkeys(swept.front, "on the front")
    marks |= {swept.best: "best", swept.recommended: "recommended"} if trials[1:] else {}
    figures = [[*_figure_cells(trial, swept.cost)[: len(header)], _mark(trial, marks)] for trial in trials]

    def lines(names: Iterable[str]) -> list[str]:
        rows = [[name, *cells] for name, cells in zip(names, figures, strict=True)]
        return aligned([["Program", *header, ""], *rows], text_columns=1).split("\n")

    table = lines(trial.name for trial in trials)
    if max(map(len, table)) > COLUMNS:
        top, *rows = lines(f"  {trial.label.removeprefix(trial.setting).removeprefix(', ')}" for trial in trials)
        table = [top]
        for setting, group in groupby(zip(trials, rows, strict=True), lambda pair: _setting_name(pair[0])):
            table += [wrapped(setting), *(row for _, row in group)]
    say("\n".join(table) + "\n")


def _setting_name(trial: SweepTrial) -> str:
    return trial.setting + (ORACLE_MARK if trial.result.oracle else "")


def _figure_cells(trial: SweepTrial, cost: Cost) -> list[str]:
    result, control = trial.result, trial.control
    return [
        *score_cells(result),
        f"{result.usage.calls:,}",
        cost.words(cost.of(result.records)),
        f"{control.result.score:.1%}" if control else "",
        cost.words(cost.of(control.result.records)) if control else "",
    ]


def _mark(trial: SweepTrial, marks: Mapping[SweepTrial, str]) -> str:
    if not trial.is_whole:
        return "stopped early" if trial.stopped_early else "partial"
    return marks.get(trial, "")
