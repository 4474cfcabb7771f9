"""Clustered intervals and tests: against other implementations, and against a simulated truth."""

import importlib.util
import itertools
import re
from collections import Counter
from dataclasses import replace

import dspy
import numpy as np
import pytest
from scipy import stats
from speedups import set_aside_survivors
from support import ROOT

from reflectune import load_problems
from reflectune.evaluation import Evaluation, Record
from reflectune.evaluation.statistics.clusters import Cluster
from reflectune.evaluation.statistics.intervals import PairedDifference, accuracy_interval, as_a_family, holm
from reflectune.evaluation.statistics.sample_size import problems_to_settle
from reflectune.evaluation.statistics.verdicts import sample_size_warning, signed_range, verdict
from reflectune.optimizers.costs import Cost
from reflectune.optimizers.ranking import Scored, recommend
from reflectune.runtime.budget.usage import Usage


def scored(problems, is_right, calls=1):
    usage = Usage(calls, 10 * calls, 5 * calls)
    return Evaluation([Record(each, "right" if is_right(each) else "wrong", usage) for each in problems], False)


def templated(templates, each, **details):
    return [
        dspy.Example(question=f"{details} {template}/{n}?", answer="1", template=template, **details)
        for template in range(templates)
        for n in range(each)
    ]


@pytest.fixture(scope="module")
def simulation():
    spec = importlib.util.spec_from_file_location("simulation", ROOT / "benchmarks/coverage.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_problems_that_stand_alone_get_the_plain_figures():
    problems = templated(40, 1)
    first, second = scored(problems, lambda p: p.template < 20), scored(problems, lambda p: 2 <= p.template < 31)
    assert first.interval == pytest.approx(stats.binomtest(20, 40).proportion_ci(method="wilson"))
    assert second.against(first) == PairedDifference(40, 11, 2)
    assert second.against(first).p_value == pytest.approx(stats.binomtest(11, 13).pvalue)


def test_copies_of_a_result_are_no_further_evidence():
    def figures(problems):
        first, second = scored(problems, lambda p: p.template < 5), scored(problems, lambda p: p.template < 9)
        gain = second.against(first)
        return (*first.interval, *gain.interval, gain.p_value)

    alone = figures(templated(18, 1))
    assert figures(templated(18, 50)) == pytest.approx(alone)
    repeats = [dspy.Example(question=f"{n}?", answer="1") for n in range(18)] * 5
    assert scored(repeats, lambda p: int(p.question[:-1]) < 5).interval == pytest.approx(alone[:2])


def test_a_gain_on_two_templates_is_no_evidence_and_the_plain_p_stands_beside_it():
    problems = load_problems("generated")
    lucky = {problem.template for problem in problems[:2]}
    gain = scored(problems, lambda p: p.template in lucky).against(scored(problems, lambda p: False))
    figures = gain.figures()
    assert (figures["clusters"], figures["p_value"]) == (18, pytest.approx(0.5))
    assert figures["mcnemar_p_value"] == pytest.approx(2.0**-35)
    assert verdict(gain, "it").startswith("No evidence") and "324 problems in 18 clusters" in verdict(gain, "it")


def test_a_sweep_recommends_no_dearer_setting_for_a_gain_on_two_templates():
    problems = templated(18, 10)
    cheap = Scored(None, scored(problems, lambda p: p.template < 8))
    assert recommend([cheap, Scored(None, scored(problems, lambda p: p.template < 10, 3))], Cost()) is cheap
    assert recommend([cheap, Scored(None, scored(problems, lambda p: p.template < 16, 3))], Cost()) is not cheap


def test_a_sweep_does_not_recommend_what_a_deeper_run_of_the_same_model_beats():
    problems = templated(40, 1)
    shallow, deep = (Scored(None, scored(problems, lambda p, n=n: p.template < n, n)) for n in (20, 28))
    other_model = Scored(None, scored(problems, lambda p: p.template > 10, 99))
    assert recommend([shallow, other_model], Cost()) is shallow
    assert recommend([shallow, deep, other_model], Cost()) is deep


@pytest.mark.parametrize(
    ("first", "second", "clusters"),
    [("a.csv", "b.csv", 6), ("hf:a/b", "hf:a/c", 6), ("gsm-symbolic:p1", "gsm-symbolic:p2 (in thirds)", 3)],
)
def test_templates_are_shared_only_within_a_data_set(first, second, clusters):
    problems = templated(3, 2, source=first) + templated(3, 2, source=second)
    assert scored(problems, bool).figures()["clusters"] == clusters


def test_a_variant_is_in_one_cluster_with_its_original():
    variants = [dspy.Example(question=f"{n}?", answer="1", original_question="The  first?") for n in range(3)]
    assert scored([dspy.Example(question="The first?", answer="1"), *variants], bool).clusters == (Cluster(4, 4),)


def test_the_interval_is_gaffkes(rng):
    """Against its definition, drawn at random; and against Clopper and Pearson's, which it is if nothing changed."""
    for changes in ([1] * 7 + [-1] + [0] * 52, rng.uniform(-0.3, 0.8, 25).tolist()):
        weights = rng.dirichlet(np.ones(len(changes) + 1), 40_000)
        ends = np.quantile(weights @ [*changes, -1], 0.025), np.quantile(weights @ [*changes, 1], 0.975)
        assert PairedDifference.of_independent(changes).interval == pytest.approx(ends, abs=0.005)
    most = stats.binomtest(0, 50).proportion_ci().high
    assert PairedDifference(50, 0, 0).interval == pytest.approx((-most, most))


def test_the_interval_keeps_its_level_on_every_outcome_of_twelve_problems():
    outcomes = np.array([(up, down, 12 - up - down) for up in range(13) for down in range(13 - up)])
    lows = np.array([PairedDifference(12, up, down).interval[0] for up, down, _ in outcomes])
    for up, down in itertools.product(np.arange(0.01, 1, 0.07), repeat=2):
        if up + down < 1:
            assert stats.multinomial.pmf(outcomes, 12, [up, down, 1 - up - down])[lows > up - down].sum() <= 0.025


def test_a_verdict_its_printed_interval_and_its_p_always_agree(rng):
    def drawn():
        n, each = rng.choice([1, 8, 30, 60, 250, 1200]), rng.choice([1, 1, 4])
        lean = np.clip(rng.choice([-1, 1]) * rng.uniform(0, 1.5) / n**0.5, -0.2, 0.2)  # Near the edge of a verdict.
        changes = rng.choice([1, -1, 0], (n, each), p=[0.2 + lean, 0.2 - lean, 0.6])
        kind = rng.choice(["right or wrong", "graded", "proofs"])
        changes = changes * rng.choice([0.1, 0.5, 1], changes.shape) if kind == "graded" else changes
        clusters = tuple(Cluster(each, total) for total in changes.sum(axis=1).tolist()) if each > 1 else ()
        paired = replace(PairedDifference.of_independent(changes.ravel().tolist()), clusters=clusters)
        return replace(paired, by_points=kind == "proofs").after_choosing_among(rng.choice([1, 1, 7]))

    set_aside_survivors()  # statsmodels collects garbage at every correction.
    seen = Counter()
    for size in [1, 2, 5] * 40:
        for paired, p_value in as_a_family([drawn() for _ in range(size)]):
            said = verdict(paired, "it")
            low, high = map(float, re.search(r"95% interval (\S+) to ([-+.\d]+)", said).groups())
            word = "Better" if low > 0 else "Worse" if high < 0 else "No"
            assert said.startswith(word) and (p_value < 0.05) == (word != "No"), said
            assert paired.interval[0] <= paired.difference <= paired.interval[1]
            seen[word] += 1
    assert min(seen[word] for word in ("Better", "Worse", "No")) > 30


@pytest.mark.parametrize(
    ("interval", "text"),
    [((0.0004, 0.19), "+0.04 to +19.00"), ((-0.004, 0.19), "0 to +19"), ((-0.19, -0.004), "-19.0 to -0.4")],
)
def test_rounding_keeps_an_interval_on_its_side_of_zero(interval, text):
    assert signed_range(interval) == text


def test_one_template_is_one_observation():
    assert accuracy_interval(50, 50, [Cluster(50, 50)]) == pytest.approx(accuracy_interval(1, 1))
    gain = PairedDifference(50, 50, 0, clusters=(Cluster(50, 50),))
    assert gain.p_value == 1 and "300 test problems from 6 clusters" in sample_size_warning(gain)


def test_a_sample_that_is_too_small_says_what_would_settle_the_matter():
    assert sample_size_warning(PairedDifference(20, 3, 1)) == (
        "The sample is too small to show a gain: it has 20 problems. "
        "It would take about 175 test problems to show a difference of 10 points."
    )


def test_one_wrong_answer_does_not_narrow_the_interval_of_a_perfect_score_by_much():
    perfect = accuracy_interval(324, 324, [Cluster(18, 18)] * 18)
    nearly = accuracy_interval(323, 324, [Cluster(18, 18)] * 17 + [Cluster(18, 17)])
    assert perfect == pytest.approx(accuracy_interval(18, 18))
    assert nearly[0] == pytest.approx(perfect[0], abs=0.01)


def test_the_advised_size_is_near_connors_and_finite_for_no_difference():
    # Connor's formula gives 155 for 15% fixed and 5% broken; an exact test needs a few more.
    assert 155 < problems_to_settle(PairedDifference(20, 3, 1)).problems < 185
    same = problems_to_settle(PairedDifference(100, 0, 0))
    assert same.difference == 0.02 and 300 < same.problems < 600
    assert problems_to_settle(PairedDifference(100, 10, 10)).problems > 5 * same.problems


@pytest.mark.parametrize(("design", "likeness"), [("300 alone", 0), ("18 x 18", 0.3), ("8 unequal", 0.7)])
def test_intervals_cover_and_tests_hold_their_level_where_plain_ones_fail(simulation, rng, design, likeness):
    sizes = simulation.DESIGNS[design]
    accuracy = simulation.accuracy_coverage(rng, sizes, 0.7, likeness, 1000)
    null = simulation.paired_figures(rng, sizes, 0.1, 0.1, likeness, 400)
    gain = simulation.paired_figures(rng, sizes, 0.15, 0.05, likeness, 400)
    assert min(accuracy["covers"], null["covers"], gain["covers"]) >= 0.92 and null["rejects"] <= 0.07
    if likeness:
        assert max(accuracy["plain covers"], null["plain covers"]) < 0.8 and null["plain rejects"] > 0.15
    if design != "8 unequal":  # An interval of everything would cover too, and a test that never rejects would hold.
        assert accuracy["covers"] < 0.98 and gain["covers"] < 0.995 and gain["rejects"] > 0.3


def test_holm_and_friedman_hold_their_level(simulation, rng):
    assert holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])
    set_aside_survivors()  # statsmodels collects garbage at every correction.
    family = simulation.family_errors(rng, simulation.DESIGNS["18 x 18"], 0.3, 5, 300)
    assert family["Holm rejects"] <= 0.07 < 0.11 < family["uncorrected rejects"]
    for rows, columns in [(4, 3), (20, 4)]:
        ranks = simulation.rank_errors(rng, rows, columns, 300)
        assert 0.01 < ranks["a pair differs"] <= ranks["Friedman rejects"] <= 0.08


@pytest.mark.parametrize(("size", "likeness"), [(1, 0), (18, 0.3)])
def test_the_advised_size_has_the_promised_power(simulation, rng, size, likeness):
    assert 0.72 <= simulation.power_as_advised(rng, size, 0.15, 0.05, likeness, 300)["power"] <= 0.92
