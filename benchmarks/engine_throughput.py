"""The embedded engine's rate at 16 requests at a time, against its own rate at one.

    uv run python benchmarks/engine_throughput.py [--lm local/smollm2-1.7b] [--problems 32]

The work is chain of thought on generated problems, with the ledger off. Each side gets questions that the engine has
not read, after a warm-up that loads the model and reads the shared exemplars. A rate is generated tokens over wall
time, so it includes reading each question. Run it on a quiet machine.
"""

import argparse
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import reflectune

CONCURRENCY = 16
PROBLEMS_ONE_AT_A_TIME = 4


def rate(program: "reflectune.CoT", questions: Sequence[str], concurrency: int) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(concurrency) as threads:
        tokens = sum(threads.map(lambda question: program(question=question).usage.completion_tokens, questions))
    seconds = time.perf_counter() - started
    print(f"{concurrency:>2} at a time: {tokens:,} tokens in {seconds:.0f} s, {tokens / seconds:.1f} tokens/s")
    return float(tokens / seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lm", default="local/smollm2-1.7b")
    parser.add_argument("--problems", type=int, default=2 * CONCURRENCY, help="how many to run 16 at a time")
    arguments = parser.parse_args()

    program = reflectune.CoT()
    program.set_lm(reflectune.LM(arguments.lm, cache=False))
    problems = reflectune.load_problems("generated", "train", limit=1 + PROBLEMS_ONE_AT_A_TIME + arguments.problems)
    warm_up, *questions = (problem.question for problem in problems)
    program(question=warm_up)

    alone = rate(program, questions[:PROBLEMS_ONE_AT_A_TIME], 1)
    batched = rate(program, questions[PROBLEMS_ONE_AT_A_TIME:], CONCURRENCY)
    print(f"Ratio: {batched / alone:.1f}x")


if __name__ == "__main__":
    main()
