"""How often the cascade would ask its judge about IMO-AnswerBench. No model is called.

Usage: python benchmarks/cascade.py FOLDER, where the folder holds answerbench_v2.csv.
"""

import sys

from reflectune import AnswerAutoGrader, load_problems
from reflectune.metrics.judges.answers import as_case


def main(folder: str) -> None:
    problems = load_problems("imo-answerbench", data_dir=folder)
    cascade = AnswerAutoGrader().metric(cascade=True)
    replies = {
        "the gold answer itself": [f"Answer: {' '.join(each.answer.split())}" for each in problems],
        "a wrong number": ["Answer: 77771"] * len(problems),
    }
    for name, texts in replies.items():
        cases = (as_case(each.answer, text, each.question) for each, text in zip(problems, texts, strict=True))
        deferred = sum(cascade.settled(*case) is None for case in cases)
        print(f"Replying with {name}: {deferred} of {len(problems)} go to the judge.")


if __name__ == "__main__":
    main(sys.argv[1])
