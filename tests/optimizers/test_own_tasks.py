"""Compiling and sweeping a program that has the user's own signature, module, checker or metric."""

import re

import dspy
import pytest

import reflectune
from reflectune import MAPS, InputError, ReflectionTuner, Resample, Reward, SelfReflection, sweep
from reflectune.evaluation.estimates.dry_run import estimate_pass
from reflectune.optimizers.compile import compile_target
from reflectune.optimizers.config import CompileConfig
from reflectune.optimizers.costs import Cost
from reflectune.optimizers.targets.program import ProgramTarget

SIGNATURE = "shelf, extra -> total: int"


def shelves(start, stop, gold=True):
    return [
        dspy.Example(shelf=f"{n} jars", extra=100, **{"total": n + 100} if gold else {}).with_inputs("shelf", "extra")
        for n in range(start, stop)
    ]


def adds_up(args, pred):
    gap = pred.total - int(args["shelf"].split()[0]) - args["extra"]
    return dspy.Prediction(score=gap == 0, feedback=f"It is off by {gap}.")


def answering(asked, total):
    if "[[ ##" in asked.system or not re.search(r"Total:", asked.system):
        return "Count every jar."
    reflection = "Reflection: I dropped a jar.\n" if "Reflection:" in asked.system else ""
    working = "Reasoning" if "Reasoning:" in asked.system else "Solution"
    return f"{reflection}{working}: Counting them.\nTotal: {total}"


def jars(asked):
    return int(re.search(r"(\d+) jars", asked.user)[1])


def needs_exemplars_to_reflect(asked):
    """Right at first on every third shelf. A layer mends the next third, or with exemplars all the rest."""
    n, is_layer = jars(asked), "off by" in asked.user or "dropped" in asked.user
    is_right = n % 3 == 0 or (is_layer and (n % 3 == 1 or asked.exemplars > 0))
    return answering(asked, n + 100 if is_right else n)


def needs_exemplars_to_solve(asked):
    return answering(asked, jars(asked) + 100 * (jars(asked) % 2 == 0 or asked.exemplars > 0))


def test_a_checker_alone_tunes_the_reflector_from_layers_that_it_passed(server, lm, capsys):
    server.script = needs_exemplars_to_reflect
    student = MAPS(1, Reward(adds_up), "compact", signature=SIGNATURE)

    tuned = ReflectionTuner(trials=3, tune_solver=False).compile(
        student, trainset=shelves(0, 6, gold=False), valset=shelves(6, 12, gold=False)
    )

    assert tuned.provenance["validation"]["accuracy"] == 1
    assert tuned.provenance["scored_by"] == "checker"
    assert "each score is the checker's" in capsys.readouterr().err
    learnt = tuned.roles()["reflector"].demos
    assert {(each.shelf, each.total) for each in learnt} == {("1 jars", "101"), ("4 jars", "104")}
    assert all("off by -100" in each.feedback for each in learnt)
    assert tuned(shelf="20 jars", extra=100).total == 120


def only_repairs(asked):
    """Right at first on every third shelf. Only a repair mends the next third, or with exemplars all the rest."""
    n, is_repair = jars(asked), "Last answer" in asked.user
    return answering(asked, n + 100 * (n % 3 == 0 or (is_repair and (n % 3 == 1 or asked.exemplars > 0))))


def test_a_compile_with_a_checker_finds_repair_and_tunes_it_against_the_same_direct_solver(server, lm):
    server.script = only_repairs
    student = MAPS(1, Reward(adds_up), signature=SIGNATURE)

    tuned = ReflectionTuner(trials=3, tune_solver=False).compile(
        student, trainset=shelves(0, 6, gold=False), valset=shelves(6, 12, gold=False)
    )

    assert (student.style, tuned.style, tuned.is_direct) == ("compact", "repair", True)
    assert tuned.provenance["validation"]["accuracy"] == 1
    assert [(each.last_answer, each.total) for each in tuned.repairer.demos] in ([("1", "101")], [("4", "104")])
    samples = [asked for asked in server.requests if asked.temperature == 0.7 and asked.role != "meta_prompter"]
    assert samples and not any("Solution" in asked.system for asked in samples)


