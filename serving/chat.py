"""Reading a chat request: the question in it, and what becomes of each parameter."""

import json
from dataclasses import dataclass
from typing import Any

from ..runtime.text import has_surrogate
from .refusals import Refusal

_READ = {"model", "messages", "stream", "stream_options", "stop"}
# A program makes many calls, each as it was compiled to. Clients send these by habit, so the reply only names them.
_IGNORED = {
    *("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty", "reasoning_effort"),
    *("max_tokens", "max_completion_tokens", "verbosity", "prediction", "parallel_tool_calls", "service_tier"),
    *("user", "safety_identifier", "metadata", "store"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
}
# A client that sends one of these relies on it. Each has the values that ask for nothing, and the reason.
_REFUSED: dict[str, tuple[list[Any], str]] = {
    "n": ([1], "A program gives one answer to a question"),
    "tools": ([[]], "A program calls no tools"),
    "functions": ([[]], "A program calls no functions"),
    "tool_choice": (["none", "auto"], "A program calls no tools"),
    "function_call": (["none", "auto"], "A program calls no functions"),
    "response_format": ([{"type": "text"}], "The reply is text, and its bare answer is in reflectune.answer"),
    "logprobs": ([False], "The reply is chosen among several calls, and has no token probabilities"),
    "top_logprobs": ([0], "The reply is chosen among several calls, and has no token probabilities"),
    "logit_bias": ([{}], "A program's calls cannot be biased"),
    "modalities": ([["text"]], "The reply is text"),
    "audio": ([], "The reply is text"),
    "web_search_options": ([], "A program does not search the web"),
    "moderation": ([], "This server moderates nothing"),
}
_INSTRUCTING = ("system", "developer")
_MOST_STOPS = 4


@dataclass(frozen=True)
class ChatRequest:
    model: str
    question: str
    stream: bool
    include_usage: bool
    stop: tuple[str, ...]
    ignored: tuple[str, ...]


def read_request(content: bytes) -> ChatRequest:
    try:
        body = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Refusal(400, "invalid_json", f"The body is not valid JSON: {error}.") from None
    if not isinstance(body, dict):
        raise Refusal(400, "invalid_json", "The body must be a JSON object, with model and messages.")
    body = {name: value for name, value in body.items() if value is not None}
    for name, value in body.items():
        if name in _REFUSED and value not in _REFUSED[name][0]:
            raise Refusal(400, "unsupported_parameter", f"{_REFUSED[name][1]}. Leave out {name}.", name)
        if name not in _READ and name not in _IGNORED and name not in _REFUSED:
            raise Refusal(400, "unknown_parameter", f"Unknown parameter {name[:80]!r}. Leave it out.", name[:80])
    if not isinstance(body.get("model"), str):
        raise _invalid("model", "must be the model's name, which /v1/models gives")
    stream, options = _flag(body.get("stream"), "stream"), body.get("stream_options", {})
    if not isinstance(options, dict):
        raise _invalid("stream_options", "must be an object")
    include_usage = _flag(options.get("include_usage"), "stream_options.include_usage")
    ignored = tuple(sorted(body.keys() & _IGNORED))
    return ChatRequest(body["model"], _question(body.get("messages")), stream, include_usage, _stops(body), ignored)


def _question(messages: Any) -> str:
    """A lone user's message is the question, word for word. Anything before it goes in front, so none is lost."""
    if not isinstance(messages, list) or not messages:
        raise _invalid("messages", "must be a list that ends with the user's question")
    *earlier, (role, last) = (_turn(message, f"messages[{index}]") for index, message in enumerate(messages))
    if role != "user" or not last.strip():
        raise _invalid("messages", "must end with the user's question, and that must not be empty")
    parts = [text for role, text in earlier if role in _INSTRUCTING and text.strip()]
    if talk := [f"{role.capitalize()}: {text}" for role, text in earlier if role not in _INSTRUCTING and text.strip()]:
        parts += ["\n".join(["The conversation so far:", *talk]), f"The question to answer now:\n{last}"]
    else:
        parts.append(last)
    return "\n\n".join(parts)


def _turn(message: Any, place: str) -> tuple[str, str]:
    if not isinstance(message, dict) or message.get("role") not in (*_INSTRUCTING, "user", "assistant"):
        raise _invalid(place, "must be an object whose role is system, developer, user or assistant")
    if message.get("tool_calls") or message.get("function_call"):
        raise _invalid(place, "holds a call to a tool, and a program has none")
    content = message.get("content")
    if isinstance(content, list) and all(map(_is_text_part, content)):
        content = "\n".join(part["text"] for part in content)
    if not isinstance(content, str):
        raise _invalid(f"{place}.content", "must be text, or a list of text parts: a program reads no images or files")
    if has_surrogate(content):
        raise _invalid(f"{place}.content", "is not valid Unicode")
    return message["role"], content


def _is_text_part(part: Any) -> bool:
    return isinstance(part, dict) and part.get("type") == "text" and isinstance(part.get("text"), str)


def _stops(body: dict[str, Any]) -> tuple[str, ...]:
    given = body.get("stop", [])
    stops = given if isinstance(given, list) else [given]
    if len(stops) > _MOST_STOPS or not all(isinstance(each, str) for each in stops):
        raise _invalid("stop", f"must be text, or a list of at most {_MOST_STOPS} texts")
    return tuple(filter(None, stops))


def _flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | None):
        raise _invalid(name, "must be true or false")
    return bool(value)


def _invalid(param: str, fault: str) -> Refusal:
    return Refusal(400, "invalid_value", f"{param} {fault}.", param)
