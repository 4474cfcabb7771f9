"""Continuous batching: requests join and leave the pipeline between its steps."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import openvino as ov
import openvino_genai as genai
from numpy.typing import NDArray

Tokens = NDArray[np.int64]

# The pipeline reuses a prompt in blocks of 32 tokens, so a shorter shared stretch is not worth waiting for.
_WORTH_WAITING_TOKENS = 64
_REMEMBERED_PROMPTS = 64


@dataclass(eq=False)
class Job:
    id: int
    prompt: Tokens
    config: Any
    tokens: list[int] = field(default_factory=list)
    cut_off: bool = False
    dropped: bool = False
    handle: Any = None


class Batcher:
    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline
        self._waiting: list[Job] = []
        self._running: list[Job] = []
        self._read_prompts: deque[Tokens] = deque(maxlen=_REMEMBERED_PROMPTS)

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._running)

    def add(self, job: Job) -> None:
        self._waiting.append(job)

    def step(self) -> list[Job]:
        """Advance every job, and return those that ended."""
        self._admit()
        self._pipeline.step()
        ended = [job for job in self._running if self._collect(job)]
        self._running = [job for job in self._running if job not in ended]
        return ended

    def _admit(self) -> None:
        """Start each waiting job, unless a running one is still reading a prefix that it could then reuse.

        The pipeline reuses only what it has finished reading. Sixteen prompts that arrive together with the same
        exemplars would otherwise each pay for them.
        """
        for job in list(self._waiting):
            being_read = _longest_shared(job.prompt, (other.prompt for other in self._running if not other.tokens))
            if being_read - _longest_shared(job.prompt, self._read_prompts) < _WORTH_WAITING_TOKENS:
                job.handle = self._pipeline.add_request(job.id, ov.Tensor(job.prompt[None, :]), job.config)
                self._waiting.remove(job)
                self._running.append(job)

    def _collect(self, job: Job) -> bool:
        """Take the job's new tokens, and say whether it has ended."""
        had_started = bool(job.tokens)
        while job.handle.can_read():
            for output in job.handle.read().values():
                job.tokens += output.generated_ids
                job.cut_off = output.finish_reason == genai.GenerationFinishReason.LENGTH
        if job.tokens and not had_started:
            self._read_prompts.append(job.prompt)
        status = job.handle.get_status()
        job.dropped = status == genai.GenerationStatus.IGNORED
        return bool(status != genai.GenerationStatus.RUNNING)


def _longest_shared(prompt: Tokens, others: Iterable[Tokens]) -> int:
    """The length of the longest prefix that `prompt` shares with any of `others`."""
    longest = 0
    for other in others:
        length = min(len(prompt), len(other))
        differences = np.flatnonzero(prompt[:length] != other[:length])
        longest = max(longest, int(differences[0]) if differences.size else length)
    return longest
