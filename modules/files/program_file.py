"""Program files: readable JSON that holds a program's settings and prompts, and no secret, code or gold answer key."""

import inspect
import json
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any, Final, Literal

import dspy
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from ...data.fields import as_text, is_media
from ...metrics.judges.proofs import ProofAutoGrader
from ...runtime.completeness import completeness_of_program
from ...runtime.errors import InputError, require_known_version
from ...runtime.lm.model_spec import ModelBinding, ModelSpec
from ...runtime.outputs import Output
from .. import layering
from ..confidence.calibration import Calibration
from ..gates.reward import Custom, FunctionGate, Reward, name_of
from ..pipeline import Pipeline, as_given, as_strategy, holds_strategies
from ..strategies.custom import CustomStrategy
from ..strategies.registry import STRATEGIES, make_program
from ..strategy import Strategy
from ..tasks import SameAnswer, Signature
from . import judge_file
from .signature_file import SavedSignature
from .sources import ProgramText, read_program

FORMAT: Final = "reflectune-program"
# Version 2 adds `signature`, `needs`, `layer_models`, `calibration` and the setting `stop`.
# A program with none of them is version 1.
FORMAT_VERSION: Final = 2
# In place of a strategy's name, for a user's module that holds strategies.
_PIPELINE: Final = "pipeline"


class _Role(BaseModel):
    model_config = ConfigDict(extra="forbid")

    instructions: str
    exemplars: list[dict[str, str]]
    model: ModelSpec | None = Field(default=None, exclude_if=lambda model: model is None)


class _ProgramFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    format: Literal["reflectune-program"]
    format_version: Literal[1, 2]
    strategy: str
    signature: SavedSignature | None = Field(default=None, exclude_if=lambda signature: signature is None)
    # The name of each function or class that `load` must be given, by its keyword. It is only ever shown.
    needs: dict[str, str] = Field(default={}, exclude_if=lambda needs: not needs)
    settings: dict[str, Any]
    model: ModelSpec | None = None
    layer_models: dict[str, ModelSpec] = Field(default={}, exclude_if=lambda models: not models)
    roles: dict[str, _Role]
    calibration: Calibration | None = Field(default=None, exclude_if=lambda calibration: calibration is None)
    provenance: dict[str, JsonValue] = {}


def save(program: dspy.Module, path: str | PathLike[str]) -> Path:
    """Write `program` to a file that `load` and the command line can run, and return that file's path.

    The write is atomic. It replaces only a program, of which a copy is kept in the state folder. A partial program,
    whose search was stopped or met provider errors, goes to NAME.partial.json if `path` holds a more complete one.
    """
    if isinstance(program, dspy.Module) and holds_strategies(program):
        program = as_strategy(program)
    out = path if isinstance(path, Output) else Output(path, holds_program=True)
    return out.write(text_of(program).encode(), completeness_of_program(program.provenance))


def save_untested(program: Strategy | ProofAutoGrader, out: Output) -> None:
    """Save a tuned program as partial until its test ends, so that a fault or Ctrl-C in the test does not lose it."""
    document = json.loads(text_of(program))
    document["provenance"]["partial"] = True
    text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
    out.write_draft(text.encode(), completeness_of_program(document["provenance"]))


def text_of(program: Strategy | ProofAutoGrader) -> str:
    return judge_file.to_json(program) if isinstance(program, ProofAutoGrader) else to_json(program)


def load(
    path: str | PathLike[str],
    *,
    checker: Callable[..., object] | None = None,
    module: dspy.Module | None = None,
    signature: str | Signature | None = None,
    strategy: type[Strategy] | None = None,
    same_answer: SameAnswer | None = None,
) -> dspy.Module:
    """Reads the program, or the judge of proofs, in a file that `save` or `reflectune compile` wrote.

    It runs on DSPy's configured model. If none is configured, it runs on the model that the file names.
    "maps-gsm8k" stands for the compiled program that comes with the package. "models:/NAME@ALIAS" and
    "models:/NAME/VERSION" stand for a program in MLflow's model registry.

    A file holds no code and imports none. Pass the code that its program was made with.

    Args:
        checker: The function of its `Reward` gate, or its gate function.
        module: The module that is its solver, or that holds its strategies. The file's prompts go into a copy of it.
        signature: Its signature, if a field's type is a class, such as a pydantic model.
        strategy: Its subclass of `CustomStrategy`.
        same_answer: Its test of whether two predictions agree.
    """
    code = {
        "checker": checker,
        "module": module,
        "signature": signature,
        "strategy": strategy,
        "same_answer": same_answer,
    }
    return _loaded(path, read_program(path), code)


