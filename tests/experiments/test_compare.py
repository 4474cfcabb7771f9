"""Comparing runs."""

from dataclasses import replace

import dspy
import pytest
from support import Fail, learner, reply_as, sums, write_problems

from reflectune import (
    LM,
    MAPS,
    Baseline,
    Budget,
    BudgetExceeded,
    CoT,
    InputError,
    Oracle,
    compare,
    evaluate,
    load_problems,
    save,
    sweep,
)
from reflectune.data.problems import digests
from reflectune.evaluation import Evaluation, Record
from reflectune.evaluation.runs.stored import open_run
from reflectune.experiments.comparisons.breakdown import cost_per_100, seconds_per_problem, symbolic_loss
from reflectune.runtime.budget.usage import Usage


def problems(start, stop, **details):
    return [each.copy(id=f"p{n}", **details) for n, each in enumerate(sums(start, stop), start)]


def result(of, right, errors=(), **details):
    def record(problem):
        number = int(problem.answer) - 1000
        if number in errors:
            return Record(problem, "error", Usage())
        return Record(problem, "right" if number in right else "wrong", Usage(2, 30, 10, 0.001))

    return Evaluation(list(map(record, of)), **{"oracle": False} | details)


def kinds(comparison):
    return [caution.kind for caution in comparison.cautions]


def test_problems_are_paired_by_content_and_errors_are_not_wrong_answers():
    some = problems(0, 20)
    found = compare(result(some, range(5), errors=[19]), result(some[::-1], [*range(2, 12), 19], errors=[1]))
    (pair,) = found.pairs
    assert (pair.paired.n, pair.paired.left_out, pair.broken_ids) == (18, 2, ["p0"])
    assert sorted(pair.fixed_ids) == sorted(f"p{n}" for n in range(5, 12))
    assert pair.holm_p_value == pytest.approx(18 / 256) and pair.to_settle.problems > 20
    assert kinds(found) == ["errors", "errors"]


def test_holm_corrects_over_the_runs_held_against_the_first():
    some = problems(0, 40)
    runs = {"base": result(some, []), "six": result(some, range(6)), "ten": result(some, range(10))}
    assert compare(runs["base"], runs["six"]).pairs[0].verdict.startswith("Better than run 1")
    six, ten, none = compare(runs | {"none": result(some, [])}).pairs
    assert [pair.holm_p_value for pair in (six, ten, none)] == pytest.approx([2 * 2 / 64, 3 * 2 / 1024, 1])
    assert six.verdict.startswith("No evidence of a gain over base") and six.to_settle.alpha == 0.05 / 3
    assert ten.to_settle is None and none.to_settle.difference == 0.02


def test_different_problems_are_refused_unless_those_in_common_are_asked_for():
    first, second = result(problems(0, 10), range(5)), result(problems(4, 20), range(20))
    with pytest.raises(InputError, match="on the 6 that all of them have, add --common"):
        compare(first, second)
    found = compare([first, second], common=True)
    assert [(run.result.n, run.result.correct, run.set_aside) for run in found.runs] == [(6, 1, 4), (6, 6, 10)]
    assert kinds(found) == ["common"]


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ([result(problems(0, 3), [])], "at least two runs"),
        ([result(problems(0, 3), []), 7], "Run 2 of the comparison is"),
        ([result(problems(0, 3), []), result([], [])], "finished no problem"),
        ([result(problems(0, 3), []), result(problems(3, 6), [])], "none is common to all"),
        ([result(problems(0, 3), []), result(problems(0, 3, answer="7"), [])], "none is common to all"),
        ([result(problems(start, start + 3), []) for start in (0, 2, 4)], "none is common to all"),
    ],
)
def test_what_cannot_be_compared_is_refused(runs, message):
    with pytest.raises(InputError, match=message):
        compare(runs, common=True)


def test_a_run_of_errors_alone_gets_no_verdict():
    some = problems(0, 8)
    found = compare(result(some, range(8)), result(some, [], errors=range(8)))
    assert found.pairs[0].verdict.startswith("Cannot be compared") and found.pairs[0].to_settle is None
    assert found.figures()["runs"][1]["cost_per_100"] is None


def test_templates_that_one_run_knows_serve_both():
    known = [each.copy(template=n % 3) for n, each in enumerate(problems(0, 30))]
    found = compare(result(known, []), result(sums(0, 30), range(30)))
    assert (found.pairs[0].paired.p_value, kinds(found)) == (pytest.approx(0.25), ["few_clusters"])
    assert found.pairs[0].to_settle.clusters >= 6 and found.pairs[0].fixed_ids[0] == "p0"


