"""The script that runs inside bubblewrap: a line of JSON with code comes in, and one with its result goes out.

It imports nothing of Reflectune, which is not visible there. It shares its process with the model's code, so no guard
rests on it once that code has started: the kernel keeps the limits set here, and the parent keeps the rest.
"""

import io
import json
import os
import random
import sys
import time
import types
from typing import Any, NoReturn

# 2025-01-01, in UTC.
FROZEN_TIME = 1_735_689_600.0
LONGEST_ERROR = 1000

_FILE = "<program>"
_OPEN_FILES = 64


def main(megabytes: int, characters: int) -> None:
    requests, replies = os.fdopen(os.dup(0)), os.dup(1)
    _limit_resources(megabytes)
    _make_repeatable()
    os.environ.clear()
    os.putenv("OPENBLAS_NUM_THREADS", "1")  # Threads are forbidden, and numpy's BLAS aborts if it cannot start one.
    os.closerange(0, 3)

    def send(**reply: Any) -> None:
        os.write(replies, json.dumps(reply).encode() + b"\n")

    def stop(cause: str) -> NoReturn:
        send(stopped=cause)
        os._exit(0)

    class Capped(io.StringIO):
        def write(self, text: str) -> int:
            if self.tell() + len(text) > characters:
                stop("output")
            return super().write(text)

    program = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(program).update(exit=sys.exit, quit=sys.exit)
    send()
    for request in requests:
        sys.stdin, sys.stdout, sys.stderr = io.StringIO(), (output := Capped()), io.StringIO()
        try:
            error, line = _execute(json.loads(request), vars(program))
        except MemoryError:
            vars(program).clear()
            stop("memory")
        send(output="" if output.closed else output.getvalue(), error=error[:LONGEST_ERROR], line=line)


def _execute(code: str, variables: dict[str, Any]) -> tuple[str, int | None]:
    """The error that the code raised, if any, and its line."""
    try:
        exec(compile(code, _FILE, "exec"), variables)
    except MemoryError:
        raise
    except BaseException as error:
        if isinstance(error, SystemExit) and not error.code:
            return "", None
        if isinstance(error, SyntaxError) and error.filename == _FILE:
            return f"{type(error).__name__}: {error.msg}", error.lineno
        line, frame = None, error.__traceback__
        while frame:
            line = frame.tb_lineno if frame.tb_frame.f_code.co_filename == _FILE else line
            frame = frame.tb_next
        return f"{type(error).__name__}: {error}".removesuffix(": "), line
    return "", None


def _limit_resources(megabytes: int) -> None:
    import resource

    limits = {resource.RLIMIT_AS: megabytes * 2**20, resource.RLIMIT_NOFILE: _OPEN_FILES, resource.RLIMIT_CORE: 0}
    for kind, most in limits.items():
        resource.setrlimit(kind, (most, most))


def _make_repeatable() -> None:
    random.seed(0)
    vars(random)["_urandom"] = random.Random(0).randbytes  # numpy seeds its generators from this.
    for clock in ("time", "monotonic", "perf_counter", "process_time"):
        setattr(time, clock, lambda: FROZEN_TIME)
        setattr(time, f"{clock}_ns", lambda: int(FROZEN_TIME) * 10**9)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
