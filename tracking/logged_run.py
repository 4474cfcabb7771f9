"""Finding a run of Reflectune in MLflow, and reading back what was logged to it."""

import io
import json
import re
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from ..runtime.environment import state_folder
from ..runtime.errors import InputError
from .mlflow_internals import download
from .store import all_runs, ask, chosen_store, connect, experiment_batches, explained, own_store

if TYPE_CHECKING:
    from mlflow import MlflowClient, entities

_OURS = "tags.`mlflow.source.name` = 'reflectune'"
_PARENT = "mlflow.parentRunId"
TRANSFER_SECONDS = 300
_SHORTEST_PREFIX = 4
MOST_LISTED = 5


class LoggedRun:
    """A run as MLflow holds it. `metrics` has each one's last value."""

    def __init__(self, client: "MlflowClient", run: "entities.Run", parent: Self | None = None) -> None:
        self.client, self._known_parent = client, parent
        self.id: str = run.info.run_id
        self.experiment_id: str = run.info.experiment_id
        self.name: str = run.info.run_name
        self.status: str = run.info.status
        self.started: int = run.info.start_time
        self.params: dict[str, str] = run.data.params
        self.tags: dict[str, str] = run.data.tags
        self.metrics: dict[str, float] = run.data.metrics

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.id!r}, {self.name!r})"

    def __str__(self) -> str:
        return f"{self.id[:8]} ({self.name})"

    @classmethod
    def open(cls, ref: str) -> Self:
        """The run with this id, start of an id, or name; or "latest". It may be in any experiment."""
        if not isinstance(ref, str) or not ref.strip():
            raise InputError(f'Name a run by its id, the start of its id, its name, or "latest"; got {ref!r}.')
        ref, client = ref.strip(), existing_store()
        found = _by_id(client, ref) or _by_search(client, ref)
        run = cls(client, found)
        if found.info.lifecycle_stage != "active":
            raise InputError(f"Run {run} was deleted. Restore it in MLflow, or name another.")
        if not _is_ours(found):
            raise InputError(f"Run {run} was not made by Reflectune. Name a run of evaluate, sweep or compile.")
        while ref == "latest" and run.parent:
            run = run.parent
        return run

    @classmethod
    def recent(cls, count: int) -> list[Self]:
        """The runs of the last `count` commands in any experiment, newest first."""
        if _has_no_store():
            return []
        client = existing_store()
        return [cls(client, run) for run in ask(client, lambda: _newest(client, count))]

    @cached_property
    def parent(self) -> Self | None:
        """The run above this one. It is None under a run of the user's own, too."""
        if self._known_parent or _PARENT not in self.tags:
            return self._known_parent
        run = _by_id(self.client, self.tags[_PARENT])
        return type(self)(self.client, run) if run and _is_ours(run) else None

    @property
    def command(self) -> str:
        """The command that made the run or its parent, such as evaluate, sweep, compile or verify."""
        return self.tags.get("command") or (self.parent.command if self.parent else "")

    def children(self) -> list[Self]:
        """The runs under this one, in the order of their creation."""
        wanted = f"tags.`{_PARENT}` = '{self.id}'"
        found = ask(self.client, lambda: list(all_runs(self.client, wanted, [self.experiment_id])))
        found.sort(key=lambda run: (run.info.start_time, run.info.end_time or 0))
        return [type(self)(self.client, run, self) for run in found]

    def has_table(self, file: str) -> bool:
        return file in self.tags.get("mlflow.loggedArtifacts", "")

    def table(self, file: str) -> list[dict[str, Any]]:
        """The rows of a table, or none if the run has no such table."""
        table = self.read_json(file)
        try:
            return [] if table is None else [dict(zip(table["columns"], row, strict=True)) for row in table["data"]]
        except (KeyError, TypeError, ValueError):
            raise self._damaged(file) from None

    def read(self, file: str) -> bytes | None:
        """An artifact's content, or None if the run has no such file."""

        def request() -> bytes | None:
            listed = self.client.list_artifacts(self.id, file.rpartition("/")[0] or None)
            return download(self.client, self.id, file) if file in {each.path for each in listed} else None

        return ask(self.client, request, TRANSFER_SECONDS)

    def read_json(self, file: str) -> dict[str, Any] | None:
        content = self.read(file)
        if content is None:
            return None
        with suppress(ValueError, RecursionError):
            if isinstance(document := json.loads(content), dict):
                return document
        raise self._damaged(file)

    def attach(self, content: bytes, file: str) -> None:
        ask(self.client, lambda: self.client.log_stream(self.id, io.BytesIO(content), file), TRANSFER_SECONDS)

    def _damaged(self, file: str) -> InputError:
        return InputError(f"{file} of run {self} is damaged. Run its command again, which repeats no call.")


def _has_no_store() -> bool:
    return chosen_store() == own_store() and not (state_folder() / "mlflow.db").exists()


def existing_store() -> "MlflowClient":
    uri = chosen_store()
    if _has_no_store():
        raise InputError(
            f"There are no runs in {state_folder()}. Run this from the folder where they were made, or set "
            "REFLECTUNE_HOME or MLFLOW_TRACKING_URI."
        )
    with explained(uri):
        return connect(uri)


def _by_search(client: "MlflowClient", ref: str) -> "entities.Run":
    found = ask(client, lambda: _newest(client, 1) if ref == "latest" else _matching(client, ref))
    if not found:
        raise InputError(
            "There are no runs yet. Make one with evaluate, sweep or compile."
            if ref == "latest"
            else f"No run has the name {ref!r}, or an id that starts so. Give at least {_SHORTEST_PREFIX} characters "
            'of its id, or "latest"; `reflectune list runs` shows them.'
        )
    if len(found) > 1:
        found.sort(key=lambda run: -run.info.start_time)
        listed = ", ".join(f"{run.info.run_id[:12]} ({run.info.run_name})" for run in found[:MOST_LISTED])
        raise InputError(f"{len(found)} runs match {ref!r}. Give the id of one. The newest first: {listed}.")
    return found[0]


def _is_ours(run: "entities.Run") -> bool:
    return bool(run.data.tags.get("mlflow.source.name") == "reflectune")


def _by_id(client: "MlflowClient", ref: str) -> "entities.Run | None":
    def get() -> "entities.Run | None":
        try:
            return client.get_run(ref.lower())
        except Exception as error:
            if getattr(error, "error_code", None) == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    return ask(client, get) if re.fullmatch(r"[0-9a-fA-F]{32}", ref) else None


def _newest(client: "MlflowClient", count: int) -> list["entities.Run"]:
    wanted = f"{_OURS} AND tags.command LIKE '%'"
    found = [run for some in experiment_batches(client) for run in client.search_runs(some, wanted, max_results=count)]
    return sorted(found, key=lambda run: -run.info.start_time)[:count]


def _matching(client: "MlflowClient", ref: str) -> list["entities.Run"]:
    # MLflow's filters have no escapes, so whatever might be syntax is a wildcard, and the match is checked here.
    pattern = re.sub(r"[^A-Za-z0-9 ]+", "%", ref)
    named = all_runs(client, f"{_OURS} AND attributes.run_name LIKE '{pattern}'")
    if found := [run for run in named if run.info.run_name == ref]:
        return found
    is_prefix = re.fullmatch(rf"[0-9a-fA-F]{{{_SHORTEST_PREFIX},31}}", ref)
    return list(all_runs(client, f"{_OURS} AND attributes.run_id LIKE '{ref.lower()}%'")) if is_prefix else []
