"""DSPy's own optimizers as searches. They take seconds to import, so each is loaded when it is first used."""

from functools import partial
from importlib import import_module
from statistics import fmean
from types import ModuleType

from ...evaluation.estimates.dry_run import Estimate, estimate_calls, estimate_pass
from ..stage import Search, Stage, StageForecast
from .evidence import Evidence
from .session import Session

NAMES = ("bootstrap", "mipro", "gepa")
# Roughly what the prompt of one call to the proposer takes: the least and the most.
_PROPOSAL_TOKENS = (375, 3000)


def search(stage: Stage, evidence: Evidence | None = None) -> None:
    """Run the optimizer that `stage.report` names, and enter its best candidate."""
    Session(stage, evidence or Evidence(stage)).run(_optimizer(stage.report.optimizer).search)


def _optimizer(name: str) -> ModuleType:
    return import_module(f".{name}", __name__)


def _estimate(name: str, stage: StageForecast) -> Estimate:
    """Replies that the ledger has are not deducted."""
    (train, validation, _), student, teacher = stage.splits, stage.student, stage.config.teacher
    work = _optimizer(name).workload(stage.config, len(train), len(validation), len(student.roles()))
    # Its first pass is the untuned program's, and candidates share calls.
    estimate = stage.whole.scaled(0, 1 + work.runs[1] / len(validation), fmean(work.runs) / len(validation))
    if teacher is not None:
        taught = student.changed()
        taught.set_lm(teacher)
        estimate += estimate_pass(taught, validation).scaled(*(runs / len(validation) for runs in work.teacher_runs))
    fewest, most = work.proposals
    return estimate + estimate_calls(teacher or student.active_lm(), fewest, most, _PROPOSAL_TOKENS)


SEARCHES = [Search(name, search, partial(_estimate, name)) for name in NAMES]
