"""The compile driver. Programs, verifiers and judges all take these steps: search, choose, save, test and log."""

from dataclasses import replace
from functools import partial
from typing import Any

from ..data.problems import fingerprint
from ..data.splits import Splits
from ..evaluation.records import Evaluation
from ..evaluation.runs.logging import log_depths, logged_command, program_label, publish, run_name
from ..metrics.grader import CHECKER
from ..modules.files.program_file import save, save_untested
from ..modules.strategy import Strategy
from ..runtime.budget.usage import billing
from ..runtime.errors import BudgetExceeded, ReflectuneError
from ..runtime.outputs import Output
from ..tracking.runs import Run
from .config import AUTO
from .provenance import provenance_of
from .racing import Race
from .ranking import Scored, require_answers
from .results import Choice, CompileResult
from .selector import Candidate, Selector, Trial
from .stage import Stage, StageReport
from .targets.base import Target


def compile_target(
    target: Target, splits: Splits, out: Output | None = None, experiment: str | None = None
) -> CompileResult:
    """Tune `target`, and score the winner on the test split if there is one, as one tracked run.

    If a budget stops it, the result says so in `stopped` and has the best program so far.

    Args:
        splits: From the target's `separate` or `held_apart`.
        out: Where the program is saved: once before its test, so that a fault there cannot lose it, and once after.
        experiment: The MLflow experiment, when no run is active to nest under.
    """
    target.warn_of(splits)
    named = {name: rows for name, rows in splits._asdict().items() if rows}
    with logged_command("compile", target.student, named, experiment, target.config.metric) as (run, bill):
        result = _calibrated(tune(target, splits, run))
        _log_search(run, result)
        if splits.test and not result.stopped:
            if out:
                save_untested(result.program, out)
            result = _test(result, splits, run)
        recommendation = result.recommendation
        if out and target.start and recommendation and not recommendation.use_new:
            out.spare_source()
        saved_as = save(result.program, out) if out else None
        _log_outcome(run, result)
        model_uri = None
        if result.stopped:
            run.mark_stopped()
        elif isinstance(result.program, Strategy):
            model_uri = publish(run, result.program)
    return replace(result, paid=bill.paid, saved_as=saved_as, model_uri=model_uri)


def tune(target: Target, splits: Splits, run: Run) -> CompileResult:
    """Score the untuned program, give each optimizer its turn, run the control, and choose. A worker does only this."""
    config = target.config
    settings = {name: getattr(config, name) for name in ("trials", "max_exemplars", "tune_solver", "keep")}
    optional = {"teacher": config.teacher and config.teacher.model, "max_cost_per_question": config.cost.ceiling}
    settings |= {"optimizer": ",".join(config.optimizers), "cost": config.cost.unit}
    optional["layer_lms"] = ", ".join(lm.model for lm in config.layer_lms)
    settings |= {} if config.within is None else {"within": config.within}
    run.log(settings | {name: value for name, value in optional.items() if value})

    race = Race(splits.validation, target.runner, config.seed)
    selector = Selector(race, config.cost, target, on_trial=partial(_log_trial, run, target), within=config.within)
    untuned = target.prepared(target.untuned(), splits.train + splits.validation)
    reports: list[StageReport] = []
    voting = stopped = None
    try:
        called = target.start.name if target.start else f"the untuned {target.noun}"
        selector.enter(Candidate(untuned), target.depths, f"Trial 0: {called}")
        for optimizer, candidates in target.stages():
            reports.append(StageReport(optimizer))
            base = _base(selector, target)
            stage = Stage(
                config,
                candidates,
                base,
                target.depths,
                splits.train,
                selector,
                reports[-1],
                run,
                target.log_result,
                target.has_workers,
            )
            _run_stage(target, stage)
        voting = target.control(selector, _require_leader(selector))
    except BudgetExceeded as stop:
        stopped = stop
    if voting:
        with run.child(target.control_name, "voting") as child:
            target.log_result(child, voting.program, voting.result, "validation")
    if AUTO in config.optimizers:
        for report in reports:
            report.beside = sum(each.candidates for each in reports) - report.candidates

    best = selector.winner() or selector.cheapest()
    best_trial = selector.trial_of(best) if best else None
    if best_trial and best and best is not best_trial.best and Choice.of(selector):
        # A trial is logged at its most accurate depth, and another of its depths has won.
        best_trial = selector.keep(best_trial.candidate, {best.program.depth: best})
    if best is None:  # The limit came before any trial had ended.
        nothing = target.runner.run(untuned, [])
        best = Scored(untuned, replace(nothing, unfinished=len(splits.validation)))
    tuned = target.to_save(best.program)
    result = CompileResult(target, tuned, best, best_trial, selector.trials, reports, voting, run.id, stopped=stopped)
    result = replace(result, choice=Choice.of(selector))
    tuned.provenance = _provenance(result, best.result, splits)
    result.program.provenance = _provenance(result, result.validation, splits)
    return result


def _calibrated(result: CompileResult) -> CompileResult:
    """A search that was stopped spends no more, and so leaves a program that is to abstain abstaining on everything."""
    target, program = result.target, result.program
    try:
        target.calibrate(program, result.validation, may_pay=result.stopped is None)
    except BudgetExceeded as stop:
        result, program.provenance["partial"] = replace(result, stopped=stop), True
    if target.calibration:
        program.provenance["abstention"] = target.calibration.figures()
    return result


def _base(selector: Selector, target: Target) -> Trial:
    """The best program so far of those that ran at full depth, from which the next optimizer starts."""
    leader = selector.leader()
    if leader is not None and (max(selector.trial_of(leader).by_depth) or not max(target.depths)):
        return selector.trial_of(leader)
    whole = [each.best for each in selector.trials if each.by_depth.keys() == set(target.depths) and each.best.is_whole]
    return selector.trial_of(selector.best_of(whole)) if whole else selector.trials[0]


