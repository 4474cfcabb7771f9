"""Stopping rules, `within` and layers on other models. The recordings here are simulated."""

import json
import random
from pathlib import Path

import dspy
import pytest
from fastapi.testclient import TestClient
from support import FIXTURES, ModelServer, connect, reply_as, sums, write_problems

from reflectune import (
    LM,
    MAPS,
    CoT,
    InputError,
    ReflectionTuner,
    Resample,
    SelfConsistency,
    create_app,
    estimate_pass,
    evaluate,
    load,
    save,
)
from reflectune.modules.gates.stopping import StoppingRule
from reflectune.optimizers.searches.stopping_fitting import Samples, Votes, fitted_rules

PROBLEMS = sums(0, 36)


def record(name, answers, tokens=lambda n: 100, price=None):
    """`answers(n)` are the n-th problem's, each as its distance from the right one."""
    rows = [
        {
            **problem,
            "responses": [rf"\boxed{{{n + 1000 + gap}}}" for gap in gaps],
            "completion_tokens": [tokens(n)] * len(gaps),
        }
        for n, problem in enumerate(PROBLEMS)
        for gaps in [answers(n)]
    ]
    write_problems(Path(name), rows)
    return LM(f"replay/{name}", price=price)


def noisy(size=8):
    """Two problems in three are easy and short. On the rest, six samples in ten are right."""
    draw = random.Random(0)
    return record(
        "log.jsonl",
        lambda n: [0 if n % 3 or draw.random() < 0.6 else draw.randint(1, 9) for _ in range(size)],
        lambda n: 100 if n % 3 else 1000,
    )


def answers_of(program, n=0):
    return [int(each.answer) - 1000 - n for each in program(question=PROBLEMS[n].question).attempts]


def test_a_rule_ends_a_vote_and_the_leader_stands():
    with dspy.context(lm=record("log.jsonl", lambda n: [1, 0, 0, 0, 2, 2])):
        assert answers_of(SelfConsistency(5, stop={"lead": 2})) == [1, 0, 0, 0]
        assert SelfConsistency(5, stop={"lead": 2})(question=PROBLEMS[0].question).answer == "1000"


def test_a_rule_gives_up_on_a_gates_hopeless_question():
    with dspy.context(lm=record("log.jsonl", lambda n: range(8))):
        assert len(answers_of(Resample(6))) == 7
        assert len(answers_of(Resample(6).changed(stop={"threshold": -1.7}))) == 3


@pytest.mark.parametrize("rule", [{}, {"lead": 0}, {"threshold": "low"}, {"lead": 2, "weights": {"luck": 1}}, 3])
def test_a_bad_rule_is_refused(rule):
    with pytest.raises(InputError, match="is no stopping rule"):
        SelfConsistency(stop=rule)


def test_what_is_read_off_a_deep_pass_is_what_the_program_does():
    with dspy.context(lm=noisy()):
        deep = evaluate(SelfConsistency(7), PROBLEMS)
        samples = Samples.of(deep.records, "tokens")
        rules = fitted_rules(Votes(samples.resampled(0)).cases(deep.n), 3, 1.0)
        assert len(rules) == 3
        for settings in [{"early_stop": True}, *({"stop": rule.as_data()} for rule in rules)]:
            program = SelfConsistency(7, **settings)
            real = evaluate(program, PROBLEMS)
            rule = StoppingRule(**settings["stop"]) if "stop" in settings else None
            merit = Votes(samples).merit(7, rule, "early_stop" in settings)
            assert (merit.score, merit.cost) == pytest.approx((real.accuracy, real.usage.tokens / real.n))
            assert [len(program.cut_short(each.attempts)) for each in deep.records] == [
                len(each.attempts) for each in real.records
            ]


def test_compile_needs_only_a_recording_and_within_saves_a_cheaper_program(cli):
    noisy()
    flags = ["compile", "--lm", "replay/log.jsonl", "--data", "log.jsonl", "--json"]
    best, cheap = cli(*flags).json, cli(*flags, "--within", 100).json
    assert (best["paid_calls"], best["splits"]["validation"]) == (0, 10)
    assert any(trial["params"]["early_stop"] for trial in best["trials"])
    assert best["test"]["tuned"]["calls"] < best["test"]["untuned"]["calls"] == 14 * 8
    assert best["choice"]["winner"]["score"] == best["choice"]["best"]["score"] > cheap["choice"]["winner"]["score"]
    assert cheap["test"]["tuned"]["calls"] == 14
    assert cheap["trials"][cheap["best_trial"]]["params"]["depth"] == 0
    assert load("program.json").provenance["replay"] == ["replay/log.jsonl"]


