import json
import signal
import socket
import subprocess
import sys
import threading
import urllib.request

import psutil
import pytest
from support import Fail, learner, sums, write_problems

COMMAND = [sys.executable, "-m", "reflectune"]


@pytest.fixture
def data(tmp_path):
    return write_problems(tmp_path / "problems.jsonl", sums(0, 12))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_compile_then_solve_then_compile_again_for_free(cli, server, data, runs, no_plots):
    first = cli("compile", "--data", data, "--trials", 3, *server.flags)
    assert first.code == 0
    for line in ("chain of thought", "untuned maps", "\ntuned maps", "95% interval", "too small to show a gain"):
        assert line in first.out
    assert "Harvesting" in first.err

    paid = len(server.requests)
    again = cli("compile", "--data", data, "--trials", 3, *server.flags, "--json").json
    assert (again["paid_calls"], len(server.requests)) == (0, paid)
    assert runs.get_run(again["run_id"]).info.run_name == "compile maps on problems.jsonl"
    assert again["splits"] == {"train": 5, "validation": 3, "test": 4}
    assert again["test"]["tuned"]["accuracy"] == runs.get_run(again["run_id"]).data.metrics["accuracy"] == 1
    children = runs.search_runs("1", f"tags.mlflow.parentRunId = '{again['run_id']}'")
    assert sorted(child.data.tags["split"] for child in children) == ["test"] * 4 + ["validation"] * 4

    assert cli("solve", "What is 51 + 1000?", "--program", "program.json").out.endswith("Answer: 1051\n")


def test_test_problems_are_first_asked_after_the_program_is_chosen(cli, server, data, tmp_path):
    from reflectune import load_problems

    saved_before = {}
    server.script = lambda asked: (saved_before.setdefault(asked.gold, (tmp_path / "p.json").exists()), learner(asked))[
        1
    ]
    sizes = ["--train-size", 4, "--val-size", 4, "--test-size", 4]
    assert cli("compile", "--data", data, "--trials", 2, "--out", "p.json", *sizes, *server.flags).code == 0
    test = load_problems(data, "test")
    assert {str(gold) for gold, saved in saved_before.items() if saved} == {problem.answer for problem in test}
    assert not any(problem.question in (tmp_path / "p.json").read_text() for problem in test)


def test_compile_defaults_to_generated_problems_and_a_gate_without_the_key(cli, server, tmp_path):
    server.script = lambda asked: "Answer: 1"
    result = cli("compile", *server.flags, "--trials", 2, "--json").json
    assert (result["splits"], result["oracle"]) == ({"train": 40, "validation": 40, "test": 200}, False)
    assert json.loads((tmp_path / "program.json").read_text())["settings"]["gate"]["name"] == "agreement"


def test_a_zero_shot_compile_is_compared_with_zero_shot_chain_of_thought(cli, server, data):
    assert cli("compile", "--data", data, "--zero-shot", "--trials", 1, *server.flags).code == 0
    assert {asked.exemplars for asked in server.requests if asked.role in ("solver", "sample")} == {0}


def test_a_second_compile_does_not_test_on_what_the_first_was_tuned_on(cli, server, data):
    from reflectune import load_problems

    quick = ["--data", data, "--trials", 1, "--train-size", 4, "--val-size", 4, "--test-size", 4, "--json"]
    cli("compile", *quick, *server.flags)
    second = cli("compile", *quick, "--program", "program.json", "--seed", 1).json
    untouched = [each for each in load_problems(data, "test", seed=1) if each in load_problems(data, "test")]
    assert 0 < second["test"]["tuned"]["n"] == len(untouched) < 4


def test_an_oracle_program_is_labelled_and_cannot_solve(cli, server, data):
    compiled = cli("compile", "--data", data, "--gate", "oracle", "--trials", 1, *server.flags)
    assert compiled.out.count("(oracle)") == 2
    assert "upper bounds" in compiled.out
    assert cli("evaluate", "--program", "program.json", "--data", data, "--json").json["oracle"] is True
    refused = cli("solve", "What is 51 + 1000?", "--program", "program.json")
    assert (refused.code, "--gate agreement" in refused.err) == (2, True)
    assert cli("solve", "What is 51 + 1000?", "--program", "program.json", "--gate", "agreement").code == 0


