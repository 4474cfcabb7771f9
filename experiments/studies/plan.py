"""From a study's file and the user's choices to the passes that it takes. Making a plan spends nothing."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TypeAlias

import dspy

from ...data.lookup import Source
from ...evaluation.estimates.dry_run import Estimate, estimate_judging
from ...evaluation.judging import judges_of
from ...metrics.dspy_metrics import Metric, answer_match
from ...metrics.grader import ANSWER_GRADERS
from ...metrics.judges.answers import AnswerAutoGrader
from ...metrics.judges.proofs import ProofAutoGrader
from ...modules.strategies.prover import for_proofs
from ...modules.strategies.registry import make_program
from ...modules.strategy import Strategy
from ...optimizers.controls import DEEPEST, is_plain
from ...runtime.budget.limits import require_metered
from ...runtime.errors import InputError, no_model, require_count, unknown_name
from ...runtime.lm.model_spec import ModelSpec
from .answers import AnswerStudy
from .catalog import find_study, text_of
from .cells import StudyKind, StudyPass
from .judge_trials import JudgeTrials
from .samples import Sample, load_samples
from .steps import StepStudy
from .study_file import REFERENCE, ProgramEntry, choose, read_study

KINDS: dict[str, type[StudyKind]] = {"answers": AnswerStudy, "steps": StepStudy}

Models: TypeAlias = dspy.BaseLM | Sequence[dspy.BaseLM]
Names = str | Iterable[str]


class StudyPlan:
    """See `run_study` for the arguments.

    Attributes:
        data: The chosen data sets' names, pools included, in the file's order; and likewise `programs`.
        models: By their labels.
        judge: The model that grades answers and proofs, where one does. It is the same for all, so that rows compare.
        trials: The sets that people graded, on which models are the judges. They are not among `data` and `samples`.
        references: For each reference's column, its model's label.
    """

    def __init__(
        self,
        study: str | os.PathLike[str],
        lm: Models | None = None,
        *,
        reference: Models = (),
        judge_lm: dspy.BaseLM | None = None,
        grader: str | None = None,
        only: Names = (),
        without: Names = (),
        limit: int | None = None,
        data_dir: Source | None = None,
        seed: int = 0,
    ) -> None:
        require_count("The seed", seed)
        if limit is not None:
            require_count("The limit", limit, minimum=1)
        path = find_study(study)
        self.name, self.text, self.seed, self.limit, self.judge_lm = path.stem, text_of(path), seed, limit, judge_lm
        self.file = read_study(self.text, path)
        if self.file.kind not in KINDS:
            raise unknown_name(f"kind in {path}:", self.file.kind, KINDS)
        self.grader = self.file.grader if grader is None else grader
        if self.grader not in ANSWER_GRADERS:
            raise unknown_name("grader", grader, ANSWER_GRADERS)
        self.kind = KINDS[self.file.kind](judge_lm, seed)
        try:
            self._check_programs()
            self.kind.check(self.file)
        except InputError as error:
            raise InputError(f"In {path}: {error}") from None
        self.data, self.programs = choose(self.file, _listed(only), _listed(without))
        self._set_models(_models(dspy.settings.lm if lm is None else lm), _models(reference))

        entries = {name: self.file.data[name] for name in self.data if self.file.data[name].source}
        reading = self.kind.read, partial(self.kind.check_sample, grader=self.grader)
        samples = load_samples(entries, *reading, folder=path.parent, data_dir=data_dir, seed=seed, limit=limit)
        self._set_graded_apart(samples)
        self.jobs = list(self._jobs())
        self._check_judges(grader)
        for job in self.jobs:
            with dspy.context(lm=job.lm):
                try:
                    self.kind.require_ready(job)
                except InputError as error:
                    raise InputError(f"{', '.join(job.programs)} cannot run. {error}") from None

    def estimate(self) -> dict[str, Estimate]:
        """For each model and data set."""
        parts = {}
        for (model, data), jobs in groupby(self.jobs, lambda job: (job.model, job.sample.name)):
            alike = list(jobs)
            with dspy.context(lm=self.lms[model]):
                estimate = sum(map(_estimate_judge, alike), self.kind.estimate(alike))
            parts[f"{model} on {data}" if len(self.lms) > 1 else data] = estimate
        for model, data, estimate in self.trials.estimate():
            parts[f"{model} on {data}" if len(self.trials.lms) > 1 else data] = estimate
        return parts

    def _set_graded_apart(self, samples: dict[str, Sample]) -> None:
        graded = {name: each for name, each in samples.items() if each.is_graded_by_people}
        self.samples = {name: each for name, each in samples.items() if name not in graded}
        self.data = [name for name in self.data if name not in graded]
        for name in self.data:
            entry = self.file.data[name]
            kin = [samples[each] for each in entry.pool or (name, entry.variant_of) if each in samples]
            if len({each.asks_for_proofs for each in kin}) > 1 or any(each.name in graded for each in kin):
                raise InputError(f"[data.{name}] joins sets that are scored in different ways. Keep them apart.")
            if entry.variant_of and any(each.asks_for_proofs for each in kin):
                raise InputError(
                    f"Symbolic loss counts right answers, and {name} asks for proofs. Leave out its variant_of, and "
                    "give the two cells to `reflectune compare`."
                )
        for name in graded:
            entry, programs = self.file.data[name], self.file.programs.values()
            if entry.zero_shot or entry.variant_of or any(name in each.published for each in programs):
                raise InputError(f"No program runs on {name}. Leave out its zero_shot, variant_of and published.")
        judge = ModelSpec.of(self.judge)
        is_a_model = any(ModelSpec.of(each) == judge for each in self.lms.values())
        self.trials = JudgeTrials(self.lms | ({} if is_a_model else {f"{judge.name} (judge)": self.judge}), graded)

    def _check_judges(self, grader: str | None) -> None:
        if grader is not None and self._has_only_proofs:
            raise InputError("None of these data sets has final answers, so --grader has no effect. Leave it out.")
        judges = [lm for job in self.jobs for lm in judges_of(job.metric)]
        judges += self.trials.lms.values() if self.trials.samples else ()
        if self.judge_lm is not None and not (judges or self.kind.needs_a_judge):
            raise InputError("The rules ask no model, so --judge-lm has no effect. Add --grader judge or cascade.")
        for lm in judges:
            require_metered(lm)

    def _check_programs(self) -> None:
        built: dict[str, Strategy] = {}
        for name, entry in self.file.programs.items():
            try:
                built |= {name: _built(entry)} if entry.program is not None else {}
            except InputError as error:
                raise InputError(f"[programs.{name}]: {error}") from None
        for name, entry in self.file.programs.items():
            if entry.control_of and (not built[entry.control_of].depth or is_plain(built[entry.control_of])):
                raise InputError(f"{entry.control_of} does not reflect, so it needs no control. Take {name} out.")
        if self.file.reference and built[self.file.reference].depth:
            raise InputError(
                f"A reference runs without reflection, and {self.file.reference} has layers. Name another."
            )

    def _set_models(self, models: list[dspy.BaseLM], references: list[dspy.BaseLM]) -> None:
        if not models:
            raise no_model()
        if references and self.file.reference is None:
            raise InputError("This study names no program for a reference model to run. Give the model with --lm.")
        specs = [ModelSpec.of(each) for each in models + references]
        names = [spec.name for spec in specs]
        labels = [
            f"{spec.name}@{spec.api_base}" if spec.api_base and names.count(spec.name) > 1 else spec.name
            for spec in specs
        ]
        for label in (label for label in labels if labels.count(label) > 1):
            raise InputError(f"The model {label} is given twice. Give each once, as a model or as a reference.")
        self.lms = dict(zip(labels, models + references, strict=True))
        self.models, self.judge = labels[: len(models)], _models(self.judge_lm or models[0])[0]
        self.references = {
            f"{REFERENCE}-{number}" if len(references) > 1 else REFERENCE: label
            for number, label in enumerate(labels[len(models) :], start=1)
        }

    def _jobs(self) -> Iterator[StudyPass]:
        for model in self.models:
            for sample in self.samples.values():
                yield from self._passes(model, sample)
        for column, model in self.references.items():
            for sample in self.samples.values():
                yield self._job(model, sample, {column: self._program(str(self.file.reference), sample)})

    def _job(self, model: str, sample: Sample, programs: dict[str, Strategy]) -> StudyPass:
        return StudyPass(model, self.lms[model], sample, _metric_for(sample, self.grader, self.judge), programs)

    def _passes(self, model: str, sample: Sample) -> list[StudyPass]:
        jobs: dict[str, StudyPass] = {}
        entries = {name: self.file.programs[name] for name in self.programs}
        for name in (name for name, entry in entries.items() if entry.program):
            program = self._program(name, sample)
            alike = [program.name, program.settings.as_data() | {"depth": 0}, len(program.solver.demos)]
            key = str(alike) if self.kind.shares_a_pass(program) else name
            job = jobs.setdefault(key, self._job(model, sample, {}))
            job.programs[name] = program
            job.controls.update({control: name for control, each in entries.items() if each.control_of == name})
        return list(jobs.values())

    def _program(self, name: str, sample: Sample) -> Strategy:
        entry = self.file.programs[name]
        program = _built(entry)
        if entry.zero_shot or self.file.data[sample.name].zero_shot:
            program.make_zero_shot()
        try:
            program = for_proofs(program) if sample.asks_for_proofs else program
        except InputError as error:
            raise InputError(f"{name} cannot run on {sample.name}. {error}") from None
        is_whole = len(self.data) + len(self.trials.samples) == len(self.file.data)  # Or it may be for another set.
        unused = [key for key in entry.settings if key not in program.settings.values]
        if program.writes_proofs and unused and self._has_only_proofs and is_whole:
            raise InputError(f"In [programs.{name}], {unused[0]} has no effect on proofs. Leave it out.")
        return program

    @property
    def _has_only_proofs(self) -> bool:
        return all(sample.asks_for_proofs for sample in self.samples.values())


def _built(entry: ProgramEntry) -> Strategy:
    program = make_program(str(entry.program))
    program.settings.update(**entry.settings)
    return program


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _models(given: Models | None) -> list[dspy.BaseLM]:
    models = [] if given is None else list(given) if isinstance(given, list | tuple) else [given]
    for each in models:
        if not isinstance(each, dspy.BaseLM):
            raise InputError(f'A study takes models, such as LM("local/smollm2-1.7b"); got {each!r}.')
    return models


def _metric_for(sample: Sample, grader: str, judge_lm: dspy.BaseLM) -> Metric:
    if sample.asks_for_proofs:
        return ProofAutoGrader(judge_lm).metric()
    return answer_match if grader == "rules" else AnswerAutoGrader(judge_lm).metric(cascade=grader == "cascade")


def _estimate_judge(job: StudyPass) -> Estimate:
    """Programs may reach the same solutions, so at the low end one is judged. A control may be, at every depth."""
    problems = [
        each if "steps" not in each else each.copy(answer=each.reference_answer) for each in job.sample.distinct
    ]
    most = len(job.programs) + (DEEPEST + 1) * bool(job.controls)
    return estimate_judging(job.metric, job.deepest, problems).scaled(1, most, len(job.programs))
