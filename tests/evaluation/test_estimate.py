"""Real runs fall inside the range that a dry run gives."""

import itertools
import random
import re

import dspy
import pytest
from support import CRITICS, ROOT, completion, reply_as, sums

from reflectune import (
    LM,
    MAPS,
    CoT,
    InputError,
    Resample,
    SelfConsistency,
    TextGrad,
    Verifier,
    VerifierGate,
    estimate_pass,
    load_problems,
)
from reflectune.evaluation.estimates.dry_run import Estimate, estimate_calls
from reflectune.evaluation.verifiers.estimate import estimate_verifier
from reflectune.modules.gates.registry import GATES
from reflectune.modules.strategies.registry import STRATEGIES, make_program
from reflectune.runtime.budget.usage import Usage, total
from reflectune.runtime.ledger.storage import using_storage

MAKERS = {
    **STRATEGIES,
    **{f"maps-{gate}": lambda gate=gate: MAPS(depth=2, gate=gate, style="compact") for gate in GATES},
    **{f"verifier-{n}": lambda n=n: Verifier(version=n, perspectives=2) for n in (1, 2, 4)},
    **{f"gate-{n}": lambda n=n: Resample(1, VerifierGate(n, 2)) for n in (1, 2, 4)},
    "early-stop": lambda: SelfConsistency(6, early_stop=True),
    "textgrad-verified": lambda: TextGrad(depth=1, verify="both"),
    "pot-repairing": lambda: make_program("pot").at_depth(2),
}
APPROVALS = {
    "teacher": "Critique: Fine.\nVerdict: correct",
    "code_critic": "Critique: Fine.\nOmissions: None\nVerdict: approve",
    "researcher": "Final answer: 1007",
    "reviewer": "Right.",
}
_answers = itertools.count(2000)


def agreeable(asked):
    if asked.system.startswith("Check this proof"):
        return APPROVALS["teacher"]
    return "Right." if asked.system.startswith("Check one") else APPROVALS.get(asked.role) or reply_as(asked, 1007)


def stubborn(asked):
    if asked.system.startswith("Check one"):
        return f"Wrong: It makes {next(_answers)}."
    if asked.role == "splitter":
        return ", ".join(re.findall(r"^\[(\d+)\]", asked.user, re.M))
    reply = reply_as(asked, next(_answers))
    return reply if asked.role in CRITICS else reply.replace("Adding them up.", f"Take {next(_answers)}.\nAdd.\nCarry.")


def mumbling(asked):
    return "Hmm."


def erratic(asked):
    return random.Random(asked.text).choice([agreeable, stubborn, mumbling])(asked)


def assert_inside(used, estimate):
    for name, count in used.counts().items():
        assert estimate.low.counts()[name] <= count <= estimate.high.counts()[name], name


@pytest.mark.parametrize("name", MAKERS)
def test_runs_of_every_strategy_and_gate_fall_inside_the_range(name, server, monkeypatch):
    monkeypatch.setenv("REFLECTUNE_SANDBOX", "monty")
    problems, program = sums(7, 8), MAKERS[name]()
    with dspy.context(lm=LM("openai/scripted", api_base=server.url, max_tokens=64, cache=False)):
        estimate = estimate_pass(program, problems)
        assert server.requests == []
        assert_inside(estimate.typical, estimate)
        calls = []
        for server.script in (agreeable, stubborn, mumbling, erratic):
            used = program.prepared_for(problems)(question=problems[0].question).usage
            assert_inside(used, estimate)
            calls.append(used.calls)
    if name == "maps-scorer":  # Only some weights let a first attempt stand alone.
        assert max(calls) == estimate.high.calls
        with dspy.context(lm=LM("openai/scripted", api_base=server.url, max_tokens=64)):
            server.script, trusting = agreeable, program.changed(gate=program.gate.changed(weights={"doubt": -10}))
            assert trusting(question=problems[0].question).usage.calls == estimate.low.calls
    elif not re.search("verifie|gate-|early", name):  # Those depend on the number of steps, or on a run of votes.
        assert (min(calls), max(calls)) == (estimate.low.calls, estimate.high.calls)


def test_a_gate_that_stops_at_the_first_wrong_step_may_read_them_all(lm):
    first, second = (estimate_pass(Resample(1, VerifierGate(version, 3)), sums(0, 1)) for version in (1, 2))
    assert first.high.calls == second.high.calls == 2 * (1 + 1 + 20 * (3 + 1))


def test_each_role_is_priced_and_bounded_by_its_own_model(server):
    program = MAPS(depth=1, gate="none", style="compact")
    with dspy.context(lm=LM("openai/a", api_base=server.url, price=(0, 1), max_tokens=100)):
        program.set_lm(LM("openai/b", api_base=server.url, price=(0, 10), max_tokens=7), "reflector")
        high = estimate_pass(program, sums(0, 1000)).high
        assert (high.calls, high.completion_tokens, high.usd) == (3000, 207_000, pytest.approx(0.27))
        program.set_lm(LM("openai/b", api_base=server.url), "reflector")
        assert estimate_pass(program, sums(0, 2)).high.usd is None


@pytest.mark.parametrize(
    ("model", "options", "tokens"),
    [("openai/gpt-4.1-mini", {}, 1024), ("openai/o3-mini", {}, 8192), ("openai/o3-mini", {"max_tokens": 20000}, 20000)],
)
def test_a_reasoning_model_is_allowed_its_thinking(model, options, tokens):
    with dspy.context(lm=LM(model, **options)):
        high = estimate_pass(CoT(), sums(0, 1)).high
    assert (high.completion_tokens, high.usd > 0) == (tokens, True)


