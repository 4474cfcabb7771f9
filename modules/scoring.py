"""A weighted vote, and the chance that its leader is right.

A vote's weight is the exponential of the sum of its traits' effects. An answer with a total weight of W is right with
the chance W^s / (e^d + the sum of every answer's W^s), for the `sharpness` s and the `doubt` d.
"""

import math
from collections.abc import Mapping, Sequence

from ..metrics.signs import SIGNS, signs_of
from .attempts import Attempt

FIRST, REFLECTED = "first_attempt", "reflected"
TRAITS = (FIRST, REFLECTED, *SIGNS)
SHARPNESS, DOUBT = "sharpness", "doubt"

Weights = Mapping[str, float]

# Fitted by benchmarks/gsm8k/replay.py to the default model's attempts at GSM8K training problems.
DEFAULT_WEIGHTS: Weights = {
    "first_attempt": 0.49,
    "reflected": 0.04,
    "unused_number": -0.69,
    "reused_number": -0.17,
    "invented_number": -0.17,
    "unused_result": -0.19,
    "slip": -1.21,
    "fractional": -1.4,
    "not_positive": -0.45,
    "sharpness": 2.62,
    "doubt": -0.08,
}
# No weight is larger than this in size, so that no product of them overflows.
LARGEST_WEIGHT = 10.0


def traits_of(question: str, voters: Sequence[Attempt]) -> list[frozenset[str]]:
    """`voters` are a question's attempts and samples, in the order in which they were made."""
    return [_signs(question, voter) | _origin(voter, index) for index, voter in enumerate(voters)]


def weight_of(traits: frozenset[str], weights: Weights) -> float:
    return math.exp(sum(weights[name] for name in TRAITS if name in traits))


def chances(totals: Sequence[float], weights: Weights) -> list[float]:
    """For each answer's total weight, the chance that it is right. They leave room for none to be."""
    logits = [weights[DOUBT], *(weights[SHARPNESS] * math.log(total) for total in totals)]
    odds = [math.exp(logit - max(logits)) for logit in logits]
    return [each / sum(odds) for each in odds[1:]]


def _signs(question: str, voter: Attempt) -> frozenset[str]:
    """Code has no equations to read, so only its answer is looked at."""
    if "code" in voter.steps[-1].outputs:
        return signs_of("", "", voter.answer)
    return signs_of(question, voter.solution, voter.answer)


def _origin(voter: Attempt, index: int) -> set[str]:
    return {FIRST} if index == 0 else set() if voter.steps[-1].role == "solver" else {REFLECTED}
