"""`LM`: a `dspy.LM` whose every call goes through the ledger."""

import asyncio
import hashlib
import importlib.util
import json
import os
import time
from dataclasses import replace
from typing import Any

import dspy
from dspy import lm15
from dspy._vendor.lm15.serde import request_to_dict, response_from_dict, response_to_dict
from dspy.clients.backend_selection import select_backend
from dspy.clients.call_result import CallResult, combine
from dspy.clients.execution import PreparedCall, execute, finalize, prepare
from dspy.clients.requests import build_request, generation_options, passthrough_keys
from dspy.utils.callback import with_callbacks

from .endpoints import NO_KEY, endpoint_of, provider_variable, require_url, without_credentials
from .environment import state_folder
from .errors import InputError, ReflectuneError, require_count, unknown_name
from .ledger import Call, open_ledger
from .local.catalog import DEFAULT_MODEL, PREFIX, HubModel, is_local, locate
from .local.engine import DEFAULT_MAX_TOKENS, OPTIONS, LocalEngine


class LM(dspy.LM):
    """A `dspy.LM` that pays for each call once, and keeps the reply in the ledger under `REFLECTUNE_HOME`.

    Args:
        model: Any DSPy model string, or `local/…` for the embedded engine. With `api_base`, `openai/NAME` reaches
            any chat-completions server, with or without a key.
        seed: Part of every call's identity, so another seed draws other samples. It also seeds the embedded engine;
            it is not sent to providers.
        fresh: Ignore the replies stored before this object was made, and replace them.
        **options: As for `dspy.LM`. `cache=False`, here or on one call, bypasses the ledger.
    """

    def __init__(self, model: str = DEFAULT_MODEL, *, seed: int = 0, fresh: bool = False, **options: Any) -> None:
        require_count("The seed", seed)
        if is_local(model):
            source = locate(model)
            model = PREFIX + (source.name if isinstance(source, HubModel) else str(source))
            options = {"max_tokens": DEFAULT_MAX_TOKENS, **options, "engine": LocalEngine(source)}
            if options.get("api_base"):
                raise InputError(f"{model} runs in this process, so it takes no API base. Try --lm openai/NAME.")
        elif url := endpoint_of(model, options):
            require_url(url)
            if model.startswith("openai/"):
                options.setdefault("model_type", "chat")  # DSPy's default is a route that few other servers have.
                if not options.get("api_key") and not os.getenv(provider_variable(model, "API_KEY")):
                    options["api_key"] = NO_KEY
        try:
            super().__init__(model, **options)
            self._check_options()
        except InputError:
            raise
        except (ValueError, TypeError, dspy.LMError, lm15.LM15Error) as error:
            raise InputError(f"Cannot set up the model {model!r}: {error}. Check its name and options.") from error
        self.ledger_seed = seed
        self._stored_after = time.time() if fresh else 0.0

    @with_callbacks
    def __call__(self, prompt: Any = None, *, cache: bool | None = None, rollout_id: Any = None, **options: Any) -> Any:
        call = prepare(self, prompt, options, cache=cache, rollout_id=rollout_id)
        return finalize(self, call, self._through_ledger(call))

    async def acall(self, prompt: Any = None, **options: Any) -> Any:
        return await asyncio.to_thread(self, prompt, **options)

    def dump_state(self) -> dict[str, Any]:
        plain = self.copy(engine="auto") if isinstance(self.engine, LocalEngine) else self
        return {**dspy.LM.dump_state(plain), "seed": self.ledger_seed}

    def _through_ledger(self, call: PreparedCall) -> CallResult:
        if not call.cache:
            return self._pay(call, seed_from=os.urandom(4).hex())
        identity = self._identify(call)
        paid: list[CallResult] = []

        def pay() -> dict[str, Any]:
            paid.append(self._pay(call, seed_from=identity.key))
            return {"responses": [response_to_dict(each) for each in paid[0].responses], "usd": paid[0].cost}

        reply = open_ledger(state_folder() / "ledger.db").reply(identity, pay, self._stored_after)
        return paid[0] if paid else self._replay(reply)

    def _pay(self, call: PreparedCall, seed_from: str) -> CallResult:
        request = call.request
        if isinstance(self.engine, LocalEngine) and request.config.seed is None:
            request = replace(request, config=replace(request.config, seed=int(seed_from[:7], 16)))
        try:
            result = execute(self, replace(call, request=request, cache=False))
        except dspy.LMUnexpectedError as error:
            if isinstance(error.__cause__, ReflectuneError):  # DSPy wraps whatever an engine raises.
                raise error.__cause__ from None
            raise
        if any(map(_ended_in_error, result.responses)):
            raise dspy.LMServerError("The server ended its reply with an error.", model=self.model)
        return result

    def _replay(self, reply: dict[str, Any]) -> CallResult:
        responses = [response_from_dict(each) for each in reply["responses"]]
        results = [
            CallResult.native(each, model_type=self.model_type, logprobs=each.logprobs is not None)
            for each in responses
        ]
        result = results[0] if len(results) == 1 else combine(results, model_type=self.model_type)
        return replace(result, cache_hit=True, usage={})

    def _identify(self, call: PreparedCall) -> Call:
        """Stored ledgers depend on this key: a change here makes users pay again."""
        request = request_to_dict(call.request)
        del request["model"]
        settings = {**self.kwargs, **call.options}
        if isinstance(self.engine, LocalEngine):
            endpoint, model = "local", self.engine.weights()
        else:
            endpoint, model = endpoint_of(self.model, settings), self.model
        identity = {
            "endpoint": [endpoint, self.model_type, settings.get("api_version")],
            "model": model,
            "request": request,
            "seed": self.ledger_seed,
            "sample": [call.rollout_id, call.n],
        }
        key = hashlib.sha256(json.dumps(identity, sort_keys=True, default=repr).encode()).hexdigest()
        return Call(key, without_credentials(endpoint), self.model)

    def _check_options(self) -> None:
        """DSPy finds a misspelt option or provider only at the first call, and then blames a missing package."""
        request = build_request(self, "?")
        if isinstance(self.engine, LocalEngine):
            for name in generation_options(self):
                if name not in OPTIONS:
                    raise unknown_name("option of the embedded engine", name, OPTIONS)
        elif isinstance(self.engine, str) and importlib.util.find_spec("litellm") is None:
            if select_backend(self, request=request).native:
                return
            options = sorted(passthrough_keys(request))
            subject = f"the option {options[0]!r}" if options else f"the model {self.model!r} with these settings"
            raise InputError(
                f"DSPy has no built-in support for {subject}. Check the spelling: a model is PROVIDER/NAME, such as "
                f"openai/gpt-4.1-mini or {DEFAULT_MODEL}. If it is right, install Reflectune's litellm extra."
            )


def _ended_in_error(response: lm15.Response) -> bool:
    """Gateways can report an upstream failure inside a 200 reply, and DSPy reads that finish reason as "stop"."""
    choices = (response.provider_data or {}).get("choices") or ()
    return "error" in (response.finish_reason, *(choice.get("finish_reason") for choice in choices))
