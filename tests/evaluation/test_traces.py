"""Traces, made from records."""

import json

import dspy
import mlflow
import pytest
from mlflow import MlflowException
from mlflow.tracing.client import TracingClient
from support import Cut, Fail, reply_as, sums

from reflectune import MAPS, CoT, InputError, evaluate, trace
from reflectune.evaluation.runner import Runner
from reflectune.evaluation.runs.problem_trace import problem_trace
from reflectune.modules.strategies.registry import STRATEGIES

pytestmark = pytest.mark.usefixtures("lm", "no_plots")


@pytest.fixture(autouse=True)
def default_traces(home, monkeypatch):
    monkeypatch.delenv("REFLECTUNE_TRACES")


def eventful(asked):
    """Problem 1 is fixed, 2 is broken, 3 passes though wrong, 4 is cut off, 5 meets an error, and the rest go well."""
    right = asked.gold
    first, sample, layer = {1: (1, right, right), 2: (right, 2, 2), 3: (3, 3, 3)}.get(asked.number, (right,) * 3)
    faults = {4: Cut("Adding"), 5: Fail(400, "too long")}
    return faults.get(asked.number) or reply_as(asked, {"solver": first, "sample": sample}.get(asked.role, layer))


def traces_of(runs, run_id):
    found = runs.search_traces(locations=[runs.get_run(run_id).info.experiment_id], run_id=run_id)
    return {each.info.tags["problem"]: each for each in found}


def judged(each):
    assert each.info.assessments == []  # MLflow would show their average, which is not the run's accuracy.
    return {name: value for name, value in each.info.tags.items() if name in ("correct", "outcome")}


def test_the_sample_is_failures_and_repairs_and_each_trace_shows_every_step(server, runs, monkeypatch):
    monkeypatch.setenv("REFLECTUNE_TRACES", "5")
    server.script = eventful
    result = evaluate(MAPS(depth=1), sums(0, 12))
    traces = traces_of(runs, result.run_id)
    assert [(name, judged(each)) for name, each in traces.items()] == [
        ("2", {"correct": "false", "outcome": "broken"}),
        ("1", {"correct": "true", "outcome": "fixed"}),
        ("3", {"correct": "false", "outcome": "passed_wrong"}),
        ("4", {"correct": "false", "outcome": "failed"}),
        ("5", {"outcome": "error"}),
    ]
    assert [name for name, each in traces.items() if each.info.state == "ERROR"] == ["5"]

    root, *spans = sorted(traces["1"].data.spans, key=lambda span: span.start_time_ns)
    first, refused, layer, passed, grade = parts = [span for span in spans if span.parent_id == root.span_id]
    assert [span.name for span in parts] == [
        "first attempt: 1, not right",
        "gate: refused",
        "layer 1: 1001, right",
        "gate: passed",
        "grade: right",
    ]
    assert (layer.inputs["prompt"], layer.outputs["reflection"]) == ("Mind the carry.", "I dropped a carry.")
    assert (first.outputs["right"], refused.outputs["passed"], passed.outputs["passed"]) == (False, False, True)
    assert grade.inputs == {"answer": "1001", "gold": "1001"}
    calls, used = [span for span in spans if span.span_type == "LLM"], result.records[1].usage
    assert [span.name for span in calls] == ["solver", "solver", "meta_prompter", "reflector", "answerer"]
    assert sum(span.get_attribute("mlflow.chat.tokenUsage")["total_tokens"] for span in calls) == used.tokens
    assert traces["1"].info.token_usage["total_tokens"] == used.tokens
    assert traces["1"].info.execution_duration == pytest.approx(1000 * used.seconds, abs=1)


def test_any_problem_is_traced_later_with_no_call_and_never_twice(cli, server, runs, monkeypatch):
    monkeypatch.setenv("REFLECTUNE_TRACES", "0")
    server.script = eventful
    problems = [problem.copy(id=f"sum-{row}").with_inputs("question") for row, problem in enumerate(sums(0, 7))]
    run_id = evaluate(MAPS(depth=1), problems).run_id
    assert traces_of(runs, run_id) == {}
    server.close()

    told = cli("trace", run_id[:8], "sum-2")
    assert "The answer is wrong. The gate passed layer 1. The first attempt was right." in told.out
    assert "Reflection: I dropped a carry." in told.out and "1 new, 0 there already" in told.out and not told.err
    both = cli("trace", "latest", "sum-2", 1, "sum-1", "--json").json
    assert [(problem["id"], problem["is_new"]) for problem in both["problems"]] == [("sum-2", False), ("sum-1", True)]
    assert [problem["id"] for problem in trace(run_id, only="failed", limit=3)] == ["sum-2", "sum-3", "sum-4"]
    assert "passed_wrong" in cli("trace", "latest").out
    assert [len(judged(each)) for _, each in sorted(traces_of(runs, run_id).items())] == [2] * 5 + [1, 2]

    for wrong, cause in [([7], "from 0 to 6"), (["--only", "fixd"], "'fixed'"), ([1, "--limit", 2], "not both")]:
        refused = cli("trace", run_id, *wrong)
        assert refused.code == 2 and cause in refused.err


