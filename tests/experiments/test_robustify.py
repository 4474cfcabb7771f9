"""Making variants, and what becomes of their link to the originals."""

import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import dspy
import openpyxl
import pytest
from support import FIXTURES, Fail, load_splits, write_problems

from reflectune import CoT, InputError, compare, evaluate, load_problems, robustify
from reflectune.data.problems import digests
from reflectune.data.splits import halves
from reflectune.data.variants import LINKS, make_variant
from reflectune.evaluation import Evaluation, Record
from reflectune.evaluation.runs.stored import open_run
from reflectune.metrics.grader import Grader
from reflectune.runtime.budget.usage import Usage

pytestmark = pytest.mark.usefixtures("no_plots")

KINDS = ["paraphrase", "rename", "distract", "numbers"]


def stories(count):
    text = "Tom has {} stamps. He buys 7000 stamps. How many stamps does Tom have?"
    return [
        dspy.Example(id=f"p{n}", question=text.format(100 + n), answer=str(7100 + n)).with_inputs("question")
        for n in range(count)
    ]


def writer(asked):
    """Makes sound variants. As a solver it adds every number in sight, so a distractor misleads it."""
    numbers = re.findall(r"\d+", asked.user.rpartition("Question:")[2])
    if asked.system.startswith("Reword"):
        return "Tom owns {} stamps and buys {} stamps. How many stamps has he now?".format(*numbers)
    if asked.system.startswith("Choose new names"):
        return "Tom -> Idris\nstamps -> shells"
    if asked.system.startswith("Invent"):
        return "His house has 3 doors."
    if asked.role == "programmer":
        return f"```python\nprint({' + '.join(numbers)})\n```"
    return f"Adding.\nAnswer: {sum(map(int, numbers))}"


@pytest.fixture(autouse=True)
def scripted(server, monkeypatch):
    server.script = writer
    monkeypatch.setenv("REFLECTUNE_SANDBOX", "monty")


def variant(original, kind="paraphrase", turn=0):
    return make_variant(original, f"{original.question} ({kind} {turn})", None, kind, turn, "m", keeps_solution=True)


def scored(problems, is_right=lambda _: True, errors=()):
    statuses = ("error" if each.id in errors else "right" if is_right(each) else "wrong" for each in problems)
    return Evaluation([Record(each, status, Usage()) for each, status in zip(problems, statuses, strict=True)], False)


def test_from_problems_to_variants_to_the_drop(cli, server, runs):
    file = write_problems(Path("stamps.jsonl"), stories(8))
    command = ["robustify", "--data", file, "--out", "variants.csv", *server.flags]
    estimate = cli(*command, "--dry-run", "--json").json
    assert not server.requests and not Path("variants.csv").exists()
    made = cli(*command, "--json").json
    assert (made["kept"], made["dropped"], made["paid_calls"], made["out"]) == (32, 0, 40, "variants.csv")
    assert (estimate["low"]["calls"], estimate["high"]["calls"]) == (32, 40)
    for asked in server.requests:
        assert not re.search(r"\b710\d\b", asked.text)
    run = runs.get_run(made["run_id"])
    assert (run.info.run_name, run.data.metrics["kept_numbers"]) == ("robustify stamps.jsonl", 8)
    assert len(open_run(made["run_id"]).table("variants.json")) == 32
    written = Path("variants.csv").read_bytes()
    again = cli(*command).out
    assert "Paid for 0 calls" in again and "model-made, by openai/scripted" in again
    assert Path("variants.csv").read_bytes() == written

    def run_on(data, program="cot"):
        return cli("evaluate", "--program", program, "--data", data, *server.flags, "--json").json

    plain, varied = run_on(file), run_on("variants.csv")
    assert (plain["correct"], varied["correct"], varied["clusters"]) == (8, 24, 8)
    found = cli("compare", plain["run_id"], varied["run_id"], "--json").json
    (drop,) = found["variant_drop"]
    assert {kind: each["drop"] for kind, each in drop["by_kind"].items()} == dict(zip(KINDS, [0, 0, 1, 0], strict=True))
    assert (drop["drop"], drop["originals"], drop["clusters"], drop["made_by"]) == (0.25, 8, 8, ["openai/scripted"])
    unmet = 0.025 ** (1 / 8)  # The exact bound on a share, from 8 of 8.
    assert drop["by_kind"]["distract"]["interval"] == pytest.approx([2 * unmet - 1, 1])
    assert drop["by_kind"]["rename"]["interval"] == pytest.approx([unmet - 1, 1 - unmet])
    text = cli("compare", varied["run_id"], plain["run_id"]).out
    assert re.search(r"distract +8 +8 +100.0% +0.0% +100.0 points", text) and "Model-made: the variants" in text
    other = cli("compare", run_on(file, "baseline")["run_id"], varied["run_id"])
    assert other.code == 2 and "differ in their program" in other.err
    assert "made variants, and answered none" in cli("compare", plain["run_id"], made["run_id"]).err


