"""The child process that converts a checkpoint, so that the gigabytes it needs are given back when it ends.

It sends its parent the share of the work done in each step, and then null.
"""

import shutil
import sys
from pathlib import Path

from ..subprocesses import channel_to_parent
from .to_gguf import write_gguf
from .to_openvino import export_openvino


def convert(checkpoint: Path, folder: Path) -> None:
    send = channel_to_parent()
    write_gguf(checkpoint, folder / "model.gguf", on_progress=lambda share: send(share / 2))
    export_openvino(folder / "model.gguf", on_progress=lambda share: send(share / 2))
    shutil.copyfile(checkpoint / "config.json", folder / "config.json")
    send(None)


if __name__ == "__main__":
    convert(Path(sys.argv[1]), Path(sys.argv[2]))
