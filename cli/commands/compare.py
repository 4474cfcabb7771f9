"""`reflectune compare`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from ...experiments.layout import wrapped
from ...runtime.completeness import BEST_SO_FAR, FINISHED
from ...runtime.errors import InputError, require_count
from ..invocation import Invocation
from ..options.declaration import Command
from ..options.groups import (
    WORKERS,
    BudgetOptions,
    DataOptions,
    GradingOptions,
    ModelOptions,
    ProgramOptions,
    RunOptions,
    names_in,
)
from ..render.terminal import complain, print_bad_rows, print_json, say

if TYPE_CHECKING:
    from ...experiments.comparisons.ranks import RankTest
    from ...experiments.comparisons.requirements import Requirement, RequirementResult
    from ...runtime.outputs import Output

_PICTURES = (".svg", ".png", ".pdf")
_NOT_MET = 4
_FOR_SCORING = names_in(ProgramOptions, DataOptions, GradingOptions, ModelOptions, BudgetOptions, RunOptions)


@Command(
    "compare",
    [
        "compare old.json new.json --data problems.jsonl --require no-worse",
        "compare 3f9a1c2e latest",
    ],
    without=(*WORKERS, "program", "run_name"),
)
def compare(
    *,
    runs: Annotated[
        list[str] | None,
        Argument(
            metavar="PROGRAM|RUN",
            help="Two or more, the baseline first. With --data: programs, as for evaluate's --program. "
            "Without it: runs, by id, start of an id, name or latest.",
        ),
    ] = None,
    data: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Score programs on these problems, less those tuned on.")
    ] = None,
    require: Annotated[
        str | None, Option(metavar="WHAT", help="Exit 4 unless the last is shown no-worse, or better, than the first.")
    ] = None,
    margin: Annotated[
        float | None, Option(metavar="POINTS", help="The loss in accuracy that no-worse tolerates (5).")
    ] = None,
    common: Annotated[
        bool, Option("--common", help="Compare runs on different problems by those that all of them have.")
    ] = False,
    rank: Annotated[
        str | None, Option(metavar="WHAT", help="Rank strategies or models. By default strategies, if there are two.")
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Where to write the critical-difference diagram: .svg, .png or .pdf.")
    ] = None,
    table: Annotated[
        Path | None, Option(metavar="FILE", help="In place of runs: scores, whose numeric columns are the strategies.")
    ] = None,
    columns: Annotated[str | None, Option(metavar="A,B,...", help="The table's columns of scores.")] = None,
    lower_is_better: Annotated[
        bool, Option("--lower-is-better", help="The table holds costs, losses or error rates.")
    ] = False,
    program: ProgramOptions,
    problems: DataOptions,
    grading: GradingOptions,
    run: Invocation,
) -> None:
    """Say whether programs or logged runs differ, and at what cost. Also ranks runs over models and data sets."""
    if bool(runs) == bool(table):
        raise InputError("Give either two or more programs or runs, the baseline first, or --table FILE.")
    requirement = _requirement(require, margin)
    if table:
        run.refuse({"common"}, "{} applies to runs, since a table names no problems. Leave it out.")
        run.refuse({*_FOR_SCORING, "require"}, "{} does not apply to --table. Leave it out.")
        return _rank_table(table, columns, rank or "strategies", lower_is_better, plot, run)
    run.refuse({"columns", "lower_is_better"}, "{} applies to --table. Leave it out.")
    if data is not None:
        run.refuse({"common", "rank", "plot"}, "{} applies to runs, and --data compares programs. Leave it out.")
        return _compare_programs(runs or [], requirement, program, replace(problems, data=data), grading, run)
    for name in filter(_is_a_program, runs or []):
        raise InputError(f"{name} is a program, and not a run. To score programs, add --data FILE.")
    run.refuse(_FOR_SCORING, "{} is for scoring programs, and runs are scored already. Leave it out, or add --data.")
    return _compare_runs(runs or [], requirement, common, rank, plot, run)


def _requirement(name: str | None, margin: float | None) -> "Requirement | None":
    if name is None:
        if margin is not None:
            raise InputError("--margin is the loss that --require no-worse tolerates. Add that, or leave it out.")
        return None
    from ...experiments.comparisons.requirements import Requirement

    return Requirement(name, margin)


def _is_a_program(name: str) -> bool:
    """A run's name may end in a file's, as in "evaluate maps on problems.json", but then it has spaces."""
    return " " not in name and (name.endswith(".json") or ".py:" in name or name.startswith("models:/"))


def _compare_programs(
    sources: list[str],
    requirement: "Requirement | None",
    options: ProgramOptions,
    data: DataOptions,
    grading: GradingOptions,
    run: Invocation,
) -> None:
    from ...evaluation.inspection import uses_oracle
    from ...experiments.comparisons import programs
    from ...experiments.comparisons.comparison import compare
    from ..render.compare import print_comparison, print_left_out, print_stopped

    if data.limit is not None:
        require_count("--limit", data.limit, minimum=1)
    chosen = programs.started([options.choice(source) for source in sources])
    source, grader = run.data_and_grader(data, grading, chosen[0].choice, chosen[0].program)
    chosen = [each.finished(grader.proofs) for each in chosen]
    for each in (chosen[0], chosen[-1]):
        if requirement and uses_oracle(each.program):
            raise InputError(f"{each.label} consults the answer key, so --require cannot pass. Give it another --gate.")
    lead = programs.leader(chosen)
    # The account is named after the programs, and stays the same whatever is required of them.
    run.means(program=lead.choice.source, runs=[each.identity for each in chosen], require=None, margin=None)
    run.means(compiled_from=lead.choice.compiled_from, gate=lead.choice.gate)
    has_bare_price = any("=" not in price for price in run.budget.price or ())
    models = programs.with_their_models(grader.among(run.models()), chosen, has_bare_price)
    with run.running(models, lead.program) as others:
        chosen = programs.opened(models, chosen)
        metric = grader.open(others, [each.program for each in chosen])
        offered = source.problems(data.split, rows=data.row_range)
        unseen = programs.unseen(chosen, offered)
        problems, left_out = unseen[: data.limit], len(offered) - len(unseen)
        programs.require_one_measure(chosen, metric, problems)
        if not run.as_json:
            print_left_out(left_out, len(offered))
        if run.dry_run:
            return run.print_estimate(programs.estimates(chosen, problems, metric, grader.has_judge))
        results = run.until_budget(lambda: programs.score_each(chosen, problems, metric, **run.options.for_a_job))

    comparison = None if run.stop else compare(results)
    decision = None
    if requirement and comparison:
        decision = comparison.meets(requirement.name, requirement.margin)
    elif requirement:
        decision = requirement.failed("a limit stopped the scoring.")
    if run.as_json:
        scored = [{"label": label, "run_id": each.run_id, **each.figures()} for label, each in results.items()]
        figures = comparison.figures() if comparison else {"runs": scored, "pairs": []}
        figures |= {"problems_tuned_on": left_out, "plot": None, "requirement": _figures_of(decision)}
        run.print_json(figures, run.paid)
    else:
        if comparison:
            print_comparison(comparison)
        else:
            print_stopped(results, len(problems))
        print_bad_rows(max((each.bad_rows for each in results.values()), default=0))
        run.print_footer(run.paid)
    return _end(decision, run)


def _compare_runs(
    names: list[str],
    requirement: "Requirement | None",
    common: bool,
    rank: str | None,
    plot: Path | None,
    run: Invocation,
) -> None:
    from ...experiments.comparisons.comparison import compare
    from ..render.compare import print_comparison

    output = None if plot is None else _picture_output(plot, [run.general.config])
    comparison = compare(names, common=common, rank=rank)
    if plot and not comparison.ranking:
        raise InputError(
            "--plot draws a ranking, which needs every strategy with every model on every data set, and at least "
            "two models or data sets. Leave it out, or add --rank strategies to see what is missing."
        )
    decision = comparison.meets(requirement.name, requirement.margin) if requirement else None
    is_partial = any(caution.kind == "partial" for caution in comparison.cautions)
    plot = _draw(comparison.ranking, output, BEST_SO_FAR if is_partial else FINISHED)
    if run.as_json:
        print_json({**comparison.figures(), "plot": plot and str(plot), "requirement": _figures_of(decision)})
    else:
        print_comparison(comparison)
        _print_saved(plot)
    _end(decision, run, output)


def _rank_table(
    table: Path, columns: str | None, ranked: str, lower_is_better: bool, plot: Path | None, run: Invocation
) -> None:
    from ...experiments.comparisons.rank_file import rank_table
    from ..render.ranking import print_ranking

    output = None if plot is None else _picture_output(plot, [table, run.general.config])
    names = None if columns is None else [name.strip() for name in columns.split(",")]
    ranking = rank_table(table, columns=names, rank=ranked, lower_is_better=lower_is_better)
    plot = _draw(ranking, output, FINISHED)
    if run.as_json:
        print_json({"ranked": ranked, **ranking.figures(), "plot": plot and str(plot)})
    else:
        print_ranking(ranking, ranked)
        _print_saved(plot)
    run.end(output)


def _figures_of(decision: "RequirementResult | None") -> dict[str, object] | None:
    return None if decision is None else decision.figures()


def _print_saved(plot: Path | None) -> None:
    if plot:
        say(f"Saved {plot}.")


def _end(decision: "RequirementResult | None", run: Invocation, output: "Output | None" = None) -> None:
    """Say last what was decided. A limit's exit code comes before that of a requirement."""
    if decision is not None and not run.as_json:
        say(f"\n{wrapped(str(decision))}")
    elif decision is not None and not decision.passed:
        complain(str(decision))
    run.end(output)
    if decision is not None and not decision.passed:
        raise Exit(_NOT_MET)


def _picture_output(path: Path, inputs: list[Path | None]) -> "Output":
    from ...runtime.outputs import Output

    output = Output(path, inputs, example="ranks.svg")
    if path.suffix.lower() not in _PICTURES:
        raise InputError(f"Cannot tell which format to draw {path} in. End its name in one of {', '.join(_PICTURES)}.")
    return output


def _draw(ranking: "RankTest | None", output: "Output | None", completeness: float) -> Path | None:
    if ranking is None or output is None:
        return None
    return output.write(ranking.diagram(output.path.suffix.lower()[1:]), completeness)
