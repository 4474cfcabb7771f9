"""Running a function over many items at once, in a way that an error or Ctrl-C stops promptly."""

import contextvars
import queue
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

# After an error, calls under way get this long to end and reach the ledger.
_GRACE_SECONDS = 10


def map_concurrently(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    concurrency: int,
    on_result: Callable[[Result], None] = lambda _: None,
) -> list[Result]:
    """Results in the order of `items`. `on_result` runs on this thread, and may raise to stop the rest.

    The threads inherit this one's DSPy settings. They are daemons: a ThreadPoolExecutor would make an interrupted
    command wait for minutes of generation.
    """
    pending = iter(enumerate(items))
    lock, stop = threading.Lock(), threading.Event()
    done: queue.SimpleQueue[tuple[int, Result] | BaseException] = queue.SimpleQueue()

    def serve() -> None:
        while not stop.is_set():
            with lock:
                job = next(pending, None)
            if job is None:
                return
            try:
                done.put((job[0], work(job[1])))
            except BaseException as error:
                stop.set()
                done.put(error)

    threads = [
        threading.Thread(target=contextvars.copy_context().run, args=(serve,), daemon=True)
        for _ in range(min(concurrency, len(items)))
    ]
    results: dict[int, Result] = {}
    try:
        for thread in threads:
            thread.start()
        while len(results) < len(items):
            try:
                outcome = done.get(timeout=0.5)  # On Windows, Ctrl-C cannot interrupt a wait with no time limit.
            except queue.Empty:
                continue
            if isinstance(outcome, BaseException):
                raise outcome
            results[outcome[0]] = outcome[1]
            on_result(outcome[1])
    except Exception:
        stop.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(deadline - time.monotonic(), 0))
        raise
    finally:
        stop.set()
    return [results[index] for index in range(len(items))]
