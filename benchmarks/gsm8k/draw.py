"""Adds the default model's attempts at GSM8K training rows to `attempts.csv`. Those that it has are not drawn again.

Usage: python benchmarks/gsm8k/draw.py train.jsonl ROWS WAY[:DRAW]..., where ROWS is A..B or "disputed".
"""

import sys
from functools import partial

import table

from reflectune import LM, load_problems
from reflectune.metrics.arithmetic.recalculation import recalculated
from reflectune.metrics.grader import grade_answer
from reflectune.metrics.signs import signs_of
from reflectune.modules.calling import SAMPLE_TEMPERATURE, Draw
from reflectune.runtime.threads import map_concurrently

_CONCURRENCY = 24


def main(file: str, rows: str, *wanted: str) -> None:
    import dspy
    from ways import GREEDY, ways

    dspy.configure(lm=LM())
    train = load_problems(file)

    def attempt(way: str, name: str, row: int) -> table.Line:
        question, gold = train[row].question, train[row].answer
        temperature = float(name.partition("@")[2] or SAMPLE_TEMPERATURE)
        draw = GREEDY if name == "greedy" else Draw(temperature, f"lab-{name}", GREEDY.local_max_tokens)
        made = ways(train)[way](question, draw)
        solution, answer = ("", made.answer) if made.outcome else recalculated(question, made.solution, made.answer)
        return table.Line(
            row=row,
            way=way,
            draw=name,
            answer=made.answer,
            right=grade_answer(gold, made.answer, question).correct,
            recalculated=answer,
            recalculated_right=grade_answer(gold, answer, question).correct,
            signs=" ".join(sorted(signs_of(question if solution else "", solution, answer))),
            calls=made.usage.calls,
            completion_tokens=made.usage.completion_tokens,
        )

    first, _, last = rows.partition("..")
    chosen = table.disputed(table.read()) if rows == "disputed" else range(int(first), int(last) + 1)
    for way, _, name in (each.partition(":") for each in wanted):
        missing = sorted(set(chosen) - set(table.read()[way, name or "greedy"]))
        table.append(map_concurrently(partial(attempt, way, name or "greedy"), missing, _CONCURRENCY))


if __name__ == "__main__":
    main(*sys.argv[1:])
