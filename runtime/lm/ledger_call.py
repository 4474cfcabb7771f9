"""One call to a model: answered from the ledger if it can be, and otherwise paid for and stored."""

import hashlib
import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import dspy
from dspy import lm15
from dspy.clients.call_result import CallResult, combine
from dspy.clients.execution import PreparedCall

from ..budget.limits import account_opened_at
from ..budget.usage import usage_of_one, with_usage_notes
from ..dspy_internals import altered, response_from_dict, response_to_dict
from ..ledger.database import has_database
from ..ledger.reuse import Reuse, note_reuse
from ..ledger.store import CallIdentity, current_ledger
from ..local.engine import LocalEngine
from . import truncation
from .endpoints import endpoint_of, provider_of, refuse_login, without_credentials
from .keys import key_options, require_login_stays_private
from .metering import Meter, cost_of
from .replies import with_hidden_tokens
from .sending import Sender
from .served_model import Served
from .servers import server_of
from .text_requests import as_json, canonical
from .thinking import temperature_is_default

# Marks a stored reply that was drawn at the model's own temperature, and not at the one in its call's identity.
_OWN_TEMPERATURE = "own_temperature"
_LOCAL = "local"  # The embedded engine's endpoint.

Measure = TypeVar("Measure")


class LedgerCall:
    """One call to a `reflectune.LM`.

    It cannot be a DSPy engine, because an engine is not told a call's address, its `rollout_id` or its `cache`.
    """

    def __init__(self, lm: dspy.LM, call: PreparedCall, meter: Meter, reuse: Reuse) -> None:
        self._lm, self._call, self._meter, self._reuse = lm, call, meter, reuse
        self._url = endpoint_of(lm.model, {**lm.kwargs, **call.options})
        self._server = server_of(lm, self._url)
        self._served = lm.served(**call.options) if call.cache else Served()
        self._is_http = isinstance(lm.engine, str)
        self._is_ollama = self._served.is_ollama or provider_of(lm.model).startswith("ollama")

    def result(self) -> CallResult:
        call = self._call
        identity = self._identity() if call.cache else None
        if isinstance(self._lm.engine, LocalEngine) and call.request.config.seed is None:
            seed = int((identity.key if identity else os.urandom(4).hex())[:7], 16)
            call = replace(call, request=replace(call.request, config=replace(call.request.config, seed=seed)))
        pay = partial(self._pay, call) if call.n == 1 else partial(self._pay_for_samples, call, identity)
        return self._once(identity, pay)

    def _identity(self) -> CallIdentity:
        """Stored ledgers depend on this key: a change here makes users pay again."""
        lm, call = self._lm, self._call
        endpoint, model = self._url, lm.model
        if isinstance(lm.engine, LocalEngine):
            endpoint, model = _LOCAL, lm.engine.weights()
        place = [endpoint, lm.model_type, call.options.get("api_version", lm.kwargs.get("api_version"))]
        if self._served.number:
            place.append(self._served.number)
        identity = (
            f'{{"endpoint": {canonical(place)}, "model": {canonical(model)}, "request": {as_json(call.request)}, '
            f'"sample": {canonical([call.rollout_id, call.n])}, "seed": {canonical(lm.ledger_seed)}}}'
        )
        return CallIdentity(_digest(identity), without_credentials(endpoint), lm.model)

    def _once(self, identity: CallIdentity | None, pay: Callable[[], CallResult], since: float = 0.0) -> CallResult:
        """The result that was stored for `identity` after `since`. If none will do, the one that `pay` gives."""
        if identity is None:
            return pay()
        ledger, paid = current_ledger(), list[CallResult]()
        if self._lm.fresh_since and not since:
            since = account_opened_at() or self._lm.fresh_since + ledger.database.clock_ahead

        def pay_and_serialize() -> dict[str, Any]:
            marks = {_OWN_TEMPERATURE: True} if self._uses_own_temperature() else {}
            paid.append(pay())
            return _serialized(paid[0]) | marks

        stored, stored_at = ledger.reply(identity, pay_and_serialize, since)
        if paid:
            return paid[0]
        if stored.get(_OWN_TEMPERATURE) and not temperature_is_default():
            return self._once(_derived(identity, "at its temperature"), pay, since)
        result = self._replayed(stored)
        prompt = truncation.text_of(self._call.request)
        if self._is_http and truncation.was_cut(result.responses[0].usage, prompt, is_ollama=self._is_ollama):
            return self._once(identity, pay, stored_at + 0.001)  # The server's context may be longer by now.
        note_reuse(identity.key, stored_at - ledger.database.clock_ahead, self._reuse)
        return result

    def _pay_for_samples(self, call: PreparedCall, identity: CallIdentity | None) -> CallResult:
        """Each sample is stored as it comes, so that a limit or a fault at the next one does not lose it."""
        results = [
            self._once(identity and _derived(identity, index), partial(self._pay, each))
            for index, each in enumerate(call.candidates())
        ]
        return combine(results, model_type=self._lm.model_type)

    def _pay(self, call: PreparedCall) -> CallResult:
        """Ask the model for one reply."""
        lm, request = self._lm, call.request
        refuse_login(self._url)
        require_login_stays_private(lm.model, self._url)
        if self._uses_own_temperature():
            request = altered(request, config=altered(request.config, temperature=None))
        sent = replace(call, request=request, cache=False, n=1, options=call.options | key_options(lm, call.options))
        can_stream = self._is_http or hasattr(lm.engine, "stream")
        with nullcontext() if can_stream else dspy.context(send_stream=None):
            response = Sender(lm, sent, self._server, self._meter).send()
        # A try after a restart may have reached another model.
        if call.cache and lm.served(**call.options).number != self._served.number:
            raise dspy.LMServerError("The server changed its model during the call.", model=lm.model)
        if self._is_http:
            prompt = truncation.text_of(request)
            truncation.require_whole_prompt(response.usage, prompt, lm.model, is_ollama=self._is_ollama)
        result = CallResult.native(response, model_type=lm.model_type, logprobs=request.config.logprobs is not None)
        result.cost = usage_of_one(response).usd
        return result

    def _uses_own_temperature(self) -> bool:
        """Whether the request's temperature is a default of ours, which this model is better off without."""
        return self._is_http and temperature_is_default() and self._server.will_think(self._lm, self._call.request)

    def _replayed(self, stored: dict[str, Any]) -> CallResult:
        """A stored result, at today's prices. DSPy's history shows no usage for it."""
        lm, request, results = self._lm, self._call.request, []
        for each, seconds in zip(stored["responses"], stored["seconds"], strict=True):
            response: lm15.Response = with_hidden_tokens(response_from_dict(each), request)
            response = with_usage_notes(response, cost_of(lm, response.usage, request.config), seconds)
            has_logprobs = response.logprobs is not None
            results.append(CallResult.native(response, model_type=lm.model_type, logprobs=has_logprobs))
        result = results[0] if len(results) == 1 else combine(results, model_type=lm.model_type)
        return replace(result, usage={})


