"""From a name or a file, and the settings that a user chose, to a program, a verifier or a judge."""

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import dspy
from dspy.signatures import make_signature

from ..data.typed_values import parsed_signature, result_fields
from ..metrics.judges.proofs import ProofAutoGrader
from ..metrics.yes_or_no import shown
from ..runtime.errors import InputError, unknown_name
from ..runtime.progress import notify
from ..runtime.user_code import FORM, files_in, object_named, reference_in, users_code
from . import shipped
from .files.program_file import code_of, is_self_contained, load_judge, load_solver
from .files.sources import is_registered, read_program
from .gates.basic import Gate
from .gates.registry import with_options
from .gates.reward import FunctionGate, Reward, gate_of
from .pipeline import Pipeline, as_strategy
from .strategies.prover import for_proofs
from .strategies.registry import STRATEGIES
from .strategies.verifier import Verifier
from .strategy import Strategy
from .tasks import Signature, task_for

Loaded = TypeVar("Loaded", Strategy, ProofAutoGrader)

# The flag that gives a program's file each kind of code. --compiled-from gives any.
_FLAGS = {"checker": "--gate", "module": "--module"}
_ANY_ANSWER = {"answer": (str, dspy.OutputField())}


@dataclass(frozen=True)
class ProgramChoice:
    """A program's name or file, and what to change in it. `options` are its settings, and as gate.KEY its gate's.

    `source`, `gate` and `signature` may each be FILE.py:NAME, and `module` and `compiled_from` must be. The last is the
    program that a file was compiled from, which has the code that the file lacks.
    """

    source: str
    gate: str | None = None
    gate_samples: int | None = None
    depth: int | None = None
    style: str | None = None
    zero_shot: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    proofs: bool = False
    signature: str | None = None
    module: str | None = None
    compiled_from: str | None = None

    @property
    def is_named(self) -> bool:
        return self.source in STRATEGIES

    @property
    def is_file(self) -> bool:
        """Whether the program is a saved one."""
        return not (self.is_named or reference_in(self.source))

    @property
    def is_plain(self) -> bool:
        """Whether nothing was chosen but a strategy's name, and perhaps a depth."""
        return self.is_named and self == ProgramChoice(self.source, depth=self.depth, proofs=self.proofs)

    @property
    def files(self) -> list[Path]:
        """The Python files that it runs."""
        return files_in(self.source, self.gate, self.signature, self.module, self.compiled_from)

    def build(self) -> Strategy:
        program: Strategy = self.finish(self.start())
        return program

    def start(self) -> dspy.Module:
        """The program before any setting is changed. It tells the task, and may be any module of the user's."""
        if self.is_file:
            return self._saved()
        if self.compiled_from is not None:
            raise InputError(f"--compiled-from goes with a program's file, and {self.source} is none. Leave it out.")
        task = self._task()
        if self.is_named:
            return STRATEGIES[self.source](**task)  # type: ignore[call-arg]
        return _made(self.source, "--program", task)

    def finish(self, started: dspy.Module, takes_any_module: bool = False) -> Any:
        """What `start` gave, with the settings. A module that is no strategy is wrapped as one, unless any will do."""
        if isinstance(started, Strategy):
            return self.apply_to(started)
        if takes_any_module and self._has_no_settings:
            return started
        return self.apply_to(as_strategy(started, "This command" if self._has_no_settings else "A program's setting"))

    def signature_of(self, started: dspy.Module) -> Signature | None:
        """That of `signature_of`, except that --signature may describe a module that is no strategy."""
        is_described = self.signature is not None and not declares_task(started)
        return self._task()["signature"] if is_described else signature_of(started)

    def has_checker(self, started: dspy.Module) -> bool:
        gate = getattr(started, "gate", None)
        if reference_in(self.gate):
            return isinstance(gate_named(str(self.gate)), Reward)
        return isinstance(gate, Reward) and self.gate in (None, gate.name)

    def flags_to_load(self, compiled: Strategy) -> dict[str, str]:
        """The flags that give its code to the file of a program that was compiled from this choice."""
        if is_self_contained(compiled):
            return {}
        origin = self.source if reference_in(self.source) else self.compiled_from
        has_checker = isinstance(compiled.gate, FunctionGate)
        flags = {"--compiled-from": origin, "--signature": self.signature, "--module": self.module}
        flags["--gate"] = self.gate if has_checker and reference_in(self.gate) else None
        if origin is None and not reference_in(self.signature):  # The file has it.
            del flags["--signature"]
        return {flag: text for flag, text in flags.items() if text is not None}

    @property
    def _has_no_settings(self) -> bool:
        code = {"signature": None, "module": None, "compiled_from": None}
        return replace(self, **code) == ProgramChoice(self.source)  # type: ignore[arg-type]

    def _task(self) -> dict[str, Any]:
        """The keywords that --signature and --module stand for."""
        task = {}
        if self.signature is not None:
            is_in_a_file = reference_in(self.signature)
            task["signature"] = parsed_signature(
                object_named(self.signature, "--signature") if is_in_a_file else self.signature
            )
        if self.module is not None:
            task["module"] = _made(self.module, "--module", {})
        return task

    def _saved(self) -> dspy.Module:
        if self.source == shipped.NAME:
            return load_solver(shipped.NAME, **self._task())
        known = [*STRATEGIES, shipped.NAME, "the path of a program file", FORM]
        return _load(self.source, self._with_its_code, "program", known)

    def _with_its_code(self, path: str | Path) -> Strategy:
        text, code = read_program(path), self._task()
        origin = None if self.compiled_from is None else _made(self.compiled_from, "--compiled-from", code)
        offered = {}
        if isinstance(origin, Strategy):
            offered = code_of(origin)
            code |= {} if origin.task.is_math else {"signature": origin.task.signature}
        elif origin is not None:  # A signature only describes such a module.
            offered, code = {"module": origin}, {}
        if reference_in(self.gate) and isinstance(gate := gate_named(str(self.gate)), FunctionGate):
            offered["checker"] = gate.function
        elif self.gate not in (None, "reward", "custom"):
            offered.setdefault("checker", _replaced_checker)
        for name, called in _needs_of(text.content).items():
            if name not in code | offered:
                own = f"{_FLAGS[name]} {FORM}, or " if name in _FLAGS else ""
                raise InputError(
                    f"{path} needs its {name}, {called}, and a program file holds no code. Add {own}--compiled-from "
                    f"{FORM} with the program or class that it was compiled from."
                )
            code[name] = (offered | code)[name]
        return load_solver(path, text, **code)

    def apply_to(self, program: Strategy) -> Strategy:
        if self.depth is not None:
            program = program.at_depth(self.depth)
        if self.proofs:
            self._require_fit_for_proofs()
            program = for_proofs(program)
        options = self.options
        program.settings.update(**{key: value for key, value in options.items() if not key.startswith("gate.")})
        self._set_gate(program, {key[5:]: value for key, value in options.items() if key.startswith("gate.")})
        if self.is_file and any(key.endswith(("version", "perspectives")) for key in options):
            notify(
                f"A reviewer whose version or perspective changes starts afresh, without its tuning in {self.source}."
            )
        if self.style is not None:
            saved_style = program.resolved_settings().get("style", self.style)
            program.settings.update(style=self.style)
            if self.is_file and self.style != saved_style:
                raise InputError(f"{self.source} holds prompts for the {saved_style} style only. Leave out --style.")
        if self.zero_shot:
            program.make_zero_shot()
        return program

    def _require_fit_for_proofs(self) -> None:
        given = {"--gate": self.gate, "--gate-samples": self.gate_samples, "--style": self.style}
        for flag in (flag for flag, value in given.items() if value is not None):
            raise InputError(
                f"{flag} is for programs that give final answers, and these problems ask for proofs. Leave it out."
            )

    def _set_gate(self, program: Strategy, options: dict[str, Any]) -> None:
        if self.gate_samples is not None:
            options["samples"] = self.gate_samples
        if reference_in(self.gate):
            return program.settings.update(gate=_adjusted(gate_named(str(self.gate), program.gate), options))
        old = program.gate
        if old is None and self.gate is None and options and "gate" in program.settings.values:
            raise InputError(f"The {program.name} program has no gate unless you give it one. Add --gate.")
        if old is not None and self.gate in (None, old.name):
            program.settings.update(gate=_adjusted(old, options))
        elif self.gate is not None or options:
            program.settings.update(gate={"name": self.gate} | options)
        return None


