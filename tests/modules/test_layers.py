"""Gates, the vote, and the calls that each layer makes."""

import dspy
import pytest
from support import Cut, in_turn, reply_as, sums

from reflectune import LM, MAPS, Agreement, Baseline, CoT, InputError, Oracle, Resample, SelfReflection
from reflectune.signatures.reflection import BRIEF_FALLBACK, DOUBTED, FIVE_PARTS, WRONG

QUESTION = "What is 7 + 1000?"
pytestmark = pytest.mark.usefixtures("lm")


def solve(program, server, *answers):
    server.script = in_turn(*answers)
    return program(question=QUESTION)


@pytest.mark.parametrize(("program", "exemplars"), [(Baseline(), 0), (CoT(), 8), (CoT(zero_shot=True), 0)])
def test_single_pass_programs_make_one_call(server, program, exemplars):
    solve(program, server, 5)
    assert [(asked.exemplars, asked.user) for asked in server.requests] == [(exemplars, QUESTION)]


def test_the_paper_style_follows_the_published_steps(server):
    prediction = solve(MAPS(gate=Oracle(sums(7, 8)), style="paper"), server, 11, 12, 1007)
    layer = [("meta_prompter", 1.0), ("reflector", 0), ("answerer", 0)]
    assert [(asked.role, asked.temperature) for asked in server.requests] == [("solver", 0), *layer, *layer]
    second_reflection, second_answer = server.requests[5:7]
    assert all(part in second_reflection.user for part in ("Mind the carry.", QUESTION, "11; 12", WRONG))
    assert "Adding them up." not in second_reflection.text
    assert "I dropped a carry." in second_answer.user
    assert [attempt.gate.passed for attempt in prediction.attempts] == [False, False, True]
    assert (prediction.attempts[1].prompt, prediction.attempts[1].reflection) == (
        "Mind the carry.",
        "I dropped a carry.",
    )
    assert prediction.answer == "1007"


def test_the_compact_style_makes_two_calls_a_layer(server):
    prediction = solve(MAPS(depth=1, gate="none", style="compact"), server, 11, 12)
    assert server.roles == ["solver", "meta_prompter", "reflector"]
    layer = prediction.attempts[1]
    assert (layer.reflection, layer.solution, layer.answer) == ("I dropped a carry.", "Adding again.", "12")
    assert layer.usage.calls == 2


def test_the_default_style_follows_the_model():
    program = MAPS()
    assert program.style == "paper"
    with dspy.context(lm=LM("local/smollm2-135m")):
        assert program.style == "compact"
        assert [name for name, _ in program.named_predictors()] == [
            "solver",
            "compact_meta_prompter",
            "compact_reflector",
        ]


def test_a_reused_prompt_is_written_once(server):
    prediction = solve(MAPS(gate="none", reuse_prompt=True), server, 1, 2, 3, 4)
    assert server.roles.count("meta_prompter") == 1
    assert {attempt.prompt for attempt in prediction.attempts[1:]} == {"Mind the carry."}


@pytest.mark.parametrize(("style", "fallback"), [("paper", FIVE_PARTS), ("compact", BRIEF_FALLBACK)])
def test_a_cut_off_prompt_is_not_used(server, style, fallback):
    server.script = lambda asked: Cut("Half a pro") if asked.role == "meta_prompter" else reply_as(asked, 1)
    assert MAPS(1, "none", style)(question=QUESTION).attempts[1].prompt == fallback
    assert not any("Half a pro" in asked.text for asked in server.requests)


def test_self_reflection_reflects_once_on_a_worked_example(server):
    solve(SelfReflection(gate="none"), server, 1, 2)
    assert [(asked.role, asked.exemplars) for asked in server.requests] == [
        ("solver", 8),
        ("reflector", 1),
        ("answerer", 0),
    ]


def test_resampling_draws_distinct_samples_that_see_no_answer(server):
    solve(Resample(depth=2), server, 1, 2, 3, 4)
    assert [asked.temperature for asked in server.requests] == [0, 0.7, 0.7, 0.7]
    assert len({asked.text for asked in server.requests}) == 1


def test_depth_zero_makes_no_gate_call(server):
    assert solve(MAPS(depth=0), server, 5).attempts[0].gate is None
    assert server.roles == ["solver"]