def test_drops_and_errors_are_counted_apart(cli, server):
    def script(asked):
        if "101" in asked.user:
            return Fail(400)
        return "Tom has stamps. How many?" if "102" in asked.user else writer(asked)

    server.script = script
    file = write_problems(Path("stamps.jsonl"), stories(3))
    command = ["robustify", "--data", file, "--out", "v.json", "--kind", "paraphrase", "--variants", 2, *server.flags]
    made = cli(*command, "--json").json
    assert (made["n"], made["kept"], made["errors"]) == (6, 1, 2)
    assert made["reasons"] == {"quantity_lost": 2, "duplicate": 1}
    assert made["not_kept"][-1] == {
        **{"original_id": "row-2", "kind": "paraphrase", "status": "dropped", "reason": "quantity_lost"},
        "text": "Tom has stamps. How many?",
    }
    text = cli(*command).out
    assert re.search(r"paraphrase +quantity_lost +a quantity or formula is missing +2", text) and "failed on 2" in text


def test_a_run_that_keeps_nothing_fails_and_leaves_the_file_alone(cli, server):
    server.script = lambda asked: stories(1)[0].question.upper()
    file = write_problems(Path("stamps.jsonl"), stories(1))
    Path("v.csv").write_text("earlier")
    failed = cli("robustify", "--data", file, "--out", "v.csv", "--kind", "paraphrase", *server.flags, "--json")
    figures = json.loads(failed.out)
    assert (failed.code, figures["reasons"], figures["out"]) == (1, {"unchanged": 1}, None)
    assert "v.csv was not written" in failed.err and Path("v.csv").read_text() == "earlier"


def test_a_budget_saves_what_is_done_and_a_higher_one_finishes(cli, server):
    file = write_problems(Path("stamps.jsonl"), stories(3))
    command = ["robustify", "--data", file, "--out", "v.jsonl", "--kind", "rename,distract", *server.flags]
    Path("v.jsonl").write_text("earlier")
    assert cli(*command, "--max-calls", 0).code == 3 and Path("v.jsonl").read_text() == "earlier"
    stopped = cli(*command, "--max-calls", 4, "--concurrency", 1, "--json")
    figures = json.loads(stopped.out)
    assert (stopped.code, figures["partial"], figures["unfinished"], figures["out"]) == (3, True, 2, "v.partial.jsonl")
    assert (len(load_problems("v.partial.jsonl")), Path("v.jsonl").read_text()) == (4, "earlier")
    assert cli(*command, "--max-calls", 6, "--json").json["paid_calls"] == 2
    assert len(load_problems("v.jsonl")) == len(server.requests) == 6


def test_bad_input_is_refused_before_any_call(cli, server, lm):
    file = write_problems(Path("stamps.jsonl"), stories(2))
    for options, message in [
        ([], "--out variants.jsonl"),
        (["--out", "./stamps.jsonl"], "would be overwritten"),
        (["--out", "v.txt"], "which format"),
        (["--out", "v.csv", "--kind", "renam"], "Did you mean 'rename'"),
        (["--out", "v.csv", "--variants", 0], "from 1 to 100"),
    ]:
        refused = cli("robustify", "--data", file, *server.flags, *options)
        assert refused.code == 2 and message in refused.err
    for problems, options, message in [
        (load_problems(file), {"out": file}, "would be overwritten"),
        ([], {}, "no problems"),
        (stories(1), {"kinds": []}, "Choose from"),
        (["What is 1 + 1?"], {}, "no question"),
        ([{"question": "Why?"}], {}, "no answer and no reference"),
        ([{"question": "Why?", "steps": ["So."]}], {}, "labelled solutions"),
    ]:
        with pytest.raises(InputError, match=message):
            robustify(problems, **options)
    assert not server.requests and len(load_problems(file)) == 2


