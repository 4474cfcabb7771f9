"""Finished traces, written to MLflow. Their entities are built directly, so the user's own tracing is not disturbed."""

import hashlib
import json
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any

from ..runtime import progress
from .logged_run import LoggedRun
from .mlflow_internals import complete_traces, write_traces
from .runs import Run
from .store import ask, describe, now

if TYPE_CHECKING:
    from mlflow import MlflowClient, entities

LONGEST_TAG = 250
_BATCH = 25
_BATCH_SECONDS = 120
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")  # PostgreSQL refuses the one, and protobuf the others.
_MARKDOWN = re.compile(
    r"[*`\\\[<|~@\t]|(?<![^\W_])_|_(?![^\W_])|&#?\w+;|://|www\.|^ *(?:[#>=]|[-+](?![\w(])|\d+[.)](?!\d))|^    ",
    re.IGNORECASE | re.MULTILINE,
)
_FENCE_WIDTH = 100  # The pages do not wrap a fence's lines.
# The pages order spans by time, so even a call of unknown duration takes some.
_SHORTEST_NS = 1000
# An old server, or an account that may not write traces. Trying again would only hold back the run's files.
_NOT_TAKEN = ("ENDPOINT_NOT_FOUND", "NOT_IMPLEMENTED", "PERMISSION_DENIED")


@dataclass(frozen=True)
class Span:
    """One step of a trace. It lasts for `seconds` beyond its children, which are laid end to end."""

    name: str
    kind: str
    inputs: dict[str, Any]
    outputs: dict[str, Any]
    children: list["Span"] = field(default_factory=list)
    attributes: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0


@dataclass(frozen=True)
class Trace:
    """One problem's spans, and what the table of traces shows.

    Its grade is in `tags`. As an assessment it would be averaged, and a sample of failures would read as the score.
    """

    root: Span
    request: str
    response: str
    error: str
    tokens: dict[str, int]
    tags: dict[str, str]


# Makes the trace of a row of a run's records. It is called only for a trace that is about to be sent.
TraceOf = Callable[[int], Trace]


def trace_id(run_id: str, row: int) -> str:
    """The id of a row's trace. It is the same for every try, so that a problem is never traced twice."""
    return "tr-" + hashlib.sha256(f"{run_id} {row}".encode()).hexdigest()[:32]


def log_traces(run: Run, rows: Sequence[int], trace_of: TraceOf) -> None:
    """Trace these rows of a run that is under way. A store that takes no traces is only a warning."""
    when, is_refused = now(), False

    def send(start: int, client: "MlflowClient", run_id: str) -> None:
        nonlocal is_refused
        if is_refused:
            return
        try:
            _send(client, run_id, run.experiment_id, rows[start : start + _BATCH], trace_of, when - start)
        except Exception as error:
            if not isinstance(error, NotImplementedError) and getattr(error, "error_code", None) not in _NOT_TAKEN:
                raise
            is_refused = True
            reason = describe(client.tracking_uri, error)
            progress.notify(f"Warning: traces were refused by {reason} REFLECTUNE_TRACES=0 turns them off.")

    for start in range(0, len(rows), _BATCH):
        run.submit(partial(send, start))


def add_traces(run: LoggedRun, rows: Sequence[int], trace_of: TraceOf) -> set[int]:
    """Trace these rows of a finished run, and return those that had not been traced before."""
    when, new = now(), set()
    send = partial(_send, run.client, run.id, run.experiment_id)
    for start in range(0, len(rows), _BATCH):
        new |= ask(run.client, partial(send, rows[start : start + _BATCH], trace_of, when - start), _BATCH_SECONDS)
    return new


def storable(value: Any) -> Any:
    """A copy of plain data without the characters that some store refuses."""
    if isinstance(value, dict):
        return {name: storable(each) for name, each in value.items()}
    if isinstance(value, list):
        return [storable(each) for each in value]
    return _UNSTORABLE.sub("\ufffd", value) if isinstance(value, str) else value


def _send(
    client: "MlflowClient",
    run_id: str,
    experiment: str,
    rows: Sequence[int],
    trace_of: TraceOf,
    when: int,
) -> set[int]:
    """The rows that were new. Each step may be repeated, so a trace that an outage cut short is completed next time."""
    complete = complete_traces(client, experiment, run_id, [trace_id(run_id, row) for row in rows])
    # The pages list the newest first, which should be the first row.
    traces = {
        row: _entities(trace_of(row), trace_id(run_id, row), run_id, experiment, when - place)
        for place, row in enumerate(rows)
        if trace_id(run_id, row) not in complete
    }
    write_traces(client, experiment, list(traces.values()))
    return set(traces)


def _entities(
    trace: Trace, identity: str, run_id: str, experiment_id: str, when: int
) -> tuple["entities.TraceInfo", list["entities.Span"]]:
    from mlflow.entities import TraceInfo, TraceLocation, TraceState

    spans = list(_spans(trace.root, identity, count(1), None, when * 10**6, trace.error))
    metadata = {"mlflow.sourceRun": run_id, "mlflow.trace_schema.version": "3"}
    info = TraceInfo(
        identity,
        TraceLocation.from_experiment_id(experiment_id),
        when,
        TraceState.ERROR if trace.error else TraceState.OK,
        request_preview=trace.request,
        response_preview=trace.response,
        execution_duration=((spans[-1].end_time_ns or 0) - spans[-1].start_time_ns) // 10**6,
        trace_metadata=metadata | {"mlflow.trace.tokenUsage": json.dumps(trace.tokens)},
        tags={name: value[:LONGEST_TAG] for name, value in {"mlflow.traceName": trace.root.name, **trace.tags}.items()},
    )
    return info, spans


def _spans(
    span: Span, identity: str, numbers: Iterator[int], parent: str | None, start: int, error: str = ""
) -> Iterator["entities.Span"]:
    """The entities of a span and of all inside it. Each comes after its children."""
    from mlflow import entities

    own, end = f"{identity[3:13]}{next(numbers):06x}", start + _SHORTEST_NS
    for each in span.children:
        inside = list(_spans(each, identity, numbers, own, end))
        yield from inside
        end = inside[-1].end_time_ns or end
    attributes = {name: value for name, value in span.attributes.items() if value is not None}
    attributes |= {"mlflow.traceRequestId": identity, "mlflow.spanType": span.kind}
    attributes |= {"mlflow.spanInputs": _verbatim(span.inputs), "mlflow.spanOutputs": _verbatim(span.outputs)}
    yield entities.Span.from_dict_v2(
        {
            "name": span.name,
            "context": {"trace_id": identity[3:], "span_id": own},
            "parent_id": parent,
            "start_time": start,
            "end_time": end + int(span.seconds * 1e9),
            "attributes": {name: json.dumps(value, ensure_ascii=False) for name, value in attributes.items()},
            "status_code": "ERROR" if error else "OK",
            "status_message": error,
            "events": [],
        }
    )


def _verbatim(fields: dict[str, Any]) -> dict[str, Any]:
    """Fence any text that the pages would read as Markdown: they show 2*3*4 as 234, and fetch a reply's images."""

    def fenced(text: str) -> str:
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        lines = (textwrap.fill(line, _FENCE_WIDTH, break_on_hyphens=False) for line in text.splitlines())
        return "\n".join([f"{fence}text", *lines, fence])

    return {name: fenced(v) if isinstance(v, str) and _MARKDOWN.search(v) else v for name, v in fields.items()}
