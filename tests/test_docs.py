"""The manual's examples work as written, and its links lead somewhere.

A page's examples run in order, in one folder, on the scripted server. A block that opens with a comment such as
`# sweep.toml` is that file.
"""

import csv
import doctest
import json
import re
import runpy
import shlex
from pathlib import Path

import dspy
import openpyxl
import pytest
import typer
from mlflow import MlflowClient
from support import learner, reply_as, sums, write_problems

import reflectune
from reflectune.cli.app import app
from reflectune.signatures.rewriting import DISTRACT
from reflectune.tracking.store import own_store

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = typer.main.get_command(app).commands
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
READS_A_RUN = re.compile(r"mlflow|reflectune (report|compare|trace)|\b(write_report|compare|trace)\(")
FLAG = re.compile(r"--[a-z][a-z-]*")
# MLflow's, and the benchmarks'.
OTHER_FLAGS = {"--help", "--env-manager"}.union(
    *(FLAG.findall(path.read_text(encoding="utf-8")) for path in ROOT.glob("benchmarks/**/*.py"))
)

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page):
    return FENCED.findall(page.read_text(encoding="utf-8"))


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def write_named_files(page):
    for _, text in blocks(page):
        if named := re.match(r"# ([\w-]+\.\w+)\n", text):
            content = text.removeprefix(named[0]) if named[1].endswith(".jsonl") else text
            Path(named[1]).write_text(content, encoding="utf-8")


def commands_in(text):
    lines = (shlex.split(line.removeprefix("uv run "), comments=True) for line in text.splitlines())
    return [words[1:] for words in lines if words[:1] == ["reflectune"]]


def parsed(name, *arguments):
    """Each option's value, by its flag; an argument's, by its name."""
    context = COMMANDS[name].make_context(name, list(arguments))
    assert context.args == []
    return {each.opts[0]: context.params.get(each.name) for each in COMMANDS[name].params}


def can_run(name, options):
    """Not if it would download a data set, listen on a port, or work with other processes."""
    data = str(options.get("--data") or options.get("study") or "generated")
    is_here = data.startswith("generated") or re.fullmatch(r"[\w-]+\.\w+", data)
    is_alone = options.get("--workers", 1) == 1 and not options.get("--worker-only") and not options.get("--storage")
    return name not in ("serve", "ui") and is_here and is_alone


def script(asked):
    if DISTRACT in asked.user:
        return "The sky was grey that morning."
    if "Chosen:" in asked.system or "Budget:" in asked.system:
        return "Solution: Trying some.\nChosen: [4, 9, 12]\nBudget: 25"
    if "+ 1000?" in asked.user:
        return learner(asked)
    return reply_as(asked, 12)


@pytest.fixture
def scripted(server, lm, monkeypatch):
    """Whatever model an example names, and wherever, the scripted server plays it."""
    server.script, original = script, reflectune.LM.__init__

    def on_the_server(self, model="local/", **options):
        if model.startswith("replay/"):
            return original(self, model, **options)
        return original(
            self, "openai/scripted" if model.startswith("local/") else model, **options | {"api_base": server.url}
        )

    monkeypatch.setattr(reflectune.LM, "__init__", on_the_server)
    monkeypatch.setattr(dspy, "configure", lambda lm: None)
    monkeypatch.setenv("REFLECTUNE_SANDBOX", "monty")


