"""Limits, prices and dry runs on the command line."""

import csv
import io
import json
import signal
import subprocess
import sys
import threading

import pytest
from step_support import labelled, processbench, reviewer, taught
from support import learner, reply_as, sums, write_problems

from reflectune import load

COMMAND = [sys.executable, "-m", "reflectune"]
ODD = "What is 7 + 1000?"


@pytest.fixture
def data(tmp_path):
    return write_problems(tmp_path / "problems.jsonl", sums(0, 12))


@pytest.fixture
def evaluating(server, data):
    """Unlimited, this makes 42 calls: 2 for an even problem, and 5 for an odd one."""
    return ["evaluate", "--data", data, *server.flags]


def stopped(outcome):
    assert outcome.code == 3, outcome.err
    document = json.loads(outcome.out)
    assert document["partial"] is True
    return document


def test_a_limit_stops_holds_and_can_be_raised(cli, server, evaluating, tracked):
    first = cli(*evaluating, "--max-calls", 10, "--concurrency", 1)
    assert (first.code, len(server.requests), "Error" in first.err) == (3, 10, False)
    assert "Partial: 3 of 12 problems" in first.out
    assert "not a fair sample" in first.out

    # Incidental options leave it the same command.
    same = ["--concurrency", 3, "--experiment", "b", "--lm-option", "api_key=sk-other", "--program", "maps"]
    again = stopped(cli(*evaluating, "--max-calls", 10, *same, "--json"))
    assert (again["n"], again["unfinished"], again["paid_calls"], again["spent"]["calls"]) == (3, 9, 0, 10)
    assert tracked[-1].metrics["n"] == 3
    assert len(server.requests) == 10

    more = cli(*evaluating, "--max-calls", 25)
    assert (more.code, len(server.requests)) == (3, 25)
    assert "Paid for 15 calls" in more.out
    assert f"this command has spent 25 calls and {server.tokens:,} tokens" in more.out

    last = cli(*evaluating, "--max-calls", 42, "--json").json
    assert (last["partial"], last["spent"]["calls"], len(server.requests)) == (False, 42, 42)
    unlimited = cli(*evaluating, "--fresh", "--json").json
    assert {key for key in last if last[key] != unlimited[key] and not key.startswith("paid_")} == {"run_id"}


def test_a_finished_command_starts_a_new_account_and_another_command_has_its_own(cli, server, monkeypatch):
    ask = ["solve", "-", "--program", "cot", *server.flags, "--max-calls", 1, "--fresh"]
    for _ in range(2):
        monkeypatch.setattr("sys.stdin", io.StringIO(ODD))
        assert cli(*ask).code == 0
    ask[3] = "maps"
    for count, question in enumerate([ODD, "What is 9 + 1000?"], 3):
        monkeypatch.setattr("sys.stdin", io.StringIO(question))
        assert (cli(*ask).code, len(server.requests)) == (3, count)


def test_a_limit_of_nothing_still_prints_one_object(cli, server, evaluating):
    assert stopped(cli(*evaluating, "--max-calls", 0, "--json"))["n"] == 0
    assert "none of the 12 problems" in cli(*evaluating, "--max-calls", 0).out
    for command in (["solve", ODD], ["verify", ODD, "It is 1007."]):
        assert stopped(cli(*command, *server.flags, "--max-calls", 0, "--json"))["paid_calls"] == 0
        assert "nothing finished" in cli(*command, *server.flags, "--max-calls", 0).out
    assert server.requests == []


@pytest.mark.parametrize(("limit", "most"), [(["--max-total-tokens", 9000], 9000), (["--max-usd", 0.016], 8000)])
def test_tokens_and_dollars_are_limited(cli, server, evaluating, limit, most):
    result = stopped(cli(*evaluating, *limit, "--price", "2,2", "--lm-option", "max_tokens=50", "--json"))
    assert 0 < server.tokens == result["spent"]["tokens"] <= most
    assert result["spent"]["usd"] == result["paid_usd"] == pytest.approx(server.tokens * 2e-6)


