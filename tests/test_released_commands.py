"""The commands of release 0.1.0 leave their state in a folder, and today's carry on from it."""

import io
import json
import os
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import publishers
import pytest
from support import ROOT, reply_as, sums, write_problems

from reflectune import load

RELEASE = "430c489"

pytestmark = [pytest.mark.slow, pytest.mark.mlflow]


@pytest.fixture
def released(tmp_path):
    """Runs a command of the release, which is taken from the repository's history."""
    try:
        archive = subprocess.run(
            ["git", "-C", ROOT, "archive", "--format=zip", RELEASE], capture_output=True, check=True
        )
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"needs git, and the commit {RELEASE} in this clone's history")
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(tmp_path / "release" / "reflectune")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "release")}

    def run(*arguments, code=0):
        command = [sys.executable, "-m", "reflectune", *map(str, arguments)]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return json.loads(done.stdout)

    return run


def varied(asked):
    """A model whose every answer depends on the whole request."""
    digest = sum(asked.text.encode())
    return f"Way {digest % 5}. " + reply_as(asked, asked.gold if digest % 7 < 3 else digest % 3)


def prompts_and_settings():
    program = load("program.json")
    program.provenance, program.settings.calibration = {}, None  # The release had no confidence.
    return program.dump_state()


def scores(document):
    return [(each["n"], each["correct"], each["calls"]) for each in document["trials"]]


def test_a_compile_a_sweep_and_an_open_account_resume(released, cli, server, tmp_path, home):
    server.script = varied
    shared = ["--data", write_problems(tmp_path / "sums.jsonl", sums(0, 12)), *server.flags, "--json"]
    # The release divided a file in another way. A benchmark has the splits that it had.
    publishers.write(tmp_path / "math500" / "test.jsonl", publishers.math500(range(100, 112)))
    named = ["--data", "math500", "--data-dir", tmp_path, *server.flags, "--json"]
    compiling = ["compile", "--optimizer", "reflection", "--style", "compact", "--trials", 5, "--depth", 1, *named]
    sweeping = ["sweep", "--program", "resample", "--depth", "0..2", *shared]
    limited = ["evaluate", "--program", "cot", "--lm-option", "max_tokens=99", *shared, "--max-calls"]
    compiled, swept = released(*compiling), released(*sweeping)
    assert released(*limited, 5, code=3)["n"] == 5
    with closing(sqlite3.connect(home / "ledger.db")) as ledger:
        assert ledger.execute("SELECT version FROM ledger_format").fetchall() == [(2,)]  # So it was the release.
    roles, paid_for = prompts_and_settings(), len(server.requests)

    assert cli("report", compiled["run_id"]).code == cli("report", swept["run_id"]).code == 0
    untuned, zero_shot, *searched = scores(cli(*compiling).json)  # The release tried no zero-shot solver.
    assert [untuned, *searched] == scores(compiled)
    assert scores(cli(*sweeping).json) == scores(swept)
    assert prompts_and_settings() == roles
    assert cli(*limited, 5).code == 3
    assert [asked.exemplars for asked in server.requests[paid_for:]] == [0] * zero_shot[0]
    resumed = cli(*limited, 12).json
    assert (resumed["n"], resumed["paid_calls"], resumed["spent"]["calls"]) == (12, 7, 12)
