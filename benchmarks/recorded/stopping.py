"""What fitted stopping rules save on recorded samples, beside Adaptive-Consistency. No model is called.

Usage: python benchmarks/recorded/stopping.py FOLDER [REPEATS]. Every recording in the folder, or below it, that has
16 samples of each question is measured.

Problems are dealt into five folds, and each is held out in turn. The others are halved, as a compile's are: rules are
fitted on one half and chosen on the other, from 16 samples of each problem. Held-out figures are means over many draws
of 16 samples. Fitting, stopping and choosing are the product's own code.
"""

import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from reflectune import load_problems
from reflectune.data.problems import question_key
from reflectune.extraction import extract_answer
from reflectune.metrics.equivalence import equivalent
from reflectune.metrics.grader import grade_answer
from reflectune.modules.gates.stopping import StoppingRule, Weights
from reflectune.modules.replay.recording import recording_at
from reflectune.optimizers.ranking import Merit, cheapest_within
from reflectune.optimizers.searches.stopping import THRESHOLDS
from reflectune.optimizers.searches.stopping_fitting import Samples, Votes, fitted_rules

VOTES, FOLDS, KEPT, HELD_OUT_DRAWS = 16, 5, 0.9, 50
DEPTH = VOTES - 1
# The shares of the gain that a choice aims at. The held-out results at each make a curve.
AIMS = np.round(np.arange(0.5, 1.001, 0.025), 3)
# Adaptive-Consistency stops once the chance of an upset is under a threshold. It is tuned among these.
ADAPTIVE = [
    StoppingRule(threshold=float(np.log(upset)), weights=Weights(share=0.0)) for upset in np.geomspace(0.49, 0.002, 60)
]

Candidate = Callable[[Votes], Merit]
Rows = NDArray[np.int_]


def graded(path: Path) -> Samples:
    """Each distinct response is read once, and each distinct answer is graded once."""
    recording, rows = recording_at(path), []
    for problem in load_problems(str(path)):
        samples, question = recording.samples[question_key(problem.question)][: recording.fewest], problem.question
        answers: list[str] = []
        numbers = {}
        for text in dict.fromkeys(sample.text for sample in samples):
            answer = extract_answer(text, question)
            known = (number for number, each in enumerate(answers) if equivalent(each, answer, question))
            numbers[text] = next(known, len(answers)) if answer else -1
            answers += [answer] if numbers[text] == len(answers) else []
        right = [*(grade_answer(problem.answer, answer, question).correct for answer in answers), False]
        rows.append([(numbers[text], right[numbers[text]], tokens) for text, tokens in samples])
    given, scores, lengths = np.array(rows).transpose(2, 0, 1)
    return Samples(given, scores.astype(float), lengths.astype(float), lengths.astype(float))


def drawn(samples: Samples, rows: Rows, random: np.random.Generator) -> Samples:
    """16 different samples for each of `rows`, in a random order."""
    return samples.picked(rows, random.random((len(rows), samples.answers.shape[1])).argsort(axis=1)[:, :VOTES])


def part(samples: Samples, rows: Rows) -> Samples:
    return samples.picked(rows, np.arange(VOTES)[None])


def folds(samples: Samples, random: np.random.Generator) -> Iterator[tuple[Rows, Rows, Rows]]:
    """The training, validation and held-out rows."""
    dealt = np.array_split(random.permutation(len(samples.answers)), FOLDS)
    for fold, held_out in enumerate(dealt):
        others = np.concatenate(dealt[:fold] + dealt[fold + 1 :])
        yield others[::2], others[1::2], held_out


def vote(depth: int = DEPTH, rule: StoppingRule | None = None, early_stop: bool = False) -> Candidate:
    return cache(lambda votes: votes.merit(depth, rule, early_stop))


def keeping(share: float, candidates: list[Candidate], votes: Votes) -> Candidate:
    """The cheapest that keeps this share of the whole vote's gain. The first two are one attempt and the whole vote."""
    one, whole = (each(votes).score for each in candidates[:2])
    enough = [each for each in candidates if each(votes).score >= one + share * (whole - one) - 1e-9]
    return min(enough or candidates[1:2], key=lambda each: each(votes).cost)