def test_a_files_columns_give_templates_subjects_and_levels(tmp_path):
    def loaded(heading, template):
        rows = [f"What is {n} + 1000?,{n + 1000},{template(n)},Sums,{n % 2 or ''}" for n in range(6)]
        (tmp_path / "a.csv").write_text("\n".join([f"question,answer,{heading},Subject,level", *rows]))
        return result(load_problems(tmp_path / "a.csv"), range(3))

    scored = loaded("original_id", lambda n: n // 3)
    assert scored.clusters == loaded("Template", lambda n: n // 3).clusters == ((3, 0), (3, 3))
    groups = [(name, part.n) for field in ("subject", "level") for name, part in scored.by(field).items()]
    assert groups == [("Sums", 6), ("1", 3), ("not stated", 3)]
    assert loaded("template", lambda n: "Solve: {question}").clusters == ()


def test_breakdowns_and_costs():
    some = problems(0, 4, level="10") + problems(4, 6, level="2") + problems(6, 8)
    scored = result(some, [0, 4, 5], errors=[7])
    groups = [(name, part.n, part.accuracy) for name, part in scored.by("level").items()]
    assert groups == [("2", 2, 1), ("10", 4, 0.25), ("not stated", 2, 0)] and scored.by("subject") == {}
    cost = cost_per_100(scored)
    assert (cost.calls, cost.tokens, cost.usd) == (200, 4000, pytest.approx(0.1))
    timed = [replace(record, usage=replace(record.usage, seconds=1.5, usd=None)) for record in scored.records]
    assert seconds_per_problem(Evaluation(timed, False)) == 1.5 and cost_per_100(Evaluation(timed, False)).usd is None


def test_symbolic_loss_has_newcombes_interval():
    # His first worked example: 56 of 70 against 48 of 80.
    loss = symbolic_loss(result(problems(0, 71), range(56), errors=[70]), result(problems(0, 80), range(48)))
    assert (loss.absolute, loss.relative, *loss.interval) == pytest.approx((0.2, 0.25, 0.0524, 0.3339), abs=1e-4)
    assert symbolic_loss(result(problems(0, 5), []), result(problems(0, 5), [1])).relative is None


@pytest.mark.mlflow
def test_the_command_compares_stored_runs_with_no_call(cli, server, tmp_path):
    file = write_problems(tmp_path / "sums.jsonl", sums(0, 16))
    shared = ["evaluate", "--data", file, *server.flags, "--price", "1,2", "--json"]
    cot = cli(*shared, "--program", "cot").json
    maps = cli(*shared, "--program", "maps", "--gate", "oracle", "--depth", "1").json
    asked = len(server.requests)
    found = cli("compare", cot["run_id"][:8], "latest", "--json").json
    (pair,) = found["pairs"]
    assert (pair["difference"], pair["p_value"], pair["oracle_mismatch"]) == (0.5, 2 / 256, True)
    assert pair["fixed_ids"] == [f"row-{n}" for n in range(1, 16, 2)]
    assert found["runs"][1]["cost_per_100"]["calls"] == 100 * maps["calls"] / 16
    assert found["runs"][1]["cost_per_100"]["usd"] == pytest.approx(100 * maps["usd"] / 16)
    assert found["runs"][1]["seconds_per_problem"] > 0
    text = cli("compare", cot["run_id"], maps["run_id"]).out
    assert "maps, depth 1 (oracle): Better than cot (+50 points" in text and "Oracle against no oracle" in text
    assert len(server.requests) == asked
    refused = cli("compare", cot["run_id"], maps["run_id"], "--require", "better")
    assert refused.code == 4 and "consulted the answer key" in refused.out
    save(CoT(), "old.json")
    by_file = cli(*shared, "--program", "./old.json").json["run_id"]
    by_name = cli(*shared, "--program", "old.json", "--run-name", "week 2").json["run_id"]
    named = cli("compare", by_file, by_name, "--require", "no-worse", "--margin", 25, "--json").json
    assert [run["label"] for run in named["runs"]] == ["old.json", "week 2"] and named["requirement"]["passed"]
    for options, message in [(["--plot", "a.svg"], "draws a ranking"), (["--lower-is-better"], "applies to --table")]:
        refused = cli("compare", cot["run_id"], "latest", *options)
        assert refused.code == 2 and message in refused.err


def test_partial_tuned_and_chosen_runs_are_flagged(lm, runs):
    some = problems(0, 8)
    tuned = CoT()
    tuned.provenance = {"tuned_on": " ".join(digests(some[0]) | digests(some[1]))}
    with pytest.raises(BudgetExceeded) as stop, Budget(max_calls=5):
        evaluate(Baseline(), some, concurrency=1)
    swept = sweep(MAPS(gate=Oracle(some)), some, depths=[0, 1])
    worse, best = (child.id for child in open_run(swept.run_id).children())
    found = compare(evaluate(tuned, some), stop.value.partial.run_id, swept.run_id, best, worse, common=True)
    assert [run.problems_tuned_on for run in found.runs] == [2, 0, 0, 0, 0]
    assert [run.chosen_by for run in found.runs] == [None, None, "sweep", "sweep", None]
    assert set(kinds(found)) == {"oracle_mismatch", "tuned_on", "partial", "chosen", "common"}
    assert len({run.label for run in found.runs}) == 5


@pytest.mark.mlflow
def test_a_grid_of_runs_is_ranked_and_shows_symbolic_loss(cli, server):
    def script(asked):
        """Worked exemplars help, the larger model is better, and the variants are harder."""
        reach = 4 + 2 * bool(asked.exemplars) + 3 * (asked.body["model"] == "large") - 2 * (asked.number >= 100)
        return reply_as(asked, asked.gold if asked.number % 100 < reach else 1)

    server.script, ids = script, {}
    sets = {"plain": problems(0, 10, source="gsm8k"), "varied": problems(100, 110, source="gsm-symbolic:p1")}
    for model in ("small", "large"):
        with dspy.context(lm=LM(f"openai/{model}", api_base=server.url)):
            for program in (Baseline(), CoT()):
                ids |= {(model, program.name, name): evaluate(program, each).run_id for name, each in sets.items()}

    found = cli("compare", *ids.values(), "--json", "--plot", "ranks.png").json
    assert (found["ranking"]["mean_ranks"], found["friedman"]) == ({"cot": 1, "baseline": 2}, 4)
    assert (found["family_size"], len(found["symbolic_loss"])) == (6, 4)
    assert compare(*ids.values(), rank="models").ranking.mean_ranks == {"openai/large": 1, "openai/small": 2}

    two = cli("compare", ids["small", "baseline", "varied"], ids["small", "baseline", "plain"])
    row = two.out.partition("Relative")[2].split()
    assert (row[:6], row[9]) == (["baseline", "gsm-symbolic:p1", "40.0%", "20.0%", "20.0", "points"], "50.0%")
    other = cli("compare", ids["small", "baseline", "plain"], ids["large", "baseline", "varied"])
    assert other.code == 2 and "different problems" in other.err

    *incomplete, _ = ids.values()
    missing = "Missing: cot with openai/large on gsm-symbolic:p1"
    assert missing in cli("compare", *incomplete).out
    with pytest.raises(InputError, match=missing):
        compare(incomplete, rank="strategies")


@pytest.mark.mlflow
def test_runs_that_differ_only_in_seed_are_ranked_as_one_by_their_mean(cli, server, tmp_path):
    def run(program, data, seed, right):
        server.script = lambda asked: reply_as(asked, asked.gold if asked.number % 4 < right else 1)
        flags = ["--program", program, "--data", data, "--seed", seed, *server.flags, "--json"]
        return cli("evaluate", *flags).json["run_id"]

    first, second = (write_problems(tmp_path / f"{n}.jsonl", sums(n, n + 4)) for n in (0, 4))
    ids = [run("baseline", first, 0, 2), run("cot", first, 0, 1), run("cot", first, 1, 4), run("baseline", first, 1, 2)]
    found = compare(ids)
    assert found.ranking is None
    assert [each.label for each in found.runs] == ["baseline, seed 0", "cot, seed 0", "cot, seed 1", "baseline, seed 1"]
    ranking = compare(ids, run("baseline", second, 0, 2), run("cot", second, 0, 3)).ranking
    assert (ranking.n, ranking.mean_scores) == (2, {"cot": (5 / 8 + 3 / 4) / 2, "baseline": 0.5})


def test_an_outage_changes_no_rank_and_settings_tell_runs_apart(lm, server, runs):
    server.script = lambda asked: Fail(400) if asked.number == 2 and not asked.exemplars else learner(asked)
    programs, sets = (CoT(), CoT(zero_shot=True)), (problems(0, 6, source="a"), problems(6, 12, source="b"))
    found = compare([evaluate(program, each) for each in sets for program in programs])
    assert list(found.ranking.mean_ranks.values()) == [1.5, 1.5] and kinds(found) == ["errors"]
