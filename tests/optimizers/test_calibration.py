"""A compiled program's confidence, and its abstaining. The draws here are seeded simulations."""

import csv
import json
import math

import dspy
import numpy as np
import pytest
from fastapi.testclient import TestClient
from support import FIXTURES, Raw, completion, reply_as, sums, write_problems

import reflectune
from reflectune import LM, MAPS, Budget, BudgetExceeded, CoT, InputError, ReflectionTuner, SelfConsistency, evaluate
from reflectune.evaluation.confidence import ConfidenceFigures, Forecast
from reflectune.optimizers.calibration.abstention import Answer, fewest_rows, rows_needed, threshold_for
from reflectune.optimizers.calibration.fitting import Case, fitted
from reflectune.serving import create_app


def rambles_when_wrong(asked):
    """Wrong on every fourth problem, and then at length."""
    return "Hmm. " * 60 + reply_as(asked, 1) if asked.number % 4 == 0 else reply_as(asked, asked.gold)


@pytest.fixture
def abstaining(server, lm):
    server.script = rambles_when_wrong
    tuner = ReflectionTuner(trials=1, max_error=0.2, calibration_size=28)
    return tuner.compile(CoT(zero_shot=True), trainset=sums(0, 30), valset=sums(30, 46))


def test_a_program_that_was_never_compiled_has_no_confidence(lm):
    prediction = CoT()(question="What is 2 + 1000?")

    assert (prediction.confidence, prediction.abstained) == (None, False)


def test_a_compiled_program_is_surer_of_a_united_vote_and_never_abstains_unasked(server, lm):
    def script(asked):
        is_right = asked.number % 2 or asked.role == "sample"
        return reply_as(asked, asked.gold if is_right and asked.number % 4 else len(server.requests))

    server.script = script
    tuned = ReflectionTuner(trials=1).compile(SelfConsistency(2), trainset=sums(0, 1), valset=sums(4, 28))

    united, split, scattered = (tuned(question=each.question) for each in (*sums(101, 103), *sums(104, 105)))
    assert united.confidence > split.confidence > 0.5 > scattered.confidence
    assert not scattered.abstained
    assert json.loads(json.dumps(united.toDict()))["confidence"] == united.confidence


def test_it_abstains_below_its_threshold_and_still_guesses(abstaining, capsys):
    sure, unsure = (abstaining(question=each.question) for each in sums(99, 101))

    assert (sure.answer, sure.abstained, unsure.answer, unsure.abstained) == ("1099", False, "1", True)
    found = evaluate(abstaining, sums(20, 28) + sums(100, 108))
    assert found.held_out.confidence.figures() | {"brier": 0, "calibration_error": 0, "error_interval": 0} == {
        **{"n": 8, "answered": 6, "coverage": 0.75, "error": 0},
        **{"brier": 0, "calibration_error": 0, "error_interval": 0},
    }
    assert found.to_dataframe()["abstained"].sum() == 4


def test_the_calibration_problems_choose_nothing_else_and_count_as_tuned_on(abstaining):
    provenance = abstaining.provenance

    assert (provenance["train"]["n"], provenance["abstention"]["n"], provenance["abstention"]["wrong"]) == (2, 28, 0)
    assert len(abstaining.tuned_on) == 46


def test_a_calibration_survives_both_ways_of_saving(abstaining, tmp_path):
    abstaining.save(tmp_path / "state.json")
    through_dspy = CoT()
    through_dspy.load(tmp_path / "state.json")

    for loaded in (through_dspy, reflectune.load(reflectune.save(abstaining, tmp_path / "program.json"))):
        assert loaded(question="What is 5 + 1000?").calibrated == abstaining(question="What is 5 + 1000?").calibrated


def test_a_stored_calibration_still_applies(server):
    server.script = rambles_when_wrong
    with dspy.context(lm=LM("openai/scripted", api_base=server.url)):
        program = reflectune.load(FIXTURES / "calibrated_program.json")

        assert [program(question=each.question).abstained for each in sums(99, 101)] == [False, True]


@pytest.mark.parametrize("change", ["exemplars", "model", "temperature"])
def test_a_changed_program_keeps_no_confidence_and_no_promise(abstaining, server, change):
    if change == "model":
        abstaining.set_lm(LM("openai/other", api_base=server.url))
    elif change == "temperature":
        abstaining.set_lm(LM("openai/scripted", api_base=server.url, temperature=1.9))
    else:
        abstaining.solver.demos = CoT().solver.demos

    prediction = abstaining(question="What is 5 + 1000?")

    assert (prediction.answer, prediction.confidence, prediction.abstained) == ("1005", None, True)


