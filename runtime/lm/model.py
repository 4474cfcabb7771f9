"""`LM`: a `dspy.LM` whose every call goes through the ledger."""

import copy
import importlib.util
import time
from collections.abc import Sequence
from functools import partial
from typing import Any

import dspy
from dspy import lm15
from dspy.clients.backend_selection import select_backend
from dspy.clients.call_result import CallResult
from dspy.clients.execution import finalize
from dspy.clients.requests import build_request, generation_options, passthrough_keys
from dspy.utils.callback import with_callbacks

from ..budget.limits import require_metered
from ..budget.prices import FREE, Price, Rates, checked_price, flat_rates, listing_of
from ..budget.usage import announced, with_usage_notes
from ..dspy_internals import is_openai_reasoning_model
from ..errors import InputError, require_count, unknown_name
from ..ledger.reuse import Reuse
from ..local.catalog import DEFAULT_MODEL, PREFIX, HubModel, is_local, locate
from ..local.engine import DEFAULT_MAX_TOKENS, OPTIONS, LocalEngine
from ..replay import ReplayEngine, is_replay
from ..streaming import in_thread
from .endpoints import endpoint_of, provider_of, refuse_login, require_url, third_party_address, with_one_address
from .keys import KEY_OPTIONS, key_for_metadata, read_key
from .ledger_call import LedgerCall
from .metering import Meter
from .routes import require_provider
from .served_model import Served, ServedModels
from .text_requests import prepared