def test_each_model_is_charged_its_own_price_from_a_config_file(cli, server, evaluating, tmp_path):
    (tmp_path / "run.toml").write_text(
        "max-usd = 5\nmax_calls = 99\n[role-lm]\nreflector = 'openai/wise'\n"
        "[price]\n'openai/scripted' = '0,0'\n'openai/wise' = [1000, 0.0]\n"
    )
    out = cli(*evaluating, "--config", "run.toml", "--limit", 2).out
    wise = sum(len(asked.text.split()) for asked in server.requests if asked.body["model"] == "wise")
    assert f"tokens (${wise / 1000:.{2 if wise >= 100 else 3}f})" in out


def test_solve_keeps_the_deepest_answer_that_finished(cli, server):
    answers = iter(range(100))
    server.script = lambda asked: reply_as(asked, next(answers))
    result = stopped(cli("solve", ODD, "--program", "resample", *server.flags, "--max-calls", 4, "--json"))
    assert (len(result["attempts"]), result["answer"], len(server.requests)) == (3, "0", 4)
    assert "at depth 2, of at most 3" in cli("solve", ODD, "--program", "resample", *server.flags, "--max-calls", 4).out


def test_solve_saves_the_rows_that_finished(cli, server, data, tmp_path):
    solving = ["solve", "--data", data, "--out", "out.csv", "--program", "cot", "--concurrency", 1, *server.flags]

    def statuses():
        return [row["status"] for row in csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text()))]

    first = cli(*solving, "--max-calls", 5)
    assert (first.code, "5 of 12 questions finished" in first.out) == (3, True)
    assert statuses() == ["answered"] * 5 + ["unfinished"] * 7
    assert cli(*solving, "--max-calls", 12, "--json").json["paid_calls"] == 7
    assert statuses() == ["answered"] * 12


def test_verify_scores_the_rows_that_finished(cli, server, tmp_path):
    server.script = reviewer
    verifying = ["verify", *processbench(tmp_path, labelled(6)), *server.flags]
    assert "none of the 6 solutions" in cli(*verifying, "--max-calls", 0).out
    assert "4 of 6 solutions finished" in cli(*verifying, "--max-calls", 4).out
    assert stopped(cli(*verifying, "--max-calls", 4, "--json"))["n"] == len(server.requests) == 4
    assert cli(*verifying, "--max-calls", 6, "--json").json["f1"] == 1


def test_a_verifiers_compile_is_estimated_stopped_and_continued(cli, server, tmp_path):
    server.script = taught
    tuning = ["verify", "--compile", *processbench(tmp_path, labelled(24)), "--trials", 3, *server.flags]
    estimate = cli(*tuning, "--dry-run", "--json").json
    assert (list(estimate["parts"]), server.requests) == (["harvest", "search", "test"], [])
    assert "best verifier so far" in cli(*tuning, "--max-calls", 2).out
    assert (load("verifier.json").provenance["partial"], load("verifier.json").provenance["trials"]) == (True, 0)
    assert stopped(cli(*tuning, "--max-calls", 20, "--json"))["gain_over"] == {}
    assert "best verifier so far" in cli(*tuning, "--max-calls", 20).out
    assert (load("verifier.json").name, len(server.requests)) == ("verifier", 20)
    result = cli(*tuning, "--json").json
    assert result["test"]["tuned"]["f1"] == 1
    for name in ("calls", "tokens"):
        assert estimate["low"][name] <= result["spent"][name] <= estimate["high"][name]