def test_a_reflector_with_its_own_model_keeps_its_style(server, lm):
    server.script = only_repairs
    student = MAPS(1, Reward(adds_up), signature=SIGNATURE)
    student.set_lm(lm.copy(), "reflector")
    tuned = ReflectionTuner(trials=2).compile(student, trainset=shelves(0, 3), valset=shelves(3, 6))
    assert tuned.style == "compact"


def test_a_dry_run_allows_for_the_styles_that_a_compile_tries(server, lm):
    server.script = only_repairs
    target = ProgramTarget(MAPS(2, Reward(adds_up), signature=SIGNATURE), CompileConfig(("reflection",), trials=3))
    splits = target.separate(shelves(0, 6), shelves(6, 12))._replace(test=shelves(12, 15))

    most = target.estimate(splits)["styles optimizer"].high.calls
    assert server.requests == []
    [paid] = [each.paid.calls for each in compile_target(target, splits).reports if each.optimizer == "styles"]

    assert 0 < paid <= most


def test_a_dry_run_allows_for_a_harvest_in_the_style_that_won(server, lm):
    def only_the_paper_style_validates(asked):
        is_right = asked.role == "answerer" and jars(asked) < 100
        return answering(asked, jars(asked) + 100 if is_right else len(server.requests) + 9000)

    server.script = only_the_paper_style_validates
    student = MAPS(2, Reward(adds_up), "repair", signature=SIGNATURE)
    target = ProgramTarget(student, CompileConfig(("styles", "reflection"), trials=4))
    splits = target.separate(shelves(100, 120), shelves(50, 52))

    most = target.estimate(splits)["reflection optimizer"].high.calls
    result = compile_target(target, splits)

    assert result.program.style == "paper"
    assert 100 < result.reports[-1].paid.calls <= most


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize(("role", "repeats"), [("repairer", False), ("solver", True)])
def test_a_dry_run_of_repair_spans_a_first_pass_and_its_dearest_layers(server, lm, direct, role, repeats):
    server.script = lambda asked: answering(asked, 1 if repeats else len(server.requests))
    program = MAPS(3, Reward(adds_up), "repair", signature=SIGNATURE, direct=direct)
    notes = {"last_answer": "1", "feedback": "Off.", "reflection": "Add.", "solution": "Count."}
    program.roles()[role].demos = [dspy.Example(shelf="jar " * 9000, extra="1", total="2", **notes)]

    estimate = estimate_pass(program, shelves(0, 1))
    program(shelf="0 jars", extra=100)

    assert (estimate.low.calls, len(server.requests), estimate.high.calls) == (1, 4, 4)
    assert server.tokens <= estimate.high.tokens


def nearly(args, pred):
    return 1 / (1 + abs(pred.total - int(args["shelf"].split()[0]) - args["extra"]))


def test_passes_count_for_more_than_near_misses_that_have_a_higher_mean_score(server, lm):
    def script(asked):
        """With working it passes two in five, and is far off on the rest. Without, it is always off by one."""
        gap = 1 if "Solution:" not in asked.system else 0 if jars(asked) % 5 < 2 else 800
        return answering(asked, jars(asked) + 100 + gap)

    server.script = script
    student = MAPS(1, Reward(nearly), signature=SIGNATURE)
    target = ProgramTarget(student, CompileConfig(("reflection",), trials=2, tune_solver=False))

    result = compile_target(target, target.separate(shelves(0, 5, gold=False), shelves(10, 40, gold=False)))
    swept = sweep(student, shelves(10, 40, gold=False), depths=[0], vary={"direct": [True, False]})

    assert [trial.best.result.correct for trial in result.trials] == [12, 0]
    assert result.trials[1].best.result.accuracy > result.trials[0].best.result.accuracy
    assert not any(each.is_direct for each in (result.program, swept.best.program, swept.recommended.program))


