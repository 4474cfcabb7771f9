"""Names that tell the runs of a comparison apart, and their sets of problems."""

import hashlib
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from .compared_runs import ComparedRun, marked

_LONGEST_DETAILS = 30
_LONGEST_LABEL = 56


def told_apart(groups: Sequence[Sequence[ComparedRun]]) -> list[list[ComparedRun]]:
    """Each group's runs, with names that say no more than it takes to tell them apart. A group shares its problems."""
    runs = [(index, run) for index, group in enumerate(_with_data_named(groups)) for run in group]
    models = _telling((run.model, (index, run.program), run.details.model_options) for index, run in runs)
    runs = [
        (i, replace(run, model=_detailed(run.model, run.details.model_options, models, "options"))) for i, run in runs
    ]
    programs = _telling((run.program, (index, run.model), run.details.settings) for index, run in runs)
    runs = [
        (i, replace(run, program=_detailed(run.program, run.details.settings, programs, "settings"))) for i, run in runs
    ]
    seeds: defaultdict[tuple[int, str, str], set[str]] = defaultdict(set)
    for index, run in runs:
        seeds[index, run.program, run.model].add(run.details.seed)
    has_seeds = any(len(each) > 1 for each in seeds.values())

    has_models = len({run.model for _, run in runs}) > 1
    named: list[list[ComparedRun]] = [[] for _ in groups]
    for index, run in runs:
        own_name = run.details.own_name
        label = marked(own_name, run.result) if own_name else run.program
        if not own_name or sum(own_name == other.details.own_name for other in groups[index]) > 1:
            label += f" on {run.model}" if has_models and run.model else ""
            label += f", seed {run.details.seed}" if has_seeds and run.details.seed else ""
        given = run.details.given_label and marked(run.details.given_label, run.result)
        named[index].append(replace(run, label=shortened(given or label)))
    return list(map(_with_distinct_labels, named))


def shortened(name: str) -> str:
    """A name on one line, without its middle if it is long."""
    name, half = " ".join(name.split()), _LONGEST_LABEL // 2
    return name if len(name) <= _LONGEST_LABEL else f"{name[: half - 3]}...{name[-half:]}"


def _telling(runs: Iterable[tuple[str, Hashable, Mapping[str, str]]]) -> dict[str, list[str]]:
    """For each name, the details that differ between its runs where all else is the same."""
    alike: defaultdict[tuple[str, Hashable], list[Mapping[str, str]]] = defaultdict(list)
    for name, rest, details in runs:
        alike[name, rest].append(details)
    telling: defaultdict[str, list[str]] = defaultdict(list)
    for (name, _), each in alike.items():
        keys = sorted({key for details in each for key in details if len({d.get(key) for d in each}) > 1})
        # The digest of the prompts changes with most settings, and says less than any of them.
        keys = [key for key in keys if key != "prompts"] or keys
        telling[name] += [key for key in keys if key not in telling[name]]
    return telling


def _detailed(name: str, details: Mapping[str, str], telling: Mapping[str, list[str]], kind: str) -> str:
    """`name` with its telling details. A digest stands for those that are too long to read, such as weights."""
    text = ", ".join(f"{key} {details[key]}" for key in telling[name] if key in details)
    if len(text) > _LONGEST_DETAILS:
        text = f"{kind} {hashlib.sha256(text.encode()).hexdigest()[:6]}"
    return f"{name}, {text}" if text else name


def _with_data_named(groups: Sequence[Sequence[ComparedRun]]) -> list[list[ComparedRun]]:
    """One name for each group's problems, and no two alike."""
    names = numbered([next((run.data for run in group if run.data), "unnamed problems") for group in groups])
    return [[replace(run, data=name) for run in group] for name, group in zip(names, groups, strict=True)]


def _with_distinct_labels(group: list[ComparedRun]) -> list[ComparedRun]:
    labels = numbered([run.label for run in group])
    return [replace(run, label=label) for run, label in zip(group, labels, strict=True)]


def numbered(names: list[str]) -> list[str]:
    return [f"{name} #{names[: i + 1].count(name)}" if names.count(name) > 1 else name for i, name in enumerate(names)]
