"""Strategies on a user's signature: typed outputs, failures, votes and exemplars."""

import enum
import json
from typing import Literal

import dspy
import pydantic
import pytest
from own_task_support import INPUTS, Budget, Pondering, answering, fits, replying
from support import Cut

from reflectune import MAPS, CoT, InputError, MathAdapter, Resample, Reward, SelfConsistency, Teacher, Verifier

EIFFEL = "The Eiffel Tower, built in 1889"
CODE = "def f(n):\n    answer: int = n\n\n# answer\n    return answer"


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Stop(pydantic.BaseModel):
    city: str
    days: int = pydantic.Field(gt=0)


def giving(kind, **limits):
    return dspy.Signature({"question": (str, dspy.InputField()), "answer": (kind, dspy.OutputField(**limits))})


@pytest.mark.parametrize(
    ("kind", "line", "value"),
    [
        (int, "**Answer:** $1,200.", 1200),
        (float, r"So it is \boxed{\frac{1}{2}}", 0.5),
        (bool, "Answer: Yes.", True),
        (Literal["U.S.", "U.K."], "Answer: U.K.", "U.K."),
        (Literal["spam", "ham"], "Final answer: <Spam>", "spam"),
        (Colour, "Answer: Blue", Colour.BLUE),
        (list[int], "Answer: [1, 2]", [1, 2]),
        (int | None, "Answer: None", None),
        (int | None, "Answer: 7 days", 7),
        (Stop, 'Answer:\n```json\n{"city": "Oslo",\n "days": 2}\n```', Stop(city="Oslo", days=2)),
        (list[Stop], '[{"city": "Oslo", "days": 2}]', [Stop(city="Oslo", days=2)]),
        (str, f"Answer: {EIFFEL}", EIFFEL),
        (str, f"**Answer: {EIFFEL}**", EIFFEL),
        (str, "Answer: One line.\nAnd another.", "One line.\nAnd another."),
        (str, f"Answer:\n```python\n{CODE}\n```", CODE),
    ],
)
def test_an_output_comes_back_as_its_type(server, lm, kind, line, value):
    server.script = replying(f"I thought.\n{line}")
    prediction = CoT(signature=giving(kind))(question="?")
    assert (prediction.answer, type(prediction.answer), "failure" in prediction) == (value, type(value), False)
    json.dumps(prediction.toDict())


@pytest.mark.parametrize("module", [dspy.Predict, dspy.ChainOfThought])
@pytest.mark.parametrize("reply", [f"Answer: {EIFFEL}", EIFFEL])
def test_text_stays_whole_for_a_plain_predictor(server, lm, module, reply):
    server.script = replying(reply)
    with dspy.context(adapter=MathAdapter()):
        assert module("question -> answer")(question="Which?").answer == EIFFEL


@pytest.mark.parametrize("make", [lambda task: CoT(signature=task), lambda task: CoT(module=dspy.Predict(task))])
def test_several_outputs_are_all_asked_for_and_read(server, lm, make):
    server.script = replying(f"Answer: {EIFFEL}\nPage number: 3")
    prediction = make("question -> answer, page_number: int")(question="Which?")
    assert (prediction.answer, prediction.page_number) == (EIFFEL, 3)
    assert "Page number: <a whole number>" in server.requests[0].system


@pytest.mark.parametrize("strategy", [MAPS, Teacher, lambda **options: Verifier(version=4, **options)])
def test_fields_may_have_the_names_of_a_roles(server, lm, strategy):
    given = {"prompt": "PROMPT", "feedback": "FEEDBACK", "solution": "SOLUTION", "text": "TEXT", "answer": "ANSWER"}
    verdicts = iter(["first", "second"])
    server.script = lambda asked: (
        f"Solution: Because.\nTask verdict: {next(verdicts)}" if "Task verdict" in asked.system else "Verdict: wrong"
    )
    gate = Reward(lambda args, pred: args == given and pred.verdict == "second")
    prediction = strategy(signature=f"{', '.join(given)} -> reasoning, verdict", gate=gate)(**given)
    assert (prediction.reasoning, prediction.verdict, len(prediction.attempts)) == ("Because.", "second", 2)
    assert all(value in asked.user for asked in server.requests for value in given.values())