class LM(dspy.LM):
    """A `dspy.LM` that pays for each call once, and keeps the reply in the ledger under `REFLECTUNE_HOME`.

    Args:
        model: Any DSPy model string, or `local/…` for the embedded engine. With `api_base`, `openai/NAME` reaches
            any chat-completions server, with or without a key. `replay/FILE` answers from recorded samples.
        seed: Part of every call's identity, so another seed draws other samples. It also seeds the embedded engine;
            it is not sent to providers.
        fresh: Ignore the replies stored before this object was made, and replace them. Under a named `Budget`,
            those stored before its account was opened.
        price: Dollars per million tokens of input, of output and, optionally, of cached input.
        api_key_env: The name of the environment variable that holds this server's key. The provider's own variable,
            such as OPENAI_API_KEY, is read only for the provider's address or the one in OPENAI_BASE_URL.
        **options: As for `dspy.LM`. `cache=False`, here or on one call, bypasses the ledger.
    """

    def __init__(
        self,
        model: str = DEFAULT_MODEL,
        *,
        seed: int = 0,
        fresh: bool = False,
        price: Sequence[float] | None = None,
        api_key_env: str | None = None,
        **options: Any,
    ) -> None:
        require_count("The seed", seed)
        options = with_one_address(options)
        self._given_price = None if price is None else checked_price(price)
        if api_key_env is not None:
            if options.get("api_key"):
                raise InputError("api_key and api_key_env both give the key. Leave one of the two out.")
            read_key(api_key_env)
        if is_local(model):
            source = locate(model)
            model = PREFIX + (source.name if isinstance(source, HubModel) else str(source))
            options = {"max_tokens": DEFAULT_MAX_TOKENS, **options, "engine": LocalEngine(source)}
            if options.get("api_base"):
                raise InputError(f"{model} runs in this process, so it takes no API base. Try --lm openai/NAME.")
        elif is_replay(model):
            if options.get("api_base"):
                raise InputError(f"{model} answers from a file, so it takes no API base. Leave that out.")
            options = {name: value for name, value in options.items() if name not in KEY_OPTIONS}
            options["engine"] = ReplayEngine.of(model)
        elif url := endpoint_of(model, options):
            require_url(url)
            if model.startswith("openai/"):
                options.setdefault("model_type", "chat")  # DSPy's default is a route that few other servers have.
        _require_room_to_reason(model, options.get("max_tokens"))
        try:
            super().__init__(model, **options)
            require_provider(self)
            self._check_options()
        except InputError:
            raise
        except (ValueError, TypeError, dspy.LMError, lm15.LM15Error) as error:
            raise InputError(f"Cannot set up the model {model!r}: {error}. Check its name and options.") from error
        self.ledger_seed = seed
        self.api_key_env = api_key_env
        self.retries_given = "num_retries" in options
        self._meter = Meter()
        self._served = ServedModels()
        self._reuse = Reuse()
        self._stored_after = time.time() if fresh else 0.0

    @property
    def price(self) -> Price | None:
        """Dollars per million tokens: as given, or else from DSPy's table. None if unknown."""
        if self._given_price is not None:
            return self._given_price
        if isinstance(self.engine, LocalEngine):
            return FREE
        return listing.price() if (listing := listing_of(self)) else None

    @property
    def fresh_since(self) -> float:
        """When this model was made, if it ignores the replies stored before then. Otherwise 0."""
        return self._stored_after

    @with_callbacks
    def __call__(self, prompt: Any = None, *, cache: bool | None = None, rollout_id: Any = None, **options: Any) -> Any:
        require_metered(self)
        call = prepared(self, prompt, with_one_address(options), cache=cache, rollout_id=rollout_id)
        if isinstance(self.engine, ReplayEngine):
            result = self._replayed(call.request)
        else:
            result = LedgerCall(self, call, self._meter, self._reuse).result()
        result.cache_hit = True  # Each request went to the usage tracker as it was paid for; DSPy must not repeat that.
        return announced(finalize(self, call, result))

    def _replayed(self, request: lm15.Request) -> CallResult:
        """Like a stored reply, a recorded one has a price but is not paid for. It stays out of the ledger."""
        response = self.engine.complete(request)
        rates = self.rates(0, request.config)
        response = with_usage_notes(response, rates.cost(response.usage) if rates else None, None)
        return CallResult.native(response, model_type=self.model_type)

    async def acall(self, prompt: Any = None, **options: Any) -> Any:
        return await in_thread(partial(self.__call__, prompt, **options))

    def __getstate__(self) -> dict[str, Any]:
        """A pickle, such as a model that MLflow logs, holds no key and no earlier call."""
        secrets = set(KEY_OPTIONS) - {"api_key_env"}
        kwargs = {name: value for name, value in self.kwargs.items() if name not in secrets}
        return {**super().__getstate__(), "kwargs": kwargs, "history": []}

    def __deepcopy__(self, memo: dict[int, Any]) -> "LM":
        """A copy in this process keeps its key."""
        copied = object.__new__(type(self))
        copied.__setstate__(copy.deepcopy(super().__getstate__(), memo))
        return copied

    def copy(self, **changes: Any) -> "LM":
        changes = with_one_address(changes)
        copied: LM = super().copy(**{name: value for name, value in changes.items() if name != "price"})
        if changes.keys() & {"model", "api_base", "engine"}:
            copied._meter = Meter()
        if changes.keys() & {"model", "api_base"}:
            require_provider(copied)
        is_moved = _server_of(copied) != _server_of(self)  # A key is for the server that it was given for.
        if is_moved or changes.get("api_key_env"):
            for name in set(KEY_OPTIONS if is_moved else ["api_key"]) - changes.keys():
                copied.kwargs.pop(name, None)
            copied.api_key_env = changes.get("api_key_env")
        if "price" in changes or copied.model != self.model:
            copied._given_price = None if changes.get("price") is None else checked_price(changes["price"])
        copied.retries_given |= "num_retries" in changes
        return copied

    def dump_state(self) -> dict[str, Any]:
        plain = self.copy(engine="auto") if isinstance(self.engine, LocalEngine | ReplayEngine) else self
        state = {**dspy.LM.dump_state(plain), "seed": self.ledger_seed}
        if not self.retries_given:
            del state["num_retries"]
        return state if self._given_price is None else {**state, "price": list(self._given_price)}

    def served(self, **call_options: Any) -> Served:
        """What the server has behind this model's name now. A provider's own servers are not asked."""
        url = third_party_address(self.model, {**self.kwargs, **call_options}) if isinstance(self.engine, str) else ""
        if not url:
            return Served()
        refuse_login(url)
        return self._served.at(url, self.model).now(partial(key_for_metadata, self, call_options))

    def rates(self, prompt_tokens: int, config: lm15.Config) -> Rates | None:
        """Dollars per token for a request of this length and these settings. None if unknown."""
        if self._given_price is not None or isinstance(self.engine, LocalEngine):
            return flat_rates(self._given_price or FREE)
        return listing.rates(prompt_tokens, config) if (listing := listing_of(self)) else None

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
            own = "" if options else f"\nFor a model on a server of your own, write openai/{self.model}."
            raise InputError(
                f"DSPy has no built-in support for {subject}. Check the spelling: a model is PROVIDER/NAME, such as "
                f"openai/gpt-4.1-mini or {DEFAULT_MODEL}. If it is right, install Reflectune's litellm extra.{own}"
            )


def _require_room_to_reason(model: str, max_tokens: Any) -> None:
    """DSPy refuses this too, but gives no cause, and a remedy only for `dspy.LM`."""
    if is_openai_reasoning_model(model) and isinstance(max_tokens, int) and 0 < max_tokens < 16_000:
        raise InputError(
            f"max_tokens={max_tokens} is too low for {model}: its hidden reasoning counts against that limit, and "
            "could leave no room for the reply. Give max_tokens=16000 or more, or leave it out. To spend less, set "
            "reasoning_effort=low."
        )


def _server_of(lm: LM) -> tuple[str, str]:
    return provider_of(lm.model), endpoint_of(lm.model, lm.kwargs)
