"""A study's problems: read, drawn by its protocol, and all checked before anything is spent."""

import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...data.benchmarks.any_set import PREFIX
from ...data.catalog import DATA_SETS, Generated, name_of
from ...data.lookup import Source
from ...data.problems import Problem
from ...data.sources import DataChoice
from ...runtime import progress
from ...runtime.errors import InputError, ReflectuneError
from .study_file import DataEntry


@dataclass(frozen=True)
class Sample:
    """A problem that several samples drew is in `problems` once for each, so their accuracy is the samples' mean.

    Intervals take such repeats as one cluster, and the ledger pays for them once.
    """

    name: str
    problems: list[Problem]
    samples: int = 1
    is_limited: bool = False
    note: str = ""

    @property
    def asks_for_proofs(self) -> bool:
        return not any(field in self.problems[0] for field in ("answer", "steps", "response"))

    @property
    def is_graded_by_people(self) -> bool:
        return "answer" not in self.problems[0] and "response" in self.problems[0]

    @property
    def distinct(self) -> list[Problem]:
        return list({id(problem): problem for problem in self.problems}.values())


def load_samples(
    entries: Mapping[str, DataEntry],
    read: Callable[[DataChoice, str | None], list[Problem]],
    check: Callable[[Sample], None],
    *,
    folder: Path,
    data_dir: Source | None,
    seed: int,
    limit: int | None,
) -> dict[str, Sample]:
    """Every set that cannot be had is named in one error. A file's path starts from `folder`."""
    if data_dir is not None and not any(_is_benchmark(str(each.source)) for each in entries.values()):
        raise InputError("--data-dir holds named benchmarks' files, and none of these data sets is one. Leave it out.")
    if data_dir is not None and not Path(data_dir).expanduser().is_dir():
        raise InputError(f"--data-dir {data_dir} is not a folder. Name the one that holds the publishers' files.")
    samples, faults = {}, {}
    for name, entry in entries.items():
        source = str(entry.source)
        choice = DataChoice(
            _located(source, folder),
            seed,
            data_dir if _is_benchmark(source) else None,
            entry.level,
            entry.subject,
            entry.question_column,
            entry.answer_column,
        )
        try:
            with progress.spinner(f"Reading {name}"):
                sample = _drawn(name, entry, _with_ids(read(choice, entry.split), entry.id_prefix), seed, limit)
                check(sample)
            samples[name] = sample
        except ReflectuneError as error:
            faults[name] = error
    if faults:
        kind = InputError if all(isinstance(each, InputError) for each in faults.values()) else ReflectuneError
        lines = [f"The data set {name} cannot be used. {error}" for name, error in faults.items()]
        way_on = f" To go on with {', '.join(samples)}, add --without {','.join(faults)}." if samples else ""
        raise kind("\n".join([*lines, f"Nothing was spent.{way_on}"]))
    return samples


def _is_benchmark(source: str) -> bool:
    name = name_of(source)
    return name is not None and not isinstance(DATA_SETS[name], Generated)


def _located(source: str, folder: Path) -> str:
    if source.startswith(PREFIX) or name_of(source):
        return name_of(source) or source
    path = folder / Path(source).expanduser()
    return str(path) if path.suffix or path.exists() else source


def _with_ids(problems: list[Problem], prefix: str | None) -> list[Problem]:
    if not (kept := [each for each in problems if str(each.get("id", "")).startswith(prefix or "")]):
        raise InputError(f"No id starts with {prefix!r}; the first is {problems[0].get('id')!r}. Correct id_prefix.")
    return kept


def _drawn(name: str, entry: DataEntry, problems: list[Problem], seed: int, limit: int | None) -> Sample:
    """The samples take turns, so a limit draws on all of them, and a larger limit keeps a smaller one's problems."""
    samples, note = entry.samples, ""
    if entry.size is not None and entry.size < len(problems):
        lots = (random.Random(f"{seed}/{problems[0].source}/{index}") for index in range(samples))
        turns = zip(*(each.sample(problems, entry.size) for each in lots), strict=True)
        problems = [problem for turn in turns for problem in turn]
    elif entry.size is not None and entry.size * samples > len(problems):
        wanted = "a sample" if samples == 1 else f"{samples} samples"
        note = f"{name} has only {len(problems):,} problems, which stand in, once each, for {wanted} of {entry.size:,}."
        samples = 1
        progress.notify(note)
    return Sample(name, problems[:limit], samples, len(problems[:limit]) < len(problems), note)
