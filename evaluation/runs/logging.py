"""What a program and its results look like in an MLflow run."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from typing import Any

import dspy

from ...data.problems import Problem, bad_rows_beside, digests, question_of
from ...metrics.dspy_metrics import Metric, answer_match, grader_of
from ...metrics.grader import CHECKER, OUTPUTS, Grader
from ...modules.attempts import Confidence
from ...modules.files.identity import digest_of, file_name_of
from ...modules.files.program_file import fits_a_file, to_json
from ...modules.strategy import Strategy
from ...runtime import progress
from ...runtime.budget.limits import current_budget
from ...runtime.budget.usage import Bill, Usage, billing, total
from ...runtime.errors import ModelError
from ...runtime.lm.model_spec import ModelSpec
from ...tracking.inputs import Split, sources_of
from ...tracking.publishing import publish_program
from ...tracking.runs import Run, start_run
from ..inspection import model_of, require_all_metered, tuned_on, uses_oracle
from ..judging import SELF_JUDGED, judges_itself, require_fit
from ..layers import is_replayed
from ..plots.confidence import confidence_plot
from ..plots.drawing import log_plot
from ..records import ERROR, GROUPINGS, Evaluation, Record
from ..statistics.verdicts import ORACLE_MARK
from .descriptions import caveats, note, score_of
from .problem_trace import problem_id
from .record_file import RECORDS, TUNED_ON, to_bytes
from .traces import about_sample, sample_size, trace_sample

_MAKERS = ("compile", "sweep")
# What a command's page leads with, of those that its result has.
_FIRST_METRICS = (
    *("held_out_accuracy", "held_out_n", "score", "f1"),
    *("accuracy", "accuracy_low", "accuracy_high", "n", "correct", "tokens_per_question", "usd"),
)


@cache
def version_tags() -> Mapping[str, str]:
    return {f"{name}_version": version(name) for name in ("reflectune", "dspy")}


def limit_params() -> dict[str, Any]:
    return known(vars(budget.limits)) if (budget := current_budget()) else {}


def model_params(model: ModelSpec) -> dict[str, Any]:
    options = {f"model_{name}": value for name, value in model.options.items()}
    return known({"model": model.name, "api_base": model.api_base, **options})


def run_name(what: str, program: dspy.Module) -> str:
    return what + ORACLE_MARK if uses_oracle(program) else what


def strategy_name(program: dspy.Module) -> str:
    return program.name if isinstance(program, Strategy) else type(program).__name__


def program_params(program: dspy.Module) -> dict[str, Any]:
    params: dict[str, Any] = {"strategy": strategy_name(program)}
    if isinstance(program, Strategy):
        params |= {"depth": 0, **program.resolved_settings()}
        if gate := params.get("gate"):
            params |= {"gate" if key == "name" else f"gate_{key}": value for key, value in gate.items()}
        params |= {f"{role}_model": each.lm.model for role, each in program.roles().items() if each.lm}
        params |= {f"{place}_model": model.spec.label for place, model in program.layer_models().items()}
        params |= {f"{role}_exemplars": len(program.exemplars(role)) for role in program.roles()}
    return params


def program_label(program: dspy.Module) -> str:
    has_layers = isinstance(program, Strategy) and program.has_layers
    return strategy_name(program) + (f", depth {program.depth}" if has_layers else "")


def program_tags(programs: Sequence[dspy.Module]) -> dict[str, Any]:
    gates = (each.gate.name for each in programs if isinstance(each, Strategy) and each.gate)
    return {
        "strategy": _listed(map(strategy_name, programs)),
        "gate": _listed(gates) or "no gate",
        "oracle": all(map(uses_oracle, programs)),
    }


def _log_setup(run: Run, programs: Sequence[dspy.Module], data: str, grader: Grader) -> None:
    """What is known before any call: the models, the budget and the problems."""
    first, *_ = models = [model_params(ModelSpec.of(model_of(program))) for program in programs]
    params = known({"data": data or None, "seed": getattr(model_of(programs[0]), "ledger_seed", None)})
    params |= _grader_params(grader)
    tags = {**params, **version_tags()}
    for name, split in run.splits.items():
        params |= {f"{name}_size": split.size, f"{name}_fingerprint": split.fingerprint}
    if all(model == first for model in models):  # Or else each child run has its own.
        params, tags = params | first, tags | {"model": first["model"]}
    tags |= program_tags(programs)
    run.share(params, tags)
    named = {"model": _listed(model["model"] for model in models)}
    scored = {"data_fingerprint": [*run.splits.values()][-1].fingerprint}
    run.log(params | named | limit_params(), tags=tags | named | scored)
    run.log_inputs(*run.splits)


def _grader_params(grader: Grader) -> dict[str, str]:
    """Nothing for the rules, nor for a user's metric. A run's records name those too."""
    if grader in (OUTPUTS, CHECKER):
        return {"grader": grader.name}
    return {"grader": grader.name, "judge_model": grader.model, "judge_prompts": grader.prompts} if grader.model else {}


def known(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def count_tuned_on(program: dspy.Module, problems: Sequence[Problem]) -> int:
    seen = tuned_on(program)
    return sum(not seen.isdisjoint(digests(problem)) for problem in problems) if seen else 0


def announce_tuned_on(run: Run, program: dspy.Module, problems: Sequence[Problem]) -> None:
    if count := count_tuned_on(program, problems):
        run.log(tags={"problems_tuned_on": count})
        outcome = f"The held-out score is on the other {len(problems) - count}."
        if count == len(problems):
            outcome = "None is left for a held-out score. Score it on other problems."
        progress.notify(
            f"This program was tuned on {count} of these {len(problems)} problems, or on variants of them. {outcome}"
        )


def log_result(
    run: Run,
    program: dspy.Module,
    result: Evaluation,
    split: str | None = None,
    *,
    title: str = "",
    findings: Iterable[str] = (),
    own_metrics: Mapping[str, float] | None = None,
) -> None:
    """The program, its figures and its records; for a command's own run, some traces too.

    The run's description has `title` or the program's label, the score, and then `findings`. `own_metrics` are those
    of a measure with rules of its own, such as a judge's, and replace any of the same name.
    """
    figures = result.figures()
    metrics = {name: figures[name] for name in ("n", "correct", "errors", "unfinished", "usd", *result.usage.counts())}
    if result.n:
        low, high = figures["interval"]
        metrics |= {"accuracy": result.accuracy, "accuracy_low": low, "accuracy_high": high}
    if answered := result.n - result.errors:
        used = total(record.usage for record in result.records if record.status != ERROR)
        metrics |= {"tokens_per_question": round(used.tokens / answered, 1)}
        metrics |= {"seconds_per_problem": None if used.seconds is None else used.seconds / answered}
    metrics |= {f"status_{status}": count for status, count in result.statuses.items()}
    metrics |= _log_confidence(run, result.held_out or result)
    metrics |= _log_judging(run, result, figures)
    diagnosis = result.diagnosis()
    metrics |= {name: diagnosis[name] for name in ("parse_failures", "failed_programs", "answering_prompts")}
    metrics |= {f"gate_{name}": count for name, count in (diagnosis["gate_errors"] or {}).items()}
    for layer in diagnosis["layers"]:
        counts = {f"layer_{name}": count for name, count in layer.items() if name != "layer"}
        run.log(metrics=counts, step=layer["layer"])
    params = program_params(program) | _grader_params(result.grader)
    tags = program_tags([program]) | {"oracle": result.oracle, **({"split": split} if split else {})}
    tags |= known({"program_digest": digest_of(program)})
    tags |= {"partial": True} if result.partial else {}
    tags |= {"replay": True} if "replay" in figures else {}
    # A command's own run is told before its first call.
    is_scored_child = split is None and not run.is_command
    if is_scored_child and (count := count_tuned_on(program, [record.problem for record in result.records])):
        tags |= {"problems_tuned_on": count}
        findings = [*findings, f"Not a held-out score: the program was tuned on {count} of these problems."]
    title = title or program_label(program)
    scores = [f"{title}: {score_of(result)}."]
    if (held_out := result.held_out) and held_out.n < result.n:
        low, high = held_out.interval
        fair = {"n": held_out.n, "accuracy": held_out.accuracy, "accuracy_low": low, "accuracy_high": high}
        fair |= {"score": held_out.score} if result.grader.gives_points else {}
        metrics |= dict(as_metrics(fair, "held_out_"))
        scores = [
            f"{title}, held out: {score_of(held_out)}.",
            f"With the {result.n - held_out.n:,} problems that it was tuned on: {score_of(result)}.",
        ]
    tags |= note([*scores, *caveats(result), *findings, about_sample(run, result) if run.is_command else ""])
    if "model" not in run.params:
        params |= model_params(ModelSpec.of(model_of(program)))
        tags |= {"model": params["model"]}
    if (scored := split or "data") in run.splits:
        tags |= {"data_fingerprint": run.splits[scored].fingerprint}
        if not run.is_command:
            run.log_inputs(scored)
    metrics |= own_metrics or {}
    first = {name: metrics[name] for name in _FIRST_METRICS if name in metrics}
    run.log(params, first | metrics, tags, is_result=True)
    run.log_table([_row(index, record, result) for index, record in enumerate(result.records)], "problems.json")
    run.log_file(RECORDS, lambda: to_bytes(result))
    if fits_a_file(program):
        run.log_text(to_json(program), "program.json")
    elif seen := tuned_on(program):
        run.log_text(json.dumps({"tuned_on": " ".join(sorted(seen))}), TUNED_ON)
    if run.is_command:
        trace_sample(run, result)


def _log_confidence(run: Run, result: Evaluation) -> dict[str, Any]:
    """Logs the plot, in a command's own run. Returns the metrics."""
    if (found := result.confidence) is None:
        return {}
    if run.is_command:
        log_plot(run, "confidence", lambda: confidence_plot(found), is_replayed(result.records))
    figures = {"coverage": found.coverage, "error_among_answered": found.error}
    return figures | {"brier": found.brier, "calibration_error": found.calibration_error}


