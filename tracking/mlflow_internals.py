"""Every use of MLflow's private or undocumented names, each with the reason why its public API will not do.

`tests/tracking/test_mlflow_internals.py` names the one that an upgrade of MLflow has broken.
"""
# mypy: disable-error-code="no-untyped-call"

import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Span, TraceInfo
    from sqlalchemy import Engine

# Either tag says that a trace has its spans. MLflow sets the first.
_SPANS_IN_TABLE, _SPANS_IN_FILE = "mlflow.trace.spansLocation", "reflectune.spans"


def create_tables(engine: "Engine") -> None:
    """Make MLflow's tables in any database. The client makes them only in the one that its URI names."""
    from mlflow.store.db.utils import _initialize_tables

    _initialize_tables(engine)


def ping_server(uri: str, seconds: float) -> None:
    """Raise `MlflowException` unless the server answers. The client's own requests are retried for minutes."""
    from mlflow.utils.credentials import get_default_host_creds
    from mlflow.utils.rest_utils import http_request

    http_request(get_default_host_creds(uri), "/health", "GET", max_retries=1, timeout=seconds)


def databricks_user(uri: str) -> str:
    """The name of the user whose credentials MLflow uses. The client cannot tell it."""
    from mlflow.utils.databricks_utils import get_databricks_host_creds
    from mlflow.utils.rest_utils import http_request_safe

    reply = http_request_safe(get_databricks_host_creds(uri), "/api/2.0/preview/scim/v2/Me", "GET")
    return str(reply.json()["userName"])


def end_run(client: "MlflowClient", run_id: str, status: str, when: int) -> None:
    """End a run. The client's `set_terminated` prints a server's links on standard output, where results go."""
    from mlflow.entities import RunStatus

    client._tracking_client.store.update_run_info(run_id, RunStatus.from_string(status), when, None)


def download(client: "MlflowClient", owner_id: str, file: str, owner: Literal["run", "logged_model"] = "run") -> bytes:
    """Read an artifact. The client's `download_artifacts` draws a progress bar, which only a variable turns off."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "artifact"
        client._tracking_client._get_artifact_repo(owner_id, resource=owner)._download_file(file, str(path))
        return path.read_bytes()


def write_traces(client: "MlflowClient", experiment_id: str, traces: list[tuple["TraceInfo", list["Span"]]]) -> None:
    """Store finished traces. The public way goes through a process-wide tracer, which belongs to the user."""
    from mlflow.entities import TraceData

    tracing = client._tracing_client
    started = [(tracing.start_trace(info), spans) for info, spans in traces]
    try:
        tracing.log_spans(experiment_id, [span for _, spans in started for span in spans])
    except Exception as error:
        if not isinstance(error, NotImplementedError) and "span logging is not supported" not in str(error):
            raise
        for info, spans in started:  # Stores with no table of spans keep them as a file.
            tracing._upload_trace_data(info, TraceData(spans))
            client.set_trace_tag(info.trace_id, _SPANS_IN_FILE, "file")


def complete_traces(client: "MlflowClient", experiment_id: str, run_id: str, wanted: list[str]) -> set[str]:
    """The ids of stored traces that have their spans. The client's search cannot ask for just the `wanted` ids."""
    store = client._tracing_client.store
    try:
        known = store.batch_get_trace_infos(wanted)
    except Exception:  # Older servers and the file store lack that. If the store is away, this will say so too.
        found = client.search_traces(locations=[experiment_id], run_id=run_id, include_spans=False, max_results=500)
        known = [each.info for each in found]
    return {info.trace_id for info in known if _SPANS_IN_TABLE in info.tags or _SPANS_IN_FILE in info.tags}
