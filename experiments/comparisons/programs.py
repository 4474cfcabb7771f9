"""Programs to be compared: loading them, giving each its models, and scoring them on problems that none has seen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

import dspy

from ...data.problems import Problem, digests
from ...data.typed_values import result_fields
from ...evaluation.default_metric import CheckerScore, metric_for
from ...evaluation.estimates.dry_run import Estimate, estimate_judging, estimate_pass
from ...evaluation.inspection import tuned_on
from ...evaluation.records import Evaluation
from ...evaluation.scoring import evaluate
from ...metrics.dspy_metrics import Metric
from ...modules.files.sources import is_registered
from ...modules.model_choice import ModelChoice
from ...modules.program_choice import ProgramChoice
from ...modules.strategy import Strategy
from ...runtime.errors import BudgetExceeded, InputError
from ...runtime.lm.keys import KEY_OPTIONS
from ...runtime.lm.model_spec import ModelSpec
from ...runtime.progress import notify
from .run_names import numbered


@dataclass(frozen=True)
class ComparedProgram:
    """A program under its `label`, with the `choice` that made it. `lm` is its main model, once that is open."""

    label: str
    choice: ProgramChoice
    program: dspy.Module
    lm: dspy.BaseLM | None = None

    @property
    def saved_model(self) -> ModelSpec | None:
        return self.program.binding.main if isinstance(self.program, Strategy) else None

    @property
    def identity(self) -> Path | str:
        """Its file, however that was spelt; or else its name."""
        path = Path(self.choice.source).expanduser()
        return path.resolve() if self.choice.is_file and path.is_file() else self.choice.source

    def finished(self, proofs: bool) -> "ComparedProgram":
        """With the settings that the user chose."""
        choice = replace(self.choice, proofs=proofs)
        return replace(self, choice=choice, program=choice.finish(self.program, takes_any_module=True))


def started(choices: Sequence[ProgramChoice]) -> list[ComparedProgram]:
    """Load the programs, and refuse those that do different tasks."""
    if len(choices) < 2:
        raise InputError(f"A comparison needs at least two programs, the baseline first; got {len(choices)}.")
    if any(choice.is_file for choice in choices):  # Then --compiled-from is meant for the files.
        choices = [choice if choice.is_file else replace(choice, compiled_from=None) for choice in choices]
    labels = _labels([choice.source for choice in choices])
    programs = [ComparedProgram(label, choice, choice.start()) for label, choice in zip(labels, choices, strict=True)]
    if len(set(map(_task_of, programs))) > 1:
        tasks = "; ".join(f"{each.label} does {_task_of(each)}" for each in programs)
        raise InputError(f"These programs do different tasks: {tasks}. For a program by name, add --signature.")
    if any(map(_takes_a_gate, programs)):  # Then the gate's options are meant for those, and not for such as cot.
        return [each if _takes_a_gate(each) else replace(each, choice=_without_gate(each.choice)) for each in programs]
    return programs


def _takes_a_gate(compared: ComparedProgram) -> bool:
    return isinstance(compared.program, Strategy) and "gate" in compared.program.settings.values


def _without_gate(choice: ProgramChoice) -> ProgramChoice:
    options = {name: value for name, value in choice.options.items() if not name.startswith("gate.")}
    return replace(choice, gate=None, gate_samples=None, options=options)


def _labels(sources: Sequence[str]) -> list[str]:
    """A file goes by its name, unless another has the same. An address such as models:/NAME@ALIAS stays whole."""
    names = [source if is_registered(source) else PurePath(source).name for source in sources]
    return numbered([name if names.count(name) == 1 else source for name, source in zip(names, sources, strict=True)])


def _task_of(compared: ComparedProgram) -> str:
    signature = compared.choice.signature_of(compared.program)
    if signature is None:
        return "question -> answer"
    return f"{', '.join(sorted(signature.input_fields))} -> {', '.join(sorted(result_fields(signature)))}"


def leader(programs: Sequence[ComparedProgram]) -> ComparedProgram:
    """The program whose model is the command's own: the first whose file names one."""
    return next((each for each in programs if each.saved_model), programs[0])


