"""Which failed calls are one problem's error, which end the run, and how to tell the user."""

import re

import dspy

from .endpoints import NO_KEY, endpoint_of, provider_variable, redact, without_credentials
from .errors import ModelError

_NO_CONNECTION = re.compile(
    r"refused|resolve|name or service|nodename|getaddrinfo|unreachable|no route|certificate", re.I
)
_LONGEST_DETAIL = 400


def ends_the_run(error: dspy.LMError) -> bool:
    """Whether every other call would fail in the same way."""
    if isinstance(error, dspy.LMTransportError):
        return bool(_NO_CONNECTION.search(str(error)))
    setup_faults = (
        dspy.LMAuthError,
        dspy.LMBillingError,
        dspy.LMConfigurationError,
        dspy.LMUnsupportedFeatureError,
        dspy.LMUnsupportedModelError,
    )
    return isinstance(error, setup_faults) or error.status == 404


def blame(error: dspy.LMError, lm: dspy.BaseLM) -> None:
    """Note which model failed, where a program has several: its name is to be shown, and its key hidden."""
    error.failed_lm = lm


def describe(error: dspy.LMError, lm: dspy.BaseLM) -> str:
    """The error in one line that holds no key."""
    lm = getattr(error, "failed_lm", lm)
    first_paragraph = redact(str(error.message or error), lm).strip().partition("\n\n")[0]
    return " ".join(first_paragraph.split())[:_LONGEST_DETAIL]


def explain(error: dspy.LMError, lm: dspy.BaseLM) -> ModelError:
    lm = getattr(error, "failed_lm", lm)
    url = without_credentials(endpoint_of(lm.model, lm.kwargs))
    place = f"{lm.model} at {url}" if url else lm.model
    detail = describe(error, lm).rstrip(".")
    variable = provider_variable(lm.model, "API_KEY")
    if isinstance(error, dspy.LMTransportError):
        return ModelError(f"Cannot reach {place}: {detail}. Check that the server is running, and the address.")
    if isinstance(error, dspy.LMAuthError) and lm.kwargs.get("api_key") == NO_KEY:
        return ModelError(
            f"{place} wants a key, and none was sent. Set {variable}, and name the server yourself with --api-base: "
            "a key never goes to an address that only a program file gives."
        )
    if isinstance(error, dspy.LMAuthError | dspy.LMNotConfiguredError):
        return ModelError(f"{place} needs a valid key: {detail}. Check {variable}.")
    if isinstance(error, dspy.ContextWindowExceededError):
        return ModelError(f"The prompt is too long for {place}. {detail}.")
    if isinstance(error, dspy.LMBillingError):
        return ModelError(f"{place} refused the call: {detail}. Check the account's balance.")
    return ModelError(f"The call to {place} failed: {detail}. Check the model's name, its options and its server.")
