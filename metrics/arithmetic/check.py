"""Finding and repairing the slips in a step."""

from collections.abc import Iterator
from dataclasses import dataclass

from .allowances import is_slip
from .claims import is_asserted, is_estimate, is_ordinary_arithmetic, scales_in
from .sides import Chain, chains_of
from .spelling import is_replaceable, place_of, spelled
from .tokens import tokens_of

LONGEST_STEP = 20_000


@dataclass(frozen=True)
class Slip:
    """A false `equation` and its `stated` result, both as written. `value` is the text that should replace `stated`."""

    equation: str
    stated: str
    value: str


@dataclass(frozen=True)
class _Finding:
    slip: Slip
    edits: list[tuple[int, int, str]]


def check_arithmetic(step: str) -> list[Slip]:
    """The equations between numbers that `step` asserts and that are false, in order.

    No slip does not mean a sound step: whatever has a variable, or may be read in a way that is true, is passed over.
    """
    return [finding.slip for finding in _findings(step)]


def repaired(step: str) -> str:
    """`step` with each wrong result replaced, to the end of its chain. Other uses of a wrong number stay."""
    edits = [edit for finding in _findings(step) for edit in finding.edits]
    for start, end, text in reversed(edits):
        step = step[:start] + text + step[end:]
    return step


def _findings(step: str) -> Iterator[_Finding]:
    if len(step) <= LONGEST_STEP and is_ordinary_arithmetic(step):
        scales = scales_in(step)
        for chain in chains_of(tokens_of(step)):
            yield from _findings_in(chain, step, scales)


def _findings_in(chain: Chain, step: str, scales: set[int]) -> Iterator[_Finding]:
    links = chain.links
    start, end = links[0].left.tokens[0].start, links[-1].right.tokens[-1].end
    if all(link.left.value.exact == link.right.value.exact for link in links):
        return
    estimates = is_estimate(step, start, end)
    slips = [link for link in links if is_slip(link, is_estimate=estimates, scales=scales)]
    if not slips or not is_asserted(step, start, end, is_calculated=chain.is_named):
        return
    wrong = slips[0]
    # Two calculations set equal, and left so, are a condition rather than a result.
    if not (wrong.right.number or chain.is_named or len(links) > 1):
        return
    value, edits = wrong.left.value.exact, []
    for link in links[links.index(wrong) :]:
        # A later side that goes on from the result, or converts it, is a calculation of its own.
        if link.right.value.exact == value or not (link in slips or link.right.value.exact == link.left.value.exact):
            break
        first, last = place_of(link.right)
        edits.append((first, last, spelled(value, link.right, in_latex="\\" in step[start:end])))
    if not all(is_replaceable(step[first:last]) for first, last, _ in edits):
        return
    first, last, text = edits[0]
    equation = step[wrong.left.tokens[0].start : wrong.right.tokens[-1].end]
    yield _Finding(Slip(equation, step[first:last], text), edits)
