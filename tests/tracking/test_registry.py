"""A program's identity in MLflow: its file's name and digest, a user's labels, and the model registry."""

import json
from pathlib import Path

import dspy
import pytest
from mlflow import MlflowClient, MlflowException
from support import learner, sums, write_problems

import reflectune
from reflectune import MAPS, CoT, InputError, ReflectionTuner, evaluate, load, save
from reflectune.modules.files.identity import digest_of
from reflectune.runtime.budget import command_accounts
from reflectune.tracking import registry
from reflectune.tracking.labels import is_own_tag

SMALL = ["--train-size", 2, "--val-size", 2, "--test-size", 2, "--trials", 1, "--depth", 1]


@pytest.fixture
def flags(server):
    server.script = learner
    return ["--data", write_problems(Path("sums.jsonl"), sums(0, 24)), *server.flags]


def family(run):
    return [run, *(each for child in run.children for each in family(child))]


def test_a_compile_and_an_evaluation_of_its_file_have_one_digest(cli, flags, tracked, tmp_path):
    out = tmp_path / "week1.json"
    digest = cli("compile", *flags, *SMALL, "--out", out, "--tag", "team=a=b", "--json").json["program_digest"]
    flags[1] = write_problems(Path("others.jsonl"), sums(50, 52))
    cli("evaluate", "--program", out, *flags, "--limit", 2, "--run-name", "nightly")
    cli("evaluate", "--program", out, *flags, "--limit", 2, "--depth", 3)
    cli("sweep", "--program", out, *flags, "--limit", 2, "--depth", "0..1", "--out", "swept.json")
    compiled, same, deeper, swept = tracked
    assert [run.tags["program_file"] for run in tracked] == [*["week1.json"] * 3, "swept.json"]
    assert compiled.tags["program_digest"] == same.tags["program_digest"] == digest != deeper.tags["program_digest"]
    assert [[each.name for each in run.history[:2]] for run in tracked] == [["accuracy", "accuracy_low"]] * 4
    assert swept.tags["program_digest"] == digest_of(load("swept.json"))
    assert (swept.tags["started_from"], same.name) == ("week1.json", "nightly")
    assert {run.tags["team"] for run in family(compiled)} == {"a=b"}
    assert {key for run in tracked for each in family(run) for key in each.tags if not is_own_tag(key)} == {"team"}


class Twice(dspy.Module):
    def __init__(self):
        self.first = CoT()

    def forward(self, question):
        return self.first(question=question)


def fits(args, pred):
    return True


@pytest.mark.parametrize(
    ("make", "code"),
    [
        (lambda: MAPS(depth=1, gate=reflectune.Reward(fits)), {"checker": fits}),
        (lambda: MAPS(signature="question -> answer: int", depth=1), {}),
        (Twice, {"module": Twice()}),
    ],
)
def test_any_kind_of_program_keeps_its_digest_and_a_tuned_copy_loses_the_files_name(lm, server, tracked, make, code):
    server.script = learner
    loaded = load(save(make(), "old.json"), **code)
    tuned = ReflectionTuner(trials=1).compile(loaded, trainset=sums(0, 4))
    for program in (loaded, tuned, load(save(tuned, "new.json"), **code)):
        evaluate(program, sums(9, 10))
    assert [run.tags.get("program_file") for run in tracked] == [None, "old.json", None, "new.json"]
    assert tracked[0].tags["program_digest"] == tracked[2].tags["program_digest"] == tracked[3].tags["program_digest"]


def test_a_digest_follows_the_prompts_and_not_a_servers_address(lm):
    def with_reflector_at(url):
        program = MAPS(depth=1)
        program.reflector.lm = reflectune.LM("openai/other", api_base=url)
        return program

    here, there = with_reflector_at(lm.kwargs["api_base"]), with_reflector_at(lm.kwargs["api_base"] + "/moved")
    assert digest_of(here) == digest_of(there) != digest_of(MAPS(depth=1))
    there.solver.signature = there.solver.signature.with_instructions("Be brief.")
    assert digest_of(here) != digest_of(there)


def test_labels_leave_the_account_as_it_is(cli, flags, tracked):
    assert "register" in command_accounts.INCIDENTAL
    limited = ["evaluate", "--program", "cot", *flags, "--limit", 4, "--max-calls", 2, "--json"]
    Path("labels.toml").write_text('run-name = "second"\n[tag]\nweek = 2\n')
    assert cli(*limited).code == 3
    assert json.loads(cli(*limited, "--config", "labels.toml").out)["paid_calls"] == 0
    assert (tracked[1].name, tracked[1].tags["week"]) == ("second", "2")


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        (["--tag", "team"], "KEY=VALUE"),
        (["--tag", "a b=1"], "KEY=VALUE"),
        (["--tag", "Program_Digest=1"], "Reflectune or MLflow sets"),
        (["--tag", "mlflow.parentRunId=1"], "Reflectune or MLflow sets"),
        (["--tag", "a=" + "x" * 5001], "5,000"),
        (["--run-name", " "], "1 to 250"),
        (["--run-name", "latest"], "newest run"),
    ],
)
def test_a_bad_label_is_refused_before_any_call(cli, flags, server, label, cause):
    refused = cli("evaluate", *flags, *label)
    assert (refused.code, server.requests) == (2, []) and cause in refused.err


