"""`evaluate`, and what it logs."""

import json
import re
import sqlite3
import time
from contextlib import closing
from operator import attrgetter
from pathlib import Path

import dspy
import mlflow
import numpy as np
import pytest
from scipy.stats import binomtest
from support import Cut, Fail, reply_as, sums

from reflectune import LM, MAPS, CoT, InputError, ModelError, evaluate, load, sweep
from reflectune.data.problems import fingerprint
from reflectune.evaluation.runner import Runner
from reflectune.evaluation.statistics.intervals import PairedDifference, accuracy_interval
from reflectune.evaluation.statistics.verdicts import sample_size_warning, verdict

pytestmark = pytest.mark.usefixtures("lm", "no_plots")


def test_each_kind_of_outcome_is_counted_apart(server):
    replies = ["Answer: 1000", "Answer: 5", "No idea, sorry.", Cut("3 + 10"), Fail(500), Fail(400, "refused")]
    server.script = lambda asked: replies[asked.number]
    result = evaluate(CoT(), sums(0, 6))
    assert [record.status for record in result.records] == ["right", "wrong", "no_answer", "cut_off", "error", "error"]
    assert (result.n, result.correct, result.errors, result.accuracy) == (6, 1, 2, 1 / 6)
    assert "refused" in result.records[5].error

    server.script = lambda asked: reply_as(asked, asked.gold)
    again = evaluate(CoT(), sums(0, 6))
    assert (again.correct, again.usage.calls, again.paid.calls) == (3, 6, 2)


@pytest.mark.parametrize("failure", [Fail(401), Fail(404), Fail(429, code="insufficient_quota"), Fail(500)])
def test_a_broken_model_stops_the_run_and_is_not_a_score_of_zero(server, tracked, failure):
    server.script = lambda asked: failure
    with pytest.raises(ModelError, match="openai/scripted"):
        evaluate(CoT(), sums(0, 200), concurrency=2)
    assert len({asked.number for asked in server.requests}) < 25
    assert [run.status for run in tracked] == ["FAILED"]


def test_a_passing_fault_is_tried_again_and_a_lasting_one_is_no_loss(server):
    def script(asked):
        tries = sum(each.number == asked.number for each in server.requests)
        return Fail(500) if asked.number == 3 or (asked.number == 2 and tries <= 4) else reply_as(asked, asked.gold)

    server.script = script
    troubled = evaluate(CoT(), sums(0, 10))
    server.script = lambda asked: reply_as(asked, asked.gold)
    assert (troubled.correct, troubled.errors) == (9, 1)
    assert evaluate(CoT(), sums(0, 10)).against(troubled) == PairedDifference(9, 0, 0, left_out=1)


def test_a_run_holds_its_settings_figures_table_and_program(server, runs, tmp_path):
    result = evaluate(MAPS(depth=1, gate="oracle"), sums(0, 4), experiment="mine")
    run = runs.get_run(result.run_id)
    assert runs.get_experiment(run.info.experiment_id).name == "mine"
    assert (run.info.run_name, run.info.status, run.data.tags["oracle"]) == (
        "evaluate maps (oracle)",
        "FINISHED",
        "true",
    )
    assert run.data.params.items() >= {"model": "openai/scripted", "depth": "1", "gate": "oracle"}.items()
    metrics = run.data.metrics
    assert (metrics["accuracy"], metrics["accuracy_low"], metrics["accuracy_high"]) == (1, *result.interval)
    assert metrics["calls"] == metrics["paid_calls"] == len(server.requests) == 10
    assert metrics["prompt_tokens"] + metrics["completion_tokens"] == server.tokens
    table = json.loads(Path(runs.download_artifacts(result.run_id, "problems.json")).read_text())
    assert [row[table["columns"].index("attempts")] for row in table["data"]] == [
        "1000",
        "1 | 1001",
        "1002",
        "1 | 1003",
    ]
    assert load(runs.download_artifacts(result.run_id, "program.json")).depth == 1
    assert [path.name for path in tmp_path.iterdir()] == ["state"]


def test_each_shallower_depth_is_logged_as_it_would_have_scored(server, runs):
    def script(asked):
        layer = len(re.findall("Mind", asked.text)) and 1 + asked.user.count(";")
        is_right = asked.number % 3 == 0 or (asked.role == "sample" and asked.number % 2) or layer > asked.number % 3
        return reply_as(asked, asked.gold if is_right else layer + 1)

    server.script = script
    program, problems = MAPS(depth=3, style="compact"), sums(0, 12)
    result = evaluate(program, problems)
    separately = [Runner().run(program.at_depth(depth), problems) for depth in range(4)]
    assert len({each.correct for each in separately}) > 1 and len({each.usage for each in separately}) == 4
    for name, value in {"accuracy": "accuracy", "tokens": "usage.tokens", "seconds": "usage.seconds"}.items():
        history = sorted((each.step, each.value) for each in runs.get_metric_history(result.run_id, f"{name}_by_depth"))
        assert [logged for _, logged in history] == pytest.approx(list(map(attrgetter(value), separately)))
    assert runs.get_run(result.run_id).data.metrics["paid_calls"] == result.usage.calls


