"""A compile's racing, ceiling, voting, chains and budget, against scripted models."""

import json

import pytest
from support import Fail, reply_as, sums, write_problems

from reflectune import (
    LM,
    MAPS,
    Budget,
    BudgetExceeded,
    CoT,
    InputError,
    ReflectionTuner,
    ReflectuneError,
    Resample,
    SelfConsistency,
    evaluate,
    load,
    save,
)

pytestmark = pytest.mark.usefixtures("lm")
TRAIN, VALIDATION = sums(0, 4), sums(100, 106)


def tune(student=None, valset=VALIDATION, **options):
    student = student or MAPS(depth=2, style="compact")
    return ReflectionTuner(**{"trials": 4, **options}).compile(student, trainset=TRAIN, valset=valset)


def harvested(asked):
    return asked.text.count("+ 1000?") > 1


def taught(asked):
    """Only its samples are right. Reflection works on training problems, and elsewhere once it has seen one."""
    knows = asked.role == "reflector" and (asked.number < 100 or harvested(asked))
    return reply_as(asked, asked.gold if knows or asked.role == "sample" else 1)


def only_samples(asked):
    return reply_as(asked, asked.gold if asked.role == "sample" else 1)


@pytest.fixture
def data(tmp_path):
    return write_problems(tmp_path / "problems.jsonl", sums(100, 112))


def test_a_hopeless_trial_stops_after_the_first_problems_of_the_same_order(server):
    server.script = lambda asked: reply_as(asked, 1 if harvested(asked) or asked.number % 2 else asked.gold)
    tuned = tune(CoT(zero_shot=True), sums(100, 200))
    spoilt = [asked.number for asked in server.requests if harvested(asked)]
    assert (len(spoilt), len(set(spoilt))) == (3 * 16, 16)
    assert max(spoilt) > 116
    assert tuned.provenance["searches"] == [
        {"optimizer": "reflection", "candidates": 3, "stopped_early": 3, "too_few": True}
    ]


def test_the_solvers_exemplars_are_judged_on_first_attempts_and_only_the_best_goes_deeper(server):
    def script(asked):
        return reply_as(asked, asked.gold if asked.number < 100 or harvested(asked) else len(asked.role))

    server.script = script
    tuned = tune(MAPS(2, style="compact", zero_shot=True), trials=6)
    solvers = {role: {a.text.removesuffix(a.user) for a in server.requests if a.role == role} for role in server.roles}
    assert (len(solvers["solver"]), len(solvers["sample"])) == (5, 2)
    assert (tuned.depth, tuned.provenance["validation"]["accuracy"]) == (0, 1)


def test_reflection_exemplars_pay_only_for_problems_that_reach_reflection(server):
    server.script = lambda asked: taught(asked) if asked.number % 2 else reply_as(asked, asked.gold)
    tune(tune_solver=False)
    assert {asked.number for asked in server.requests if harvested(asked)} == {101, 103, 105}


def test_the_ceiling_rules_out_a_better_program_that_costs_more(server):
    server.script = taught
    assert [tune(cost="calls", max_cost_per_question=most).depth for most in (4, 3.9)] == [1, 0]
    with pytest.raises(ReflectuneError, match="No candidate fits the ceiling"):
        tune(max_cost_per_question=5)


def test_voting_is_a_candidate_at_the_same_cost(server, capsys):
    server.script = only_samples
    tuned = tune(MAPS(1, "none", "compact"), trials=1, cost="calls")
    assert (type(tuned), tuned.provenance["voting"]["votes"], tuned.provenance["voting"]["accuracy"]) == (MAPS, 3, 1)
    assert 'keep="voting"' in capsys.readouterr().err
    paid = len(server.requests)
    voting = tune(MAPS(1, "none", "compact"), trials=1, cost="calls", keep="best")
    assert (type(voting), voting.depth, len(server.requests)) == (SelfConsistency, 2, paid)


def test_a_vote_has_three_voters_even_if_two_are_nearer_in_cost(server):
    server.script = only_samples
    assert tune(Resample(1, "none"), trials=1).provenance["voting"]["votes"] == 3


def test_a_ceiling_that_rules_out_layers_gives_their_trials_to_the_solver(server):
    server.script = taught
    student = MAPS(2, style="compact", zero_shot=True)
    provenance = tune(student, trials=7, cost="calls", max_cost_per_question=1.5, keep="voting").provenance
    assert (provenance["searches"][0]["candidates"], provenance["voting"]) == (5, None)


def test_problems_that_were_not_asked_do_not_make_a_program_look_cheap(server):
    server.script = taught
    hopeless = [problem.copy(answer="\\boxed{}") for problem in sums(200, 206)]
    assert tune(valset=VALIDATION + hopeless, cost="calls", max_cost_per_question=3.9).depth == 0


def test_a_search_whose_every_call_fails_has_no_winner(server):
    server.script = lambda asked: Fail(400, "too long", "context_length_exceeded")
    with pytest.raises(ReflectuneError, match="Every problem met an error"):
        tune()


def test_a_stopped_compile_leaves_its_own_input_as_it_was(cli, server, data, tmp_path):
    save(MAPS(2), "program.json")
    before, command = load("program.json").dump_state(), ["compile", "--program", "program.json", "--data", data]
    stopped = cli(*command, "--trials", 2, "--max-calls", 20, *server.flags)
    assert (stopped.code, load("program.json").dump_state()) == (3, before)
    assert "program.partial.json, marked partial" in stopped.out
    assert cli(*command, "--trials", 2, *server.flags).code == 0
    assert load("program.new.json").provenance["partial"] is False
    assert not (tmp_path / "program.partial.json").exists()


