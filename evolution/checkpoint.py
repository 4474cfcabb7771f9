"""A search's state on disk, as JSON, held by one process at a time."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from ..runtime.environment import state_folder
from ..runtime.errors import InputError, ReflectuneError
from ..runtime.files import write_atomically
from .population import State

FORMAT, FORMAT_VERSION = "reflectune-search", 1
_STATE = TypeAdapter(State)


class Checkpoint:
    """`identity` is all that makes a search the same search, as JSON data."""

    def __init__(self, identity: Mapping[str, Any]) -> None:
        self._identity = identity
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
        self.path: Path = state_folder() / "searches" / f"{digest[:24]}.json"

    @contextmanager
    def held(self) -> Iterator[None]:
        """The system frees the lock of a process that dies."""
        lock = FileLock(self.path.with_suffix(".lock"))
        try:
            self.path.parent.mkdir(exist_ok=True)
            lock.acquire(timeout=0)
        except Timeout:
            raise ReflectuneError(
                "Another process is running this search. Wait for it to end, or give this one another --seed."
            ) from None
        except OSError as error:
            raise self._unusable(error) from None
        try:
            yield
        finally:
            lock.release()

    def load(self) -> State:
        try:
            document = json.loads(self.path.read_bytes())
            if document["format"] == FORMAT and document["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"{self.path} has format version {document['format_version']}, and this release reads "
                    f"{FORMAT_VERSION}. Upgrade Reflectune, or add --fresh to replace it."
                )
            if set(document["state"]) == set(vars(State())):
                return _STATE.validate_python(document["state"])
        except FileNotFoundError:
            return State()
        except OSError as error:
            raise self._unusable(error) from None
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, RecursionError):
            pass
        raise InputError(f"The checkpoint {self.path} is damaged. Add --fresh to start this search again.")

    def save(self, state: State) -> None:
        document = {"format": FORMAT, "format_version": FORMAT_VERSION, "search": self._identity}
        try:
            write_atomically(self.path, json.dumps(document | {"state": _STATE.dump_python(state)}))
        except OSError as error:
            raise self._unusable(error) from None

    def _unusable(self, error: OSError) -> ReflectuneError:
        return ReflectuneError(f"Cannot use the checkpoint {self.path}: {error.strerror}. Check its folder and disk.")
