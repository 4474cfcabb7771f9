"""Sweeps against scripted models."""

import json
from dataclasses import replace

import dspy
import pytest
from support import Fail, learner, reply_as, sums, write_problems

from reflectune import (
    LM,
    MAPS,
    Budget,
    BudgetExceeded,
    CoT,
    InputError,
    Resample,
    Verifier,
    compare,
    evaluate,
    load,
    sweep,
    write_report,
)
from reflectune.optimizers.costs import Cost
from reflectune.optimizers.sweeps.findings import advice_on, verdicts_on
from reflectune.runtime.budget.usage import Usage

pytestmark = pytest.mark.usefixtures("lm", "no_plots")


@pytest.fixture
def data(tmp_path):
    return write_problems(tmp_path / "problems.jsonl", sums(0, 12))


def compact(**settings):
    return MAPS(style="compact", **settings)


def scattered(asked):
    """Samples are right. Problem n is first right in layer n % 5, so each depth ends some problems and not others."""
    layer = asked.user.count(";") + 1 if asked.role == "reflector" else 0
    return reply_as(asked, asked.gold if asked.role == "sample" or layer == asked.number % 5 else layer)


def by_exemplars(shares):
    """With k exemplars, right on `shares[k]` of every 20 problems."""
    return lambda asked: reply_as(asked, asked.gold if asked.number % 20 < shares[asked.exemplars] else 1)


@pytest.mark.parametrize("gate", ["agreement", "oracle", "none"])
def test_each_depth_of_a_sweep_equals_a_run_at_that_depth(server, tracked, gate):
    server.script = scattered
    swept = sweep(compact(gate=gate), sums(0, 8), depths=[3, 0, 1, 2], control=False)
    assert swept.paid == swept.trials[-1].result.usage
    assert [trial.params for trial in swept.trials] == [{"depth": depth} for depth in range(4)]
    assert len({trial.result.usage.calls for trial in swept.trials}) == 4
    for trial in swept.trials:
        alone = evaluate(trial.program, sums(0, 8))
        assert (alone.records, alone.paid.calls, trial.control) == (trial.result.records, 0, None)
    assert sorted(child.params["depth"] for child in tracked[0].children) == list("0123")


def test_a_sweep_needs_no_cache_to_be_one_pass(server):
    with dspy.context(lm=LM("openai/scripted", api_base=server.url, cache=False)):
        swept = sweep(Resample(gate="none"), sums(0, 2))
    assert [trial.result.usage.calls for trial in swept.trials] == [2, 4, 6, 8]
    assert len(server.requests) == 8


def test_an_error_in_a_deep_layer_spares_the_shallower_depths(server):
    server.script = lambda asked: Fail(400) if asked.role == "reflector" and asked.number == 1 else learner(asked)
    assert [trial.result.errors for trial in sweep(MAPS(), sums(0, 2), depths=[0, 1]).trials] == [0, 1]


@pytest.mark.parametrize(("style", "depths"), [("compact", [0, 2, 4]), ("paper", [0, 3, 6])])
def test_the_control_resamples_under_the_same_gate_at_the_same_cost(server, tracked, style, depths):
    server.script = lambda asked: reply_as(asked, asked.gold if asked.number == 0 else 1)
    swept = sweep(MAPS(gate="oracle", style=style), sums(0, 3), depths=range(3), cost="calls")
    assert [trial.control.program.depth for trial in swept.trials] == depths
    for trial in swept.trials:
        assert trial.control.result.usage.calls == trial.result.usage.calls
        alone = evaluate(Resample(trial.control.program.depth, "oracle"), sums(0, 3))
        assert (alone.records, alone.paid.calls, trial.control.result.oracle) == (trial.control.result.records, 0, True)
    assert [each.name for each in tracked[0].history].count("control_accuracy_by_depth") == 3


def test_the_verdict_on_the_best_setting_allows_for_its_choice(server, runs):
    """Six problems fixed and none broken give p = 1/32, which one of two candidates reaches twice as often."""
    server.script = lambda asked: reply_as(asked, asked.gold if asked.role == "reflector" else 1)
    swept = sweep(compact(gate="oracle"), sums(0, 6), depths=[0, 1], vary={"exemplars": [1, 2]}, race=False)
    plain, gain = swept.best.result.against(swept.best.control.result), swept.best_gain
    assert (plain.p_value, gain.p_value) == (1 / 32, 2 / 32)
    assert runs.get_run(swept.run_id).data.metrics["gain_over_control_low"] == gain.interval[0] < plain.interval[0]
    for verdict in (verdicts_on(swept)[0], write_report(swept.run_id, "r.html").verdict):
        assert "No evidence of a gain" in verdict and "allowing for the choice among 2" in verdict
    [pair] = compare(swept.best.control.result, swept.run_id).pairs
    assert pair.holm_p_value == 4 / 32


