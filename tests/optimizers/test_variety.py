"""MAPS's reread style, the variety optimizer, and how `auto` shares a compile's trials."""

import json
import re
from pathlib import Path

import dspy
import pytest
from support import reply_as, sums, write_problems

from reflectune import LM, MAPS, CoT, InputError, ProgramOfThought, ReflectionTuner, Scorer, evaluate, load, save
from reflectune.optimizers import effort
from reflectune.optimizers.exemplars.sets import written_sets
from reflectune.optimizers.targets.program import automatic
from reflectune.signatures.exemplars import SOLVE_IN_FULL

QUESTION = "What is 5 + 1000?"


def worked(start, stop):
    return [each.copy(solution=f"Worked {each.answer}.").with_inputs("question") for each in sums(start, stop)]


def rereading(exemplars, depth):
    program = MAPS(depth, gate=lambda question, attempts: False, style="reread")
    program.roles()["rereader"].demos = exemplars
    return program


def shown(asked):
    return [int(each["content"].split()[-1]) - 1000 for each in asked.body["messages"] if each["role"] == "assistant"]


def test_each_layer_rereads_under_its_own_exemplars_and_sees_no_earlier_answer(server, lm):
    server.script = lambda asked: "Answer: 777"
    prediction = rereading(worked(10, 18), depth=3)(question=QUESTION)
    layers = server.requests[1:]
    assert [shown(each) for each in layers] == [[10, 11, 12, 13], [14, 15, 16, 17], [10, 11, 12, 13]]
    assert [each.temperature for each in layers] == [0, 0, 0.7]
    assert {each.user for each in layers} == {f"{QUESTION}\nRead the question again: {QUESTION}"}
    assert {each.question for each in prediction.attempts} == {QUESTION}


def test_a_layer_is_not_shown_the_answer_to_its_question(server, lm):
    rereading(worked(4, 12), depth=2)(question=QUESTION)
    assert [shown(each) for each in server.requests[1:]] == [[4, 6, 7], [8, 9, 10, 11]]


def test_layers_run_without_exemplars(server, lm):
    rereading([], depth=2)(question=QUESTION)
    assert [(each.exemplars, each.temperature) for each in server.requests[1:]] == [(0, 0), (0, 0.7)]


class Holder(dspy.Module):
    def __init__(self, program):
        self.program = program

    def forward(self, question):
        return self.program(question=question)


def test_files_and_dspys_state_keep_the_layers_exemplars(server, lm):
    program = rereading(worked(10, 14), depth=1).changed(gate="agreement")
    save(program, "program.json")
    Holder(program).save("state.json")
    (holder := Holder(MAPS())).load("state.json")
    for copy in (load("program.json"), holder.program):
        assert [each["answer"] for each in copy.exemplars("rereader")] == ["1010", "1011", "1012", "1013"]


def test_the_solvers_model_rereads(server, lm):
    (program := MAPS(style="reread")).set_lm(other := LM("openai/other", api_base=server.url), "solver")
    assert program.changed().roles()["rereader"].lm is other


def test_an_enclosing_modules_model_rereads(server, lm):
    (holder := Holder(MAPS(1, "none", "reread"))).set_lm(LM("openai/other", api_base=server.url))
    holder.program(question=QUESTION)
    assert [each.body["model"] for each in server.requests] == ["other", "other"]


def test_zero_shot_reaches_the_layers(server, lm, cli):
    MAPS(1, "none", "reread", zero_shot=True)(question=QUESTION)
    cli("solve", "What is 6 + 1000?", "--style", "reread", "--gate", "none", "--depth", 1, "--zero-shot", *server.flags)
    assert [each.exemplars for each in server.requests] == [0] * 4


@pytest.mark.parametrize("optimizer", ["reflection", "bootstrap"])
def test_other_optimizers_show_their_exemplars_to_a_layer(server, lm, optimizer):
    def script(asked):
        knows = "again" in asked.user and (asked.number < 10 or ("Learnt" in asked.text and asked.exemplars == 4))
        return f"Learnt by heart.\nAnswer: {asked.gold if knows else 0}"

    server.script = script
    tuner = ReflectionTuner(optimizer=optimizer, trials=6, tune_solver=False)
    tuned = tuner.compile(MAPS(1, "oracle", "reread"), trainset=sums(0, 3), valset=sums(30, 33))
    assert tuned.provenance["validation"]["correct"] == 3


