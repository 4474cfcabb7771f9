"""The terminal, MLflow, `report`, `compare` and `trace` must say the same of one run."""

import json

import pytest
from support import Fail, learner, sums, write_problems

from reflectune import MAPS, CoT, ReflectionTuner, compare, evaluate, run_study, sweep, write_report
from reflectune.evaluation.runs.stored import open_run

pytestmark = pytest.mark.usefixtures("lm", "no_plots")


def study(tmp_path, programs, sets="a", top=""):
    data = "".join(
        f"[data.{name}]\nsource = '{write_problems(tmp_path / f'{name}.jsonl', sums(20 * n, 20 * n + 12))}'\n"
        for n, name in enumerate(sets)
    )
    (tmp_path / "s.toml").write_text(f"format_version = 1\ntitle = 't'\n{top}\n{data}\n{programs}")
    return run_study(tmp_path / "s.toml")


def test_a_cells_report_holds_it_against_the_studys_control(tmp_path, runs):
    result = study(
        tmp_path, "[programs.m]\nprogram = 'maps'\nsettings.depth = 1\nagainst = 'c'\n[programs.c]\ncontrol_of = 'm'"
    )
    subject, control = (write_report(cell.result.run_id, "r.html") for cell in result.cells)
    assert subject.verdict.startswith("No evidence of a gain over resampling")
    assert not any("no control" in caution for caution in (*subject.cautions, *control.cautions))
    assert len(runs.get_metric_history(subject.run_id, "accuracy_by_depth")) == 2


def test_errors_change_no_rank_of_a_study(tmp_path, server):
    server.script = lambda asked: Fail(400) if not asked.exemplars and asked.number % 4 == 0 else learner(asked)
    programs = "[programs.x]\nprogram = 'cot'\n[programs.y]\nprogram = 'baseline'"
    assert study(tmp_path, programs, "abc", "ranked = ['x', 'y']").ranks.mean_ranks == {"x": 1.5, "y": 1.5}


@pytest.mark.mlflow
def test_a_sweep_stopped_in_its_control_keeps_its_depths_and_says_that_it_stopped(cli, server, tmp_path):
    data = write_problems(tmp_path / "q.jsonl", sums(0, 4))
    flags = ["--depth", "0..2", "--gate", "oracle", "--max-calls", 11, "--json"]
    run = open_run(json.loads(cli("sweep", "--data", data, *flags, *server.flags).out)["run_id"])
    assert (len(run.children()), "Partial" in run.tags["mlflow.note.content"]) == (3, True)
    assert write_report(run.id, "r.html").program.startswith("maps, depth 2")
    assert "partial" in [caution.kind for caution in compare(run.children()[0].id, run.id).cautions]


@pytest.mark.mlflow
def test_a_sweeps_child_says_that_it_was_tuned_on_its_problems():
    tuned = ReflectionTuner(trials=1).compile(MAPS(1), trainset=sums(0, 2), valset=sums(2, 4))
    child = open_run(sweep(tuned, sums(0, 4), depths=[1], control=False).run_id).children()[0]
    assert "tuned on" in write_report(child.id, "r.html").verdict


def test_an_open_comparison_gives_its_corrected_p():
    results = [evaluate(program, sums(0, 12)) for program in (CoT(), MAPS(1), MAPS(2))]
    assert compare(*results).pairs[0].verdict.endswith("6 fixed, 0 broken; p = 0.062).")


@pytest.mark.mlflow
def test_the_command_that_trace_suggests_opens_the_listed_problem(cli):
    result = evaluate(MAPS(1), [problem.copy(id=n + 1) for n, problem in enumerate(sums(0, 4))])
    listed = cli("trace", result.run_id, "--limit", 1, "--json").json["problems"]
    suggested = cli("trace", result.run_id, "--limit", 1).out.split()[-2:]
    assert cli("trace", *suggested, "--json").json["problems"][0]["row"] == listed[0]["row"]
