"""The `styles` optimizer: MAPS in its other styles of written reflection, cheapest first."""

from ...data.problems import question_of
from ...evaluation.estimates.dry_run import Estimate, estimate_pass
from ...modules.strategies.maps import MAPS, REPAIR
from ...modules.strategy import Strategy
from ...runtime.errors import InputError
from ..controls import has_checker
from ..estimates import RACED_SHARE, beyond, estimate_opening, with_more_exemplars
from ..exemplars.harvest import is_solver
from ..stage import Search, Stage, StageForecast

NAME = "styles"


def _others(program: Strategy) -> dict[str, Strategy]:
    """Each candidate, by how it differs."""
    if not (isinstance(program, MAPS) and program.depth):
        return {}
    styles = [each for each in (REPAIR, "compact", "paper") if each != program.style]
    others = {}
    if program.can_be_direct and not program.is_direct:
        others["the repair style and no working"] = program.changed(style=REPAIR, direct=True)
    suitable = (each for each in styles if not (each == REPAIR and program.task.is_math))
    return others | {f"the {each} style": program.changed(style=each) for each in suitable}


def unasked_trials(program: Strategy) -> int:
    """Any compile tries repair where a checker gives feedback to act on, unless the user named a style.

    Nor does it if they gave a role of the layers its own model, since another style has other roles.
    """
    if not (isinstance(program, MAPS) and has_checker(program)) or program.settings.values["style"] is not None:
        return 0
    if any(each.lm is not None for role, each in program.own_roles().items() if not is_solver(role)):
        return 0
    return sum(each.style == REPAIR for each in _others(program).values())


def _run(stage: Stage) -> None:
    stage.report.is_exhaustive = True
    for change, program in list(_others(stage.program).items())[: stage.candidates]:
        stage.enter(program, [*stage.base.candidate.changes, change], rival=stage.selector.leader())


def _estimate(stage: StageForecast) -> Estimate:
    paid, (train, validation, _) = Estimate(), stage.splits
    for program in list(_others(stage.student).values())[: stage.candidates]:
        whole = estimate_pass(program, validation)
        if program.is_direct == stage.student.is_direct:
            whole = beyond(whole, estimate_opening(program, validation))
        paid += whole.scaled(0, 1, RACED_SHARE)
        stage.bases.append(with_more_exemplars(program, stage.config, question_of(train[0])))
    return paid


def _require_layers(program: Strategy) -> None:
    if not _others(program):
        raise InputError("The styles optimizer is for maps, at a depth of 1 or more. Leave it out.")


SEARCH = Search(NAME, _run, _estimate, _require_layers)
