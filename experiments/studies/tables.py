"""A study's result as plain text: a table for each figure, with data sets down and programs across."""

from collections.abc import Callable, Mapping

from ...data.proof_scale import FULL_POINTS
from ...evaluation.records import GROUPINGS, Evaluation
from ...evaluation.statistics.verdicts import ORACLE_MARK, signed_range
from ...optimizers.costs import SAME_COST, Cost
from ..comparisons.breakdown import cost_per_100
from ..layout import aligned, number, percent, span, wrapped
from .cells import Cell
from .notes import notes_on
from .results import FEWEST_BLOCKS, Gain, StudyResult
from .study_file import Published

# A cell's figures, by the labels of their lines. None is a figure that it does not have.
Lines = Mapping[str, str | None]

_PUBLISHED = "published"


def as_text(result: StudyResult) -> str:
    plan, paper = result.plan, result.plan.file.paper
    blocks = [wrapped(f"{'PARTIAL: ' if result.partial else ''}{plan.file.title}")]
    blocks += [wrapped(f"After {paper.credit} The published figures are for {paper.model}.")] if paper else []
    for model in plan.models:
        blocks += _Tables(result, model).all()
    blocks += [_judges(result), _ranks(result), *map(wrapped, notes_on(result))]
    return "\n\n".join(filter(None, blocks))


class _Tables:
    def __init__(self, result: StudyResult, model: str) -> None:
        self._result, self._model, self._file = result, model, result.plan.file

    def all(self) -> list[str]:
        wanted = self._file.figures
        has_proofs = any(each.asks_for_proofs for each in self._result.plan.samples.values())
        return [
            self._grid(f"Accuracy{', or the share of points for proofs,' if has_proofs else ''} in %", self._accuracy),
            self._grid("By category and level, in %", _breakdown) if "breakdown" in wanted else "",
            self._grid("Accuracy of the last attempt, with no vote, in %", self._last) if "last" in wanted else "",
            self._grid("Steps whose rating the judge moved, in %", self._ratings),
            self._gains(),
            self._grid("Symbolic loss", self._loss),
            self._grid("Verifier calls for each question", self._verifier_calls) if "verifier_calls" in wanted else "",
            self._grid("Cost of 100 questions", _cost),
        ]

    def _published(self, cell: Cell) -> Published:
        return self._file.published(cell.program, cell.data)

    def _accuracy(self, cell: Cell) -> Lines:
        return {**_score(cell.result), _PUBLISHED: number(self._published(cell).accuracy)}

    def _last(self, cell: Cell) -> Lines:
        return {**(_score(cell.last) if cell.last else {}), _PUBLISHED: number(self._published(cell).last)}

    def _verifier_calls(self, cell: Cell) -> Lines:
        return {"ours": number(cell.verifier_calls), _PUBLISHED: number(self._published(cell).verifier_calls)}

    def _ratings(self, cell: Cell) -> Lines:
        if cell.ratings is None:
            return {}
        found, published = cell.ratings.figures(), self._published(cell)
        rated, judge = found["rated"], found["judge"]
        return {
            "steps rewritten": f"{found['rewritten']}/{found['steps']}",
            "steps rated": f"{rated}/{found['steps']}",
            "up": percent(found["up"] / rated) if rated else None,
            f"up, {_PUBLISHED}": published.up,
            "down": percent(found["down"] / rated) if rated else None,
            f"down, {_PUBLISHED}": published.down,
            "Stuart-Maxwell p": f"{found['stuart_maxwell']['p_value']:.2g}" if rated else None,
            "judge agrees with people": percent(judge["agreement"]),
            "a constant rating would": percent(judge["commonest_share"]),
        }

    def _loss(self, cell: Cell) -> Lines:
        if (loss := self._result.loss(cell)) is None:
            return {}
        original = str(self._file.data[cell.data].variant_of)
        plain, variant = (self._file.published(cell.program, each).accuracy for each in (original, cell.data))
        lines = {
            f"points below {original}": percent(loss.absolute),
            "95% interval": span(loss.interval),
            "relative, %": percent(loss.relative),
        }
        if plain and variant is not None:
            lines[f"points, {_PUBLISHED}"] = number(plain - variant)
            lines[f"relative, {_PUBLISHED}"] = percent(1 - variant / plain)
        return lines

    def _title(self, what: str, has_published: bool) -> str:
        beside = f"; published figures are for {self._file.paper.model}" if has_published and self._file.paper else ""
        return wrapped(f"{what}: {self._model}{beside}")

    def _grid(self, what: str, lines_of: Callable[[Cell], Lines]) -> str:
        rows: list[list[str]] = []
        for data in self._result.plan.data:
            cells = self._result.row(self._model, data)
            lines = [lines_of(cell) for cell in cells]
            labels = dict.fromkeys(label for each in sorted(lines, key=len, reverse=True) for label in each)
            shown = [label for label in labels if any(each.get(label) for each in lines)]
            for index, label in enumerate(shown):
                marks = (("*" if cell.result.partial and _PUBLISHED not in label else "") for cell in cells)
                figures = (f"{each.get(label) or '-'}{mark}" for each, mark in zip(lines, marks, strict=True))
                rows.append(["" if index else data, label, *figures])
        if not rows:
            return ""
        header = [["", "", *(cell.program for cell in cells)]]
        if any(cell.result.oracle for cell in cells):
            header.append(["", "", *(("(oracle)" if cell.result.oracle else "") for cell in cells)])
        return f"{self._title(what, any(_PUBLISHED in row[1] for row in rows))}\n{aligned(header + rows, 2)}"

    def _gains(self) -> str:
        if not (gains := [gain for gain in self._result.gains if gain.cell.model == self._model]):
            return ""
        published = [self._published(gain.cell).gain for gain in gains]
        has_published = any(each is not None for each in published)
        header = ["", "", "against", "points", "95% interval", "fixed", "broken", "p"]
        rows = [[*header, *([_PUBLISHED] if has_published else []), "verdict"]]
        for gain, theirs in zip(gains, published, strict=True):
            paired, mark = gain.paired, ("*" if gain.cell.result.partial or gain.other.result.partial else "")
            names = [gain.cell.data, _labelled(gain.cell), _labelled(gain.other)]
            figures = [f"{100 * paired.difference:+.1f}{mark}", signed_range(paired.interval)]
            if paired.by_points:  # That difference is one in problems won, which is not one in points.
                figures = [f"-{mark}", "-"]
            figures += [str(paired.fixed), str(paired.broken), f"{gain.p_value:.2g}"]
            figures += ["-" if theirs is None else f"{theirs:+g}"] if has_published else []
            is_control = self._result.plan.file.programs[gain.other.program].control_of is not None
            rows.append([*names, *figures, _verdict(gain) + (_mismatch(gain) if is_control else "")])
        title = self._title("Paired gains, with Holm's correction", has_published)
        return f"{title}\n{aligned(rows, 3)}"


