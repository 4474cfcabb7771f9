"""Kinds of layer that were tried on training problems, and left out of the product."""

from collections.abc import Callable, Sequence

import dspy

from reflectune import CustomStrategy, Reward
from reflectune.modules.attempts import Attempt
from reflectune.modules.calling import SAMPLE_TEMPERATURE
from reflectune.modules.feedback import feedback_on

# What a layer writes before its answer.
WORKING = {
    "rework": {"solution": "your reasoning, step by step"},
    "reflect": {"reflection": "one sentence on what to change"},
    "guess": {},
}


class OneCallLayer(CustomStrategy):
    """Each layer is one call, which sees every earlier answer with the checker's feedback."""

    def __init__(self, depth: int, gate: Reward, signature: type[dspy.Signature], kind: str) -> None:
        super().__init__(depth, gate, signature=signature)
        layer = signature.append("failed", dspy.InputField(desc="earlier answers, and what is wrong with each"), str)
        for name, description in WORKING[kind].items():
            layer = layer.prepend(name, dspy.OutputField(desc=description), str)
        self.layer = dspy.Predict(layer.with_instructions(f"{signature.instructions} Give a new answer."))

    def retry(self, question: str, attempts: Sequence[Attempt], ask: Callable[..., dspy.Prediction]) -> dspy.Prediction:
        return ask("layer", temperature=SAMPLE_TEMPERATURE, failed=feedback_on(attempts))
