"""`--grader` and the grading of proofs, in each command."""

import csv
import json
import re

import pytest
from support import FIXTURES, ModelServer, learner, sums, write_problems

from reflectune import LM, compare, save
from reflectune.evaluation.records import Evaluation, Record
from reflectune.evaluation.runs.record_file import from_bytes
from reflectune.evaluation.runs.stored import open_run
from reflectune.metrics.grader import Grader
from reflectune.metrics.judges.proofs import ProofAutoGrader
from reflectune.runtime.budget.usage import Usage

pytestmark = pytest.mark.usefixtures("no_plots")


def lenient(asked):
    """Accepts 1 too, so that its scores differ from the rules'."""
    accepts = re.search(rf"Answer: ({asked.gold}|1)\n", asked.user)
    return f"Student answer: some\nReason: Compared.\nDecision: {'correct' if accepts else 'incorrect'}"


@pytest.fixture
def court():
    court = ModelServer(lenient)
    court.judge = ["--judge-lm", f"openai/judge@{court.url}"]
    yield court
    court.close()


@pytest.fixture
def data(tmp_path):
    return ["--data", write_problems(tmp_path / "sums.jsonl", sums(0, 6))]


def test_evaluate_with_each_grader(cli, server, court, data):
    command = ["evaluate", "--program", "cot", *data, *server.flags, "--json"]
    dry = cli(*command, "--grader", "judge", *court.judge, "--dry-run").json["parts"]["judge"]
    assert (dry["low"]["calls"], dry["high"]["calls"], court.requests) == (6, 6, [])
    dry = cli(*command, "--grader", "cascade", *court.judge, "--dry-run").json["parts"]["judge"]
    assert (dry["low"]["calls"], dry["high"]["calls"]) == (0, 6)

    keys = ("grader", "correct", "calls", "judge_calls", "paid_calls", "judges_itself")
    judged = cli(*command, "--grader", "judge", *court.judge, "--lm-option", "judge.max_tokens=77").json
    assert [judged[key] for key in keys] == ["judge", 6, 6, 6, 12, False]
    assert 77 in court.requests[0].body.values()
    cascade = cli(*command, "--grader", "cascade", *court.judge).json
    assert [cascade[key] for key in keys] == ["cascade", 3, 6, 0, 0, False]


def test_a_model_that_judges_itself_is_named(cli, server, data):
    server.script = lambda asked: lenient(asked) if "gold answer" in asked.system else learner(asked)
    assert (
        "judges its own answers" in cli("evaluate", "--program", "cot", *data, *server.flags, "--grader", "judge").out
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["evaluate", "--judge-lm", "openai/x"], "no effect"),
        (["sweep", "--grader", "rules", "--judge-lm", "openai/x"], "no effect"),
        (["compile", "--grader", "casade"], "Did you mean 'cascade'"),
        (["evaluate", "--judge", "judge.json"], "judge of proofs"),
        (["evaluate", "--program", "prover"], "writes proofs"),
        (["compile", "--program", "prover", "--grader", "judge", "--dry-run"], "writes proofs"),
        (["sweep", "--program", "cot,prover"], "writes proofs"),
        (["evaluate", "--data", "imo-proofbench", "--grader", "cascade"], "rules cannot grade"),
        (["evaluate", "--data", "imo-proofbench", "--gate", "oracle"], "ask for proofs"),
        (["evaluate", "--data", "imo-proofbench", "--program", "pot"], "cannot write proofs"),
        (["evaluate", "--grader", "judge", "--judge-lm", "openai/x", "--max-usd", 1, "--price", "1,1"], "openai/x"),
        (["grade", "replies.jsonl"], "--lm has no effect"),
    ],
)
def test_refusals(cli, server, arguments, message):
    outcome = cli(*arguments, *server.flags)
    assert (outcome.code, server.requests) == (2, [])
    assert message in outcome.err


@pytest.mark.mlflow
def test_sweeps_with_other_graders_are_other_studies(cli, server, court, data):
    command = ["sweep", "--depth", "0..1", "--no-control", *data, *server.flags, "--json"]
    other = ["--judge-lm", f"openai/other@{court.url}"]
    sweeps = [cli(*command, *more).json for more in ([], *(["--grader", "judge", *j] for j in (court.judge, other)))]
    assert [[trial["correct"] for trial in each["trials"]] for each in sweeps] == [[3, 6], [6, 6], [6, 6]]
    assert len({open_run(each["run_id"]).tags["study"] for each in sweeps}) == 3
    assert sweeps[1]["paid_calls"] == 9  # Six final answers, and the three first attempts that differ from them.


