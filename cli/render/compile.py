"""Printing the result of a program's compile."""

import os
import shlex
import subprocess
from typing import Any

from ...data.problems import source_of
from ...data.typed_values import lone_input
from ...evaluation.layers import models_line
from ...evaluation.runs.descriptions import tally
from ...evaluation.runs.logging import program_params
from ...modules.program_choice import ProgramChoice, signature_of
from ...modules.strategy import Strategy
from ...optimizers.controls import VOTING
from ...optimizers.results import CompileResult
from .scores import print_checker_notice, print_confidence, print_points, print_results
from .terminal import counted, label_of, say, say_wrapped


def print_recommendation(result: CompileResult) -> None:
    if recommendation := result.recommendation:
        say_wrapped(f"{recommendation}\n")


def print_result(result: CompileResult) -> None:
    print_recommendation(result)
    if not result.is_tested:
        _print_search(result)
        print_checker_notice([result.best.result])
        if result.target.calibration:
            say_wrapped(str(result.target.calibration))
        if result.stopped:
            say("Partial: the limit came before the test, so this program has no held-out score.")
        return
    test, programs, start = result.test, result.tested_programs, result.target.start
    data = source_of(test["tuned"].records[0].problem)
    say(f"On {counted(test['tuned'].n, 'test problem')} that informed no choice, from {data}:\n")
    names = {"untuned": f"{start.as_tested}:", "tuned": "new:"} if start else {"untuned": "untuned", "tuned": "tuned"}
    rows = {f"{called} {label_of(programs[name])}": test[name] for name, called in names.items()}
    votes = {f"{result.target.control_name}, {_votes(result)}": test["voting"]} if result.voting else {}
    if result.dearest:
        votes["the dearest model alone"] = test["dearest"]
    print_results(
        {"chain of thought": test["cot"], **rows, **votes}, with_dollars=result.target.config.cost.unit == "usd"
    )
    if test["tuned"].grader.gives_points:
        say("The tuned program:")
        print_points(test["tuned"])
    if line := models_line(test["tuned"].records):
        say(line)
    _print_search(result)
    if result.target.calibration:
        say_wrapped(str(result.target.calibration))
        print_confidence(test[result.kept])
    say_wrapped("\n".join(result.verdicts()))


def _print_search(result: CompileResult) -> None:
    best, cost = result.best.result, result.target.config.cost
    if not best.n:
        return say("No trial ended, so the program is the untuned one.")
    figures = f"{tally(best)} for {cost.words(cost.of(best.records))} a question"
    word = "Chosen" if result.choice else "Best"
    say_wrapped(f"{word} on validation: depth {result.tuned.depth}, with {result.best_changes}; {figures}.")
    if result.choice:
        say_wrapped(result.choice.words(cost))
    if not cost.allows(best.records):
        say("Nothing fits the ceiling yet, so that is the cheapest so far.")
    for report in result.reports:
        say_wrapped(str(report))
    if any(report.optimizer == "reflection" for report in result.reports) and "fixed" in result.harvest:
        say("Harvest: {fixed} layers fixed a wrong answer, {kept} kept a doubted right one.".format(**result.harvest))
    if result.voting and result.voting_wins:
        voted = result.voting.result
        name, keep = result.target.control_name.capitalize(), result.target.keeps_control_with
        way = f" To save it instead, run this again with --keep {keep}, and without --fresh, at no cost."
        say_wrapped(
            f"{name} did better on validation: {tally(voted)} for {cost.words(cost.of(voted.records))} a "
            f"question, with {_votes(result)}.{way if keep and result.kept == 'tuned' else ''}"
        )
    return None


def print_saved(result: CompileResult, choice: ProgramChoice) -> None:
    out, what = result.saved_as, f"{result.target.control_name} as " if result.kept == "voting" else ""
    if result.stopped:
        say(f"Saved the best so far as {out}, marked partial.")
    elif result.target.start and result.recommendation and not result.recommendation.use_new:
        say(f"The new program is in {out}.")
    elif result.program.uses_oracle:
        say(f"Saved {out}. Its gate needs the answer key: to solve new questions, add --gate agreement.")
    else:
        say(f"Saved {what}{out}. Try: {_solve_command(result.program, str(out), choice)}")
    print_decision(result)


def print_decision(result: CompileResult) -> None:
    """The last line of a recompile."""
    if result.target.start and (recommendation := result.recommendation):
        say(f"Decision: {recommendation.action}")


def _solve_command(program: Strategy, out: str, choice: ProgramChoice) -> str:
    """With placeholders for the inputs, and the flags that give the saved program its code."""
    signature = signature_of(program)
    lone = "question" if signature is None else lone_input(signature)
    names = [] if signature is None else [name for name, each in signature.input_fields.items() if each.is_required()]
    inputs = [f'"{lone.upper()}"'] if lone else [f'--input {name}="{name.upper()}"' for name in names]
    flags = {"--program": out, **choice.flags_to_load(program)}
    return " ".join(["reflectune solve", *inputs, *(f"{flag} {_quoted(text)}" for flag, text in flags.items())])


def _quoted(text: str) -> str:
    return subprocess.list2cmdline([text]) if os.name == "nt" else shlex.quote(text)


def _votes(result: CompileResult) -> str:
    attempts = result.voting.program.depth + 1 if result.voting else 0
    return counted(attempts, "vote") if _is_a_vote(result) else f"at most {counted(attempts, 'attempt')}"


def _is_a_vote(result: CompileResult) -> bool:
    return result.target.control_name == VOTING


def document(result: CompileResult) -> dict[str, Any]:
    test, cost = result.test, result.target.config.cost
    baselines = [name for name in ("cot", "untuned", "voting", "dearest") if name in test and "tuned" in test]
    return {
        "depth": result.program.depth,
        "oracle": result.tuned.uses_oracle,
        "kept": result.kept,
        "harvest": result.harvest,
        "searches": [{**each.figures(), "paid_calls": each.paid.calls, "notes": each.notes} for each in result.reports],
        "trials": [
            {"params": program_params(each.program), **each.result.figures(), "stopped_early": each.stopped_early}
            for each in (trial.best for trial in result.trials)
        ],
        "layer_models": {place: model.spec.label for place, model in result.program.layer_models().items()},
        "choice": result.choice and result.choice.figures(),
        "cost": cost.unit,
        "cost_per_question": cost.known(result.validation.records),
        "voting": result.voting and {**result.program.provenance["voting"], "wins": result.voting_wins},
        "control": result.voting and result.target.control_name,
        "abstention": result.program.provenance.get("abstention"),
        "gain_over": {name: test["tuned"].against(test[name]).figures() for name in baselines},
    }