def test_the_control_has_the_settings_solver(server):
    swept = sweep(compact(), sums(0, 2), depths=[1], vary={"exemplars": [2, 5]})
    assert [len(trial.control.program.solver.demos) for trial in swept.trials] == [2, 5]


def test_axes_apply_where_they_can_and_no_setting_is_paid_for_twice(server):
    vary = {"gate": ["agreement", "none", "none"], "gate.samples": [1, 2], "style": ["compact", "paper"]}
    swept = sweep([MAPS(), Resample(), CoT()], sums(0, 2), depths=[1], vary=vary, control=False)
    assert [trial.label for trial in swept.trials] == [
        *(f"maps, gate agreement, gate.samples {n}, style {s}, depth 1" for n in (1, 2) for s in ("compact", "paper")),
        *(f"maps, gate none, style {style}, depth 1" for style in ("compact", "paper")),
        *(
            f"resample, gate {gate}, depth 1"
            for gate in ("agreement, gate.samples 1", "agreement, gate.samples 2", "none")
        ),
        "cot",
    ]
    assert server.roles.count("solver") == 2
    assert sweep([MAPS(), Resample(), CoT()], sums(0, 2), depths=[1], vary=vary, control=False).paid.calls == 0


def test_models_temperatures_and_perspectives_reach_the_calls(server, lm):
    other = LM("openai/other", api_base=server.url)
    swept = sweep(CoT(), sums(0, 1), vary={"model": [lm, other], "temperature": [0, 0.9]})
    asked = [(each.body["model"], each.temperature) for each in server.requests]
    assert asked == [("scripted", 0), ("scripted", 0.9), ("other", 0), ("other", 0.9)]
    assert swept.trials[-1].program.active_lm().model == "openai/other"

    swept = sweep([Verifier(), Resample(gate="verifier")], sums(0, 1), depths=[1], vary={"perspectives": [1, 3]})
    reviewers = [sum("perspective" in role for role in trial.program.roles()) for trial in swept.trials]
    assert reviewers == [1, 3, 1, 3]


def test_the_front_and_the_recommendation(server, tracked):
    server.script = by_exemplars({0: 4, 1: 2, 2: 17, 4: 17, 8: 18})
    swept = sweep(CoT(), sums(0, 40), vary={"exemplars": [0, 1, 2, 4, 8]}, race=False)
    assert [trial.params["exemplars"] for trial in swept.front] == [0, 2, 8]
    assert (swept.best.params["exemplars"], swept.recommended.params["exemplars"]) == (8, 2)
    headline, why, best = advice_on(swept)
    assert headline == "Recommended: cot, exemplars 2." and why.startswith("It scores 85.0% for ")
    assert best.startswith("The best is cot, exemplars 8, with 90.0% for ") and "Its lead could be chance" in best
    [run] = tracked
    assert run.tags["mlflow.note.content"].startswith(f"{headline} Best is cot, exemplars 8: 36/40 right")
    assert (run.metrics["accuracy"], run.metrics["recommended_accuracy"]) == (0.9, 0.85)


def test_a_setting_stops_early_only_if_a_cheaper_one_is_better(server):
    server.script = by_exemplars({4: 18, 8: 2, 0: 2, 6: 17})
    arguments = {"problems": sums(0, 60), "vary": {"exemplars": [4, 8, 0, 6]}}
    swept = sweep(CoT(), **arguments)
    reach = [(trial.result.n, trial.stopped_early) for trial in swept.trials]
    assert reach == [(60, False), (16, True), (60, False), (60, False)]
    assert swept.paid.calls == 196
    again = sweep(CoT(), **arguments)
    assert ([trial.result.records for trial in again.trials], again.paid.calls) == (
        [trial.result.records for trial in swept.trials],
        0,
    )


def test_deep_layers_stop_early_while_the_shallow_ones_go_on(server):
    server.script = lambda asked: reply_as(asked, asked.gold if asked.role in ("solver", "sample") else 1)
    swept = sweep([CoT(), compact(gate="none")], sums(0, 40), depths=[0, 1, 2], control=False)
    assert [trial.result.n for trial in swept.trials] == [40, 40, 40, 16]