def test_evaluate_prints_one_json_object(cli, server, data):
    server.script = lambda asked: Fail(400) if asked.number == 2 else learner(asked)
    result = cli(
        "evaluate", "--program", "cot", "--data", data, "--rows", "2..9", "--limit", 4, *server.flags, "--json"
    ).json
    expected = {"n": 4, "correct": 1, "accuracy": 0.25, "errors": 1, "oracle": False, "calls": 3, "paid_calls": 3}
    assert result.items() >= expected.items()
    assert result["prompt_tokens"] + result["completion_tokens"] == server.tokens
    assert result["interval"][0] < 0.25 < result["interval"][1]


def test_fresh_seed_and_model_options_reach_the_model(cli, server):
    ask = ["solve", "What is 2 + 1000?", "--program", "cot", *server.flags, "--json"]
    extras = [[], [], ["--fresh"], ["--seed", 1], ["--lm-option", "max_tokens=99"]]
    assert [cli(*ask, *extra).json["paid_calls"] for extra in extras] == [1, 0, 1, 1, 1]
    assert server.requests[-1].body["max_completion_tokens"] == 99


def test_a_config_file_sets_options_and_flags_override_it(cli, server, data, tmp_path):
    (tmp_path / "run.toml").write_text(
        f"program = 'cot'\ndata = '{data}'\nlm = 'openai/scripted'\napi_base = '{server.url}'\nlimit = 5\njson = true\n"
        "[lm-option]\nmax_tokens = 99\n"
    )
    assert cli("evaluate", "--config", "run.toml").json["n"] == 5
    assert cli("evaluate", "--config", "run.toml", "--limit", 2).json["n"] == 2
    assert server.requests[0].body["max_completion_tokens"] == 99


def test_a_models_text_stays_text(cli, server):
    server.script = lambda asked: "[red]a[/b] :smile: \x1b[2J\nAnswer: [0, 1)"
    out = cli("solve", "q", "--program", "cot", *server.flags).out
    assert out == "[red]a[/b] :smile:  [2J\n\nAnswer: [0, 1)\n"


def test_list_names_everything(cli):
    listed = {kind: [entry["name"] for entry in entries] for kind, entries in cli("list", "--json").json.items()}
    assert " ".join(listed["programs"]) == (
        "baseline cot resample self-consistency self-reflection maps verifier textgrad pot teacher reflexion "
        "multi-agent evolve prover maps-gsm8k"
    )
    assert listed["gates"] == ["agreement", "program", "scorer", "verifier", "oracle", "none"]
    assert {"generated", "gsm8k"} <= set(listed["data"])
    assert "local/smollm2-1.7b" in cli("list", "models").out


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("compile --program mapz", "Did you mean 'maps'"),
        ("compile --program missing.json", "missing.json"),
        ("compile --gate maybe", "Unknown gate"),
        ("compile --data gsm9k", "Did you mean 'gsm8k'"),
        ("compile --data missing.jsonl", "does not exist"),
        ("compile --data empty.jsonl", "no problems"),
        ("compile --data problems.jsonl --limit 2", "at least 3"),
        ("compile --depth -1", "0 or more"),
        ("compile --effort heroic", "quick, standard, thorough"),
        ("compile --optimizer magic", "Unknown optimizer"),
        ("compile --trials 0", "1 or more"),
        ("compile --test-size 0", "1 or more"),
        ("compile --out nowhere/program.json", "does not exist"),
        ("compile --data problems.jsonl --out problems.jsonl", "would be overwritten"),
        ("compile --seed 4294967296", "from 0 to"),
        ("solve caf\udce9", "UTF-8"),
        ("compile --rows 0..9", "own splits"),
        ("compile --config missing.toml", "missing.toml"),
        ("compile --config typo.toml", "Did you mean 'depth'"),
        ("evaluate --program cot --depth 2", "no depth"),
        ("evaluate --program cot --gate none", "no gate"),
        ("evaluate --gate none --gate-samples 2", "no setting 'samples'"),
        pytest.param(f"evaluate --experiment {'x' * 257}", "1 to 256 characters", id="long experiment name"),
        ("evaluate --split dev", "Unknown split"),
        ("evaluate --rows 9..2", "--rows"),
        ("evaluate --limit 0", "1 or more"),
        ("evaluate --concurrency 0", "1 or more"),
        ("evaluate --lm-option max_tokens", "KEY=VALUE"),
        ("sweep --depth -1..2", "from 0 up"),
        ("sweep --program cot --depth 0..2", "no depth"),
        ("solve q --gate oracle", "gold answer"),
    ],
)
def test_bad_input_gets_one_message_and_exit_2_before_anything_is_spent(
    cli, server, data, tmp_path, tracked, arguments, cause
):
    (tmp_path / "empty.jsonl").write_text("\n")
    (tmp_path / "typo.toml").write_text("dept = 1")
    result = cli(*arguments.split(), *server.flags)
    said = [line for line in result.err.splitlines() if not line.startswith(("problems.jsonl: question", "The first,"))]
    assert (result.code, result.out, len(said)) == (2, "", 1)
    assert cause in result.err
    assert server.requests == []
    assert tracked == []