def _loaded(path: str | PathLike[str], text: ProgramText, code: dict[str, Any]) -> dspy.Module:
    document = _document_in(text.content, path)
    program = _program_in(document, path, code)
    program.loaded_from = text.name, document.get("provenance", {}).get("run_id")
    return program


def _program_in(document: dict[str, Any], path: str | PathLike[str], code: dict[str, Any]) -> dspy.Module:
    try:
        if document["format"] == judge_file.FORMAT:
            return judge_file.build(document)
        saved = _ProgramFile.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        raise InputError(f"{path} is damaged at {place}: {fault['msg']}. Correct it, or compile again.") from None
    try:
        return as_given(_build(saved, {name: each for name, each in code.items() if each is not None}))
    except InputError as error:
        raise InputError(f"In {path}: {error}") from None


def load_solver(path: str | PathLike[str], text: ProgramText | None = None, **code: Any) -> Strategy:
    """`text` is what `path` holds, if the caller has read it already."""
    program = _loaded(path, text or read_program(path), code)
    if isinstance(program, ProofAutoGrader):
        raise InputError(
            f"{path} holds a judge of proofs, which solves nothing. Name a program that does. To grade with this "
            "judge, pass it as --judge; to measure it, evaluate it with --data imo-gradingbench."
        )
    return as_strategy(program)


def load_judge(path: str | PathLike[str]) -> ProofAutoGrader:
    judge = load(path)
    if not isinstance(judge, ProofAutoGrader):
        raise InputError(
            f"{path} holds a {judge.name} program, not a judge of proofs. Name a file that "
            "`reflectune compile --data imo-gradingbench` wrote."
        )
    return judge


def fits_a_file(program: dspy.Module) -> bool:
    return type(program) in STRATEGIES.values() or isinstance(program, CustomStrategy | Pipeline)


def is_self_contained(program: dspy.Module) -> bool:
    """Whether it runs none of the user's code, so that its file loads by itself."""
    if not fits_a_file(program) or code_of(program):
        return False
    return program.task.is_math or not SavedSignature.of(program.task.signature).needs_classes


def code_of(program: Strategy) -> dict[str, Any]:
    """The user's functions and classes that `program` runs, by the keywords of `load`."""
    code = {
        "checker": program.gate.function if isinstance(program.gate, FunctionGate) else None,
        "module": program.held if isinstance(program, Pipeline) else program.module,
        "strategy": type(program) if isinstance(program, CustomStrategy) else None,
        "same_answer": program.task.same_answer,
    }
    return {name: each for name, each in code.items() if each is not None}


def to_json(program: Strategy) -> str:
    if not fits_a_file(program):
        raise InputError(
            f"A program file holds one of Reflectune's strategies, not a {type(program).__name__}. "
            'Save your own module with DSPy: module.save("state.json").'
        )
    signature = None if program.task.is_math else SavedSignature.of(program.task.signature)
    needs = {name: name_of(each) for name, each in code_of(program).items()}
    model = program.binding.main or _spec_of(program.main_lm())
    settings, layers = program.resolved_settings(), {name: each.spec for name, each in program.layer_models().items()}
    has_rule = any(name.rpartition(".")[2] == "stop" and isinstance(each, dict) for name, each in settings.items())
    document = _ProgramFile(
        format=FORMAT,
        format_version=FORMAT_VERSION
        if signature or needs or layers or has_rule or program.settings.calibration
        else 1,
        strategy=_PIPELINE if isinstance(program, Pipeline) else program.name,
        signature=signature,
        needs=needs,
        settings=settings,
        model=model,
        layer_models=layers,
        roles={role: _describe(program, role, model) for role in program.roles()},
        calibration=program.settings.calibration,
        provenance=program.provenance,
    )
    return document.model_dump_json(indent=2) + "\n"


def _describe(program: Strategy, role: str, usual: ModelSpec | None) -> _Role:
    signature = program.roles()[role].signature
    names = [*signature.fields, "answer"]
    if not program.task.is_math or isinstance(program.gate, FunctionGate):
        names += ["feedback", *program.task.inputs]
    demos = [{name: demo[name] for name in names if name in demo} for demo in program.exemplars(role)]
    # A file holds only text, so an exemplar with an image or the like cannot go into it.
    exemplars = [
        {name: as_text(value) for name, value in demo.items()}
        for demo in demos
        if not any(map(is_media, demo.values()))
    ]
    model = _spec_of(program.roles()[role].lm) or program.binding.roles.get(role)
    return _Role(instructions=signature.instructions, exemplars=exemplars, model=None if model == usual else model)


