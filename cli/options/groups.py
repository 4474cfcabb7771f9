"""The groups of options that several commands have.

A field's name and default are part of the name of a command's account, so neither may change.
"""

import math
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ...runtime.errors import InputError, require_count
from ...runtime.local.catalog import DEFAULT_MODEL
from ...runtime.option_text import parse_program_options, parse_range
from .config import apply_config

if TYPE_CHECKING:
    from ...data.sources import DataChoice
    from ...modules.program_choice import ProgramChoice
    from ...optimizers.effort import Effort

Repeated = list[str] | None
_COST_HELP = "What cheaper means: usd (the default if every model has a price), tokens, completion_tokens or calls."
CostUnit = Annotated[str, Option(metavar="UNIT", help=_COST_HELP, show_default=False)]
QuestionTemplate = Annotated[
    str | None, Option("--question", metavar="TEMPLATE", help='Joins columns, as in "{body} {question}".')
]
AnswerIs = Annotated[
    str | None, Option(metavar="KIND", help="How a key names a choice: letter, text, index0 or index1.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")]
# The options that say how to read a user's own table.
TABLE_OPTIONS = ("question_column", "question_template", "answer_column", "answer_is", "sheet")
Size = Annotated[int | None, Option(metavar="N", help="Problems in this split (the effort's).")]


@dataclass(frozen=True)
class ProgramOptions:
    title = "Program"

    program: Annotated[
        str,
        Option(
            metavar="NAME|FILE",
            help="A program's name (see `list`) or file, models:/NAME@ALIAS, or your own as FILE.py:NAME.",
        ),
    ] = "maps"
    signature: Annotated[
        str | None, Option(metavar="TEXT", help='Your own task: "context, question -> answer: int", or FILE.py:NAME.')
    ] = None
    module: Annotated[str | None, Option(metavar="FILE.py:NAME", help="Your own dspy.Module, as the solver.")] = None
    compiled_from: Annotated[
        str | None,
        Option(
            metavar="FILE.py:NAME", help="The program or class that a program's file was compiled from, for its code."
        ),
    ] = None
    gate: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="agreement, program, scorer, verifier, none, oracle (needs the key), or your checker as FILE.py:NAME.",
        ),
    ] = None
    gate_samples: Annotated[
        int | None, Option(metavar="N", help="How many samples or programs the gate may draw (1).")
    ] = None
    depth: Annotated[int | None, Option(metavar="N", help="The most layers after the first attempt.")] = None
    style: Annotated[
        str | None,
        Option(metavar="NAME", help="MAPS: compact, repair, reread, or paper (the default for hosted mathematics)."),
    ] = None
    zero_shot: Annotated[bool, Option("--zero-shot", help="Give the solver no exemplars.")] = False
    program_option: Annotated[
        Repeated, Option(metavar="KEY=VALUE", help="A program's setting, or gate.KEY for its gate's. Repeats.")
    ] = None

    def choice(self, source: str | None = None, proofs: bool = False) -> "ProgramChoice":
        """`source` is for a command that declares the program's name or file in its own way."""
        from ...modules.program_choice import ProgramChoice

        source = self.program if source is None else source
        options = parse_program_options(self.program_option)
        settings = self.gate, self.gate_samples, self.depth, self.style, self.zero_shot, options
        return ProgramChoice(source, *settings, proofs, self.signature, self.module, self.compiled_from)


