"""One rule for every file that is written: inputs and finished work stay."""

import json
import os
import re
import stat
from pathlib import Path

import pytest
from proof_support import graded, perfect, write_rows
from support import Fail, learner, sums, with_splits, write_problems

from reflectune import (
    MAPS,
    Budget,
    BudgetExceeded,
    CoT,
    InputError,
    Verifier,
    evaluate,
    load,
    load_problems,
    robustify,
    save,
)

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs modes and links")


def text(name):
    return Path(name).read_text(encoding="utf-8-sig")


def mode(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def statuses(name):
    return [json.loads(line)["status"] for line in text(name).splitlines()]


def kept_copy(messages):
    return Path(re.search(r"The old one is kept as (.+)\.$", messages, re.MULTILINE)[1])


def partial(depth):
    program = MAPS(depth)
    program.provenance = {"partial": True}
    return program


def failing_on(number):
    return lambda asked: Fail(400) if asked.number == number else learner(asked)


@pytest.fixture
def solve(cli, server):
    write_problems(Path("sums.jsonl"), sums(0, 4))
    flags = ["--program", "cot", "--concurrency", 1, "--out", "answers.jsonl", *server.flags]
    return lambda *more, data="sums.jsonl": cli("solve", "--data", data, *flags, *more)


@pytest.fixture
def compile_(cli, server):
    data = write_problems(Path("sums.jsonl"), with_splits(sums(100, 106), 2, 2))
    return lambda *more: cli("compile", "--data", data, "--trials", 1, "--depth", 0, *server.flags, *more)


@pytest.fixture
def compile_verifier(cli, server, tmp_path):
    server.script = lambda asked: "Wrong step 2: Fine." if "blunder" in asked.user else "Right."
    shared = {"final_answer_correct": True, "generator": "test"}
    rows = [
        {"id": f"gsm8k-{n}-{label}", "problem": f"Problem {n}?", "steps": ["Start.", step], "label": label, **shared}
        for n in range(12)
        for step, label in (("A blunder.", 1), ("Fine.", -1))
    ]
    Path("gsm8k.json").write_text(json.dumps(rows))
    flags = ["--data", "processbench:gsm8k", "--data-dir", tmp_path, "--compile", "--trials", 1, *server.flags]
    return lambda *more: cli("verify", *flags, *more)


def test_stopped_answers_go_beside_finished_ones_until_the_run_ends(solve):
    assert solve().code == 0
    finished = text("answers.jsonl")
    for limit in (1, 2):
        stopped = solve("--seed", 1, "--max-calls", limit, "--json")
        assert (stopped.code, json.loads(stopped.out)["out"]) == (3, "answers.partial.jsonl")
        assert statuses("answers.partial.jsonl") == ["answered"] * limit + ["unfinished"] * (4 - limit)
        assert text("answers.jsonl") == finished
    done = solve("--seed", 1)
    assert "Saved answers.jsonl" in done.out and "Removed answers.partial.jsonl" in done.err
    assert [path.name for path in Path().glob("answers*")] == ["answers.jsonl"]


def test_a_partial_table_replaces_only_a_less_complete_one_that_nobody_edited(solve):
    for limit in (1, 2):
        solve("--max-calls", limit)
        assert statuses("answers.jsonl").count("answered") == limit
    solve("--seed", 1, "--max-calls", 1)
    assert [statuses(name).count("answered") for name in ("answers.jsonl", "answers.partial.jsonl")] == [2, 1]
    Path("answers.jsonl").write_text(edited := text("answers.jsonl").replace("unfinished", "checked"))
    solve("--max-calls", 3)
    assert (text("answers.jsonl"), statuses("answers.partial.jsonl").count("answered")) == (edited, 3)


def test_a_partial_result_beside_is_not_lost_to_a_less_complete_one(solve):
    solve()
    solve("--seed", 1, "--max-calls", 3)
    solve("--seed", 2, "--max-calls", 1)
    Path("answers.jsonl").unlink()
    solve("--seed", 3, "--max-calls", 2)
    kept = {path.name: statuses(path.name).count("answered") for path in Path().glob("answers*")}
    assert kept == {"answers.jsonl": 2, "answers.partial.jsonl": 3}


def test_answers_with_provider_errors_are_partial(solve, server):
    solve()
    server.script = failing_on(2)
    spoilt = solve("--seed", 1)
    assert spoilt.code == 1 and "answers.jsonl still holds the earlier result" in spoilt.err
    assert (statuses("answers.jsonl"), statuses("answers.partial.jsonl")[2]) == (["answered"] * 4, "error")


def test_an_input_with_the_name_of_a_partial_result_is_neither_replaced_nor_removed(solve):
    solve()
    solve("--seed", 1, "--max-calls", 1)
    before = text("answers.partial.jsonl")
    solve("--seed", 2, "--max-calls", 2, data="answers.partial.jsonl")
    assert text("answers.partial-2.jsonl").count('"model_status": "answered"') == 2
    assert solve("--seed", 2, data="answers.partial.jsonl").code == 0
    assert (text("answers.partial.jsonl"), Path("answers.partial-2.jsonl").exists()) == (before, False)


@pytest.mark.parametrize(("more", "code"), [(["--max-calls", 1], 3), ([], 1)])
def test_grades_that_a_limit_or_an_error_spoilt_go_beside_finished_ones(cli, server, more, code):
    server.script = lambda asked: Fail(400) if "seven" in asked.user else "Reason: The same.\nDecision: correct"
    Path("replies.csv").write_text("gold,response\n5,Answer: five\n7,Answer: seven\n")
    command = ["grade", "replies.csv", "--out", "graded.jsonl"]
    cli(*command)
    finished = text("graded.jsonl")
    spoilt = cli(*command, "--grader", "judge", "--concurrency", 1, *server.flags, *more)
    assert (spoilt.code, text("graded.jsonl")) == (code, finished)
    assert statuses("graded.partial.jsonl") == ["right", "unfinished" if more else "error"]


def test_variants_with_errors_go_beside_finished_ones_and_spare_their_source(lm, server):
    def rewording(asked):
        return f"Find the sum {asked.number} + 1000."

    server.script = rewording
    robustify(sums(0, 3), "paraphrase", out="v.jsonl")
    finished = text("v.jsonl")
    server.script = lambda asked: Fail(400) if asked.number == 4 else rewording(asked)
    made = robustify(sums(3, 6), "paraphrase", out="v.jsonl")
    assert (made.out, len(load_problems(made.out)), text("v.jsonl")) == (Path("v.partial.jsonl"), 2, finished)
    server.script = lambda asked: "Find the total {} + 1000 now.".format(re.findall(r"(\d+) \+ 1000", asked.user)[-1])
    assert robustify(load_problems(made.out), "paraphrase", out="v.jsonl").out == Path("v.jsonl")
    assert len(load_problems("v.partial.jsonl")) == 2


def test_a_stopped_compile_goes_beside_and_a_finished_one_says_where_the_old_program_is(compile_):
    finished = save(MAPS(3), "program.json").read_text()
    stopped = compile_("--max-calls", 3, "--json")
    assert (stopped.code, json.loads(stopped.out)["out"], text("program.json")) == (3, "program.partial.json", finished)
    done = compile_()
    assert (done.code, kept_copy(done.err).read_text(), load("program.json").depth) == (0, finished, 0)
    assert not Path("program.partial.json").exists()


def test_a_first_compile_replaces_nothing(compile_, home):
    done = compile_()
    assert (done.code, "Replaced" in done.err, (home / "replaced").exists()) == (0, False, False)


def test_ctrl_c_in_the_test_leaves_the_finished_program_and_marks_the_new_one(compile_, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    finished = save(MAPS(3), "program.json").read_text()
    monkeypatch.setattr("reflectune.optimizers.compile._test", interrupt)
    assert compile_().code == 130
    assert (text("program.json"), load("program.partial.json").provenance["partial"]) == (finished, True)


def test_a_compile_with_provider_errors_is_partial(compile_, server):
    finished = save(MAPS(3), "program.json").read_text()
    first = compile_("--out", "first.json", "--json").json
    assert first["test"]["tuned"]["errors"] == 0
    server.script = failing_on(server.requests[-1].number)
    spoilt = compile_("--fresh")
    assert (spoilt.code, text("program.json")) == (1, finished)
    assert load("program.partial.json").provenance["test"]["errors"] == 1


def test_a_stopped_verifier_compile_leaves_the_verifier_that_it_started_from(compile_verifier):
    finished = save(Verifier(), "verifier.json").read_text()
    stopped = compile_verifier("--program", "verifier.json", "--max-calls", 5, "--json")
    assert (stopped.code, text("verifier.json")) == (3, finished), stopped.err
    assert load(json.loads(stopped.out)["out"]).provenance["partial"] is True
    done = compile_verifier("--program", "verifier.json")
    assert done.out.endswith("Decision: Keep verifier.json.\n")
    assert (text("verifier.json"), load("verifier.new.json").provenance["test"]["errors"]) == (finished, 0)


def test_a_stopped_sweep_goes_beside(cli, server):
    finished = save(MAPS(3), "best.json").read_text()
    flags = ["--program", "cot", "--data", write_problems(Path("sums.jsonl"), sums(0, 4)), *server.flags]
    stopped = cli("sweep", *flags, "--out", "best.json", "--max-calls", 2)
    assert (stopped.code, text("best.json")) == (3, finished)
    assert "Saved the recommended program as best.partial.json" in stopped.out


def test_a_stopped_search_goes_beside_with_its_picture(cli, server):
    server.script = lambda asked: "No idea."
    command = ["evolve", "--task", "packing", "--n", 2, "--population", 2, "--out", "best.json", "--picture", "b.svg"]
    Path("best.json").write_text("a finished candidate")
    Path("b.svg").write_text("its picture")
    stopped = cli(*command, "--generations", 2, "--max-calls", 1, *server.flags, "--json")
    assert (stopped.code, text("best.json"), text("b.svg")) == (3, "a finished candidate", "its picture")
    assert json.loads(text("best.partial.json")) == json.loads(stopped.out)["candidate"]
    assert "<svg" in text("b.partial.svg")


@pytest.mark.mlflow
def test_the_report_of_a_stopped_run_goes_beside(cli, lm):
    Path("report.html").write_text("a finished run")
    with pytest.raises(BudgetExceeded), Budget(max_calls=1):
        evaluate(CoT(), sums(0, 2), concurrency=1)
    assert (cli("report", "latest").code, text("report.html")) == (1, "a finished run")
    assert "Partial: 1 of 2 problems" in text("report.partial.html")


def test_no_program_replaces_another_kind_of_file(cli, server, compile_, compile_verifier):
    Path("settings.json").write_text('{"theme": "dark"}')
    proofs = write_rows(Path("proofs.jsonl"), graded(range(9)))
    server.script, out = perfect, ["--out", "settings.json"]
    for refused in (
        compile_(*out),
        compile_verifier(*out),
        compile_verifier("--out", "gsm8k.json"),
        cli("compile", "--program", "proof-grader", "--data", proofs, *server.flags, *out),
        cli("sweep", "--data", "sums.jsonl", *server.flags, *out),
    ):
        assert refused.code == 2 and "is not a Reflectune program" in refused.err
    with pytest.raises(InputError, match="is not a Reflectune program"):
        save(MAPS(), "settings.json")
    assert (text("settings.json"), server.requests) == ('{"theme": "dark"}', [])


def test_a_program_that_a_table_replaces_is_kept_too(solve):
    finished = save(MAPS(3), "program.json").read_text()
    assert kept_copy(solve("--out", "program.json").err).read_text() == finished


def test_save_follows_the_rule():
    Path("p.json").touch()
    assert [save(partial(1), "p.json"), save(partial(2), "p.json"), save(MAPS(3), "p.json")] == [Path("p.json")] * 3
    assert (save(partial(1), "p.json"), load("p.json").depth) == (Path("p.partial.json"), 3)


def test_a_file_of_the_users_own_with_the_name_of_a_partial_result_stays():
    Path("p.partial.json").write_text("notes")
    save(MAPS(3), "p.json")
    assert save(partial(1), "p.json") == Path("p.partial-2.json")
    save(MAPS(2), "p.json")
    assert ({path.name for path in Path().glob("p.*")}, text("p.partial.json")) == (
        {"p.json", "p.partial.json"},
        "notes",
    )


@posix_only
@pytest.mark.parametrize("wanted", [0o600, 0o664])
def test_a_replaced_file_its_copy_and_a_partial_result_have_its_mode_from_the_start(wanted, home, monkeypatch):
    save(MAPS(1), "p.json").chmod(wanted)
    while_written = set()
    monkeypatch.setattr("os.fsync", lambda descriptor: while_written.add(stat.S_IMODE(os.fstat(descriptor).st_mode)))
    paths = [save(MAPS(2), "p.json"), save(partial(3), "p.json"), *(home / "replaced").iterdir()]
    assert ([mode(path) for path in paths], while_written) == ([wanted] * 3, {wanted})


@posix_only
def test_a_link_stays_and_its_target_is_replaced():
    Path("programs").mkdir()
    save(MAPS(1), "programs/v1.json").chmod(0o600)
    Path("current.json").symlink_to("programs/v1.json")
    save(MAPS(2), "current.json")
    assert (Path("current.json").is_symlink(), load("programs/v1.json").depth) == (True, 2)
    assert mode("programs/v1.json") == 0o600


@posix_only
def test_a_link_to_an_input_and_a_pipe_are_refused(solve, server):
    Path("answers.jsonl").symlink_to("sums.jsonl")
    os.mkfifo("pipe.jsonl")
    assert "one of this command's inputs" in solve().err
    assert "a device or a pipe" in solve("--out", "pipe.jsonl").err
    assert (server.requests, len(load_problems("sums.jsonl"))) == ([], 4)
