"""The public surface: exported names with their arguments, and commands with their flags.

`surface.txt` lists it, and nothing released leaves that list. To add what is new: python tests/test_surface.py
"""

import importlib
import inspect
from pathlib import Path

import typer

import reflectune
from reflectune.cli.app import app

LIST = Path(__file__).with_name("surface.txt")


def arguments(value):
    if not callable(value) or (isinstance(value, type) and issubclass(value, BaseException)):
        return set()
    # DSPy's metaclass hides a module's own signature.
    names = inspect.signature(value.__init__ if isinstance(value, type) else value).parameters
    return {name for name, each in names.items() if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)} - {"self"}


def offered():
    surface = {f"reflectune.{name}": arguments(getattr(reflectune, name)) for name in reflectune.__all__}
    for path in Path(reflectune.__file__).parent.glob("*/__init__.py"):
        package = importlib.import_module(f"reflectune.{path.parent.name}")
        for name in getattr(package, "__all__", ()):
            value = getattr(package, name)
            surface[f"{package.__name__}.{name}"] = set() if name in reflectune.__all__ else arguments(value)
    root = typer.main.get_command(app)
    for name, command in {"": root, **root.commands}.items():
        flags = {flag for param in command.params for flag in (*param.opts, *param.secondary_opts)}
        surface[f"reflectune {name}".strip()] = flags
    return surface


def listed():
    lines = (line.partition(":") for line in LIST.read_text(encoding="utf-8").splitlines())
    return {name: set(words.split()) for name, _, words in lines}


def lacking(surface, wanted):
    return {
        name: words - surface.get(name, set())
        for name, words in wanted.items()
        if name not in surface or words - surface[name]
    }


def test_nothing_public_is_removed():
    assert lacking(offered(), listed()) == {}


def test_everything_public_is_listed():
    assert lacking(listed(), offered()) == {}, "Make it private, or list it for good: python tests/test_surface.py"


if __name__ == "__main__":
    old, new = listed(), offered()
    merged = {name: sorted({*old.get(name, ()), *new.get(name, ())}) for name in sorted(old | new)}
    LIST.write_text("".join(" ".join([f"{name}:", *words]) + "\n" for name, words in merged.items()), encoding="utf-8")
