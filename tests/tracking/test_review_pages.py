"""MLflow's own pages, as docs/review.md describes them, in Chromium."""

import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from support import learner, sums, write_problems

pytestmark = pytest.mark.mlflow

MARKUP = "2*3*4 <b>bold</b> ![x](/fetched.png)"


@pytest.fixture(autouse=True)
def default_traces(home, monkeypatch):
    monkeypatch.delenv("REFLECTUNE_TRACES")


@contextmanager
def mlflow_pages():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", "reflectune", "ui", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield [process.stdout.readline().split()[-1] for _ in range(2)]
        finally:
            process.terminate()


def test_a_newcomer_finds_the_winner_the_verdict_and_a_problems_story(cli, server, browser, tmp_path):
    server.script = lambda asked: learner(asked).replace("Adding them up.", MARKUP)
    flags = ["--data", write_problems(tmp_path / "sums.jsonl", sums(0, 16)), "--experiment", "mine"]
    model = f"openai/{MARKUP}"
    assert (
        cli("sweep", "--depth", "0..1", "--lm", model, "--lm", "openai/plain", "--api-base", server.url, *flags).code
        == 0
    )
    requested = []
    browser.on("request", lambda request: requested.append(request.url))
    browser.set_default_timeout(120_000)
    browser.set_viewport_size({"width": 1500, "height": 900})

    with mlflow_pages() as (table, latest):
        browser.goto(table)
        browser.get_by_label("Close").last.click()  # MLflow's assistant opens on a first visit.
        browser.locator(".ag-row [col-id*='Run Name'] button").first.click()
        accuracies = browser.locator(".ag-row [col-id='metrics.`accuracy`']")
        accuracies.nth(4).wait_for()
        assert sorted(accuracies.all_inner_texts()) == ["0.5", "0.5", "1", "1", "1"]

        browser.goto(latest)
        description = browser.get_by_text("Recommended: maps").filter(has_text="16/16 right").inner_text()
        assert description.startswith(f"Recommended: maps, model {model}, depth 1: 16/16 right")
        assert "No evidence of a gain over resampling at the same cost" in description

        browser.get_by_role("tab", name="Model metrics").click()
        browser.get_by_text("accuracy_by_depth", exact=True).first.wait_for()

        browser.get_by_role("tab", name="Traces").click()
        browser.get_by_text("What is 3 + 1000?").first.click()
        browser.get_by_text("layer 1: 1003, right").first.click()
        browser.get_by_text("I dropped a carry.").first.wait_for()
        assert MARKUP in browser.get_by_role("dialog").inner_text()
    assert all(url.startswith(table.partition("/#")[0]) for url in requested)
    assert not [url for url in requested if "fetched.png" in url]