def test_the_judge_is_priced_estimated_and_limited(cli, server, shared_data):
    server.script = lambda asked: "Good." if asked.body["model"] == "judge" else "Right."
    rating = ["verify", "--data", "prm800k", "--data-dir", shared_data / "prm800k", "--limit", 1, *server.flags]
    rating += ["--judge-lm", "openai/judge", "--lm-option", "judge.max_tokens=5", "--price", "1,1"]
    assert "price of openai/judge" in cli(*rating, "--max-usd", 1).err
    estimate = cli(*rating, "--price", "openai/judge=1,1", "--dry-run", "--json").json
    stopped(cli(*rating, "--max-calls", 2, "--json"))
    assert [asked.body["model"] for asked in server.requests] == ["scripted", "judge"]
    assert cli(*rating, "--json").json["calls"] == estimate["low"]["calls"] < estimate["high"]["calls"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--max-calls -1", "--max-calls must be"),
        ("--max-total-tokens -1", "--max-total-tokens must be"),
        ("--max-usd nan", "--max-usd must be"),
        ("--max-usd inf --dry-run", "--max-usd must be"),
        ("--max-usd 1", "--price openai/scripted="),
        ("--max-usd 1 --dry-run", "--price openai/scripted="),
        ("--max-usd 1 --price 1,2 --role-lm reflector=openai/wise", "--price openai/wise="),
        ("--max-usd 1 --price 1,2 --role-lm reflector=openai/scripted@http://127.0.0.1:{port}/v2", "not known"),
        ("--price 1", "IN,OUT"),
        ("--price 1,-2", "IN,OUT"),
        ("--price 1,nan", "IN,OUT"),
        ("--price 1,2,3,4", "IN,OUT"),
        ("--price 1,2 --price 3,4", "twice"),
        ("--price 1,2 --price openai/scripted=3,4", "twice"),
        ("--price openai/scriptd=1,2", "does not use. It uses: openai/scripted"),
        ("--lm-option price=1", "with --price"),
        ("--storage mysql://me:hunter22@localhost/db", "PostgreSQL URL"),
        ("--storage state.db --dry-run", "PostgreSQL URL"),
    ],
)
def test_bad_limits_and_prices_exit_2_before_anything_is_spent(cli, server, evaluating, home, arguments, cause):
    result = cli(*evaluating, *arguments.format(port=server.url.split(":")[2].split("/")[0]).split())
    assert (result.code, result.out, server.requests) == (2, "", [])
    assert (cause in result.err, "hunter22" in result.err) == (True, False)
    assert not (home / "ledger.db").exists()


def test_a_dollar_limit_needs_the_price_of_a_model_that_a_program_file_names(cli, server, lm):
    from reflectune import LM, MAPS, save

    program = MAPS()
    program.set_lm(LM("openai/wise", api_base=server.url), "reflector")
    save(program, "p.json")
    ask = ["solve", ODD, "--program", "p.json", "--max-usd", 1, "--price", "1,1"]
    assert "price of openai/wise" in cli(*ask).err
    result = cli(*ask, "--price", f"openai/wise@{server.url}=1,1", "--json").json
    assert result["paid_usd"] == pytest.approx(server.tokens * 1e-6)


def test_a_dry_run_gives_a_range_and_says_how_it_stands_to_the_limits(cli, server, evaluating):
    limits = ["--max-calls", 20, "--max-total-tokens", 50_000, "--max-usd", 9, "--price", "1,2"]
    estimate = cli(*evaluating, *limits, "--dry-run", "--json").json
    assert (estimate["low"]["calls"], estimate["high"]["calls"]) == (12 * 2, 12 * 11)
    assert (estimate["will_pass"], estimate["may_pass"]) == (["--max-calls"], ["--max-total-tokens"])
    out = cli(*evaluating, *limits, "--dry-run").out
    for text in ("At most: 132 calls", "an assumption", "low estimate passes --max-calls", "max_tokens", "$"):
        assert text in out
    assert out.startswith(f"Typical: {estimate['typical']['calls']} calls") and max(map(len, out.splitlines())) <= 120
    assert estimate["likely_to_pass"] == ["--max-calls"] and "may stop at --max-total-tokens" in out
    assert "--price" in cli(*evaluating, "--dry-run").out
    spent = cli(*evaluating, "--price", "1,2", "--json").json["spent"]
    assert all(estimate["low"][name] <= amount <= estimate["high"][name] for name, amount in spent.items())
    assert f"the mean of {spent['calls']} replies in the ledger" in cli(*evaluating, "--dry-run").out


