"""What a source names: a file, a set on the hub, or one of the catalog's sets."""

import os
from functools import partial
from pathlib import Path

from ..runtime.errors import InputError, unknown_name
from .benchmarks.any_set import FORM, PREFIX, HubSet
from .benchmarks.benchmark import Benchmark
from .benchmarks.competitions import MATH
from .catalog import DATA_SETS, Generated, Subject, name_of
from .field_columns import Columns
from .origins import FileOrigin, GeneratedOrigin, HubOrigin, Origin, PublishedOrigin
from .typed_values import lone_input

Source = str | os.PathLike[str]


def set_named(source: Source) -> str | None:
    """The set's own name, or None for a file."""
    if not isinstance(source, str):
        return None
    if source in DATA_SETS or source.startswith(PREFIX):
        return source
    return None if os.path.isfile(source) else name_of(source)  # noqa: PTH113  It never raises.


def origin_of(source: Source, columns: Columns, seed: int, data_dir: Source | None) -> Origin:
    """Refuses the settings that do not apply to this kind of source."""
    name = set_named(source)
    entry = DATA_SETS.get(name or "")
    if entry is not None and columns.signature is not None and lone_input(columns.signature) != "question":
        raise InputError(
            f"The problems of {name} have one input, question, and this task takes "
            f"{', '.join(columns.signature.input_fields)}. Give --data a file with a column for each input."
        )
    if entry is not None and {columns.question, columns.answer, columns.template, columns.answer_is} != {None}:
        raise InputError(
            f"The columns of {name} are known. Leave out --question-column and --answer-column, as well as "
            "--question and --answer-is, which are for files and hf: sets."
        )
    if name is not None and columns.sheet is not None:
        raise InputError(f"--sheet chooses among a workbook's sheets, and {name} is no workbook. Leave it out.")
    if data_dir is not None and not isinstance(entry, Benchmark | Subject):
        raise InputError(f"--data-dir holds a named benchmark's files, and {source} is not one. Leave it out.")
    if name is None:
        return FileOrigin(existing_file(source), columns)
    if entry is None:
        hub_set = HubSet(name, columns)
        return HubOrigin(name, hub_set.read, hub_set.tables, seed)
    if isinstance(entry, Generated):
        return GeneratedOrigin(entry.level, seed)
    benchmark, whole = (MATH, "math") if isinstance(entry, Subject) else (entry, name)
    folder = None if data_dir is None else _existing_folder(data_dir)
    read = partial(benchmark.read, whole, seed=seed, folder=folder)
    return PublishedOrigin(name, read, benchmark.sizes, seed, benchmark.group)


def existing_file(source: Source) -> Path:
    path = Path(source).expanduser()
    if path.is_dir():
        raise InputError(
            f"{source} is a folder. To read a publisher's files from it, name the set: --data "
            f"{name_of(path.name) or 'NAME'} --data-dir {source} (see `reflectune list data`). Or name a file in it."
        )
    if path.exists():
        return path
    if variants := [name for name in DATA_SETS if name.partition(":")[0] == str(source).lower().partition(":")[0]]:
        raise unknown_name("data set", str(source), variants)
    if path.suffix or len(path.parts) > 1:
        raise InputError(
            f"The file {source} does not exist. Check the path; or name a set (see `reflectune list data`), or one on "
            f"the hub as {FORM}."
        )
    raise unknown_name("data set", str(source), [*DATA_SETS, FORM, "the path of a file"])


def _existing_folder(data_dir: Source) -> Path:
    folder = Path(data_dir).expanduser()
    if not folder.is_dir():
        fault = "is a file" if folder.exists() else "does not exist"
        raise InputError(f"--data-dir {data_dir} {fault}. Name the folder that holds the publisher's files.")
    return folder
