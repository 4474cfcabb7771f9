import csv
import json
import random
import re
import threading
import tomllib
from pathlib import Path

import pytest
from support import FIXTURES, Fail, ModelServer, learner, reply_as, sums, write_problems

import reflectune
from reflectune import Budget, BudgetExceeded, InputError, estimate_study, run_study
from reflectune.evaluation.records import Evaluation, Record
from reflectune.evaluation.runs.stored import open_run
from reflectune.experiments.studies.catalog import STUDIES
from reflectune.runtime.budget.usage import Usage

pytestmark = pytest.mark.usefixtures("no_plots")

HEAD = 'format_version = 1\ntitle = "Sums"\n'
PAPER = '[paper]\ncredit = "Nobody (2025)."\nmodel = "Abacus-1"\ncaution = "Invented."\n'
DATA = '[data.sums]\nsource = "sums.jsonl"\n'
COT = '[programs.cot]\nprogram = "cot"\n'
MAPS = '[programs.maps]\nprogram = "maps"\nsettings = { depth = 1, gate = "oracle" }\nagainst = "cot"\n'


def study_file(text, size=8, folder=Path()):
    write_problems(folder / "sums.jsonl", sums(0, size))
    (folder / "mine.toml").write_text(text, encoding="utf-8")
    return folder / "mine.toml"


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")


@pytest.fixture
def data(tmp_path):
    """Invented sums in each publisher's layout, with no GPQA."""
    top = tmp_path / "sets"

    def worked(start, **more):
        return [{"question": each.question, "answer": f"#### {each.answer}", **more} for each in sums(start, start + 2)]

    def contest(start, **more):
        return [{"problem": each.question, "answer": each.answer, **more} for each in sums(start, start + 2)]

    write_lines(top / "gsm8k/test.jsonl", worked(0))
    for start, name in ((10, "symbolic"), (20, "p1"), (30, "p2")):
        rows = [row | {"original_id": at, "original_question": f"Sum {at}"} for at, row in enumerate(worked(start))]
        write_lines(top / f"gsm_symbolic/GSM_{name}.jsonl", rows)
    write_lines(top / "aime/aime_2025.jsonl", contest(40))
    labels = {"level": "Level 5", "type": "Algebra", "subject": "Algebra"}
    for start, name in ((50, "math500"), (60, "math")):
        rows = [row | {"solution": f"\\boxed{{{row['answer']}}}"} for row in contest(start, **labels)]
        write_lines(top / name / "test.jsonl", rows)
    (top / "mmlu/test").mkdir(parents=True)
    for number, subject in enumerate(("machine_learning", "college_physics")):
        with (top / f"mmlu/test/{subject}_test.csv").open("w", newline="") as file:
            csv.writer(file).writerow([f"What is {number} + 1000?", 7, number + 1000, 8, 9, "B"])

    def solution(number, answer, rating, finish="solution"):
        steps = [("Add them.", 1), (f"The sum is {answer}.\n\n# Answer\n\n{answer}", rating)]
        labelled = [{"completions": [{"text": t, "rating": r}], "chosen_completion": 0} for t, r in steps]
        question = {"problem": f"What is {number} + 1000?", "ground_truth_answer": str(number + 1000)}
        return {"question": question, "label": {"steps": labelled, "finish_reason": finish}}

    rows = [solution(1, 7, -1), solution(2, 1002, 1), solution(3, 7, -1, "give_up")]
    write_lines(top / "prm800k/phase1_test.jsonl", rows)
    return top


def cells_of(report, data):
    return {cell["program"]: cell for cell in report["cells"] if cell["data"] == data}


def line(text, start, after=""):
    """The columns of the first line of a table that holds `start`."""
    found = next(each for each in text[text.index(after) :].splitlines() if start in each)
    return re.split(r"\s{2,}", found[found.index(start) :].strip())[1:]