@dataclass(frozen=True)
class DataOptions:
    title = "Data"

    data: Annotated[
        str, Option(metavar="NAME|FILE", help="A data set's name (see `list`), hf:OWNER/NAME, or a file.")
    ] = "generated"
    data_dir: Annotated[
        Path | None, Option(metavar="FOLDER", help="Read a named set from its publisher's files here, not the hub.")
    ] = None
    level: Annotated[str | None, Option(metavar="N", help="Only these levels, as in 5, 1,2 or 3..5.")] = None
    subject: Annotated[str | None, Option(metavar="NAME", help="Only these subjects, as in algebra,geometry.")] = None
    question_column: Annotated[
        str | None, Option(metavar="NAME", help="The column of questions, or a path such as doc.question.")
    ] = None
    question_template: QuestionTemplate = None
    answer_column: Annotated[str | None, Option(metavar="NAME", help="The column of gold answers, or its path.")] = None
    answer_is: AnswerIs = None
    sheet: Sheet = None
    split: Annotated[str | None, Option(metavar="NAME", help="train, validation or test.")] = None
    rows: Annotated[str | None, Option(metavar="A..B", help="Only these rows: 0-based, inclusive.")] = None
    limit: Annotated[int | None, Option(metavar="N", help="At most this many problems.")] = None

    def choice(self, seed: int, signature: Any = None, needs_gold: bool = True) -> "DataChoice":
        from ...data.sources import DataChoice

        columns = self.question_column, self.answer_column, signature, needs_gold
        layout = self.question_template, self.sheet, self.answer_is
        return DataChoice(self.data, seed, self.data_dir, self.level, self.subject, *columns, *layout)

    @property
    def row_range(self) -> range | None:
        return None if self.rows is None else parse_range(self.rows, "--rows")


@dataclass(frozen=True)
class GradingOptions:
    title = "Grading"

    grader: Annotated[
        str | None,
        Option(metavar="NAME", help="rules (the default), judge, or cascade: a judge where rules cannot tell."),
    ] = None
    judge_lm: Annotated[
        str | None, Option(metavar="MODEL[@URL]", help="The judge's model; by default the run's own.")
    ] = None
    judge: Annotated[Path | None, Option(metavar="FILE", help="A compiled judge of proofs.")] = None
    metric: Annotated[
        str | None, Option(metavar="FILE.py:NAME", help="Your own function of (example, prediction), from 0 to 1.")
    ] = None


@dataclass(frozen=True)
class EffortOptions:
    title = "Search"

    train_size: Size = None
    val_size: Size = None
    test_size: Size = None
    trials: Annotated[int | None, Option(metavar="N", help="Trials, the untuned program included.")] = None
    max_exemplars: Annotated[
        int | None, Option(metavar="N", help="The most harvested exemplars for a role. variety takes sets of 4, or 0.")
    ] = None
    tune_solver: Annotated[bool | None, Option(help="Whether to search the solver's exemplars too.")] = None

    def applied_to(self, effort: "Effort") -> "Effort":
        return replace(effort, **given(**vars(self)))


@dataclass(frozen=True, kw_only=True)
class SearchOptions:
    title = "Search"

    optimizer: Annotated[
        str | None,
        Option(
            metavar="NAMES",
            help="auto, reflection, styles, variety, scorer, stopping, bootstrap, mipro, gepa, or a chain of them. "
            "The default is auto, or reflection if you choose the program's gate, style, options or file.",
        ),
    ] = None
    teacher: Annotated[
        str | None, Option(metavar="MODEL[@URL]", help="A stronger model, to make exemplars and propose instructions.")
    ] = None
    cost: CostUnit = "tokens"
    max_cost_per_question: Annotated[float | None, Option(metavar="N", help="A ceiling, in --cost's unit.")] = None
    keep: Annotated[str, Option(metavar="NAME", help="What to save: tuned, voting, or the best of the two.")] = "tuned"
    max_error: Annotated[
        float | None, Option(metavar="SHARE", help="Abstain so that at most this share of the answers is wrong.")
    ] = None
    calibration_size: Annotated[int | None, Option(metavar="N", help="Problems that are set aside to show that.")] = (
        None
    )
    effort: Annotated[str, Option(metavar="NAME", help="quick, standard or thorough: sizes and trials.")] = "quick"
    sizes: EffortOptions