@pytest.mark.parametrize(
    ("kind", "reply", "value"),
    [
        (int, "Answer: 8\n\nWait, that is wrong.\nAnswer: 1", 8),
        (bool, "Answer: no\nWait.\nAnswer: yes\nOr is", True),
        (list[int], "Answer: [2, 1]\nWait.\nAnswer: [1,\n2] is better.\nAnswer: [1, 1, 1,", [1, 2]),
        (Stop, 'Answer: {"city": "Oslo", "days": 2} or perhaps', Stop(city="Oslo", days=2)),
    ],
)
def test_a_reply_that_is_cut_off_after_its_outputs_counts_only_under_a_checker(server, lm, kind, reply, value):
    server.script = lambda asked: Cut(reply)

    checked = MAPS(1, Reward(lambda args, pred: pred.answer == value), signature=giving(kind))(question="?")
    unchecked = MAPS(0, signature=giving(kind))(question="?")

    assert (checked.answer, checked.cut_off, len(checked.attempts)) == (value, True, 1)
    assert unchecked.answer is None
    assert "ran out of tokens" in unchecked.failure
    with dspy.context(adapter=MathAdapter()), pytest.raises(dspy.AdapterParseError):
        dspy.Predict(giving(kind))(question="?")


@pytest.mark.parametrize(
    ("signature", "bad", "good", "said"),
    [
        (giving(int), "Answer: many", 8, "Answer must be a whole number, and the reply gave 'many'"),
        (giving(int), "Answer: 8 or 9", 8, "Answer must be a whole number"),
        (giving(int), "Answer: 2 million", 8, "Answer must be a whole number"),
        (giving(int, le=10), "Answer: 11", 8, "Answer must be a whole number, at most 10"),
        (giving(str, max_length=3), "Answer: long", "abc", "Answer must be text, at most 3 characters"),
        (giving(Stop), 'Answer: {"city": "Oslo", "days": 0}', '{"city": "A", "days": 1}', "days Input should be great"),
        (giving(list), "Answer: [1, 2]\nOr else it is [3].", [8], "Answer must be"),
        (giving(int), Cut("Answer: 1"), 8, "ran out of tokens"),
        (giving(float), Cut("Answer: 1."), 8.5, "ran out of tokens"),
        (giving(list[int]), Cut("Answer: [1,\n2,\n3"), [8], "ran out of tokens"),
        (giving(str), Cut("Answer: [1]\nand so"), "all", "ran out of tokens"),
    ],
)
@pytest.mark.parametrize("keyword", ["signature", "module"])
def test_an_output_that_does_not_parse_is_a_failed_attempt(server, lm, keyword, signature, bad, good, said):
    server.script = replying(bad, "Mind it.", f"Answer: {good}")
    task = {keyword: signature if keyword == "signature" else dspy.Predict(signature)}
    prediction = MAPS(1, Reward(lambda args, pred: True), "compact", **task)(question="?")
    assert [attempt.answer for attempt in prediction.attempts] == ["", str(good)]
    assert all(said in asked.user for asked in server.requests[1:])


def test_if_nothing_parses_the_outputs_are_none(server, lm):
    server.script = lambda asked: "Answer: many"
    prediction = Resample(depth=1, signature=Budget)(**INPUTS)
    assert (prediction.answer, len(server.requests)) == (None, 2)
    assert "whole number" in prediction.failure and "whole number" in repr(prediction)


