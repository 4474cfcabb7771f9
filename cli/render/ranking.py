"""Printing a rank test. It needs neither DSPy nor MLflow, which `compare --table` does not load."""

from ...experiments.comparisons.ranks import RankTest
from ...experiments.layout import wrapped
from .terminal import print_table, say


def print_ranking(ranking: RankTest, ranked: str) -> None:
    rows = [(name, f"{rank:.3f}", f"{ranking.mean_scores[name]:.4g}") for name, rank in ranking.mean_ranks.items()]
    print_table((ranked.title(), "Mean rank", "Mean score"), rows)
    test = f"Friedman's statistic {ranking.friedman:.2f} over {ranking.n:,} rows, p = {ranking.p_value:.2g}"
    say(f"The {ranked} differ ({test})." if ranking.differ else f"No evidence that the {ranked} differ ({test}).")
    for name in ranking.mean_ranks:
        if worse := [pair.worse for pair in ranking.pairs if pair.differ and pair.better == name]:
            say(wrapped(f"{name} is shown to be better than: {'; '.join(worse)}."))
    say(f"Nemenyi's critical difference in mean rank is {ranking.critical_difference:.3f}.")
    if ranking.critical_difference > len(rows) - 1:
        say("That is more than any two ranks can differ by, so there are too few rows to tell any pair apart.")
