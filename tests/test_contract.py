"""What every strategy must do. A strategy in the registry is tested here without being named."""

import asyncio
import re

import dspy
import pytest
from support import Cut, Fail, in_turn, learner, reply_as, sums

from reflectune import MAPS, InputError, Oracle, ReflectionTuner, answer_match, evaluate, load, save
from reflectune.modules.registry import STRATEGIES

MAKERS = {**STRATEGIES, "maps-compact": lambda: MAPS(style="compact")}
QUESTION = "What is 7 + 1000?"


@pytest.fixture(params=MAKERS)
def make(request):
    return MAKERS[request.param]


@pytest.fixture
def program(make, lm):
    return make()


def test_returns_its_answer_solution_and_attempts(program, server):
    server.script = lambda asked: reply_as(asked, 1007)
    prediction = program(question=QUESTION)
    assert (prediction.answer, prediction.solution, prediction.cut_off) == ("1007", "Adding them up.", False)
    assert [attempt.answer for attempt in prediction.attempts] == ["1007"]
    assert prediction.attempts[0].prompt in server.requests[0].system
    assert server.requests[0].temperature == 0


def test_counts_every_call_and_token_even_when_replayed(program, server):
    server.script = in_turn(*range(20))
    first, again = program(question=QUESTION), program(question=QUESTION)
    assert (first.usage.calls, first.usage.tokens) == (len(server.requests), server.tokens)
    assert again.usage == first.usage
    assert again.attempts == first.attempts


def test_never_runs_deeper_than_its_depth(program, server):
    server.script = in_turn(*range(20))
    assert len(program(question=QUESTION).attempts) == program.depth + 1


@pytest.mark.parametrize("gate", ["agreement", "none", "oracle"])
def test_no_prompt_holds_the_gold_answer(program, server, runs, gate):
    server.script = in_turn(*range(20))
    program = program.changed(gate=gate) if program.gate else program
    assert evaluate(program, [dspy.Example(question=QUESTION, answer="987654")]).statuses == {"wrong": 1}
    assert not any("987654" in asked.text for asked in server.requests)


def test_an_exemplar_is_not_shown_for_its_own_question(program, server):
    program.solver.demos.append(dspy.Example(question=QUESTION, solution="It is known.", answer="987654"))
    program(question=QUESTION)
    assert not any("987654" in asked.text for asked in server.requests)
    program(question="What is 8 + 1000?")
    assert "987654" in server.requests[-1].text


def test_salvages_a_reply_that_ignores_the_format(program, server):
    server.script = lambda asked: r"Well, $\frac{1}{2}$ of it... so \boxed{\frac{3}{4}}"
    prediction = program(question=QUESTION)
    assert prediction.answer == r"\frac{3}{4}"
    assert prediction.solution == server.script(None)


@pytest.mark.parametrize(("reply", "status"), [("", "no_answer"), (Cut("First 7 + 1000 = 1007"), "cut_off")])
def test_an_unfinished_reply_is_not_a_wrong_answer(program, server, runs, reply, status):
    server.script = lambda asked: reply
    assert evaluate(program, sums(7, 8)).statuses == {status: 1}


def test_a_providers_failure_is_raised(program, server):
    server.script = lambda asked: Fail(401)
    with pytest.raises(dspy.LMAuthError):
        program(question=QUESTION)


def test_refuses_an_empty_question_before_any_call(program, server):
    with pytest.raises(InputError, match="empty"):
        program(question="  ")
    assert server.requests == []


def test_threads_keep_their_problems_apart(program, server):
    server.script = lambda asked: reply_as(asked, asked.gold)
    assert dspy.Evaluate(devset=sums(0, 24), metric=answer_match, num_threads=12)(program).score == 100


def test_can_be_awaited(program):
    assert asyncio.run(program.acall(question="What is 8 + 1000?")).answer == "1008"


def test_a_call_changes_no_setting_and_starts_no_run(program, home):
    before = dict(dspy.settings.config)
    program(question=QUESTION)
    assert {**dspy.settings.config, "trace": None} == {**before, "trace": None}
    assert not (home / "mlflow.db").exists()


def test_works_on_a_plain_dspy_model(make, server, home):
    server.script = in_turn(*range(20))
    plain = dspy.LM("openai/scripted", api_base=server.url, api_key="k", model_type="chat", cache=False)
    with dspy.context(lm=plain):
        assert make()(question=QUESTION).usage.tokens == server.tokens
    assert not (home / "ledger.db").exists()


STOCK_FORMATS = {
    dspy.ChatAdapter: lambda fields: "\n".join(f"[[ ## {k} ## ]]\n{v}" for k, v in fields.items()),
    dspy.XMLAdapter: lambda fields: "\n".join(f"<{k}>{v}</{k}>" for k, v in fields.items()),
    dspy.JSONAdapter: lambda fields: str(fields).replace("'", '"'),
}


@pytest.mark.parametrize("adapter", STOCK_FORMATS)
def test_works_under_dspys_own_adapters(program, server, adapter):
    answers = iter(range(20))

    def script(asked):
        names = re.findall(r"`(\w+)`", asked.system.partition("output fields are")[2].partition("All inter")[0])
        fields = {name: f"It is {next(answers)} pens." if name == "answer" else f"my {name}" for name in names}
        return STOCK_FORMATS[adapter](fields)

    server.script = script
    with dspy.context(adapter=adapter()):
        prediction = program(question=QUESTION)
    assert (prediction.answer, prediction.solution) == ("0", "my solution")
    assert len(prediction.attempts) == program.depth + 1
    assert len(server.requests) == sum(len(each.steps) + len(each.samples) for each in prediction.attempts)


def test_salvages_what_a_stock_adapter_gives_up_on(program, server):
    server.script = lambda asked: "I make it 1007."
    with dspy.context(adapter=dspy.ChatAdapter()):
        assert program(question=QUESTION).answer == "1007"


class Holder(dspy.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner


def through_our_file(program, fresh):
    save(program, "saved.json")
    return load("saved.json")


def through_dspy(program, fresh):
    program.save("saved.json")
    fresh.load("saved.json")
    return fresh


def through_dspy_nested(program, fresh):
    return through_dspy(Holder(program), Holder(fresh)).inner


@pytest.mark.parametrize("round_trip", [through_our_file, through_dspy, through_dspy_nested])
def test_a_tuned_program_makes_the_same_calls_after_saving(program, server, runs, round_trip):
    tuned = ReflectionTuner(trials=2).compile(program, trainset=sums(0, 2), valset=sums(2, 4))
    if tuned.gate:
        tuned.depth, tuned.gate = 2, "none"
    for role, predictor in tuned.roles().items():
        predictor.signature = predictor.signature.with_instructions(f"{predictor.signature.instructions} Hi {role}.")
        predictor.demos = [dspy.Example(**dict.fromkeys(predictor.signature.fields, r"\frac{é}{2}"))]
    server.script = learner
    expected, paid = tuned(question=QUESTION), len(server.requests)

    loaded = round_trip(tuned, type(program)())
    assert loaded.resolved_settings() == tuned.resolved_settings()
    assert loaded(question=QUESTION).attempts == expected.attempts
    assert len(server.requests) == paid


def test_saved_state_holds_no_answer_key(program, tmp_path):
    if program.gate:
        program.gate = Oracle([dspy.Example(question=QUESTION, answer="987654")])
    save(program, "ours.json")
    program.save("dspy.json")
    assert "987654" not in (tmp_path / "ours.json").read_text() + (tmp_path / "dspy.json").read_text()
