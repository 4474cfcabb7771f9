"""Real processes, killed in mid-search, alone and as workers."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections import Counter
from functools import partial

import optuna
import psutil
import pytest
from optuna.trial import TrialState
from support import reply_as, sums, with_splits, write_problems

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")


def varied(asked):
    """Right or wrong by the problem and the exemplars, so that the order of trials matters to the result."""
    return reply_as(asked, asked.gold if sum(asked.text.encode()) % 5 < 3 else 1)


def start(*arguments, **environment):
    command = [sys.executable, "-m", "reflectune", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    # A shell's background jobs ignore Ctrl-C, and pass that on.
    heed = partial(signal.signal, signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(command, **pipes, env={**os.environ, **environment}, preexec_fn=heed)


def result_of(process, code=0):
    out, err = process.communicate(timeout=300)
    assert process.returncode == code, err
    return json.loads(out) if out else None


@pytest.mark.slow
def test_a_killed_and_then_interrupted_compile_ends_as_an_unbroken_one(cli, server, runs, tmp_path, monkeypatch):
    data = write_problems(tmp_path / "p.jsonl", with_splits(sums(0, 18), 6, 6))
    command = ["compile", "--program", "cot", "--data", data, "--trials", 10, "--concurrency", 2, "--json"]
    command += server.flags
    server.script = varied
    unbroken = cli(*command).json
    needed = len(server.requests)

    # The seventh trial is the first that the sampler chooses from the earlier ones' scores.
    signals = {needed + 6 * 7 + 3: signal.SIGKILL, needed + 6 * 9 + 3: signal.SIGINT}

    def script(asked):
        if due := [count for count in signals if count <= len(server.requests)]:
            process.send_signal(signals.pop(due[0], 0))
        return varied(asked)

    server.script = script
    for code in (-signal.SIGKILL, 130):
        process = start(*command, "--fresh")
        result_of(process, code)
    monkeypatch.setattr("reflectune.tracking.orphans.SILENCE_SECONDS", 0)
    resumed = cli(*command, "--fresh").json
    assert (resumed["trials"], resumed["test"]) == (unbroken["trials"], unbroken["test"])
    assert 0 < len(server.requests) - 2 * needed <= 2 * 2
    assert Counter(run.info.status for run in runs.search_runs("1")).keys() == {"FINISHED", "KILLED"}


def test_three_workers_lose_one_and_do_each_trial_once_within_the_budget(server, postgres, tmp_path):
    data = write_problems(tmp_path / "p.jsonl", sums(0, 6))
    command = ["sweep", "--program", "cot", "--exemplars", "0..8", "--data", data, "--concurrency", 2, *server.flags]
    command += ["--storage", postgres, "--json"]
    arrived, go_on = threading.Condition(), threading.Event()

    def script(asked):
        with arrived:
            arrived.notify()
        go_on.wait(200)
        return varied(asked)

    server.script = script
    # Each has a state folder of its own, as on three machines.
    homes = [{"REFLECTUNE_HOME": str(tmp_path / name)} for name in "abc"]
    flags = [["--worker-only"], ["--worker-only"], []]
    patient = ["--lm-option", "timeout=300", "--max-calls", 30]
    victim, worker, main = (start(*command, *patient, *each, **home) for each, home in zip(flags, homes, strict=True))
    with arrived:
        assert arrived.wait_for(lambda: len(server.requests) == 6, timeout=200)
    assert len({asked.exemplars for asked in server.requests}) == 3
    victim.kill()
    go_on.set()
    result_of(victim, -signal.SIGKILL)
    result_of(worker, 3)
    assert (result_of(main, 3)["partial"], len(server.requests)) == (True, 30)

    done = result_of(start(*command, "--max-calls", 56, "--workers", 2, **homes[2]))
    assert [trial["n"] for trial in done["trials"]] == [6] * 9
    assert len(server.requests) == done["spent"]["calls"] == 9 * 6 + 2
    url = postgres.replace("postgresql://", "postgresql+psycopg://")
    (name,) = optuna.get_all_study_names(url)
    trials = optuna.load_study(study_name=name, storage=url).trials
    assert sorted(each.params["exemplars"] for each in trials if each.state == TrialState.COMPLETE) == list(range(9))
    assert {each.state for each in trials} == {TrialState.COMPLETE, TrialState.FAIL}


@pytest.mark.slow
def test_workers_share_a_state_folder_and_end_with_their_command(server, runs, tmp_path):
    data = write_problems(tmp_path / "p.jsonl", sums(0, 2))
    both_at_work, over = threading.Event(), threading.Event()

    def script(asked):
        if len({each.exemplars for each in server.requests}) == 2:
            both_at_work.set()
        over.wait(200)
        return varied(asked)

    server.script = script
    flags = ["--exemplars", "0,1", "--workers", 2, "--lm-option", "timeout=300"]
    main = start("sweep", "--program", "cot", "--data", data, *flags, *server.flags)
    assert both_at_work.wait(200)
    workers = [each for each in psutil.Process(main.pid).children() if "--worker-only" in each.cmdline()]
    main.kill()
    main.communicate()
    _, alive = psutil.wait_procs(workers, timeout=15)
    over.set()
    assert (len(workers), [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]) == (1, [])
