"""`reflectune solve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ...runtime.errors import InputError
from ...runtime.progress import notify
from ..invocation import Invocation
from ..options.declaration import Command
from ..options.groups import LOGGING, TABLE_OPTIONS, WORKERS, DataOptions, ProgramOptions, Repeated
from ..render.terminal import counted, label_of

if TYPE_CHECKING:
    from ...modules.evolving import Evolve
    from ...modules.strategy import Strategy


@Command(
    "solve",
    [
        'solve "Tom has 3 boxes of 4 pens. How many pens?"',
        'solve --signature "a, b -> total: int" --input a=two --input b=six',
    ],
    without=[*WORKERS, *LOGGING, "data_dir", "level", "subject", "answer_column", "answer_is", "split"],
)
def solve(
    *,
    question: Annotated[
        str | None, Argument(metavar="QUESTION", help="The problem or lone input, or - to read standard input.")
    ] = None,
    inputs: Annotated[
        Repeated, Option("--input", metavar="NAME=VALUE", help="An input of your own task; a list is JSON. Repeats.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="A file of questions, in place of QUESTION.")] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Where to write the rows of --data, with answers.")] = None,
    remember: Annotated[
        bool, Option("--remember", help="Add the evolve program's best paths to its long-term memory.")
    ] = False,
    program: Annotated[
        str | None,
        Option(
            metavar="NAME|FILE",
            help="A program's name (see `list`) or file, or FILE.py:NAME. The default is maps-gsm8k, or untuned maps "
            "if you choose another model or task, or the program's gate, style or options.",
        ),
    ] = None,
    concurrency: Annotated[int | None, Option(metavar="N", help="How many of a file's rows run at once (16).")] = None,
    settings: ProgramOptions,
    part: DataOptions,
    run: Invocation,
) -> None:
    """Answer one question, or each question in a file."""
    if (question is None and not inputs) == (data is None):
        raise InputError(
            'Give either one question, as in solve "What is 2 + 3?" or with --input NAME=VALUE, '
            "or --data FILE --out FILE."
        )
    if data is None:
        for_files = ["out", *TABLE_OPTIONS, "rows", "limit", "concurrency"]
        run.refuse(for_files, "{} applies to a file of questions. Leave it out, or use --data FILE.")
    elif out is None:
        raise InputError("--data needs --out FILE, such as answers.csv, to write the answers to.")
    else:
        run.refuse(["remember"], "{} applies to one question. For a file with answers, use `evolve --memory learn`.")

    from ...modules import shipped

    if program is None:
        program = shipped.NAME if run.models().is_default and settings.choice("maps").is_plain else "maps"
        run.means(program=program)
    choice = settings.choice(program)
    if data is None or out is None:
        started = choice.start()
        chosen, lone = choice.finish(started), None if question is None else run.text_of("question")
        return _solve_one(_inputs(choice.signature_of(started), lone, inputs), chosen, remember, run)

    from ...data.field_columns import Columns
    from ...data.tables.writing import table_output
    from ...evaluation.files.solving import read_questions, solve_questions
    from ..render.solve import print_summary

    output = table_output(out, inputs=[data, program, run.general.config, *choice.files])
    started = choice.start()
    signature = choice.signature_of(started)
    columns = Columns(part.question_column, signature=signature, template=part.question_template, sheet=part.sheet)
    questions = read_questions(data.expanduser(), columns, part.row_range, part.limit)
    chosen = choice.finish(started)
    with run.running(run.models(), chosen):
        if run.dry_run:
            notify(questions.account)
            return _print_estimate(chosen, questions.inputs, run)
        solved = run.until_budget(lambda: solve_questions(chosen, questions, output, concurrency))
    if run.as_json:
        run.print_json({**solved.figures(), "out": str(output.saved_as)})
    else:
        print_summary(solved, output.saved_as)
        run.print_footer(solved.paid)
    return run.end(output)


def _inputs(signature: Any, lone: str | None, pairs: list[str] | None) -> dict[str, Any]:
    """What the argument and each --input give, as their types."""
    from ...data.typed_values import lone_input, typed_inputs
    from ...signatures.solving import Solve

    signature, given = signature or Solve, {}
    if lone is not None:
        if (name := lone_input(signature)) is None:
            flags = " ".join(f"--input {each}=VALUE" for each in signature.input_fields)
            raise InputError(f"This program takes several inputs. Give each by its name: {flags}.")
        given[name] = lone
    for name, equals, value in (pair.partition("=") for pair in pairs or ()):
        if not equals or name.strip() in given:
            raise InputError(f"--input takes NAME=VALUE, once for each input; got {name + equals + value!r:.60}.")
        given[name.strip()] = value
    try:
        return given if signature is Solve and list(given) == ["question"] else typed_inputs(signature, given)
    except ValueError as error:
        raise InputError(f"{error}. Give each as --input NAME=VALUE.") from None


def _print_estimate(
    program: "Strategy", inputs: list[dict[str, Any]], run: Invocation, learner: "Evolve | None" = None
) -> None:
    from ...evaluation.one_question import estimate_solving

    run.print_estimate({label_of(program): estimate_solving(program, inputs, learner)})


def _solve_one(inputs: dict[str, Any], program: "Strategy", remember: bool, run: Invocation) -> None:
    from ...evaluation.one_question import solve_question
    from ...modules.evolving.strategy import require_evolve
    from ...runtime import progress
    from ..render import solve as render

    learner = require_evolve(program, "--remember") if remember else None
    with run.running(run.models(), program):
        if run.dry_run:
            return _print_estimate(program, [inputs], run, learner)
        with progress.spinner("Solving"):
            solved = solve_question(program, inputs, learner)
    prediction, run.stop = solved.prediction, solved.stopped
    if run.as_json:
        costs = {"paid_calls": run.paid.calls, "paid_usd": run.paid.usd}
        run.print_json({**render.document(prediction, program, solved.remembered), **costs})
    else:
        if len(prediction.attempts) > 1:
            render.print_front(prediction.get("front") or [])
        if solved.remembered:
            progress.notify(f"Remembered {counted(solved.remembered, 'pattern')}.")
        elif learner and not (solved.stopped or solved.failure):
            progress.notify("Remembered nothing: no path was both sound and confirmed.")
        render.print_solution(prediction, program, is_partial=not solved.is_whole)
        if run.is_replayed:
            progress.notify("Replay: this answer comes from recorded samples.")
    if solved.failure:
        raise solved.failure
    return run.end()
