"""A user's own strategy and gate, written with public names alone."""

import dspy
import pytest
from support import Cut, in_turn, sums

from reflectune import (
    MAPS,
    CustomStrategy,
    InputError,
    MathAdapter,
    ReflectionTuner,
    estimate_pass,
    evaluate,
    load,
    save,
    sweep,
    trace,
    write_report,
)

QUESTION = "What is 7 + 1000?"


class Hinted(CustomStrategy):
    def __init__(self, depth=2, gate="agreement", hints=1):
        super().__init__(depth, gate, hints=hints)
        self.hinter = dspy.Predict(dspy.Signature("question, doubted -> hint", "Give a hint."))
        self.answerer = dspy.Predict(dspy.Signature("question, hint -> solution, answer", "Follow the hint."))

    def retry(self, question, attempts, ask):
        hints = [ask("hinter", temperature=0.7, doubted=attempts[-1].answer).hint for _ in range(self.setting("hints"))]
        return ask("answerer", hint=" ".join(hints))


def with_layer(retry):
    return type("Mine", (Hinted,), {"retry": lambda self, question, attempts, ask: retry(self, ask)})(1, "none")


def is_large(question, attempts):
    return int(attempts[-1].answer) > 1000


@pytest.fixture(autouse=True)
def model(server, lm):
    """Its first answers to odd problems are wrong, and a hint mends them."""

    def script(asked):
        if asked.system.startswith("Give a hint"):
            return "Mind the carry."
        is_wrong = asked.role == "solver" and asked.number % 2 and "Hint:" not in asked.user
        return f"Adding them up.\nAnswer: {1 if is_wrong else asked.gold}"

    server.script = script


def test_a_layer_is_recorded_and_counted(server):
    prediction = Hinted(hints=2)(question=QUESTION)
    first, layer = prediction.attempts
    assert (first.answer, first.gate.passed, layer.gate.passed, prediction.answer) == ("1", False, True, "1007")
    assert [step.role for step in layer.steps] == ["hinter", "hinter", "answerer"]
    assert layer.reflection == "Mind the carry.\nMind the carry."
    assert prediction.usage.calls == len(server.requests) == 5
    assert [asked.temperature for asked in server.requests[2:]] == [0.7, 0.7, 0]
    assert Hinted(hints=2)(question=QUESTION).usage == prediction.usage and len(server.requests) == 5


def test_a_layer_may_return_an_answer_other_than_its_last_reply(server):
    server.script = in_turn(1, 2, 3)
    layer = with_layer(lambda self, ask: [ask("solver"), ask("solver")][0])(question=QUESTION).attempts[1]
    assert (layer.answer, layer.usage.calls) == ("2", 2)


def test_a_reply_that_is_cut_off_is_no_answer(server):
    server.script = lambda asked: Cut("Adding, we get 10")
    prediction = with_layer(lambda self, ask: ask("solver"))(question=QUESTION)
    assert (prediction.answer, prediction.attempts[1].cut_off) == ("", True)


def test_an_exemplar_is_not_shown_for_its_own_question(server):
    program = Hinted()
    program.hinter.demos = [dspy.Example(question=QUESTION, doubted="1", hint="It is 987654.")]
    program(question=QUESTION)
    assert not any("987654" in asked.text for asked in server.requests)
    program(question="What is 9 + 1000?")
    assert "987654" in server.requests[-2].text


def test_it_is_evaluated_traced_and_reported(runs, no_plots):
    result = evaluate(Hinted(gate="oracle"), sums(1, 5))
    assert (result.correct, result.layers[0].fixed) == (4, 2)
    params = runs.get_run(result.run_id).data.params
    assert (params["strategy"], params["hints"]) == ("Hinted", "1")
    assert [story["outcome"] for story in trace(result.run_id, limit=1)] == ["fixed"]
    write_report(result.run_id, "report.html")


def test_its_depths_settings_and_gates_are_swept():
    vary = {"hints": [1, 2], "gate": ["agreement", is_large]}
    swept = sweep(Hinted(), sums(1, 5), depths=[0, 1], vary=vary)
    deep = [trial for trial in swept.trials if trial.params["depth"]]
    calls = {(trial.params["gate"], trial.params["hints"]): trial.result.usage.calls for trial in deep}
    assert calls == {("agreement", 1): 12, ("agreement", 2): 14, ("is_large", 1): 8, ("is_large", 2): 10}
    assert all(trial.control and trial.result.correct == 4 for trial in deep)


