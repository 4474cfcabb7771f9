"""The part of a study that `--only` and `--without` leave."""

from collections.abc import Iterable

from ...runtime.errors import InputError, unknown_name
from .study_file import StudyFile


def choose(study: StudyFile, only: list[str], without: list[str]) -> tuple[list[str], list[str]]:
    """The names of the data sets, pools included, and of the programs, in the file's order."""
    data, programs = study.data, study.programs
    for name in only + without:
        if name not in data and name not in programs:
            raise unknown_name("data set or program", name, [*data, *programs])
    only = only + [each for name in only if name in data for each in data[name].pool or ()]

    def kept(names: Iterable[str], what: str) -> list[str]:
        wanted = [name for name in names if name in only] or list(names)
        if not (wanted := [name for name in wanted if name not in without]):
            raise InputError(f"This choice leaves no {what}. Change --only or --without.")
        return wanted

    read = kept([name for name, each in data.items() if each.source], "data set")
    pools = [name for name, each in data.items() if len(set(each.pool or ()) & set(read)) > 1]
    sets = [name for name in data if name in read + pools and name not in without]
    chosen = kept(list(programs), "program")
    # A control goes with the program whose cost it matches.
    runs = [name for name in chosen if programs[name].control_of in (None, *chosen)]
    for name in (name for name in chosen if name in only and name not in runs):
        raise InputError(f"{name} matches the cost of {programs[name].control_of}. Choose that program too.")
    return sets, kept(runs, "program")
