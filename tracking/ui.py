"""MLflow's own server, on the store that runs are logged to."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress

from ..runtime import progress
from ..runtime.environment import state_folder
from ..runtime.errors import InputError, ReflectuneError
from ..runtime.lm.endpoints import redact, without_credentials
from .logged_run import LoggedRun
from .orphans import end_orphans
from .store import connect, experiment_id, explained, now, own_store, promptly

_HOST = "127.0.0.1"
_VIEW = "reflectune"
_METRICS = ("accuracy", "held_out_accuracy", "control_accuracy", "tokens_per_question", "n")
_TAGS = ("program_file", "recommended", "gate", "oracle", "model", "data")
# Without this, an experiment that has traces opens on pages that hide metrics and child runs.
_MODE = "workflowType=machine_learning"


def serve_ui(port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted, announcing the address once it answers."""
    uri = os.getenv("MLFLOW_TRACKING_URI") or own_store()
    if uri.startswith(("http://", "https://")):
        announce(f"MLflow is at {without_credentials(uri)}")
        return
    if _is_open(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    address, (table, latest) = f"http://{_HOST}:{port}", _first_pages(uri)

    # The store goes in the environment, as its address may hold a password. Background jobs would add a dozen
    # processes that reviewing does not need.
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **os.environ, "MLFLOW_BACKEND_STORE_URI": uri}
    command = [sys.executable, "-m", "mlflow", "server", "--host", _HOST, "--port", str(port), "--workers", "1"]
    command += ["--artifacts-destination", (state_folder() / "artifacts").as_uri()]
    for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
        signal.signal(getattr(signal, name), signal.default_int_handler)
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(command, env=environment, stdout=log, stderr=log, start_new_session=True)
        try:
            with progress.spinner("Starting MLflow"):
                while server.poll() is None and not _is_open(port):
                    time.sleep(0.2)
            if server.poll() is None:
                announce(f"MLflow is at {address}{table}")
                if latest:
                    announce(f"The latest run is at {address}{latest}")
                progress.notify("Press Ctrl-C to stop it.")
                server.wait()
        except KeyboardInterrupt:
            return
        finally:
            _stop(server)
        log.seek(0)
        last_words = redact(log.read().decode(errors="replace").strip()[-600:], None)
    raise ReflectuneError(f"MLflow's server stopped. Its last output was:\n{last_words}")


def _first_pages(uri: str) -> tuple[str, str | None]:
    """The paths of the table of runs, and of the latest run if there is one. The table is that run's experiment's."""
    with explained(uri, is_logging=True):
        client = connect(uri)
        promptly(uri, lambda: end_orphans(client))  # The pages should show no dead command as running.
        experiment, latest = promptly(uri, lambda: experiment_id(client, None)), None
    with suppress(InputError):
        run = LoggedRun.open("latest")
        experiment, latest = run.experiment_id, f"/#/experiments/{run.experiment_id}/runs/{run.id}?{_MODE}"
    table = f"/#/experiments/{experiment}/runs?{_MODE}"
    with suppress(Exception):  # The pages work without it, as they must on a store that may only be read.
        promptly(uri, lambda: _save_view(uri, experiment))
        table += f"&viewStateShareKey={_VIEW}"
    return table, latest


def _save_view(uri: str, experiment: str) -> None:
    """Save a view, as MLflow's Views menu would, since the table shows no metric until someone chooses columns."""
    client, key = connect(uri), f"mlflow.sharedViewState.{_VIEW}"
    if key in client.get_experiment(experiment).tags:  # The user may have changed it.
        return
    columns = [*(f"metrics.`{name}`" for name in _METRICS), *(f"tags.`{name}`" for name in _TAGS)]
    name = "attributes.`Run Name`"
    widths = {name: 300, **{column: max(80, 8 * len(column) - 40) for column in columns}}
    state = {"selectedColumns": columns, "columnOrder": [name, *columns], "columnWidths": widths}
    view = {"name": "Reflectune", "createdAt": now(), "state": json.dumps(state)}
    client.set_experiment_tag(experiment, key, json.dumps(view))


def _is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _stop(server: "subprocess.Popen[bytes]") -> None:
    """The server runs in a child of the process that we started, so the whole group must go."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(server.pid)], capture_output=True, check=False)
    else:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
    server.wait()
