"""MLflow under kills, outages and company: real processes, and a real tracking server on loopback."""

import json
import os
import selectors
import signal
import socket
import socketserver
import sqlite3
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path

import pytest
from mlflow import MlflowClient
from support import learner, sums, write_problems

from reflectune import CoT, ReflectuneError, evaluate, load, trace
from reflectune.tracking import mlflow_tracker as tracking
from reflectune.tracking import orphans, store, write_queue
from reflectune.tracking.runs import start_run

pytestmark = [
    pytest.mark.mlflow(copied=False),
    pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals"),
]

HOLD_RUNS_OPEN = """
import sys, reflectune
from reflectune.tracking import orphans
from reflectune.tracking.runs import start_run
orphans.HEARTBEAT_SECONDS = 0.2
with start_run("parent", sys.argv[1]) as run, run.child("child") as child:
    print(run.id, child.id, flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def spawn():
    processes = []

    def start(code, *arguments):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([sys.executable, "-c", code, *arguments], **pipes))
        return processes[-1]

    yield start
    for process in processes:
        with process:
            process.kill()


def statuses(client, ids):
    return [client.get_run(each).info.status for each in ids]


def run_a_command():
    with start_run("another"):
        pass


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.slow
def test_commands_share_a_new_folder_and_only_the_dead_ones_runs_are_ended(spawn, monkeypatch):
    killed, interrupted = processes = [spawn(HOLD_RUNS_OPEN, "theirs") for _ in range(2)]
    ids = {process: process.stdout.readline().split() for process in processes}
    client = MlflowClient(store.own_store())
    users_own = client.create_run("0", start_time=1).info.run_id

    killed.kill()
    killed.wait()
    run_a_command()
    assert statuses(client, ids[killed] + ids[interrupted]) == ["RUNNING"] * 4

    monkeypatch.setattr(orphans, "SILENCE_SECONDS", 4)
    wait_until(lambda: run_a_command() or statuses(client, ids[killed]) == ["KILLED"] * 2)
    assert statuses(client, ids[interrupted]) == ["RUNNING"] * 2

    interrupted.send_signal(signal.SIGINT)
    interrupted.wait()
    assert statuses(client, [*ids[interrupted], users_own]) == ["KILLED", "KILLED", "RUNNING"]


@pytest.mark.slow
def test_a_kill_while_the_database_is_made_does_no_harm(spawn, home):
    die_in_a_migration = """
import os, reflectune, sqlalchemy
from reflectune.tracking.runs import start_run
@sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
def die(connection, cursor, statement, *rest):
    if "_alembic_tmp" in statement:
        os.kill(os.getpid(), 9)