def gate_named(text: str, old: Gate | None = None) -> Gate:
    """The gate that FILE.py:NAME is, or that has it as its checker. That is `old`, if `old` has it."""
    found = object_named(text, "--gate")
    if isinstance(found, Gate):
        return found
    if isinstance(old, FunctionGate) and old.function is found:
        return old
    if isinstance(found, type) or not callable(found):
        raise InputError(f"--gate {text} must be a function of (args, pred), or a Reward; got {shown(found)}.")
    return gate_of(found)


def declares_task(program: dspy.Module) -> bool:
    """A strategy does. Of any other module, the inputs and outputs can only be inferred."""
    return isinstance(program, Strategy) and not isinstance(program, Pipeline)


def signature_of(program: dspy.Module) -> Signature | None:
    """The fields that a program takes and gives, or None for the math task's question and answer."""
    if declares_task(program):
        return None if program.task.is_math else program.task.signature
    try:
        pipeline = as_strategy(program, "")
    except InputError:  # It holds no strategy.
        signature = task_for(None, program, None).signature if program.predictors() else None
    else:
        assert isinstance(pipeline, Pipeline)
        signature = _pipeline_signature(pipeline)
    if signature is None:
        return None
    results = {name: each.annotation for name, each in result_fields(signature).items()}
    return None if list(signature.input_fields) == ["question"] and results == {"answer": str} else signature


