"""Which of two results is better."""

from ..evaluation.records import Evaluation


def rank(result: Evaluation) -> tuple[int, int, int, int]:
    """Lower is better: more right answers, then fewer tokens used, then fewer calls.

    Errors come before cost, because a call that failed uses nothing and would make its program look cheap.
    """
    return -result.correct, result.errors, result.usage.tokens, result.usage.calls