def registered(program, name="maths"):
    """As `compile --register` does it."""
    registry.require_registry(name)
    tuned = ReflectionTuner(trials=1).compile(program, trainset=sums(0, 4))
    run = reflectune.tracking.logged_run.LoggedRun.open("latest")
    return tuned, registry.register(name, run.id, run.tags.get("model_uri"), {})


def test_a_registered_program_loads_wherever_a_file_does(cli, flags, lm, server, runs, no_plots, monkeypatch):
    tuned, version = registered(MAPS(depth=1))
    exec("\n".join(line.strip() for line in version.how_to_alias()[1:3]))
    source = runs.get_model_version("maths", "1")
    model_uri = runs.get_run(source.run_id).data.tags["model_uri"]
    for uri in ("models:/maths@champion", "models:/maths/1", model_uri):
        assert digest_of(load(uri)) == digest_of(tuned)
    assert not Path("mlflow.db").exists()

    evaluated = cli("evaluate", "--program", "models:/maths@champion", *flags, "--rows", "8..9", "--tag", "a=b").code
    assert evaluated == 0
    newest, first = cli("list", "runs", "--json").json["runs"]
    assert (newest["program_file"], newest["n"], newest["tags"]) == ("models:/maths/1", 2, {"a": "b"})
    assert (newest["program_digest"], newest["tuned_on"], first["tuned_on"]) == (first["program_digest"], False, True)

    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    server.requests.clear()
    assert cli("solve", "What is 77 + 1000?", "--program", "models:/maths/1").code == 0
    assert server.requests and "sk-private" not in str([each.key for each in server.requests])

    runs.create_model_version("maths", f"{server.url}/elsewhere")
    server.requests.clear()
    for uri, cause in [
        ("models:/maths/2", "not a Reflectune program"),
        ("models:/maths/3", "Cannot load models:/maths/3"),
        ("models:/maths@missing", "alias missing not found"),
        ("models:/maths", "names no version"),
    ]:
        with pytest.raises(InputError, match=cause):
            load(uri)
    assert server.requests == []


def test_a_program_with_a_checker_is_registered_without_its_code(lm, server, runs, no_plots):
    server.script = learner
    tuned, version = registered(MAPS(depth=1, gate=reflectune.Reward(fits)))
    assert digest_of(load(version.uri, checker=fits)) == digest_of(tuned)
    with pytest.raises(InputError, match="needs its checker"):
        load(version.uri)


@pytest.mark.parametrize("name", ["", "a/b", "a@b", "a,b", "reflectune.maps.solver", "x.py"])
def test_a_bad_name_is_refused(name):
    with pytest.raises(InputError, match="cannot name a registered model"):
        registry.require_registry(name)


def test_a_store_with_no_registry_is_refused(runs, monkeypatch):
    def refuse(*arguments, **options):
        raise MlflowException("Model Registry features are not supported")

    monkeypatch.setattr(MlflowClient, "_get_registry_client", refuse)
    with pytest.raises(InputError, match=r"not supported.*leave out --register"):
        registry.require_registry("maths")


def test_the_list_of_runs_fits_120_columns(cli, runs):
    assert cli("list", "runs", "--json").json == {"runs": []}
    tags = {"mlflow.source.name": "reflectune", "command": "evaluate", "program_file": "p" * 99, "oracle": "true"}
    tags |= {"program_digest": "d" * 16, "replay": "true"}
    for name in ("old", "new\n" + "x" * 200):
        run_id = runs.create_run("0", tags=tags, run_name=name).info.run_id
    runs.log_metric(run_id, "n", 100_000)
    lines = cli("list", "runs", "--limit", 1).out.splitlines()
    assert lines[1].startswith(run_id[:8]) and lines[2] == "" and max(map(len, lines)) <= 120


def test_a_compile_registers_its_program_only_once_it_is_whole(cli, flags, server, runs, no_plots):
    command = ["compile", *flags, *SMALL, "--register"]
    assert (cli(*command, "a/b").code, server.requests) == (2, [])
    stopped = cli(*command, "maths", "--max-calls", 2)
    assert stopped.code == 3 and "Nothing was registered" in stopped.err
    assert runs.search_model_versions("name = 'maths'") == []

    whole = cli(*command, "maths", "--json").json
    assert whole["spent"]["calls"] == whole["paid_calls"] + 2
    assert whole["registered_as"] == runs.get_run(whole["run_id"]).data.tags["registered_as"] == "models:/maths/1"
    assert runs.get_model_version("maths", "1").tags == {"program_digest": digest_of(load("program.json"))}
