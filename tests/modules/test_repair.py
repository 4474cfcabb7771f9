"""MAPS's repair style, and a solver that writes no working."""

import dspy
import pytest
from own_task_support import INPUTS, Budget, fits, replying

from reflectune import MAPS, CustomStrategy, InputError, Resample, Reward, SelfConsistency, load, save


def repairs(*answers):
    return [f"Reflection: Read it again.\nAnswer: {each}" for each in answers]


def test_a_layer_is_one_call_that_sees_only_the_last_answer_and_its_feedback(server, lm):
    server.script = replying("I read.\nAnswer: 31", *repairs(28, 25))

    prediction = MAPS(3, Reward(fits), "repair", signature=Budget)(**INPUTS)

    assert prediction.answer == 25
    assert [each.reflection for each in prediction.attempts] == ["", "Read it again.", "Read it again."]
    *_, last = server.requests
    assert len(server.requests) == 3
    assert last.user.endswith("Last answer: 28\nFeedback: The total is 28.")
    assert "31" not in last.text
    assert "Find the budget" in last.system


def test_an_answer_that_comes_back_is_dropped_for_a_fresh_sample(server, lm):
    server.script = replying("I read.\nAnswer: 31", *repairs(31), "I read.\nAnswer: 28", *repairs(25))

    prediction = MAPS(3, Reward(fits), "repair", signature=Budget)(**INPUTS)

    assert [each.steps[0].role for each in prediction.attempts] == ["solver", "repairer", "solver", "repairer"]
    assert server.requests[2].temperature == 0.7
    assert prediction.answer == 25


def test_a_repair_that_does_harm_is_not_built_on(server, lm):
    def is_near(args, pred):
        return dspy.Prediction(score=1 / (1 + abs(pred.answer - 25)), feedback=f"The total is {pred.answer}.")

    server.script = replying("I read.\nAnswer: 28", *repairs(40), "Answer: many", *repairs(22, 25))

    assert MAPS(4, Reward(is_near), "repair", signature=Budget)(**INPUTS).answer == 25
    layers = server.requests[1:]
    assert [asked.user.rpartition("Feedback: The total is ")[2] for asked in layers] == ["28.", "28.", "28.", "22."]
    assert [asked.temperature for asked in layers] == [0, 0.7, 0.7, 0]


def test_a_module_makes_its_own_repairs(server, lm):
    server.script = replying("Answer: 31", "Answer: 25")
    program = MAPS(1, Reward(fits), "repair", module=dspy.Predict(Budget))

    assert program(**INPUTS).answer == 25
    assert list(program.roles()) == ["solver"]
    assert "Last answer: 31\nFeedback: The total is 31." in server.requests[1].user


def test_a_repair_gives_the_working_that_a_signature_declares(server, lm):
    server.script = replying("Solution: A guess.\nAnswer: 31", "Reflection: Too high.\nSolution: I read.\nAnswer: 25")
    prediction = MAPS(1, Reward(fits), "repair", signature="context, question -> reasoning, answer: int")(**INPUTS)
    assert (prediction.reasoning, prediction.answer) == ("I read.", 25)


@pytest.mark.parametrize("strategy", [MAPS, Resample, SelfConsistency])
def test_a_direct_solver_is_asked_for_the_outputs_alone_and_stays_so_when_saved(server, lm, strategy):
    server.script = lambda asked: "Total: 25"
    signature = "context, question -> total: int"
    direct, plain = strategy(0, signature=signature, direct=True), strategy(0, signature=signature)
    save(direct, "direct.json")

    assert load("direct.json")(**INPUTS).total == plain(**INPUTS).total == 25
    assert ["Solution" in asked.system for asked in server.requests] == [False, True]
    direct.load_state(plain.dump_state())
    assert not direct.is_direct


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "repair"}, "not for the built-in math task"),
        ({"direct": True}, "Leave direct out"),
        ({"direct": True, "module": dspy.Predict(Budget)}, "Leave direct out"),
        ({"direct": True, "signature": "question -> reasoning, answer"}, "Leave direct out"),
    ],
)
def test_a_program_that_they_do_not_suit_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        MAPS(**options)


def test_a_users_own_setting_may_be_named_direct(server, lm):
    class Own(CustomStrategy):
        def retry(self, question, attempts, ask):
            return ask("solver")

    server.script = lambda asked: "Adding.\nAnswer: 4"
    assert Own(0, direct=True)(question="2 + 2?").solution.startswith("Adding")