def test_compile_with_a_judge_that_sometimes_fails(cli, server, court, tmp_path):
    court.script = lambda asked: "It is hard to say, really." if asked.number % 3 == 0 else lenient(asked)
    data = write_problems(tmp_path / "more.jsonl", sums(0, 15))
    command = ["compile", "--data", data, "--depth", 1, "--trials", 2, "--optimizer", "reflection,bootstrap,gepa"]
    command += ["--grader", "judge", *court.judge, *server.flags, "--json"]
    estimate = cli(*command, "--dry-run").json["parts"]["judge"]
    compiled = cli(*command).json
    assert estimate["low"]["calls"] <= len(court.requests) <= estimate["high"]["calls"]
    assert compiled["paid_calls"] == len(server.requests) + len(court.requests)
    assert set(compiled["test"]["cot"]["statuses"]) == {"right", "error"}
    assert json.loads((tmp_path / "program.json").read_text())["provenance"]["test"]["judge_model"] == "openai/judge"


@pytest.mark.mlflow
def test_a_report_does_not_hold_a_judges_verdicts_against_the_rules(cli, server, court, tmp_path):
    """Every first attempt stands, so no layer gains anything. The rules refuse five that the judge accepts."""
    server.script = lambda asked: f"Adding.\nAnswer: {'the usual sum' if asked.number else asked.gold}"
    court.script = lambda asked: "Decision: correct"
    data = write_problems(tmp_path / "sums.jsonl", sums(0, 6))
    cli("evaluate", "--depth", 1, "--data", data, *server.flags, "--grader", "cascade", *court.judge)
    said = cli("report", "latest").out
    assert "6 of 6 right" in said and "depth 0" not in said


def test_grade_a_file(cli, court, tmp_path):
    court.script = lambda asked: "Decision: correct" if "not even" in asked.user else "Who can say about that?"
    rows = [("7", "Answer: 8"), ("all odd n", "Answer: n is not even"), ("all primes", "Answer: 2"), ("7", "7")]
    file = write_problems(tmp_path / "replies.jsonl", [{"gold": gold, "response": reply} for gold, reply in rows])
    command = ["grade", file, "--grader", "cascade", *court.judge]
    dry = cli(*command, "--dry-run", "--json").json
    assert (dry["low"]["calls"], dry["high"]["calls"]) == (2, 2)

    stopped = cli(*command, "--max-calls", 1, "--concurrency", 1, "--out", "graded.csv")
    assert stopped.code == 3
    written = csv.DictReader((tmp_path / "graded.csv").read_text(encoding="utf-8-sig").splitlines())
    assert [row["status"] for row in written] == ["wrong", "right", "unfinished", "unfinished"]

    graded = cli(*command, "--json").json
    assert [row["status"] for row in graded["rows"]] == ["wrong", "right", "error", "right"]
    assert (graded["n"], graded["correct"], graded["judge_calls"], graded["paid_calls"]) == (4, 2, 2, 1)


