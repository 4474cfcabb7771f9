"""Models on disk: downloaded and converted once, and identified by their weights."""

import hashlib
import shutil
import uuid
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .. import progress
from ..environment import model_folder
from ..errors import ModelError
from ..files import write_atomically
from ..subprocesses import Child, ChildLost
from .catalog import HubModel

_SMALL_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json")
_WEIGHTS_FILE = "model.safetensors"


def model_files(source: HubModel | Path) -> Path:
    """The GGUF file or OpenVINO folder to load, after any download and conversion that is still to do."""
    if isinstance(source, Path):
        return source
    target = model_folder() / f"{source.name}-q8"
    if not target.is_dir():
        lock = FileLock(target.with_name(f"{target.name}.lock"))
        try:
            lock.acquire(timeout=0)
        except Timeout:
            progress.notify(f"Waiting for another process that is preparing {source.name}.")
            lock.acquire()
        try:
            if not target.is_dir():
                _build(source, target)
        finally:
            lock.release()
    return target


def fingerprint(path: Path) -> str:
    """A digest of the model's content. It is computed again only when a file's size or time changes."""
    files = sorted(file for file in path.iterdir() if file.is_file()) if path.is_dir() else [path]
    stamp = repr([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])
    memo = model_folder() / "fingerprints" / hashlib.sha256(stamp.encode()).hexdigest()
    if not memo.is_file():
        digest = hashlib.sha256()
        for file in files:
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
        memo.parent.mkdir(exist_ok=True)
        write_atomically(memo, digest.hexdigest())
    return memo.read_text(encoding="utf-8")


def _build(model: HubModel, target: Path) -> None:
    checkpoint = _download(model)
    for abandoned in target.parent.glob(f"{target.name}.partial-*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    # The folder gets its real name only when whole, so an interruption never leaves half a model in use.
    draft = target.with_name(f"{target.name}.partial-{uuid.uuid4().hex}")
    draft.mkdir()
    converter = Child(f"{__package__}.converter", str(checkpoint), str(draft))
    try:
        with progress.bar(f"Converting {model.name}", 100, "percent") as bar:
            while (share := converter.receive()) is not None:
                bar.advance(100 * share)
        draft.rename(target)
    except ChildLost as loss:
        raise ModelError(
            f"Could not convert {model.name} in {target.parent}: {loss}. It needs about {1.2 * model.download_gb:.1f} "
            f"GB there and {1.7 * model.download_gb:.0f} GB of memory. Free some, or set REFLECTUNE_CACHE to another "
            "folder, and run the same command again."
        ) from None
    finally:
        converter.kill()
        shutil.rmtree(draft, ignore_errors=True)


def _download(model: HubModel) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        with ExitStack() as bars:
            weights = hf_hub_download(model.repository, _WEIGHTS_FILE, tqdm_class=_download_bar(model, bars))
        checkpoint = Path(weights).parent
        for name in _SMALL_FILES:
            hf_hub_download(model.repository, name, tqdm_class=_download_bar(model, None))
    except Exception as error:  # The hub client raises its own, its HTTP library's and the system's errors.
        reason = str(error).strip().partition("\n")[0]
        raise ModelError(
            f"Could not download {model.repository} ({model.download_gb} GB) from the Hugging Face hub: {reason} "
            "Check the connection and the free space, then run the same command again; or give a model that you "
            "already have with --lm local/PATH."
        ) from error
    return checkpoint


def _download_bar(model: HubModel, bars: ExitStack | None) -> Any:
    """A tqdm class that draws nothing itself, and reports to a bar of ours if there are `bars` to open one in."""
    from huggingface_hub.utils.tqdm import tqdm

    class DownloadBar(tqdm):
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            super().__init__(*args, **{**kwargs, "disable": True})  # type: ignore[no-untyped-call]
            megabytes = ((kwargs.get("total") or model.download_gb * 1e9) - kwargs.get("initial", 0)) / 1e6
            self._bar = bars and bars.enter_context(progress.bar(f"Downloading {model.name}", megabytes, "MB"))

        def update(self, n: float | None = 1) -> None:
            if self._bar:
                self._bar.advance((n or 0) / 1e6)

    return DownloadBar