@pytest.fixture
def readers_files(scripted):
    """The files that the manual supposes its reader to have."""
    problems = sums(1, 7)
    rows = [(each.question, each.answer) for each in problems]
    tables = {
        "problems.csv": [("question", "answer"), *rows],
        "questions.csv": [("question",), *(row[:1] for row in rows)],
        "replies.csv": [("gold", "response"), ("12", "It is 12.")],
        "graded.csv": [("problem", "proof", "points"), ("Prove that 2n is even.", "It is twice n.", 7)],
    }
    for name, table in tables.items():
        with Path(name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(table)
    write_problems(Path("problems.jsonl"), problems)
    write_problems(Path("log.jsonl"), [{**each, "responses": ["1", *[each.answer] * 7]} for each in problems])
    write_problems(Path("replies.jsonl"), [{"gold": "12", "response": "It is 12."}])
    book = openpyxl.Workbook()
    for row in [("Task", "Key"), *rows]:
        book.active.append(row)
    book.save("quiz.xlsx")
    reflectune.save(reflectune.MAPS(depth=1), "program.json")


def logging_as_needed(page):
    """A page's examples log to a real store if one of them reads a run, and otherwise in memory."""
    code = "\n".join(text for language, text in blocks(page) if language in ("python", "pycon", "sh"))
    return pytest.param(page, id=page.name, marks=[pytest.mark.mlflow] if READS_A_RUN.search(code) else [])


@pytest.mark.parametrize("page", [logging_as_needed(page) for page in PAGES])
def test_examples_run(page, readers_files, cli, no_plots, monkeypatch):
    def first_evaluation(match):
        runs = MlflowClient(own_store())
        experiment = runs.get_experiment_by_name("reflectune").experiment_id
        found = runs.search_runs([experiment], "tags.command = 'evaluate'", order_by=["start_time ASC"])
        return found[0].info.run_id

    write_named_files(page)
    monkeypatch.syspath_prepend(Path.cwd())
    names = {}
    for language, text in blocks(page):
        if language == "python":
            exec(text, names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, {}, page.name, None, 0)
            assert doctest.DocTestRunner().run(example).failed == 0
        elif language == "sh":
            for name, *arguments in commands_in(text):
                if can_run(name, options := parsed(name, *arguments)):
                    arguments = [re.sub(r"^[0-9a-f]{8}$", first_evaluation, each) for each in arguments]
                    outcome = cli(name, *arguments, *smaller(name, options))
                    assert outcome.code == 0, f"reflectune {name} {shlex.join(arguments)}\n{outcome.err}"


def test_the_sorting_example_compiles_a_program_that_repairs(scripted, server, capsys, no_plots):
    def drops_a_number_at_first(asked):
        ordered = sorted(json.loads(re.search(r"\[.*?\]", asked.user)[0]))
        if "is missing" in asked.user:
            return f"Reflection: One is missing.\nOrdered: {ordered}"
        return f"Ordered: {ordered[1:]}"

    server.script = drops_a_number_at_first
    example = runpy.run_path(str(ROOT / "examples" / "sorting.py"))
    example["main"]("openai/scripted")

    accuracies = re.findall(r"depth ([01]) +(\S+) +\S+ +(\S+)", capsys.readouterr().out)
    assert accuracies == [("0", "0.0", "0.0"), ("1", "1.0", "0.0")]
    server.script = lambda asked: "I cannot say."
    unread = reflectune.load("sorter.json", checker=example["is_sorted"])(numbers=[2, 1])
    assert not example["passes"](dspy.Example(numbers=[2, 1]), unread)
    server.script = drops_a_number_at_first
    assert reflectune.load("sorter.json", checker=example["is_sorted"])(numbers=[3, -1, 2]).ordered == [-1, 2, 3]


def smaller(name, options):
    """Flags that keep an example quick. The last of a repeated flag wins."""
    if name == "compile":
        return ["--limit", 6, "--trials", 2]
    if options.get("--task") and not options["--score"]:
        return ["--generations", 1, "--population", 4]
    if name in ("evaluate", "sweep") or options.get("--memory") == "learn":
        return ["--limit", 2, *(["--trials", 2] if options.get("--trials") else [])]
    return []


@pages
def test_flags_and_scripts_in_the_text_exist(page):
    known = {
        flag for each in COMMANDS.values() for option in each.params for flag in option.opts + option.secondary_opts
    }
    for code in re.findall(r"`([^`]+)`", prose(page)):
        if code.startswith(("--", "reflectune ")):
            assert set(FLAG.findall(code)) <= known | OTHER_FLAGS, code
    for path in re.findall(r"\b(?:benchmarks|tests)/[\w/]+\.py", page.read_text(encoding="utf-8")):
        assert (ROOT / path).is_file()


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pages
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https:)([^)]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.is_file(), link
        assert not anchor or anchors(target).count(anchor) == 1, link


def test_the_readme_lists_every_page():
    assert set(re.findall(r"\]\(docs/([\w-]+\.md)\)", prose(PAGES[0]))) == {page.name for page in PAGES[1:]}