def test_a_signatures_own_confidence_is_left_alone(server, lm):
    server.script = lambda asked: "Solution: Adding.\nTotal: 3\nConfidence: high"
    problems = [dspy.Example(note=str(n), total=3).with_inputs("note") for n in range(4)]

    tuned = ReflectionTuner(trials=1).compile(CoT(signature="note -> total: int, confidence"), trainset=problems)

    assert tuned(note="9").confidence == tuned(note="9").toDict()["confidence"] == "high"
    assert 0.5 < tuned(note="9").calibrated.chance < 1


def test_too_few_problems_are_refused_before_any_call_with_the_number_that_would_do(server, lm):
    with pytest.raises(InputError, match=r"takes 45 calibration problems .* about 300\. Only 20 "):
        ReflectionTuner(max_error=0.05).compile(CoT(), trainset=sums(0, 40), valset=sums(40, 50))
    with pytest.raises(InputError, match="oracle"):
        ReflectionTuner(max_error=0.5).compile(MAPS(1, "oracle"), trainset=sums(0, 40))
    with pytest.raises(InputError, match=r"such as 0\.05; got 5"):
        ReflectionTuner(max_error=5)
    assert server.requests == []


def test_problems_of_one_template_count_once(server, lm):
    problems = [each.copy(template=index % 5).with_inputs("question") for index, each in enumerate(sums(0, 200))]

    with pytest.raises(InputError, match=r"Only 3 are set aside.*count once"):
        ReflectionTuner(max_error=0.2).compile(CoT(), trainset=problems, valset=sums(200, 204))


def test_each_recorded_model_needs_a_real_one_of_its_own():
    calibration = fitted([]).model_copy(update={"models": {"layer0": "replay/a.jsonl", "layer1": "replay/b.jsonl"}})

    assert calibration.suits({"layer0": "openai/small", "layer1": "openai/large"}, None)
    assert not calibration.suits({"layer0": "openai/small", "layer1": "openai/small"}, None)
    assert not calibration.suits({"layer0": "replay/b.jsonl", "layer1": "replay/a.jsonl"}, None)
    assert not calibration.suits({"solver": "openai/small"}, None)


def test_a_promise_that_the_problems_do_not_support_is_not_made(server, lm, capsys):
    server.script = lambda asked: reply_as(asked, asked.gold if asked.number % 8 else 1)

    tuned = ReflectionTuner(trials=1, max_error=0.2, calibration_size=24).compile(
        CoT(zero_shot=True), trainset=sums(0, 25), valset=sums(32, 40)
    )

    assert tuned(question="What is 101 + 1000?").abstained
    assert f"About {tuned.provenance['abstention']['rows_needed']:,} would" in " ".join(capsys.readouterr().err.split())


def test_a_budget_that_ends_among_the_calibration_problems_leaves_no_promise(server, lm):
    server.script = rambles_when_wrong
    with pytest.raises(BudgetExceeded) as stop, Budget(max_calls=10):
        ReflectionTuner(trials=1, max_error=0.2).compile(CoT(), trainset=sums(0, 30), valset=sums(30, 34))

    assert stop.value.partial.provenance["partial"]
    assert stop.value.partial(question="What is 31 + 1000?").abstained


@pytest.mark.parametrize("is_telling", [True, False])
def test_log_probabilities_are_used_if_they_help(is_telling):
    rng = np.random.default_rng(0)
    scores = rng.integers(2, size=200)
    means = -0.3 + rng.normal(0, 0.05, 200) + 0.1 * scores * is_telling

    calibration = fitted([Case({"logprob": mean}, score) for mean, score in zip(means, scores, strict=True)])

    assert ("logprob" in calibration.weights) == is_telling


def test_a_servers_log_probabilities_reach_the_confidence(server, tmp_path):
    def script(asked):
        is_right = asked.number % 2
        body = completion(reply_as(asked, asked.gold if is_right else 1)).body
        body["choices"][0]["logprobs"] = {"content": [{"token": "1", "logprob": -0.1 if is_right else -0.9}]}
        return Raw(body)

    server.script = script
    with dspy.context(lm=LM("openai/scripted", api_base=server.url, logprobs=True)):
        tuned = ReflectionTuner(trials=1).compile(CoT(), trainset=sums(0, 1), valset=sums(10, 30))

        assert (
            tuned(question="What is 41 + 1000?").confidence
            > 0.8
            > 0.2
            > tuned(question="What is 42 + 1000?").confidence
        )
        path = reflectune.save(tuned, tmp_path / "program.json")

    assert reflectune.load(path)(question="What is 43 + 1000?").confidence > 0.8
    assert server.requests[-1].body["logprobs"]
    server.script = rambles_when_wrong
    assert reflectune.load(path)(question="What is 45 + 1000?").confidence is None