@pytest.mark.parametrize("command", [["compile"], ["solve", "q"]])
def test_an_unreachable_server_gets_one_message_and_exit_1(cli, tmp_path, command):
    url = f"http://127.0.0.1:{free_port()}/v1"
    result = cli(*command, "--lm", "openai/x", "--api-base", url, "--lm-option", "num_retries=0")
    assert (result.code, result.out, result.err.count("Error:")) == (1, "", 1)
    assert f"Cannot reach openai/x at {url}" in result.err
    assert not (tmp_path / "program.json").exists()


@pytest.mark.parametrize("through", ["environment", "named variable", "option"])
def test_the_key_is_in_no_file_and_no_message(cli, server, data, tmp_path, monkeypatch, through):
    key = "sk-do-not-store-me"
    flags = [*server.flags, "--lm-option", f"api_key={key}"] if through == "option" else server.flags
    if through == "environment":
        monkeypatch.setenv("OPENAI_API_KEY", key)
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    if through == "named variable":
        monkeypatch.setenv("MINE", key)
        flags = [*flags, "--lm-option", "api_key_env=MINE"]
    server.script = lambda asked: Fail(400, f"Bad request from {asked.key}") if asked.number == 3 else learner(asked)
    results = [cli("compile", "--data", data, "--trials", 2, *flags)]
    server.script = lambda asked: Fail(401, f"Refused {asked.key}")
    results.append(cli("solve", "q", *flags))

    assert [result.code for result in results] == [0, 1]
    assert {asked.key for asked in server.requests} == {f"Bearer {key}"}
    assert not any(key in result.out + result.err for result in results)
    assert [path for path in tmp_path.rglob("*") if path.is_file() and key.encode() in path.read_bytes()] == []


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.slow
def test_ctrl_c_ends_the_run_and_keeps_what_was_paid_for(cli, server, data, runs):
    reached, release = threading.Event(), threading.Event()
    server.script = lambda asked: (asked.number == 5 and (reached.set(), release.wait(60)), learner(asked))[1]
    arguments = ["evaluate", "--program", "cot", "--data", data, "--concurrency", "1", *server.flags]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731  A background job inherits SIG_IGN.
    process = subprocess.Popen([*COMMAND, *arguments], stderr=subprocess.PIPE, text=True, preexec_fn=restore)
    assert reached.wait(60)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=30)[1]
    release.set()
    assert process.returncode == 130
    assert [run.info.status for run in runs.search_runs("1")] == ["KILLED"]
    assert cli(*arguments, "--json").json["paid_calls"] == 7


@pytest.mark.mlflow
@pytest.mark.slow
def test_ui_serves_the_runs_and_stops_cleanly(cli, server, data):
    run_id = cli("evaluate", "--program", "cot", "--data", data, *server.flags, "--json").json["run_id"]
    port = free_port()
    process = subprocess.Popen([*COMMAND, "ui", "--port", str(port)], stdout=subprocess.PIPE, text=True)
    try:
        assert f"http://127.0.0.1:{port}" in process.stdout.readline()
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/get-artifact?run_id={run_id}&path=program.json") as page:
            assert json.load(page)["strategy"] == "cot"
        assert cli("ui", "--port", port).code == 2
        descendants = psutil.Process(process.pid).children(recursive=True)
    finally:
        process.terminate()
        process.communicate(timeout=30)
    _, left = psutil.wait_procs(descendants, timeout=20)
    assert [each for each in left if each.status() != psutil.STATUS_ZOMBIE] == []


def test_the_help_names_every_gate(cli):
    text = cli("solve", "--help").out.partition("--gate ")[2].partition("--")[0]
    assert all(gate["name"] in text for gate in cli("list", "gates", "--json").json["gates"])
