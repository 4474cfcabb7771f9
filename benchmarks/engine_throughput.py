"""The embedded engine's rate at 16 requests at a time, against its own rate at one.

    uv run python benchmarks/engine_throughput.py [--lm local/smollm2-1.7b]

A rate is generated tokens over wall time, with the ledger off and the model already loaded. There are two workloads:
chain of thought on questions that the engine has not read, which is what a compile does; and generation alone, from one
short prompt. Run it on a quiet machine.
"""

import argparse
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import reflectune

CONCURRENCY = 16
STORY_TOKENS = 64


def compare(workload: str, request: Callable[[int], int], alone: int, batched: int) -> None:
    """`request(i)` makes the i-th request, and returns how many tokens it generated."""
    request(0)
    rates = []
    for concurrency, indices in ((1, range(1, 1 + alone)), (CONCURRENCY, range(1 + alone, 1 + alone + batched))):
        started = time.perf_counter()
        with ThreadPoolExecutor(concurrency) as threads:
            tokens = sum(threads.map(request, indices))
        rates.append(tokens / (time.perf_counter() - started))
    print(f"{workload}: {rates[0]:.1f} tokens/s alone, {rates[1]:.1f} at {CONCURRENCY}; {rates[1] / rates[0]:.1f}x")


def gigaflops() -> float:
    """NumPy's single-precision rate. Without VNNI the engine has no faster arithmetic, and needs 2 per parameter."""
    matrix = np.ones((2048, 2048), dtype=np.float32)
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        np.matmul(matrix, matrix)
        seconds.append(time.perf_counter() - started)
    return 2 * len(matrix) ** 3 / min(seconds) / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--lm", default="local/smollm2-1.7b")
    lm = reflectune.LM(parser.parse_args().lm, cache=False)
    logging.getLogger("dspy.clients.lm").setLevel(logging.ERROR)  # Stories are meant to be cut off.
    program = reflectune.CoT()
    program.set_lm(lm)
    problems = reflectune.load_problems("generated", "train")

    def solve(index: int) -> int:
        return int(program(question=problems[index].question).usage.completion_tokens)

    def tell_a_story(index: int) -> int:
        own = lm.copy(max_tokens=STORY_TOKENS, temperature=0.7)
        own("Tell a long story.")
        return int(own.history[0]["usage"]["completion_tokens"])

    print(f"This machine: {gigaflops():.0f} GFLOPS in NumPy")
    compare("Chain of thought", solve, alone=4, batched=2 * CONCURRENCY)
    compare("Generation alone", tell_a_story, alone=2, batched=CONCURRENCY)


if __name__ == "__main__":
    main()
