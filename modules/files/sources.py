"""Where a program's JSON is read from: a file, the package, or a model registry."""

import re
from collections.abc import Callable
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

from ...runtime.errors import InputError
from .. import shipped

REGISTRY_PREFIX = "models:/"


class ProgramText(NamedTuple):
    """`name` is safe to show to others: a file's name has no folder, and an alias has become its version."""

    content: bytes
    name: str


# What reads each prefix. The registry is MLflow's, which is above this layer, so the package's root adds its reader.
READERS: dict[str, Callable[[str], ProgramText]] = {}


def is_registered(source: str | PathLike[str]) -> bool:
    return fspath(source).startswith(REGISTRY_PREFIX)


def name_of(source: str) -> str:
    """What a saved program is called in a sentence."""
    return source if is_registered(source) else Path(source).name


def short_name(source: str) -> str:
    """A file's stem, or a registered model's name without its alias or version."""
    return re.split("[@/]", source.removeprefix(REGISTRY_PREFIX))[0] if is_registered(source) else Path(source).stem


def read_program(source: str | PathLike[str]) -> ProgramText:
    if is_registered(source):
        return READERS[REGISTRY_PREFIX](fspath(source))
    if source == shipped.NAME:
        return ProgramText(shipped.FILE.read_bytes(), shipped.NAME)
    path = Path(source)
    try:
        return ProgramText(path.read_bytes(), path.name)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. `reflectune compile` writes a program file.") from None