def test_an_oracle_neither_stops_nor_outranks_a_setting_without_the_key(server):
    server.script = lambda asked: reply_as(asked, asked.gold if asked.role == "reflector" else 1)
    swept = sweep(compact(), sums(0, 26), depths=[1], vary={"gate": ["oracle", "agreement"]}, control=False)
    assert [(trial.result.correct, trial.result.n) for trial in swept.trials] == [(0, 26), (26, 26)]
    assert swept.front == [swept.best] == [swept.recommended] == swept.trials[:1]


def test_a_setting_that_only_meets_errors_is_not_the_cheapest(server):
    too_long = Fail(400, "too long", "context_length_exceeded")
    server.script = lambda asked: too_long if asked.exemplars == 8 else learner(asked)
    swept = sweep(CoT(), sums(0, 4), vary={"exemplars": [4, 8]})
    assert (swept.trials[1].result.errors, swept.front, swept.recommended) == (4, swept.trials[:1], swept.trials[0])


def test_priced_models_are_ranked_by_dollars_and_each_has_a_best_depth(cli, server, data):
    """The cheap model needs a layer, and so more tokens, to do as well as the dear one."""
    server.script = lambda asked: reply_as(asked, asked.gold) if asked.body["model"] == "dear" else learner(asked)
    command = ["sweep", "--data", data, "--depth", "0,1", "--lm", "openai/dear,openai/cheap", "--api-base", server.url]
    command += ["--price", "openai/dear=20,20"]
    assert cli(*command, "--json").json["cost"] == "tokens"
    command += ["--price", "openai/cheap=1,1"]
    lines = cli(*command).out.splitlines()
    assert lines[0] == "Recommended: maps, model openai/cheap, depth 1."
    assert lines[2].startswith("Best on openai/dear: maps, depth 0, with 100.0% for $")
    assert lines[3].startswith("Best on openai/cheap: maps, depth 1, with 100.0% for $")
    assert "maps, model openai/cheap" in lines and max(map(len, lines)) <= 120
    by_tokens = cli(*command, "--cost", "tokens", "--json").json
    assert by_tokens["recommended"] == by_tokens["best_by_model"]["openai/dear"] == {"model": "openai/dear", "depth": 0}


def test_a_sweep_that_began_in_tokens_goes_on_in_dollars(server, tracked):
    with dspy.context(lm=LM("openai/priced", api_base=server.url, price=(1, 4))):
        began, resumed = (sweep(CoT(), sums(0, 2), vary={"exemplars": [0, 1]}, cost=unit) for unit in ("tokens", None))
    assert (began.cost.unit, resumed.cost.unit, resumed.paid.calls) == ("tokens", "usd", 0)
    assert tracked[0].tags["study"] == tracked[1].tags["study"]


def test_a_ceiling_in_the_default_unit_stays_in_tokens():
    assert Cost.named(None, 500).among([LM("openai/priced", price=(1, 4))]).unit == "tokens"


def test_a_reply_with_no_bill_is_not_free():
    cost = Cost.named(None).among([LM("openai/priced", price=(1, 4))])
    [record] = evaluate(CoT(), sums(0, 1)).records
    assert cost.of([replace(record, usage=Usage(1, 1000, 500, usd=None))]) == pytest.approx(0.003)


def test_a_free_model_among_priced_ones_has_a_control_of_as_many_tokens(server):
    server.script = lambda asked: reply_as(asked, 1)
    models = [LM(f"openai/{name}", api_base=server.url, price=(usd, usd)) for name, usd in (("free", 0), ("paid", 1))]
    swept = sweep(compact(gate="oracle"), sums(0, 1), depths=[1], vary={"model": models})
    free, paid = (trial.control.program.depth for trial in swept.trials)
    assert (swept.cost.unit, free) == ("usd", paid) and free > 0


@pytest.mark.parametrize("sampler", ["tpe", "nsga2"])
def test_a_sampler_tries_so_many_distinct_settings(sampler):
    swept = sweep(CoT(), sums(0, 1), vary={"exemplars": range(9)}, sampler=sampler, trials=4)
    assert (len({trial.params["exemplars"] for trial in swept.trials}), swept.untried) == (4, 5)


