"""What the verifier found in each step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ...metrics.arithmetic import Slip

Verdict = Literal["right", "wrong", "unchecked"]


@dataclass(frozen=True)
class Variant:
    """One perspective's version of a step. It is "unchecked" if the perspective abstained."""

    verdict: Verdict
    text: str


@dataclass(frozen=True)
class Finding:
    """One step, checked.

    Attributes:
        verdict: "unchecked" if every perspective abstained, and the arithmetic check found nothing.
        variants: One for each perspective, in their order.
        vote: The index of the variant that won; None if all abstained.
        winner: The step as it should read. A wrong step for which no repair was given stays as it was.
        slips: The equations that the arithmetic check found false. Any of them makes the verdict "wrong".
    """

    original: str
    verdict: Verdict
    variants: tuple[Variant, ...]
    vote: int | None
    winner: str
    slips: tuple[Slip, ...]

    @property
    def is_repaired(self) -> bool:
        return self.winner != self.original


def first_wrong(findings: Sequence[Finding]) -> int | None:
    return next((index for index, each in enumerate(findings) if each.verdict == "wrong"), None)


def is_sound(findings: Sequence[Finding]) -> bool:
    """An unchecked step is not an approved one."""
    return all(each.verdict == "right" for each in findings)
