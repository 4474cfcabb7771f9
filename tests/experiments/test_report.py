"""The report, read in a real browser."""

import json
import re
import shutil
from pathlib import Path

import dspy
import pytest
from support import Fail, learner, reply_as, sums, with_splits, write_problems

from reflectune import LM, MAPS, Budget, BudgetExceeded, CoT, InputError, ReflectionTuner, evaluate, sweep, write_report
from reflectune.evaluation.runs.stored import open_run
from reflectune.optimizers.sweeps.findings import advice_on
from reflectune.tracking.runs import start_run

pytestmark = pytest.mark.mlflow

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><b>bold</b> {{ 7*7 }} &amp;"


def varied(asked):
    """By the problem's number, less tens: 0-5 right at once, 6-7 fixed, 8 broken, 9 wrong and passed."""
    kind, is_layer = asked.number % 10, asked.role in ("reflector", "answerer")
    if kind in (6, 7):
        return reply_as(asked, 1 if asked.role == "solver" else asked.gold)
    if kind == 8:
        return reply_as(asked, asked.gold if asked.role == "solver" else 2 if is_layer else 3)
    return reply_as(asked, 1 if kind == 9 else asked.gold)


def labelled(problems):
    details = ({"id": f"p{n}", "subject": ("Algebra", "Geometry")[n % 2], "level": 1 + n % 3} for n in range(999))
    return [each.copy(**more).with_inputs("question") for each, more in zip(problems, details, strict=False)]


@pytest.fixture
def opened(browser, lm, runs):
    """Opens a run's report with no network, and fails the test on any request, script error or refusal by the CSP."""
    faults = []
    browser.context.set_offline(True)
    browser.set_default_timeout(20_000)
    browser.on("request", lambda request: request.url.endswith("/report.html") or faults.append(request.url))
    browser.on("console", lambda message: faults.append(message.text))
    browser.on("pageerror", lambda error: faults.append(str(error)))

    def open_report(run):
        with dspy.context(lm=None):
            browser.report = write_report(run)
        browser.goto(browser.report.path.resolve().as_uri())
        browser.wait_for_selector(".problem")
        return browser

    yield open_report
    assert faults == []


def rows(page, section):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim().replace(/\\s+/g, ' ')))"
    return page.eval_on_selector_all(f"{section} tbody tr", cells)


def listed(page):
    return [int(re.search(r"What is (\d+)", text)[1]) for text in page.locator(".question").all_inner_texts()]


def sections(page):
    found = page.eval_on_selector_all("section", "all => all.map(each => each.id)")
    assert page.eval_on_selector_all("nav a", "all => all.map(each => each.hash.slice(1))") == found[1:]
    return found[1:]


