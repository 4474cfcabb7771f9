"""A metric that is graded from 0 to 1: its mean, intervals, paired tests and races, and how they are worded."""

import random
from itertools import product

import pytest
from support import sums

from reflectune import CoT, Resample, Reward, compare, evaluate
from reflectune.cli.render.compare import print_comparison
from reflectune.evaluation import Evaluation, Record, trace
from reflectune.evaluation.runs.descriptions import score_of
from reflectune.evaluation.statistics.clusters import sign_flip_tail
from reflectune.evaluation.statistics.intervals import PairedDifference, accuracy_interval
from reflectune.experiments.report.writing import write_report
from reflectune.optimizers.costs import Cost
from reflectune.optimizers.racing import trails
from reflectune.optimizers.ranking import Scored, recommend
from reflectune.runtime.budget.usage import Usage

PROBLEMS = sums(0, 12)


def scoring(scores, tokens=1):
    return Evaluation(
        [
            Record(problem, "wrong", Usage(1, tokens, 0), partial_score=score)
            for problem, score in zip(PROBLEMS, scores, strict=True)
        ]
    )


def test_accuracy_is_the_mean_score_and_correct_counts_the_full_ones(lm, no_plots):
    scores = {"1000": 1, "1001": 0.5, "1002": 0.25, "1003": 0}
    result = evaluate(CoT(), sums(0, 4), metric=lambda example, prediction: scores[example.answer])
    assert (result.accuracy, result.score, result.correct) == (0.4375, 0.4375, 1)
    assert [each.score for each in result.records] == [1, 0.5, 0.25, 0]
    assert result.interval == result.score_interval == accuracy_interval(1.75, 4)
    assert score_of(result).startswith("a mean score of 43.8% on 4 problems (95% interval")


def test_the_size_of_a_gap_counts_and_not_only_its_sign(capsys):
    """Eight large gains and four tiny losses, which a sign test could not tell from chance."""
    before, after = scoring([0.3] * 12), scoring([0.9] * 8 + [0.29] * 4, tokens=2)
    paired = after.against(before)
    assert (paired.fixed, paired.broken, paired.difference) == (8, 4, pytest.approx(4.76 / 12))
    assert paired.p_value < 0.05 < paired.mcnemar_p_value
    assert trails(before.records, after.records, 0.01) and not trails(after.records, before.records, 0.5)
    assert recommend([Scored(CoT(), before), Scored(CoT(), after)], Cost("tokens")).result is after
    print_comparison(compare(before, after))
    said = " ".join(capsys.readouterr().out.split())
    assert "Mean score" in said and "Better than run 1 (+40 points of mean score" in said and "Right" not in said


def test_the_sign_flip_test_counts_every_way_to_swap():
    gaps = [0.5, -0.25, 0.125, 1, 0.75, -0.5, 0.25]
    sums_ = [
        abs(sum(gap * sign for gap, sign in zip(gaps, signs, strict=True))) for signs in product((1, -1), repeat=7)
    ]
    assert 2 * sign_flip_tail(gaps)[0] == sum(each >= sum(gaps) for each in sums_) / 2**7


@pytest.mark.parametrize(("fixed", "broken"), [(0, 0), (6, 0), (9, 3), (1100, 1000)])
def test_for_whole_scores_nothing_changes(fixed, broken):
    changes = [1.0] * fixed + [-1.0] * broken + [0.0] * 5
    counted = PairedDifference(len(changes), fixed, broken)
    assert PairedDifference.of_independent(changes) == counted
    at_most, _ = sign_flip_tail(change / 2 for change in changes)
    assert min(2 * at_most, 1) == pytest.approx(counted.p_value, abs=0.002)


@pytest.mark.parametrize("cluster", [1, 4])
def test_intervals_cover_and_the_test_holds_its_level(cluster):
    """Two equal programs, with a true mean of 0.75. A template's problems share their luck."""
    rng, trials = random.Random(0), 200
    problems = [each.copy(template=place // cluster) for place, each in enumerate(sums(0, 24))]

    def run():
        luck = [rng.choice((0.05, 0.85, 0.9, 0.95, 0.75, 0.75)) for _ in problems]
        scores = [luck[each.template] + rng.uniform(0, 0.05) + 1 / 60 for each in problems]
        pairs = zip(problems, scores, strict=True)
        return Evaluation([Record(each, "wrong", Usage(), partial_score=min(score, 1)) for each, score in pairs])

    results = [(first, first.against(run())) for first in (run() for _ in range(trials))]
    assert sum(low <= 0.75 <= high for low, high in (first.interval for first, _ in results)) >= 0.95 * trials
    assert sum(low <= 0 <= high for low, high in (paired.interval for _, paired in results)) >= 0.93 * trials
    assert sum(paired.p_value < 0.05 for _, paired in results) <= 0.08 * trials


@pytest.mark.mlflow
def test_a_report_and_a_trace_give_the_checkers_graded_score(server, lm, no_plots, tmp_path):
    server.script = lambda asked: f"I counted.\nAnswer: {6 if asked.temperature else 4}"
    program = Resample(1, Reward(lambda args, pred: pred.answer, 8), signature="box -> answer: int")
    result = evaluate(program, [{"box": "<b>Red</b>"}, {"box": "Blue"}])
    write_report(result.run_id, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "a mean score of 75.0% on 2 problems" in page and "Mean score by depth" in page
    assert "No answer was checked against an answer key" in page
    (traced,) = trace(result.run_id, 0)
    assert (traced["score"], traced["question"], traced["layers"][0]["gate"]["score"]) == (0.75, "<b>Red</b>", 4)
    assert traced["why"].startswith("The answer scores 0.75 of 1. No attempt passed the gate, so the best-scored")