def _run_stage(target: Target, stage: Stage) -> None:
    before = len(stage.selector.trials)
    with billing() as bill:
        try:
            target.search(stage)
        finally:
            stage.report.paid = bill.paid
            if not stage.report.candidates:  # One of DSPy's optimizers counts its own, and enters only the best.
                stage.report.count(stage.selector.trials[before:], stage.selector)
            if stage.report.ruled_out:
                stage.report.notes.append(target.ruled_out_note.format(stage.report.ruled_out))


def _require_leader(selector: Selector) -> Scored:
    leader, cost = selector.winner(), selector.cost
    best = leader or selector.cheapest()
    assert best is not None
    require_answers(best.result)
    if leader is None:
        raise ReflectuneError(
            f"No candidate fits the ceiling: the cheapest uses {cost.words(cost.of(best.result.records))} a question. "
            "Raise the ceiling, or try --zero-shot. Running again repeats no call."
        )
    return leader


def _provenance(result: CompileResult, scores: Evaluation, splits: Splits) -> dict[str, Any]:
    target, voting, (train, validation, _) = result.target, result.voting, splits
    optimizer, is_partial = ",".join(target.config.optimizers), result.stopped is not None
    informed = [*train, *validation, *(target.calibration.problems if target.calibration else ())]
    return provenance_of(target.student, optimizer, informed, result.run_id, is_partial) | {
        "seed": target.config.seed,
        "train": {"n": len(train), "fingerprint": fingerprint(train)},
        "validation": {**target.figures(scores), "fingerprint": fingerprint(validation)},
        "voting": voting and {"votes": voting.program.depth + 1, **voting.result.figures()},
        "harvest": result.harvest,
        "searches": [report.figures() for report in result.reports],
        "trials": len(result.trials),
        **({"scored_by": "checker"} if scores.grader == CHECKER else {}),
        "best_trial": result.best_number,
        **({"choice": result.choice.figures()} if result.choice else {}),
        **target.provenance(),
    }


def _test(result: CompileResult, splits: Splits, run: Run) -> CompileResult:
    """Score the tuned program and its baselines on problems that informed no choice."""
    target = result.target
    for name, program in result.tested_programs.items():
        called = target.control_name.split()[-1] if name == "voting" else name
        called = target.start.name if target.start and name == "untuned" else called
        scores = target.runner.run_to_limit(target.prepared(program, splits.test), splits.test, f"Testing {called}")
        if scores.stopped:
            result.program.provenance["partial"] = True
            return replace(result, stopped=scores.stopped)
        result.test[name] = scores
        with run.child(run_name(f"test: {called}", program), "test") as child:
            child.log(tags={"tested": name})
            target.log_result(child, program, scores, "test")
    figures = target.figures(result.test[result.kept])
    result.program.provenance["test"] = {**figures, "fingerprint": fingerprint(splits.test)}
    return result


def _log_trial(run: Run, target: Target, trial: Trial) -> None:
    candidate, best = trial.candidate, trial.best
    name = f"trial {trial.number}" if trial.number else "trial 0: untuned"
    with run.child(run_name(name, candidate.program), "trial") as child:
        params = {"trial": trial.number, "deepest_tried": max(trial.by_depth)}
        child.log(params, tags={"stopped_early": best.stopped_early, "optimizer": candidate.optimizer or "none"})
        child.log(tags={"change": candidate.changes[-1]} if candidate.changes else {})
        title = f"Trial {trial.number}, with {', '.join(candidate.changes) or 'no change'}"
        if len(trial.by_depth) > 1:
            title += ", at its best depth"
        findings = ["Stopped early: it had little hope of winning."] if best.stopped_early else []
        target.log_result(child, best.program, best.result, "validation", title=title, findings=findings)
        log_depths(
            child, {depth: each.result for depth, each in trial.by_depth.items() if each.result.n == best.result.n}
        )


def _log_search(run: Run, result: CompileResult) -> None:
    metrics: dict[str, float] = {f"harvest_{name}": count for name, count in result.harvest.items()}
    metrics["candidates"] = sum(report.candidates for report in result.reports)
    if result.validation.n:
        metrics |= result.target.headline("validation", result.validation)
    control = {"control": result.target.control_name} if result.voting else {}
    choice = {"choice": result.choice.words(result.target.config.cost)} if result.choice else {}
    run.log(
        metrics=metrics, tags={**choice, "best_trial": result.best_number, "voting_wins": result.voting_wins, **control}
    )
    result.target.log_trials(run, result.trials, result.voting)


def _log_outcome(run: Run, result: CompileResult) -> None:
    """The parent run shows the program that was kept: on the test split, or else on the validation split."""
    target = result.target
    if result.is_tested:
        scores, split, where = result.test[result.kept], "test", "on test problems that informed no choice"
        findings = result.verdicts() + result.summary()
        if result.kept != "tuned":
            findings.insert(0, "These verdicts are on the tuned program, which was not kept.")
    else:
        scores, split, where = result.validation, "validation", "on the validation problems"
        findings = ["It was chosen on these problems, so its score is optimistic.", *result.summary()]
        if result.stopped:
            findings.append("Partial: a limit stopped this compile.")
    findings += [str(target.calibration)] if target.calibration else []
    if recommendation := result.recommendation:
        run.log(tags={"recommendation": str(recommendation)})
        findings.insert(0, str(recommendation))
    title = f"Kept {program_label(result.program)}, {where}"
    target.log_result(run, result.program, scores, split, title=title, findings=findings)
    for name, each in result.test.items():
        if name != result.kept:
            run.log(metrics=target.headline(name, each))
