"""The package's shape: its imports, its wheel and its installs."""

import ast
import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from support import sums, write_problems

import reflectune

ROOT = Path(__file__).resolve().parents[1]
_ORDER = """cli serving experiments optimizers evolution evaluation tracking
            modules metrics signatures data runtime extraction"""
LAYERS = _ORDER.split()
SOURCES = [*ROOT.glob("*.py"), *(path for layer in LAYERS for path in (ROOT / layer).rglob("*.py"))]
STUBS = [stub for path in SOURCES if (stub := path.with_suffix(".pyi")).exists()]


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_every_package_folder_has_a_place_in_the_order():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_are_relative_and_point_down(layer):
    for path in (ROOT / layer).rglob("*.py"):
        depth = len(path.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == depth:
                assert (node.module or "").split(".")[0] in LAYERS[LAYERS.index(layer) + 1 :], (path, node.lineno)
            elif isinstance(node, ast.Import | ast.ImportFrom):
                assert not ast.unparse(node).split()[1].startswith("reflectune"), (path, node.lineno)


def imports_of(path):
    """The modules that a source file imports, inside functions too."""
    found = set()
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for name in (each.name for each in node.names):
                assert not name.startswith("_"), f"{path} imports the private name {name}"
                places = (
                    base / f"{name}.py",
                    base / name / "__init__.py",
                    base.with_suffix(".py"),
                    base / "__init__.py",
                )
                found.add(next(each for each in places if each in SOURCES))
    return found - {path}


def test_no_modules_import_each_other_in_a_circle_or_by_private_names():
    graph = {path: imports_of(path) for path in SOURCES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(SOURCES)  # A circle raises, and is named.


def test_no_folder_has_more_than_twenty_modules():
    sizes = Counter(path.parent for path in SOURCES if path.name != "__init__.py")
    assert {folder: size for folder, size in sizes.items() if size > 20} == {}


def test_the_architecture_names_only_files_that_exist():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    named = re.findall(r"`(\w+/[\w/]+\.py)`", page)
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_importing_and_asking_for_help_load_nothing_heavy():
    code = "import sys, reflectune, reflectune.cli.app; print(*sys.modules)"
    assert not {"dspy", "mlflow", "optuna", "numpy", "sqlalchemy", "datasets", "matplotlib"} & set(
        run(sys.executable, "-c", code).split()
    )


def test_telemetry_is_off_unless_the_user_turned_it_on():
    names = ["MLFLOW_DISABLE_TELEMETRY", "OPENVINO_TELEMETRY_OPTOUT", "HF_HUB_DISABLE_TELEMETRY"]
    environment = {name: value for name, value in os.environ.items() if name not in names} | {names[0]: "false"}
    code = f"import os, reflectune; print(*map(os.getenv, {names}))"
    assert run(sys.executable, "-c", code, env=environment).split() == ["false", "1", "1"]


def test_a_compile_contacts_the_users_server_and_nothing_else(server, runs):
    code = """
import atexit, sys
hosts = set()
def watch(event, arguments):
    if event == "socket.getaddrinfo":
        hosts.add(arguments[0])
        if arguments[0] != "127.0.0.1":
            raise OSError("blocked by the test")
sys.addaudithook(watch)
atexit.register(lambda: print(*hosts))
from reflectune.cli import main
main()
"""
    # MLflow keeps quiet by itself under pytest and in CI, so the command gets a user's bare environment.
    kept = ("PATH", "HOME", "USERPROFILE", "SYSTEMROOT", "REFLECTUNE_HOME")
    environment = {name: os.environ[name] for name in kept if name in os.environ}
    server.script = lambda asked: "Answer: 1"
    output = run(sys.executable, "-c", code, "compile", "--limit", 3, *server.flags, env=environment)
    assert output.splitlines()[-1] == "127.0.0.1"


def test_each_public_name_comes_from_a_subpackage_too():
    packages = [importlib.import_module(f"reflectune.{layer}") for layer in LAYERS]
    offered = {name: getattr(package, name) for package in packages for name in getattr(package, "__all__", ())}
    assert all(getattr(reflectune, name) is offered[name] for name in reflectune.__all__)


@pytest.mark.parametrize(
    ("system", "machine", "python", "has_wheel"),
    [
        ("linux", "x86_64", "3.11", True),
        ("linux", "aarch64", "3.14", True),
        ("darwin", "arm64", "3.12", True),
        ("win32", "AMD64", "3.13", True),
        ("darwin", "x86_64", "3.12", False),
        ("win32", "ARM64", "3.12", False),
        ("linux", "ppc64le", "3.12", False),
        ("freebsd14", "amd64", "3.12", False),
        ("linux", "x86_64", "3.15", False),
    ],
)
def test_openvino_is_required_exactly_where_it_has_a_wheel(system, machine, python, has_wheel):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    (openvino,) = (each for each in map(Requirement, project["dependencies"]) if each.name == "openvino-genai")
    platform = {"sys_platform": system, "platform_machine": machine, "python_version": python}
    assert openvino.marker.evaluate(platform) == has_wheel


def test_without_openvino_a_server_works_and_the_embedded_model_says_what_to_do(server):
    code = "import sys; sys.modules.update(openvino=None, openvino_genai=None); from reflectune.cli import main; main()"
    command = [sys.executable, "-c", code, "solve", "What is 2 + 1000?"]
    assert "1002" in run(*command, *server.flags)
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 2
    assert all(words in refused.stderr for words in ("OpenVINO GenAI", "embedded extra", "--api-base"))


@pytest.fixture
def checkout(tmp_path):
    """A copy of the project under another name, so that building leaves nothing in the real one."""
    litter = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "venv")
    return Path(shutil.copytree(ROOT, tmp_path / "any name", ignore=litter))


def build_wheel(checkout):
    run(sys.executable, "-P", "-c", "from setuptools import build_meta; build_meta.build_wheel('dist')", cwd=checkout)
    return next((checkout / "dist").glob("*.whl"))


def test_the_wheel_holds_every_source_file_and_nothing_else(checkout):
    with zipfile.ZipFile(build_wheel(checkout)) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    data = [ROOT / "py.typed", *ROOT.glob("experiments/studies/*.toml")]
    data += [ROOT / "modules" / "shipped" / name for name in ("maps-gsm8k.json", "smollm2-samples.jsonl", "NOTICE")]
    data += [ROOT / "experiments" / "report" / name for name in ("page.css", "page.html", "page.js")]
    assert held == {f"reflectune/{path.relative_to(ROOT).as_posix()}" for path in [*SOURCES, *STUBS, *data]}


@pytest.mark.install
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_the_main_job_outside_the_checkout(checkout, tmp_path, source):
    if source == "git":
        run("git", "init", "-q", cwd=checkout)
        run("git", "add", ".", cwd=checkout)
        run(
            "git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-qm", "all", cwd=checkout
        )
    requirement = build_wheel(checkout) if source == "wheel" else f"reflectune @ git+{checkout.as_uri()}"
    run("uv", "venv", "--python", sys.executable, "env")
    run("uv", "pip", "install", "--python", "env", requirement)
    checkout.rename(tmp_path / "gone")

    command = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "reflectune"
    sizes = ["--train-size", 2, "--val-size", 2, "--test-size", 2, "--depth", 1]
    compiled = run(command, "compile", "--lm", "local/smollm2-135m", "--lm-option", "max_tokens=80", *sizes, "--json")
    assert json.loads(compiled)["paid_calls"] >= 10
    assert "Answer: " in run(command, "solve", "Tom has 3 boxes of 4 pens. How many pens?", "--program", "program.json")


@pytest.mark.install
@pytest.mark.skipif(sys.version_info >= (3, 12), reason="the oldest releases have no wheels for later Pythons")
def test_the_oldest_dependencies_that_are_allowed_run_a_sweep(checkout, tmp_path, server):
    run("uv", "venv", "--python", sys.executable, "env")
    run("uv", "pip", "install", "--python", "env", "--resolution", "lowest-direct", "--editable", checkout)
    command = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin") / "reflectune"
    data = write_problems(tmp_path / "sums.jsonl", sums(0, 2))
    swept = run(command, "sweep", "--program", "cot", "--exemplars", "0,1", "--data", data, *server.flags, "--json")
    assert [trial["n"] for trial in json.loads(swept)["trials"]] == [2, 2]