def latest_replies(lm: dspy.BaseLM, read: Callable[[Any], Measure]) -> list[Measure]:
    """What `read` makes of the latest stored replies of this model at its address. No server is asked."""
    if not has_database():
        return []
    endpoint = _LOCAL if isinstance(getattr(lm, "engine", None), LocalEngine) else endpoint_of(lm.model, lm.kwargs)
    return current_ledger().latest(without_credentials(endpoint), lm.model, read)


def first_response(stored: dict[str, Any]) -> lm15.Response:
    """A reply as the ledger holds it, read back."""
    return response_from_dict(stored["responses"][0])


def _serialized(result: CallResult) -> dict[str, Any]:
    seconds = [usage_of_one(each).seconds for each in result.responses]
    return {"responses": [response_to_dict(each) for each in result.responses], "usd": result.cost, "seconds": seconds}


def _derived(identity: CallIdentity, label: object) -> CallIdentity:
    return replace(identity, key=_digest(f"{identity.key}/{label}"))


def _digest(text: str) -> str:
    """In pieces: hashlib gives up the interpreter for a long input, and getting it back costs more than the hash."""
    content, digest = text.encode(), hashlib.sha256()
    for start in range(0, len(content), 2047):
        digest.update(content[start : start + 2047])
    return digest.hexdigest()
