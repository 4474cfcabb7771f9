"""What a command's options mean, in one spelling. Two commands that mean the same share an account."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import dspy

from ..data.catalog import DATA_SETS, name_of
from ..data.filters import Filter
from ..data.sources import DataChoice
from ..data.tables.roles import key_of
from ..evaluation.inspection import strategies_in
from ..metrics.judges.proofs import ProofAutoGrader
from ..modules import shipped
from ..modules.files.program_file import load
from ..modules.files.sources import is_registered, short_name
from ..modules.gates.registry import make_gate
from ..modules.pipeline import as_strategy
from ..modules.program_choice import ProgramChoice
from ..modules.strategies.registry import STRATEGIES, make_program
from ..modules.strategy import Strategy
from ..runtime import option_text as opt
from ..runtime import replay
from ..runtime.budget.command_accounts import INCIDENTAL, INCIDENTAL_LM_OPTIONS
from ..runtime.local.catalog import DEFAULT_MODEL, HUB_MODELS, PREFIX, is_local
from ..runtime.user_code import reference_in
from .studies.catalog import STUDIES

_SETTINGS = ("depth", "gate", "style", "exemplars", "perspectives", "temperature", "version", "arithmetic")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def meaning_of(command: str, values: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """The options that shape the work, as plain data in which a file is a `Path`. Call it with the model configured.

    Those that only repeat a default are left out, so a release that adds an option keeps open accounts.
    """
    options = {name: value for name, value in values.items() if name not in INCIDENTAL and value not in (None, [], ())}
    sources = opt.split_values(options["program"]) if command == "sweep" else [options.get("program")]
    # A pipe can be read only once, and the command has done that.
    programs = [_program(each, options) for each in sources if each and not Path(each).expanduser().is_fifo()]
    _drop_repeated_effort(options, programs)
    _drop_repeated_choices(command, options)
    meaning: dict[str, Any] = {
        "programs": _unordered(map(_program_name, filter(None, sources))),
        "settings": _settings(command, options, programs),
        **_models(options, programs),
    }
    for name, value in options.items():
        if name != "program" and value != defaults[name]:
            meaning[name] = _READERS.get(name, _plain)(value)
    if meaning.get("data") == defaults.get("data"):
        meaning.pop("data", None)
    return {name: value for name, value in meaning.items() if value not in (None, [], {})}


def _program(source: str, options: dict[str, Any]) -> dspy.Module:
    gate = options.get("gate")
    gates: list[Any] = opt.split_values([*gate]) if isinstance(gate, list | tuple) else [gate]
    code: dict[str, Any] = {name: options.get(name) for name in ("signature", "module", "compiled_from")}
    choice = ProgramChoice(source, next(filter(reference_in, gates), gates[0]), **code)
    if choice.files or is_registered(source) or choice.signature or (choice.is_file and choice.gate):
        started = choice.start()
        return as_strategy(started, "A command") if strategies_in(started) else started
    if source == ProofAutoGrader.name:
        return ProofAutoGrader()
    if source in STRATEGIES:
        return make_program(source)
    return load(source if source == shipped.NAME else Path(source).expanduser())


def _program_name(source: str) -> object:
    if reference_in(source):
        return _code(source)
    is_name = source in (*STRATEGIES, shipped.NAME, ProofAutoGrader.name) or is_registered(source)
    return source if is_name else _file(source)


def _drop_repeated_effort(options: dict[str, Any], programs: list[dspy.Module]) -> None:
    """An effort sets a compile's sizes, and may lower a named program's depth."""
    if "effort" not in options:
        return
    from ..optimizers.effort import (  # Optuna loads with it, which other commands do not need.
        effort_named,
        program_effort,
    )

    named = effort_named if isinstance(programs[0], ProofAutoGrader) else program_effort
    sizes = asdict(named(options["effort"], is_local(dspy.settings.lm.model)))
    depth = sizes.pop("depth")
    for name, size in sizes.items():
        if options.get(name) == size:
            del options[name]
    if depth is not None and options["program"] in STRATEGIES and programs[0].depth > depth:
        programs[0].depth = depth


def _drop_repeated_choices(command: str, options: dict[str, Any]) -> None:
    if options.get("grader") == "rules" and command != "study":
        del options["grader"]
    if command == "serve" and options.get("name") == short_name(options["program"]):
        del options["name"]
    if options.get("split") == "test" and command != "sweep":
        data = _data(options["data"])
        if data in DATA_SETS and not DataChoice(data).is_test_only:
            del options["split"]
    if "rows" in options and command != "verify":
        rows = opt.parse_range(options.pop("rows"), "--rows")[: options.pop("limit", None)]
        if rows.start:
            options["rows"] = f"{rows.start}..{rows.start + len(rows) - 1}"
        else:
            options["limit"] = len(rows)


def _settings(command: str, options: dict[str, Any], programs: list[dspy.Module]) -> dict[str, list[Any]]:
    """The values of each setting that differs from the program's own, whichever flag gave them. Takes those flags."""
    flags = {name: options.pop(name) for name in _SETTINGS if name in options}
    if command == "sweep":
        depths = opt.parse_depths(flags.pop("depth"))
        settings = opt.parse_axes(options.pop("vary", None), flags) | {"depths": depths}
    else:
        if "perspectives" in flags:
            flags["perspectives"] = opt.parse_perspectives(flags["perspectives"])
        settings = {name: [value] for name, value in flags.items()}
    single = opt.parse_program_options(options.pop("program_option", None))
    if "gate_samples" in options:
        single["gate.samples"] = options.pop("gate_samples")
    settings |= {name: [value] for name, value in single.items()}
    own = [_own_settings(each, settings.get("gate", [])) for each in programs if isinstance(each, Strategy)]
    return {
        name: _unordered(map(_model if name.endswith(".model") else _code if name == "gate" else _plain, values))
        for name, values in settings.items()
        if not all(name in each and values == [each[name]] for each in own)
    }


