"""The account that carries a command's spending across restarts, workers and machines, and the names that it has."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..option_text import parse_lm_options, split_values, without_secrets
from .accounts import Aliases, SpendingLimits
from .limits import AliasedBudget, Budget

# Changing one of these leaves it the same command.
INCIDENTAL = {
    *("max_calls", "max_total_tokens", "max_usd", "price", "storage", "dry_run"),
    *("concurrency", "as_json", "out", "experiment", "config", "workers", "worker_only", "keep"),
    *("host", "port", "max_queue", "max_request_bytes", "picture", "run_name", "tag", "register"),
}
INCIDENTAL_LM_OPTIONS = ("api_key", "api_key_env", "headers", "num_retries", "timeout")

_LARGEST_DIGESTED = 2**30
_PAIRS = {"lm_option", "program_option", "role_lm"}
_ADDRESSES = {"lm", "api_base", "lm_option", "role_lm", "layer_lm", "judge_lm", "teacher", "reference"}
_PATHS = {"data", "program", "file", "judge", "data_dir", "task", "study"}


class CommandLine(NamedTuple):
    """A command's name, and the value and the default of each of its options, by the parameter's name."""

    command: str
    values: Mapping[str, Any]
    defaults: Mapping[str, Any]


@contextmanager
def command_account(line: CommandLine, meaning: dict[str, Any]) -> Iterator[Budget]:
    """Hold the command's limits for a block. `meaning` is what its options mean, with each file as a `Path`.

    The account has two names: one from its files' content, for other machines, and one from their paths. It stays
    open unless the block runs to its end. A worker never ends it, nor opens the next.
    """
    limits = SpendingLimits(line.values["max_calls"], line.values["max_total_tokens"], line.values["max_usd"])
    name = _digest_name(line.command, meaning, _by_content)
    aliases = Aliases(_digest_name(line.command, meaning), released_names(line))
    is_worker = bool(line.values.get("worker_only"))
    with AliasedBudget(limits, name, aliases, joins_finished=is_worker) as budget:
        yield budget
        if not budget.stopped and not is_worker:
            budget.finish()


def released_names(line: CommandLine) -> list[str]:
    """The names that release 0.1.0 made from the options as spelt: this spelling's, then those with other paths."""
    choices = {}
    for name, value in line.values.items():
        if name == "lm_option":
            given = parse_lm_options(value).items()
            value = [f"{key}={each}" for key, each in given if not key.endswith(INCIDENTAL_LM_OPTIONS)]
        if name in INCIDENTAL or value in (None, [], ()) or str(value) == str(line.defaults[name]):
            continue
        texts = [str(each) for each in (value if isinstance(value, list | tuple) else [value])]
        if name in _ADDRESSES:
            texts = [without_secrets(text) for text in texts]
        spellings = [texts, *(_respelt(split_values(texts)) if name in _PATHS else ())]
        is_list = isinstance(value, list | tuple) and name not in _PAIRS
        choices[name] = [[re.sub(r'[\s\[\]"]', "", ",".join(each))] if is_list else sorted(each) for each in spellings]
    commands = (dict(zip(choices, chosen, strict=True)) for chosen in itertools.product(*choices.values()))
    return list(dict.fromkeys(_digest_name(line.command, options) for options in commands))


def _digest_name(command: str, options: dict[str, Any], spell: Callable[[Path], str] = str) -> str:
    """`spell` gives the text that stands for a file."""
    digest = hashlib.sha256(json.dumps(options, sort_keys=True, default=spell).encode()).hexdigest()
    return f"{command}-{digest[:24]}"


def _by_content(path: Path) -> str:
    """What is the same of a file on every machine. A folder or a model is too large to read, and goes by its name."""
    if path.is_dir() or path.suffix == ".gguf":
        return path.name
    if not path.is_file() or path.stat().st_size > _LARGEST_DIGESTED:
        return str(path)
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return str(path)  # Whatever reads it will say what is wrong.


def _respelt(texts: list[str]) -> list[list[str]]:
    """`texts` with its files named in each of the usual ways."""
    ways: list[Callable[[str], str]] = [
        os.path.relpath,
        lambda path: f"./{os.path.relpath(path)}",
        os.path.abspath,
        os.path.realpath,
        lambda path: os.path.relpath(os.path.realpath(path)),
        lambda path: f"~/{os.path.relpath(path, Path.home())}",
    ]
    paths = {text: os.path.expanduser(text) for text in texts}  # noqa: PTH111  It never raises.
    files = {text: path for text, path in paths.items() if os.path.exists(path)}  # noqa: PTH110  Nor does this.
    spellings = []
    for way in ways if files else ():
        with suppress(ValueError, RuntimeError):  # Another drive has no relative path, and a user may have no home.
            spellings.append([way(files[text]) if text in files else text for text in texts])
    return spellings