start_run("first").__enter__()
"""
    assert spawn(die_in_a_migration).wait() == -signal.SIGKILL
    with start_run("second") as run:
        run.log(metrics={"n": 1})
    assert MlflowClient(store.own_store()).get_run(run.id).data.metrics == {"n": 1}


def test_a_damaged_database_is_named_with_its_remedy(home):
    home.mkdir()
    (home / "mlflow.db").write_text("not a database" * 100)
    with pytest.raises(ReflectuneError, match=r"mlflow\.db: .*not a database.*move it away"):
        run_a_command()


def left_by(client, owner, silent_for):
    """A parent and its child, as a command would have left them."""
    tags = {orphans.OWNER_TAG: owner}
    beat = {orphans.HEARTBEAT_TAG: str(store.now() - silent_for * 1000)}
    return [client.create_run("0", start_time=1, tags=each).info.run_id for each in (tags | beat, tags)]


def owner_in_the_release():
    """Release 0.1.0 also named its machine, its pid and the start of its process."""
    return f"1 {uuid.uuid4().hex} 8c1f0a6be2d94377 4242 1917.53"


@pytest.mark.parametrize("new_owner", [orphans.new_owner, owner_in_the_release])
def test_a_command_is_dead_once_its_heartbeat_has_long_stopped(runs, new_owner):
    beating, silent = left_by(runs, new_owner(), silent_for=60), left_by(runs, new_owner(), silent_for=600)
    of_a_later_release = left_by(runs, "2 command", silent_for=600)
    just_started = runs.create_run("0", tags={orphans.OWNER_TAG: new_owner()}).info.run_id
    run_a_command()
    assert statuses(runs, silent) == ["KILLED"] * 2
    assert statuses(runs, [*beating, *of_a_later_release, just_started]) == ["RUNNING"] * 5


def test_a_live_command_beats_and_takes_back_a_run_that_was_given_up_for_dead(runs, monkeypatch):
    monkeypatch.setattr(orphans, "HEARTBEAT_SECONDS", 0.05)
    with start_run("slow") as run:
        run_a_command()
        assert statuses(runs, [run.id]) == ["RUNNING"]
        runs.set_terminated(run.id, "KILLED")
        wait_until(lambda: statuses(runs, [run.id]) == ["RUNNING"])
        assert orphans.HEARTBEAT_TAG in runs.get_run(run.id).data.tags
    assert statuses(runs, [run.id]) == ["FINISHED"]


def test_a_database_that_takes_no_more_costs_no_result(runs, home, lm, server, capsys, monkeypatch):
    def execute(statement):
        with sqlite3.connect(home / "mlflow.db") as database:
            database.execute(statement)

    execute("CREATE TRIGGER full BEFORE INSERT ON metrics BEGIN SELECT RAISE(FAIL, 'database or disk is full'); END")
    result = evaluate(CoT(), sums(0, 2))
    assert (result.n, statuses(runs, [result.run_id])) == (2, ["RUNNING"])
    assert "disk is full" in capsys.readouterr().err

    execute("DROP TRIGGER full")
    monkeypatch.setattr(orphans, "SILENCE_SECONDS", 0)
    again = evaluate(CoT(), sums(0, 2))
    assert (again.paid.calls, statuses(runs, [result.run_id, again.run_id])) == (0, ["KILLED", "FINISHED"])


def test_a_run_whose_creation_arrives_twice_is_listed_once(runs, monkeypatch):
    create, is_released, late = MlflowClient.create_run, threading.Event(), []

    def stall_once(*arguments):
        monkeypatch.setattr(MlflowClient, "create_run", create)
        is_released.wait()
        late.append(create(*arguments))
        return late[0]

    def give_up(uri, request, seconds):
        monkeypatch.setattr(write_queue, "promptly", store.promptly)
        store._in_background(request)
        wait_until(lambda: MlflowClient.create_run is create)
        raise TimeoutError

    with start_run("parent") as run:
        monkeypatch.setattr(MlflowClient, "create_run", stall_once)
        monkeypatch.setattr(write_queue, "promptly", give_up)
        with run.child("trial") as child:
            pass
    is_released.set()
    wait_until(lambda: late and runs.get_run(late[0].info.run_id).info.lifecycle_stage == "deleted")
    assert {each.info.run_id for each in runs.search_runs("1")} == {run.id, child.id}


def test_an_artifact_store_that_takes_nothing_holds_back_no_figure(runs, home, lm, capsys):
    (home / "artifacts").write_text("in the way")
    run = runs.get_run(evaluate(CoT(), sums(0, 2)).run_id)
    assert (run.info.status, run.data.metrics["n"]) == ("FINISHED", 2)
    assert "this run is not complete" in capsys.readouterr().err


def free_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        return unused.getsockname()[1]


@pytest.mark.parametrize("scheme", ["http", "postgresql+psycopg"])
def test_a_store_that_is_down_at_the_start_costs_nothing(cli, server, monkeypatch, scheme):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{scheme}://me:hunter22@127.0.0.1:{free_port()}")
    outcome = cli("evaluate", "--limit", 2, *server.flags)
    assert (outcome.code, server.requests) == (1, [])
    assert "refused" in outcome.err and "MLFLOW_TRACKING_URI" in outcome.err and "hunter22" not in outcome.err


def test_a_server_that_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr(store, "_CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        with pytest.raises(ReflectuneError, match="timed out"):
            run_a_command()


@pytest.fixture(scope="module")
def tracking_port(tmp_path_factory, empty_mlflow_store):
    folder, port = tmp_path_factory.mktemp("tracking"), free_port()
    (folder / "mlflow.db").write_bytes(empty_mlflow_store.read_bytes())
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db", "--artifacts-destination", str(folder / "kept")]
    environment = {**os.environ, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **quiet)

    def is_up():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_until(is_up)
        yield port
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class Cable(socketserver.ThreadingTCPServer):
    """Carries connections to the tracking server while it is plugged in."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), None)
        self.port, self.is_plugged = port, True
        self.client = MlflowClient(f"http://127.0.0.1:{port}")

    def finish_request(self, near, address):
        selector = selectors.DefaultSelector()
        with suppress(OSError), selector, socket.create_connection(("127.0.0.1", self.port)) as far:
            for end in (near, far):
                selector.register(end, selectors.EVENT_READ)
            while True:
                source = selector.select()[0][0].fileobj
                if not (data := source.recv(65536)) or not self.is_plugged:
                    return
                (far if source is near else near).sendall(data)


