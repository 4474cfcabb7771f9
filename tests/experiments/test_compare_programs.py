"""`compare` on programs, and `--require`."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from support import Fail, reply_as, sums, write_problems

from reflectune import LM, MAPS, CoT, InputError, compare, save
from reflectune.data.problems import digests
from reflectune.evaluation import Evaluation, Record
from reflectune.experiments.comparisons import compared_runs
from reflectune.experiments.comparisons.compared_runs import ComparedRun, RunDetails
from reflectune.experiments.comparisons.run_names import told_apart
from reflectune.metrics.grader import Grader
from reflectune.runtime.budget.usage import Usage

BOTH = ("compare", "old.json", "new.json", "--data", "sums.jsonl")


def saved(file, lm, tuned_on=(), program=None):
    program = program or CoT()
    program.provenance = {"tuned_on": " ".join(digest for each in tuned_on for digest in digests(each))}
    program.set_lm(lm)
    save(program, file)


@pytest.fixture
def files(server, monkeypatch):
    """Of 16 problems, each program was tuned on two. The old one's model is right on one in four, the new on all."""

    def no_store(name):
        raise InputError("Runs are in memory.")

    monkeypatch.setattr(compared_runs, "open_run", no_store)
    is_right = lambda asked: asked.body["model"] == "large" or asked.number % 4 == 0  # noqa: E731
    server.script = lambda asked: reply_as(asked, asked.gold if is_right(asked) else 1)
    write_problems(Path("sums.jsonl"), sums(0, 16))
    saved("old.json", LM("openai/small", api_base=server.url), sums(0, 2))
    saved("new.json", LM("openai/large", api_base=server.url), sums(2, 4))


def test_programs_run_on_their_own_models_and_on_problems_that_neither_was_tuned_on(cli, server, files, tracked):
    prices = ["--price", "openai/small=1,1", "--price", "openai/large=20,20"]
    outcome = cli(*BOTH, "--require", "better", *prices)
    said = " ".join(outcome.out.split())
    assert outcome.code == 0 and sorted(asked.number for asked in server.requests) == sorted([*range(4, 16)] * 2)
    assert "Left out 4 of the 16 problems" in said and "new.json: Better than old.json (+75 points" in said
    assert "costs 20.00 times as much" in said and "Passed --require better: new.json is shown to be better" in said
    assert max(map(len, outcome.out.splitlines())) <= 120 and len(tracked) == 2

    back = cli("compare", "new.json", "old.json", "--data", "sums.jsonl", "--require", "no-worse", "--json")
    found = json.loads(back.out)
    assert (back.code, found["requirement"]["passed"], found["problems_tuned_on"]) == (4, False, 4)
    assert (found["paid_calls"], found["pairs"][0]["run"]) == (0, "old.json") and "Failed --require" in back.err


def test_a_program_by_name_runs_on_the_files_model_and_a_limit_counts_unseen_problems(cli, server, files):
    found = cli("compare", "baseline", "new.json", "--data", "sums.jsonl", "--limit", 3, "--json").json
    assert [(run["label"], run["n"]) for run in found["runs"]] == [("baseline", 3), ("new.json", 3)]
    assert {(asked.body["model"], asked.number) for asked in server.requests} == {("large", n) for n in (0, 1, 4)}


def test_a_gate_goes_to_the_programs_that_take_one(cli, server, files):
    flags = ["--data", "sums.jsonl", "--limit", 1, "--gate", "oracle", "--json", *server.flags]
    assert [run["oracle"] for run in cli("compare", "cot", "maps", *flags).json["runs"]] == [False, True]


def test_a_dry_run_spends_nothing_and_one_budget_covers_both_programs_across_restarts(cli, server, files):
    estimate = cli(*BOTH, "--dry-run", "--json").json
    assert list(estimate["parts"]) == ["old.json", "new.json"] and not server.requests
    for flags in (["--require", "better"], ["--require", "no-worse", "--json"]):
        stopped = cli(*BOTH, "--max-calls", 23, *flags)
        assert (stopped.code, len(server.requests)) == (3, 23) and "a limit stopped the scoring" in stopped.out
    assert cli(*BOTH, "--max-calls", 24, "--require", "better").code == 0 and len(server.requests) == 24


def test_an_error_fails_a_requirement(cli, server, files):
    script = server.script
    server.script = lambda asked: Fail(400) if (asked.number, asked.body["model"]) == (9, "large") else script(asked)
    outcome = cli(*BOTH, "--require", "no-worse")
    assert outcome.code == 4 and "new.json met an error on 1 of the problems" in outcome.out