def test_samples_whose_order_matters_are_not_resampled():
    with dspy.context(lm=record("log.jsonl", lambda n: [n % 2, *[0] * 7])):
        tuned = ReflectionTuner(within=10).compile(SelfConsistency(7), trainset=PROBLEMS[:12], valset=PROBLEMS[12:])
    assert (tuned.provenance["validation"]["accuracy"], tuned.provenance["choice"]["averaged"]) == (1, False)


def test_a_gated_compile_keeps_to_what_was_recorded():
    with dspy.context(lm=noisy(4)):
        assert ReflectionTuner().compile(Resample(9), trainset=PROBLEMS).depth <= 2
        with pytest.raises(InputError, match="cannot answer this program's meta-prompter"):
            ReflectionTuner().compile(MAPS(), trainset=PROBLEMS)
        with pytest.raises(InputError, match="changes the solver's prompt"):
            ReflectionTuner(optimizer="gepa").compile(Resample(), trainset=PROBLEMS)


def test_stopping_rules_make_no_call_beyond_the_deep_pass(server):
    server.script = lambda asked: reply_as(asked, asked.gold)
    with dspy.context(lm=connect(server, cache=False)):
        tuned = ReflectionTuner(optimizer="stopping").compile(SelfConsistency(4), trainset=PROBLEMS[:8])
    assert (len(server.requests), tuned.provenance["validation"]["calls"]) == (8 * 5, 4)


