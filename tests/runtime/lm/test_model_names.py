"""A model that has an address needs a provider in its name, and the error says what to write."""

import re

import pytest
from support import Fail

from reflectune import LM, InputError


@pytest.mark.parametrize("name", ["acme-small", "Qwen/Qwen3-4B", "llama3:8b", "/models/x.gguf"])
def test_a_name_with_no_provider_is_refused_with_its_remedy(server, lm, name):
    for make in (
        lambda: LM(name, api_base=server.url),
        lambda: LM(name, base_url=server.url),
        lambda: lm.copy(model=name),
    ):
        with pytest.raises(InputError, match=re.escape(f"write openai/{name}.")):
            make()
    server.script = lambda asked: "Fine."
    LM(f"openai/{name}", api_base=server.url)("Hello")
    assert [asked.body["model"] for asked in server.requests] == [name]


def test_an_address_in_the_environment_counts(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    with pytest.raises(InputError, match="write openai/acme-small"):
        LM("acme-small")


@pytest.mark.parametrize(
    "command",
    [
        "evaluate --lm NAME --api-base URL",
        "evaluate --lm openai/a --api-base URL --role-lm reflector=NAME",
        "evaluate --lm openai/a --api-base URL --role-lm layer1=NAME@URL",
        "evaluate --lm openai/a --api-base URL --grader judge --judge-lm NAME@URL",
        "compile --lm openai/a --api-base URL --teacher NAME",
        "compile --lm openai/a --api-base URL --layer-lm NAME@URL",
        "sweep --lm openai/a@URL,NAME@URL",
    ],
)
@pytest.mark.parametrize("name", ["acme-small", "Qwen/Qwen3-4B"])
def test_every_option_that_takes_a_model_says_what_to_write(cli, server, command, name):
    outcome = cli(*command.replace("NAME", name).replace("URL", server.url).split())
    assert (outcome.code, server.requests) == (2, [])
    assert f"write openai/{name}." in " ".join(outcome.err.split())


@pytest.mark.parametrize("name", ["gpt-oss-20b", "gemma-2-9b"])
def test_a_wrongly_guessed_protocol_says_what_to_write(cli, server, name):
    server.script = lambda asked: Fail(404)
    outcome = cli("solve", "What is 1 + 1000?", "--lm", name, "--api-base", server.url)
    assert outcome.code == 1 and f"write openai/{name}." in " ".join(outcome.err.split())
