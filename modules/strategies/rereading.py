"""The layers of MAPS's reread style: each solves afresh, under other exemplars, with the question stated twice.

Re-reading is from Xu et al. (2024).
"""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import dspy

from ...signatures.solving import Solve
from ..attempts import Attempt
from ..calling import SAMPLE_TEMPERATURE, Demo, call, in_layer, other_than
from ..strategy_settings import StrategySettings

STYLE, ROLE = "reread", "rereader"
SET_SIZE = 4


def reread(rereader: dspy.Predict, question: str, layer: int) -> Attempt:
    """Layer k is shown the k-th set of exemplars. Once every set has had its turn, layers are sampled."""
    sets = sets_of(rereader.demos) or [[]]
    draw = in_layer(layer, 0.0 if layer <= len(sets) else SAMPLE_TEMPERATURE)
    prompt = f"Read the question again: {question}"
    twice = f"{question}\n{prompt}"
    step = call(ROLE, rereader, draw, {"question": twice}, other_than(question, sets[(layer - 1) % len(sets)]))
    # Optimizers make exemplars from DSPy's trace. Only under its plain question is a call graded by our metrics, and
    # its exemplar kept from that question's own prompts.
    for predictor, inputs, _ in reversed(dspy.settings.trace or ()):
        if predictor is rereader and inputs["question"] == twice:
            inputs["question"] = question
            break
    return Attempt(prompt, "", (replace(step, inputs={"question": question}),))


class MigratingSettings(StrategySettings):
    """MAPS's settings, which give the rereader its entry in a DSPy state that release 0.1.0 saved.

    That release saved the rereader inside the settings, and in other styles not at all. DSPy refuses a state that
    lacks a predictor, and shows a nested module only its parameters' own entries. So the whole state is found among
    the variables of DSPy's loop, which reaches the settings first.
    """

    def load_state(self, state: dict[str, Any]) -> None:
        for whole in inspect.currentframe().f_back.f_locals.values():  # type: ignore[union-attr]
            if isinstance(whole, dict):
                for key in [key for key, entry in whole.items() if entry is state]:
                    # An entry with no demos leaves the rereader those that it has.
                    saved = state.get(ROLE, {"signature": Solve.dump_state(), "lm": None})
                    whole.setdefault(key.removesuffix("settings") + ROLE, saved)
        super().load_state({name: value for name, value in state.items() if name != ROLE})


def joined(role: str, own: Sequence[Demo], new: Sequence[Demo]) -> list[Demo]:
    """A role's exemplars with more. The rereader's go first, since its last sets may lie beyond the depth."""
    return [*new, *own] if role == ROLE else [*own, *new]


def sets_of(exemplars: Sequence[Demo]) -> list[list[Demo]]:
    return [list(exemplars[start : start + SET_SIZE]) for start in range(0, len(exemplars), SET_SIZE)]