def test_a_dry_run_loads_no_model_and_writes_nothing(cli, data, tmp_path, monkeypatch):
    monkeypatch.setenv("REFLECTUNE_HOME", str(tmp_path / "new"))
    monkeypatch.setenv("REFLECTUNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("reflectune.runtime.local.engine.model_files", lambda source: pytest.fail("fetched a model"))
    rows = processbench(tmp_path, labelled(40))
    before = set(tmp_path.rglob("*"))
    for command in (
        ["evaluate"],
        ["solve", ODD],
        ["solve", "--data", data, "--out", "out.csv"],
        ["verify", ODD, "Add them. It is 1007."],
        ["verify", *rows],
        ["verify", *rows, "--compile"],
    ):
        estimate = cli(*command, "--dry-run", "--json", "--max-usd", 0).json
        assert 0 < estimate["low"]["calls"] <= estimate["high"]["calls"]
        assert estimate["high"]["usd"] == 0
    assert set(tmp_path.rglob("*")) == before


def test_two_state_folders_share_one_account_in_postgresql(cli, server, postgres, tmp_path, monkeypatch):
    ask = ["solve", ODD, *server.flags, "--storage", postgres, "--json"]
    stopped(cli(*ask, "--max-calls", 3))
    monkeypatch.setenv("REFLECTUNE_HOME", str(tmp_path / "elsewhere"))
    assert stopped(cli(*ask, "--max-calls", 3))["paid_calls"] == 0
    result = cli(*ask, "--max-calls", 5).json
    assert (result["answer"], result["paid_calls"], len(server.requests)) == ("1007", 2, 5)


def test_a_storage_that_refuses_does_not_show_its_password(cli, server, postgres, tmp_path):
    import sqlalchemy

    url = sqlalchemy.make_url(postgres).set(database="missing", password="hunter22")
    result = cli("solve", ODD, *server.flags, "--storage", url.render_as_string(hide_password=False))
    assert (result.code, server.requests, "hunter22" in result.out + result.err) == (1, [], False)
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"hunter22" in path.read_bytes()] == []


@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
@pytest.mark.slow
def test_the_limit_holds_when_a_process_is_killed_with_calls_in_flight(cli, server, data, runs, name):
    in_flight, release = threading.Semaphore(0), threading.Event()
    server.script = lambda asked: (asked.number >= 3 and (in_flight.release(), release.wait(90)), learner(asked))[1]
    arguments = ["evaluate", "--program", "cot", "--data", data, "--concurrency", "2", *server.flags]
    process = subprocess.Popen([*COMMAND, *arguments, "--max-calls", "8"], stderr=subprocess.PIPE, text=True)
    try:
        assert all(in_flight.acquire(timeout=90) for _ in range(2))
    finally:
        process.send_signal(getattr(signal, name))
        errors = process.communicate(timeout=60)[1]
        release.set()
    if name == "SIGTERM":
        assert (process.returncode, "Traceback" in errors) == (130, False)
        assert [run.info.status for run in runs.search_runs("1")] == ["KILLED"]
        return
    assert len(server.requests) == 5
    assert stopped(cli(*arguments, "--max-calls", 8, "--json"))["n"] == 6
    assert len(server.requests) == 8


def test_a_role_of_the_embedded_models_style_gets_its_model(cli, server):
    role = ["--role-lm", f"reflector=openai/wise@{server.url}", "--price", "openai/wise=0,1000"]
    assert cli("solve", ODD, "--depth", 1, *role, "--dry-run", "--json").json["high"]["usd"] == pytest.approx(1.024)