def test_the_maps_study_follows_the_papers_protocol(server, lm, runs, data):
    def script(asked):
        """Reflection mends odd sums. On p2 every first answer is wrong, and no sample is ever right."""
        is_right = asked.role == "answerer" or (asked.number % 2 == 0 and asked.number // 10 != 3)
        return reply_as(asked, asked.gold if is_right else 1)

    server.script = script
    choices = {"data_dir": data, "without": ["symbolic-main", "symbolic-p1", "math500"]}
    estimate = estimate_study("maps", **choices)
    assert not server.requests
    result = run_study("maps", **choices)
    report, text = result.figures(), str(result)

    cells = cells_of(report, "gsm8k")
    assert {name: (cell["correct"], cell["oracle"]) for name, cell in cells.items()} == {
        "baseline": (1, False),
        "cot": (1, False),
        "sr": (2, True),
        "maps-1": (2, True),
        "maps-3": (2, True),
        "resample": (1, True),
        "maps-3-nokey": (1, False),
        "resample-nokey": (1, False),
    }
    assert cells["maps-3"]["cost_per_100"]["calls"] == 250  # One first attempt each, and the paper's three calls.
    assert cells["resample"]["cost_per_100"]["tokens"] == pytest.approx(cells["maps-3"]["cost_per_100"]["tokens"], 0.3)
    loss = cells_of(report, "symbolic-p2")["cot"]["symbolic_loss"]
    assert (loss["absolute"], loss["relative"]) == (0.5, 1)
    assert report["ranks"]["mean_ranks"] == {
        **dict.fromkeys(("sr (oracle)", "maps-1 (oracle)", "maps-3 (oracle)"), 2),
        **dict.fromkeys(("baseline", "cot"), 4.5),
    }
    assert {asked.exemplars for asked in server.requests if asked.role == "solver" and asked.number >= 40} == {0}
    assert {asked.exemplars for asked in server.requests if asked.role == "solver" and asked.number < 10} == {0, 8}
    assert result.paid.calls == len(server.requests)
    assert estimate.low.calls <= result.paid.calls <= estimate.high.calls
    assert estimate.low.tokens <= result.paid.tokens <= estimate.high.tokens

    assert line(text, "ours") == ["50.0", "50.0", "100.0", "100.0", "100.0", "50.0", "50.0", "50.0"]
    assert line(text, "published  ") == ["76.1", "82.2", "92.0", "91.0", "95.5", "-", "-", "-"]
    assert line(text, "points, published") == ["38.5", "44.6", "32.0", "37.0", "27.5", "-", "-", "-"]
    assert all(words in text for words in ("are for Llama-3.1-8B", "Loureiro", "Caution.", "upper bounds"))
    assert "gsm8k has only 2 problems, which stand in" in text
    assert text.count("(oracle)  ") >= 9

    parent = open_run(result.run_id)
    children = {child.name: child for child in parent.children()}
    assert (parent.command, parent.status, len(children)) == ("study", "FINISHED", 24)
    child = children["maps-3 on gsm8k (oracle)"]
    assert (child.id, child.params["model"], child.params["data"]) == (cells["maps-3"]["run_id"], lm.model, "gsm8k")
    assert child.evaluation().against(children["cot on gsm8k"].evaluation()).fixed == 1
    assert parent.read("table.txt").decode() == text
    assert len(parent.table("cells.json")) == 24
    assert b"<svg" in parent.read("ranks.svg")


def test_two_depths_are_read_off_one_pass(server, lm, data):
    server.script = lambda asked: reply_as(asked, 1)
    plain = reflectune.LM("openai/scripted", api_base=server.url, cache=False)
    result = run_study("maps", plain, only=["gsm8k", "maps-1", "maps-3"], data_dir=data, limit=1)
    assert [cell.result.usage.calls for cell in result.cells] == [4, 10]
    assert len(server.requests) == 10


def test_samples_are_averaged_and_their_overlap_widens_the_interval(server, lm):
    path = study_file(HEAD + DATA + "samples = 5\nsize = 10\n" + COT, size=12)
    [cell] = run_study(path).cells
    numbers = [int(record.problem.answer) for record in cell.result.records]
    samples = [numbers[index::5] for index in range(5)]
    assert [len(set(each)) for each in samples] == [10] * 5
    assert cell.result.accuracy == pytest.approx(sum(sum(n % 2 == 0 for n in each) / 10 for each in samples) / 5)
    assert len(server.requests) == len(set(numbers)) == 12
    low, high = cell.result.interval
    assert high - low > 0.45  # Twelve problems allow about 0.49, and fifty independent ones would give 0.27.

    def drawn(**choices):
        return [int(record.problem.answer) for record in run_study(path, **choices).cells[0].result.records]

    assert drawn(limit=7) == numbers[:7] != drawn(limit=7, seed=1)


def test_the_interval_of_overlapping_samples_covers():
    lots, problems, covered = random.Random(0), sums(0, 150), 0
    for _ in range(300):
        records = [Record(each, "right" if lots.random() < 0.7 else "wrong", Usage()) for each in problems]
        low, high = Evaluation([each for _ in range(5) for each in lots.sample(records, 100)], False).interval
        covered += low <= 0.7 <= high
    assert 0.92 <= covered / 300 <= 0.99


@pytest.mark.mlflow
def test_the_study_of_steps_rates_steps_and_grades_answers(cli, server, data):
    def script(asked):
        is_wrong = "sum is 7" in asked.user
        if asked.system.startswith("Rate one step"):
            return "Bad." if is_wrong else "Good."
        return f"Wrong: The sum is {asked.gold}.\n\n# Answer\n\n{asked.gold}" if is_wrong else "Right."

    server.script = script
    flags = ["study", "verifier-steps", "--data-dir", data, *server.flags, "--judge-lm", "openai/judge"]
    estimate, report = cli(*flags, "--dry-run", "--json").json, cli(*flags, "--json").json
    assert estimate["low"]["calls"] <= report["paid_calls"] <= estimate["high"]["calls"]
    cells = cells_of(report, "prm800k")
    assert [(cell["correct"], cell["n"]) for cell in cells.values()] == [(1, 2)] + [(2, 2)] * 5
    assert [cell["calls"] for cell in cells.values()] == [0, 4, 8, 12, 16, 20]  # Unanimous, so no vote; and no judge.
    assert cells["k3"]["ratings"]["transitions"] == [[0, 0, 1], [0, 0, 0], [0, 0, 3]]
    assert {asked.body["model"] for asked in server.requests if asked.system.startswith("Rate one step")} == {"judge"}
    assert [(gain["against"], gain["difference"]) for gain in report["gains"]] == [("unverified", 0.5)] * 5
    assert open_run(cells["k4"]["run_id"]).evaluation().correct == 2

    text = cli(*flags, "--only", "unverified,k4").out
    assert line(text, "up  ") == ["-", "25.0"]
    assert line(text, "k4  unverified")[1:] == ["+50.0", "-80 to +99", "1", "0", "1", "+5.7", "no evidence of a gain"]
    assert "model-labelled, by openai/judge" in " ".join(text.split())

    server.script = lambda asked: (
        "Student answer: 7\nDecision: correct" if "Gold answer" in asked.user else script(asked)
    )
    judged = cells_of(cli(*flags, "--only", "unverified,k4", "--grader", "judge", "--json").json, "prm800k")
    assert [(cell["correct"], cell["judge_calls"], cell["calls"]) for cell in judged.values()] == [
        (2, 2, 0),
        (2, 2, 16),
    ]


def test_textgrad_keeps_first_last_and_voted_apart_and_goes_on_without_gpqa(cli, server, data):
    def script(asked):
        """The first answer is wrong, the rewrites of the next two rounds are right, and the last is wrong again."""
        if asked.role in ("critic", "adviser") or "Answer:" not in asked.system:
            return reply_as(asked, None)
        turn = int(found[1]) + 1 if (found := re.search(r"Turn (\d)", asked.user)) else 0
        return f"Turn {turn}\nAnswer: {'ABBC'[turn]}"

    server.script = script
    flags = ["study", "verifier-textgrad", "--data-dir", data, *server.flags, "--only", "first,no-hook,loss"]
    refused = cli(*flags)
    assert (refused.code, server.requests) == (2, [])
    assert "gpqa_diamond.csv" in refused.err
    assert "To go on with mmlu-ml, mmlu-physics, add --without gpqa." in refused.err

    cells = cells_of(cli(*flags, "--without", "gpqa", "--json").json, "all")
    assert list(cli(*flags, "--without", "gpqa,all", "--json").json["data"]) == ["mmlu-ml", "mmlu-physics"]
    assert "published figures only for all" in " ".join(cli(*flags, "--only", "mmlu-ml").out.split())
    assert (cells["first"]["correct"], cells["no-hook"]["correct"], cells["no-hook"]["last"]["correct"]) == (0, 2, 0)
    assert (cells["no-hook"]["verifier_calls"], cells["loss"]["published"]["verifier_calls"]) == (0, 5.9)
    assert cells["loss"]["verifier_calls"] == (cells["loss"]["calls"] - cells["no-hook"]["calls"]) / 2 > 0
    assert "It lacks gpqa, which any published figure includes." in " ".join(
        cli(*flags, "--without", "gpqa").out.split()
    )


def test_textgrad_runs_each_version_of_the_verifier(cli, server, data):
    server.script = lambda asked: reply_as(asked, "B")
    only = ["--only", "mmlu-ml,v1,v2,v3,v4", "--limit", 1]
    cells = cells_of(
        cli("study", "verifier-textgrad", "--data-dir", data, *only, *server.flags, "--json").json, "mmlu-ml"
    )
    assert list(cells) == ["v1", "v2", "v3", "v4"]
    assert all(cell["verifier_calls"] > 0 and not cell["errors"] for cell in cells.values())


def test_the_agents_study_runs_its_five_strategies(cli, server, data):
    server.script = lambda asked: reply_as(asked, asked.gold if asked.role == "programmer" else 1)
    text = cli("study", "agents", "--data-dir", data, "--limit", 1, *server.flags).out
    assert line(text, "right") == ["0/1", "0/1", "1/1", "1/1", "0/1"]
    assert line(text, "published  ", after="math-5") == ["28.6", "-", "37.6", "-", "44.7"]
    assert {"teacher", "programmer", "code_critic", "researcher"} <= set(server.roles)
    assert "oracle" not in text.lower()
    assert "are for GPT-4o-mini" in text


@pytest.mark.mlflow
def test_models_get_the_same_options_and_a_reference_does_not_reflect(cli, server):
    other = ModelServer(lambda asked: reply_as(asked, asked.gold))
    try:
        path = study_file(HEAD + 'reference = "cot"\n' + DATA + COT + MAPS, size=2)
        flags = [
            "study",
            path,
            *server.flags,
            "--lm",
            f"openai/far@{other.url}",
            "--reference",
            f"openai/big@{other.url}",
        ]
        flags += ["--lm-option", "max_tokens=77", "--lm-option", "api_key=near", "--price", "openai/big=1000,1000"]
        report, text = cli(*flags, "--json").json, cli(*flags).out
    finally:
        other.close()
    assert [(cell["model"], cell["program"], cell["correct"]) for cell in report["cells"]] == [
        ("openai/scripted", "cot", 1),
        ("openai/scripted", "maps", 2),
        ("openai/far", "cot", 2),
        ("openai/far", "maps", 2),
        ("openai/big", "reference", 2),
    ]
    caps = {(a.body["model"], a.body.get("max_tokens") or a.body.get("max_completion_tokens")) for a in other.requests}
    assert caps == {("far", 77), ("big", None)}
    assert not any("near" in asked.key for asked in other.requests)
    assert open_run(report["cells"][-1]["run_id"]).params["model"] == "openai/big"
    assert line(text, "ours") == ["50.0", "100.0", "100.0"]
    assert line(text, "dollars")[:2] == ["-", "-"]
    assert "reference is openai/big, running cot." in text


@pytest.mark.mlflow
def test_a_limit_prints_the_table_so_far_and_a_higher_one_finishes_it(cli, server):
    path = study_file(HEAD + DATA + COT + MAPS + '[programs.control]\ncontrol_of = "maps"\n')
    flags = ["study", path, *server.flags, "--concurrency", 1]
    nothing = cli(*flags, "--max-calls", 0)
    assert (nothing.code, nothing.out.splitlines()[0]) == (3, "Partial: nothing finished within the limit.")
    stopped = cli(*flags, "--max-calls", 12)
    assert (stopped.code, len(server.requests)) == (3, 12)
    assert stopped.out.startswith("PARTIAL: Sums")
    assert line(stopped.out, "right") == ["4/8", "3/3*", "-*"]
    assert open_run("latest").tags["partial"] == "true"

    again = cli(*flags, "--max-calls", 12, "--json")
    assert (again.code, json.loads(again.out)["partial"], len(server.requests)) == (3, True, 12)
    report = cli(*flags, "--json").json
    assert [(cell["n"], cell["correct"]) for cell in report["cells"]] == [(8, 4), (8, 8), (8, 8)]
    assert report["spent"]["calls"] == len(server.requests) == report["paid_calls"] + 12


def test_a_budget_in_python_holds_the_study_so_far(lm):
    with Budget(max_calls=3), pytest.raises(BudgetExceeded) as stop:
        run_study(study_file(HEAD + DATA + COT))
    assert (stop.value.partial.partial, stop.value.partial.cells[0].result.n) == (True, 3)


def test_small_cells_run_side_by_side_within_the_concurrency(server, lm):
    together, lock, busy = threading.Barrier(4), threading.Lock(), [0, 0]

    def script(asked):
        with lock:
            busy[0] += 1
            busy[1] = max(busy)
        together.wait(20)
        with lock:
            busy[0] -= 1
        return learner(asked)

    server.script = script
    for start in range(4):
        write_problems(Path(f"{start}.jsonl"), sums(2 * start, 2 * start + 2))
    sets = "".join(f'[data.set{start}]\nsource = "{start}.jsonl"\n' for start in range(4))
    assert [cell.result.correct for cell in run_study(study_file(HEAD + sets + COT), concurrency=4).cells] == [1] * 4
    assert busy == [0, 4]


def test_an_error_is_reported_as_one(server, lm):
    server.script = lambda asked: Fail(400, "maximum context length") if asked.number == 0 else learner(asked)
    result = run_study(study_file(HEAD + DATA + COT + MAPS, size=4))
    assert [(cell.result.errors, cell.result.correct) for cell in result.cells] == [(1, 1), (1, 3)]
    assert result.gains[0].paired.left_out == 1
    assert "2 error." in " ".join(str(result).split())


def test_a_shown_study_is_a_file_to_change(cli, server, data):
    assert [each["name"] for each in cli("list", "studies", "--json").json["studies"]] == sorted(STUDIES)
    assert set(STUDIES) == {"agents", "imo-bench", "maps", "verifier-steps", "verifier-textgrad"}
    shown = cli("study", "maps", "--show").out
    assert tomllib.loads(shown)["programs"]["maps-3"]["settings"]["depth"] == 3
    (folder := Path("elsewhere")).mkdir()
    path = study_file("\ufeff" + shown.replace('source = "gsm8k"', 'source = "sums.jsonl"'), folder=folder)
    [cell] = cli("study", path, "--only", "gsm8k,cot", *server.flags, "--json").json["cells"]
    assert (cell["n"], cell["correct"]) == (8, 4)


def test_a_file_of_the_first_format_still_runs(server, lm):
    server.script = lambda asked: "Answer: 1"
    result = run_study(FIXTURES / "study-file-v1.toml", only=["cot"], limit=1)
    assert [(cell.data, cell.result.n) for cell in result.cells] == [("plain", 1), ("harder", 1), ("both", 2)]
    file = result.plan.file
    assert file.programs["maps"].settings == {"depth": 2, "gate": {"name": "agreement", "samples": 2}}
    assert (file.programs["control"].control_of, file.data["harder"].variant_of) == ("maps", "plain")
    assert (file.published("cot", "harder").accuracy, file.published("maps", "both").gain) == (25.5, 1.5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("title = ", "not valid TOML"),
        ("limit = 3", "not a study file"),
        ('format_version = "1"', "format_version must be a whole number"),
        ("format_version = 2\nnew = 1", "format version 2, and this release reads up to 1"),
        (HEAD + DATA, "programs is missing"),
        (HEAD + 'kind = "answer"\n' + DATA + COT, "Did you mean 'answers'"),
        (HEAD + DATA + "sample = 5\n" + COT, "Unknown key in [data.sums]: 'sample'. Did you mean 'samples'"),
        (HEAD + DATA + "samples = 5\n" + COT, "Give each one's size"),
        (HEAD + DATA + "size = 0\n" + COT, "data.sums.size cannot be '0'"),
        (HEAD + DATA + "level = 5\n" + COT, "The data set sums cannot be used"),
        (HEAD + DATA + "level = { a = 1 }\n" + COT, "level"),
        (HEAD + DATA + 'variant_of = "sums"\n' + COT, "data.sums.variant_of"),
        (HEAD + DATA + '[data.all]\npool = ["sums", "sums"]\n' + COT, "names sums twice"),
        (HEAD + '[data.sums]\nsource = "gone.csv"\n' + COT, "gone.csv does not exist"),
        (HEAD + '[data.sums]\nsource = "gsm9k"\n' + COT, "Did you mean 'gsm8k'"),
        (HEAD + '[data.sums]\nsource = "prm800k"\n' + COT, "no final answer to grade"),
        (HEAD + DATA + "[programs]\ncot = 1", "programs.cot cannot be '1'. It should be a table"),
        (HEAD + DATA + "[programs.cot]\n", "needs either program or control_of"),
        (HEAD + DATA + '[programs.sums]\nprogram = "cot"', "both a data set and a program"),
        (HEAD + DATA + '[programs."a, b"]\nprogram = "cot"', "cannot be a name"),
        (HEAD + DATA + '[programs.x]\nprogram = "mpas"', "[programs.x]: Unknown program 'mpas'"),
        (HEAD + DATA + COT + "settings = { depth = 1 }", "The cot program has no depth"),
        (
            HEAD + DATA + COT + '[programs.x]\nprogram = "maps"\nsettings.gate = { name = "oracle", a = 1 }',
            "no setting",
        ),
        (HEAD + DATA + COT + '[programs.x]\nprogram = "textgrad"\nsettings = { version = 1 }', "x cannot run"),
        (HEAD + DATA + COT + '[programs.x]\ncontrol_of = "cot"', "cot does not reflect"),
        (HEAD + DATA + COT + MAPS + '[programs.x]\ncontrol_of = "maps"\nzero_shot = true', "zero_shot has no effect"),
        (HEAD + DATA + MAPS, "programs.maps.against"),
        (HEAD + 'reference = "maps"\n' + DATA + COT + MAPS, "without reflection"),
        (HEAD + DATA + COT + "published = { sums = 50 }", "Say whose they are"),
        (HEAD + PAPER + DATA + COT + "published = { sums = 150 }", "less than or equal to 100"),
        (HEAD + PAPER + DATA + COT + "published = { sum = 50 }", "Did you mean 'sums'"),
        (HEAD + PAPER + DATA + COT + "published.sums = { gain = 5 }", "Say over which program"),
        (HEAD + PAPER + DATA + COT + "published.sums = { last = 5 }", "which no table shows"),
        (HEAD + 'kind = "steps"\n' + DATA + COT, 'must be program = "verifier"'),
        (HEAD + 'kind = "steps"\n' + DATA + '[programs.v]\nprogram = "verifier"', "has no rated steps"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_spent(server, lm, tracked, text, message):
    with pytest.raises(InputError) as refusal:
        run_study(study_file(text))
    assert message in str(refusal.value)
    assert not server.requests and not tracked


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mpas"], "Did you mean 'maps'"),
        (["gone.toml"], "Cannot read gone.toml"),
        (["maps", "--show"], "--lm has no effect"),
        (["maps", "--only", "gsm9k"], "Did you mean 'gsm8k'"),
        (["maps", "--only", "resample"], "Choose that program too"),
        (["maps", "--only", "cot", "--without", "cot"], "leaves no program"),
        (["maps", "--limit", 0], "1 or more"),
        (["maps", "--data-dir", "gone"], "is not a folder"),
        (["maps", "--reference", "openai/scripted"], "given twice"),
        (["maps", "--reference", "openai/big", "--price", "1,1", "--max-usd", 1], "needs the price of openai/big"),
        (["maps", "--lm-option", "reference.max_tokens=5"], "only one model"),
        (["verifier-steps", "--reference", "openai/big"], "no program for a reference"),
    ],
)
def test_bad_options_are_refused(cli, server, arguments, message):
    refused = cli("study", *arguments, *server.flags)
    assert (refused.code, server.requests) == (2, [])
    assert message in refused.err


@pytest.mark.mlflow
def test_compare_and_report_open_the_cells(cli, server):
    cot, maps = cli("study", study_file(HEAD + DATA + COT + MAPS), *server.flags, "--json").json["cells"]
    compared = cli("compare", cot["run_id"], maps["run_id"])
    assert compared.code == 0, compared.err
    assert "+50" in compared.out
    assert cli("report", maps["run_id"], "--out", "cell.html").code == 0
    assert "maps on sums (oracle)" in Path("cell.html").read_text(encoding="utf-8")
    assert f"{maps['run_id'][:8]} (maps on sums (oracle))" in cli("trace", "latest", 0).err