def test_the_other_optimizers_compile_it():
    tuner = ReflectionTuner(optimizer="bootstrap,mipro,gepa,scorer", trials=2)
    tuned = tuner.compile(Hinted(1), trainset=sums(1, 5), valset=sums(5, 9))
    assert (type(tuned), tuned(question="What is 11 + 1000?").answer) == (Hinted, "1011")


def test_it_is_compiled_with_a_function_as_its_gate_and_saved_by_dspy():
    tuned = ReflectionTuner(trials=2).compile(Hinted(3, is_large, hints=2), trainset=sums(1, 5), valset=sums(5, 9))
    assert tuned.provenance["harvest"]["answerer"] == 2
    tuned.hinter.demos = [dspy.Example(question="What is 1 + 1?", doubted="3", hint="Count.")]
    tuned.save("state.json")
    loaded = Hinted(gate=is_large)
    loaded.load("state.json")
    assert (loaded.depth, loaded.setting("hints"), loaded.hinter.demos[0]["hint"]) == (1, 2, "Count.")
    assert loaded(question=QUESTION).attempts == tuned(question=QUESTION).attempts
    with pytest.raises(InputError, match="Give the program that function"):
        Hinted().load("state.json")


def test_a_program_file_asks_for_its_class():
    save(Hinted(hints=2), "program.json")
    with pytest.raises(InputError, match="needs its strategy, Hinted"):
        load("program.json")
    assert load("program.json", strategy=Hinted).setting("hints") == 2


def test_its_calls_are_estimated(server):
    estimate = estimate_pass(Hinted(depth=2), sums(1, 2))
    assert (estimate.low.calls, estimate.high.calls, server.requests) == (2, 6, [])


def test_a_gate_may_be_a_module_whose_calls_are_counted(server):
    class Judge(dspy.Module):
        def __init__(self):
            self.check = dspy.Predict("question, solution -> verdict")

        def forward(self, question, attempts):
            return self.check(question=question, solution=attempts[-1].solution).verdict == "sound"

    server.script = lambda asked: "sound" if "verdict" in asked.system else "Answer: 1007"
    with dspy.context(adapter=MathAdapter()):
        (attempt,) = MAPS(gate=Judge())(question=QUESTION).attempts
    assert (attempt.gate.passed, attempt.gate.usage.calls) == (True, 1)


@pytest.mark.parametrize(
    ("retry", "message"),
    [
        (lambda self, ask: ask("critic"), "no role 'critic'.*solver, hinter, answerer"),
        (lambda self, ask: ask("answerer"), "takes question, hint; it was given question"),
        (lambda self, ask: ask("solver", question="Another?"), "passes the question itself"),
        (lambda self, ask: ask("solver").answer, "must return a dspy.Prediction"),
        (lambda self, ask: ask("hinter", doubted=1), "must return a dspy.Prediction"),
        (lambda self, ask: dspy.Prediction(solution="A guess.", answer="1"), "must call a model"),
        (lambda self, ask: [self.solver(question=QUESTION), ask("solver")][1], "only through ask"),
        (lambda self, ask: self.setting("votes"), "votes"),
    ],
)
def test_a_mistaken_layer_stops_an_evaluation_with_the_remedy(retry, message):
    with pytest.raises(InputError, match=message), dspy.context(adapter=MathAdapter()):
        evaluate(with_layer(retry), sums(1, 2))


@pytest.mark.parametrize(
    ("role", "signature", "message"),
    [
        ("hinter", "doubted -> hint", "no input named question"),
        ("hinter", "question -> count: int", "count of Hinted.hinter is not text"),
        ("solver", "question -> answer", "give a solution and an answer"),
    ],
)
def test_an_unusable_predictor_is_refused_before_any_call(role, signature, message, server):
    program = Hinted()
    setattr(program, role, dspy.Predict(signature))
    with pytest.raises(InputError, match=message):
        program(question=QUESTION)
    assert not server.requests


def test_a_mistaken_class_is_refused_at_once():
    with pytest.raises(InputError, match="Define retry"):
        CustomStrategy()
    with pytest.raises(InputError, match="hints must be a number"):
        Hinted(hints=[1])


def test_a_stopping_rule_can_be_tuned_for_it():
    tuned = ReflectionTuner(optimizer="stopping", trials=3, within=1).compile(
        Hinted(), trainset=sums(1, 5), valset=sums(5, 9)
    )
    assert evaluate(tuned, sums(9, 11)).accuracy == 1


def test_its_own_setting_named_stop_is_no_stopping_rule():
    class Stopped(Hinted):
        def __init__(self):
            CustomStrategy.__init__(self, 1, "agreement", hints=1, stop="###")
            self.hinter, self.answerer = Hinted().hinter, Hinted().answerer

    assert Stopped()(question=QUESTION).answer == "1007"