@pytest.mark.parametrize("settings", [{"within": -1}, {"within": float("nan")}, {"within": "1"}, {"layer_lms": "gpt"}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        ReflectionTuner(**settings)


def three_models():
    """The cheap ones err on different problems, and the dear one never does."""
    return (
        record("dear.jsonl", lambda n: [0] * 3, price=(0, 100)),
        record("a.jsonl", lambda n: [1 if n % 6 == 0 else 0] * 3, price=(0, 1)),
        record("b.jsonl", lambda n: [2 if n % 6 == 1 else 0] * 3, price=(0, 2)),
    )


def test_two_cheap_models_are_asked_and_the_dear_one_only_if_they_differ():
    dear, *cheap = three_models()
    with dspy.context(lm=dear):
        tuned = ReflectionTuner(layer_lms=cheap).compile(
            SelfConsistency(2), trainset=PROBLEMS[:12], valset=PROBLEMS[12:]
        )
        result, fresh = evaluate(tuned, PROBLEMS), SelfConsistency()
        tuned.save("state.json")
    assert (result.correct, result.usage.usd) == (36, pytest.approx((36 * 3 + 12 * 100) * 100e-6))
    fresh.load("state.json")
    for program in (fresh, load(save(tuned, "program.json"))):
        with dspy.context(lm=dear):
            attempts = program(question=PROBLEMS[0].question).attempts
            assert [each.model for each in attempts] == ["replay/a.jsonl", "replay/b.jsonl", "replay/dear.jsonl"]
            assert answers_of(program, 2) == [0, 0]
    assert json.loads(Path("program.json").read_text())["format_version"] == 2


def test_the_dearest_model_is_a_control_and_every_price_may_be_given_again(cli, tracked):
    three_models()
    record("unused.jsonl", lambda n: [5] * 3)
    rates = {"dear": 100, "a": 1, "b": 2, "unused": 50}
    prices = [f"--price=replay/{name}.jsonl=0,{rate}" for name, rate in rates.items()]
    others = [f"--layer-lm=replay/{name}.jsonl" for name in ("dear", "b", "unused")]
    command = ["compile", "--lm", "replay/a.jsonl", "--data", "a.jsonl", *others, *prices]
    found = cli(*command, "--json").json
    assert (found["cost"], found["test"]["dearest"]["usd"]) == ("usd", pytest.approx(0.14))
    assert list(found["layer_models"].values()) == ["replay/a.jsonl", "replay/b.jsonl", "replay/dear.jsonl"]
    assert (tracked[0].params["layer2_model"], tracked[0].tags["replay"]) == ("replay/dear.jsonl", "true")
    again = cli("evaluate", "--program", "program.json", "--data", "a.jsonl", *prices, "--json").json
    assert again["usd"] == pytest.approx((36 * 3 + 12 * 100) * 100e-6)
    assert cli(*command, "--dry-run").code == 0
    assert cli("solve", PROBLEMS[0].question, "--program", "program.json", "--price", "typo=1,1").code == 2


@pytest.fixture
def strong():
    """Right on even problems, which include all those that `weak` fails."""
    server = ModelServer(lambda asked: reply_as(asked, asked.gold + asked.number % 2))
    yield server
    server.close()


def weak(asked):
    """Wrong on even problems, in a new way each time."""
    return reply_as(asked, asked.gold if asked.number % 2 else hash((asked.role, asked.text)) % 997)


def test_reflecting_layers_escalate_within_the_dry_runs_estimate(cli, server, strong):
    server.script = weak
    write_problems(Path("sums.jsonl"), PROBLEMS[:24])
    models = [
        *server.flags,
        "--layer-lm",
        f"openai/strong@{strong.url}",
        "--price=0.1,0.1",
        "--price=openai/strong=50,50",
    ]
    command = ["compile", "--data", "sums.jsonl", *models, "--depth", 1, "--max-exemplars", 0, "--zero-shot", "--json"]
    estimate, found = cli(*command, "--dry-run").json, cli(*command).json
    assert found["layer_models"] == {"layer0": f"openai/scripted@{server.url}", "layer1": f"openai/strong@{strong.url}"}
    assert (found["test"]["tuned"]["accuracy"], "reflector" in strong.roles) == (1, True)
    assert found["test"]["dearest"]["accuracy"] < 1
    assert found["paid_calls"] == len(server.requests) + len(strong.requests)
    assert all(estimate["low"][name] <= found[f"paid_{name}"] <= estimate["high"][name] for name in ("calls", "usd"))
    assert cli("solve", sums(40, 41)[0].question, "--program", "program.json", "--json").json["answer"] == "1040"
    unpriced = cli("solve", "What is 48 + 1000?", "--program", "program.json", "--max-usd", 1, "--price", "1,1")
    assert (unpriced.code, "needs the price of openai/strong" in unpriced.err) == (2, True)


def test_a_layers_model_runs_every_role_and_is_estimated_at_its_price(server, strong):
    server.script, program = weak, MAPS(1)
    program.set_lm(connect(server, price=(0, 0)))
    program.set_lm(connect(strong, price=(1, 1)), "layer1")
    assert program(question=PROBLEMS[0].question).answer == "1000"
    assert (server.roles, strong.roles) == (["solver", "sample"], ["meta_prompter", "reflector", "answerer"])
    estimate = estimate_pass(program, PROBLEMS[:1])
    assert estimate.low.usd == 0 < estimate.high.usd


def test_a_program_without_layers_takes_no_other_models(lm):
    with pytest.raises(InputError, match="has none that can change model"):
        ReflectionTuner(layer_lms=[lm]).compile(CoT(), trainset=PROBLEMS)


def test_a_budget_covers_every_model_and_the_compile_resumes(cli, server, strong):
    server.script = weak
    write_problems(Path("sums.jsonl"), PROBLEMS[:9])
    command = ["compile", "--data", "sums.jsonl", "--program", "self-consistency", "--depth", 2, "--max-exemplars", 0]
    command += [*server.flags, "--layer-lm", f"openai/strong@{strong.url}", "--cost", "calls"]
    assert cli(*command, "--max-calls", 19).code == 3
    assert (len(server.requests), len(strong.requests)) == (18, 1)
    assert cli(*command).code == 0


@pytest.mark.parametrize("flags", [[], ["--program", "cot"], ["--signature", "question -> answer"]])
@pytest.mark.parametrize("samples", [1, 3])
def test_a_compile_works_on_a_small_recording(cli, flags, samples):
    rows = [{**each, "responses": [f"Answer: {each.answer}"] * samples} for each in PROBLEMS[:6]]
    write_problems(Path("log.jsonl"), rows)
    found = cli("compile", "--lm", "replay/log.jsonl", "--data", "log.jsonl", "--within", 1, *flags, "--json").json
    assert (found["test"]["tuned"]["accuracy"], found["test"]["tuned"]["calls"]) == (1, 2)


def test_a_stored_program_with_a_rule_and_layers_models_opens():
    three_models()
    program = load(FIXTURES / "program-layers-v2.json")
    assert (answers_of(program, 0), answers_of(program, 2)) == ([1, 0, 0], [0, 0])


def test_another_main_model_replaces_the_layers_and_a_role_names_one(cli):
    three_models()
    solve = ["solve", PROBLEMS[0].question, "--program", FIXTURES / "program-layers-v2.json", "--json"]
    found = cli(*solve, "--lm", "replay/a.jsonl", "--role-lm", "layer1=replay/dear.jsonl").json
    assert [each["model"] for each in found["attempts"]] == ["replay/a.jsonl", *["replay/dear.jsonl"] * 2]
    assert (found["answer"], found["replay"]) == ("1000", True)


def test_a_served_program_escalates():
    three_models()
    with TestClient(
        create_app(load(FIXTURES / "program-layers-v2.json"), name="p"), base_url="http://localhost"
    ) as client:
        asked = {"model": "p", "messages": [{"role": "user", "content": PROBLEMS[0].question}]}
        reply = client.post("/v1/chat/completions", json=asked).json()
    assert ("1000" in reply["choices"][0]["message"]["content"], reply["usage"]["completion_tokens"]) == (True, 300)
