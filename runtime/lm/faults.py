"""Which failed calls are one problem's error, which end the run, and how to tell the user."""

import dspy

from ..dspy_internals import standard_address
from ..errors import ModelError
from .diagnosis import cannot_connect, diagnosed, is_silence, is_untrusted, said
from .endpoints import NO_KEY, endpoint_of, is_trusted, provider_variable, redact, without_credentials
from .keys import key_options

_LONGEST_DETAIL = 400
# Redirects, and a path or method that the server does not have.
_WRONG_ADDRESS = (301, 302, 307, 308, 404, 405, 501)


def ends_the_run(error: dspy.LMError) -> bool:
    """Whether every other call would fail in the same way."""
    if getattr(error, "is_outage", False) or cannot_connect(error) or is_untrusted(error):
        return True
    setup_faults = (
        dspy.LMAuthError,
        dspy.LMBillingError,
        dspy.LMConfigurationError,
        dspy.LMUnsupportedFeatureError,
        dspy.LMUnsupportedModelError,
    )
    return isinstance(diagnosed(error), setup_faults) or error.status in _WRONG_ADDRESS


def mark_outage(error: dspy.LMError) -> None:
    """Note that `error`, though of a kind that passes, has struck every call for too long."""
    error.is_outage = True


def blame(error: dspy.LMError, lm: dspy.BaseLM) -> None:
    """Note which model failed, where a program has several: its name is to be shown, and its key hidden."""
    error.failed_lm = lm


def describe(error: dspy.LMError, lm: dspy.BaseLM) -> str:
    """The error in one line that holds no key."""
    lm = getattr(error, "failed_lm", lm)
    words = said(error) or (f"HTTP {error.status}" if error.status else type(error).__name__)
    return " ".join(redact(words, lm).split())[:_LONGEST_DETAIL]


def explain(error: dspy.LMError, lm: dspy.BaseLM) -> ModelError:
    error, lm = diagnosed(error), getattr(error, "failed_lm", lm)
    url = without_credentials(endpoint_of(lm.model, lm.kwargs))
    place = f"{lm.model} at {url}" if url else lm.model
    detail = describe(error, lm).rstrip(".")
    if is_silence(error):
        remedy = "If it is only slow, lower --concurrency, or wait longer with --lm-option timeout=SECONDS."
        return ModelError(f"{place} did not reply in time. {remedy}")
    if isinstance(error, dspy.LMTransportError):
        return ModelError(f"Cannot reach {place}: {detail}. Check that the server is running, and the address.")
    if isinstance(error, dspy.LMAuthError | dspy.LMNotConfiguredError):
        return ModelError(_about_the_key(lm, place, detail))
    if isinstance(error, dspy.ContextWindowExceededError):
        return ModelError(f"The prompt is too long for {place}. {detail}.")
    if isinstance(error, dspy.LMBillingError):
        return ModelError(f"{place} refused the call: {detail}. Check the account's balance and quota.")
    if url and error.status in _WRONG_ADDRESS and _has_guessed_provider(lm):
        return ModelError(
            f"{place} was not found: {detail}.\nIts name has no provider, so DSPy guessed the protocol.\n"
            f"For a chat-completions server, such as vLLM or llama.cpp, write openai/{lm.model}."
        )
    if isinstance(error, dspy.LMUnsupportedModelError):
        return ModelError(f"{place} was not found: {detail}. Check the model's name, and the address.")
    if dspy.is_retryable_lm_error(error):
        return ModelError(f"{place} keeps failing: {detail}. Check the server, then run the same command again.")
    return ModelError(f"The call to {place} failed: {detail}. Check the model's name, its options and its server.")


def _has_guessed_provider(lm: dspy.BaseLM) -> bool:
    """As for gpt-oss-20b or gemma-2, which DSPy takes for OpenAI's and Google's wherever they are served."""
    return "/" not in lm.model and not standard_address(lm.model.partition(":")[0])


def _about_the_key(lm: dspy.BaseLM, place: str, detail: str) -> str:
    variable = provider_variable(lm.model, "API_KEY")
    if key_options(lm, {}).get("api_key") != NO_KEY:
        source = "the api_key option" if lm.kwargs.get("api_key") else getattr(lm, "api_key_env", None) or variable
        return f"{place} needs a valid key: {detail}. Check {source}."
    if is_trusted(lm.model, endpoint_of(lm.model, lm.kwargs)):
        return f"{place} wants a key, and none was sent. Set {variable}."
    return (
        f"{place} wants a key, and none was sent: {variable} goes only to its own provider. Put this server's key in "
        "an environment variable, and name that with --lm-option api_key_env=NAME, or ROLE.api_key_env=NAME for a role "
        'or the judge, or LM(..., api_key_env="NAME"). If only a file names the server, also name it yourself: with '
        "--api-base URL, --role-lm ROLE=MODEL@URL or --judge-lm MODEL@URL."
    )