def test_a_replayed_run_reports_the_time_that_was_paid_for(server, tracked, home):
    server.script = lambda asked: time.sleep(0.05) or reply_as(asked, asked.gold)
    first, again = (evaluate(CoT(), sums(0, 2)) for _ in range(2))
    assert again.paid.calls == 0 and again.usage.seconds == first.usage.seconds >= 0.1
    assert tracked[-1].metrics["seconds_per_problem"] == first.usage.seconds / 2

    with closing(sqlite3.connect(next(home.glob("ledger*.db")))) as ledger, ledger:
        ledger.execute("UPDATE calls SET reply = json_set(reply, '$.seconds', json('[null]'))")  # Not known.
    old = evaluate(CoT(), sums(0, 3))
    assert (old.paid.calls, old.usage.seconds) == (1, None)
    assert "seconds_per_problem" not in tracked[-1].metrics


def test_a_search_by_tag_or_data_set_finds_the_children_too(server, runs):
    problems = sums(0, 4)
    vary = {
        "gate": ["agreement", "oracle"],
        "model": [LM(f"openai/{name}", api_base=server.url) for name in ("one", "other")],
    }
    swept = sweep(MAPS(), problems, depths=[1], vary=vary, control=False, race=False)
    shared = f"tags.seed = '0' AND tags.strategy = 'maps' AND tags.data_fingerprint = '{fingerprint(problems)}'"
    shared += f" AND tags.dspy_version = '{dspy.__version__}' AND datasets.digest = '{fingerprint(problems)}'"
    assert len(runs.search_runs("1", f"{shared} AND params.data_size = '4' AND datasets.context = 'evaluation'")) == 5
    [child] = runs.search_runs("1", "tags.model = 'openai/other' AND tags.gate = 'oracle' AND tags.oracle = 'true'")
    assert child.info.run_name == "maps, gate oracle, model openai/other, depth 1 (oracle)"
    assert child.data.params["model"] == "openai/other" and "upper bounds" in child.data.tags["mlflow.note.content"]
    note = runs.get_run(swept.run_id).data.tags["mlflow.note.content"]
    assert note.startswith(
        f"Recommended: {swept.best.label}: 4/4 right (100.0%, 95% interval 51% to 100%), for 3.5 calls"
    )


def test_python_calls_nest_under_the_active_run_and_leave_it_active(runs, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", runs.tracking_uri)
    with mlflow.start_run(experiment_id=runs.create_experiment("outer")) as outer:
        run = runs.get_run(evaluate(CoT(), sums(0, 1)).run_id)
        assert mlflow.active_run().info.run_id == run.data.tags["mlflow.parentRunId"] == outer.info.run_id


def test_the_tracking_uri_is_honoured(runs, monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", runs.tracking_uri)
    monkeypatch.setenv("REFLECTUNE_HOME", str(tmp_path / "elsewhere"))
    assert runs.get_run(evaluate(CoT(), sums(0, 1)).run_id).data.metrics["n"] == 1
    assert not (tmp_path / "elsewhere" / "mlflow.db").exists()


def test_a_users_module_and_metric_are_accepted():
    class Wrapper(dspy.Module):
        def __init__(self):
            self.inner = MAPS(depth=0, gate="oracle")

        def forward(self, question):
            return dspy.Prediction(answer=self.inner(question=question).answer)

    result = evaluate(Wrapper(), sums(0, 4), metric=lambda example, prediction: prediction.answer == "1")
    assert ([record.correct for record in result.records], result.oracle) == ([False, True, False, True], True)


@pytest.mark.parametrize("problems", [[], [dspy.Example(question="q")]])
def test_unusable_problems_are_refused_before_any_call(server, problems):
    with pytest.raises(InputError):
        evaluate(CoT(), problems)
    assert server.requests == []


def test_wilsons_interval_matches_newcombes_worked_example():
    assert accuracy_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)


@pytest.mark.parametrize(("correct", "n"), [(0, 1), (1, 1), (0, 50), (7, 12), (20000, 20000)])
def test_wilsons_interval_matches_scipys(correct, n):
    assert accuracy_interval(correct, n) == pytest.approx(binomtest(correct, n).proportion_ci(method="wilson"))


@pytest.mark.parametrize("n", [12, 100])
def test_the_paired_interval_covers_the_truth(n):
    draws = np.random.default_rng(0).multinomial(n, [0.2, 0.1, 0.7], size=1000)
    intervals = [PairedDifference(n, fixed, broken).interval for fixed, broken, _ in draws]
    assert 0.95 <= np.mean([low <= 0.1 <= high for low, high in intervals]) < 1


@pytest.mark.parametrize(
    ("paired", "opening", "too_small"),
    [
        (PairedDifference(12, 5, 0), "No evidence of a gain", True),
        (PairedDifference(12, 6, 0), "Better than", False),
        (PairedDifference(100, 1, 12), "Worse than", False),
        (PairedDifference(1000, 20, 20), "No evidence of a gain", False),
    ],
)
def test_the_verdict_claims_only_what_the_sample_shows(paired, opening, too_small):
    assert verdict(paired, "the other").startswith(opening)
    assert (sample_size_warning(paired) is not None) == too_small