def _spec_of(lm: dspy.BaseLM | None) -> ModelSpec | None:
    return None if lm is None else ModelSpec.of(lm)


def _document_in(content: bytes, path: str | PathLike[str]) -> dict[str, Any]:
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Name a file that `reflectune compile` wrote.") from None
    newest = {FORMAT: FORMAT_VERSION, judge_file.FORMAT: judge_file.FORMAT_VERSION}
    if not isinstance(document, dict) or str(document.get("format")) not in newest:
        raise InputError(
            f"{path} is not a Reflectune program file. Name one that `reflectune compile` or reflectune.save wrote; "
            "a state that DSPy saved is read by the module's own load method."
        )
    if isinstance(document.get("format_version"), int):
        require_known_version(path, document["format_version"], newest[document["format"]])
    return document


def _require_code(saved: _ProgramFile, code: dict[str, Any]) -> None:
    if missing := [name for name in saved.needs if name not in code]:
        needs = ", and ".join(f"its {name}, {saved.needs[name]}" for name in missing)
        keywords = ", ".join(f"{name}=..." for name in missing)
        flag = ", or with --gate FILE.py:NAME" if missing == ["checker"] else ""
        raise InputError(
            f"this program needs {needs}, and a file holds no code. Pass it as load(path, {keywords}){flag}."
        )
    for name in code:
        if name not in saved.needs and not (name == "signature" and saved.signature):
            raise InputError(f"this program has no {name}. Leave that out.")
    kind = code.get("strategy", CustomStrategy)
    if not (isinstance(kind, type) and issubclass(kind, CustomStrategy)):
        raise InputError(f"strategy= takes the class {saved.strategy}, not {kind!r}.")


def _untuned(saved: _ProgramFile, code: dict[str, Any]) -> Strategy:
    """A new program of the file's strategy and task."""
    if saved.strategy == _PIPELINE and "module" in code:
        pipeline = as_strategy(code["module"], "this pipeline")
        if not isinstance(pipeline, Pipeline):
            raise InputError(f"module= takes the {saved.needs['module']} that holds the strategies, not one of them.")
        return pipeline.with_settings(saved.settings)
    task = {name: code[name] for name in ("signature", "module", "same_answer") if name in code}
    if isinstance(task.get("module"), dspy.Module):
        task["module"] = task["module"].deepcopy()
    # A module or a strategy's class may bring the classes that the file lacks.
    may_bring_classes = "module" in code or "strategy" in code
    if saved.signature and "signature" not in task and not (may_bring_classes and saved.signature.needs_classes):
        task["signature"] = saved.signature.build()
    kind: Any = code.get("strategy") or type(make_program(saved.strategy))
    parameters = inspect.signature(kind.__init__).parameters
    if "strategy" in code and not any(each.kind is each.VAR_KEYWORD for each in parameters.values()):
        task = {name: each for name, each in task.items() if name in parameters}  # Its class supplies the rest.
    program: Strategy = kind(**task)
    if saved.signature:
        saved.signature.require_same_fields(program.task.signature)
    return program


def _build(saved: _ProgramFile, code: dict[str, Any]) -> Strategy:
    _require_code(saved, code)
    program, settings = _untuned(saved, code), dict(saved.settings)
    if "checker" in code:
        gate = settings.get("gate")
        is_reward = isinstance(gate, dict) and gate.get("name") == Reward.name
        checker = code["checker"].function if isinstance(code["checker"], FunctionGate) else code["checker"]
        settings["gate"] = Reward(checker, settings["gate"].get("threshold")) if is_reward else Custom(checker)
    if not isinstance(program, Pipeline):
        program.settings.update(**settings)
    role_models = {role: content.model for role, content in saved.roles.items() if content.model}
    program.binding, program.provenance = ModelBinding(saved.model, role_models), saved.provenance
    program.settings.calibration = saved.calibration
    if isinstance(program, Pipeline):
        program.bind_parts()
    program.bind_layers(layering.from_state(saved.layer_models))
    roles = program.roles()
    if set(saved.roles) != set(roles):
        raise InputError(f"these settings need the roles {', '.join(roles)}; the file has {', '.join(saved.roles)}.")
    for role, content in saved.roles.items():
        roles[role].signature = roles[role].signature.with_instructions(content.instructions)
        roles[role].demos = [dspy.Example(**exemplar) for exemplar in content.exemplars]
    return program
