"""How long a model's replies are: typically, and at most."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import dspy
from dspy.clients.call_result import response_text

from ...modules.replay.answering import recording_of
from ...modules.replay.recording import Recording
from ...runtime.lm.ledger_call import first_response, latest_replies
from ...runtime.lm.thinking import thinks

# Where no max_tokens bounds a reply.
REPLY_TOKENS, REASONING_TOKENS = 1024, 8192
# Where no reply is stored. They are near hosted models' means on GSM8K, and a reasoning model's on MATH-500.
_USUAL_TOKENS, _USUAL_REASONING_TOKENS = 250, 2000
_FEWEST_STORED = 10
_CHARACTERS_IN_A_TOKEN = 4


@dataclass(frozen=True, order=True)
class ReplyLength:
    """A model's mean reply, and what that rests on.

    Attributes:
        source: "ledger", "recording" or "assumption".
        replies: How many replies were measured.
        tokens: Their mean length, thinking included.
        visible_tokens: The part of `tokens` that is not thinking, and that a later prompt may quote.
        cached_share: The share of prompt tokens that the provider billed as cached.
    """

    model: str
    source: str
    replies: int
    tokens: int
    visible_tokens: int
    cached_share: float = 0.0


class _Measured(NamedTuple):
    tokens: int
    visible_tokens: int
    prompt_tokens: int = 0
    cached_tokens: int = 0


def typical_length(lm: dspy.BaseLM, options: Mapping[str, Any]) -> ReplyLength:
    """The length of a reply to a call with `options`, going by the model's latest replies if it has enough."""
    if recording := recording_of(lm):
        return _recorded(lm.model, recording)
    cap = _cap(lm, options)
    stored = latest_replies(lm, _measured)
    if len(stored) >= _FEWEST_STORED:
        return _mean_of(lm.model, stored, cap)
    usual = _USUAL_REASONING_TOKENS if thinks(lm, options) else _USUAL_TOKENS
    tokens = min(usual, cap or usual)
    return ReplyLength(lm.model, "assumption", 0, tokens, min(tokens, _USUAL_TOKENS))


def reply_allowance(lm: dspy.BaseLM, options: Mapping[str, Any]) -> int:
    """The most tokens that a reply is taken to have."""
    if recording := recording_of(lm):
        return recording.longest
    assumed = REASONING_TOKENS if thinks(lm, options) else REPLY_TOKENS
    return _cap(lm, options) or max(assumed, 2 * typical_length(lm, options).tokens)


@functools.lru_cache(maxsize=16)
def _recorded(model: str, recording: Recording) -> ReplyLength:
    lengths = [sample.tokens for samples in recording.samples.values() for sample in samples]
    return ReplyLength(model, "recording", len(lengths), max(round(fmean(lengths)), 1), visible_tokens=0)


def _cap(lm: dspy.BaseLM, options: Mapping[str, Any]) -> int:
    settings = {**lm.kwargs, **options}
    return int(settings.get("max_tokens") or settings.get("max_completion_tokens") or 0)


def _measured(stored: dict[str, Any]) -> _Measured:
    response = first_response(stored)
    usage, visible = response.usage, len(response_text(response) or "") // _CHARACTERS_IN_A_TOKEN
    return _Measured(usage.output_tokens or visible, visible, usage.input_tokens or 0, usage.cache_read_tokens or 0)


def _mean_of(model: str, stored: Sequence[_Measured], cap: int) -> ReplyLength:
    tokens = max(round(fmean(min(each.tokens, cap or each.tokens) for each in stored)), 1)
    visible = min(round(fmean(each.visible_tokens for each in stored)), tokens)
    cached = sum(each.cached_tokens for each in stored) / max(sum(each.prompt_tokens for each in stored), 1)
    return ReplyLength(model, "ledger", len(stored), tokens, visible, min(cached, 1.0))
