"""A pool of worker processes that are killed at a time limit."""

import os
import queue
import threading
from contextlib import suppress
from typing import Any

from .errors import ReflectuneError
from .subprocesses import Child, ChildLost

_START_SECONDS = 120


class WorkerPool:
    """Runs `module`, which sends one message when it is ready and then one reply to each request."""

    def __init__(self, module: str, size: int) -> None:
        self._module, self._size = module, size
        self._forget_workers()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._forget_workers)

    def ask(self, request: Any, seconds: float) -> Any:
        """The reply, or `ChildLost`. Waiting for a worker, or for one to start, does not count against `seconds`."""
        with self._slots:
            worker = self._take()
            try:
                worker.send(request)
                reply = worker.receive(seconds)
            except BaseException:
                worker.kill()
                raise
            self._idle.put(worker)
            return reply

    def _take(self) -> Child:
        with suppress(queue.Empty):
            while not (worker := self._idle.get_nowait()).alive:
                worker.kill()
            return worker
        worker = Child(self._module)
        try:
            worker.receive(_START_SECONDS)
        except ChildLost as loss:
            raise ReflectuneError(f"A worker process did not start: {loss}. Reinstall Reflectune.") from None
        return worker

    def _forget_workers(self) -> None:
        self._slots = threading.Semaphore(self._size)
        self._idle: queue.LifoQueue[Child] = queue.LifoQueue()
