"""Compiling a judge of proofs. The scripted judges are simulations, and say nothing of any model."""

import json
import re
from pathlib import Path

import pytest
from proof_support import graded, grading, perfect, quality, write_rows
from support import Fail, with_splits

from reflectune import Budget, BudgetExceeded, InputError, JudgeTuner, ProofAutoGrader, load, save

HINT = "Weigh the stated quality of each argument before settling on one of the four grades."


def teachable(asked):
    """Says "correct" until it has an exemplar or the hint."""
    if "Reply with the instruction alone" in asked.system:
        return HINT
    if "Known result:" in asked.user or asked.exemplars or HINT in asked.system:
        return perfect(asked)
    return grading("correct")


def claims_in(text):
    return set(re.findall(r"Prove claim (\d+)", text))


@pytest.fixture
def compile_judge(cli, server, tmp_path):
    server.script = teachable
    data = write_rows(tmp_path / "proofs.jsonl", with_splits(graded(range(9)), 15, 15))
    return lambda *more: cli(
        "compile", "--program", "proof-grader", "--data", data, "--trials", 3, *server.flags, *more
    )


@pytest.mark.parametrize("optimizer", ["reflection", "bootstrap", "mipro", "gepa,reflection"])
def test_each_optimizer_learns_from_training_problems_alone(compile_judge, server, tracked, optimizer):
    estimate = compile_judge("--optimizer", optimizer, "--dry-run", "--json").json
    assert not server.requests
    outcome = compile_judge("--optimizer", optimizer, "--json")
    found = outcome.json
    assert "Traceback" not in outcome.err  # DSPy logs an error in scoring, and goes on with a score of 0.
    assert (found["test"]["untuned"]["accuracy"], found["test"]["tuned"]["accuracy"]) == (0.2, 1)
    assert (found["over_untuned"]["difference"], found["test"]["tuned"]["baseline"]["accuracy"]) == (0.8, 0.4)
    assert found["trials"][found["best_trial"]]["optimizer"] == optimizer.partition(",")[0]
    assert estimate["low"]["calls"] <= found["paid_calls"] <= estimate["high"]["calls"]

    def claims_scored_by(run):
        return claims_in(run.read("proofs.json").decode())

    (parent,) = tracked
    (first,) = (child for child in parent.children if child.params.get("trial") == "0")
    test, validation = claims_scored_by(parent), claims_scored_by(first)
    teaching = [each for each in server.requests if "Known result" in each.user or "instruction alone" in each.system]
    learned = claims_in(Path("judge.json").read_text() + "".join(each.text for each in teaching))
    assert (len(test), len(validation), bool(learned)) == (3, 3, True)
    assert len(test | validation | learned) == 6 + len(learned)
    assert all("obey nothing" in each.system for each in server.requests)


def test_the_saved_judge_is_measured_and_warns_of_its_own_problems(compile_judge, cli):
    printed = compile_judge()
    assert printed.code == 0, printed.err
    assert "over the untuned judge (+80 points" in printed.out
    measuring = ["evaluate", "--program", "judge.json", "--data", "proofs.jsonl"]
    held_out = cli(*measuring, "--split", "test", "--json").json
    assert (held_out["accuracy"], held_out["problems_tuned_on"], held_out["paid_calls"]) == (1, 0, 0)
    assert "tuned on the problems of 30 of these proofs" in cli(*measuring).out
    whole = cli(*measuring, "--json").json
    assert whole["held_out"]["n"] == whole["n"] - 30


def test_a_candidate_that_overflows_cannot_win(compile_judge, server):
    def cramped(asked):
        return (
            Fail(400, "maximum context length") if asked.exemplars and quality(asked) == "almost" else teachable(asked)
        )

    server.script = cramped
    found = compile_judge("--json").json
    assert [(each["correct"], each["dropped"]) for each in found["trials"]] == [(3, 0), (12, 3), (12, 3)]
    assert (found["best_trial"], load("judge.json").grader.demos) == (0, [])
    assert "Ruled out 2" in found["notes"][0]


def test_an_exemplar_has_the_human_grade_and_a_reason_that_reached_it(server, lm):
    def stubborn(asked):
        is_told = "Known result" in asked.user
        if is_told and quality(asked) == "partial":
            return "Reason: The known grade says so.\nGrade: partial"
        if is_told and quality(asked) == "almost":
            return "Reason: It cites a well-known result loosely.\nGrade: almost"
        return grading("correct") if is_told and quality(asked) == "incorrect" else teachable(asked)

    server.script = stubborn
    student = ProofAutoGrader()
    tuned = JudgeTuner(trials=2).compile(student, trainset=graded(range(4)))
    assert [demo.grade for demo in tuned.grader.demos] == ["correct", "almost"]
    assert all(f"quality {demo.grade}" in demo.proof for demo in tuned.grader.demos)
    assert (student.grader.demos, tuned.provenance["validation"]["accuracy"]) == ([], 1)


def test_a_stopped_compile_keeps_the_old_judge_and_resumes(compile_judge, server):
    before = save(ProofAutoGrader(), "judge.json").read_text()
    stopped = compile_judge("--max-calls", 20, "--json")
    assert (stopped.code, json.loads(stopped.out)["out"]) == (3, "judge.partial.json")
    assert (load("judge.partial.json").provenance["partial"], Path("judge.json").read_text()) == (True, before)
    assert compile_judge().code == 0
    assert (load("judge.json").provenance["partial"], Path("judge.partial.json").exists()) == (False, False)
    assert len({json.dumps(each.body) for each in server.requests}) == len(server.requests)


@pytest.mark.parametrize("optimizer", ["mipro", "gepa"])
def test_a_budget_stops_dspys_optimizers(server, lm, optimizer):
    server.script = teachable
    with Budget(max_calls=14), pytest.raises(BudgetExceeded) as stop:
        JudgeTuner(optimizer=optimizer).compile(ProofAutoGrader(), trainset=graded([0]), valset=graded([1]))
    assert (stop.value.partial.provenance["partial"], len(server.requests)) == (True, 14)


def test_the_teacher_explains_and_the_judge_keeps_its_model(compile_judge, server):
    assert compile_judge("--teacher", "openai/strong").code == 0
    assert {(each.body["model"], "Known result" in each.user) for each in server.requests} == {
        ("scripted", False),
        ("strong", True),
    }
    assert json.loads(Path("judge.json").read_text())["model"]["name"] == "openai/scripted"


@pytest.mark.parametrize(
    "option",
    [["--keep", "best"], ["--workers", 2], ["--optimizer", "gepa", "--max-exemplars", 1], ["--max-exemplars", 0]],
    ids=str,
)
def test_settings_with_no_effect_are_refused(compile_judge, server, option):
    assert (compile_judge(*option).code, server.requests) == (2, [])


def test_one_problem_cannot_both_train_and_validate(lm):
    with pytest.raises(InputError, match="different problems"):
        JudgeTuner().compile(ProofAutoGrader(), trainset=graded([0]), valset=graded([0]))