def _pipeline_signature(pipeline: Pipeline) -> Signature:
    """The parameters of `forward`, typed as it or the first part that takes them says, and the last part's results."""
    signatures = [part.task.signature for part in pipeline.parts.values()]
    known = {name: each.annotation for one in reversed(signatures) for name, each in one.input_fields.items()}
    parameters = inspect.signature(type(pipeline.held).forward).parameters
    fields = {}
    for name in pipeline.task.inputs:
        parameter = parameters.get(name, inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY))
        is_typed = parameter.annotation is not parameter.empty and not isinstance(parameter.annotation, str)
        default = {} if parameter.default is parameter.empty else {"default": parameter.default}
        fields[name] = (parameter.annotation if is_typed else known.get(name, str), dspy.InputField(**default))
    results = {name: (each.annotation, each) for name, each in result_fields(signatures[-1]).items()}
    return make_signature(fields | ({name: results[name] for name in results if name not in fields} or _ANY_ANSWER))


def _adjusted(gate: Gate, options: dict[str, Any]) -> Gate:
    for name in options.keys() - set(gate.options) if isinstance(gate, FunctionGate) else ():
        raise InputError(f"The {gate.name} gate has no setting {name!r}. Leave it out, or choose another gate.")
    return with_options(gate, options)


def _made(text: str, flag: str, task: dict[str, Any]) -> dspy.Module:
    """A copy of the module that FILE.py:NAME is, or a new one of that class. Only a strategy's class takes `task`."""
    found = object_named(text, flag)
    is_class = isinstance(found, type) and issubclass(found, dspy.Module)
    if not is_class and not isinstance(found, dspy.Module):
        raise InputError(f"{flag} {text} must be a dspy.Module, or the class of one; got {shown(found)}.")
    if is_class and issubclass(found, Strategy):
        with users_code(f"Making {text}"):
            return found(**task)
    if flag == "--program" and ("module" in task or (task and isinstance(found, Strategy))):
        unused = "--module" if "module" in task else "--signature"
        raise InputError(f"{text} is already made, so {unused} cannot change it. Leave that out.")
    with users_code(f"Making {text}"):
        return found() if is_class else found.changed() if isinstance(found, Strategy) else found.deepcopy()


def _needs_of(content: bytes) -> dict[str, Any]:
    """The code that a program's file says that it needs. What is wrong with a file is left to `load`."""
    try:
        return dict(json.loads(content)["needs"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return {}


def _replaced_checker(args: object, pred: object) -> bool:
    """Lets a file load without its checker, where --gate is about to replace that."""
    raise InputError(f"The reward gate needs its checker. Give it as --gate {FORM}.")


def choose_verifier(source: str, settings: Mapping[str, Any]) -> Strategy:
    """The verifier with this name or file, with these settings."""
    program = ProgramChoice(source).build()
    if not isinstance(program, Verifier):
        raise InputError(
            f"{source} is a {program.name} program, not a verifier. Leave out --program, or name a file that "
            "`reflectune verify --compile` wrote."
        )
    for name in ("version", "perspectives"):
        if source not in STRATEGIES and settings.get(name) not in (None, program.settings.values[name]):
            raise InputError(f"{source} holds prompts for its own {name} only. Leave out --{name}.")
    return ProgramChoice(source, options=settings).apply_to(program)


def choose_judge(source: str) -> ProofAutoGrader:
    """The judge of proofs with this name or file."""
    if source == ProofAutoGrader.name:
        return ProofAutoGrader()
    return _load(source, load_judge, "judge", [ProofAutoGrader.name, "the path of a judge's file"])


def _load(source: str, load: Callable[[str | Path], Loaded], kind: str, known: list[str]) -> Loaded:
    path = source if is_registered(source) else Path(source).expanduser()
    if isinstance(path, Path) and not (path.exists() or path.suffix or len(path.parts) > 1):
        raise unknown_name(kind, source, known)
    loaded = load(path)
    if loaded.provenance.get("partial"):
        notify(f"{path} is partial: its compile was stopped. Run that command again, with room in its limits.")
    return loaded
