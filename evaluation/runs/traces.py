"""Traces, made from a run's records after the fact: a sample when the run ends, and any other on request."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from ...runtime import progress
from ...runtime.errors import InputError, require_count, unknown_name
from ...tracking.runs import Run
from ...tracking.traces import LONGEST_TAG, Span, Trace, add_traces, log_traces, storable, trace_id
from ..records import Evaluation
from ..statistics.verdicts import ORACLE_MARK
from .problem_trace import OUTCOMES, UNJUDGED, outcome_of, problem_id, problem_trace, rows_by_interest
from .stored import open_run

DEFAULT_SAMPLE = 8
_LONGEST_PREVIEW, _LONGEST_ANSWER = 1000, 30
_STATUSES = ("wrong", "no_answer", "cut_off")


def sample_size() -> int:
    text = os.getenv("REFLECTUNE_TRACES", "").strip() or str(DEFAULT_SAMPLE)
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise InputError(f"REFLECTUNE_TRACES is how many problems of a run to trace, 0 or more; got {text!r}.")
    return int(text)


def about_sample(run: Run, result: Evaluation) -> str:
    """What the run's page says of its traces, if they are only some of its problems."""
    if sample_size() >= result.n:
        return ""
    some = f"Traces show {sample_size()} of the {result.n:,} problems, chosen for their failures and repairs. "
    return f"{some if sample_size() else ''}To trace any problem: reflectune trace {run.id[:8]} ID"


def trace_sample(run: Run, result: Evaluation) -> None:
    """Trace the most interesting problems of a run that is under way."""
    log_traces(run, rows_by_interest(result.records)[: sample_size()], partial(_trace_of, result, run.params))


def trace(
    run: str, problems: Iterable[str | int] = (), *, only: str | None = None, limit: int | None = None
) -> list[dict[str, Any]]:
    """Trace problems of a finished run in MLflow, from its records, and return what happened. No model is called.

    Each problem is a dictionary with its outcome and its `layers`. It also has the `trace_id`, and `is_new`,
    which is false if the problem had been traced before.

    Args:
        run: A run's id, the start of its id, its name, or "latest".
        problems: Their ids, or 0-based rows of the run's table. By default, the most interesting `limit` of them.
        only: Choose among those that were "fixed", "broken", "passed_wrong" or "failed", or that have this status.
        limit: 8 by default.
    """
    named = [problems] if isinstance(problems, str | int) else list(problems)
    if named and (only is not None or limit is not None):
        raise InputError("Name the problems, or choose them with --only and --limit, but not both.")
    if limit is not None:
        require_count("The limit", limit, minimum=1)
    if only is not None and only not in (*OUTCOMES, *_STATUSES):
        raise unknown_name("outcome", only, (*OUTCOMES, *_STATUSES))
    stored = open_run(run)
    result = stored.evaluation()
    rows = _rows_named(result, named, str(stored)) if named else _rows_chosen(result, only, limit or DEFAULT_SAMPLE)
    with progress.spinner("Tracing"):
        new = add_traces(stored, rows, partial(_trace_of, result, stored.params))
    return [
        {**problem_trace(result, row), "run_id": stored.id, "trace_id": trace_id(stored.id, row), "is_new": row in new}
        for row in rows
    ]


def _rows_chosen(result: Evaluation, only: str | None, limit: int) -> list[int]:
    def is_wanted(row: int) -> bool:
        record = result.records[row]
        return not record.correct if only == "failed" else only in (None, record.status, outcome_of(record))

    return list(filter(is_wanted, rows_by_interest(result.records)))[:limit]


def _rows_named(result: Evaluation, names: Sequence[str | int], run: str) -> list[int]:
    by_id: dict[str, list[int]] = {}
    for row, record in enumerate(result.records):
        by_id.setdefault(problem_id(record, row), []).append(row)
    by_name = {str(row): [row] for row in range(result.n)} | by_id
    unknown = [name for name in names if str(name) not in by_name]
    if unknown:
        known = f"an id such as {next(iter(by_id))!r}, or a row from 0 to {result.n - 1}" if by_id else "another run"
        raise InputError(f"Run {run} has no problem {unknown[0]!r}. Give {known}.")
    return list(dict.fromkeys(row for name in names for row in by_name[str(name)]))


