"""A model's name and settings as plain data, safe to write to a file and to read from a stranger's."""

from typing import Any

import dspy
from pydantic import BaseModel, ConfigDict, JsonValue, field_validator

from .endpoints import NO_KEY, endpoint_of, without_credentials
from .lm import LM

# Only options that shape the reply. Others can hold a secret, or send a call and its key elsewhere.
_KEPT_OPTIONS = (
    "frequency_penalty",
    "max_tokens",
    "model_type",
    "presence_penalty",
    "reasoning_effort",
    "stop",
    "temperature",
    "top_k",
    "top_p",
    "verbosity",
)


class ModelSpec(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    api_base: str | None = None
    options: dict[str, JsonValue] = {}

    @field_validator("options")
    @classmethod
    def _only_kept_options(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if refused := sorted(set(options) - set(_KEPT_OPTIONS)):
            raise ValueError(f"a file may not set the option {refused[0]!r}")
        return options

    @classmethod
    def of(cls, lm: dspy.BaseLM) -> "ModelSpec":
        settings = {**lm.kwargs, "model_type": None if lm.model_type == "auto" else lm.model_type}
        settings["max_tokens"] = settings.get("max_tokens") or settings.get("max_completion_tokens")
        options = {name: settings[name] for name in _KEPT_OPTIONS if settings.get(name) is not None}
        options = {name: list(value) if isinstance(value, tuple) else value for name, value in options.items()}
        return cls(
            name=lm.model, api_base=without_credentials(endpoint_of(lm.model, lm.kwargs)) or None, options=options
        )

    def is_beside(self, other: "ModelSpec") -> bool:
        """Whether both are reached through one provider, at one address."""
        return (self.name.partition("/")[0], self.api_base) == (other.name.partition("/")[0], other.api_base)

    def open(self, **overrides: Any) -> LM:
        """The model, with the user's `overrides`. An endpoint that only this spec names is sent no key."""
        settings: dict[str, Any] = {**self.options, **overrides}
        named_by_user = overrides.get("api_base") or endpoint_of(self.name, {}) == self.api_base
        if self.api_base and not named_by_user:
            settings.update(api_base=self.api_base, api_key=NO_KEY)
        return LM(self.name, **settings)
