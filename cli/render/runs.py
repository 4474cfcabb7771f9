"""Printing a list of runs."""

from datetime import datetime
from typing import Any

from .terminal import print_table, say, share_text

_HEADER = ("Run", "Started", "Name", "Program", "Digest", "Note", "Accuracy", "n")
# With the other columns at their widest, these make 120.
_NAME, _PROGRAM, _NOTE = 28, 20, 17


def print_runs(runs: list[dict[str, Any]]) -> None:
    if not runs:
        return say("There are no runs here yet. Make one with evaluate, sweep or compile.")
    print_table(_HEADER, map(_row, runs), text_columns=6)
    return say("Give a run's id to report, compare or trace. --json has the whole names, and your tags.")


def _row(run: dict[str, Any]) -> list[str]:
    notes = [name.replace("_", " ") for name in ("oracle", "replay", "partial", "tuned_on") if run[name]]
    if run["status"] != "finished" and not run["partial"]:
        notes.append(run["status"])
    return [
        run["run_id"][:8],
        datetime.fromisoformat(run["started"]).astimezone().strftime("%m-%d %H:%M"),
        _cut(run["name"] or "", _NAME),
        _cut((run["program_file"] or "").removeprefix("models:/"), _PROGRAM),
        (run["program_digest"] or "")[:8],
        _cut(", ".join(notes), _NOTE),
        share_text(run["accuracy"], missing=""),
        "" if run["n"] is None else str(run["n"]),
    ]


def _cut(text: str, width: int) -> str:
    """Names tend to differ at their ends, so the middle goes."""
    line, end = " ".join(text.split()), width // 2
    return line if len(line) <= width else f"{line[: width - end - 1]}…{line[-end:]}"
