"""The commands on a user's own signature, module, checker and metric."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from reflectune.runtime.user_code import reference_in

SIGNATURE = "--signature 'context, question -> answer: int'"
ROWS = "context,question,answer,weight\n" + "".join(f"Sums,What is {n} + 1000?,{n + 1000},0.25\n" for n in range(6))
CODE = """
import dspy, pydantic, reflectune
from own_neighbour import number_in

open("loads.txt", "a").write("x")

def fits(args, pred):
    is_right = int(pred.answer) == number_in(args["question"]) + 1000
    return dspy.Prediction(score=1 if is_right else 0.5, feedback="Add 1000.")

def is_large(question, attempts):
    return int(attempts[-1].answer) > 1000

def weighed(example, pred):
    return float(example.weight) * (pred.answer == example.answer)

class Notes(pydantic.BaseModel):
    topic: str

class Typed(dspy.Signature):
    notes: Notes = dspy.InputField()
    question: str = dspy.InputField()
    answer: int = dspy.OutputField()

class Again(reflectune.CustomStrategy):
    def retry(self, question, attempts, ask):
        return ask("solver", temperature=1)

class Two(dspy.Module):
    def __init__(self):
        self.add = reflectune.Resample(depth=1, signature="context, question -> answer: int")

    def forward(self, context, question):
        return self.add(context=context, question=question)

