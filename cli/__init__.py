"""The `reflectune` command: arguments in, tables out. Commands import their heavy parts only when they run."""

import logging
import os
import sys

from ..runtime.errors import InputError, ReflectuneError

__all__ = ["main"]


def main() -> None:
    from .app import app
    from .output import complain

    # DSPy warns of each cut-off reply, which the results count instead.
    logging.getLogger("dspy.clients.lm").setLevel(logging.ERROR)
    try:
        app()
    except Exception as error:
        if os.getenv("REFLECTUNE_DEBUG"):
            raise
        complain(str(error) if isinstance(error, ReflectuneError) else _unforeseen(error))
        sys.exit(2 if isinstance(error, InputError) else 1)


def _unforeseen(error: Exception) -> str:
    from ..runtime.endpoints import redact

    return (
        f"{type(error).__name__}: {redact(str(error), None)}\nPaid calls are in the ledger, so running the command "
        "again repeats none. Set REFLECTUNE_DEBUG=1 to see the traceback."
    )
