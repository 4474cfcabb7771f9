"""Signs of a mistake, recalculation, the scorer gate and its optimizer."""

import json
import math
import random
import subprocess
import sys
from pathlib import Path

import dspy
import pytest
from support import reply_as, sums

from reflectune import MAPS, InputError, Oracle, ReflectionTuner, Resample, Scorer, estimate_pass, evaluate, load, save
from reflectune.evaluation import record_file
from reflectune.evaluation.depths import recorded_depths
from reflectune.metrics.arithmetic.recalculation import recalculated
from reflectune.metrics.dspy_metrics import answer_match
from reflectune.metrics.signs import signs_of
from reflectune.modules.scoring import DEFAULT_WEIGHTS, TRAITS, chances, weight_of
from reflectune.optimizers.controls import resampling_for, voting_for
from reflectune.optimizers.harvest import harvest
from reflectune.optimizers.scorer_fitting import Poll, fitted

QUESTION = "Ana buys 7 boxes of 12 pens and gives away 19 pens. How many are left?"
SOUND = "She buys 7 * 12 = 84 pens.\nShe has 84 - 19 = 65 left.\nAnswer: 65"
HASTY = "She buys 7 * 12 = 84 pens.\nAnswer: 84"
SLIPPED = "She buys 7 * 12 = 86 pens.\nShe has 86 - 19 = 67 left.\nAnswer: 67"
EQUAL = dict.fromkeys(TRAITS, 0.0) | {"sharpness": 2.0, "doubt": 0.0}


def replies(server, *texts):
    remaining = iter(texts)
    server.script = lambda asked: next(remaining)


@pytest.mark.parametrize(
    ("solution", "answer", "signs"),
    [
        ("7 boxes * 12 pens = 84 pens. Then 84 - 19 = 65.", "65", set()),
        (r"\(7 \times 12 = 84\), and \(84 - 19 = \boxed{65}\)", "65", set()),
        ("She gives away 19. She buys 7 * 12 = 84.", "84", {"unused_number"}),
        ("7 * 12 = 84. 84 - 19 = 65. 65 - 19 = 46.", "46", {"reused_number"}),
        ("7 * 12 = 84. 84 - 19 = 65. 65 + 30 = 95.", "95", {"invented_number"}),
        ("7 * 12 = 84. 19 + 1 = 20.", "20", {"unused_result"}),
        ("7 * 12 = 86. 86 - 19 = 67.", "67", {"slip"}),
        ("7 * 12 = 84. 19 - 84 = -65.", "-65", {"not_positive"}),
        ("7 * 12 = 84. 84 - 19 = 65. 65 / 2 = 32.5.", "$32.50", {"fractional"}),
    ],
)
def test_each_sign_is_seen_where_it_is(solution, answer, signs):
    assert signs_of(QUESTION, solution, answer) == signs


@pytest.mark.parametrize("text", ["", "9" * 30_000, "1 / 0 = 0", "1 + " * 3000, "\u0663 + \u0663 = \u0667", "1/0"])
def test_any_text_has_signs_and_survives_recalculation(text):
    assert signs_of(text, text, text) <= set(TRAITS)
    assert recalculated(text, text, text) == (text, text)


@pytest.mark.parametrize(
    ("solution", "answer", "corrected"),
    [
        ("7 * 12 = 86.\n86 - 19 = 67.", "67", ("7 * 12 = 84.\n84 - 19 = 65.", "65")),
        ("7 * 12 = 86, so 86 pens. So $86 - 19 = $67.", "$67", ("7 * 12 = 84, so 84 pens. So $84 - 19 = $65.", "$65")),
        ("7 * 12 = 84.\n84 - 19 = 65.", "65", None),
        ("7 * 12 = 19.\n19 - 19 = 0.", "0", None),  # Which 19 is meant?
        ("7 * 12 = 84.\n19 - 84 = 65.", "65", None),  # The step is reversed, and its result is right.
        ("7 * 12 = 86.\nx + 19 = 86, so x = 67.", "67", None),  # The correction cannot be carried on.
    ],
)
def test_a_slip_is_carried_through_or_left_alone(solution, answer, corrected):
    assert recalculated(QUESTION, solution, answer) == (corrected or (solution, answer))


def test_a_recalculated_attempt_keeps_the_reply_and_is_no_exemplar(server, lm):
    server.script = lambda asked: SLIPPED
    problem = dspy.Example(question=QUESTION, answer="65")
    assert Resample(depth=1)(question=QUESTION).answer == "67"
    result = evaluate(Resample(depth=1, recalculate=True), [problem])
    (first,) = result.records[0].attempts
    assert (result.correct, first.samples[0].answer, first.steps[0].outputs["answer"]) == (1, "65", "67")
    assert not harvest(result, answer_match).pools


def test_the_controls_recalculate_too(server, lm):
    server.script = lambda asked: SLIPPED
    program = MAPS(recalculate=True)
    assert [each(program)(question=QUESTION).answer for each in (voting_for, resampling_for)] == ["65", "65"]


