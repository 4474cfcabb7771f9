"""Programs in MLflow's model registry: making a version of one, and reading one back.

Only a version's program.json is read, so nothing in the store is ever run. It is read from a run or a logged model of
the store, and never from the address that a version names: MLflow would send the store's credentials there.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from ..modules.files.sources import REGISTRY_PREFIX, ProgramText
from ..runtime.errors import InputError
from .logged_run import TRANSFER_SECONDS, existing_store
from .mlflow_internals import download
from .store import ask, chosen_store, connect, describe, explained, own_store

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities.model_registry import ModelVersion

Found = TypeVar("Found")

_FILE = "program.json"
# A comma would part a sweep's programs. The registered prompts' names start with "reflectune.".
_NAME = re.compile(r"(?!reflectune\.)[A-Za-z0-9][A-Za-z0-9_.-]{0,199}")
_MODEL_ID = r"m-[0-9a-f]{32}"
_VERSION = re.compile(rf"{REGISTRY_PREFIX}(?P<name>[^/@:]+)(?:@(?P<alias>[\w-]+)|/(?P<number>[0-9]{{1,9}}))")
_EXAMPLE_ALIAS = "champion"


@dataclass(frozen=True)
class Version:
    name: str
    number: int

    @property
    def uri(self) -> str:
        return f"{REGISTRY_PREFIX}{self.name}/{self.number}"

    def how_to_alias(self) -> list[str]:
        """Lines for the terminal. MLflow's own command line cannot set an alias."""
        # The address of a store of the user's may hold a password, and MLflow finds that store by itself.
        store = repr(own_store()) if chosen_store() == own_store() else ""
        code = [
            f"import mlflow; client = mlflow.MlflowClient({store})",
            f"client.set_registered_model_alias({self.name!r}, {_EXAMPLE_ALIAS!r}, {self.number})",
        ]
        return [
            f"Registered as {self.uri}. Give it an alias under Model registry in `reflectune ui`, or in Python:",
            *(f"  {line}" for line in code),
            f"Then load it with --program {REGISTRY_PREFIX}{self.name}@{_EXAMPLE_ALIAS}",
        ]


def require_valid_name(name: str) -> None:
    if not _NAME.fullmatch(name) or name.lower().endswith(".py"):
        raise InputError(
            f"{name!r} cannot name a registered model. Use up to 200 letters, digits, _, - and ., as in --register "
            'maths-solver, with no "reflectune." at the start and no ".py" at the end.'
        )


def require_registry(name: str) -> None:
    """Refuse a store that would not take a version of `name`. This makes the name, as only that shows that it may."""
    require_valid_name(name)
    client = _connected()

    def create() -> None:
        try:
            client.create_registered_model(name)
        except Exception as error:
            try:
                client.get_registered_model(name)
            except Exception:
                raise InputError(
                    f"Cannot register {name!r} in {describe(client.tracking_uri, error)} Choose another name, use a "
                    "store that has a model registry, or leave out --register."
                ) from None

    ask(client, create)


def register(name: str, run_id: str, model_uri: str | None, tags: Mapping[str, str]) -> Version:
    """A new version of `name`: the run's logged model, or the run's own files if the program could be no model."""
    client = _connected()
    model_id = model_uri and model_uri.removeprefix(REGISTRY_PREFIX)

    def create() -> Version:
        # Given a model's URI, a database would look for it in the process's store, which may not be this one.
        source = (
            client.get_logged_model(model_id).artifact_location
            if model_id
            else client.get_run(run_id).info.artifact_uri
        )
        made = client.create_model_version(name, source, run_id, dict(tags), await_creation_for=0, model_id=model_id)
        return Version(name, int(made.version))

    return ask(client, create, TRANSFER_SECONDS)


def read_registered(uri: str) -> ProgramText:
    """The program that models:/NAME@ALIAS, models:/NAME/VERSION or a logged model's URI stands for."""
    wanted, model_id = _VERSION.fullmatch(uri), uri.removeprefix(REGISTRY_PREFIX)
    if not wanted and not re.fullmatch(_MODEL_ID, model_id):
        raise InputError(f"{uri} names no version. Write models:/NAME@ALIAS, or models:/NAME/VERSION with its number.")
    client = existing_store()

    def read() -> ProgramText:
        if wanted is None:
            return ProgramText(_found(client, uri, lambda: download(client, model_id, _FILE, "logged_model")), uri)
        version = _found(client, uri, lambda: _version(client, *wanted.groups()))
        content = _found(client, uri, lambda: _content(client, version))
        if content is None:
            raise InputError(f"{uri} is not a Reflectune program. Name a version that `compile --register` made.")
        return ProgramText(content, Version(version.name, int(version.version)).uri)

    return ask(client, read, TRANSFER_SECONDS)


def _version(client: "MlflowClient", name: str, alias: str | None, number: str) -> "ModelVersion":
    return client.get_model_version_by_alias(name, alias) if alias else client.get_model_version(name, number)


def _content(client: "MlflowClient", version: "ModelVersion") -> bytes | None:
    """Also of a version that was registered, or copied to another name, with MLflow's own pages or functions."""
    place = version.source or ""
    if _VERSION.fullmatch(place):
        place = client.get_model_version_download_uri(version.name, version.version)
    for model_id in filter(None, [version.model_id, *re.findall(_MODEL_ID, place)[-1:]]):
        return download(client, model_id, _FILE, "logged_model")
    if version.run_id and place == client.get_run(version.run_id).info.artifact_uri:
        return download(client, version.run_id, _FILE)
    return None


def _found(client: "MlflowClient", uri: str, request: Callable[[], Found]) -> Found:
    try:
        return request()
    except Exception as error:
        # A missing alias is an invalid value to MLflow.
        if getattr(error, "error_code", None) not in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE"):
            raise
        raise InputError(
            f"Cannot load {uri} from {describe(client.tracking_uri, error)} Check it under Model registry in "
            "`reflectune ui`, and check MLFLOW_TRACKING_URI."
        ) from None


def _connected() -> "MlflowClient":
    with explained(uri := chosen_store()):
        return connect(uri)
