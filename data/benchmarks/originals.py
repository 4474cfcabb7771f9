"""Which question a variant with other names and numbers was made from."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

# A match counts if it holds this share of the original's wording, and this many times the runner-up's share.
_LEAST_SHARE, _LEAST_LEAD = 0.05, 1.1


def closest(variants: Sequence[str], originals: Sequence[str]) -> Iterator[int | None]:
    """For each variant, the original whose word pairs it keeps most of, rare ones counting more; None if unclear."""
    holders = defaultdict(list)
    for index, original in enumerate(originals):
        for pair in _word_pairs(original):
            holders[pair].append(index)
    rarity = {pair: math.log(len(originals) / len(indices)) for pair, indices in holders.items()}
    totals = np.array([math.fsum(rarity[pair] for pair in _word_pairs(original)) or 1 for original in originals])
    places = {pair: np.array(indices) for pair, indices in holders.items()}

    for variant in variants:
        kept = np.zeros(len(originals))
        for pair in _word_pairs(variant) & rarity.keys():
            kept[places[pair]] += rarity[pair]
        shares = kept / totals
        second, best = np.partition(np.append(shares, [0, 0]), -2)[-2:]
        yield int(shares.argmax()) if best >= max(_LEAST_SHARE, second * _LEAST_LEAD) else None


def _word_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(re.findall(r"[a-z]+", text.lower())))