def test_an_evaluations_figures_lead_to_their_problems(opened, server):
    server.script = varied
    result = evaluate(MAPS(1), labelled(sums(0, 30)))
    calls = len(server.requests)
    page = opened(result.run_id)
    assert len(server.requests) == calls
    assert sections(page) == ["scores", "depth", "layers", "gate", "groups", "problems"]
    assert page.report.verdict.startswith("Better than depth 0 (+20 points")
    assert page.inner_text("#verdict").startswith("Recommended: maps, depth 1.")
    assert "no control" in page.inner_text(".cautions") and page.get_attribute("#verdict", "class") == "neutral"
    assert rows(page, "#scores")[0][:3] == ["maps, depth 1", "27/30", "90.0%"]
    assert [row[-3] for row in rows(page, "#depth")] == ["70.0%", "90.0%"]
    assert rows(page, "#layers") == [["1", "9", "6", "3", "+3", "0"]]
    assert rows(page, "#gate") == [["maps, depth 1", "12", "3", "25.0%", "27", "3", "11.1%"]]
    assert [row[:2] for row in rows(page, "#groups")[:2]] == [["Algebra", "15/15"], ["Geometry", "12/15"]]
    assert page.eval_on_selector_all("img", "all => all.map(each => each.naturalWidth > 0)") == [True, True]

    assert listed(page) == list(range(25))
    page.click("#next")
    assert listed(page) == list(range(25, 30)) and page.is_disabled("#next")
    links = {"fixed 1": [6, 7, 16, 17, 26, 27], "broken 1": [8, 18, 28], "passed": [9, 19, 29], "doubted": [8, 18, 28]}
    for event, expected in links.items():
        page.click(f"a[data-event='{event}']")
        assert listed(page) == expected
    page.click("a[data-subject='Geometry']")
    page.select_option("#event", "fixed")
    assert listed(page) == [7, 17, 27]
    page.select_option("#level", "3")
    assert listed(page) == [17]
    page.select_option("#status", "wrong")
    assert page.inner_text("#count").startswith("0 of 30 problems")
    page.click("#clear")
    page.fill("#search", "DROPPED a carry")
    assert listed(page) == [6, 7, 8, 16, 17, 18, 26, 27, 28]

    # From here on by keyboard alone, in a narrow window.
    page.set_viewport_size({"width": 360, "height": 700})
    page.focus("#count")
    page.keyboard.press("/")
    page.keyboard.press("Control+A")
    page.keyboard.type("p18")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector(".detail")
    first, layer = (" ".join(text.split()) for text in page.locator(".attempt").all_inner_texts())
    assert first.startswith("First attempt right doubted in error") and "A sample answered 3" in first
    assert layer.startswith("Layer 1 wrong broken Prompt Mind the carry. Reflection I dropped a carry.")
    assert "Answer 2 Gate Did not pass." in layer and "all answers voted: 1018" in page.inner_text(".detail")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_text_stays_text_and_formulas_are_drawn(opened, server):
    question = rf"{MARKUP} Pens cost $5 and $10. Find $\frac{{1}}{{2}} + \text{{<b>x</b>}}$, not $\frac{{1}}$. 😀"
    server.script = lambda asked: f"{MARKUP} \\[x^2\\] {'w' * 500}\nAnswer: \\sqrt{{2}}"
    problem = dspy.Example(id=MARKUP, question=question, answer="3", subject=MARKUP, source=MARKUP)
    page = opened(evaluate(CoT(), [problem]).run_id)
    assert sections(page) == ["scores", "groups", "problems"]
    page.click("a[data-subject]")
    page.click(".problem > summary")
    page.wait_for_selector(".detail")
    for place in ("h1", ".facts", "#groups", "#subject", ".about", ".question", ".attempt"):
        assert MARKUP in page.text_content(place), place
    assert page.locator("img, .problem b, h1 b").count() == 0 and page.title() != "ran"
    assert "Pens cost $5 and $10." in (shown := page.text_content(".question")) and r"not $\frac{1}$. 😀" in shown
    assert page.text_content(".question mtext") == "<b>x</b>"
    above, below = (each.bounding_box() for each in page.locator(".question mfrac > mn").all())
    assert above["y"] + above["height"] <= below["y"]
    assert page.locator(".answers msqrt").count() == page.locator(".attempt math[display=block] msup").count() == 1
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.get_attribute("meta[http-equiv]", "content").startswith("default-src 'none'; img-src data:;")


def test_a_sweep_is_held_against_its_control(opened):
    swept = sweep(MAPS(), sums(0, 16), depths=[0, 1, 2])
    page = opened(swept.run_id)
    assert sections(page) == ["scores", "depth", "front", "layers", "gate", "problems"]
    assert page.inner_text("#verdict").startswith("Recommended: maps, depth 1.")
    assert page.report.recommendation == advice_on(swept)
    assert page.report.program == "maps, depth 2"
    assert page.report.verdict.startswith("No evidence of a gain over resampling at the same cost (+0 points")
    assert any(each.startswith("Better than depth 0 (+50 points") for each in page.report.findings)
    assert "so its score is optimistic" in page.inner_text(".cautions")
    assert [row[0] for row in rows(page, "#scores")] == [
        "maps, depth 0 front A",
        "maps, depth 1 front B best recommended",
        "maps, depth 2",
    ]
    assert [row[-3] for row in rows(page, "#depth")] == [f"{each.control.result.accuracy:.1%}" for each in swept.trials]
    page.select_option("#event", "won depth 0")
    assert listed(page) == list(range(1, 16, 2))
    page.select_option("#program", label="maps, depth 0")
    assert listed(page) == [] and page.inner_text("#event option:checked").endswith("(0)")
    page.select_option("#event", "")
    page.select_option("#status", "wrong")
    assert listed(page) == list(range(1, 16, 2))

    page = opened(open_run(swept.run_id).children()[1].id)
    assert page.report.program == "maps, depth 1" and "over resampling at the same cost" in page.report.verdict
    assert swept.run_id[:8] in page.inner_text(".facts") and "optimistic" in page.inner_text(".cautions")


