import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reflectune import grade
from reflectune.metrics import equivalence
from reflectune.runtime.extraction import extract_answer


@pytest.mark.parametrize(
    ("gold", "response"),
    [
        ("72", "She sold 48 + 24 = 72 clips."),
        ("48 + 24 = 72\n#### 72", "72"),
        (72, "The answer is 72."),
        ("1000", "**Final answer:** $1,000.00"),
        ("18", r"\boxed{\$18}"),
        ("-5", "It falls to \u22125 degrees."),
        ("4", "There are 7-3 = 4"),
        ("14", "Answer: 14 bowls for 3 tables"),
        ("14", r"\boxed{14 bowls}"),
        ("12", "Answer: 3 * 4 = 12"),
        ("6", "Pens cost $5 and pads cost $6."),
        ("3", r"\boxed{2} no wait, \boxed{3}"),
        ("9", "The answer is 9. This answer is consistent with the question."),
        ("9", "#### Step 1\nAdd 4 and 5 to get 9."),
        ("9", "### Final Answer\n\n9"),
        ("5000000", "The answer is 5 million."),
        ("100000", "1e5"),
        ("2.5", "2 1/2"),
        ("12.5", r"\boxed{12.5\%}"),
        ("0.5", "50%"),
        ("1/3", "0.333333"),
        ("025", "25"),
        ("0.5", r"So it is $\frac{1}{2}$."),
        (r"2\sqrt{3}", r"\boxed{\sqrt{12}}"),
        (r"2\sqrt{3}", "Answer: 2*sqrt(3)"),
        (r"2\sqrt{3}", r"Answer: 2\sqrt{3} square units"),
        ("18 apples", "Answer: `18`"),
        ("x^2+1", "Answer: 1 + x**2"),
        ("(1,2)", r"The answer is \[ (1, 2) \]"),
        (r"\text{Evelyn}", "The answer is Evelyn."),
        ("4", "<think>The answer is 3.</think>It is 4."),
    ],
)
def test_right_answers(gold, response):
    verdict = grade(gold, response)
    assert (verdict.correct, verdict.status, bool(verdict)) == (True, "right", True)


@pytest.mark.parametrize(
    ("gold", "response"),
    [
        (r"2\sqrt{3}", "2"),
        (r"3\pi", "3"),
        ("10^{3}", "10"),
        ("0.0000001", "0.0000002"),
        ("1/3", "0.33"),
        ("5", "-5"),
        ("5", "The answer is 5 or 6."),
        ("2", "Answer: x = 1 or x = 2"),
        ("2", "Answer: 2abc"),
        ("(1,2)", "(2,1)"),
        ("listen", "silent"),
        ("12345678901234567890", "12345678901234567891"),
    ],
)
def test_wrong_answers(gold, response):
    verdict = grade(gold, response)
    assert (verdict.correct, verdict.status, bool(verdict)) == (False, "wrong", False)


def test_other_outcomes_are_told_apart_from_wrong():
    assert {grade("4", reply).status for reply in ("I do not know.", "", "Answer:")} == {"no_answer"}
    assert grade("4", "What is 8 - 4?", question="What is 8 - 4?").status == "no_answer"
    assert grade("4", "so far 2 + 2 = 4", cut_off=True).status == "cut_off"
    for gold in ("", "Ann has 3 and buys 4, so she has 7.", "3 hours 30 minutes"):
        assert grade(gold, "3").status == "unreadable_gold"
    assert grade(r"\frac{1}{", "4").status == "unreadable_gold"


def test_a_tower_of_powers_times_out_alone_and_its_worker_is_killed(monkeypatch):
    assert grade("x+1", "1+x").correct
    workers = {child for child in psutil.Process().children() if "symbolic_worker" in " ".join(child.cmdline())}
    monkeypatch.setattr(equivalence, "TIME_LIMIT_SECONDS", 2.0)
    assert grade("7", r"\boxed{9^{9^{9^{9}}}}").status == "timed_out"
    assert sum(not worker.is_running() for worker in workers) == 1
    monkeypatch.undo()
    assert grade("x+2", "2+x").correct


def test_many_threads_get_their_own_verdicts():
    with ThreadPoolExecutor(8) as threads:
        verdicts = threads.map(lambda n: grade(rf"\frac{{{n}}}{{2}}", str((n - n % 2) / 2)), range(40))
    assert [verdict.correct for verdict in verdicts] == [n % 2 == 0 for n in range(40)]


def test_a_script_with_no_main_guard_runs_once(tmp_path):
    script = tmp_path / "unguarded.py"
    script.write_text("import reflectune\nprint(reflectune.grade('x+x', '2x').status)\n")
    assert subprocess.run([sys.executable, script], capture_output=True, text=True).stdout.split() == ["right"]


def test_a_reply_is_never_run_as_code(tmp_path):
    marker = tmp_path / "ran"
    assert not grade("1", rf"\boxed{{__import__('pathlib').Path('{marker.as_posix()}').touch() or 1}}").correct
    assert not marker.exists()


FRAGMENTS = [r"\boxed{", "}", "$", "####", "Answer:", " answer is ", "**", "\n", "1", ",", ".", "-", "/", "=", " or "]


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=30).map("".join), st.integers())
def test_a_closing_box_decides_whatever_came_before(noise, number):
    assert extract_answer(f"{noise}\nSo \\boxed{{{number}}}") == str(number)


def test_agrees_with_gsm8ks_own_labels(shared_data):
    rows = map(json.loads, (shared_data / "gsm8k" / "example_model_solutions.jsonl").read_text("utf-8").splitlines())
    pairs = [(row["ground_truth"].rpartition("A:")[2], row["175b_verification"]) for row in rows]
    agreed = sum(grade(gold, model["solution"]).correct == model["is_correct"] for gold, model in pairs)
    assert agreed / len(pairs) > 0.99