def measure(samples: Samples, repeats: int) -> dict[str, tuple[float, float]]:
    """For each way to stop, the held-out share of the gain that it keeps, and its reply tokens in single attempts."""
    totals: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros(2))
    for seed in range(repeats):
        random = np.random.default_rng([seed, 1])
        seen = drawn(samples, np.arange(len(samples.answers)), random)
        for train, validation, held_out in folds(samples, random):
            rules = fitted_rules(Votes(part(seen, train).resampled(seed)).cases(len(train)), THRESHOLDS, 1.0)
            ends, early_stop = [vote(0), vote()], vote(early_stop=True)
            fitted, tuned = ([*ends, *(vote(rule=rule) for rule in each)] for each in (rules, ADAPTIVE))
            compiled = [*fitted, *map(vote, range(1, DEPTH)), early_stop]
            choosing = Votes(part(seen, validation).resampled(seed))
            both = Votes(part(seen, np.concatenate([train, validation])).resampled(seed))
            adaptive = vote(rule=StoppingRule(threshold=float(np.log(0.05)), weights=Weights(share=0.0)))
            chosen = {"one": ends[0], "whole": ends[1], "early_stop": early_stop, "adaptive": adaptive}
            chosen["within"] = compiled[cheapest_within([each(choosing) for each in compiled], 1)]
            for aim in AIMS:
                for (who, rivals), (rows, votes) in product(
                    {"fitted": fitted, "tuned": tuned}.items(), {"half": choosing, "both": both}.items()
                ):
                    chosen[f"{who} {rows} {aim}"] = keeping(aim, rivals, votes)
            testing = Votes(drawn(samples, np.repeat(held_out, HELD_OUT_DRAWS), random))
            for name, candidate in chosen.items():
                totals[name] += len(held_out) * np.array(candidate(testing)[:2])
    one, whole = totals["one"], totals["whole"]
    return {name: ((each[0] - one[0]) / (whole[0] - one[0]), each[1] / one[1]) for name, each in totals.items()}


def cost_to_keep(found: dict[str, tuple[float, float]], who: str) -> float:
    """The least cost at which the held-out curve keeps 90%. Between two points, a mixture of the two is as good."""
    points = [found["one"], found["whole"], *(found[f"{who} {aim}"] for aim in AIMS)]
    return min(
        low[1] + (high[1] - low[1]) * (KEPT - low[0]) / (high[0] - low[0])
        for low in points
        for high in points
        if low[0] < KEPT <= high[0]
    )


def main(folder: str, repeats: str = "10") -> None:
    paths = [path for path in sorted(Path(folder).rglob("*.jsonl")) if recording_at(path).fewest >= VOTES]
    results = {str(path.relative_to(folder)): measure(graded(path), int(repeats)) for path in paths}
    groups = {name: [found] for name, found in results.items()}
    for subfolder in dict.fromkeys(str(Path(name).parent) for name in results):
        groups[f"mean of {subfolder}"] = [each for name, each in results.items() if str(Path(name).parent) == subfolder]
    groups["mean of all"] = list(results.values())

    def table(title: str, columns: dict[str, str], curves: dict[str, str]) -> None:
        print(f"\n{title}\n{'':32}", *(f"{name:>15}" for name in [*columns, *curves]))
        for name, members in groups.items():
            means = (np.mean([each[key] for each in members], axis=0) for key in columns.values())
            exact = (np.mean([cost_to_keep(each, who) for each in members]) for who in curves.values())
            cells = [*(f"{cost:9.2f} {kept:5.0%}" for kept, cost in means), *(f"{each:15.2f}" for each in exact)]
            print(f"{name:32}", *cells)

    print("Replay. Held out: reply tokens in single attempts, and the share of the gain of a vote of 16 that is kept.")
    for rows, words in {"half": "the validation half", "both": "both halves"}.items():
        aimed = {"Adaptive 0.95": "adaptive", "Adaptive, tuned": f"tuned {rows} {KEPT}"}
        aimed["Fitted rule"] = f"fitted {rows} {KEPT}"
        curves = {"Tuned, at 90%": f"tuned {rows}", "Fitted, at 90%": f"fitted {rows}"}
        table(f"Thresholds that aim at 90% on {words}; and each curve where it keeps just 90%.", aimed, curves)
    table("What a compile saves.", {"early_stop": "early_stop", "--within 1": "within"}, {})


if __name__ == "__main__":
    main(*sys.argv[1:])
