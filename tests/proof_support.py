"""Graded proofs whose grade a scripted judge can read off, for the tests of judges."""

import json
import re

LABELS = {"incorrect": 0, "partial": 1, "almost": 6, "correct": 7}
_CYCLE = ("incorrect", "correct", "partial", "incorrect", "almost")


def graded(problems, each=5):
    """Of five proofs of a problem, two are incorrect."""
    return [
        {
            "problem": f"Prove claim {problem}.",
            "proof": f"Argument {problem}-{index} is of quality {_CYCLE[index % 5]}.",
            "points": LABELS[_CYCLE[index % 5]],
        }
        for problem in problems
        for index in range(each)
    ]


def quality(asked):
    return re.search(r"of quality (\w+)", asked.user)[1]


def grading(label):
    return f"Reason: The steps were checked.\nGrade: {label}"


def perfect(asked):
    return grading(quality(asked))


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path
