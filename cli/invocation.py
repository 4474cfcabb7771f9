"""One run of a command that calls a model: its models, its account, its dry run, its last lines and its exit."""

import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from typer import Context

from ..runtime.completeness import FINISHED, completeness_of_program, provenance_in
from ..runtime.errors import BudgetExceeded, InputError, ReflectuneError, require_count
from ..runtime.option_text import parse_lm_options, parse_role_lms
from ..runtime.progress import notify
from ..tracking.labels import Labels, labelling
from .options.groups import BudgetOptions, DataOptions, GeneralOptions, GradingOptions, ModelOptions, RunOptions
from .render import estimate as render_estimate
from .render.terminal import print_json, say, usage_text

if TYPE_CHECKING:
    import dspy

    from ..data.sources import DataChoice
    from ..data.splits import Splits
    from ..evaluation.estimates.dry_run import Estimate
    from ..evaluation.grader_choice import GraderChoice
    from ..modules.model_choice import ModelChoice
    from ..modules.program_choice import ProgramChoice
    from ..optimizers.results import CompileResult
    from ..optimizers.targets.base import Target
    from ..runtime.budget.usage import Bill, Usage
    from ..runtime.outputs import Output
    from ..tracking.registry import Version

Result = TypeVar("Result")


@dataclass
class Invocation:
    """The options that every such command has, and the steps that each takes, in the order of the methods.

    Attributes:
        stop: The refusal of a limit that ended the work early, if one did.
        bill: What this run has paid, once `running` has begun.
        spent: What the command has paid in all its runs, once `running` has ended.
        is_replayed: Whether one of its models is a recording, once `running` has begun.
        registered: The version that `register` made.
    """

    context: Context
    model: ModelOptions
    budget: BudgetOptions
    options: RunOptions
    general: GeneralOptions
    stop: BudgetExceeded | None = field(default=None, init=False)
    bill: "Bill | None" = field(default=None, init=False)
    spent: "Usage | None" = field(default=None, init=False)
    is_replayed: bool = field(default=False, init=False)
    registered: "Version | None" = field(default=None, init=False)
    _not_registered: ReflectuneError | None = field(default=None, init=False)
    _meant: dict[str, Any] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.seed, self.dry_run, self.as_json = self.options.seed, self.budget.dry_run, self.general.as_json
        require_count("--workers", self.options.workers, minimum=1, maximum=256)
        if self.dry_run and self.options.worker_only:
            raise InputError("--worker-only reports nothing, so it has no dry run. Leave one of the two out.")
        self._labels = Labels.parse(self.options.run_name, self.options.tag or ())
        self.context.with_resource(labelling(self._labels))

    @property
    def paid(self) -> "Usage":
        assert self.bill is not None
        return self.bill.paid

    def given(self, *, with_config: bool = True) -> set[str]:
        """The names of the options that the user set, on the command line or else in a --config file."""
        wanted = ("COMMANDLINE", "DEFAULT_MAP") if with_config else ("COMMANDLINE",)
        sources = {name: self.context.get_parameter_source(name) for name in self.context.params}
        return {name for name, source in sources.items() if source and source.name in wanted}

    def refuse(self, names: Collection[str], message: str, *, only_if_changed: bool = True) -> None:
        """Fail if any of these options differs from its default. `message` has {} in the place of the flag."""
        for param in self.context.command.params:
            is_changed = self.context.params.get(str(param.name)) not in (None, [], (), param.default)
            if param.name in names and (is_changed or not only_if_changed):
                raise InputError(message.format(param.opts[0]))

    def text_of(self, name: str) -> str:
        """An argument's text. For "-" that is standard input, which then tells this command from others."""
        if self.context.params[name] == "-":
            self.context.params[name] = sys.stdin.read()
        return str(self.context.params[name])

    def means(self, **values: Any) -> None:
        """Say what options stand for, where the command works that out. Then giving those values changes nothing."""
        self._meant |= values

    def require_registry(self, name: str | None) -> None:
        """Before anything is spent: refuse a bad name for `register`, or a store that would not take it."""
        if name is None:
            return
        from ..tracking.registry import require_registry, require_valid_name

        (require_valid_name if self.dry_run or self.options.worker_only else require_registry)(name)

    def models(self) -> "ModelChoice":
        from ..modules.model_choice import ModelChoice
        from ..runtime.lm.price_list import PriceList

        prices = PriceList(self.budget.price, required=self.budget.max_usd is not None)
        options, roles = parse_lm_options(self.model.lm_option), parse_role_lms(self.model.role_lm)
        return ModelChoice(self.model.lm, self.model.api_base, options, self.seed, self.options.fresh, prices, roles)

    def data_and_grader(
        self, data: DataOptions, grading: GradingOptions, choice: "ProgramChoice", started: "dspy.Module"
    ) -> "tuple[DataChoice, GraderChoice]":
        """The problems' source, read for the task of the program that `choice` has `started`, and who grades them.

        Refuses a set that has neither answers nor proofs to write.
        """
        from ..evaluation.grader_choice import GraderChoice
        from ..modules.program_choice import declares_task

        signature = choice.signature_of(started)
        # What a plain module returns is not declared, so only the evaluation can tell that its gold is missing.
        is_declared = signature is None or declares_task(started)
        needs_gold = is_declared and grading.metric is None and not choice.has_checker(started)
        source = data.choice(self.seed, signature, needs_gold)
        proofs = source.holds_proofs
        if proofs:
            self.means(grader=None)
        elif source.needs_gold:
            source.require_answers()
        judge = grading.judge and grading.judge.expanduser()
        return source, GraderChoice(grading.grader, grading.judge_lm, judge, proofs, grading.metric)

    @contextmanager
    def running(self, models: "ModelChoice", program: "dspy.Module | None" = None) -> Iterator[Mapping[str, Any]]:
        """A block in which the models are configured and the limits hold. It yields `models.others`, opened."""
        import dspy

        from ..evaluation.inspection import models_of, strategies_in
        from ..runtime.ledger.storage import using_storage
        from ..runtime.replay import is_replay

        account = nullcontext() if self.dry_run else self._account()
        bound = program if hasattr(program, "binding") else None  # A user's own module names no model.
        if program is not None and bound is None and models.roles:
            raise InputError("--role-lm is for a strategy's roles, and this module is none. Leave it out.")
        with models.configured(bound) as others, using_storage(self.options.storage), account:
            own = [lm for each in strategies_in(bound) for lm in models_of(each)] if bound else [dspy.settings.lm]
            self.is_replayed = any(is_replay(lm.model) for lm in [*own, *others.values()])
            yield others

    def print_estimate(self, parts: "dict[str, Estimate]") -> None:
        render_estimate.print_estimate(parts, self.budget, self.as_json)
        if self.is_replayed:
            notify("Replay: calls that a recording answers are in the estimate, but will not be paid for.")

    def with_workers(self, work: Callable[[], Result]) -> Result:
        from ..optimizers.study.workers import with_workers

        return with_workers(self.options.workers, sys.argv[1:], work)

    def compile(self, target: "Target", splits: "Splits", output: "Output") -> "CompileResult":
        """Inside `running`: compile as the tuners do, with any workers, and save to `output`."""
        from ..optimizers.compile import compile_target

        counts = ", ".join(f"{len(rows)} {name}" for name, rows in splits._asdict().items())
        what = f"{target.student.name} on {target.student.active_lm().model}"
        notify(f"Compiling {what}. {target.rows_are}: {counts}. Trials: at most {target.config.trials}.")
        result = self.with_workers(lambda: compile_target(target, splits, output, self.options.experiment))
        self.stop = result.stopped
        return result

    def register(self, result: "CompileResult", name: str | None) -> None:
        """Before printing: make a finished compile a new version of `name`. If that fails, `end` says so."""
        if name is None:
            return
        from ..modules.files.identity import digest_of
        from ..tracking.registry import register

        try:
            if result.stopped or completeness_of_program(result.program.provenance) < FINISHED:
                raise ReflectuneError("The compile is partial: a limit stopped it, or a provider failed on some rows.")
            tags = {**self._labels.tags, "program_digest": str(digest_of(result.program))}
            self.registered = register(name, result.run_id, result.model_uri, tags)
        except ReflectuneError as error:
            self._not_registered = ReflectuneError(
                f"Nothing was registered as {name}. {error} The program is in {result.saved_as}. Run the command "
                "again to register it, which repeats no paid call."
            )
        else:
            self._labels.tag_latest(registered_as=self.registered.uri)

    def print_compile_json(self, result: "CompileResult", splits: "Splits", document: Mapping[str, Any]) -> None:
        """Print the target's own `document`, with the keys that every compile has."""
        from ..data.problems import source_of
        from ..modules.files.identity import digest_of

        sizes = {name: len(rows) for name, rows in splits._asdict().items()}
        shared: dict[str, Any] = {"out": str(result.saved_as), "splits": sizes}
        shared["data"] = source_of((splits.test or splits.validation)[0])
        shared["started_from"] = result.target.start and result.target.start.name
        shared["recommendation"] = result.recommendation and asdict(result.recommendation)
        shared["program_digest"] = digest_of(result.program)
        shared["registered_as"] = self.registered and self.registered.uri
        shared |= {"best_trial": result.best_number, "run_id": result.run_id, "model_uri": result.model_uri}
        shared["test"] = {name: each.figures() for name, each in result.test.items()}
        self.print_json({**shared, **document}, result.paid)

    def until_budget(self, work: Callable[[], Result]) -> Result:
        """Inside `running`: the result, which is partial if a limit stopped the work. Print it, and then call `end`.

        With no result at all the stop is raised here, and `running` says so.
        """
        try:
            return work()
        except BudgetExceeded as stop:
            if stop.partial is None:
                raise
            self.stop = stop
            return cast(Result, stop.partial)

    def print_json(self, document: Mapping[str, Any], paid: "Usage | None" = None) -> None:
        """Print `document` with the keys that every command has, and with those of `paid`."""
        from ..evaluation.runs.logging import paid_figures

        spent = self.spent and {"calls": self.spent.calls, "tokens": self.spent.tokens, "usd": self.spent.usd}
        costs = {} if paid is None else paid_figures(paid)
        replay = {"replay": True} if self.is_replayed else {}
        print_json({**document, **costs, **replay, "partial": self.stop is not None, "spent": spent})

    def print_footer(self, paid: "Usage", run_id: str | None = None, model_uri: str | None = None) -> None:
        from ..runtime.replay import REPLAY_NOTICE

        if self.is_replayed:
            say(REPLAY_NOTICE)
        say(f"Paid for {usage_text(paid)}." + (f" MLflow run {run_id}: see `reflectune ui`." if run_id else ""))
        if self.spent and self.spent.calls > paid.calls:
            say(f"Over all its runs and workers, this command has spent {usage_text(self.spent)}.")
        if model_uri:
            say(f"MLflow model: {model_uri}")
        if self.registered:
            say("\n".join(self.registered.how_to_alias()))

    def end(self, *outputs: "Output | None") -> None:
        """Name a saved program's file on the run. Then fail if the work was stopped, or its result is not in place."""
        for output in filter(None, outputs):
            if output.saved_as and provenance_in(output.saved_as) is not None:
                self._name_on_run(output.saved_as)
        if self.stop:
            if self._not_registered:
                notify("Nothing was registered, because the compile is partial.")
            raise self.stop
        if self._not_registered:
            raise self._not_registered
        for output in filter(None, outputs):
            output.require_replaced()

    def _name_on_run(self, file: Path) -> None:
        """The digest too, since a sweep may save a cheaper program than the one whose results its run holds."""
        from ..modules.files.identity import digest_of_json

        self._labels.tag_latest(program_file=file.name, program_digest=digest_of_json(file.read_bytes()))

    @contextmanager
    def _account(self) -> Iterator[None]:
        from ..experiments.command_meaning import meaning_of
        from ..runtime.budget.command_accounts import CommandLine, command_account
        from ..runtime.budget.usage import billing

        defaults = {str(param.name): param.default for param in self.context.command.params}
        line = CommandLine(str(self.context.command.name), self.context.params, defaults)
        meaning = meaning_of(line.command, self.context.params | self._meant, defaults)
        with command_account(line, meaning) as budget, billing() as self.bill:
            try:
                yield
            except BudgetExceeded as stop:
                self.stop, self.spent = stop, budget.spent
                if stop.partial is None:
                    self._print_nothing_finished()
                raise
            self.spent = budget.spent

    def _print_nothing_finished(self) -> None:
        if self.as_json:
            self.print_json({}, self.paid)
        else:
            say("Partial: nothing finished within the limit.")
            self.print_footer(self.paid)
