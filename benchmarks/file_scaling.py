"""How the time and memory of reading and writing a table grow with the file, in each format.

    python benchmarks/file_scaling.py [--rows 5000]

Each figure is a ratio within one run: ten times the rows against the usual number, and Reflectune's reader against a
plain one that checks nothing. Time is the least processor time of several tries. Memory is the peak of Python's own
allocations, plus that of Arrow's.
"""

import argparse
import csv
import gc
import json
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

from reflectune import load_problems
from reflectune.cli.output import print_table
from reflectune.data.files import read_problems
from reflectune.data.tables.table import Row, Table
from reflectune.data.tables.writing import write_table

GROWTH = 10
TRIES = 3


def read_csv(path: Path, delimiter: str) -> object:
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


PLAIN_READERS: dict[str, Callable[[Path], object]] = {
    "csv": partial(read_csv, delimiter=","),
    "tsv": partial(read_csv, delimiter="\t"),
    "json": lambda path: json.loads(path.read_bytes()),
    "jsonl": lambda path: [json.loads(line) for line in path.read_bytes().splitlines()],
    "parquet": lambda path: pq.read_table(path, use_threads=False).to_pylist(),
    "xlsx": lambda path: list(openpyxl.load_workbook(path, read_only=True).active.values),
}


def table_of(count: int) -> Table:
    problems = load_problems("generated")
    rows = []
    for index in range(count):
        problem = problems[index % len(problems)]
        # No two rows share a text, which Parquet would store only once.
        cells = {name: f"({index}) {problem[name]}" for name in ("question", "solution")}
        rows.append(Row("", {**cells, "answer": problem.answer}))
    return Table("", "typed", list(rows[0].cells), rows)


def seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(TRIES):
        gc.collect()
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def peak_bytes(work: Callable[[], object]) -> int:
    usual = pa.default_memory_pool()
    counted = pa.proxy_memory_pool(usual)
    pa.set_memory_pool(counted)
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pa.set_memory_pool(usual)
    gc.collect()  # Arrow's buffers must not outlive the pool that they came from.
    return int(peak + counted.max_memory())


def measure(table: Table, path: Path) -> dict[str, float]:
    writing = seconds(partial(write_table, table, path))
    read = partial(read_problems, path)
    assert len(read()) == len(table.rows)
    return {
        "File": path.stat().st_size,
        "Read time": seconds(read),
        "Read memory": peak_bytes(read),
        "Write time": writing,
        "Plain reader's time": seconds(partial(PLAIN_READERS[path.suffix[1:]], path)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=5000, help="the usual number of rows")
    count = parser.parse_args().rows
    tables = table_of(count), table_of(GROWTH * count)
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for suffix in PLAIN_READERS:
            usual, large = (measure(table, Path(folder, f"rows.{suffix}")) for table in tables)
            growth = [f"{large[name] / usual[name]:.1f}x" for name in usual]
            against_plain = large["Read time"] / large["Plain reader's time"]
            lines.append([suffix, *growth, f"{against_plain:.1f}x", f"{large['Read time']:.1f} s"])
    print(f"Growth from {count:,} rows to {GROWTH * count:,}; the last two columns are for the larger file.")
    print_table(["Format", *usual, "Read / plain", "Read"], lines)


if __name__ == "__main__":
    main()
