"""Sets from the hub, through the real `datasets` and a server on loopback."""

import socket
import time

import datasets
import publishers
import pytest
from hub_server import HubServer
from huggingface_hub import HfFileSystem, constants
from support import load_splits

from reflectune import InputError, ReflectuneError, load_problems
from reflectune.data.benchmarks import hub as hub_module
from reflectune.data.problems import fingerprint


def point_at(url, monkeypatch):
    """What HF_ENDPOINT does, which the libraries read only on import."""
    monkeypatch.setattr(constants, "ENDPOINT", url)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url + "/{repo_id}/resolve/{revision}/{filename}")
    monkeypatch.setattr(datasets.config, "HF_ENDPOINT", url)


@pytest.fixture(autouse=True)
def hub(tmp_path, tmp_path_factory, monkeypatch):
    server = HubServer(tmp_path_factory.mktemp("hub"))
    point_at(server.url, monkeypatch)
    for name in ("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    for module in (constants, datasets.config):
        monkeypatch.setattr(module, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_TOKEN_PATH", str(tmp_path / "no-token"))
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache" / "hub"))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache" / "datasets")
    monkeypatch.setattr(datasets.config, "DOWNLOADED_DATASETS_PATH", tmp_path / "cache" / "downloads")
    monkeypatch.setattr(datasets.config, "USE_PARQUET_EXPORT", False)  # It asks another host.
    HfFileSystem.clear_instance_cache()
    yield server
    server.close()


@pytest.fixture
def silent_port():
    """It accepts connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def answers(problems):
    return [problem.answer for problem in problems]


def test_gsm8k_is_the_same_from_the_hub_its_cache_and_a_folder(hub, tmp_path):
    rows = {"train": publishers.gsm8k(range(16)), "test": publishers.gsm8k(range(16, 20))}
    hub.publish("openai/gsm8k", main=rows)
    for split in rows:
        publishers.write(tmp_path / "copy" / f"{split}.jsonl", rows[split])
    splits = load_splits("gsm8k", (99, 99, 99))
    assert list(map(len, splits)) == [14, 2, 4]
    assert splits == load_splits("gsm8k", (99, 99, 99), data_dir="copy")
    hub.close()
    assert load_problems("gsm8k") == splits.test
    assert datasets.config.HF_HUB_OFFLINE is False


def test_math_has_one_order_and_one_set_of_ids_wherever_it_came_from(hub, tmp_path):
    subjects = ["algebra", "counting_and_probability", "geometry", "intermediate_algebra", "number_theory"]
    rows = {name: publishers.math(n, name) for n, name in enumerate([*subjects, "prealgebra", "precalculus"])}
    hub.publish("EleutherAI/hendrycks_math", **{name: {"test": [row]} for name, row in rows.items()})
    publishers.write(tmp_path / "test.jsonl", list(rows.values())[::-1])
    problems = load_problems("math")
    assert (len(problems), problems) == (7, load_problems("math", data_dir="."))


PROOF = publishers.proof(1) | {"Category": "Algebra", "Level": "IMO-easy", "Short Answer": None}
SHIFTED = {"Problem ID": "a-1", "Problem": 'Find $f$.\n,$f(x)=x$"', "Short Answer": "Algebra", "Category": "Functions"}
MMLU = {"question": "Q?", "subject": "x", "choices": ["w", "x", "y", "None"], "answer": 3}
SYMBOLIC, CHECKED = publishers.symbolic([7])[0], publishers.processbench("omnimath", 1, 1, 0)


@pytest.mark.parametrize(
    ("name", "place", "row", "expected"),
    [
        ("gsm-symbolic:p1", "apple/GSM-Symbolic p1 test", SYMBOLIC, {"answer": "1070", "template": "gsm8k/test/7"}),
        ("math500", "HuggingFaceH4/MATH-500 default test", publishers.math500([3])[0], {"level": 4}),
        ("aime2024", "HuggingFaceH4/aime_2024 default train", {"problem": "Q?", "answer": "025"}, {"answer": "25"}),
        ("aime2025", "MathArena/aime_2025 default train", {"problem": "Q?", "answer": 70}, {"answer": "70"}),
        (
            "mmlu:college-physics",
            "cais/mmlu college_physics test",
            MMLU,
            {"question": "Q?\n\n(A) w\n(B) x\n(C) y\n(D) None", "answer": "D"},
        ),
        (
            "imo-answerbench",
            "OpenEvals/IMO-AnswerBench default train",
            SHIFTED | {"Subcategory": "Invented 2002", "Source": None},
            {"question": "Find $f$.", "answer": "$f(x)=x$", "subject": "Algebra"},
        ),
        ("imo-proofbench", "Hwilner/imo-proofbench default train", PROOF, {"reference_answer": None}),
        ("imo-gradingbench", "Hwilner/imo-gradingbench default train", publishers.grading(1, 6), {"points": 6}),
        ("processbench:omnimath", "Qwen/ProcessBench default omnimath", CHECKED, {"first_error": 0}),
    ],
    ids=lambda value: value if isinstance(value, str) and " " not in value else "",
)
def test_each_set_reads_the_hubs_columns(hub, name, place, row, expected):
    repo, config, split = place.split()
    hub.publish(repo, **{config: {split: [row]}})
    [problem] = load_problems(name)
    assert {field: problem[field] for field in expected} == expected


def test_prm800k_comes_as_files_and_stays_in_the_cache(hub):
    rows = [publishers.prm800k("Q?", [publishers.step(("a", -1), human="b")])]
    publishers.write(hub.root / "tasksource/PRM800K/phase1_test.jsonl", rows)
    assert load_problems("prm800k:phase1")[0].steps == ["b"]
    hub.close()
    assert load_problems("prm800k:phase1")[0].steps == ["b"]


def test_gpqa_explains_its_token_and_never_keeps_it(hub, cli, server, tmp_path, monkeypatch):
    hub.publish("Idavidrein/gpqa", gpqa_diamond={"train": publishers.gpqa(range(4))})
    hub.tokens["Idavidrein/gpqa"] = "hf_invented_right"
    server.script = lambda asked: "Answer: A"
    command = ["evaluate", "--program", "cot", "--data", "gpqa-diamond", *server.flags, "--json"]
    results = [cli(*command)]
    for token in ("hf_invented_wrong", "hf_invented_right"):
        monkeypatch.setenv("HF_TOKEN", token)
        results.append(cli(*command))

    assert [result.code for result in results] == [2, 2, 0]
    for result, state in zip(results, ("needs a token", "refused your token"), strict=False):
        assert all(words in result.err for words in (state, "Accept its terms", "HF_TOKEN", ".csv"))
    assert results[2].json["n"] == 4
    assert not any("hf_invented" in result.out + result.err for result in results)
    assert [path for path in tmp_path.rglob("*") if path.is_file() and b"hf_invented" in path.read_bytes()] == []


@pytest.mark.parametrize("fault", ["refuses", "never answers", "bad gateway", "offline"])
def test_without_the_hub_the_remedy_comes_at_once(hub, cli, server, silent_port, monkeypatch, fault):
    monkeypatch.setattr(hub_module, "_PATIENCE_SECONDS", 0.2)
    if fault == "refuses":
        hub.close()
    elif fault == "bad gateway":
        hub.is_down = True
    elif fault == "offline":
        monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)
    else:
        point_at(f"http://127.0.0.1:{silent_port}", monkeypatch)
    result = cli("evaluate", "--data", "gsm8k", *server.flags)
    assert (result.code, result.out, server.requests) == (1, "", [])
    assert all(words in result.err for words in ("Cannot reach", "test.jsonl", "--data-dir"))

    started = time.monotonic()
    for name in ("math", "prm800k", "hf:some/set"):
        with pytest.raises(ReflectuneError, match="Cannot reach"):
            load_problems(name)
    assert time.monotonic() - started < 5


def test_any_set_loads_with_its_configuration_and_columns(hub):
    def rows(numbers):
        return [{"riddle": f"Q{n}?", "key": n} for n in numbers]

    splits = {"train": rows([1, 2, 3, 4, 4]), "dev": rows([3, 5, 6]), "test": rows([2, 6, 7])}
    hub.publish("some/riddles", easy=splits, hard={"test": rows([9])})
    columns = {"question_column": "riddle", "answer_column": "key"}
    train, validation, test = load_splits("hf:some/riddles:easy", (9, 9, 9), **columns)
    assert [sorted(answers(each)) for each in (train, validation, test)] == [["1", "4"], ["3", "5"], ["2", "6", "7"]]
    assert len({problem.id for problem in train + validation + test}) == 7
    assert test[0].source == "hf:some/riddles:easy"
    with pytest.raises(InputError, match="--question-column"):
        load_problems("hf:some/riddles:hard")
    for name in ("hf:some/riddles", "hf:some/riddles:medium"):
        with pytest.raises(InputError, match=r"easy.*hard.*hf:some/riddles:CONFIG"):
            load_problems(name)


def test_a_set_with_one_split_says_so_when_asked_for_training_rows(hub, capsys):
    hub.publish("some/sums", default={"train": publishers.gsm8k(range(9))})
    assert len(load_problems("hf:some/sums")) == 9
    assert "its train split serves" in capsys.readouterr().err
    assert 0 < len(load_problems("hf:some/sums", "train")) < 9
    assert "only a test split" in capsys.readouterr().err


@pytest.mark.parametrize("published", [["test"], ["train", "test"]])
def test_a_set_that_has_grown_keeps_its_splits_and_their_order(hub, published):
    def splits(size):
        tables = {name: publishers.gsm8k(range(at * 100, at * 100 + size)) for at, name in enumerate(published)}
        hub.publish(f"some/sums{size}", default=tables)
        return [answers(split) for split in load_splits(f"hf:some/sums{size}", (99, 99, 99))]

    for before, after in zip(splits(40), splits(60), strict=True):
        assert before and before == [answer for answer in after if int(answer) % 100 < 40]


def test_a_set_with_splits_of_its_own_naming_needs_one_named(hub):
    hub.publish("some/years", default={"y2023": publishers.gsm8k([1]), "y2024": publishers.gsm8k([2])})
    with pytest.raises(InputError, match="hf:some/years::y2023"):
        load_problems("hf:some/years")
    assert answers(load_problems("hf:some/years::y2024")) == ["1002"]


def test_another_multiple_choice_set_keeps_its_choices(hub):
    labelled = datasets.Dataset.from_list([MMLU]).cast_column("answer", datasets.ClassLabel(names=list("ABCD")))
    hub.publish(
        "cais/mmlu",
        college_physics={"test": labelled},
        texts={"test": [MMLU | {"answer": "None"}]},
        numbers={"test": [MMLU]},
    )
    named = fingerprint(load_problems("mmlu:college-physics"))
    assert fingerprint(load_problems("hf:cais/mmlu:college_physics")) == named
    assert fingerprint(load_problems("hf:cais/mmlu:texts")) == named
    with pytest.raises(InputError, match="not clearly one of them"):
        load_problems("hf:cais/mmlu:numbers")


@pytest.mark.parametrize(
    ("name", "cause"), [("hf:no/such-set", "no data set no/such-set"), ("hf:gsm8k", "OWNER/NAME"), ("hf:../x", "OWNER")]
)
def test_a_wrong_hub_name_is_bad_input(name, cause):
    with pytest.raises(InputError, match=cause):
        load_problems(name)
