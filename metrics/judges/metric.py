"""A metric that asks a model."""

from abc import ABC, abstractmethod

import dspy

from ..grader import Verdict


class JudgedMetric(ABC):
    """Runs and optimizers take such a metric's whole verdict, and hold its models to their budgets."""

    name: str

    @abstractmethod
    def verdict(self, example: dspy.Example, prediction: dspy.Prediction) -> Verdict:
        """Raises `JudgeError` if the judge gave no usable decision."""

    @abstractmethod
    def models(self) -> list[dspy.BaseLM]: ...