def test_a_sweep_does_not_stop_a_setting_that_passes_more_for_its_lower_mean_score(server, lm):
    def script(asked):
        gap = 1 if "Solution:" not in asked.system else 0 if jars(asked) % 5 == 0 else 800
        return answering(asked, jars(asked) + 100 + gap)

    server.script = script
    student = MAPS(1, Reward(nearly), signature=SIGNATURE)

    swept = sweep(student, shelves(0, 100, gold=False), depths=[0], vary={"direct": [True, False]})

    assert [(trial.result.n, trial.result.correct) for trial in swept.trials] == [(100, 0), (100, 20)]


def never_passing(server, direct_gap, worked_gap):
    server.script = lambda asked: answering(
        asked, jars(asked) + 100 + (worked_gap if "Solution:" in asked.system else direct_gap)
    )
    return MAPS(1, Reward(nearly), signature=SIGNATURE)


def test_where_nothing_passes_a_trial_with_a_lower_mean_score_stops_early(server, lm):
    target = ProgramTarget(never_passing(server, 800, 1), CompileConfig(("styles",), trials=8))

    result = compile_target(target, target.separate(shelves(0, 5, gold=False), shelves(10, 70, gold=False)))

    reach = {(trial.best.program.is_direct, trial.best.result.n) for trial in result.trials}
    assert (True, 16) in reach
    assert (result.program.is_direct, result.validation.n) == (False, 60)


@pytest.mark.parametrize(("within", "is_direct"), [(5, False), (20, True)])
def test_where_nothing_passes_a_cheaper_program_must_come_within_reach_in_mean_score(server, lm, within, is_direct):
    tuner = ReflectionTuner(optimizer="styles", trials=8, within=within)

    tuned = tuner.compile(
        never_passing(server, 2, 1), trainset=shelves(0, 5, gold=False), valset=shelves(10, 20, gold=False)
    )

    assert tuned.is_direct == is_direct


def test_where_nothing_passes_the_choice_is_told_with_its_mean_score(server, lm):
    target = ProgramTarget(never_passing(server, 2, 1), CompileConfig(("styles",), trials=8, within=20))

    result = compile_target(target, target.separate(shelves(0, 5, gold=False), shelves(10, 20, gold=False)))

    assert re.findall(r"0.0% passed and a mean score of (\S+)", result.summary()[1]) == ["33.3%", "50.0%"]


def test_a_direct_solver_gets_exemplars_though_they_have_no_working(server, lm):
    server.script = needs_exemplars_to_solve
    student = Resample(0, Reward(adds_up), signature=SIGNATURE, direct=True)
    tuned = ReflectionTuner(trials=2).compile(student, trainset=shelves(0, 4), valset=shelves(4, 8))
    assert [dict(each) for each in tuned.solver.demos] == [
        {"shelf": f"{n} jars", "extra": "100", "total": f"10{n}"} for n in (0, 2)
    ]


@pytest.mark.parametrize(("optimizer", "style"), [("reflection", "compact"), ("styles", "repair")])
def test_a_style_that_the_user_named_changes_only_if_they_ask(server, lm, optimizer, style):
    server.script = only_repairs
    student = MAPS(1, Reward(adds_up), "compact", signature=SIGNATURE)
    tuned = ReflectionTuner(optimizer=optimizer, trials=2).compile(
        student, trainset=shelves(0, 3), valset=shelves(3, 6)
    )
    assert tuned.style == style


def test_the_control_of_a_program_with_a_checker_is_resampling_under_that_checker(server, lm, tracked):
    server.script = lambda asked: answering(
        asked,
        jars(asked) + 100 * (asked.temperature == 0.7 and "dropped" not in asked.user and "off by" not in asked.user),
    )
    student = SelfReflection(2, Reward(adds_up), signature=SIGNATURE)

    kept = ReflectionTuner(trials=1, keep="best").compile(student, trainset=shelves(0, 2), valset=shelves(2, 6))

    assert type(kept) is Resample
    assert kept.gate == student.gate
    assert kept(shelf="7 jars", extra=100).total == 107
    assert tracked[0].tags["control"] == "resampling"
    with pytest.raises(InputError, match="its control is resampling"):
        ReflectionTuner(keep="voting").compile(student, trainset=shelves(0, 4))


