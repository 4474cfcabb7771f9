"""How often the arithmetic check flags sound solutions, and how many flawed ones it catches.

    python benchmarks/arithmetic_check.py FOLDER

FOLDER holds gsm8k.json and math.json of ProcessBench (Zheng et al., 2024), itself or in processbench/.
"""

import hashlib
import json
import sys
import time
from pathlib import Path
from typing import NamedTuple

from reflectune.metrics.arithmetic import check_arithmetic


class Outcome(NamedTuple):
    first_error: int
    flagged: list[int]
    is_held_out: bool


def outcomes_of(path: Path) -> list[Outcome]:
    """The check was developed on the problems whose digest starts with an even byte."""
    return [
        Outcome(
            row["label"],
            [index for index, step in enumerate(row["steps"]) if check_arithmetic(step)],
            hashlib.sha256(row["problem"].encode()).digest()[0] % 2 == 1,
        )
        for row in json.loads(path.read_text(encoding="utf-8"))
    ]


def share(hits: list[bool]) -> str:
    return f"{sum(hits)} of {len(hits)} ({sum(hits) / max(len(hits), 1):.1%})"


def figures(outcomes: list[Outcome]) -> list[str]:
    flawed = [outcome for outcome in outcomes if outcome.first_error >= 0]
    return [
        share([bool(outcome.flagged) for outcome in outcomes if outcome.first_error < 0]),
        share([bool(outcome.flagged) for outcome in flawed]),
        share([outcome.flagged[:1] == [outcome.first_error] for outcome in flawed]),
    ]


def main(folder: Path) -> None:
    folder = folder / "processbench" if (folder / "processbench").is_dir() else folder
    started = time.process_time()
    files = {name: outcomes_of(folder / f"{name.lower()}.json") for name in ("GSM8K", "MATH")}
    seconds = time.process_time() - started
    print(
        "| File | Rows | Sound, flagged | Flawed, flagged | First flag at the first wrong step |\n|---|---|---|---|---|"
    )
    for name, outcomes in files.items():
        for part, sides in {"development": {False}, "held out": {True}, "all": {False, True}}.items():
            row = figures([outcome for outcome in outcomes if outcome.is_held_out in sides])
            print(f"| {name} | {part} | {' | '.join(row)} |")
    print(f"\n{seconds / sum(map(len, files.values())) * 1000:.1f} ms of processor time a solution")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
