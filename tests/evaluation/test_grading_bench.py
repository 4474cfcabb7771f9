"""Measuring a judge of proofs against human grades."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from proof_support import LABELS, graded, grading, perfect, quality, write_rows
from support import Fail

from reflectune import InputError, ProofAutoGrader, evaluate_judge


@pytest.fixture
def measure(cli, server, tmp_path):
    data = write_rows(tmp_path / "proofs.jsonl", graded(range(8)))
    return lambda *more: cli("evaluate", "--program", "proof-grader", "--data", data, *server.flags, *more)


def test_the_benchmark_shows_the_judge_only_problem_and_proof(cli, server, tmp_path):
    with (tmp_path / "gradingbench.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        heads = "Grading ID,Problem ID,Problem,Solution,Grading guidelines,Response,Points,Reward"
        writer.writerow(heads.split(","))
        writer.writerow(["GB-1", "PB-1", "Prove A.", "HIDDEN proof", "HIDDEN hints", "Since B.", 4, "Partial"])
        writer.writerow(["GB-2", "PB-2", "Prove C.", "HIDDEN proof", "HIDDEN hints", "Since D.", 7, "Correct"])
    server.script = lambda asked: grading("partial")
    found = cli("evaluate", "--data", "imo-gradingbench", "--data-dir", tmp_path, *server.flags, "--json").json

    shown = sorted([line for line in asked.user.splitlines()[:-1] if "data " not in line] for asked in server.requests)
    assert shown == [["Problem: Prove A.", "Since B."], ["Problem: Prove C.", "Since D."]]
    assert not any("HIDDEN" in json.dumps(asked.body) for asked in server.requests)
    assert (found["n"], found["correct"], found["mae"]) == (2, 1, pytest.approx((3 + 6) / 14))
    assert found["correlation"] is None
    assert "the judge gave every graded proof the same" in found["correlation_undefined"]
    demanded = "n correct accuracy interval errors oracle calls paid_calls prompt_tokens completion_tokens run_id"
    assert set(demanded.split()) <= set(found)


def test_the_measures_are_those_of_the_paper(measure, server, runs):
    server.script = lambda asked: grading({"almost": "correct"}.get(quality(asked), quality(asked)))
    found = measure("--json").json
    assert (found["n"], found["problems"], found["accuracy"], found["calls"]) == (40, 8, 0.8, 40)
    assert found["mae"] == pytest.approx(1 / 35)
    assert found["correlation"] == pytest.approx(np.corrcoef([0, 7, 1, 0, 6], [0, 7, 1, 0, 7])[0, 1])
    assert found["confusion"]["almost"] == {"incorrect": 0, "partial": 0, "almost": 0, "correct": 8, "ungraded": 0}
    baseline = found["baseline"]
    assert (baseline["label"], baseline["accuracy"], baseline["mae"]) == ("incorrect", 0.4, pytest.approx(14 / 35))
    assert found["over_baseline"]["mcnemar_p_value"] < found["over_baseline"]["p_value"] == pytest.approx(1e-3, 0.05)
    assert found["over_baseline"]["verdict"].startswith('Better than always saying "incorrect" (+40 points')
    assert "40 proofs of 8 problems" in found["over_baseline"]["verdict"]

    run_id = found["run_id"]
    assert runs.get_run(run_id).data.metrics["baseline_accuracy"] == 0.4
    assert Path(runs.download_artifacts(run_id, "plots/confusion.png", ".")).read_bytes().startswith(b"\x89PNG")
    table = json.loads(Path(runs.download_artifacts(run_id, "proofs.json", ".")).read_text())
    last = dict(zip(table["columns"], table["data"][-1], strict=True))
    assert (len(table["data"]), last["status"], last["human_points"], last["points"]) == (40, "differs", 6, 7)


def test_proofs_of_one_problem_are_less_evidence(server, lm):
    server.script = lambda asked: grading("correct" if "Argument 0" in asked.user else "partial")
    proofs = [{"proof": f"Argument {index % 2} {index}", "label": "correct"} for index in range(24)]

    def width(problems):
        rows = [{"problem": f"Prove claim {index % problems}.", **row} for index, row in enumerate(proofs)]
        low, high = evaluate_judge(ProofAutoGrader(), rows).result.interval
        return high - low

    assert width(4) > 1.5 * width(24)


def test_faults_are_counted_apart_and_never_as_grades(measure, server):
    faults = {"0": Fail(400, "maximum context length"), "1": "Hard to say.", "2": Fail(400, "flagged by moderation")}
    server.script = lambda asked: faults.get(asked.user.split("claim ")[1][0]) or perfect(asked)
    found = measure("--json").json
    assert [found[key] for key in ("too_long", "unreadable", "provider_error", "errors")] == [5, 5, 5, 15]
    assert (found["n"], found["correct"], found["mae"]) == (40, 25, 0)
    assert found["confusion"]["incorrect"]["ungraded"] == 6
    assert "5 left out for errors" in found["over_baseline"]["verdict"]
    printed = measure().out
    assert "5 too long" in printed
    assert "longer context" in printed
    assert 'always "incorrect"' in printed


def test_a_budget_stops_and_resumes_and_the_estimate_brackets_the_cost(measure, server):
    server.script = perfect
    estimate = measure("--dry-run", "--json").json
    assert not server.requests

    stopped = measure("--max-calls", 7, "--json")
    partial = json.loads(stopped.out)
    assert (stopped.code, partial["partial"], partial["n"], partial["unfinished"]) == (3, True, 7, 33)
    whole = measure("--json").json
    assert (whole["correct"], whole["paid_calls"], len(server.requests)) == (40, 33, 40)
    assert estimate["low"]["calls"] == estimate["high"]["calls"] == 40
    assert estimate["low"]["prompt_tokens"] <= whole["prompt_tokens"] <= estimate["high"]["prompt_tokens"]


def test_a_limit_of_nothing_is_a_partial_result(measure):
    stopped = measure("--max-calls", 0)
    assert (stopped.code, "none of the 40 proofs" in stopped.out) == (3, True)


@pytest.mark.parametrize("option", [["--depth", "2"], ["--gate", "none"], ["--zero-shot"], ["--level", "1"]], ids=str)
def test_an_option_with_no_effect_is_refused(measure, server, option):
    outcome = measure(*option)
    assert (outcome.code, f"{option[0]} has no effect" in outcome.err, server.requests) == (2, True, [])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("Problem;Proof;Points\nP;A;5.00E+00\nQ;;0\n", {"almost": 1, "incorrect": 1}),
        ("question,response,grade\nP,A,Partially correct\nQ,B,7/7\n", {"partial": 1, "correct": 1}),
        ("problem,solution,response,points,reward\nP,S,A,4,Partial\n", {"partial": 1}),
        ("problem,proof,points\nP,A,1\nQ,B,0\n", "1 is not full marks. If 1 means correct, write 7"),
        ("problem,proof,points,label\nP,A,1,partial\n", {"partial": 1}),
        ("problem,proof,points\nP,A,8\n", "row 2: the grade must be"),
        ("problem,proof,points\nP,A,\n", "row 2: the grade must be"),
        ("problem,proof,points,label\nP,A,0,correct\n", "'0 and correct'"),
        ("problem,proof\nP,A\n", "'points' or 'label'"),
    ],
)
def test_a_users_file_is_read_or_refused(measure, server, content, expected):
    server.script = lambda asked: grading("correct")
    Path("own.csv").write_text(content)
    outcome = measure("--data", "own.csv", "--json")
    if isinstance(expected, str):
        assert (outcome.code, expected in outcome.err, server.requests) == (2, True, []), outcome.err
    else:
        found = {human: sum(row.values()) for human, row in outcome.json["confusion"].items()}
        assert found == dict.fromkeys(LABELS, 0) | expected


def test_rows_without_a_grade_are_refused(lm):
    with pytest.raises(InputError, match="Item 0"):
        evaluate_judge(ProofAutoGrader(), [{"problem": "P", "proof": "A"}])


@pytest.mark.mlflow
def test_a_judges_run_has_records_for_compare_and_report(measure, cli, server):
    server.script = perfect
    run_id = measure("--limit", 2, "--json").json["run_id"]
    server.script = lambda asked: "Reason: It is no proof.\nGrade: incorrect"
    other = measure("--limit", 2, "--json", "--seed", 1, "--fresh").json["run_id"]
    assert cli("compare", run_id, other).code == 0
    report = cli("report", run_id, "--json").json
    assert report["verdict"].startswith("2 of 2 right")
    assert "the grade that people did" in report["findings"][0]


def test_the_published_sample_is_split_by_problem(shared_data):
    from reflectune.data.graded_proofs import GradedProofs

    splits = GradedProofs("imo-gradingbench", data_dir=shared_data / "imobench").splits((300, 300, 300))
    assert sum(map(len, splits)) == 300
    assert sum(len({row.problem_id for row in split}) for split in splits) == 30