@pytest.mark.parametrize("overconfidence", [1, 3])
def test_the_true_risk_passes_the_most_error_in_at_most_a_tenth_of_draws(overconfidence):
    """Confidence is uniform from 0.85 to 1, and an answer is wrong `overconfidence` times as often as that says."""
    rng, draws, broken, made = np.random.default_rng(1), 150, 0, 0
    for _ in range(draws):
        chances = rng.uniform(0.85, 1, 600)
        answers = [Answer(each, float(rng.random() < overconfidence * (1 - each))) for each in chances]
        if (threshold := threshold_for(0.05, rng.uniform(0.85, 1, 12), answers)) is not None:
            made, broken = made + 1, broken + (overconfidence * (1 - max(threshold, 0.85)) / 2 > 0.05)

    assert broken <= 0.1 * draws + 2 * math.sqrt(0.09 * draws)
    assert made > draws / 3 or overconfidence > 1


def test_the_fewest_rows_are_just_enough():
    def threshold(rows):
        return threshold_for(0.05, [0.99], [Answer(0.99, 0)] * rows)

    assert (fewest_rows(0.05), threshold(44)) == (45, None)
    assert threshold(45) <= 0.99
    assert rows_needed(0.05, [Answer(0.9, index % 5 == 0) for index in range(100)][::-1] * 3) is None


def test_the_figures_of_a_known_case():
    found = ConfidenceFigures(
        [Forecast(0.9, False, 1), Forecast(0.9, False, 0), Forecast(0.25, True, 0), Forecast(1, False, 1)]
    )

    assert (found.coverage, found.error) == (0.75, pytest.approx(1 / 3))
    assert found.brier == pytest.approx((0.01 + 0.81 + 0.0625) / 4)
    assert found.calibration_error == pytest.approx((0.25 + 3 * (2.8 / 3 - 2 / 3)) / 4)
    assert found.risk_coverage == [(0.25, 0), (0.75, pytest.approx(1 / 3)), (1, 0.5)]


def test_serving_says_that_it_abstains(abstaining):
    with TestClient(create_app(abstaining, name="sums"), base_url="http://localhost") as client:
        asked = {"model": "sums", "messages": [{"role": "user", "content": "What is 100 + 1000?"}]}
        reply = client.post("/v1/chat/completions", json=asked).json()

    assert reply["reflectune"]["abstained"] is True
    assert 0 < reply["reflectune"]["confidence"] < 0.5
    assert reply["choices"][0]["message"]["content"].endswith("only its best guess.\n\nAnswer: 1")


def test_the_commands_show_it(cli, server, runs, tmp_path):
    import mlflow.pyfunc

    server.script = rambles_when_wrong
    data = write_problems(tmp_path / "sums.jsonl", sums(0, 90))
    sizes = ["--train-size", 2, "--val-size", 16, "--test-size", 12, "--calibration-size", 30]
    compiled = cli(
        "compile",
        "--data",
        data,
        "--program",
        "cot",
        "--trials",
        1,
        "--max-error",
        0.2,
        *sizes,
        *server.flags,
        "--json",
    ).json

    assert (compiled["abstention"]["n"], compiled["splits"]["train"]) == (30, 2)
    assert compiled["test"]["tuned"]["confidence"]["error"] == 0
    assert "only its best guess" in cli("solve", "What is 100 + 1000?", "--program", "program.json").out
    questions = write_problems(tmp_path / "new.jsonl", sums(99, 101))
    assert cli("solve", "--data", questions, "--program", "program.json", "--out", "solved.csv").code == 0
    with (tmp_path / "solved.csv").open(encoding="utf-8-sig") as file:
        assert [row["abstained"].lower() for row in csv.DictReader(file)] == ["false", "true"]
    assert "It answered 1 of 2 problems" in cli("evaluate", "--data", questions, "--program", "program.json").out
    assert cli("report", compiled["run_id"], "--out", "report.html").code == 0
    assert '<section id="confidence">' in (tmp_path / "report.html").read_text(encoding="utf-8")
    run = runs.get_run(compiled["run_id"])
    assert run.data.metrics["error_among_answered"] == 0
    assert "plots/confidence.png" in [each.path for each in runs.list_artifacts(run.info.run_id, "plots")]
    model = mlflow.pyfunc.load_model(
        runs.get_logged_model(compiled["model_uri"].removeprefix("models:/")).artifact_location
    )
    assert model.predict({"question": [each.question for each in sums(99, 101)]})["abstained"].tolist() == [False, True]
