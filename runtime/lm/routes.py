"""Which of DSPy's engines takes a request."""

import functools
import importlib.util
import threading
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import dspy
from dspy import lm15
from dspy.clients.backend_selection import resolve
from dspy.clients.engines import LM15Engine
from dspy.clients.execution import PreparedCall
from dspy.clients.requests import CLIENT_KEYS

from ..dspy_internals import choose_engine, ignore_proxy_variables, is_closed, litellm_module
from ..errors import InputError
from .endpoints import endpoint_of, environment_endpoint
from .keys import key_through_litellm
from .text_requests import texts_of

# Connections are opened only as threads need them. DSPy's 100 would make further threads queue unseen.
_MOST_CONNECTIONS = 4096
_MOST_ROUTES = 256
_choosing = threading.Lock()


class Route(NamedTuple):
    """`lm` is a plain DSPy model over the chosen engine. It tries once, and neither stores nor prices a reply."""

    lm: dspy.BaseLM
    provider: str | None
    drops_top_k: bool  # OpenAI's protocols have no such field, though most other servers read one.


class RouteCache:
    """Remembers the route of text requests. DSPy chooses anew by building the request twice, at 0.2 ms a call."""

    def __init__(self) -> None:
        self._known: dict[str, Route] = {}

    def route_of(self, lm: dspy.LM, call: PreparedCall) -> Route:
        if not isinstance(lm.engine, str):
            return _route(lm, lm.engine)
        if texts_of(call.request) is None:
            return _chosen(lm, call)
        clients = {name: value for name, value in {**lm.kwargs, **call.options}.items() if name in CLIENT_KEYS}
        address = clients.get("api_base") or environment_endpoint(lm.model)
        key = repr((lm.model, lm.model_type, lm.engine, clients, address, call.request.config))
        route = self._known.get(key)
        if route is None or is_closed(route.lm.engine):
            if len(self._known) >= _MOST_ROUTES:
                self._known.clear()
            route = self._known[key] = _chosen(lm, call)
        return route


def require_provider(lm: dspy.LM) -> None:
    """Refuse a model that has an address, but whose name does not say which protocol is spoken there."""
    if not isinstance(lm.engine, str) or not endpoint_of(lm.model, lm.kwargs) or "custom_llm_provider" in lm.kwargs:
        return
    with suppress(lm15.UnknownModelError, lm15.UnsupportedFeatureError):
        resolve(lm)
        return
    has_litellm = importlib.util.find_spec("litellm") is not None
    if has_litellm and _is_known_to_litellm(lm.model):
        return
    remedy = f"For a chat-completions server, such as vLLM or llama.cpp, write openai/{lm.model}."
    if not has_litellm and (prefix := lm.model.partition("/")[0]) not in ("", lm.model):
        remedy += f"\nIf {prefix} is a provider that LiteLLM reaches, install Reflectune's litellm extra."
    raise InputError(f"The model {lm.model!r} has an address, but its name starts with no known provider.\n{remedy}")


def _is_known_to_litellm(model: str) -> bool:
    litellm = litellm_module()
    providers = [*litellm.provider_list, *(each["provider"] for each in litellm.custom_provider_map)]
    return model.partition("/")[0] in providers if "/" in model else model in litellm.model_list


def _route(lm: dspy.LM, engine: Any, provider: str | None = None, *, drops_top_k: bool = False) -> Route:
    return Route(dspy.BaseLM(lm.model, lm.model_type, engine=engine, num_retries=0), provider, drops_top_k)


def _chosen(lm: dspy.LM, call: PreparedCall) -> Route:
    with _choosing:
        engine, provider = choose_engine(lm, call)
        if not isinstance(engine, LM15Engine):
            if not engine.client_options.get("api_key"):
                engine.client_options |= key_through_litellm(lm.model)
            return _route(lm, engine, provider)
        if engine.config.max_connections != _MOST_CONNECTIONS:
            _configure(engine, provider)
        drops_top_k = engine.resolve(lm.model).adapter not in ("AnthropicLM", "GeminiLM")
        return _route(lm, engine, provider, drops_top_k=drops_top_k)


def _configure(engine: LM15Engine, provider: str | None) -> None:
    """Set up an engine that DSPy has just made, and that has sent nothing yet."""
    url = (engine.config.base_urls or {}).get(provider, "").rstrip("/")
    engine.config = replace(engine.config, max_connections=_MOST_CONNECTIONS)
    if provider == "ollama" and url and not urlsplit(url).path:
        # DSPy documents Ollama's bare address, and then speaks the protocol that it serves under /v1.
        engine.config = replace(engine.config, base_urls={provider: f"{url}/v1"})
    engine.router = lm15.LMRouter(engine.config)
    engine.resolve = functools.cache(engine.resolve)
    if _needs_no_proxy(url):  # Or it would read the whole environment for each request, at 0.1 ms a call.
        ignore_proxy_variables(engine)


def _needs_no_proxy(url: str) -> bool:
    proxies = getproxies().keys() - {"no"}
    parts = urlsplit(url)
    if not parts.hostname:
        return not proxies
    return not proxies & {parts.scheme, "all"} or bool(proxy_bypass(parts.hostname))