def _score(result: Evaluation) -> Lines:
    if not result.n:
        return {"ours": "-"}
    return {
        "ours": percent(result.score),
        "95% interval": span(result.score_interval),
        "points": f"{result.points}/{FULL_POINTS * result.n}" if result.grader.gives_points else None,
        "right": f"{result.correct}/{result.n}",
        "errors": str(result.errors) if result.grader.model and result.errors else None,
    }


def _breakdown(cell: Cell) -> Lines:
    parts = (each for name in GROUPINGS for each in cell.result.by(name).items())
    return {key: f"{percent(part.score)} (n={part.n})" for key, part in parts}


def _judges(result: StudyResult) -> str:
    """Each judge has its own baseline, as judges may have finished, and graded, different proofs."""
    rows = []
    for each in (each for each in result.judges if each.result.n):
        found = each.result
        agrees = f"{found.correct}/{found.n}{'*' if found.unfinished else ''}"
        correlation = None if found.correlation is None else f"{found.correlation:.2f}"
        own = [percent(found.accuracy), span(found.interval), percent(found.mae), correlation, str(found.errors)]
        constant = [percent(found.baseline.accuracy), "", percent(found.baseline_mae)]
        rows.append([each.data, each.model, agrees, *(figure or "-" for figure in own)])
        name, agrees = f'  always "{found.commonest}"', f"{found.baseline.correct}/{found.n}"
        rows.append(["", name, agrees, *("-" if figure is None else figure for figure in constant), "", ""])
    header = ["", "judge", "agrees", "accuracy", "95% interval", "MAE", "correlation", "ungraded"]
    title = "Judges against human grades, in %. MAE and correlation are over the proofs that the judge graded"
    return f"{title}\n{aligned([header, *rows], 2)}" if rows else ""


def _cost(cell: Cell) -> Lines:
    if (cost := cost_per_100(cell.result)) is None:
        return {}
    dollars = (f"{cost.usd:,.2f}" if cost.usd >= 1 else f"{cost.usd:.3g}") if cost.usd else None
    return {"calls": f"{cost.calls:,.0f}", "tokens": f"{cost.tokens:,.0f}", "dollars": dollars}


def _verdict(gain: Gain) -> str:
    if not gain.paired.is_settled:
        return "no evidence of a gain"
    if gain.paired.is_split:
        return "more wins, fewer points" if gain.paired.difference > 0 else "fewer wins, more points"
    return "better" if gain.paired.difference > 0 else "worse"


def _mismatch(gain: Gain) -> str:
    at_cost = Cost().relative(gain.other.result.records, to=gain.cell.result.records)
    return "" if at_cost == SAME_COST else f", with the control {at_cost}"


def _ranks(result: StudyResult) -> str:
    if (test := result.ranks) is None:
        wanted = f"at least {FEWEST_BLOCKS} finished pairs of model and data set"
        return f"No ranks: Friedman's test needs {wanted}." if len(result.ranked) > 1 else ""
    apart = "; ".join(f"{pair.better} over {pair.worse}" for pair in test.pairs if pair.differ)
    summary = (
        f"Friedman's chi-squared is {test.friedman:.2f} (p = {test.p_value:.2g}), and Nemenyi's critical difference "
        f"{test.critical_difference:.3f}. {f'Shown to differ: {apart}.' if apart else 'No two are shown to differ.'}"
    )
    rows = [[name, f"{rank:.2f}"] for name, rank in test.mean_ranks.items()]
    return f"Mean ranks over {test.n} pairs of model and data set; 1 is best\n{aligned(rows, 1)}\n{wrapped(summary)}"


def _labelled(cell: Cell) -> str:
    return cell.program + (ORACLE_MARK if cell.result.oracle else "")