strict = reflectune.Reward(fits, threshold=0.9)
plain = dspy.Predict("context, question -> answer: int")
program = reflectune.Resample(depth=1, signature="context, question -> answer: int", gate=strict)
"""
SMALL = "--train-size 2 --val-size 2 --test-size 2 --trials 2 --depth 1"


def odd_ones_need_a_sample(asked):
    answer = asked.gold if asked.temperature or asked.number % 2 == 0 else 1
    return f"<answer>{answer}</answer>" if "<answer>" in asked.text else f"Adding.\nAnswer: {answer}"


@pytest.fixture
def run(cli, server, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    server.script = odd_ones_need_a_sample
    Path("own_task.py").write_text(CODE)
    Path("own_neighbour.py").write_text("def number_in(text):\n    return int(text.split()[2])\n")
    Path("rows.csv").write_text(ROWS)
    Path("questions.csv").write_text("question\n" + "".join(f"What is {n} + 1000?\n" for n in range(6)))
    yield lambda words: cli(*shlex.split(words), "--lm", "openai/scripted", "--api-base", server.url)
    for name in ("own_task", "own_neighbour"):
        sys.modules.pop(name, None)


def test_a_windows_path_keeps_its_drive():
    assert reference_in(r"C:\work\my task.py:fits") == (Path(r"C:\work\my task.py"), "fits")
    assert reference_in(r"C:\work\program.json") is None


def test_a_file_runs_once_and_its_metric_reads_the_other_columns(run):
    flags = "--program resample --gate own_task.py:fits --metric ./own_task.py:weighed"
    assert run(f"evaluate {SIGNATURE} {flags} --data rows.csv --json").json["accuracy"] == 0.25
    assert Path("loads.txt").read_text() == "x"


@pytest.mark.parametrize(
    ("flags", "accuracy"),
    [
        ("--program own_task.py:plain", 0.5),
        ("--program own_task.py:Two --depth 0", 0.5),
        ("--program resample --gate own_task.py:is_large", 1),
        ("--program own_task.py:program", 1),
        ("--program own_task.py:program --program-option gate.threshold=0.5", 0.5),
        ("--program resample --module own_task.py:plain --gate own_task.py:strict", 1),
        (f"--program own_task.py:Again {SIGNATURE} --gate own_task.py:fits", 1),
    ],
)
def test_evaluate_takes_each_kind_of_program(run, flags, accuracy):
    assert run(f"evaluate {flags} --data rows.csv --json").json["accuracy"] == accuracy


@pytest.mark.parametrize(
    "flags",
    [
        f"--program resample {SIGNATURE} --data rows.csv",
        "--program resample --gate own_task.py:fits --data questions.csv",
        "--program resample --module own_task.py:plain --data rows.csv",
        "--program own_task.py:program --data rows.csv",
        f"--program own_task.py:Again {SIGNATURE} --data rows.csv",
        "--program own_task.py:Two --data rows.csv",
    ],
)
def test_the_command_that_compile_suggests_works(run, flags):
    compiled = run(f"compile {flags} {SMALL}")
    assert compiled.code == 0, compiled.err
    command = compiled.out.splitlines()[-1].partition("Try: reflectune ")[2]
    assert run(command.replace('"QUESTION"', "'What is 8 + 1000?'")).out.endswith("Answer: 1008\n")


def test_a_saved_program_names_the_flag_that_it_lacks(run):
    assert run("sweep --program own_task.py:program --data rows.csv --depth 1 --out best.json").code == 0
    solve = "solve --program best.json --input context=c --input 'question=What is 7 + 1000?' --json"
    assert "needs its checker, fits, and a program file holds no code. Add --gate FILE.py:NAME" in run(solve).err
    assert run(f"{solve} --gate own_task.py:fits").json["outputs"] == {"answer": 1007}
    assert run(f"{solve} --gate none --depth 0").json["outputs"] == {"answer": 1}


def test_a_sweep_holds_a_checker_against_another_gate(run):
    swept = run("sweep --program resample --gate own_task.py:fits,none --data questions.csv --depth 1 --json").json
    assert swept["grader"] == "checker"
    assert '"gate": "reward"' in json.dumps(swept)


def test_solve_reads_and_writes_typed_values(run, server):
    typed = "solve --program cot --signature own_task.py:Typed"
    shown = run(f"""{typed} --input 'notes={{"topic": "sums"}}' --input 'question=What is 2 + 1000?'""")
    assert shown.out == "Adding.\n\nAnswer: 1002\n"
    Path("in.csv").write_text('Notes,Question\n"{""topic"": ""sums""}",What is 4 + 1000?\n')
    assert run(f"{typed} --data in.csv --out out.jsonl --json").json["rows"][0]["answer"] == 1004
    assert json.loads(Path("out.jsonl").read_text())["answer"] == 1004
    server.script = lambda asked: "Answer: many"
    assert "Answer must be a whole number" in run("solve --program cot --signature 'text -> answer: int' hello").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (f"solve {SIGNATURE} hello", "--input context=VALUE --input question=VALUE"),
        (f"solve {SIGNATURE} --input question=q", "context is missing"),
        ("solve --signature 'n: int -> answer' many", "The input n does not fit its type"),
        ("solve q --gate own_task.py:fit", "Did you mean 'fits'?"),
        ("solve q --gate own_task.py", "as in own_task.py:NAME"),
        ("solve q --gate gone.py:fits", "Check the path given to --gate"),
        (
            "solve q --gate broken.py:fits",
            "Loading broken.py raised ZeroDivisionError: division by zero (broken.py, line 2)",
        ),
        ("solve q --gate own_task.py:fits --gate-samples 2", "has no setting 'samples'"),
        ("solve q --program own_task.py:plain", "or a module that holds one"),
        (f"solve q --program own_task.py:program {SIGNATURE}", "--signature cannot change it"),
        (f"evaluate {SIGNATURE}", "have one input, question"),
        ("evaluate --data questions.csv", "has no answer column"),
        ("evaluate --metric own_task.py:weighed --grader judge", "--metric does the grading"),
        ("compile --data questions.csv --gate own_task.py:fits --out own_task.py", "one of this command's inputs"),
    ],
)
def test_bad_input_is_refused_before_any_call(run, server, words, message):
    Path("broken.py").write_text("\n1 / 0\n")
    refused = run(words)
    assert (refused.code, server.requests) == (2, [])
    assert message in refused.err


def test_an_account_follows_the_content_of_the_users_file(run, server):
    Path("copy.py").write_text(CODE)
    Path("other.py").write_text(f"{CODE}\n# Another checker.\n")
    for name, calls in [("own_task.py", 1), ("copy.py", 1), ("other.py", 2)]:
        assert run(f"evaluate --data questions.csv --gate {name}:fits --max-calls 1").code == 3
        assert len(server.requests) == calls