def test_a_budget_leaves_a_partial_sweep_that_a_higher_one_completes(server, tracked):
    arguments = {"problems": sums(0, 6), "vary": {"exemplars": [0, 4, 8]}, "concurrency": 1}
    with pytest.raises(BudgetExceeded) as stop, Budget(max_calls=8):
        sweep(CoT(), **arguments)
    partial = stop.value.partial
    assert [(trial.result.n, trial.result.unfinished) for trial in partial.trials] == [(6, 0), (2, 4)]
    assert (partial.recommended, tracked[0].tags["partial"]) == (partial.trials[0], "true")
    assert sweep(CoT(), **arguments).paid.calls == 10


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"vary": {"style": ["paper"]}}, "has no style"),
        ({"vary": {"exemplars": [9]}}, "not 9"),
        ({"vary": {"exemplars": 3}}, "must be a list"),
        ({"vary": {"temperature": [-1]}}, "from 0 to 2"),
        ({"vary": {"model": ["openai/x"]}}, "LM"),
        ({"depths": [0, 1]}, "no depth"),
        ({"trials": 3}, "grid"),
        ({"sampler": "nsga"}, "nsga2"),
        ({"cost": "usd"}, "need a price"),
    ],
)
def test_bad_settings_are_refused_before_any_call(server, options, said):
    with pytest.raises(InputError, match=said):
        sweep(CoT(), sums(0, 2), **options)
    assert server.requests == []


def test_the_command_reads_every_depth_off_one_pass(cli, server, data):
    result = cli("sweep", "--data", data, "--depth", "0..2", "--no-control", *server.flags, "--json").json
    trials = [(trial["params"]["depth"], trial["accuracy"], trial["calls"]) for trial in result["trials"]]
    assert trials == [(0, 0.5, 12), (1, 1, 42), (2, 1, 42)]
    assert (result["paid_calls"], result["best"], result["front"]) == (42, {"depth": 1}, [{"depth": 0}, {"depth": 1}])
    out = cli("sweep", "--data", data, "--depth", "0,2", *server.flags).out
    assert "Better than depth 0" in out
    assert "No evidence of a gain over resampling at the same cost" in out


def test_flags_and_a_file_give_the_same_sweep(cli, server, data, tmp_path):
    (tmp_path / "sweep.toml").write_text(
        f"program = ['resample', 'cot']\ndata = '{data}'\nlm = ['openai/a', 'openai/b']\napi-base = '{server.url}'\n"
        "depth = [1]\nexemplars = [0, 8]\nlimit = 2\nno-control = true\njson = true\n[vary]\ngate.samples = [1, 2]\n"
    )
    from_file = cli("sweep", "--config", "sweep.toml").json
    flags = ["--program", "resample,cot", "--lm", "openai/a", "--lm", "openai/b", "--api-base", server.url]
    flags += ["--depth", 1, "--exemplars", "0,8", "--vary", "gate.samples=1..2", "--limit", 2, "--no-control"]
    from_flags = cli("sweep", "--data", data, *flags, "--json").json
    assert (from_flags["trials"], from_flags["paid_calls"]) == (from_file["trials"], 0)
    assert len(from_file["trials"]) == 12
    assert from_file["trials"][-1]["params"] == {"strategy": "cot", "exemplars": 8, "model": "openai/b", "depth": 0}


def test_the_recommended_program_is_saved_with_its_model(cli, server, data, tmp_path):
    server.script = lambda asked: reply_as(asked, asked.gold if asked.body["model"] != "a" else 1)
    models = ["--lm", f"openai/a@{server.url},openai/b", "--role-lm", "reflector=openai/c"]
    assert cli("sweep", "--data", data, "--depth", 0, *models, "--out", "best.json").code == 0
    saved = json.loads((tmp_path / "best.json").read_text())
    assert (saved["model"]["name"], saved["roles"]["reflector"]["model"]["name"]) == ("openai/b", "openai/c")
    assert (len(load("best.json").tuned_on), {asked.body["model"] for asked in server.requests}) == (12, {"a", "b"})


def test_the_command_stops_at_its_limit_and_goes_on_under_a_higher_one(cli, server, data):
    command = ["sweep", "--data", data, "--style", "compact,paper", *server.flags]
    for limit, as_json in ((0, []), (0, ["--json"]), (30, []), (50, ["--json"])):
        stopped = cli(*command, *as_json, "--max-calls", limit)
        assert (stopped.code, len(server.requests)) == (3, limit), stopped.err
    assert json.loads(stopped.out)["partial"] is True
    done = cli(*command, "--json", "--max-calls", 1000).json
    assert (done["partial"], len(done["trials"]), done["spent"]["calls"]) == (False, 8, len(server.requests))


