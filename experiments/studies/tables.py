"""A study's result as plain text: a table for each figure, with data sets down and programs across."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ...evaluation.judge_agreement import JudgeResult
from ...evaluation.judging import SELF_JUDGED
from ...evaluation.records import GROUPINGS, Evaluation
from ...evaluation.statistics import ALPHA
from ...metrics.grader import FULL_POINTS
from ...optimizers.costs import SAME_COST, Cost
from ..breakdown import cost_per_100
from .cells import Cell
from .results import FEWEST_BLOCKS, Gain, StudyResult
from .study_file import Published

# A cell's figures, by the labels of their lines. None is a figure that it does not have.
Lines = Mapping[str, str | None]

ORACLE_NOTICE = "Figures marked (oracle) are upper bounds: the gate consulted the answer key."

_WIDTH = 116
_PUBLISHED = "published"


def as_text(result: StudyResult) -> str:
    plan, paper = result.plan, result.plan.file.paper
    blocks = [_wrapped(f"{'PARTIAL: ' * result.partial}{plan.file.title}")]
    blocks += [_wrapped(f"After {paper.credit} The published figures are for {paper.model}.")] if paper else []
    for model in plan.models:
        blocks += _Tables(result, model).all()
    blocks += [_judges(result), _ranks(result), *map(_wrapped, _notes(result))]
    return "\n\n".join(filter(None, blocks))


class _Tables:
    def __init__(self, result: StudyResult, model: str) -> None:
        self._result, self._model, self._file = result, model, result.plan.file

    def all(self) -> list[str]:
        wanted = self._file.figures
        has_proofs = any(each.asks_for_proofs for each in self._result.plan.samples.values())
        return [
            self._grid(f"Accuracy{', or the share of points for proofs,' * has_proofs} in %", self._accuracy),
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
        return {**_score(cell.result), _PUBLISHED: _number(self._published(cell).accuracy)}

    def _last(self, cell: Cell) -> Lines:
        return {**_score(cell.last), _PUBLISHED: _number(self._published(cell).last)}

    def _verifier_calls(self, cell: Cell) -> Lines:
        return {"ours": _number(cell.verifier_calls), _PUBLISHED: _number(self._published(cell).verifier_calls)}

    def _ratings(self, cell: Cell) -> Lines:
        if cell.ratings is None:
            return {}
        found, published = cell.ratings.figures(), self._published(cell)
        rated, judge = found["rated"], found["judge"]
        return {
            "steps rewritten": f"{found['rewritten']}/{found['steps']}",
            "steps rated": f"{rated}/{found['steps']}",
            "up": _percent(found["up"] / rated) if rated else None,
            f"up, {_PUBLISHED}": published.up,
            "down": _percent(found["down"] / rated) if rated else None,
            f"down, {_PUBLISHED}": published.down,
            "Stuart-Maxwell p": f"{found['stuart_maxwell']['p_value']:.2g}" if rated else None,
            "judge agrees with people": _percent(judge["agreement"]),
            "a constant rating would": _percent(judge["commonest_share"]),
        }

    def _loss(self, cell: Cell) -> Lines:
        if (loss := self._result.loss(cell)) is None:
            return {}
        original = str(self._file.data[cell.data].variant_of)
        plain, variant = (self._file.published(cell.program, each).accuracy for each in (original, cell.data))
        lines = {
            f"points below {original}": _percent(loss.absolute),
            "95% interval": _span(loss.interval),
            "relative, %": _percent(loss.relative),
        }
        if plain and variant is not None:
            lines[f"points, {_PUBLISHED}"] = _number(plain - variant)
            lines[f"relative, {_PUBLISHED}"] = _percent(1 - variant / plain)
        return lines

    def _title(self, what: str, has_published: bool) -> str:
        beside = f"; published figures are for {self._file.paper.model}" if has_published and self._file.paper else ""
        return _wrapped(f"{what}: {self._model}{beside}")

    def _grid(self, what: str, lines_of: Callable[[Cell], Lines]) -> str:
        rows: list[list[str]] = []
        for data in self._result.plan.data:
            cells = self._result.row(self._model, data)
            lines = [lines_of(cell) for cell in cells]
            labels = dict.fromkeys(label for each in sorted(lines, key=len, reverse=True) for label in each)
            shown = [label for label in labels if any(each.get(label) for each in lines)]
            for index, label in enumerate(shown):
                marks = ("*" * (cell.result.partial and _PUBLISHED not in label) for cell in cells)
                figures = (f"{each.get(label) or '-'}{mark}" for each, mark in zip(lines, marks, strict=True))
                rows.append(["" if index else data, label, *figures])
        if not rows:
            return ""
        header = [["", "", *(cell.program for cell in cells)]]
        if any(cell.result.oracle for cell in cells):
            header.append(["", "", *("(oracle)" * cell.result.oracle for cell in cells)])
        return f"{self._title(what, any(_PUBLISHED in row[1] for row in rows))}\n{_aligned(header + rows, 2)}"

    def _gains(self) -> str:
        if not (gains := [gain for gain in self._result.gains if gain.cell.model == self._model]):
            return ""
        published = [self._published(gain.cell).gain for gain in gains]
        has_published = any(each is not None for each in published)
        header = ["", "", "against", "points", "95% interval", "fixed", "broken", "p"]
        rows = [[*header, *[_PUBLISHED] * has_published, "verdict"]]
        for gain, theirs in zip(gains, published, strict=True):
            paired, mark = gain.paired, "*" * (gain.cell.result.partial or gain.other.result.partial)
            names = [gain.cell.data, _labelled(gain.cell), _labelled(gain.other)]
            figures = [f"{100 * paired.difference:+.1f}{mark}", _span(paired.interval, "+")]
            figures += [str(paired.fixed), str(paired.broken), f"{gain.p_value:.2g}"]
            figures += ["-" if theirs is None else f"{theirs:+g}"] * has_published
            is_control = self._result.plan.file.programs[gain.other.program].control_of is not None
            rows.append([*names, *figures, _verdict(gain) + _mismatch(gain) * is_control])
        title = self._title("Paired gains, with Holm's correction of p", has_published)
        return f"{title}\n{_aligned(rows, 3)}"


def _score(result: Evaluation) -> Lines:
    if not result.n:
        return {"ours": "-"}
    return {
        "ours": _percent(result.score),
        "95% interval": _span(result.score_interval),
        "points": f"{result.points}/{FULL_POINTS * result.n}" if result.grader.gives_points else None,
        "right": f"{result.correct}/{result.n}",
    }


def _breakdown(cell: Cell) -> Lines:
    parts = (each for name in GROUPINGS for each in cell.result.by(name).items())
    return {key: f"{_percent(part.score)} (n={part.n})" for key, part in parts}


def _judges(result: StudyResult) -> str:
    def row(data: str, judge: str, found: JudgeResult, mae: float | None) -> list[str]:
        agrees = f"{found.correct}/{found.n}{'*' * bool(found.unfinished)}"
        shares = [_percent(found.accuracy), _span(found.interval), _percent(mae)]
        correlation = "-" if found.correlation is None else f"{found.correlation:.2f}"
        return [data, judge, agrees, *(each or "-" for each in shares), correlation, str(found.errors)]

    rows = []
    for data in result.plan.trials.samples:
        judges = [each for each in result.judges if each.data == data and each.result.n]
        rows += [row(data, each.model, each.result, each.result.mae) for each in judges]
        if judges:
            baseline = max((each.result for each in judges), key=lambda found: found.n).baseline
            rows.append(row(data, f'always "{baseline.commonest}"', baseline, baseline.mae))
    header = ["", "judge", "agrees", "accuracy", "95% interval", "MAE", "correlation", "ungraded"]
    title = "Judges against human grades, in %. MAE and correlation leave out the ungraded"
    return f"{title}\n{_aligned([header, *rows], 2)}" if rows else ""


def _cost(cell: Cell) -> Lines:
    if (cost := cost_per_100(cell.result)) is None:
        return {}
    dollars = (f"{cost.usd:,.2f}" if cost.usd >= 1 else f"{cost.usd:.3g}") if cost.usd else None
    return {"calls": f"{cost.calls:,.0f}", "tokens": f"{cost.tokens:,.0f}", "dollars": dollars}


def _verdict(gain: Gain) -> str:
    if gain.p_value >= ALPHA:
        return "no evidence of a gain"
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
    return f"Mean ranks over {test.n} pairs of model and data set; 1 is best\n{_aligned(rows, 1)}\n{_wrapped(summary)}"


def _notes(result: StudyResult) -> Iterator[str]:
    plan, cells = result.plan, [cell for cell in result.cells if cell.data in result.plan.samples]
    if result.partial:
        unfinished = [cell.result.unfinished for cell in cells] + [each.result.unfinished for each in result.judges]
        yield (
            f"* Partial: {sum(map(bool, unfinished))} of {len(unfinished)} cells did not finish within the "
            "limit. Problems that finish first need the fewest calls, so they are not a fair sample."
        )
    if any(cell.result.oracle for cell in cells):
        yield ORACLE_NOTICE
    yield " ".join(_on_the_data(result))
    controls = {name: of for name in plan.programs if (of := plan.file.programs[name].control_of)}
    columns = [
        f"{name} is resampling under the gate of {of}, at the nearest cost in tokens." for name, of in controls.items()
    ]
    columns += [f"{name} is {model}, running {plan.file.reference}." for name, model in plan.references.items()]
    if any(cell.ratings for cell in cells):
        judge = plan.judge_lm.model if plan.judge_lm else "the model that verified the steps"
        columns.append(f"Ratings are model-labelled, by {judge}. The judge's calls are not in the cost.")
    if any(cell.result.grader.model for cell in cells):
        calls = sum(cell.result.judge_usage.calls for cell in cells)
        columns.append(f"The judge is {plan.judge.model}. Its {calls:,} calls are not in the cost.")
        columns += [SELF_JUDGED] * any(lm.model == plan.judge.model for lm in plan.lms.values())
    yield " ".join(columns)
    for model in plan.lms:
        others: Counter[str] = Counter()
        for cell in (cell for cell in cells if cell.model == model):
            others.update({key: count for key, count in cell.result.statuses.items() if key not in ("right", "wrong")})
        if others:
            counts = ", ".join(f"{count} {status.replace('_', ' ')}" for status, count in others.items())
            yield f"Not right for another reason than a wrong answer, over all cells of {model}: {counts}."
    if failed := next((record for cell in cells for record in cell.result.records if record.error), None):
        yield f"Errors count as not right; run the command again to retry them. The first: {failed.error}"
    if plan.file.paper and plan.file.paper.caution:
        yield f"Caution. {plan.file.paper.caution}"


def _on_the_data(result: StudyResult) -> Iterator[str]:
    plan = result.plan
    if limited := [name for name, sample in {**plan.samples, **plan.trials.samples}.items() if sample.is_limited]:
        yield f"--limit {plan.limit} cut {', '.join(limited)} short of the study's protocol."
    for name, sample in plan.samples.items():
        if sample.note and not sample.is_limited:
            yield sample.note
        if sample.samples > 1 and not sample.is_limited:
            size, distinct = len(sample.problems) // sample.samples, len(sample.distinct)
            yield f"{name} is the mean of {sample.samples} samples of {size:,}, with {distinct:,} different problems."
    known = dict.fromkeys(data for name in plan.programs for data in plan.file.programs[name].published)
    if known and known.keys().isdisjoint(plan.data):
        yield f"The study has published figures only for {', '.join(known)}, which this run leaves out."
    if any(cell.result.clusters for cell in result.cells):
        yield "Intervals take a repeated problem, or a template's problems, as one cluster."
    for name in plan.data:
        if pool := plan.file.data[name].pool:
            missing = ", ".join(each for each in pool if each not in plan.samples)
            unlike = f" It lacks {missing}, which any published figure includes." if missing else ""
            yield f"{name} pools {', '.join(result.members(name))}.{unlike}"


def _labelled(cell: Cell) -> str:
    return cell.program + " (oracle)" * cell.result.oracle


def _number(value: float | None) -> str | None:
    return None if value is None else f"{value:.1f}"


def _percent(share: float | None) -> str | None:
    return None if share is None else f"{100 * share:.1f}"


def _span(interval: Any, sign: str = "") -> str:
    return " to ".join(f"{round(100 * end):{sign}d}" for end in interval)


def _wrapped(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), _WIDTH, break_on_hyphens=False, break_long_words=False)


def _aligned(rows: Sequence[Sequence[str]], text_columns: int) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def line(row: Sequence[str]) -> str:
        padded = (
            cell.ljust(widths[at]) if at < text_columns else cell.rjust(widths[at]) for at, cell in enumerate(row)
        )
        return "  ".join(padded).rstrip()

    return "\n".join(map(line, rows))