def _log_judging(run: Run, result: Evaluation, figures: Mapping[str, Any]) -> dict[str, Any]:
    """Logs the table of points, if there are any. Returns the metrics."""
    metrics = {name: value for name, value in figures.items() if name.startswith("judge_") and name != "judge_model"}
    if result.n and result.grader.gives_points:
        low, high = result.score_interval
        metrics |= {"points": result.points, "score": result.score, "score_low": low, "score_high": high}
        rows = [{"by": field, **group} for field in GROUPINGS for group in figures[f"by_{field}"]]
        run.log_table(rows, "scores.json")
    return metrics


def publish(run: Run, program: Strategy) -> str | None:
    """Log a finished program's prompts and model. Returns the model's URI, if it has one by now."""
    return publish_program(run, program, program_params(program))


def log_depths(run: Run, by_depth: Mapping[int, Evaluation]) -> None:
    for depth, result in by_depth.items():
        used = result.usage
        figures = {"accuracy": result.accuracy, "calls": used.calls, "tokens": used.tokens, "usd": used.usd or None}
        figures |= {"seconds": used.seconds, "score": result.score if result.grader.gives_points else None}
        run.log(metrics={f"{name}_by_depth": value for name, value in figures.items()}, step=depth)


@contextmanager
def logged_command(
    command: str,
    program: dspy.Module | list[Strategy],
    splits: Mapping[str, Sequence[Problem]],
    experiment: str | None,
    metric: Metric = answer_match,
) -> Iterator[tuple[Run, Bill]]:
    """The parent run of a command, and its bill, which is logged even if the command fails."""
    programs = program if isinstance(program, list) else [program]
    for each in programs:
        model_of(each)  # Refuses a missing model before a run is started.
        require_all_metered(each)
    require_fit(metric, programs)
    grader = grader_of(metric)
    sample_size()  # Refuses a bad setting likewise.
    data = sources_of([problem for split in splits.values() for problem in split])
    name = f"{command} {_listed(map(strategy_name, programs))}" + (f" on {data}" if data else "")
    with start_run(run_name(name, min(programs, key=uses_oracle)), experiment) as run, billing() as bill:
        run.is_command, run.splits = True, {name: Split.of(split) for name, split in splits.items()}
        run.hold_metrics()
        files = _listed(filter(None, map(file_name_of, programs))) or None
        # A command that makes a program is named for the file that it writes.
        run.log(tags=known({"command": command, "started_from" if command in _MAKERS else "program_file": files}))
        _log_setup(run, programs, data, grader)
        if bad_rows := bad_rows_beside(problem for split in splits.values() for problem in split):
            run.log(metrics={"bad_rows": bad_rows})
        if judges_itself(metric, programs):
            run.log(tags={"judges_itself": True})
            progress.notify(SELF_JUDGED)
        if grader.model and any(map(uses_oracle, programs)):
            progress.notify("The oracle gate goes by the rules, so it may refuse an answer that the judge accepts.")
        try:
            yield run, bill
        except ModelError as error:
            run.log(tags=note([f"Failed: {error}"]))
            raise
        finally:
            run.log(metrics=paid_figures(bill.paid) | bill.reuse.figures())


def paid_figures(paid: Usage) -> dict[str, Any]:
    """`paid_usd` is None if a call had no known price."""
    return {f"paid_{name}": value for name, value in {**paid.counts(), "usd": paid.usd}.items()}


def as_metrics(figures: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, float]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from as_metrics(value, f"{prefix}{name}_")
        elif isinstance(value, int | float) and not isinstance(value, bool):
            yield f"{prefix}{name}", value


def _row(index: int, record: Record, result: Evaluation) -> dict[str, Any]:
    judged = {"points": record.points, "reason": record.reason, "judge_calls": record.judge_usage.calls}
    return {
        "id": problem_id(record, index),
        "status": record.status,
        "gold": record.gold,
        "answer": record.answer,
        "question": question_of(record.problem),
        "solution": record.solution,
        "attempts": " | ".join(attempt.answer or "no answer" for attempt in record.attempts),
        "correct": record.correct,
        **({"score": record.score} if result.is_graded else {}),
        "oracle": result.oracle,
        **record.usage.counts(),
        "error": record.error,
        **((record.confidence or Confidence()).as_data() if result.confidence else {}),
        **(judged if result.grader.model else {}),
    }
