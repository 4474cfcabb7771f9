"""Where state and models live, and the switches that keep dependencies from phoning home."""

import os
from pathlib import Path

_STATE_FOLDER = Path(".reflectune")
_QUIET_DEFAULTS = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "OPENVINO_TELEMETRY_OPTOUT": "1",
}


def turn_off_telemetry() -> None:
    """Must run before the dependencies are imported. A variable that the user has set is left alone."""
    for name, value in _QUIET_DEFAULTS.items():
        os.environ.setdefault(name, value)


def state_path() -> Path:
    """Where the state folder is, or would be."""
    return _named_by("REFLECTUNE_HOME", _STATE_FOLDER)


def state_folder() -> Path:
    """The folder of the ledger and MLflow's store, created on first use. It holds problems, so it is private."""
    return _created("REFLECTUNE_HOME", _STATE_FOLDER, mode=0o700)


def model_folder() -> Path:
    """The folder of converted models, shared by all of the user's projects."""
    from platformdirs import user_cache_path

    return _created("REFLECTUNE_CACHE", user_cache_path("reflectune", appauthor=False))


def _named_by(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).expanduser().resolve()


def _created(variable: str, default: Path, mode: int = 0o777) -> Path:
    from .errors import InputError

    folder = _named_by(variable, default)
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot use {folder}: {error.strerror}. Set {variable} to a writable folder.") from error
    return folder
