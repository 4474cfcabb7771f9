"""Records the samples that `reflectune tour` replays. The ledger keeps each reply, so a stopped run goes on.

Usage: python benchmarks/record_tour.py

A row has the replies of `SelfConsistency` on the default model: the greedy attempt, and then its samples. The problems
are two from every template of `generated:p1`, the level at which this model is right about half of the time.
"""

import json

from reflectune import LM, SelfConsistency, load_problems  # isort: skip  It turns off DSPy's telemetry.

import dspy

from reflectune.data.problems import SPLITS
from reflectune.data.templates import TEMPLATES
from reflectune.modules.shipped import RECORDING
from reflectune.runtime.budget.usage import collect_responses
from reflectune.runtime.threads import map_concurrently

DEPTH, OF_EACH_TEMPLATE, CONCURRENCY = 4, 2, 27


def recorded(problem: dspy.Example) -> str:
    with collect_responses() as responses:
        SelfConsistency(DEPTH)(question=problem.question)
    row = {name: problem[name] for name in ("id", "template", "question", "answer")}
    row["responses"] = [response.text for response in responses]
    row["completion_tokens"] = [response.usage.output_tokens for response in responses]
    print(problem.id, flush=True)
    return json.dumps(row) + "\n"


def main() -> None:
    dspy.configure(lm=LM())
    limit = OF_EACH_TEMPLATE * len(TEMPLATES) // len(SPLITS)
    problems = [problem for split in SPLITS for problem in load_problems("generated:p1", split, limit=limit)]
    RECORDING.write_text("".join(map_concurrently(recorded, problems, CONCURRENCY)), encoding="utf-8")


if __name__ == "__main__":
    main()
