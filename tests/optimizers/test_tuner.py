"""`ReflectionTuner` against scripted models. These show what it selects, not that tuning helps a real model."""

import dspy
import pytest
from support import Cut, Fail, reply_as, sums

from reflectune import MAPS, CoT, InputError, Oracle, ReflectionTuner, answer_match, evaluate, load, save
from reflectune.evaluation.runner import Runner
from reflectune.optimizers.exemplars.harvest import harvest
from reflectune.signatures.reflection import DOUBTED, WRONG

pytestmark = pytest.mark.usefixtures("lm", "no_plots")
TRAIN, VALIDATION = sums(0, 4), sums(100, 106)


def taught(asked):
    """Only its samples are right. Reflection works on training problems, and elsewhere once it has seen one."""
    knows = asked.role == "reflector" and (asked.number < 100 or "I dropped a carry." in asked.text)
    return reply_as(asked, asked.gold if knows or asked.role == "sample" else 1)


def tune(student=None, **options):
    student = student or MAPS(depth=2, style="compact")
    return ReflectionTuner(answer_match, **{"trials": 4, **options}).compile(student, trainset=TRAIN, valset=VALIDATION)


def harvested(program, problems):
    return harvest(Runner().run(program, problems, "test"), answer_match)


def test_it_finds_exemplars_that_help_at_the_least_depth(server):
    server.script = taught
    student = MAPS(depth=2, style="compact")
    tuned = tune(student)
    assert (evaluate(student, sums(200, 204)).accuracy, evaluate(tuned, sums(200, 204)).accuracy) == (0, 1)
    assert tuned.depth == 1
    assert (student.depth, len(student.compact_reflector.demos)) == (2, 2)
    shown = {demo["question"] for predictor in tuned.predictors() for demo in predictor.demos}
    assert not shown & {problem.question for problem in VALIDATION}


def test_a_tie_goes_to_the_cheapest(server):
    server.script = lambda asked: reply_as(asked, asked.gold)
    assert tune(tune_solver=False).depth == 0
    assert len(tune(trials=12).solver.demos) < 8


def test_the_untuned_program_wins_when_exemplars_hurt(server):
    def script(asked):
        spoilt = asked.text.count("+ 1000?") > 1
        return reply_as(asked, 1 if spoilt or asked.role == "solver" else asked.gold)

    server.script = script
    tuned = tune(MAPS(2, style="compact", zero_shot=True))
    assert (tuned.provenance["best_trial"], tuned.provenance["trials"], tuned.depth) == (0, 4, 1)
    assert tuned.provenance["validation"]["accuracy"] == 1


def test_only_layers_that_ended_right_are_harvested(server):
    # By problem: fixed; doubted and kept; broken; never right; fixed but cut off; passed at once.
    first, sample, layer = "-++--+", "+--+++", "++--++"

    def script(asked):
        sign = {"solver": first, "sample": sample}.get(asked.role, layer)[asked.number]
        reply = reply_as(asked, asked.gold if sign == "+" else len(asked.role))
        return Cut(reply + "\nAnd") if (asked.number, asked.role) == (4, "reflector") else reply

    server.script = script
    result = harvested(MAPS(depth=1, style="compact"), sums(0, 6))
    assert (result.fixed, result.kept) == (1, 1)
    layers = [(each["earlier_answers"], each["feedback"], each["answer"]) for each in result.pools["reflector"]]
    assert layers == [("6", DOUBTED, "1000"), ("1001", DOUBTED, "1001")]
    assert [each["question"] for each in result.pools["meta_prompter"]] == [p.question for p in sums(0, 2)]
    assert [each["answer"] for each in result.pools["solver"]] == [p.answer for p in sums(0, 6)]


def test_under_the_oracle_only_fixes_are_harvested_for_every_role():
    result = harvested(MAPS(gate=Oracle(TRAIN), style="paper"), TRAIN)
    assert result.figures() == {"fixed": 2, "kept": 0, "solver": 2, "meta_prompter": 2, "reflector": 2, "answerer": 2}
    assert {each["feedback"] for each in result.pools["reflector"]} == {WRONG}