def test_recalculation_is_named_among_the_winners_changes(server, cli):
    def slips_unless_it_rereads(asked):
        result = asked.gold if "again" in asked.user else asked.gold + 1
        return f"{asked.number} + 1000 = {result}\nAnswer: {result}"

    server.script = slips_unless_it_rereads
    write_problems(Path("sums.jsonl"), worked(2, 20))
    flags = ["--optimizer", "variety,scorer", "--trials", 3, "--depth", 1, "--data", "sums.jsonl", *server.flags]
    best = " ".join(cli("compile", *flags).out.split()).partition("Best on validation")[2].partition(";")[0]
    assert "recalculated arithmetic" in best


def test_unsound_bare_and_long_solutions_are_no_exemplars():
    train = worked(0, 9)
    train[3].solution, train[4].solution = "1003", "Add them up, and the answer is 7."
    train[1].solution, train[2].solution = "2 + 2 = 5.", "So. " * 400
    (only,) = written_sets(CoT(zero_shot=True), train)
    assert [each["answer"] for each in only.exemplars] == ["1000", "1005", "1006", "1007"]


def by_exemplars(asked):
    """Each of the data's sets misses its own third of the problems, and the second set fewer. Others miss all."""
    first = shown(asked)[0] if "Worked" in asked.text else None
    kind = None if first is None else first // 4
    is_right = kind is not None and (asked.number % 3 != kind or (kind == 1 and asked.number % 2))
    return reply_as(asked, asked.gold if is_right else len(asked.text) + asked.temperature)


def test_the_best_set_solves_and_the_others_vote(server, lm):
    server.script = by_exemplars
    tuner = ReflectionTuner(optimizer="variety,scorer", trials=7)
    tuned = tuner.compile(MAPS(depth=2, style="compact"), trainset=worked(0, 12), valset=sums(30, 42))
    assert (tuned.style, type(tuned.gate), tuned.gate.samples, tuned.depth) == ("reread", Scorer, 0, 2)
    assert [each.answer for each in tuned.solver.demos] == ["1004", "1005", "1006", "1007"]
    assert [evaluate(tuned.at_depth(depth), sums(60, 72)).correct for depth in (0, 2)] == [10, 12]


def test_alone_it_keeps_the_gate_and_can_leave_the_solver(server, lm):
    server.script = by_exemplars
    student = MAPS(depth=3, gate="agreement")
    tuned = ReflectionTuner(optimizer="variety", tune_solver=False).compile(
        student, trainset=worked(0, 8), valset=sums(30, 36)
    )
    assert (tuned.style, tuned.gate.name, tuned.solver.demos) == ("reread", "agreement", student.solver.demos)


@pytest.mark.parametrize("has_teacher", [False, True])
def test_problems_without_solutions_are_solved_for_exemplars(server, lm, has_teacher):
    def script(asked):
        knows = asked.number < 10 or "Taught by" in asked.text
        return f"Taught by {asked.body['model']}.\nAnswer: {asked.gold if knows else 0}"

    server.script = script
    teacher = LM("openai/teacher", api_base=server.url) if has_teacher else None
    tuner = ReflectionTuner(optimizer="variety", trials=4, teacher=teacher)
    tuned = tuner.compile(CoT(), trainset=sums(0, 4), valset=sums(30, 34))
    assert [("teacher" in each.solution) for each in tuned.solver.demos] == [has_teacher] * 4


def test_a_program_that_writes_no_solutions_is_refused(server, lm):
    with pytest.raises(InputError, match="variety optimizer"):
        ReflectionTuner(optimizer="variety").compile(ProgramOfThought(), trainset=sums(0, 4))
    assert not server.requests


@pytest.mark.parametrize(
    ("program", "model", "candidates", "stages"),
    [
        (MAPS(), "local/smollm2-1.7b", 11, {"variety": 8, "scorer": 3}),
        (MAPS(), "local/smollm2-1.7b", 1, {"variety": 1}),
        (MAPS(), "openai/any", 11, {"reflection": 6, "variety": 4, "scorer": 1}),
        (MAPS(), "openai/any", 5, {"reflection": 5}),
        (MAPS(), "openai/any", 0, {"reflection": 0}),
        (MAPS(gate="oracle"), "local/smollm2-1.7b", 11, {"reflection": 11}),
        (CoT(), "local/smollm2-1.7b", 11, {"reflection": 11}),
    ],
)
def test_auto_shares_the_trials(program, model, candidates, stages):
    with dspy.context(lm=LM(model)):
        assert dict(automatic(program, candidates, tune_solver=True)) == stages


def held_back_by_exemplars(asked):
    return reply_as(asked, 1 if asked.exemplars and asked.number % 2 else asked.gold)