@pytest.mark.parametrize("optimizer", ["reflection", "auto", "bootstrap"])
def test_a_module_gets_exemplars_for_its_own_predictor(server, lm, optimizer):
    server.script = needs_exemplars_to_solve
    module = dspy.ChainOfThought(SIGNATURE)

    tuned = ReflectionTuner(optimizer=optimizer, trials=3).compile(
        SelfReflection(1, module=module), trainset=shelves(0, 4), valset=shelves(4, 8)
    )

    assert tuned.provenance["validation"]["accuracy"] == 1
    assert tuned.depth == 0
    solved = [{"shelf": f"{n} jars", "extra": "100", "reasoning": "Counting them.", "total": f"10{n}"} for n in (0, 2)]
    assert dict(tuned.module.predict.demos[0]) in solved
    assert module.predict.demos == []


def test_a_graded_metric_that_never_gives_one_still_yields_its_best_attempts_as_exemplars(server, lm):
    server.script = needs_exemplars_to_solve

    def closeness(example, prediction):
        return 0.9 if prediction.total == example.total else 0.1

    tuned = ReflectionTuner(closeness, trials=2).compile(
        MAPS(0, signature=SIGNATURE), trainset=shelves(0, 6), valset=shelves(6, 10)
    )

    assert [each.total for each in tuned.solver.demos] == ["100", "102"]
    assert tuned.provenance["validation"]["accuracy"] == pytest.approx(0.9)


def test_a_prompt_that_answers_the_question_is_never_an_exemplar(server, lm):
    def script(asked):
        if asked.role == "meta_prompter":
            return f"Total: {jars(asked) + 100}" if jars(asked) == 1 else "Count every jar."
        return needs_exemplars_to_reflect(asked)

    server.script = script
    student = MAPS(1, Reward(adds_up), "compact", signature=SIGNATURE)

    tuned = ReflectionTuner(trials=2, tune_solver=False).compile(student, trainset=shelves(0, 6), valset=shelves(6, 9))

    new = tuned.roles()["meta_prompter"].demos[len(student.roles()["meta_prompter"].demos) :]
    assert [each.prompt for each in new] == ["Count every jar."]
    assert len(tuned.roles()["reflector"].demos) == 2


@pytest.mark.parametrize("optimizer", ["mipro", "gepa"])
def test_dspys_optimizers_rewrite_instructions_with_no_word_of_mathematics_and_no_gold(server, lm, optimizer):
    def script(asked):
        if "jars" not in asked.user.partition("\n")[0]:
            return "Always add the extra ones to those on the shelf."
        return answering(asked, jars(asked) + 100 * ("Always add" in asked.system or jars(asked) == 0))

    server.script = script
    student = Resample(0, Reward(adds_up), signature=SIGNATURE)

    tuned = ReflectionTuner(optimizer=optimizer, trials=4).compile(
        student, trainset=shelves(0, 4, gold=False), valset=shelves(4, 8, gold=False)
    )

    assert tuned.solver.signature.instructions.startswith("Always add")
    assert not any("math" in asked.text for asked in server.requests)


@pytest.mark.parametrize("optimizer", ["variety", "scorer"])
def test_a_search_for_the_math_task_refuses_another_before_any_call(server, lm, optimizer):
    with pytest.raises(InputError, match="built-in math task"):
        ReflectionTuner(optimizer=optimizer).compile(MAPS(signature=SIGNATURE), trainset=shelves(0, 4))
    assert server.requests == []


def with_exemplars(program):
    program.solver.demos = [dspy.Example(shelf="90 jars " * 40, extra=100, solution="Counting them.", total=190)]
    return program


