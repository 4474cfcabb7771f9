"""Calls that DSPy sends through LiteLLM. These run in the environment of the textgrad extra, which installs it."""

import os
from contextlib import closing
from importlib.util import find_spec

import dspy
import pytest
from support import Drop, Fail, ModelServer, completion

from reflectune import LM, Budget, InputError

pytestmark = pytest.mark.skipif(
    find_spec("litellm") is None and not os.getenv("REQUIRE_TEXTGRAD"), reason="needs the litellm extra"
)

MODELS = [("openai/scripted", {"extra_body": {"min_p": 0.1}}), ("mistral/scripted", {}), ("lm_studio/scripted", {})]


def charged(lm):
    with Budget(max_total_tokens=100_000) as budget, pytest.raises(dspy.LMError) as failure:
        lm("hi")
    return budget.spent, failure.value


@pytest.mark.parametrize(("model", "options"), MODELS)
@pytest.mark.parametrize("fault", [Drop(after=30), Drop()], ids=["timeout", "dropped"])
def test_a_call_whose_end_nobody_saw_is_charged_its_reservation(server, model, options, fault):
    server.script = lambda asked: fault
    spent, error = charged(LM(model, api_base=server.url, timeout=1, num_retries=0, max_tokens=500, **options))
    assert (type(error), spent.calls, spent.completion_tokens) == (dspy.LMTransportError, len(server.requests), 500)


@pytest.mark.parametrize(("model", "options"), MODELS)
@pytest.mark.parametrize("status", [408, 500, None])
def test_a_call_that_was_refused_or_never_left_is_free(server, model, options, status):
    server.script = lambda asked: Fail(status)
    if status is None:
        server.close()
    spent, _ = charged(LM(model, api_base=server.url, num_retries=0, **options))
    assert spent.calls == 0


@pytest.mark.parametrize(("model", "options"), MODELS)
def test_thinking_in_the_total_alone_is_charged(server, model, options):
    usage = {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 920}
    server.script = lambda asked: completion("fine", usage=usage)
    with Budget() as budget:
        LM(model, api_base=server.url, **options)("hi")
    assert (budget.spent.prompt_tokens, budget.spent.completion_tokens) == (100, 820)


@pytest.mark.parametrize(("model", "options"), [*MODELS, ("cerebras/scripted", {})])
def test_no_providers_key_goes_to_another_server(server, monkeypatch, model, options):
    for provider in ("OPENAI", "MISTRAL", "LM_STUDIO", "CEREBRAS"):
        monkeypatch.setenv(f"{provider}_API_KEY", "sk-of-the-provider")
    server.script = lambda asked: "fine"
    LM(model, api_base=server.url, **options)("hi")
    assert server.requests[0].key == "Bearer no-key"


@pytest.mark.parametrize("provider", ["cerebras", "sambanova", "lm_studio", "hosted_vllm", "litellm_proxy", "groq"])
@pytest.mark.parametrize("own_key", [None, "sk-its-own"])
def test_openais_key_never_stands_in_for_another_providers(server, monkeypatch, provider, own_key):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-of-openai")
    monkeypatch.setenv(f"{provider.upper()}_API_BASE", server.url)
    monkeypatch.delenv(f"{provider.upper()}_API_KEY", raising=False)
    if own_key:
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", own_key)
    server.script = lambda asked: completion("fine")
    LM(f"{provider}/scripted", engine="litellm", num_retries=0)("hi")
    assert "sk-of-openai" not in server.requests[0].key
    assert own_key is None or own_key in server.requests[0].key


@pytest.mark.parametrize("option", ["api_base", "base_url"])
def test_a_key_and_headers_stay_behind_when_the_address_changes(server, option):
    given = {"api_key": "sk-secret", "extra_headers": {"Authorization": "Bearer sk-secret"}}
    lm = LM("openai/scripted", api_base=server.url, **given)
    with closing(ModelServer(lambda asked: "fine")) as other:
        lm.copy(**{option: other.url})("one")
        lm("two", **{option: other.url})
    assert [asked.key for asked in other.requests] == ["Bearer no-key"] * 2


@pytest.mark.parametrize("name", ["acme-small", "Qwen/Qwen3-4B"])
def test_a_name_that_litellm_cannot_place_is_refused_with_its_remedy(server, name):
    with pytest.raises(InputError, match=f"write openai/{name}"):
        LM(name, api_base=server.url)