@pytest.mark.parametrize("setting", ["-1", "many", "2.5"])
def test_a_bad_sample_size_is_refused_before_any_call(server, monkeypatch, setting):
    monkeypatch.setenv("REFLECTUNE_TRACES", setting)
    with pytest.raises(InputError, match="REFLECTUNE_TRACES"):
        evaluate(CoT(), sums(0, 1))
    assert server.requests == []


@pytest.mark.parametrize("name", STRATEGIES)
def test_every_strategys_trace_accounts_for_all_its_calls(name):
    result = Runner(lambda example, prediction: True).run(STRATEGIES[name](), sums(1, 2))
    problem = json.loads(json.dumps(problem_trace(result, 0)))
    gates = [layer["gate"] for layer in problem["layers"] if layer["gate"]]
    parts = [*problem["layers"], *gates, *(sample for gate in gates for sample in gate["samples"])]
    assert sum(call["usage"]["calls"] for part in parts for call in part["calls"]) == result.usage.calls > 0


def test_a_trace_that_was_cut_short_is_completed_and_a_refusal_costs_nothing_else(runs, monkeypatch, capsys):
    def refuse(*arguments):
        raise MlflowException("Not for this account", mlflow.protos.databricks_pb2.PERMISSION_DENIED)

    with monkeypatch.context() as patch:
        patch.setattr(TracingClient, "log_spans", refuse)
        run_id = evaluate(CoT(), sums(0, 1)).run_id
    warnings = capsys.readouterr().err
    assert "traces were refused" in warnings and "not complete" not in warnings
    assert [problem["is_new"] for _ in range(2) for problem in trace(run_id)] == [True, False]
    [whole] = traces_of(runs, run_id).values()
    assert (len(whole.data.spans), len(judged(whole))) == (4, 2)


@pytest.mark.mlflow
def test_a_store_with_no_table_of_spans_takes_them_as_a_file(monkeypatch, tmp_path):
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    run_id = evaluate(CoT(), sums(0, 1)).run_id
    assert len(traces_of(mlflow.MlflowClient(), run_id)["0"].data.spans) == 4
    assert not trace("latest")[0]["is_new"]


def test_the_users_own_tracing_goes_on_undisturbed(runs, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", runs.tracking_uri)
    monkeypatch.setenv("MLFLOW_ENABLE_ASYNC_TRACE_LOGGING", "false")
    try:
        with mlflow.start_span("theirs") as span:
            run_id = evaluate(CoT(), sums(0, 2)).run_id
            assert mlflow.get_current_active_span().span_id == span.span_id
        assert mlflow.get_last_active_trace_id() == span.trace_id
        assert [each.name for each in runs.get_trace(span.trace_id, display=False).data.spans] == ["theirs"]
    finally:
        mlflow.tracing.reset()
    assert len(traces_of(runs, run_id)) == 2


def test_a_users_module_with_odd_text_and_odd_fields_is_traced(runs):
    class Own(dspy.Module):
        def forward(self, question):
            return dspy.Prediction(answer="24", solution="2*3*4 \ud800\x00 ```")

    problem = dspy.Example(id="x" * 400, question="2*3*4?", answer=24, grid={(0, 1): object()}, source="/home/me/q.csv")
    run_id = evaluate(Own(), [problem]).run_id
    [traced] = traces_of(runs, run_id).values()
    [root] = [span for span in traced.data.spans if span.parent_id is None]
    assert root.outputs["solution"] == "````text\n2*3*4 \ufffd\ufffd ```\n````"
    assert trace(run_id, [0])[0]["solution"] == "2*3*4 \ud800\x00 ```"
    run = runs.get_run(run_id)
    assert run.inputs.dataset_inputs[0].dataset.name == "q.csv" and "/home/me" not in str(run)
