"""The `auto` optimizer: which of ours run, and how they share the trials."""

from typing import NamedTuple

from ..modules.strategy import Strategy
from ..runtime.local.catalog import is_local
from . import scorer_search, search, variety

AUTO = "auto"

_MOST_CONFIDENCES = 3


class Stage(NamedTuple):
    optimizer: str
    candidates: int


def can_vary(student: Strategy) -> bool:
    return variety.rereads(student) and not student.uses_oracle


def automatic(student: Strategy, candidates: int) -> list[Stage]:
    """On the embedded model, written reflections answer worse than a plain retry, so they get no trials there.

    Other models are unmeasured, and most of their trials go to reflection, for which the papers report gains.
    """
    rest = 0
    if can_vary(student):
        rest = candidates if is_local(student.active_lm().model) else candidates // 3 * (candidates >= 6)
    fitting = min(rest // 3, _MOST_CONFIDENCES)
    shares = {search.NAME: candidates - rest, variety.NAME: rest - fitting, scorer_search.NAME: fitting}
    return [Stage(*share) for share in shares.items() if share[1]] or [Stage(search.NAME, 0)]
