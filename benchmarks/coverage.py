"""Whether intervals cover and tests hold their level, on simulated results with a known truth.

    python benchmarks/coverage.py [--draws 1000] [--seed 0]

"Plain" is the same figure from the method that takes every problem as independent.
"""

import argparse
import gc
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from reflectune.evaluation.statistics.clusters import Cluster
from reflectune.evaluation.statistics.intervals import ALPHA, PairedDifference, accuracy_interval, holm
from reflectune.evaluation.statistics.sample_size import problems_to_settle
from reflectune.experiments.comparisons.ranks import rank_test

DESIGNS = {
    "30 alone": [1] * 30,
    "300 alone": [1] * 300,
    "18 x 2": [2] * 18,
    "18 x 18": [18] * 18,
    "100 x 50": [50] * 100,
    "4 x 25": [25] * 4,
    "8 unequal": [1, 2, 3, 5, 8, 13, 21, 55],
    "60 alone, 1 x 40": [1] * 60 + [40],
}
Figures = dict[str, float]


def chances(rng: Generator, mean: float, likeness: float, count: int) -> NDArray[np.float64]:
    """A chance for each template. `likeness` is the correlation between two of its problems."""
    if not likeness:
        return np.full(count, mean)
    return rng.beta(mean * (1 / likeness - 1), (1 - mean) * (1 / likeness - 1), count)


def _clusters(sizes: Sequence[int], totals: NDArray[np.int64]) -> tuple[Cluster, ...]:
    return tuple(map(Cluster, sizes, totals.tolist())) if max(sizes) > 1 else ()


def accuracy_coverage(rng: Generator, sizes: Sequence[int], truth: float, likeness: float, draws: int) -> Figures:
    found = []
    for _ in range(draws):
        right = rng.binomial(sizes, chances(rng, truth, likeness, len(sizes)))
        low, high = accuracy_interval(int(right.sum()), sum(sizes), _clusters(sizes, right))
        plain_low, plain_high = accuracy_interval(int(right.sum()), sum(sizes))
        found.append((low <= truth <= high, plain_low <= truth <= plain_high, high - low))
    return _means(("covers", "plain covers", "width"), found)


def draw_pair(rng: Generator, sizes: Sequence[int], fixed: float, broken: float, likeness: float) -> PairedDifference:
    """Templates differ in how many of their problems change, and in which way."""
    changed = rng.binomial(sizes, chances(rng, fixed + broken, likeness, len(sizes)))
    up = rng.binomial(changed, chances(rng, fixed / (fixed + broken), likeness, len(sizes)))
    return PairedDifference(sum(sizes), int(up.sum()), int((changed - up).sum()), 0, _clusters(sizes, 2 * up - changed))


def paired_figures(
    rng: Generator, sizes: Sequence[int], fixed: float, broken: float, likeness: float, draws: int
) -> Figures:
    found, truth = [], fixed - broken
    for _ in range(draws):
        pair = draw_pair(rng, sizes, fixed, broken, likeness)
        (low, high), (plain_low, plain_high) = pair.interval, replace(pair, clusters=()).interval
        covered = low <= truth <= high, plain_low <= truth <= plain_high
        found.append((*covered, high - low, *_rejections(pair)))
    return _means(("covers", "plain covers", "width", "rejects", "plain rejects"), found)


def lopsided_null(rng: Generator, sizes: Sequence[int], draws: int) -> Figures:
    """No difference on average, but not by symmetry: a fifth of the templates gain much, and the rest lose a little."""
    found = []
    for _ in range(draws):
        gains = rng.random(len(sizes)) < 0.2
        changed = rng.binomial(sizes, np.where(gains, 0.6, 0.15))
        up, down = changed * gains, changed * ~gains
        pair = PairedDifference(sum(sizes), int(up.sum()), int(down.sum()), 0, _clusters(sizes, up - down))
        low, high = pair.interval
        found.append((low <= 0 <= high, *_rejections(pair)))
    return _means(("covers", "rejects", "plain rejects"), found)