@pytest.mark.parametrize("reply", ["Answer: 1001", "The answer is 1001.", "Reflection: ok.\nAnswer: 1001"])
def test_a_right_answer_with_no_working_is_not_harvested(server, reply):
    server.script = lambda asked: reply if asked.role == "reflector" or "Refl" not in reply else reply_as(asked, 1)
    assert harvested(MAPS(1, "none", "compact"), sums(1, 2)).pools == {}


def test_paper_exemplars_that_kept_an_answer_are_dropped_under_the_oracle(server):
    server.script = lambda asked: reply_as(asked, 1 if asked.role == "sample" else asked.gold)
    program = MAPS(depth=1, style="paper")
    program.reflector.demos = harvested(program, TRAIN).pools["reflector"]
    save(program, "program.json")
    loaded = load("program.json")
    assert (len(loaded.exemplars("reflector")), loaded.changed(gate="oracle").exemplars("reflector")) == (4, [])


def test_a_candidate_whose_prompt_is_too_long_loses_and_the_search_goes_on(server):
    too_long = Fail(400, "too long", "context_length_exceeded")
    server.script = lambda asked: too_long if asked.exemplars > 8 else reply_as(asked, asked.gold)
    tuned = tune(CoT())
    assert (tuned.provenance["trials"], tuned.provenance["validation"]["accuracy"]) == (4, 1)


def test_scoring_a_program_on_problems_that_it_was_tuned_on_is_flagged(tracked, capsys):
    evaluate(tune(trials=1), sums(2, 6) + VALIDATION[:1])
    assert "tuned on 3 of these 5" in capsys.readouterr().err
    assert tracked[-1].tags["problems_tuned_on"] == "3"


def test_an_empty_harvest_is_reported_and_depth_is_still_tuned(server, capsys):
    server.script = lambda asked: reply_as(asked, len(asked.role))
    tuned = tune(tune_solver=False)
    assert "No reflection ended right" in capsys.readouterr().err
    assert (tuned.provenance["trials"], tuned.depth) == (1, 0)


def test_reflection_exemplars_pay_for_no_first_attempt_again(server):
    server.script = taught
    tune(tune_solver=False)
    before_voting = server.roles[: -server.roles[::-1].index("reflector")]
    assert server.roles.count("solver") == before_voting.count("sample") == len(TRAIN + VALIDATION)


def test_the_same_compile_again_is_free_and_gives_the_same_program(server):
    server.script = taught
    first, paid = tune(trials=7), len(server.requests)
    again = tune(trials=7)
    again.provenance["run_id"] = first.provenance["run_id"]
    assert again.dump_state() == first.dump_state()
    assert len(server.requests) == paid


def test_a_small_space_ends_the_search_early():
    tuned = ReflectionTuner(trials=50).compile(CoT(zero_shot=True), trainset=sums(0, 1), valset=sums(2, 3))
    assert tuned.provenance["trials"] == 2


def test_each_trial_is_a_child_run(server, runs):
    server.script = taught
    tuned = tune()
    parent = runs.get_run(tuned.provenance["run_id"])
    children = runs.search_runs(parent.info.experiment_id, f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    names = ["plain voting", "trial 0: untuned", "trial 1", "trial 2", "trial 3"]
    assert sorted(child.info.run_name for child in children) == names
    assert parent.data.metrics["accuracy"] == max(child.data.metrics["accuracy"] for child in children) == 1
    assert parent.data.metrics["paid_calls"] == len(server.requests)
    for run in (parent, *children):
        assert {each.path for each in runs.list_artifacts(run.info.run_id)} >= {"problems.json", "program.json"}


def test_validation_problems_never_train():
    tuner = ReflectionTuner(trials=2)
    assert tuner.compile(CoT(), trainset=sums(0, 6), valset=sums(4, 8)).provenance["train"]["n"] == 4
    assert tuner.compile(CoT(), trainset=sums(0, 5)).provenance["validation"]["n"] == 2
    with pytest.raises(InputError, match="different questions"):
        tuner.compile(CoT(), trainset=TRAIN, valset=TRAIN)


def test_another_kind_of_module_is_refused():
    with pytest.raises(InputError, match="strategies"):
        tune(dspy.Predict("question -> answer"))