def test_best_keeps_the_tuned_program_unless_voting_is_more_accurate(server):
    server.script = taught
    assert type(tune(keep="best")) is MAPS


def test_the_command_says_that_voting_won_and_can_save_it(cli, server, data):
    server.script = only_samples
    command = ["compile", "--data", data, "--gate", "none", "--depth", 1, "--trials", 1, "--cost", "calls"]
    out = cli(*command, *server.flags).out
    assert all(text in out for text in ("Plain voting did better", "--keep voting", "plain voting, 4 votes", "too few"))
    kept = cli(*command, *server.flags, "--keep", "voting", "--json").json
    assert (kept["kept"], kept["paid_calls"], kept["test"]["voting"]["accuracy"]) == ("voting", 0, 1)
    assert (load("program.json").name, load("program.json").provenance["test"]["accuracy"]) == ("self-consistency", 1)


def test_a_teacher_makes_the_exemplars_and_is_not_in_the_program(server):
    def script(asked):
        knows = asked.body["model"] == "teacher" or harvested(asked)
        return reply_as(asked, asked.gold if knows else len(asked.role))

    server.script = script
    assert tune().provenance["validation"]["accuracy"] == 0
    tuned = tune(teacher=LM("openai/teacher", api_base=server.url))
    assert {asked.number for asked in server.requests if asked.body["model"] == "teacher"} == {0, 1, 2, 3}
    assert (evaluate(tuned, sums(200, 202)).accuracy, server.requests[-1].body["model"]) == (1, "scripted")


def test_a_chain_gives_each_optimizer_the_best_program_so_far(cli, server, tmp_path):
    def script(asked):
        if asked.body["model"] == "teacher" and "Answer:" not in asked.system:
            return "```\nSolve the problem step by step, and always count on your fingers before you answer.\n```"
        is_told = "fingers" in asked.system
        knows = asked.body["model"] == "teacher" or (is_told and (asked.number % 2 or harvested(asked)))
        return reply_as(asked, asked.gold if knows else 1)

    server.script = script
    data = write_problems(tmp_path / "p.jsonl", sums(0, 24))
    options = ["--optimizer", "gepa,reflection", "--teacher", "openai/teacher", "--trials", 3]
    result = cli("compile", "--program", "cot", "--data", data, *options, *server.flags, "--json").json
    assert [search["optimizer"] for search in result["searches"]] == ["gepa", "reflection"]
    assert (result["test"]["untuned"]["accuracy"], result["test"]["tuned"]["accuracy"]) == (0, 1)
    assert "fingers" in load("program.json").solver.signature.instructions


def test_a_budget_leaves_the_best_so_far(server):
    server.script = taught
    with pytest.raises(BudgetExceeded) as stop, Budget(max_calls=80):
        tune(tune_solver=False)
    provenance = stop.value.partial.provenance
    assert (provenance["partial"], provenance["validation"]["accuracy"], len(server.requests)) == (True, 1, 80)


@pytest.mark.parametrize("optimizer", ["reflection", "bootstrap,reflection"])
def test_raising_the_limit_step_by_step_ends_as_an_unlimited_compile_does(cli, server, data, tmp_path, optimizer):
    command = ["compile", "--data", data, "--depth", 1, "--trials", 3, "--optimizer", optimizer, *server.flags]
    whole = cli(*command, "--json").json
    needed, program = len(server.requests), json.loads((tmp_path / "program.json").read_text())
    for limit, as_json in ((0, []), (needed // 2, ["--json"]), (needed - 1, [])):
        stopped = cli(*command, "--fresh", "--max-calls", limit, *as_json)
        assert (stopped.code, len(server.requests)) == (3, needed + limit), stopped.err
        assert load("program.partial.json").provenance["partial"] is True
        assert json.loads((tmp_path / "program.json").read_text()) == program
        assert json.loads(stopped.out)["partial"] if as_json else "marked partial" in stopped.out
    done = cli(*command, "--fresh", "--max-calls", needed, "--json").json
    assert (done["trials"], done["test"], done["partial"]) == (whole["trials"], whole["test"], False)
    assert json.loads((tmp_path / "program.json").read_text())["roles"] == program["roles"]


@pytest.mark.parametrize("optimizer", ["reflection", "bootstrap", "mipro", "gepa"])
def test_a_dry_run_brackets_the_compile(cli, server, data, tmp_path, optimizer):
    command = [
        "compile",
        "--data",
        data,
        "--depth",
        1,
        "--trials",
        3,
        "--optimizer",
        optimizer,
        *server.flags,
        "--json",
    ]
    estimate = cli(*command, "--dry-run").json
    assert (server.requests, (tmp_path / "program.json").exists()) == ([], False)
    cli(*command)
    for name, used in {"calls": len(server.requests), "tokens": server.tokens}.items():
        assert 0 < estimate["low"][name] <= used <= estimate["high"][name]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"optimizer": "gepa,reflexion"}, "reflection"),
        ({"optimizer": "gepa", "trials": 1}, "Allow more"),
        ({"keep": "vote"}, "voting"),
        ({"keep": "voting", "student": CoT()}, "one vote"),
        ({"teacher": "openai/gpt-4.1"}, "LM"),
        ({"cost": "usd"}, "need a price"),
        ({"max_cost_per_question": 0.01}, "--cost usd"),
        ({"max_cost_per_question": float("nan")}, "above 0"),
    ],
)
def test_bad_settings_are_refused_before_any_call(server, options, said):
    with pytest.raises(InputError, match=said):
        tune(**options)
    assert server.requests == []
