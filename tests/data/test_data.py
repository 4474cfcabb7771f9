import json
import re
from collections import Counter

import pytest
from support import sums, write_problems
from table_files import complaint_about

from reflectune import InputError, grade, load_problems
from reflectune.signatures import exemplars

SPLITS = ("train", "validation", "test")


def questions(problems):
    return [problem.question for problem in problems]


def test_no_template_is_in_two_splits_whatever_the_seeds():
    templates = [
        {p.template for seed in (0, 1) for p in load_problems("generated", split, seed=seed)} for split in SPLITS
    ]
    assert sum(map(len, templates)) == len(set().union(*templates)) >= 40


def test_generated_problems_are_seeded_distinct_and_solved():
    problems = load_problems("generated", seed=3)
    assert problems == load_problems("generated", seed=3)
    assert questions(problems) != questions(load_problems("generated", seed=4))
    assert len(set(questions(problems))) == len(problems) == 324
    assert all(re.findall(r"= (\d+)", problem.solution)[-1] == problem.answer for problem in problems)
    assert problems[0].inputs().keys() == ["question"]


def test_the_first_few_generated_problems_are_varied():
    first = load_problems("generated", limit=12)
    assert Counter(problem.level for problem in first) == {"main": 4, "p1": 4, "p2": 4}
    assert len({problem.template for problem in first}) == 12
    assert {problem.level for problem in load_problems("generated:p2")} == {"p2"}


@pytest.mark.parametrize("exemplar", [*exemplars.SOLVE, *exemplars.REFLECT_AND_ANSWER])
def test_the_built_in_exemplars_add_up(exemplar):
    equations = re.findall(r"(\d[\d +*/-]*) = (\d+)", exemplar["solution"])
    assert all(eval(left) == int(right) for left, right in equations)
    assert equations[-1][1] == exemplar["answer"]


ROWS = [{"question": "Café costs €2.\u2028Two?", "answer": "4"}, {"question": "Half?", "answer": r"\frac{1}{2}"}]
CLEAN = "\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        ("\n" + CLEAN.replace("\n", "\r\n \r\n") + "\r\n").encode(),
        CLEAN.replace('"question"', '"Problem"').replace('"answer"', '"Final Answer"').encode(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, content):
    (tmp_path / "p.jsonl").write_bytes(content)
    assert [{"question": p.question, "answer": p.answer} for p in load_problems("p.jsonl")] == ROWS


@pytest.mark.parametrize(
    ("fields", "answer", "solution"),
    [
        ('"answer": 0', "0", None),
        ('"answer": 0.10', "0.10", None),
        ('"answer": "007"', "007", None),
        (r'"answer": "2 * 3 = <<2*3=6>>6\n#### 1,006"', "1,006", "2 * 3 = 6"),
        (r'"solution": "So \\boxed{\\frac{1}{2}}."', r"\frac{1}{2}", r"So \boxed{\frac{1}{2}}."),
    ],
)
def test_answers_stay_as_written_and_apart_from_solutions(tmp_path, fields, answer, solution):
    (tmp_path / "p.jsonl").write_text(f'{{"question": "q", {fields}}}')
    [problem] = load_problems("p.jsonl")
    assert (problem.answer, problem.get("solution")) == (answer, solution)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"question,answer", "not valid JSON"),
        (b"[1]", "not a JSON object"),
        (b'{"text": "q", "answer": "1"}', "no question .keys: text, answer"),
        (b'{"question": "q", "answer": " "}', "no answer"),
        (b'{"question": "q", "answer": {"a": 1}}', "text or a number"),
        (rb'{"question": "q", "answer": "\frac{1}{2}"}', "backslash"),
        (rb'{"question": "\ud800", "answer": "1"}', "surrogate"),
        ('{"question": "сколько", "answer": "1"}'.encode("cp1251"), "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named(tmp_path, capsys, line, cause):
    (tmp_path / "p.jsonl").write_bytes(b'{"question": "q", "answer": "1"}\n\n' + line)
    assert re.search(f"line 3: .*{cause}", complaint_about("p.jsonl", capsys))


def test_rows_then_limit(tmp_path):
    path = write_problems(tmp_path / "p.jsonl", sums(0, 10))
    assert questions(load_problems(path, rows=range(4, 9), limit=2)) == questions(sums(4, 6))
    with pytest.raises(InputError, match=r"0\.\.9"):
        load_problems(path, rows=range(4, 11))


def test_the_publishers_gsm8k_file_reads_whole(shared_data):
    problems = load_problems(shared_data / "gsm8k" / "test.jsonl")
    assert len(problems) == 1319
    assert all(grade(problem.answer, problem.answer.replace(",", "")).correct for problem in problems)
    assert not any("####" in problem.solution or "<<" in problem.solution for problem in problems)