@pytest.mark.parametrize("suffix", ["csv", "tsv", "json", "jsonl", "parquet", "xlsx"])
def test_the_link_survives_every_format(lm, suffix):
    originals = [
        each.copy(question=f'=1+1, "so":\n{each.question}', answer="007", id=f"00{n}", template=n % 2, level=3)
        for n, each in enumerate(stories(3))
    ]
    originals[0].original_question = "@root?"
    made = robustify(originals, ["rename", "distract"], out=f"v.{suffix}")
    fields = ("question", "answer", "template", "level", *LINKS)
    read, kept = ([[each.get(n) for n in fields] for each in some] for some in (load_problems(made.out), made.problems))
    assert read == kept and len(read) == 6
    assert read[0][1:] == ["007", "0", "3", "rename", "openai/scripted", "000", originals[0].question, "@root?"]
    if suffix == "xlsx":
        rows = openpyxl.load_workbook(made.out).active
        assert {cell.data_type for row in rows for cell in row[:-1] if cell.value} == {"s"}
    if suffix == "csv":
        assert "\"'=1+1" in made.out.read_text()
        assert {row["variant_format"] for row in csv.DictReader(made.out.read_text().splitlines())} == {"1"}


def test_the_released_columns_are_read():
    """The fixture is what `robustify` wrote in 0.1.0."""
    first, second = load_problems(FIXTURES / "variants-v1.csv")
    assert [first.get(name) for name in LINKS[:3]] == ["rename", "openai/scripted", "row-0"]
    assert (second.answer, "template" in second) == ("13", False)
    assert scored([first, second]).clusters == ((2, 2),)
    Path("bad.csv").write_text("question,answer,variant_kind\nWhy?,1,rename\n")
    with pytest.raises(InputError, match=r"row 2.*no original_question"):
        load_problems("bad.csv")
    Path("new.csv").write_text("question,answer,variant_kind,variant_format\nWhy?,1,rename,2\n")
    with pytest.raises(InputError, match=r"format version 2.*Upgrade"):
        load_problems("new.csv")


def test_proofs_keep_their_reference(lm, server):
    rubric = {"solution": "#### Proof\nIt is $\\boxed{n(n+1)}$.", "guidelines": "(Partial) Factors it."}
    proof = dspy.Example(id="pb", question="Prove that $n^2 + n$ is even.", **rubric)
    for kind in ("rename", "numbers"):
        with pytest.raises(InputError, match="Choose paraphrase or distract"):
            robustify([proof], kind)
    server.script = lambda asked: "Show that $n^2+n$ is even." if "Reword" in asked.system else writer(asked)
    robustify([proof], out="v.csv")
    read = load_problems("v.csv")
    assert [each.question for each in read] == [
        "Show that $n^2+n$ is even.",
        f"His house has 3 doors. {proof.question}",
    ]
    assert all("answer" not in each and {name: each[name] for name in rubric} == rubric for each in read)
    assert not any("boxed" in asked.text or "Factors" in asked.text for asked in server.requests)


@pytest.mark.parametrize("seed", range(4))
def test_no_split_parts_a_problem_from_its_variants(seed):
    originals = stories(7)
    variants = [variant(each, turn=turn) for n, each in enumerate(originals) for turn in range(n % 4 + 1)]
    file = write_problems(Path("v.jsonl"), [*variants, *originals[:3], variant(variant(originals[0], "rename"))])
    divided = [load_splits(file, sizes, seed=seed) for sizes in ((40, 40, 60), (12, 2, 2), (1, 1, 1))]
    thirds = [load_problems(file, split, seed=seed) for split in ("train", "validation", "test")]
    assert sum(map(len, thirds)) == len(load_problems(file))
    for splits in (*divided, thirds, halves(load_problems(file))):
        numbers = [{each.answer for each in split} for split in splits]
        assert all(numbers) and sum(map(len, numbers)) == len(set().union(*numbers))
    with pytest.raises(InputError, match="variants of 2"):
        load_splits(file, (4, 4, 4), rows=range(3))


