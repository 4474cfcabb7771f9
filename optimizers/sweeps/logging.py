"""What a sweep writes to its run: a child for each setting and depth, and the findings."""

from collections.abc import Sequence

from ...evaluation.runs.descriptions import score_of
from ...evaluation.runs.logging import log_depths, log_result, run_name
from ...evaluation.runs.record_file import CONTROL_RECORDS, to_bytes
from ...evaluation.statistics.intervals import PairedDifference
from ...tracking.runs import Run
from ..costs import Cost
from ..plotting import log_sweep_plots
from .findings import OPTIMISTIC, advice_on, verdicts_on
from .results import Sweep, SweepTrial


def log_setting(run: Run, trials: Sequence[SweepTrial], cost: Cost) -> list[Run]:
    """A child run for each depth."""
    children = []
    for trial in trials:
        with run.child(run_name(trial.label, trial.program), "setting") as child:
            log_result(child, trial.program, trial.result, title=trial.label, findings=_about(trial))
            _log_control(child, trial, trial.result.against(trial.control.result) if trial.control else None)
            metrics = {"cost_per_question": cost.known(trial.result.records), **trial.control_figures(cost)}
            varied = {f"swept_{name}": value for name, value in trial.params.items()}
            child.log(varied, metrics, {"stopped_early": trial.stopped_early})
        children.append(child)
    return children


def log_findings(run: Run, swept: Sweep, children: dict[SweepTrial, Run]) -> None:
    """The parent has the best trial's results, and the main figures of the recommended one."""
    best, recommended, front = swept.best, swept.recommended, swept.front
    headline, *reasons = advice_on(swept) or [""]
    partial = ["Partial: a limit stopped this sweep before its end."] if swept.stopped else []
    title = f"{headline} Best is {best.label}" if recommended is not best else headline.removesuffix(".") or best.label
    findings = [*partial, *reasons, *verdicts_on(swept), *([OPTIMISTIC] if headline else [])]
    log_result(run, best.program, best.result, title=title, findings=findings)
    figures = {
        "cost_per_question": swept.cost.known(best.result.records),
        "recommended_accuracy": recommended.result.accuracy if recommended.result.n else None,
        "recommended_cost_per_question": swept.cost.known(recommended.result.records),
    }
    run.log(metrics=figures | best.control_figures(swept.cost))
    _log_by_depth(run, [each for each in swept.trials if each.setting == best.setting], best.result.n)
    _log_control(run, best, swept.best_gain)
    run.log({"cost": swept.cost.unit}, tags={"best": best.label, "recommended": recommended.label})
    for trial in filter(children.__contains__, front):
        children[trial].log(tags={"on_front": True, "recommended": trial is recommended})
    run.log_table(swept.rows(), "trials.json")
    log_sweep_plots(run, [(trial.label, trial, trial.control) for trial in swept.trials], front, swept.cost)


def _log_by_depth(run: Run, trials: Sequence[SweepTrial], problems: int) -> None:
    log_depths(run, {each.program.depth: each.result for each in trials if each.result.n == problems})
    for each in trials:
        if each.control:
            control = each.control.result
            score = {"control_score_by_depth": control.score} if control.grader.gives_points else {}
            run.log(metrics={"control_accuracy_by_depth": control.accuracy, **score}, step=each.program.depth)


def _about(trial: SweepTrial) -> list[str]:
    if trial.stopped_early:
        return ["Stopped early: it was shown to be worse than a setting that costs no more."]
    return [f"Resampling at the nearest cost: {score_of(trial.control.result)}."] if trial.control else []


def _log_control(run: Run, trial: SweepTrial, gain: PairedDifference | None) -> None:
    if trial.control and gain:
        figures = dict(zip(("", "_low", "_high"), (gain.difference, *gain.interval), strict=True))
        name = "lead" if gain.by_points else "gain"  # In problems won, which is no gap in score.
        run.log(metrics={f"{name}_over_control{end}": value for end, value in figures.items()})
        run.log_bytes(to_bytes(trial.control.result), CONTROL_RECORDS)