def _trace_of(result: Evaluation, params: Mapping[str, str], row: int) -> Trace:
    """The trace of one row of `result`. The run's `params` name the models."""
    problem = storable(problem_trace(result, row))
    tags = {"outcome": problem["outcome"], "problem": problem["id"], "status": problem["status"]}
    # An error is not a wrong answer.
    marks = _present(problem, "oracle", *(() if problem["status"] in UNJUDGED else ("correct", "score")))
    gold = f" (gold: {_short(problem['gold'])})" if problem["gold"] else ""
    return Trace(
        _root(problem, params),
        request=problem["question"][:_LONGEST_PREVIEW],
        response=f"{problem['outcome']}: {_short(problem['answer'])}{gold}. {problem['why']}",
        error=problem["error"],
        tokens=_tokens(problem["usage"]),
        tags=tags | {name: json.dumps(value) for name, value in marks.items()},
    )


def _root(problem: dict[str, Any], params: Mapping[str, str]) -> Span:
    parts, oracle_mark = [], ORACLE_MARK if problem["oracle"] else ""
    for layer in problem["layers"]:
        mark = {True: ", right", False: ", not right", None: ""}[layer["right"]]
        name = f"layer {layer['layer']}" if layer["layer"] else "first attempt"
        parts.append(_attempt(name, layer, params, mark))
        if gate := layer["gate"]:
            checks = [_attempt("sample", sample, params) for sample in gate["samples"]]
            checks += [_call(call, params) for call in gate["calls"]]
            name = f"gate{oracle_mark}: {'passed' if gate['passed'] else 'refused'}"
            outputs = {"passed": gate["passed"], **_present(gate, "feedback", "score")}
            parts.append(Span(name, "GUARDRAIL", {"answer": layer["answer"]}, outputs, checks, gate["usage"]))
    inputs, outputs = (
        {"answer": problem["answer"], "gold": problem["gold"]},
        _present(problem, "status", "correct", "score"),
    )
    grade = f"{problem['score']:.3g} of 1" if 0 < problem.get("score", 0) < 1 else problem["status"].replace("_", " ")
    parts.append(Span(f"grade: {grade}", "EVALUATOR", inputs, outputs))
    outputs = _present(problem, "why", "corrections", "answer", "gold", "solution", "error")
    name = problem["id"][: LONGEST_TAG - 10] + oracle_mark
    # Without attempts, as from a user's own module, only the whole has a duration.
    seconds = 0 if problem["layers"] else problem["usage"]["seconds"] or 0
    return Span(name, "CHAIN", {"question": problem["question"]}, outputs, parts, problem["usage"], seconds)


def _attempt(name: str, attempt: dict[str, Any], params: Mapping[str, str], mark: str = "") -> Span:
    outputs = _present(attempt, "reflection", "solution", "answer", "failure", "right")
    calls = [_call(call, params) for call in attempt["calls"]]
    name = f"{name}: {_short(attempt['answer'])}{mark}"
    return Span(name, "CHAIN", {"prompt": attempt["prompt"]}, outputs, calls, attempt["usage"])


def _call(call: dict[str, Any], params: Mapping[str, str]) -> Span:
    # Not MLflow's own attribute for a model, from which it would work out a price that may not be the user's.
    model = params.get(f"{call['role']}_model") or params.get("model")
    attributes = {"model": model, "cut_off": call["cut_off"], "parsed": call["parsed"], "usd": call["usage"]["usd"]}
    attributes["mlflow.chat.tokenUsage"] = _tokens(call["usage"])
    name = call["role"] + (" (cut off)" if call["cut_off"] else "" if call["parsed"] else " (did not parse)")
    return Span(name, "LLM", call["inputs"], call["outputs"], [], attributes, call["usage"]["seconds"] or 0)


def _tokens(usage: Mapping[str, int]) -> dict[str, int]:
    prompt, completion = usage["prompt_tokens"], usage["completion_tokens"]
    return {"input_tokens": prompt, "output_tokens": completion, "total_tokens": prompt + completion}


def _present(source: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: source[name] for name in names if source.get(name) not in (None, "")}


def _short(answer: str) -> str:
    words = " ".join(answer.split()) or "no answer"
    return words if len(words) <= _LONGEST_ANSWER else words[: _LONGEST_ANSWER - 1] + "…"