@dataclass(frozen=True)
class ModelOptions:
    title = "Model"

    lm: Annotated[
        str | None,
        Option(
            metavar="MODEL", help=f"A DSPy model string or local/…; by default the program's own, or {DEFAULT_MODEL}."
        ),
    ] = None
    api_base: Annotated[str | None, Option(metavar="URL", help="A chat-completions server, with --lm openai/NAME.")] = (
        None
    )
    lm_option: Annotated[
        Repeated, Option(metavar="KEY=VALUE", help="Such as max_tokens=16000 or api_key_env=NAME. Repeats.")
    ] = None
    role_lm: Annotated[
        Repeated, Option(metavar="ROLE=MODEL[@URL]", help="A model for one role, such as reflector. Repeats.")
    ] = None


@dataclass(frozen=True)
class BudgetOptions:
    title = "Budget"

    max_calls: Annotated[
        int | None, Option(metavar="N", help="Pay for at most this many calls, restarts included.")
    ] = None
    max_total_tokens: Annotated[int | None, Option(metavar="N", help="Likewise for prompt and reply tokens.")] = None
    max_usd: Annotated[float | None, Option(metavar="USD", help="Likewise for dollars.")] = None
    price: Annotated[
        Repeated, Option(metavar="[MODEL=]IN,OUT[,CACHED]", help="Dollars per million tokens. Repeats.")
    ] = None
    dry_run: Annotated[bool, Option("--dry-run", help="Estimate the calls, tokens and cost, and spend nothing.")] = (
        False
    )

    def __post_init__(self) -> None:
        for flag, limit in {"--max-calls": self.max_calls, "--max-total-tokens": self.max_total_tokens}.items():
            if limit is not None:
                require_count(flag, limit)
        if self.max_usd is not None and not 0 <= self.max_usd < math.inf:
            raise InputError(f"--max-usd must be a number of dollars, 0 or more; got {self.max_usd}.")


@dataclass(frozen=True, repr=False)  # The URL of --storage may hold a password.
class RunOptions:
    title = "Running"

    seed: Annotated[int, Option(metavar="N", help="Seeds problems, splits, samples and the search.")] = 0
    concurrency: Annotated[int, Option(metavar="N", help="How many problems run at once.")] = 16
    fresh: Annotated[bool, Option("--fresh", help="Ignore stored replies, and pay again.")] = False
    storage: Annotated[
        str | None, Option(metavar="URL", help="A PostgreSQL database for the ledger, budget and study, to share them.")
    ] = None
    experiment: Annotated[str | None, Option(metavar="NAME", help="The MLflow experiment (reflectune).")] = None
    run_name: Annotated[str | None, Option(metavar="NAME", help="Your own name for the MLflow run.")] = None
    tag: Annotated[Repeated, Option(metavar="KEY=VALUE", help="A tag for the MLflow run. Repeats.")] = None
    workers: Annotated[int, Option(metavar="N", help="How many processes on this machine run trials.")] = 1
    worker_only: Annotated[
        bool, Option("--worker-only", help="Run trials, and leave the report, the file and MLflow to another command.")
    ] = False

    @property
    def for_a_job(self) -> dict[str, Any]:
        """The arguments that every library function takes which runs many problems and logs them."""
        return {"concurrency": self.concurrency, "experiment": self.experiment}


# Only the commands that search have these.
WORKERS = ("workers", "worker_only")
# Only the commands that log a run have these.
LOGGING = ("experiment", "run_name", "tag")


@dataclass(frozen=True)
class GeneralOptions:
    title = "General"

    config: Annotated[
        Path | None,
        Option(
            metavar="FILE.toml", is_eager=True, callback=apply_config, help="Options from a file; flags override it."
        ),
    ] = None
    as_json: Annotated[bool, Option("--json", help="Print one JSON object in place of text.")] = False


def names_in(*groups: Any) -> set[str]:
    return {field.name for group in groups for field in fields(group)}


def given(**options: Any) -> dict[str, Any]:
    """Those that are not None."""
    return {name: value for name, value in options.items() if value is not None}