def with_their_models(models: ModelChoice, programs: Sequence[ComparedProgram], has_bare_price: bool) -> ModelChoice:
    """`models`, with those that the files of the programs other than the leader name, so that each can have a price."""
    first = leader(programs).saved_model
    mains = [each.saved_model for each in programs if each.saved_model]
    if first and models.name is None:
        if has_bare_price and len({main.label for main in mains}) > 1:
            raise InputError("These programs name different models. Give each its price, as in --price MODEL=IN,OUT.")
        if models.options.keys() & KEY_OPTIONS and not all(first.is_beside(main) for main in mains):
            raise InputError(
                "These programs name different servers, and a key in --lm-option would go to both. Set each provider's "
                "own variable instead, or choose one model with --lm."
            )
    specs = {f"program model {number}": spec for number, spec in enumerate(_further_models(models, programs))}
    names = {key: spec.name for key, spec in specs.items()}
    return replace(models, saved={**models.saved, **specs}).with_others(**names)


def _further_models(models: ModelChoice, programs: Sequence[ComparedProgram]) -> Iterator[ModelSpec]:
    lead = leader(programs)
    for each in programs:
        main = each.saved_model
        if each is not lead and main and (models.name is None or main.is_named(models.name)):
            binding = each.program.binding
            yield from [main] if models.name is None else []
            yield from (*binding.roles.values(), *(layer.spec for layer in binding.layers.values()))


def opened(models: ModelChoice, programs: Sequence[ComparedProgram]) -> list[ComparedProgram]:
    """Give each program its models. Call this with the leader's configured, which serves a program that names none."""
    lead = leader(programs)

    def main_of(each: ComparedProgram) -> dspy.BaseLM:
        if each is lead or not isinstance(each.program, Strategy):
            return dspy.settings.lm
        shared = lead.saved_model
        if each.saved_model is None and shared and shared.is_named(models.name or shared.name):
            each.program.binding.main = shared
        return models.open_for(each.program)

    return [replace(each, lm=main_of(each)) for each in programs]


def unseen(programs: Sequence[ComparedProgram], problems: Sequence[Problem]) -> list[Problem]:
    """The problems that none of the programs was tuned on, and that are no variants of such problems."""
    seen = frozenset[str]().union(*(tuned_on(each.program) for each in programs))
    kept = [problem for problem in problems if seen.isdisjoint(digests(problem))]
    if not kept:
        raise InputError(
            f"These programs were tuned on all {len(problems):,} of the problems, or on variants of them, so none is "
            "left for a fair comparison. Give --data other problems."
        )
    return kept


def require_one_measure(programs: Sequence[ComparedProgram], metric: Metric, problems: Sequence[Problem]) -> None:
    """Refuse a program that cannot be scored, and programs that would each be scored by a different checker."""
    metrics = [metric_for(each.program, metric, problems) for each in programs]
    checkers = [each.checker for each in metrics if isinstance(each, CheckerScore)]
    if len({(each.function, each.threshold) for each in checkers}) > 1:
        raise InputError(
            "With no gold answers each program is scored by its own checker, and these differ in the function or its "
            "threshold. Give one --metric, or one --gate with --program-option gate.threshold=N."
        )


def estimates(
    programs: Sequence[ComparedProgram], problems: Sequence[Problem], metric: Metric, has_judge: bool
) -> dict[str, Estimate]:
    """What `score_each` would use, by program."""
    parts = {}
    for each in programs:
        with dspy.context(lm=each.lm):
            parts[each.label] = estimate_pass(each.program, problems)
            if has_judge:
                parts["judge"] = parts.pop("judge", Estimate()) + estimate_judging(metric, each.program, problems)
    return parts


def score_each(
    programs: Sequence[ComparedProgram], problems: Sequence[Problem], metric: Metric, **options: Any
) -> Mapping[str, Evaluation]:
    """Evaluate each program in a run of its own. If a budget stops that, the error's `partial` has what was scored."""
    results: dict[str, Evaluation] = {}
    for each in programs:
        notify(f"Scoring {each.label} on {len(problems):,} problems.")
        try:
            with dspy.context(lm=each.lm):
                results[each.label] = evaluate(each.program, problems, metric=metric, **options)
        except BudgetExceeded as stop:
            raise stop.holding(results | ({each.label: stop.partial} if stop.partial else {})) from None
    return results
