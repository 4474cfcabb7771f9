"""From options to a program and its model, both checked before anything is spent."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dspy

from ..modules.program_file import load
from ..modules.registry import STRATEGIES, make_program
from ..modules.strategy import Strategy
from ..runtime import faults
from ..runtime.errors import InputError, unknown_name
from ..runtime.lm import LM
from ..runtime.local.catalog import DEFAULT_MODEL
from .options import parse_lm_options


@dataclass(frozen=True)
class ProgramChoice:
    source: str
    gate: str | None
    gate_samples: int | None
    depth: int | None
    style: str | None
    zero_shot: bool

    @property
    def is_named(self) -> bool:
        return self.source in STRATEGIES

    def build(self) -> Strategy:
        program = make_program(self.source) if self.is_named else self._load()
        if self.depth is not None:
            program = program.at_depth(self.depth)
        if self.gate is not None or self.gate_samples is not None:
            current = program.gate.state() if program.gate else {"name": self.gate}
            gate = current if self.gate in (None, current["name"]) else {"name": self.gate}
            samples = {} if self.gate_samples is None else {"samples": self.gate_samples}
            program.settings.update(gate=gate | samples)
        if self.style is not None:
            saved_style = program.resolved_settings().get("style", self.style)
            program.settings.update(style=self.style)
            if not self.is_named and self.style != saved_style:
                raise InputError(f"{self.source} holds prompts for the {saved_style} style only. Leave out --style.")
        if self.zero_shot:
            program.solver.demos = []
        return program

    def _load(self) -> Strategy:
        path = Path(self.source).expanduser()
        if not (path.exists() or path.suffix or len(path.parts) > 1):
            raise unknown_name("program", self.source, [*STRATEGIES, "the path of a program file"])
        return load(path)


@dataclass(frozen=True)
class ModelChoice:
    name: str | None
    api_base: str | None
    options: list[str] | None
    seed: int
    fresh: bool

    def open(self, program: Strategy) -> LM:
        settings = {**parse_lm_options(self.options), "seed": self.seed, "fresh": self.fresh}
        if self.api_base is not None:
            settings["api_base"] = self.api_base
        if self.name is None and program._model is not None:
            return program._model.open(**settings)
        return LM(DEFAULT_MODEL if self.name is None else self.name, **settings)


@contextmanager
def running(program_choice: ProgramChoice, model_choice: ModelChoice) -> Iterator[Strategy]:
    """The chosen program, inside a block in which the chosen model is configured."""
    program = program_choice.build()
    lm = model_choice.open(program)
    with dspy.context(lm=lm, disable_history=True):
        try:
            yield program
        except dspy.LMError as error:
            raise faults.explain(error, lm) from None
