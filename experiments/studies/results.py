"""What a study found: its cells, and the comparisons between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ...evaluation.records import breakdown_figures
from ...evaluation.statistics.intervals import PairedDifference, as_a_family
from ...evaluation.statistics.verdicts import ORACLE_MARK
from ...runtime.budget.usage import Usage
from ..comparisons.breakdown import SymbolicLoss, symbolic_loss
from ..comparisons.comparable import accuracies_without_errors
from .cells import Cell, pooled
from .judge_trials import JudgeAgreement
from .plan import StudyPlan

if TYPE_CHECKING:
    from ..comparisons.ranks import RankTest

# With fewer pairs of model and data set, no ranks can differ by the critical difference.
FEWEST_BLOCKS = 3


@dataclass(frozen=True)
class Gain:
    """`p_value` and the interval of `paired` have Holm's correction, over one model's gains."""

    cell: Cell
    other: Cell
    paired: PairedDifference
    p_value: float


class StudyResult:
    """`cells` has one for each model, data set and program, and `judges` one for each model and set of graded proofs.

    Printing this gives its `tables`, which are set once it is made.
    """

    def __init__(
        self, plan: StudyPlan, cells: Sequence[Cell], judges: Sequence[JudgeAgreement], paid: Usage, run_id: str
    ) -> None:
        self.plan, self.judges, self.paid, self.run_id = plan, list(judges), paid, run_id
        self.tables = ""
        found = {(cell.model, cell.data, cell.program): cell for cell in cells}
        self._cells: dict[tuple[str, str, str], Cell] = {}
        for model in plan.lms:
            references = [column for column, each in plan.references.items() if each == model]
            for data in plan.data:
                for program in references or plan.programs:
                    parts = [found[model, each, program] for each in self.members(data)]
                    self._cells[model, data, program] = parts[0] if data in plan.samples else pooled(data, parts)

    def __str__(self) -> str:
        return self.tables

    @property
    def cells(self) -> list[Cell]:
        return list(self._cells.values())

    @property
    def partial(self) -> bool:
        return any(cell.result.partial for cell in self.cells) or any(each.result.unfinished for each in self.judges)

    def members(self, data: str) -> list[str]:
        """The data sets that ran, of those that a row of the table stands for."""
        return [name for name in self.plan.file.data[data].pool or [data] if name in self.plan.samples]

    def row(self, model: str, data: str) -> list[Cell]:
        """The model's cells, and then the references'."""
        own = [self._cells[model, data, program] for program in self.plan.programs]
        return own + [self._cells[each, data, column] for column, each in self.plan.references.items()]

    @cached_property
    def gains(self) -> list[Gain]:
        gains = []
        for model in self.plan.models:
            pairs = [(cell, other, cell.result.against(other.result)) for cell, other in self._rivals(model)]
            pairs = [each for each in pairs if each[2].n]
            corrected = as_a_family([paired for *_, paired in pairs])
            gains += [Gain(cell, other, *found) for (cell, other, _), found in zip(pairs, corrected, strict=True)]
        return gains

    def _rivals(self, model: str) -> Iterator[tuple[Cell, Cell]]:
        for data in self.plan.data:
            for program in self.plan.programs:
                if (other := self.plan.file.programs[program].against) in self.plan.programs:
                    yield self._cells[model, data, program], self._cells[model, data, str(other)]

    def loss(self, cell: Cell) -> SymbolicLoss | None:
        """None unless the cell's data is a variant of another set, and both have whole results."""
        plain = self._cells.get((cell.model, self.plan.file.data[cell.data].variant_of or "", cell.program))
        if plain is None or any(each.partial or each.n == each.errors for each in (plain.result, cell.result)):
            return None
        return symbolic_loss(plain.result, cell.result)

    @property
    def ranked(self) -> list[str]:
        return [name for name in self.plan.file.ranked if name in self.plan.programs]

    @cached_property
    def ranks(self) -> "RankTest | None":
        """Over each pair of model and data set on which every ranked program finished."""
        places = [(model, data) for model in self.plan.models for data in self.plan.samples]
        rows = [[self._cells[model, data, program].result for program in self.ranked] for model, data in places]
        scores = [each for row in rows if not any(r.partial for r in row) and (each := accuracies_without_errors(row))]
        if len(self.ranked) < 2 or len(scores) < FEWEST_BLOCKS:
            return None
        from ..comparisons.ranks import rank_test

        names = [
            name + (ORACLE_MARK if result.oracle else "") for name, result in zip(self.ranked, rows[0], strict=True)
        ]
        return rank_test(dict(zip(names, map(list, zip(*scores, strict=True)), strict=True)))

    def figures(self) -> dict[str, Any]:
        """Our shares run from 0 to 1. Those under `published` are percentages, as in the study's file."""
        plan = self.plan
        return {
            "study": plan.name,
            "title": plan.file.title,
            "paper": plan.file.paper and plan.file.paper.model_dump(),
            "models": plan.models,
            "references": plan.references,
            "data": {name: self._data_figures(name) for name in (*plan.data, *plan.trials.samples)},
            "cells": [self._cell_figures(cell) for cell in self.cells],
            "judges": [each.figures() for each in self.judges],
            "gains": [_gain_figures(gain) for gain in self.gains],
            "ranks": self.ranks and self.ranks.figures(),
            "partial": self.partial,
            "run_id": self.run_id,
        }

    def _data_figures(self, name: str) -> dict[str, Any]:
        if (sample := {**self.plan.samples, **self.plan.trials.samples}.get(name)) is None:
            return {"pool": self.members(name)}
        sizes = {"n": len(sample.problems), "distinct": len(sample.distinct), "samples": sample.samples}
        return {"source": sample.problems[0].source, **sizes, "limited": sample.is_limited}

    def _cell_figures(self, cell: Cell) -> dict[str, Any]:
        figures, wanted = cell.figures(), self.plan.file.figures
        if "last" in wanted and (last := cell.last):
            figures["last"] = {key: last.figures()[key] for key in ("correct", "accuracy", "interval")}
        if "verifier_calls" in wanted:
            figures["verifier_calls"] = cell.verifier_calls
        if "breakdown" in wanted:
            figures |= breakdown_figures(cell.result)
        if loss := self.loss(cell):
            figures["symbolic_loss"] = loss.figures()
        return figures | {"published": self.plan.file.published(cell.program, cell.data).model_dump(exclude_none=True)}


def _gain_figures(gain: Gain) -> dict[str, Any]:
    cell, paired = gain.cell, gain.paired
    return {
        **{"model": cell.model, "data": cell.data, "program": cell.program, "against": gain.other.program},
        **{"oracle": cell.result.oracle, "against_oracle": gain.other.result.oracle},
        **{"n": paired.n, "fixed": paired.fixed, "broken": paired.broken, **paired.figures()},
        "holm_p_value": gain.p_value,
        "by_points": paired.by_points,
    }
