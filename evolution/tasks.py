"""Finding a task by its name or file, and scoring one candidate."""

from pathlib import Path
from typing import Any

from ..runtime.errors import InputError, require_count
from .candidates import read_file
from .custom import CustomTask, load_task
from .task import Candidate, InvalidCandidate, Task


def is_task_file(source: str) -> bool:
    return bool(Path(source).suffix) or len(Path(source).parts) > 1


def find_task(
    source: str, shape: str | None = None, n: int | None = None, k: int | None = None, repeats: int | None = None
) -> Task:
    if not is_task_file(source):
        from .geometry.catalog import make_task

        task = make_task(source, shape=shape, n=n, k=k)
        if repeats is not None:
            raise InputError(f"--repeats has no effect on {task.name}, whose evaluator has no noise. Leave it out.")
        return task
    for flag, value in {"--shape": shape, "--n": n, "--k": k}.items():
        if value is not None:
            raise InputError(f"{flag} has no effect on a task of your own. Leave it out, and set it in {source}.")
    if Path(source).suffix != ".py":
        raise InputError(
            f"{source} is not a Python file. A task of your own is a .py file; a candidate goes to --score."
        )
    if repeats is not None:
        require_count("--repeats", repeats, minimum=1)
    return load_task(Path(source).expanduser(), repeats or 1)


def score_file(task: Task, path: Path) -> tuple[Candidate, float]:
    try:
        candidate = task.read(read_file(path))
        return candidate, task.certify(candidate)
    except InvalidCandidate as error:
        raise InvalidCandidate(f"{path} is not a valid candidate for {task.name}. {error}") from None


def task_label(task: Task) -> str:
    shown = {} if isinstance(task, CustomTask) else task.settings
    return task.name + (f" ({', '.join(f'{name} {value}' for name, value in shown.items())})" if shown else "")


def task_figures(task: Task) -> dict[str, Any]:
    first = task.objectives[0]
    direction = "max" if first.maximise else "min"
    return {"task": task.name, "settings": dict(task.settings), "objective": first.name, "direction": direction}


def can_draw(task: Task) -> bool:
    return not isinstance(task, CustomTask) or task.can_draw