def test_an_oracle_is_labelled_and_never_wins_among_others(opened):
    swept = sweep(MAPS(), sums(0, 16), depths=[0, 1], vary={"gate": ["oracle", "agreement"]}, race=False)
    page = opened(swept.run_id)
    assert page.report.program == swept.best.label == "maps, gate agreement, depth 1" and not page.report.oracle
    assert page.report.verdict.endswith(", on the problems that chose it.")
    for section in ("#scores", "#depth", "#gate"):
        names = [row[0] for row in rows(page, section) if "gate oracle" in row[0]]
        assert names and all(name.endswith(" oracle") and "front" not in name for name in names)
    keyed = (each for each in open_run(swept.run_id).children() if each.params["gate"] == "oracle")
    page = opened(next(each.id for each in keyed if each.params["depth"] == "1"))
    assert page.report.oracle and page.report.verdict.endswith("as an upper bound from the oracle gate.")
    assert all("oracle" in finding for finding in page.report.findings)
    assert page.inner_text("#count").endswith("(oracle)")


def test_a_compile_shows_its_test_its_trials_and_its_new_exemplars(opened, cli, server):
    # One exemplar is enough to get every problem right.
    data = write_problems(Path("sums.jsonl"), with_splits(sums(0, 48), 8, 16))
    server.script = lambda asked: reply_as(asked, asked.gold if asked.exemplars or asked.number % 2 else 1)
    sizes = ["--train-size", 8, "--val-size", 16, "--test-size", 24, "--trials", 3, "--depth", 1, "--zero-shot"]
    compiled = cli("compile", "--data", data, *sizes, *server.flags, "--json").json
    page = opened("latest")
    assert page.report.verdict.startswith("Better than the untuned program")
    assert page.get_attribute("#verdict", "class") == "better"
    expected = [f"{compiled['test'][name]['correct']}/24" for name in ("cot", "untuned", "tuned", "voting")]
    assert [row[1] for row in rows(page, "#scores")] == expected
    assert [row[0].split(",")[0] for row in rows(page, "#front") if "chosen" in row[0]] == [
        f"trial {compiled['best_trial']}"
    ]
    exemplars = json.loads(Path("program.json").read_text())["roles"]["solver"]["exemplars"]
    added = page.locator(".exemplar.added summary").all_inner_texts()
    assert added and added == [f"added {each['question']}" for each in exemplars]
    assert "depth from 1 to 0" in page.inner_text("#prompts")
    assert "untuned maps, depth 1" in page.inner_text("#layers")

    winner = next(each for each in open_run("latest").children() if each.params["trial"] == str(compiled["best_trial"]))
    page = opened(winner.id)
    assert page.report.verdict.endswith("on validation problems.")
    assert page.locator(".exemplar.added").count() == len(exemplars)


def test_a_partial_run_and_a_providers_errors_are_said_first(opened, server):
    server.script = lambda asked: Fail(400, MARKUP) if asked.number == 2 else learner(asked)
    with pytest.raises(BudgetExceeded) as stop, Budget(max_calls=25):
        evaluate(MAPS(1), sums(0, 40), concurrency=1)
    page = opened(stop.value.partial.run_id)
    assert page.report.verdict.endswith("in a run that stopped short.")
    assert f"Partial: {stop.value.partial.n} of 40 problems" in page.report.cautions[0]
    assert "The provider failed on 1 of" in page.inner_text(".cautions")
    page.click("a[data-status=error]")
    page.click(".problem > summary")
    assert listed(page) == [2] and "<b>bold</b>" in page.inner_text(".detail")