def test_one_sound_solution_outweighs_two_hasty_ones(server, lm):
    replies(server, HASTY, HASTY, SOUND)
    weights = EQUAL | {"unused_number": -1}
    assert Resample(2, Scorer(1, samples=0, weights=weights))(question=QUESTION).answer == "65"
    assert Resample(2, Scorer(1, samples=0, weights=EQUAL))(question=QUESTION).answer == "84"


@pytest.mark.parametrize(("confidence", "calls"), [(0.5, 2), (0.79, 2), (0.81, 3), (0.93, 4), (1, 6)])
def test_it_stops_when_the_chance_passes_the_confidence(server, lm, confidence, calls):
    server.script = lambda asked: SOUND  # n equal votes give the chance n^2 / (n^2 + 1).
    program = Resample(3, Scorer(confidence, samples=2, weights=EQUAL))
    prediction = program(question=QUESTION)
    assert (prediction.usage.calls, prediction.attempts[-1].gate.passed) == (calls, confidence < 1)
    estimate = estimate_pass(program, [{"question": QUESTION}])
    assert estimate.low.calls <= calls <= estimate.high.calls == 6


def test_stored_records_give_each_depths_weighted_vote(server, lm):
    replies(server, HASTY, SOUND, HASTY, HASTY)
    program = Resample(3, Scorer(1, samples=0, weights=EQUAL | {"unused_number": -1}))
    result = evaluate(program, [dspy.Example(question=QUESTION, answer="65")])
    stored = record_file.from_bytes(record_file.to_bytes(result), "records")
    assert [each.records[0].answer for each in recorded_depths(stored, 3).values()] == ["84", "65", "65", "84"]


@pytest.mark.parametrize(
    "options",
    [
        {"confidence": 80},
        {"confidence": math.nan},
        {"samples": -1},
        {"weights": [1]},
        {"weights": {"slips": 1}},
        {"weights": {"slip": "1"}},
        {"weights": {"sharpness": 0}},
    ],
    ids=str,
)
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError):
        Scorer(**options)


def test_the_fit_recovers_the_weights_that_made_the_data():
    rng, truth, polls = random.Random(0), EQUAL | {"slip": -1.0, "fractional": 0.5, "doubt": 1.0}, []
    for _ in range(600):
        traits = [frozenset(name for name in ("slip", "fractional") if rng.random() < 0.5)]
        (chance,) = chances([weight_of(traits[0], truth)], truth)
        polls.append(Poll(traits, [[0]], [rng.random() < chance]))
    fit = fitted(polls, EQUAL)
    for traits in ({"slip"}, {"fractional"}, set()):
        found, true = (chances([weight_of(traits, each)], each)[0] for each in (fit, truth))
        assert found == pytest.approx(true, abs=0.06)
    assert fitted([], DEFAULT_WEIGHTS) == DEFAULT_WEIGHTS


def careless(asked):
    """Greedy answers to odd problems leave a number out, and samples do not."""
    if asked.number % 2 and not asked.temperature:
        return f"{asked.number} + 0 = {asked.number}.\nAnswer: {asked.number}"
    return f"{asked.number} + 1000 = {asked.gold}.\nAnswer: {asked.gold}"


def test_the_optimizer_fits_a_gate_that_a_file_keeps(server, lm):
    server.script = careless
    tuner = ReflectionTuner(optimizer="scorer", trials=5, cost="completion_tokens")
    tuned = tuner.compile(Resample(depth=1), trainset=sums(10, 22), valset=sums(30, 38))
    assert tuned.gate.weights["unused_number"] < DEFAULT_WEIGHTS["unused_number"]
    save(tuned, "program.json")
    assert load("program.json").gate.state() == tuned.gate.state()
    won, untuned = evaluate(load("program.json"), sums(50, 58)), evaluate(Resample(depth=1), sums(50, 58))
    assert won.correct == 8 and won.usage.calls < untuned.usage.calls


def test_the_command_stays_inside_its_forecast(cli, server):
    server.script = lambda asked: reply_as(asked, len(asked.text) % 2)
    sizes = ["--train-size", 3, "--val-size", 3, "--test-size", 3, "--trials", 3, "--depth", 1]
    command = ["compile", "--optimizer", "reflection,scorer", *sizes, "--json", *server.flags]
    forecast = json.loads(cli(*command, "--dry-run").out)
    done = cli(*command)
    assert done.code == 0, done.err
    assert forecast["low"]["calls"] <= json.loads(done.out)["paid_calls"] <= forecast["high"]["calls"]


@pytest.mark.parametrize("program", [MAPS(depth=0), MAPS(gate=Oracle())], ids=["no layers", "oracle"])
def test_the_optimizer_refuses_what_it_cannot_fit(server, lm, program):
    with pytest.raises(InputError, match="scorer optimizer"):
        ReflectionTuner(optimizer="scorer").compile(program, trainset=sums(0, 4))
    assert not server.requests


def test_the_default_weights_follow_from_the_stored_attempts():
    script = Path(__file__).parents[1] / "benchmarks" / "gsm8k" / "replay.py"
    printed = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True).stdout
    assert json.loads(printed.rpartition("weights:")[2].replace("'", '"')) == pytest.approx(DEFAULT_WEIGHTS, abs=0.02)
