"""A compile says what to do with its program, and a recompile replaces the old one only for a reason."""

import json
from pathlib import Path

import dspy
import pytest
from support import Fail, connect, learner, reply_as, sums, write_problems

import reflectune
from reflectune.modules.files.program_file import load_solver

SIZES = ("--train-size", 2, "--val-size", 8, "--trials", 1)


@pytest.fixture
def compile_with(cli, server):
    def run(*flags, tested=24):
        write_problems(Path("tuning.jsonl"), sums(1, 41))
        write_problems(Path("test.jsonl"), sums(101, 101 + tested))
        return cli("compile", "--data", "tuning.jsonl", "--test-data", "test.jsonl", *SIZES, *server.flags, *flags)

    return run


def recompiled(compile_with, old, *flags, **options):
    """What the command printed, and whether `old.json` is as it was."""
    before = reflectune.save(old, "old.json").read_bytes()
    outcome = compile_with("--program", "old.json", "--out", "old.json", *flags, **options)
    assert outcome.code == 0, outcome.err
    return outcome, Path("old.json").read_bytes() == before


def programs_here():
    return sorted(path.name for path in Path().glob("*.json"))


def prose(outcome):
    return " ".join(outcome.out.split())


def test_a_better_program_replaces_the_one_that_it_started_from(compile_with, tracked):
    outcome, is_untouched = recompiled(compile_with, reflectune.MAPS(depth=0), "--depth", 1)
    # The rival is the file's program at depth 0, and not the student at depth 1.
    opening = "Switch to the new program. The new program scores 50 points more than old.json (100.0% against 50.0%)."
    assert prose(outcome).startswith(opening)
    assert "times as much" in prose(outcome)
    assert "\nold.json: maps, depth 0 " in outcome.out
    assert outcome.out.endswith("Decision: Switch to the new program.\n")
    assert (is_untouched, programs_here(), reflectune.load("old.json").depth) == (False, ["old.json"], 1)
    assert tracked[0].tags["recommendation"].startswith(opening)
    assert max(map(len, outcome.out.splitlines())) <= 120


def test_a_worse_program_goes_beside_the_one_that_it_started_from(compile_with):
    outcome, is_untouched = recompiled(compile_with, reflectune.MAPS(depth=1), "--depth", 0)
    assert prose(outcome).startswith("Keep old.json. The new program scores 50 points less than old.json (")
    assert "Switch" not in outcome.out
    assert outcome.out.endswith("Decision: Keep old.json.\n")
    assert (is_untouched, programs_here()) == (True, ["old.json", "old.new.json"])
    assert reflectune.load("old.new.json").depth == 0


def test_a_gain_that_could_be_chance_does_not_replace_it(compile_with):
    outcome, is_untouched = recompiled(compile_with, reflectune.MAPS(depth=0), "--depth", 1, "--json", tested=4)
    recommendation = outcome.json["recommendation"]
    assert (is_untouched, outcome.json["out"], outcome.json["started_from"]) == (True, "old.new.json", "old.json")
    assert (recommendation["use_new"], "which could be chance" in recommendation["reason"]) == (False, True)


@pytest.mark.parametrize(("within", "switches"), [(30, True), (1, False)])
def test_a_cheaper_program_replaces_it_if_the_test_rules_out_a_real_loss(compile_with, server, within, switches):
    server.script = lambda asked: reply_as(asked, asked.gold)
    outcome, is_untouched = recompiled(compile_with, reflectune.SelfConsistency(depth=2), "--within", within)
    assert "scores the same as old.json (100.0%). It costs 67% less" in prose(outcome)
    assert is_untouched is not switches
    assert ("only if you can risk a loss of" in prose(outcome)) is not switches


def test_the_oracle_replaces_no_program_that_works_without_the_key(compile_with):
    outcome, is_untouched = recompiled(compile_with, reflectune.MAPS(depth=0), "--depth", 1, "--gate", "oracle")
    assert (is_untouched, "cannot answer new questions" in prose(outcome)) == (True, True)


def test_a_program_that_was_tested_on_another_model_is_not_replaced(compile_with):
    assert compile_with("--depth", 0, "--lm", "openai/big", "--out", "big.json").code == 0
    outcome, is_untouched = recompiled(compile_with, reflectune.load("big.json"), "--depth", 1)
    assert is_untouched
    assert prose(outcome).startswith("Keep old.json. The new program scores 50 points more than old.json on another")


def test_a_program_that_was_tested_without_its_checker_is_not_replaced(compile_with):
    old = reflectune.MAPS(depth=0, gate=reflectune.Reward(lambda args, pred: True))
    outcome, is_untouched = recompiled(compile_with, old, "--depth", 1, "--gate", "agreement")
    assert (is_untouched, "more than old.json with another gate" in prose(outcome)) == (True, True)