@pytest.fixture
def cable(tracking_port, monkeypatch):
    monkeypatch.setattr(store, "_SLOW_SECONDS", 0.2)
    with Cable(tracking_port) as cable:
        threading.Thread(target=cable.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{cable.server_address[1]}")
        yield cable
        cable.shutdown()


@pytest.mark.slow
def test_a_server_lost_in_mid_run_costs_no_result_and_the_next_command_tidies(
    cli, server, cable, tmp_path, monkeypatch
):
    def unplugging(asked):
        cable.is_plugged = False
        return learner(asked)

    command = ["evaluate", "--data", write_problems(tmp_path / "sums.jsonl", sums(0, 4)), "--json", *server.flags]
    server.script = unplugging
    lost = cli(*command)
    assert lost.json["correct"] == 4 and "this run is not complete" in lost.err
    assert statuses(cable.client, [lost.json["run_id"]]) == ["RUNNING"]

    cable.is_plugged = True
    monkeypatch.setattr(orphans, "SILENCE_SECONDS", 0)
    again = cli(*command).json
    assert (again["paid_calls"], statuses(cable.client, [again["run_id"]])) == (0, ["FINISHED"])
    assert statuses(cable.client, [lost.json["run_id"]]) != ["RUNNING"]
    run = cable.client.get_run(again["run_id"])
    assert run.info.artifact_uri.startswith("mlflow-artifacts:") and run.data.metrics["correct"] == 4
    table = cable.client.load_table(run.info.experiment_id, "problems.json", [again["run_id"]])
    assert list(table["status"]) == ["right"] * 4


@pytest.mark.slow
def test_traces_wait_out_an_outage_and_others_are_added_through_a_server(lm, server, cable, monkeypatch):
    def unplugging(asked):
        cable.is_plugged = False
        return learner(asked)

    def plugging_in(connection, close=tracking.Connection.close):
        cable.is_plugged = True
        close(connection)

    server.script = unplugging
    monkeypatch.setattr(tracking.Connection, "close", plugging_in)
    monkeypatch.setattr(tracking, "_LAST_TRY_SECONDS", 60)
    monkeypatch.setenv("REFLECTUNE_TRACES", "1")
    run_id = evaluate(CoT(), sums(0, 2)).run_id
    assert [story["is_new"] for story in trace(run_id[:8], [0, 1])] == [True, False]
    experiment = cable.client.get_run(run_id).info.experiment_id
    traces = cable.client.search_traces(locations=[experiment], run_id=run_id)
    assert [len(each.data.spans) for each in traces] == [4, 4]


@pytest.mark.slow
def test_a_compile_that_loses_the_server_still_writes_its_program(cli, server, cable, tmp_path):
    def unplugging(asked):
        cable.is_plugged = False
        return learner(asked)

    server.script = unplugging
    data = write_problems(tmp_path / "sums.jsonl", sums(0, 12))
    lost = cli("compile", "--data", data, "--depth", 1, "--out", "program.json", "--json", *server.flags)
    assert lost.json["run_id"] and "this run is not complete" in lost.err
    assert load("program.json").provenance


@pytest.mark.slow
def test_what_was_logged_in_an_outage_arrives_when_the_server_is_back(cable, monkeypatch):
    monkeypatch.setattr(tracking, "_LAST_TRY_SECONDS", 60)
    with start_run("parent") as run:
        cable.is_plugged = False
        with run.child("trial") as child:
            child.log({"depth": 1}, {"accuracy": 0.5})
            child.log_table([{"id": "a", "score": float("nan")}], "rows.json")
        cable.is_plugged = True
    logged = cable.client.get_run(child.id)
    assert (logged.data.tags["mlflow.parentRunId"], logged.data.metrics) == (run.id, {"accuracy": 0.5})
    assert statuses(cable.client, [run.id, child.id]) == ["FINISHED"] * 2
    assert json.loads(Path(cable.client.download_artifacts(child.id, "rows.json")).read_text())["data"] == [["a", None]]