def test_tuning_on_a_problem_or_a_variant_is_noticed_on_the_other(lm, runs):
    originals = stories(3)
    variants = load_problems(write_problems(Path("v.jsonl"), [variant(variant(each), "rename") for each in originals]))
    for seen in (originals[0], variants[0]):
        tuned = CoT()
        tuned.provenance = {"tuned_on": " ".join(digests(seen))}
        runs_on = [
            evaluate(tuned, each).run_id for each in ([variant(each) for each in originals], variants, originals)
        ]
        assert [run.problems_tuned_on for run in compare(runs_on).runs] == [1, 1, 1]


def test_the_drop_is_paired_by_original_and_clustered():
    originals = stories(12)
    variants = [variant(each, turn=turn) for each in originals[:10] for turn in range(5)]
    lost = scored(variants, lambda each: int(each.answer) >= 7104, errors=["p9/paraphrase/0"])
    # The one original that is wrong has no variant, and one variant's original is not in the run.
    found = compare(scored([*originals[:8], *originals[9:]], lambda each: each.id != "p11"), lost)
    (drop,) = found.variant_drops
    assert (drop.overall.on_originals, drop.overall.drop, drop.unpaired, drop.left_out) == (1, 20 / 44, 5, 1)
    low, high = drop.overall.interval
    assert low < 0.1 and high > 0.7  # As 44 independent pairs it would be 0.28 to 0.59.
    assert [caution.kind for caution in found.cautions] == ["errors", "model_made", "unpaired"]

    templated = [each.copy(template=n % 2, source="generated") for n, each in enumerate(originals)]
    varied = scored([variant(each) for each in templated])
    assert len(varied.clusters) == compare(scored(templated), varied).variant_drops[0].overall.clusters == 2
    with pytest.raises(InputError, match="each pair met an error"):
        compare(scored(originals[:1], errors=["p0"]), scored(variants))


def test_proofs_are_compared_by_their_points():
    def graded(problems, points):
        records = (
            Record(each, "right" if n == 7 else "wrong", Usage(), points=n)
            for each, n in zip(problems, points, strict=True)
        )
        return Evaluation(list(records), False, grader=Grader("proof", "judge", "abc", gives_points=True))

    originals = stories(8)
    plain = graded(originals, [6, 6, 6, 6, 6, 6, 1, 7])
    (drop,) = compare(plain, graded(map(variant, originals), [1, 1, 1, 1, 1, 1, 6, 7])).variant_drops
    found = drop.overall
    assert (found.n, found.clusters, found.broken, found.fixed, found.drop) == (8, 8, 6, 1, 25 / 56)
    assert found.on_originals - found.on_variants == pytest.approx(found.drop) and found.interval[0] < 0.1
    (pair,) = compare(plain, graded(originals, [6, 6, 6, 6, 6, 1, 6, 7])).pairs
    assert (pair.fixed_ids, pair.broken_ids) == (["p6"], ["p5"])


@pytest.mark.mlflow
def test_the_command_grades_a_file_of_proof_variants(cli, server, lm):
    proofs = [dspy.Example(id=n, question=f"Prove that $n^{n} + n$ is even.", solution="Factor it.") for n in (2, 3)]
    robustify(proofs, "distract", out="v.jsonl")
    server.script = lambda asked: "Reason: It is whole.\nGrade: correct"
    run = cli("evaluate", "--program", "prover", "--data", "v.jsonl", *server.flags, "--json").json
    assert (run["n"], run["points"]) == (2, 14)
    text = cli("compare", run["run_id"], run["run_id"]).out
    assert re.search(r"Complete +Points +Score", text) and "Model-made" in text


def test_runs_that_had_different_graders_are_flagged():
    originals = stories(8)
    plain, varied = scored(originals), scored([variant(each) for each in originals])

    def caution(first, second, grader):
        found = compare(replace(first, grader=Grader("judge", "a", "111")), replace(second, grader=grader))
        return " ".join(each.text for each in found.cautions if each.kind == "grader_mismatch")

    assert not caution(plain, plain, Grader("judge", "a", "111"))
    assert re.search(r"run 1 .* by judge \(a\); run 2 .* by rules\.", caution(plain, plain, Grader()))
    assert "by judge (b)" in caution(plain, varied, Grader("judge", "b", "111"))
    assert "with prompts 222" in caution(plain, plain, Grader("judge", "a", "222"))