def test_a_providers_errors_are_no_loss_of_the_old_program(compile_with, server):
    def layers_fail_in_the_test(asked):
        fails = asked.number > 116 and asked.role != "solver"
        return Fail(400) if fails else reply_as(asked, asked.gold)

    server.script = layers_fail_in_the_test
    outcome, is_untouched = recompiled(compile_with, reflectune.Resample(1, "none"), "--depth", 0, "--within", 50)
    assert "scores the same as old.json (100.0%)" in prose(outcome)
    assert (is_untouched, "failed on 8 of the problems" in prose(outcome)) == (True, True)


def test_a_most_error_is_a_reason_to_switch_and_is_kept_afterwards(compile_with, server):
    server.script = lambda asked: reply_as(asked, asked.gold)
    promise = "--max-error", 0.3, "--calibration-size", 16
    outcome, is_untouched = recompiled(compile_with, reflectune.CoT(), *promise)
    assert (is_untouched, "abstains as --max-error asks" in prose(outcome)) == (False, True)
    write_problems(Path("more.jsonl"), sums(201, 281))
    again = compile_with("--program", "old.json", "--data", "more.jsonl", "--out", "next.json", "--json").json
    assert again["abstention"]["max_error"] == 0.3


def test_a_dry_run_counts_the_saved_programs_own_calls(compile_with, server):
    reflectune.save(reflectune.SelfConsistency(depth=8), "old.json")
    flags = "--program", "old.json", "--depth", 0, "--json"
    most = compile_with(*flags, "--dry-run", tested=8).json["high"]["calls"]
    assert 8 * 9 <= compile_with(*flags, tested=8).json["paid_calls"] <= most


def test_a_pipelines_file_keeps_its_model(compile_with, server):
    class Held(dspy.Module):
        def __init__(self):
            self.part = reflectune.MAPS(depth=0)

        def forward(self, question):
            return self.part(question=question)

    with dspy.context(lm=connect(server)):
        reflectune.save(Held(), "held.json")
    reflectune.save(reflectune.load("held.json", module=Held()), "again.json")
    assert json.loads(Path("again.json").read_text())["model"]["name"] == "openai/scripted"
    assert load_solver("held.json", module=Held()).binding.main.name == "openai/scripted"


def test_a_file_of_the_users_own_is_not_taken_for_the_new_programs_place(compile_with):
    Path("old.new.json").write_text('{"mine": 1}')
    outcome, _ = recompiled(compile_with, reflectune.MAPS(depth=1), "--depth", 0, "--json")
    assert (outcome.json["out"], json.loads(Path("old.new.json").read_text())) == ("old.new-2.json", {"mine": 1})


def test_another_file_gets_the_new_program_whatever_the_decision(compile_with):
    reflectune.save(reflectune.MAPS(depth=1), "old.json")
    result = compile_with("--program", "old.json", "--depth", 0, "--out", "next.json", "--json").json
    assert (result["out"], result["recommendation"]["action"]) == ("next.json", "Keep old.json.")


@pytest.mark.parametrize(
    ("tested", "opening"),
    [
        (24, "Use the new program. The new program scores 50 points more than chain of thought"),
        (4, "Stay with chain of thought for now. The new program scores 50 points more than chain of thought"),
    ],
)
def test_a_first_compile_is_judged_against_chain_of_thought(compile_with, tested, opening):
    assert prose(compile_with("--depth", 1, tested=tested)).startswith(opening)


def test_a_control_that_does_better_is_recommended(compile_with, server):
    def votes_mend_and_layers_do_not(asked):
        return reply_as(asked, 1) if asked.role == "answerer" else learner(asked)

    server.script = votes_mend_and_layers_do_not
    assert prose(compile_with("--depth", 1, "--gate", "none")).startswith("Use plain voting. The tuned program scores")


def test_a_hosted_test_takes_the_rows_that_would_be_idle(cli, server):
    write_problems(Path("sums.jsonl"), sums(1, 301))
    whole = len(reflectune.load_problems("sums.jsonl", "test"))
    result = cli("compile", "--data", "sums.jsonl", "--program", "cot", *SIZES, *server.flags, "--json").json
    assert result["splits"]["test"] == whole > 60


def test_the_demonstration_shows_a_retry_and_spends_nothing_on_a_test(cli, server, monkeypatch):
    monkeypatch.setattr("reflectune.runtime.local.catalog.is_local", lambda model: True)
    write_problems(Path("sums.jsonl"), sums(1, 41))
    outcome = cli("compile", "--data", "sums.jsonl", *server.flags)
    assert outcome.code == 0, outcome.err
    for line in ("First answer: 1 (wrong)", "Reflection: I dropped a carry.", "Best on validation: depth 1", "Next:"):
        assert line in prose(outcome)
    assert {str(asked.gold) for asked in server.requests}.isdisjoint(
        problem.answer for problem in reflectune.load_problems("sums.jsonl", "test")
    )
    assert "test" not in reflectune.load("program.json").provenance
    assert cli("compile", "--data", "sums.jsonl", *server.flags, "--json").json["test"] == {}
    assert cli("compile", "--data", "sums.jsonl", "--test-size", 2, *server.flags, "--json").json["splits"]["test"] == 2