@pytest.fixture
def proofs(tmp_path, server, court):
    """Twelve problems. A first proof earns 0, and a rewritten one 7, 6, 1 or no decision in turn."""
    with (tmp_path / "proofbench_v2.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["Problem ID", "Problem", "Solution", "Grading guidelines", "Category", "Level"])
        for n in range(12):
            place = ["Algebra" if n % 4 < 2 else "Geometry", ("IMO-hard", "pre-IMO", "IMO-medium")[n % 3]]
            table.writerow([f"PB-{n}", f"What is {n} + 1000? Prove it.", "SECRET proof", "SECRET guide", *place])

    def write(asked):
        if "Verdict:" in asked.system:
            return "Critique: A gap.\nVerdict: incorrect"
        return "A mended proof." if "A gap." in asked.user else "A first proof."

    def grade(asked):
        grades = ["correct", "almost", "partial", "unsure"]
        return f"Reason: Read it.\nGrade: {grades[asked.number % 4] if 'mended' in asked.user else 'incorrect'}"

    server.script, court.script = write, grade
    return ["--data", "imo-proofbench", "--data-dir", tmp_path, *server.flags]


@pytest.mark.mlflow
def test_evaluate_proofs(cli, server, court, proofs, tmp_path):
    command = ["evaluate", "--depth", 1, *proofs, *court.judge]
    result = cli(*command, "--json").json
    assert [result[key] for key in ("n", "correct", "errors", "points", "score")] == [12, 3, 3, 42, 0.5]
    assert result["score_interval"] == pytest.approx([0.2538, 0.7462], abs=1e-4)
    assert {part["name"]: part["points"] for part in result["by_subject"]} == {"Algebra": 39, "Geometry": 3}
    assert all("SECRET" in asked.text for asked in court.requests)
    assert not any("SECRET" in asked.text for asked in server.requests)

    stored = open_run(result["run_id"])
    assert stored.metrics["score"] == 0.5 and len(stored.table("scores.json")) == 5
    assert stored.evaluation().figures()["by_level"] == result["by_level"]
    assert re.search(r"Algebra +3/6 +39/42 +92\.9%", cli(*command).out)
    assert "1 of 7 points. No attempt passed the gate, so the last" in cli("trace", "latest", "PB-2").out
    assert cli("report", "latest", "--out", "report.html").code == 0
    assert "42/84 points" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_stored_records_of_proofs_still_open():
    result = from_bytes((FIXTURES / "records-v1-proofs.jsonl.gz").read_bytes(), "The fixture")
    assert [record.points for record in result.records] == [7, 6, 1, None]
    assert (str(result.grader), result.score, result.judge_usage.calls) == ("proof-grader (openai/judge)", 0.5, 4)


def test_a_judges_file_brings_its_prompt_and_model_and_gets_no_key(cli, court, proofs, monkeypatch):
    judge = ProofAutoGrader(LM("openai/saved", api_base=court.url))
    judge.grader.signature = judge.grader.signature.with_instructions("Be strict.")
    save(judge, "judge.json")
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-the-user")
    result = cli("evaluate", "--program", "cot", *proofs, "--limit", 2, "--judge", "judge.json", "--json").json
    assert (result["judge_model"], result["judge_calls"]) == ("openai/saved", 2)
    assert all(asked.system.startswith("Be strict.") and "of-the-user" not in asked.key for asked in court.requests)


@pytest.mark.mlflow
def test_searches_rank_proofs_by_points(cli, court, proofs):
    court.script = lambda asked: f"Grade: {'almost' if 'mended' in asked.user else 'partial'}"
    swept = cli("sweep", "--program", "maps,teacher", "--depth", "0..1", *proofs, *court.judge, "--json").json
    assert [(trial["correct"], trial["points"] / trial["n"]) for trial in swept["trials"]] == [(0, 1), (0, 6)] * 2
    assert swept["best"] == {"strategy": "prover (reflect)", "depth": 1}
    assert swept["trials"][1]["control"]["gain"]["by_points"]
    logged = open_run(swept["run_id"]).metrics
    assert (logged["control_score"], logged["lead_over_control"]) == (pytest.approx(1 / 7), 1)
    assert "gain_over_control" not in logged

    compiled = cli("compile", "--depth", 1, "--trials", 2, "--optimizer", "reflection,gepa", *proofs, *court.judge)
    assert compiled.code == 0, compiled.err
    assert "depth 1, with" in compiled.out
    assert "chain of thought (more points on 4 of 4 problems, and fewer on 0" in compiled.out


def test_a_sweep_runs_names_for_one_prover_once(cli, court, proofs):
    command = ["sweep", "--program", "teacher,maps,self-reflection,prover", "--depth", 0, "--limit", 2]
    swept = cli(*command, *proofs, *court.judge, "--json")
    assert [trial["params"]["strategy"] for trial in swept.json["trials"]] == ["prover (reflect)", "prover (maps)"]
    assert "teacher and self-reflection are one program" in swept.err


def proved(points, levels=()):
    problems = [each.copy(id=f"p{n}") for n, each in enumerate(sums(0, len(points)))]
    for problem, level in zip(problems, levels, strict=False):
        problem.level = level
    records = [
        Record(problem, "right" if earned == 7 else "wrong", Usage(), points=earned)
        for problem, earned in zip(problems, points, strict=True)
    ]
    return Evaluation(records, False, grader=Grader("proof-grader", "openai/judge", "", True))


@pytest.mark.parametrize("levels", [["pre-IMO", "IMO-easy", "IMO-medium", "IMO-hard"], ["2", "10"]])
def test_levels_go_from_easy_to_hard(levels):
    result = proved([7] * (len(levels) + 1), levels[::-1])
    groups = result.figures()["by_level"]
    assert [group["name"] for group in groups] == [*levels, "not stated"]
    assert compare([result, result]).figures()["runs"][0]["by_level"] == groups


@pytest.mark.mlflow
def test_a_reports_menu_has_the_levels_in_that_order(cli, court, proofs, browser, tmp_path):
    cli("evaluate", "--program", "cot", *proofs, *court.judge)
    cli("report", "latest", "--out", "report.html")
    browser.goto((tmp_path / "report.html").as_uri())
    browser.wait_for_selector("details.problem")
    assert browser.locator("#level option").all_inner_texts()[1:] == ["pre-IMO (4)", "IMO-medium (4)", "IMO-hard (4)"]


def test_many_narrow_wins_are_not_called_better_than_more_points():
    steady, bold = proved([1] * 20), proved([7] * 4 + [0] * 16)
    (pair,) = compare({"bold": bold, "steady": steady}).pairs
    assert "Wins more problems than bold, but earns fewer points in all (more points on 16" in pair.verdict
    (pair,) = compare({"steady": steady, "bold": bold}).pairs
    assert "Loses more problems than steady, but earns more points in all" in pair.verdict
    (pair,) = compare({"blank": proved([0] * 20), "steady": steady}).pairs
    assert "Better than blank (more points on 20" in pair.verdict
