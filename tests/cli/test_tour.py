"""The tour replays the shipped recording, and calls no model."""

import json
from pathlib import Path

import pytest

from reflectune import load_problems
from reflectune.data.problems import SPLITS
from reflectune.modules.shipped import RECORDING


@pytest.mark.mlflow
def test_it_ends_in_a_report_that_is_labelled_as_a_replay(cli, no_plots):
    outcome = cli("tour")
    assert outcome.code == 0, outcome.err
    assert "Depth 4: Better than depth 0" in outcome.out
    assert "Paid for 0 calls" in outcome.out
    assert "Replay: " in outcome.out and "Replay: " in Path("tour.html").read_text(encoding="utf-8")
    assert max(map(len, outcome.out.splitlines())) <= 120


def test_it_leaves_another_file_of_the_recordings_name_alone(cli):
    Path(RECORDING.name).write_text("mine")
    outcome = cli("tour")
    assert (outcome.code, Path(RECORDING.name).read_text()) == (2, "mine")


def test_the_recording_is_of_our_own_problems():
    generated = {each.question: each.answer for split in SPLITS for each in load_problems("generated:p1", split)}
    rows = [json.loads(line) for line in RECORDING.read_text(encoding="utf-8").splitlines()]
    assert [generated[row["question"]] for row in rows] == [row["answer"] for row in rows]
    assert {len(row["responses"]) for row in rows} == {5}
