"""Running a program over problems: records, statistics and MLflow logging."""

from .records import Evaluation, Record
from .scoring import evaluate

__all__ = ["Evaluation", "Record", "evaluate"]