@pytest.mark.parametrize(
    ("kind", "answers", "same_answer", "winner"),
    [
        (list[int], ["[3]", "[1,2]", "[1, 2]"], None, [1, 2]),
        (str, ["3", "1/2", "0.5"], None, "1/2"),
        (str, ["Rome", "Paris", "paris."], None, "Paris"),
        (str, ["Rome", "A tower of 1889", "A bridge of 1889"], None, "Rome"),
        (list[int], ["[3]", "[1, 2]", "[2, 1]"], lambda a, b: sorted(a.answer) == sorted(b.answer), [1, 2]),
    ],
)
def test_votes_compare_values(server, lm, kind, answers, same_answer, winner):
    server.script = answering(*answers)
    assert SelfConsistency(2, signature=giving(kind), same_answer=same_answer)(question="?").answer == winner


STOCK_REPLIES = {
    dspy.ChatAdapter: "[[ ## solution ## ]]\nSo.\n[[ ## answer ## ]]\n{}\n[[ ## completed ## ]]",
    dspy.XMLAdapter: "<solution>So.</solution>\n<answer>{}</answer>",
    dspy.JSONAdapter: '{{"solution": "So.", "answer": "{}"}}',
}


@pytest.mark.parametrize("adapter", STOCK_REPLIES)
def test_works_under_dspys_own_adapters(server, lm, adapter):
    server.script = lambda asked: STOCK_REPLIES[adapter].format(25 if asked.temperature else "many")
    with dspy.context(adapter=adapter()):
        prediction = Resample(gate=Reward(fits), signature=Budget)(**INPUTS)
    assert (prediction.answer, prediction.solution, prediction.usage.calls) == (25, "So.", len(server.requests))
    assert prediction.attempts[0].failure == "Answer must be a whole number, and the reply gave 'many'."


def test_a_custom_strategy_gets_typed_values_and_may_return_its_own(server, lm):
    class Adding(Pondering):
        def retry(self, question, attempts, ask):
            assert question.inputs == INPUTS
            return dspy.Prediction(answer=ask("answerer", hint="Halve it.").answer + ask("solver").answer)

    server.script = answering(1, 12, 13)
    prediction = Adding(signature=Budget, gate=Reward(fits))(**INPUTS)
    assert (prediction.answer, prediction.usage.calls) == (25, 3)


def test_an_exemplar_of_the_very_problem_is_never_shown(server, lm):
    class Planned(dspy.Signature):
        question: list[str] = dspy.InputField()
        tone: str = dspy.InputField(default="dry")
        answer: int = dspy.OutputField()

    program, server.script = CoT(signature=Planned), answering(1, 2)
    program.solver.demos = [dspy.Example(question=["a", "b"], solution="So.", answer=987654)]
    program(question=["a", "b"])
    program(question=["a", "c"])
    assert ["987654" in asked.text for asked in server.requests] == [False, True]


@pytest.mark.parametrize("keyword", ["signature", "module"])
def test_bootstrap_few_shot_compiles_it(server, lm, keyword):
    program = MAPS(1, Reward(fits), **{keyword: Budget if keyword == "signature" else dspy.ChainOfThought(Budget)})
    server.script = answering(25, 25)
    train = [dspy.Example(context="Old notes.", question="How much?", answer=25).with_inputs("context", "question")]
    optimizer = dspy.BootstrapFewShot(metric=lambda gold, pred, trace=None: gold.answer == pred.answer)
    assert optimizer.compile(program, trainset=train)(**INPUTS).answer == 25
    assert server.requests[-1].exemplars == 1 and "I read the notes.\nAnswer: 25" in server.requests[-1].text


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MAPS(signature="no arrow"), "cannot be read"),
        (lambda: MAPS(signature=3), "a string or a dspy.Signature"),
        (lambda: MAPS(signature="question -> usage"), "usage is taken"),
        (lambda: MAPS(module=len), "takes a dspy.Module"),
        (lambda: MAPS(same_answer=max), "Add a signature"),
        (lambda: MAPS(signature=Budget, gate="scorer"), "scorer gate is for the built-in math task"),
        (lambda: MAPS(signature=Budget, style="reread"), "reread style is for the built-in math task"),
        (lambda: MAPS(signature=Budget)(question="?"), "takes the inputs context, question"),
    ],
)
def test_bad_input_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()