def test_an_interrupted_sweep_is_read_from_its_children(opened, runs):
    run_id = sweep(MAPS(), sums(0, 4), depths=[0, 1], control=False).run_id
    shutil.rmtree(runs.get_run(run_id).info.artifact_uri.removeprefix("file://"))
    runs.set_terminated(run_id, "KILLED")
    page = opened(run_id)
    assert "the run was stopped" in page.report.cautions[0] and len(rows(page, "#scores")) == 2


def test_the_command_writes_and_attaches_the_same_page(cli, lm):
    run_id = evaluate(CoT(), sums(0, 4)).run_id
    document = cli("report", run_id[:8], "--out", "mine.html", "--json").json
    assert document == {
        "out": "mine.html",
        "run_id": run_id,
        "program": "cot",
        "verdict": "2 of 4 right (50.0%, 95% interval 15% to 85%).",
        "findings": [],
        "cautions": [],
        "oracle": False,
        "attached": True,
        "recommendation": [],
    }
    assert open_run(run_id).read("report.html") == Path("mine.html").read_bytes()
    assert cli("report", "latest").out.endswith(f"Saved report.html, and attached it to MLflow run {run_id}.\n")


def test_an_evaluation_recommends_no_layers_that_it_cannot_show_to_help(server):
    with dspy.context(lm=LM("openai/priced", api_base=server.url, price=(1, 4))):
        unproven, keyed = (evaluate(MAPS(1, gate), sums(0, 2)).run_id for gate in ("agreement", "oracle"))
    headline, reason = write_report(unproven).recommendation
    assert headline == "Recommended: depth 0." and reason.startswith("It scores 50.0% for $")
    assert write_report(keyed).recommendation == []


def test_a_compiles_own_decision_comes_first(lm, runs):
    tuned = ReflectionTuner(trials=2).compile(MAPS(1), trainset=sums(0, 2), valset=sums(2, 4))
    run_id = tuned.provenance["run_id"]
    headline, reason = write_report(run_id).recommendation
    assert headline.startswith("Recommended: trial ") and "No test has confirmed that" in reason
    runs.set_tag(run_id, "recommendation", f"Keep old.json. It scores 2.5 points more. {MARKUP}")
    report = write_report(run_id)
    assert report.recommendation == ["Keep old.json.", f"It scores 2.5 points more. {MARKUP}"]
    page = report.path.read_text(encoding="utf-8")
    assert page.index("Keep old.json.") < page.index("The verdict on") and "<b>bold</b>" not in page


def test_a_store_that_refuses_the_page_loses_nothing(cli, lm, runs, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    evaluate(CoT(), sums(0, 2))
    monkeypatch.setattr(type(runs), "log_artifact", full)
    outcome = cli("report", "latest", "--json")
    assert outcome.json["attached"] is False and "not attached" in outcome.err and Path("report.html").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nosuch"], "No run has the name"),
        (["empty"], "with no results"),
        (["empty", "--out", "program.json"], "End its name with .html"),
        (["empty", "--out", "nowhere/report.html"], "does not exist"),
        (["empty", "--out", "."], "is a folder"),
    ],
)
def test_bad_input_is_refused_and_overwrites_nothing(cli, arguments, message):
    with start_run("empty"):
        pass
    for name in ("report.html", "program.json"):
        Path(name).write_text("mine")
    outcome = cli("report", *arguments)
    assert outcome.code == 2 and message in outcome.err
    assert Path("report.html").read_text() == Path("program.json").read_text() == "mine"


def test_a_run_in_which_nothing_finished_has_no_report(lm, runs):
    with pytest.raises(BudgetExceeded), Budget(max_calls=1):
        evaluate(MAPS(1), sums(0, 2))
    with pytest.raises(InputError, match="before any problem finished"):
        write_report("latest")