def _own_settings(program: Strategy, gates: list[Any]) -> dict[str, Any]:
    settings = program.settings.as_data() | program.resolved_settings()
    gate = settings.pop("gate", None) or {}
    settings["gate"] = gate.get("name")
    if len(gates) == 1 and gates[0] not in (None, settings["gate"]) and not reference_in(gates[0]):
        gate = make_gate(gates[0]).state()
    return settings | {f"gate.{name}": value for name, value in gate.items()}


def _models(options: dict[str, Any], programs: list[dspy.Module]) -> dict[str, Any]:
    """The main model, its server and its options, unless the program names the same. Takes those flags."""
    given = opt.parse_lm_options(options.pop("lm_option", None))
    lm_options = {key: _plain(value) for key, value in given.items() if not key.endswith(INCIDENTAL_LM_OPTIONS)}
    for key, value in lm_options.items():
        if key.endswith(("api_base", "base_url")):
            lm_options[key] = _address(str(value))

    saved = programs[0].binding.main if programs and isinstance(programs[0], Strategy | ProofAutoGrader) else None
    own = saved.name if saved else DEFAULT_MODEL
    names = options.pop("lm", own)
    first, *further = [names] if isinstance(names, str) else opt.split_values(names)
    name, url = opt.split_model(first)
    servers = [url, options.pop("api_base", None), lm_options.pop("api_base", None), lm_options.pop("base_url", None)]
    server = next((_address(each) for each in servers if each), None)
    is_own = _model(name) == _model(own)
    if is_own and saved:
        lm_options = {key: value for key, value in lm_options.items() if saved.options.get(key) != value}
        if saved.api_base and server == _address(saved.api_base):
            server = None
    main = None if is_own else _model(name)
    return {"lm": main, "api_base": server, "lm_option": lm_options, "further_lms": [*map(_model, further)]}


def _model(text: object) -> list[str | Path]:
    """MODEL[@URL]."""
    name, url = opt.split_model(str(text))
    if name.lower() in HUB_MODELS:
        return [name.lower()]
    if is_local(name):
        return [_file(name.removeprefix(PREFIX))]
    if replay.is_replay(name):
        return [replay.PREFIX, _file(name.removeprefix(replay.PREFIX))]
    return [name, _address(url)] if url else [name]


def _address(url: str) -> str:
    scheme, _, rest = opt.without_secrets(url).partition("://")
    host, _, path = rest.partition("/")
    host = host.lower().removesuffix(_DEFAULT_PORTS.get(scheme.lower(), ""))
    return f"{scheme.lower()}://{host}/{path}".rstrip("/")


def _file(name: str | Path) -> Path:
    """A pipe keeps the name that it was given, because the name behind that is new in every run."""
    path = Path(name).expanduser()
    return path.resolve() if path.is_file() or path.is_dir() else path


def _code(text: Any) -> Any:
    """FILE.py:NAME as its file and its name. Any other value stays as it is."""
    reference = reference_in(text)
    return [_file(reference.path), reference.name] if reference else _plain(text)


def _data(source: str | Path) -> str | Path:
    if DataChoice(source).is_named:
        return name_of(str(source)) or str(source)
    return _file(source)


def _names(texts: list[str]) -> list[str]:
    return _unordered(opt.split_values(texts))


def _plain(value: Any) -> Any:
    """1.0 is 1, and an address holds no secret."""
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return opt.without_secrets(value) if isinstance(value, str) else value


def _unordered(values: Iterable[Any]) -> list[Any]:
    by_text = {json.dumps(each, sort_keys=True, default=str): each for each in values}
    return [by_text[text] for text in sorted(by_text)]


_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("file", "judge", "data_dir", "val_data", "test_data"), _file),
    **dict.fromkeys(("question", "solution"), str.strip),
    **dict.fromkeys(("question_column", "answer_column", "response_column"), lambda name: key_of(name) or name),
    **dict.fromkeys(("kind", "only", "without"), _names),
    **dict.fromkeys(("teacher", "judge_lm"), _model),
    "reference": lambda texts: [_model(each) for each in opt.split_values(texts)],
    "layer_lm": lambda texts: [_model(each) for each in texts],
    "role_lm": lambda pairs: {role: _model(each) for role, each in opt.parse_role_lms(pairs).items()},
    **dict.fromkeys(("module", "compiled_from", "metric"), _code),
    "signature": lambda text: _code(text) if reference_in(text) else "".join(text.split()),
    "inputs": sorted,
    "data": _data,
    "task": lambda task: _file(task) if task.endswith(".py") else task,
    "study": lambda study: study if study in STUDIES else _file(study),
    "level": lambda text: sorted(Filter.of("level", text).values),
    "subject": lambda text: sorted(Filter.of("subject", text).values),
    "rows": lambda text: str(opt.parse_range(text, "--rows")),
    "optimizer": lambda chain: [name.strip() for name in chain.split(",")],
}
