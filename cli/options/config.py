"""`--config FILE.toml`: a command's options, read from a file."""

import json
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import typer

from ...runtime.errors import InputError, unknown_name

_PAIRS = ("lm-option", "program-option", "role-lm", "vary", "input", "tag")


def apply_config(context: typer.Context, path: Path | None) -> Path | None:
    """Make the file's values the command's defaults. Its keys are the flags' names without the leading dashes."""
    if path is None:
        return None
    params = context.command.params
    names = {flag[2:]: each for each in params for flag in (*each.opts, *each.secondary_opts) if flag.startswith("--")}
    del names["config"]
    defaults = {}
    for key, value in _read(path).items():
        flag = key.replace("_", "-")
        if flag not in names:
            raise unknown_name(f"option in {path}:", key, names)
        if flag == "price":
            value = _as_prices(value)
        elif flag in _PAIRS and isinstance(value, dict):
            value = list(_as_pairs(value, nests_any=flag == "vary"))
        elif flag in _PAIRS and isinstance(value, str):
            value = [value]
        elif f"--{flag}" in names[flag].secondary_opts:
            if not isinstance(value, bool):
                raise InputError(f"In {path}, {key} must be true or false; got {value!r}.")
            value = str(not value)
        elif flag not in _PAIRS and names[flag].multiple:
            if not (items := value if isinstance(value, list) else [value]):
                raise InputError(f"In {path}, {key} is an empty list. Give it a value, or leave it out.")
            value = [json.dumps([each], default=str) if isinstance(each, list | dict) else str(each) for each in items]
        elif flag not in _PAIRS:
            value = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        defaults[str(names[flag].name)] = value
    context.default_map = defaults
    return path


def _as_pairs(table: dict[str, Any], nests_any: bool = False) -> Iterator[str]:
    for name, value in table.items():
        if isinstance(value, dict) and (nests_any or name == "gate"):
            yield from (f"{name}.{pair}" for pair in _as_pairs(value))
        else:
            yield f"{name}={value if isinstance(value, str) else json.dumps(value, default=str)}"


def _as_prices(value: Any) -> list[str]:
    """One price, a list of prices, or a table of them by model. A price is text or a list of numbers."""

    def text(price: Any) -> str:
        return ",".join(map(str, price)) if isinstance(price, list) else str(price)

    if isinstance(value, dict):
        return [f"{model}={text(price)}" for model, price in value.items()]
    return value if isinstance(value, list) and all(isinstance(each, str) for each in value) else [text(value)]


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path given to --config.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}. Correct it.") from None