class Stocktake(dspy.Module):
    def __init__(self, count):
        super().__init__()
        self.count = count

    def forward(self, shelf, extra):
        return self.count(shelf=shelf, extra=extra)


@pytest.mark.parametrize("exemplars_help", [False, True])
@pytest.mark.parametrize("holder", [lambda program: program, Stocktake], ids=["strategy", "pipeline"])
def test_a_control_under_a_checker_is_the_better_of_its_solver_and_a_zero_shot_one(server, lm, holder, exemplars_help):
    server.script = lambda asked: answering(
        asked, jars(asked) + 100 * (asked.temperature == 0.7 and bool(asked.exemplars) == exemplars_help)
    )
    program = holder(with_exemplars(MAPS(1, Reward(adds_up), "repair", signature=SIGNATURE)))

    swept = sweep(program, shelves(0, 4), depths=[0, 1], metric=lambda example, pred: pred.total == example.total)

    first, layered = (trial.control for trial in swept.trials)
    assert (first.result.accuracy, layered.result.accuracy) == (0, 1)
    assert [len(each.demos) for each in layered.program.roles().values()] == [exemplars_help]
    assert [len(each.demos) for each in first.program.roles().values()] == [1]


def test_a_compile_finds_that_zero_shot_resampling_wins(server, lm, capsys):
    def script(asked):
        return answering(asked, jars(asked) + 100 * ("Last answer" not in asked.user and not asked.exemplars))

    server.script = script
    student = with_exemplars(MAPS(2, Reward(adds_up), "repair", signature=SIGNATURE))
    target = ProgramTarget(student, CompileConfig(("reflection",), trials=1, keep="best"))
    splits = target.separate(shelves(0, 2), shelves(2, 6))

    result = compile_target(target, splits)

    assert (type(result.program), result.program.solver.demos, result.validation.accuracy) == (Resample, [], 1)
    assert "so the control has none" in " ".join(capsys.readouterr().err.split())


def test_a_dry_run_allows_for_both_controls_when_neither_ever_passes(server, lm):
    server.script = lambda asked: answering(asked, 9000 + len(server.requests))
    student = with_exemplars(MAPS(2, Reward(adds_up), "repair", signature=SIGNATURE))
    target = ProgramTarget(student, CompileConfig(("reflection",), trials=1, cost=Cost.named("calls")))
    splits = target.separate(shelves(0, 2), shelves(2, 6))

    most = target.estimate(splits)["voting"].high.calls
    target.wants_control = False
    compile_target(target, splits)
    before, target.wants_control = len(server.requests), True
    compile_target(target, splits)

    assert {bool(asked.exemplars) for asked in server.requests[before:]} == {False, True}
    assert len(server.requests) - before <= most
    student.solver.demos = []
    assert most > 1.5 * ProgramTarget(student, target.config).estimate(splits)["voting"].high.calls > 0


def test_a_sweep_holds_each_depth_against_resampling_under_the_same_checker(server, lm):
    server.script = needs_exemplars_to_reflect

    swept = sweep(MAPS(1, Reward(adds_up), "compact", signature=SIGNATURE), shelves(0, 6, gold=False), depths=[0, 1])

    table = swept.to_dataframe()
    assert table["depth"].tolist() == [0, 1]
    assert table["accuracy"].tolist() == pytest.approx([1 / 3, 2 / 3])
    assert table["control_accuracy"].tolist() == pytest.approx([1 / 3, 1 / 3])
    assert repr(swept) == "Sweep(2 trials; best: maps, depth 1 at 66.7%; recommended: maps, depth 0 at 33.3%)"


def test_two_tasks_with_the_same_instructions_do_not_share_a_stored_study(server, lm, tracked):
    server.script = needs_exemplars_to_solve

    for kind in ("int", "float"):
        sweep(reflectune.CoT(signature=f"shelf, extra -> total: {kind}"), shelves(0, 2))

    first, second = (run.tags["study"] for run in tracked if "study" in run.tags)
    assert first != second