def family_errors(rng: Generator, sizes: Sequence[int], likeness: float, others: int, draws: int) -> Figures:
    """How often any of `others` equally good runs is said to differ from one baseline."""
    found, n, starts = [], sum(sizes), np.cumsum([0, *sizes[:-1]])
    for _ in range(draws):
        baseline, *runs = (
            (rng.random(n) < np.repeat(chances(rng, 0.6, likeness, len(sizes)), sizes)).astype(int)
            for _ in range(others + 1)
        )
        pairs = [
            PairedDifference(n, int((d > 0).sum()), int((d < 0).sum()), 0, _clusters(sizes, np.add.reduceat(d, starts)))
            for d in (run - baseline for run in runs)
        ]
        p_values = [pair.p_value for pair in pairs]
        found.append((min(holm(p_values)) < ALPHA, min(p_values) < ALPHA))
    return _means(("Holm rejects", "uncorrected rejects"), found)


def rank_errors(rng: Generator, rows: int, columns: int, draws: int) -> Figures:
    """Equally good strategies on rows of unequal difficulty, scored on 100 problems, so with ties."""
    found = []
    for _ in range(draws):
        scores = rng.binomial(100, rng.uniform(0.2, 0.95, rows), (columns, rows)) / 100
        test = rank_test({str(column): each for column, each in enumerate(scores.tolist())})
        found.append((test.p_value < ALPHA, any(pair.differ for pair in test.pairs)))
    return _means(("Friedman rejects", "a pair differs"), found)


def power_as_advised(rng: Generator, size: int, fixed: float, broken: float, likeness: float, draws: int) -> Figures:
    """The power at the advised size. The advice comes from a pilot so large that it shows the truth."""
    needed = problems_to_settle(draw_pair(rng, [size] * 3_000, fixed, broken, likeness)).problems
    sizes = [size] * -(-needed // size)
    return {"problems": needed, "power": paired_figures(rng, sizes, fixed, broken, likeness, draws)["rejects"]}


def _rejections(pair: PairedDifference) -> tuple[bool, bool]:
    return pair.is_settled, pair.mcnemar_p_value < ALPHA


def _means(names: Sequence[str], found: Sequence[Sequence[float]]) -> Figures:
    return dict(zip(names, np.mean(found, axis=0).tolist(), strict=True))


def _cases() -> Iterator[tuple[str, list[int], float]]:
    for name, sizes in DESIGNS.items():
        for likeness in (0.0, 0.3, 0.7) if max(sizes) > 1 else (0.0,):
            yield f"{name}, likeness {likeness}", sizes, likeness


def _show(title: str, rows: Mapping[str, Figures]) -> None:
    print(f"\n{title:36}" + "".join(f"{name:>21}" for name in next(iter(rows.values()))))
    for name, figures in rows.items():
        print(f"  {name:34}" + "".join(f"{value:21.{3 * isinstance(value, float)}f}" for value in figures.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    holm([1.0])
    gc.freeze()  # statsmodels collects garbage at every correction, which is slow with so many modules loaded.
    rng, draws = np.random.default_rng(arguments.seed), arguments.draws
    for truth in (0.5, 0.9):
        _show(f"Accuracy {truth}", {name: accuracy_coverage(rng, s, truth, r, draws) for name, s, r in _cases()})
    for up, down in ((0.1, 0.1), (0.15, 0.05)):
        rows = {name: paired_figures(rng, sizes, up, down, r, draws) for name, sizes, r in _cases()}
        _show(f"Fixed {up}, broken {down}", rows)
    _show("A lopsided null", {name: lopsided_null(rng, sizes, draws) for name, sizes in DESIGNS.items()})
    families = {"300 alone": 0.0, "18 x 18": 0.3}
    _show("Five against one", {name: family_errors(rng, DESIGNS[name], r, 5, draws) for name, r in families.items()})
    shapes = [(4, 3), (10, 2), (8, 5), (48, 5)]
    _show("Ranks", {f"{n} rows, {k} columns": rank_errors(rng, n, k, draws) for n, k in shapes})
    pilots = [(1, 0.15, 0.05, 0.0), (1, 0.06, 0.03, 0.0), (18, 0.15, 0.05, 0.3), (18, 0.3, 0.02, 0.5)]
    _show("Advised size", {"{} each, +{} -{}, {}".format(*p): power_as_advised(rng, *p, draws) for p in pilots})


if __name__ == "__main__":
    main()
