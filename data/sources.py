"""Problems by a data set's name or a file's path."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path

from ..runtime import progress
from ..runtime.errors import InputError, require_count, unknown_name
from .generated import LEVELS, SPLIT_SIZE, generate
from .gsm8k import load_gsm8k
from .jsonl import read_jsonl
from .problems import SPLITS, Problem
from .splits import Splits, distinct, divide, shrink, thirds

Source = str | PathLike[str]


@dataclass(frozen=True)
class DataSet:
    description: str
    load: Callable[[str, int], list[Problem]]


DATA_SETS = {
    "generated": DataSet(f"Seeded word problems at three levels, {SPLIT_SIZE} a split; needs no network.", generate),
    **{
        f"generated:{level}": DataSet(f"Generated problems with {clauses}.", partial(generate, level=level))
        for level, clauses in zip(LEVELS, ("no extra clause", "one extra clause", "two extra clauses"), strict=True)
    },
    "gsm8k": DataSet("Grade-school problems from the Hugging Face hub (Cobbe et al., 2021; MIT licence).", load_gsm8k),
}


def load_problems(
    source: Source = "generated",
    split: str | None = None,
    *,
    rows: range | None = None,
    limit: int | None = None,
    seed: int = 0,
) -> list[Problem]:
    """Problems as `dspy.Example`s with `question`, `answer` and, where known, `solution`.

    Args:
        source: A data set's name, or the path of a JSON Lines file.
        split: "train", "validation" or "test". By default, a named set's test split and every row of a file.
            A file's splits are seeded thirds.
        rows: The 0-based positions to keep within the split.
        limit: The most problems to keep, from the start of `rows`.
        seed: Seeds generated problems and the division into splits.
    """
    if split is not None and split not in SPLITS:
        raise unknown_name("split", split, SPLITS)
    if limit is not None:
        require_count("The limit", limit, minimum=1)
    if is_named(source):
        problems = DATA_SETS[str(source)].load(split or "test", seed)
    else:
        problems = read_jsonl(_existing_file(source))
        if split is not None:
            problems = thirds(problems, seed)[SPLITS.index(split)]
    if rows and not 0 <= min(rows) <= max(rows) < len(problems):
        raise InputError(
            f"Rows {rows[0]}..{rows[-1]} are not all in {source}, which has {len(problems)} problems here. "
            f"Choose within 0..{len(problems) - 1}."
        )
    problems = (problems if rows is None else [problems[row] for row in rows])[:limit]
    if not problems:
        raise InputError(f"This part of {source} holds no problems. Choose another split or other rows.")
    for problem in problems:
        problem.source = Path(source).name
    return problems


def load_splits(
    source: Source, sizes: Sequence[int], *, rows: range | None = None, limit: int | None = None, seed: int = 0
) -> Splits:
    """Training, validation and test splits of at most `sizes`, and of at most `limit` problems in all."""
    if not is_named(source):
        problems = load_problems(source, rows=rows, limit=limit, seed=seed)
        if repeats := len(problems) - len(distinct(problems)):
            progress.notify(f"Left out {repeats} of the rows of {source}: each repeats an earlier row's question.")
        return divide(problems, sizes, seed)
    if rows is not None:
        raise InputError(f"{source} has its own splits, so rows cannot be chosen for a compile. Set the split sizes.")
    sizes = sizes if limit is None else shrink(sizes, limit)
    train, validation, test = (load_problems(source, split, seed=seed) for split in SPLITS)
    validation = distinct(validation, apart_from=test)
    train = distinct(train, apart_from=validation + test)
    return Splits(*(problems[:size] for problems, size in zip((train, validation, test), sizes, strict=True)))


def is_named(source: Source) -> bool:
    return isinstance(source, str) and source in DATA_SETS


def _existing_file(source: Source) -> Path:
    path = Path(source).expanduser()
    if path.exists():
        return path
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"The file {source} does not exist. Check the path, or name a set: {', '.join(DATA_SETS)}.")
    raise unknown_name("data set", str(source), [*DATA_SETS, "the path of a .jsonl file"])
