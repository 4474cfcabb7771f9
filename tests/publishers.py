"""Invented rows in the layouts of the benchmarks' publishers."""

import csv
import json


def write(path, rows):
    """Rows as the file type that `path` names. CSV rows that are lists get no header."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        if path.suffix == ".jsonl":
            file.writelines(json.dumps(row) + "\n" for row in rows)
        elif path.suffix == ".json":
            json.dump(rows, file)
        elif isinstance(rows[0], dict):
            csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])
        else:
            csv.writer(file).writerows(rows)
    return path


def gsm8k(numbers):
    return [
        {"question": f"What is {n} + 1000?", "answer": f"So <<{n}+1000={n + 1000}>>{n + 1000}.\n#### {n + 1000}"}
        for n in numbers
    ]


def symbolic(templates, start=0):
    """Three instances of each template. As in the published files, `id` is only the template's place in this one."""
    return [
        {"id": place, "instance": instance, "original_id": template, "original_question": f"Original {template}?"} | row
        for place, template in enumerate(templates)
        for instance, row in enumerate(gsm8k(range(start + 10 * template, start + 10 * template + 3)))
    ]


def math(n, subject="Algebra", level="Level 1"):
    return {"problem": f"What is {n} + 1000?", "level": level, "type": subject, "solution": rf"$\boxed{{{n + 1000}}}$."}


def math500(numbers):
    return [
        {
            "problem": f"What is {n} + 1000?",
            "solution": "Add.",
            "answer": str(n + 1000),
            "subject": "Algebra" if n % 2 else "Number Theory",
            "level": n % 5 + 1,
            "unique_id": f"test/algebra/{n}.json",
        }
        for n in numbers
    ]


def gpqa(numbers):
    return [
        {
            "Pre-Revision Question": "An earlier wording.",
            "Question": f"Which moon of planet {n} is made of tin?\n",
            "Correct Answer": f"The tin\nmoon {n}\n",
            **{f"Incorrect Answer {k}": f"Moon {k}" for k in (1, 2, 3)},
            "Record ID": f"rec{n}",
            "High-level domain": "Physics",
        }
        for n in numbers
    ]


def proof(n):
    return {"Problem ID": f"PB-{n}", "Problem": f"Prove {n}.", "Solution": "So.", "Grading guidelines": "(Partial) 1."}


def grading(problem, n, response="A proof."):
    graded = {"Response": response, "Points": n % 8, "Reward": "Partial", "Problem Source": "Invented"}
    return {"Grading ID": f"GB-{problem}-{n}", **proof(problem), **graded}


def step(*rated, chosen=None, human=None):
    return {
        "completions": [{"text": text, "rating": rating, "flagged": None} for text, rating in rated] or None,
        "human_completion": human and {"text": human, "rating": None, "source": "human", "flagged": False},
        "chosen_completion": chosen,
    }


def prm800k(problem, steps, finish_reason="solution", generated=None):
    question = {"problem": problem, "ground_truth_answer": "4"}
    if generated:
        question |= {"pre_generated_steps": generated, "ground_truth_solution": "It is 4.", "ground_truth_answer": None}
    return {
        "labeler": "x",
        "generation": None,
        "question": question,
        "label": {"steps": steps, "finish_reason": finish_reason},
    }


def processbench(subset, problem, n, label):
    solution = {"steps": [f"Try {n}.", "Done."], "final_answer_correct": label == -1, "label": label}
    return {"id": f"{subset}-{n}", "generator": "a model", "problem": f"Problem {problem}?", **solution}