@pytest.mark.parametrize(
    ("model", "options", "tokens"),
    [("openai/a", {}, 250), ("openai/a", {"max_tokens": 90}, 90), ("openai/qwen3-4b", {}, 2000)],
)
def test_with_no_stored_reply_the_typical_length_is_assumed(server, home, model, options, tokens):
    with dspy.context(lm=LM(model, api_base=server.url, **options)):
        estimate = estimate_pass(MAPS(depth=2), sums(0, 200))
    calls = 200 * 2 + 20 * 2 * 3  # Each has an attempt and a sample, and 10% have two layers of three calls.
    assert (estimate.typical.calls, estimate.typical.completion_tokens) == (calls, calls * tokens)
    assert [(each.source, each.tokens) for each in estimate.reply_lengths] == [("assumption", tokens)]
    assert not (home / "ledger.db").exists()


def store(server, lm, count, tokens):
    usage = {"prompt_tokens": 100, "completion_tokens": tokens, "prompt_tokens_details": {"cached_tokens": 50}}
    server.script = lambda asked: completion("So 7.", usage=usage)
    for _ in range(count):
        lm(f"Question {next(_answers)}")


def one_call(lm):
    with dspy.context(lm=lm):
        return estimate_pass(CoT(), sums(0, 1))


def test_the_typical_length_is_the_mean_of_that_models_stored_replies(server):
    lm = LM("openai/a", api_base=server.url, price=(4, 1, 2))
    store(server, lm, 9, 3000)
    assert one_call(lm).typical.completion_tokens == 250
    store(server, lm, 1, 13_000)
    estimate, asked = one_call(lm), len(server.requests)
    typical = estimate.typical
    assert (typical.completion_tokens, estimate.high.completion_tokens) == (4000, 8000)
    assert typical.usd == pytest.approx((3 * typical.prompt_tokens + 4000) / 1e6, rel=0.01)
    assert [(each.source, each.replies) for each in estimate.reply_lengths] == [("ledger", 10)]
    assert one_call(lm.copy(max_tokens=5000)).typical.completion_tokens == 3200
    for other in (lm.copy(model="openai/b"), lm.copy(api_base=f"{server.url}/other")):
        assert one_call(other).typical.completion_tokens == 250
    assert len(server.requests) == asked


@pytest.mark.parametrize(("bound", "value", "tokens"), [("_REPLIES_READ", 10, 70), ("_ROWS_SEARCHED", 9, 250)])
def test_only_the_latest_of_a_large_ledger_is_read(server, lm, monkeypatch, bound, value, tokens):
    monkeypatch.setattr(f"reflectune.runtime.ledger.store.{bound}", value)
    store(server, lm, 2, 900)
    store(server, lm, 10, 70)
    assert one_call(lm).typical.completion_tokens == tokens


def test_stored_replies_are_read_from_postgresql_too(server, lm, postgres):
    with using_storage(postgres):
        store(server, lm, 10, 70)
        assert one_call(lm).typical.completion_tokens == 70


def test_plain_calls_add_and_scale(server):
    lm = LM("openai/a", api_base=server.url, price=(2, 8, 1), max_tokens=10)
    estimate = estimate_calls(lm, 1, 3, (100, 200))
    assert estimate == Estimate(Usage(1, 100, 1), Usage(3, 600, 30), Usage(2, 300, 20))
    assert (estimate.low.usd, estimate.high.usd) == pytest.approx((108e-6, 1440e-6))
    assert (estimate + estimate).scaled(0.25, 0.25) == Estimate(Usage(0, 50, 0), Usage(2, 300, 15), Usage(1, 150, 10))


def test_a_function_as_the_gate_is_never_run(lm):
    with pytest.raises(InputError, match="named gate"):
        estimate_pass(MAPS(gate=lambda question, attempts: lm("Is it right?")), sums(0, 1))


@pytest.mark.parametrize("version", [1, 2, 3])
def test_labelled_rows_of_any_shape_fall_inside_the_range(version, server):
    lots = random.Random(0)
    rows = [
        dspy.Example(question=f"Problem {n}?", steps=[f"Go {'on ' * lots.randrange(40)}." for _ in range(1 + n % 3)])
        for n in range(20)
    ]
    rows = [row.copy(first_error=None) for row in rows]
    rows[3].steps[0] = "So 2 + 2 = 5. " + "And on. " * 99
    verifier = Verifier(version=version)
    with dspy.context(lm=LM("openai/scripted", api_base=server.url, cache=False)):
        estimate = estimate_verifier(verifier, rows, limit=None, judge_lm=None, seed=0)
        for server.script in (agreeable, stubborn):
            checks = [verifier.verifier.check(row.question, row.steps, until_wrong=True) for row in rows]
            assert_inside(total(each.usage for each in checks), estimate)


def test_the_default_models_published_figures_fall_inside_the_range(shared_data, monkeypatch):
    monkeypatch.setenv("REFLECTUNE_SANDBOX", "monty")
    page = (ROOT / "docs" / "figures.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `([a-z-]+)(?: --depth (\d))?` \| \d+ \| (\d+) \| ([\d,]+) \| ([\d,]+) \|", page, re.M)
    assert {row[0] for row in rows} == {name for name, each in STRATEGIES.items() if not each.writes_proofs}
    problems = load_problems(str(shared_data / "gsm8k" / "train.jsonl"), limit=16)
    with dspy.context(lm=LM()):
        for name, depth, *counts in rows:
            program = make_program(name).at_depth(int(depth)) if depth else make_program(name)
            assert_inside(Usage(*(int(each.replace(",", "")) for each in counts)), estimate_pass(program, problems))
        solutions = load_problems("processbench:gsm8k", data_dir=shared_data / "processbench")
        estimate = estimate_verifier(Verifier(), solutions, limit=60, judge_lm=None, seed=0)
    assert_inside(Usage(60, 50_380, 443), estimate)