def test_a_dry_run_brackets_the_sweep(cli, server, data, home):
    command = ["sweep", "--data", data, "--exemplars", "0,8", *server.flags, "--json"]
    estimate = cli(*command, "--dry-run").json
    assert (server.requests, (home / "studies.db").exists()) == ([], False)
    assert 0 < estimate["low"]["calls"] <= cli(*command).json["paid_calls"] <= estimate["high"]["calls"]


def test_a_dry_run_of_many_settings_counts_every_model(cli, server, data):
    command = ["sweep", "--data", data, "--limit", 2, "--program", "cot", "--exemplars", "0..6", "--temperature", "0,1"]
    command += ["--lm", "openai/cheap,openai/dear", "--api-base", server.url, "--lm-option", "max_tokens=9", "--json"]
    command += ["--price", "openai/cheap=0.1,0.1", "--price", "openai/dear=100,100"]
    estimate = cli(*command, "--dry-run").json
    assert estimate["low"]["usd"] <= cli(*command).json["paid_usd"] <= estimate["high"]["usd"]


def test_a_stop_does_not_outlive_the_errors_or_the_price_that_caused_it(server):
    def reach(price):
        models = [LM(f"openai/{name}", api_base=server.url, price=(usd, usd)) for name, usd in (("a", 1), ("b", price))]
        return sweep(CoT(), sums(0, 40), vary={"model": models}, cost="usd").trials[1].result.n

    def script(asked):
        is_bad = asked.body["model"] == "b" and asked.number % 8
        return fault if is_bad and fault else reply_as(asked, asked.gold)

    server.script, fault = script, Fail(400)
    assert (reach(10), reach(0.1)) == (16, 40)
    fault = None
    assert reach(10) == 40


def test_a_gates_tuning_outlasts_a_change_of_its_settings(server):
    program = Resample(gate="program")
    programmer = program.roles()["gate_programmer"]
    programmer.signature = programmer.signature.with_instructions("Tuned. Reply with the code alone.")
    sweep(program, sums(0, 1), depths=[1], vary={"gate.samples": [2]})
    assert {asked.system[:6] for asked in server.requests if asked.role == "programmer"} == {"Tuned."}


def test_roles_on_one_model_keep_their_own_options(cli, server, data):
    flags = []
    for role, most in {"meta-prompter": 77, "solver": 999}.items():
        flags += ["--role-lm", f"{role}=openai/big", "--lm-option", f"{role}.max_tokens={most}"]
    assert cli("sweep", "--data", data, "--depth", 1, "--limit", 2, *flags, *server.flags).code == 0
    caps = {asked.role: asked.body.get("max_completion_tokens") for asked in server.requests}
    assert (caps["meta_prompter"], caps["solver"], caps["reflector"]) == (77, 999, None)


def test_a_setting_that_only_meets_errors_buys_no_control(server):
    server.script = lambda asked: Fail(400) if asked.role == "reflector" else learner(asked)
    assert sweep(MAPS(gate="none"), sums(0, 2), depths=[0, 1]).trials[1].control is None
    assert "sample" not in server.roles


def test_a_list_has_one_account_however_it_is_given(cli, server, data, tmp_path):
    (tmp_path / "s.toml").write_text("gate = ['agreement', 'none']\n[vary]\ngate.samples = [1, 2]\n")
    for options in (["--gate", "agreement,none", "--vary", "gate.samples=1,2"], ["--config", "s.toml"]):
        assert cli("sweep", "--data", data, *options, "--max-calls", 5, *server.flags).code == 3
    assert len(server.requests) == 5


def test_a_late_worker_pays_for_nothing_and_leaves_the_next_run_fresh(cli, server, data):
    paid = []
    for extra in ([], ["--worker-only"], []):
        assert cli("sweep", "--data", data, "--program", "cot", "--fresh", *extra, *server.flags).code == 0
        paid.append(len(server.requests))
    assert paid == [12, 12, 24]


def test_a_range_with_too_many_values_is_refused_and_never_cut_short(cli, server):
    outcome = cli("sweep", "--vary", "gate.samples=1..1001", *server.flags)
    assert (outcome.code, server.requests) == (2, [])
    assert "more than 1,000 values" in outcome.err