@pytest.mark.parametrize(
    ("program", "optimizer", "trials"),
    [(CoT, "reflection", 4), (lambda: Holder(CoT()), "reflection", 4), (MAPS, "reflection", 4), (MAPS, "auto", 7)],
)
def test_a_compile_drops_built_in_exemplars_that_hold_a_hosted_model_back(server, lm, program, optimizer, trials):
    server.script = held_back_by_exemplars
    tuner = ReflectionTuner(optimizer=optimizer, trials=trials)
    tuned = tuner.compile(program(), trainset=sums(0, 4), valset=sums(30, 34))
    assert evaluate(tuned, sums(40, 44)).accuracy == 1
    assert {asked.exemplars for asked in server.requests if asked.role == "solver" and asked.number < 4} == {0}


def test_a_set_that_beats_the_zero_shot_solver_is_told_alone(server, cli):
    fuller = SOLVE_IN_FULL[0]["solution"]
    server.script = lambda asked: reply_as(asked, asked.gold) if fuller in asked.text else held_back_or_wrong(asked)
    data = write_problems(Path("sums.jsonl"), sums(100, 160))
    sizes = ["--train-size", 2, "--val-size", 10, "--test-size", 1, "--depth", 1]
    told = " ".join(cli("compile", "--data", data, *sizes, *server.flags).out.split())
    assert re.search(r"on validation: [^.]*with set 1 of the built-in fuller solutions for the solver", told)


def held_back_or_wrong(asked):
    return reply_as(asked, asked.gold if not asked.exemplars and asked.number % 2 else 1)


def test_a_dry_run_allows_for_the_many_votes_of_a_zero_shot_winner(server, cli):
    def script(asked):
        is_right = asked.role == "solver" and not asked.exemplars and asked.number % 2
        return reply_as(asked, asked.gold if is_right else len(server.requests) + 5000)

    server.script = script
    command = ["compile", "--data", write_problems(Path("sums.jsonl"), sums(100, 160)), *server.flags, "--json"]
    command += ["--optimizer", "reflection", "--trials", 4, "--train-size", 1, "--val-size", 4, "--test-size", 1]
    voting, report = cli(*command, "--dry-run").json["parts"]["voting"], cli(*command).json
    assert 20 < report["voting"]["votes"] <= voting["high"]["calls"] / 5


@pytest.mark.parametrize(("demos", "options"), [(worked(10, 12), {}), (None, {"tune_solver": False})])
def test_a_solver_that_is_fixed_or_has_the_users_exemplars_is_never_tried_with_none(server, lm, demos, options):
    server.script, program = held_back_by_exemplars, CoT()
    program.solver.demos = demos or program.solver.demos
    ReflectionTuner(trials=4, **options).compile(program, trainset=sums(0, 4), valset=sums(30, 34))
    assert {bool(asked.exemplars) for asked in server.requests} == {True}


def test_with_the_solver_fixed_the_scorer_gets_the_trials_that_variety_cannot_use():
    with dspy.context(lm=LM()):
        assert dict(automatic(MAPS(), 2, tune_solver=False)) == {"variety": 1, "scorer": 1}
    with dspy.context(lm=LM("openai/any")):
        assert dict(automatic(MAPS(), 31, tune_solver=False)) == {"reflection": 27, "variety": 1, "scorer": 3}


@pytest.mark.parametrize(
    ("flags", "searches"),
    [([], ["reflection", "variety", "scorer"]), (["--gate", "agreement"], ["reflection"])],
    ids=["by default", "with a chosen gate"],
)
def test_the_command_keeps_to_its_trials_and_forecast(cli, server, flags, searches):
    server.script = lambda asked: reply_as(asked, len(asked.text) % 2)
    sizes = ["--train-size", 4, "--val-size", 3, "--test-size", 2, "--trials", 10, "--depth", 2]
    command = ["compile", *flags, *sizes, "--json", *server.flags]
    forecast, done = json.loads(cli(*command, "--dry-run").out), cli(*command)
    assert done.code == 0, done.err
    report = json.loads(done.out)
    assert [each["optimizer"] for each in report["searches"]] == searches and len(report["trials"]) <= 10
    assert forecast["low"]["calls"] <= report["paid_calls"] <= forecast["high"]["calls"]
    assert load(Path("program.json")).provenance["trials"] == len(report["trials"])


@pytest.mark.parametrize(("flags", "is_told"), [([], True), (["--tune-solver"], False), (["--no-tune-solver"], False)])
def test_an_effort_that_fixes_the_solver_says_so_at_any_size(server, cli, monkeypatch, flags, is_told):
    monkeypatch.setattr(effort, "_HOSTED", effort._EMBEDDED)
    server.script = lambda asked: reply_as(asked, 1)
    outcome = cli("compile", "--val-size", 2, "--limit", 4, "--trials", 1, "--depth", 0, *flags, *server.flags)
    assert (outcome.code, "Add --tune-solver" in outcome.err) == (0, is_told)