def test_a_users_task_is_scored_by_one_checker(cli, server, files):
    Path("mine.py").write_text("def check(args, pred):\n    return pred.total == 7\n")
    Path("boxes.csv").write_text("box\nred\nblue\n")
    server.script = lambda asked: "I counted.\nTotal: 7"
    flags = ["--signature", "box -> total: int", "--gate", "mine.py:check", "--data", "boxes.csv", *server.flags]
    found = cli("compare", "resample", "maps", *flags, "--json").json
    assert [(run["grader"], run["correct"]) for run in found["runs"]] == [("checker", 2)] * 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (BOTH[:3], "add --data"),
        ((*BOTH[:2], *BOTH[3:]), "at least two programs"),
        ((*BOTH, "--rows", "0..3"), "tuned on all 4"),
        ((*BOTH, "--require", "good"), "Choose from: no-worse, better"),
        ((*BOTH, "--margin", 2), "Add that"),
        ((*BOTH, "--require", "no-worse", "--margin", -2), "as in --margin 5"),
        ((*BOTH, "--require", "better", "--margin", 2), "With better, leave it out"),
        ((*BOTH, "--price", "1,2"), "Give each its price"),
        ((*BOTH, "--common"), "--common applies to runs"),
        (
            ("compare", "maps", "resample", *BOTH[3:], "--gate", "oracle", "--require", "better"),
            "consults the answer key",
        ),
        (("compare", "old.json", "task.json", *BOTH[3:]), "different tasks"),
        (("compare", "old.json", "far.json", *BOTH[3:], "--lm-option", "api_key=k"), "would go to both"),
        (("compare", "latest", "latest", "--max-calls", 5), "--max-calls is for scoring programs"),
        (("compare", "--table", "a.csv", "--require", "better"), "--require does not apply"),
    ],
)
def test_bad_input_is_refused_before_any_call(cli, server, files, arguments, message):
    save(MAPS(signature="box -> total: int"), "task.json")
    saved("far.json", LM("openai/small", api_base=f"{server.url}/other"))
    outcome = cli(*arguments)
    assert (outcome.code, server.requests) == (2, []) and message in outcome.err


def scored(right, n, rest="wrong", **fields):
    statuses = ["right"] * right + [rest] * (n - right)
    return Evaluation([Record(*each, Usage()) for each in zip(sums(0, n), statuses, strict=True)], **fields)


@pytest.mark.parametrize(("n", "margin", "passes"), [(71, None, False), (72, None, True), (36, 10, True)])
def test_equal_programs_are_no_worse_only_on_enough_problems(n, margin, passes):
    """No loss in n problems rules out one of 1 - 0.025 ** (1 / n), which is 5% at 72."""
    same = compare(scored(20, n), scored(20, n))
    decision = same.meets("no-worse", margin)
    assert bool(decision) is passes and decision.interval == same.pairs[0].paired.interval
    assert not same.meets("better") and (passes or "about 74 in all" in decision.reason)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (scored(0, 9), scored(9, 9), "at least 10 graded problems"),
        (scored(5, 90, "unreadable_gold"), scored(5, 90, "unreadable_gold"), "there are 5"),
        (scored(0, 90), scored(0, 90), "neither scored"),
        (scored(1, 30), scored(30, 30, oracle=True), "answer key"),
        (scored(1, 30, "error"), scored(30, 30), "met an error on 29"),
        (scored(1, 30), scored(30, 30, unfinished=1), "stopped before its end"),
        (scored(1, 30), scored(30, 30, grader=Grader("judge", "openai/judge")), "different graders"),
        (scored(1, 30), scored(30, 30, tuned_on=frozenset().union(*map(digests, sums(0, 30)))), "was tuned on"),
    ],
)
def test_an_unfair_comparison_meets_no_requirement(old, new, reason):
    for requirement in ("no-worse", "better"):
        decision = compare(old, new).meets(requirement)
        assert not decision and reason in decision.reason


def test_proofs_must_be_no_worse_in_points_and_not_only_in_problems_won():
    def proved(points):
        records = [replace(each, points=earned) for each, earned in zip(scored(0, 40).records, points, strict=True)]
        return Evaluation(records, grader=Grader("proof-grader", "openai/judge", "", True))

    assert not compare(proved([7] * 8 + [0] * 32), proved([1] * 40)).meets("no-worse")
    assert compare(proved([1] * 40), proved([5] * 40)).meets("better")


def test_the_last_run_is_held_against_the_first():
    assert compare(scored(1, 30), scored(0, 30), scored(30, 30)).meets("better")
    assert not compare(scored(1, 30), scored(30, 30), scored(1, 30)).meets("better")


def test_runs_get_short_names_that_tell_them_apart():
    def labels(*details):
        runs = [ComparedRun("", scored(1, 1), "tuned maps", details=each) for each in details]
        return [run.label for run in told_apart([runs])[0]]

    weights = [RunDetails(settings={"gate weights": str([n / 7] * 11)}) for n in (1, 2)]
    first, second = labels(*weights)
    assert first != second and len(first) == len("tuned maps, settings 123456")
    names = ("old.json", "p.json", "p.json")
    assert labels(*(replace(weights[0], own_name=name) for name in names)) == ["old.json", "p.json #1", "p.json #2"]
