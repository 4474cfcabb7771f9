"""A run, as the rest of Reflectune logs to it. A tracker records it, in MLflow or in memory."""

import json
import math
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from ..runtime.errors import BudgetExceeded, InputError
from .inputs import Split
from .labels import Labels, current_labels
from .memory_tracker import MemoryTracker
from .mlflow_tracker import track_in_mlflow
from .tracker import Measurement, Request, Tracker

_LONGEST_NAME = 256
_NAME_TAG = "mlflow.runName"
# Inside `in_memory`, this collects the runs. It is no context variable, as any thread may start a run.
_kept_in_memory: list[MemoryTracker] | None = None


class Run:
    """A command's run, or one of its children. Logging never raises because of the store."""

    def __init__(self, tracker: Tracker, labels: Labels | None = None) -> None:
        self._tracker, self._labels = tracker, labels or Labels()
        self._unsent_params: Mapping[str, Any] = {}
        self._shared_params: Mapping[str, Any] = {}
        self._shared_tags: Mapping[str, str] = {}
        self._tables: list[str] = []
        self._held: list[Measurement] | None = None
        self.params: dict[str, str] = {}
        # A command's own run, and the problems that it was given.
        self.is_command = self.is_stopped = False
        self.splits: Mapping[str, Split] = {}

    @property
    def id(self) -> str:
        """Empty for an unlogged run, and for a child that was started while the store is away."""
        return self._tracker.run_id

    @property
    def experiment_id(self) -> str:
        return self._tracker.experiment_id

    def share(self, params: Mapping[str, Any], tags: Mapping[str, Any]) -> None:
        """Give these to the children to come too, so that a search for them finds the children."""
        self._shared_params, self._shared_tags = dict(params), _texts(tags)

    def child(self, name: str, kind: str | None = None) -> AbstractContextManager["Run"]:
        """Start a run under this one. `kind` becomes a tag: setting, trial, voting, test or candidate."""
        tags = {**self._labels.tags, **self._shared_tags, **({"kind": kind} if kind else {})}
        child = Run(self._tracker.child(name, tags), Labels(tags=self._labels.tags))
        child.share(self._shared_params, self._shared_tags)
        # A param cannot be changed, so these wait for the child's first `log`, which may have other values.
        child._unsent_params, child.params = self._shared_params, _texts(self._shared_params)
        child.splits = self.splits
        return child.ending()

    @contextmanager
    def ending(self) -> Iterator["Run"]:
        """End the run on leaving, with a status that says how the work ended."""
        status = "FAILED"
        try:
            yield self
            status = "KILLED" if self.is_stopped else "FINISHED"
        except BudgetExceeded:
            status = "KILLED"
            self.mark_stopped()
            raise
        except (KeyboardInterrupt, SystemExit):
            status = "KILLED"
            raise
        finally:
            self._send({}, self._release(), {})
            self._tracker.end(status)

    def log(
        self,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, float | None] | None = None,
        tags: Mapping[str, Any] | None = None,
        step: int = 0,
        is_result: bool = False,
    ) -> None:
        """Log any of the three in one write. A metric that is None is unknown, and is left out."""
        held = self._release() if is_result else []
        texts = _texts({**self._unsent_params, **(params or {})})
        self._unsent_params, self.params = {}, self.params | texts
        if self._labels.name and _NAME_TAG in (tags := tags or {}):  # The user's name for the run stands.
            tags = {**tags, _NAME_TAG: self._labels.name}
        self._send(texts, _measurements(metrics or {}, step) + held, _texts(tags or {}))

    def log_steps(self, metrics_by_step: Mapping[int, Mapping[str, float | None]]) -> None:
        """Log the metrics of many steps in one write."""
        measured = [each for step, metrics in metrics_by_step.items() for each in _measurements(metrics, step)]
        self._send({}, measured, {})

    def hold_metrics(self) -> None:
        """Keep metrics back until a `log` that `is_result`, or the run's end. MLflow lists them as they were stored."""
        self._held = []

    def mark_stopped(self) -> None:
        """Say that a budget stopped the work. The run is tagged as partial, and ends as killed."""
        self.is_stopped = True
        self.log(tags={"partial": True})

    def log_inputs(self, *names: str) -> None:
        """Log these of its `splits` as the run's data sets."""
        self._tracker.log_inputs({name: self.splits[name] for name in names})

    def submit(self, request: Request) -> None:
        """Make a request that only MLflow can serve. See `Tracker.submit`."""
        self._tracker.submit(request)

    def log_file(self, file: str, render: Callable[[], bytes]) -> None:
        """Log a file that is costly to make. Only a tracker that needs its content calls `render`."""
        self._tracker.log_file(file, render)

    def log_bytes(self, content: bytes, file: str) -> None:
        self.log_file(file, lambda: content)

    def log_text(self, text: str, file: str) -> None:
        self.log_bytes(text.encode(errors="replace"), file)

    def log_table(self, rows: list[dict[str, Any]], file: str) -> None:
        """Log rows as MLflow's `log_table` writes them. That one appends, so a second try would double the rows."""
        if not rows:
            return
        columns = list(rows[0])
        cells = [[_cell(row[column]) for column in columns] for row in rows]
        self.log_text(json.dumps({"columns": columns, "data": cells}, separators=(",", ":"), default=str), file)
        if file not in self._tables:
            self._tables.append(file)
            self.log(tags={"mlflow.loggedArtifacts": json.dumps([{"path": t, "type": "table"} for t in self._tables])})

    def _release(self) -> list[Measurement]:
        held, self._held = self._held, None
        return held or []

    def _send(self, params: Mapping[str, str], metrics: list[Measurement], tags: Mapping[str, str]) -> None:
        if self._held is not None:
            self._held, metrics = self._held + metrics, []
        if params or metrics or tags:
            self._tracker.log(params, metrics, tags)


@contextmanager
def start_run(name: str, experiment: str | None = None) -> Iterator[Run]:
    """Start a run under the active MLflow run, if there is one, and otherwise in `experiment`.

    A store that cannot be used is an error now. From then on it is only a warning.
    """
    if experiment is not None and not 0 < len(experiment.strip()) <= _LONGEST_NAME:
        raise InputError(f"The experiment's name must have 1 to {_LONGEST_NAME} characters. Give another.")
    labels = current_labels()
    name = labels.name or name
    tracking: AbstractContextManager[Tracker]
    if _kept_in_memory is None:
        tracking = track_in_mlflow(name, experiment)
    else:
        kept = MemoryTracker(name, uuid.uuid4().hex, experiment or "")
        _kept_in_memory.append(kept)
        tracking = nullcontext(kept)
    with tracking as tracker, Run(tracker, labels).ending() as run:
        labels.latest = tracker
        if labels.tags:
            run.log(tags=labels.tags)
        yield run


def unlogged_run() -> Run:
    """A run that has no id and reaches no store, for a worker whose study another command reports."""
    return Run(MemoryTracker())


@contextmanager
def in_memory() -> Iterator[list[MemoryTracker]]:
    """Keep the runs that this process starts out of MLflow. They are added to the list that this gives."""
    global _kept_in_memory
    before, _kept_in_memory = _kept_in_memory, []
    try:
        yield _kept_in_memory
    finally:
        _kept_in_memory = before


def _measurements(metrics: Mapping[str, float | None], step: int) -> list[Measurement]:
    return [Measurement(name, float(value), step) for name, value in metrics.items() if value is not None]


def _cell(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _texts(values: Mapping[str, Any]) -> dict[str, str]:
    return {name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in values.items()}