def test_agreement_is_by_mathematical_equivalence(server):
    attempt = solve(MAPS(), server, "0.5", r"\frac{1}{2}").attempts[0]
    assert attempt.gate.passed
    assert (attempt.usage.calls, attempt.gate.usage.calls) == (1, 1)


def test_a_later_attempt_stands_if_it_agrees_with_the_sample(server):
    prediction = solve(MAPS(style="compact"), server, 1, 2, 3, 2)
    assert [attempt.answer for attempt in prediction.attempts] == ["1", "3", "2"]
    assert prediction.answer == "2"
    assert server.roles.count("sample") == 1


def test_deep_resampling_does_not_end_on_a_wrong_sample_that_it_has_outvoted(server):
    prediction = solve(Resample(depth=4), server, 316, 313, 316, 312, 316, 313)
    assert (prediction.attempts[-1].answer, prediction.answer) == ("313", "316")


def test_more_samples_are_drawn_only_as_needed(server):
    assert solve(MAPS(gate=Agreement(samples=4)), server, 1, 2, 1).attempts[0].gate.passed
    assert server.roles == ["solver", "sample", "sample"]


def test_having_no_answer_is_not_agreement(server):
    server.script = lambda asked: "I cannot tell."
    assert [attempt.gate.passed for attempt in Resample(depth=1)(question=QUESTION).attempts] == [False, False]


@pytest.mark.parametrize(
    ("gate", "answers", "winner"),
    [
        ("none", [1, 2, 3, 4], "1"),
        ("none", [1, "0.5", 3, "1/2"], "0.5"),
        ("none", [1, 2, 2, 1], "1"),
        ("none", ["", "", "", 4], "4"),
        (Agreement(samples=2), [1, 9, 9, 2, 3, 4], "9"),
    ],
)
def test_when_no_attempt_passes_all_vote_and_ties_go_to_the_earliest(server, gate, answers, winner):
    assert solve(Resample(depth=3, gate=gate), server, *answers).answer == winner


@pytest.mark.parametrize(
    ("gate", "said", "unsaid"), [("agreement", DOUBTED, WRONG), (Oracle(sums(7, 8)), WRONG, DOUBTED)]
)
@pytest.mark.parametrize("make", [SelfReflection, lambda gate: MAPS(1, gate, "compact")])
def test_only_the_oracle_says_wrong_in_exemplars_too(server, make, gate, said, unsaid):
    solve(make(gate=gate), server, 1, 2, 3)
    reflection = server.requests[server.roles.index("reflector")]
    assert reflection.text.count(said) == reflection.exemplars + 1
    assert unsaid not in reflection.text


def test_the_oracle_is_not_shown_exemplars_that_keep_an_answer():
    program = MAPS(style="compact")
    program.compact_reflector.demos = [{"earlier_answers": "3; 4", "feedback": DOUBTED, "answer": a} for a in "45"]
    assert [demo["answer"] for demo in program.changed(gate="oracle").exemplars("reflector")] == ["5"]


def test_the_oracle_refuses_an_unknown_question_before_any_call(server):
    with pytest.raises(InputError, match="gold answer"):
        MAPS(gate=Oracle(sums(0, 3)))(question=QUESTION)
    assert server.requests == []


def test_loading_dspy_state_keeps_the_oracles_answers(server):
    MAPS(depth=1, gate="oracle").save("state.json")
    program = MAPS(gate=Oracle(sums(7, 8)))
    program.load("state.json")
    assert solve(program, server, 1007).attempts[0].gate.passed


def test_a_models_own_temperature_is_respected(server, lm):
    with dspy.context(lm=lm.copy(temperature=1.0)):
        solve(MAPS(), server, 1, 1)
    assert [asked.temperature for asked in server.requests] == [1.0, 1.0]


def test_a_reasoning_model_is_sent_no_temperature(server):
    with dspy.context(lm=LM("openai/gpt-5-mini", api_base=server.url)):
        solve(MAPS(), server, 1, 1)
    assert [asked.temperature for asked in server.requests] == [None, None]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"depth": -1}, "0 or more"),
        ({"depth": 1.5}, "whole number"),
        ({"gate": "orcale"}, "Did you mean 'oracle'"),
        ({"gate": None}, "Unknown gate"),
        ({"style": "terse"}, "paper, compact"),
    ],
)
def test_bad_settings_are_refused_at_once(settings, cause):
    with pytest.raises(InputError, match=cause):
        MAPS(**settings)
