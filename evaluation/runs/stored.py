"""A finished run's records and program, read back with no model and no call."""

from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from ...runtime.budget.usage import Usage
from ...runtime.errors import InputError
from ...tracking.labels import is_own_tag
from ...tracking.logged_run import MOST_LISTED, LoggedRun
from ..records import Evaluation
from .record_file import CONTROL_RECORDS, RECORDS, TUNED_ON, from_bytes


class StoredRun(LoggedRun):
    """A logged run, with the results that its files hold."""

    def evaluation(self) -> Evaluation:
        """The run's records. A sweep's are its best setting's, and a compile's are the kept program's."""
        result = self._records(RECORDS)
        if result is None:
            raise InputError(self._why_no_records())
        paid = Usage()
        if "paid_calls" in self.metrics:
            calls, prompt, completion = (int(self.metrics[f"paid_{name}"]) for name in paid.counts())
            paid = Usage(calls, prompt, completion, self.metrics.get("paid_usd"))
        return replace(result, run_id=self.id, paid=paid)

    def summary(self) -> dict[str, Any]:
        """What a list of runs shows. The score leaves out the problems that the program was tuned on, if it can."""
        held_out = "held_out_" if "held_out_accuracy" in self.metrics else ""
        named = ("command", "program_file", "program_digest", "registered_as", "model", "data")
        caveats = {name: self.tags.get(name, "").lower() == "true" for name in ("oracle", "replay", "partial")}
        was_chosen_here = self.tags.get("split") == "validation" or self.tags.get("command") == "sweep"
        is_tuned_on = was_chosen_here or ("problems_tuned_on" in self.tags and not held_out)
        accuracy, n = self.metrics.get(f"{held_out}accuracy"), self.metrics.get(f"{held_out}n")
        if "program_file" in self.tags and "recommended_accuracy" in self.metrics:  # That is the one a sweep saves.
            accuracy, n = self.metrics["recommended_accuracy"], self.metrics.get("n")
        return {
            "run_id": self.id,
            "name": self.name,
            "started": datetime.fromtimestamp(self.started / 1000, UTC).isoformat(timespec="seconds"),
            "status": self.status.lower(),
            **{name: self.tags.get(name) for name in named},
            "accuracy": accuracy,
            "n": None if n is None else int(n),
            **caveats,
            "tuned_on": is_tuned_on and accuracy is not None,
            "tags": {key: value for key, value in self.tags.items() if not is_own_tag(key)},
        }

    def control(self) -> Evaluation | None:
        """The records of resampling at the same cost, if a sweep held this setting against it."""
        return self._records(CONTROL_RECORDS)

    def program_json(self) -> dict[str, Any] | None:
        return self.read_json("program.json")

    def tuned_on(self) -> frozenset[str]:
        """The digests of the problems that the run's program was tuned on."""
        provenance = (self.program_json() or {}).get("provenance") or self.read_json(TUNED_ON) or {}
        return frozenset(str(provenance.get("tuned_on", "")).split())

    def _records(self, file: str) -> Evaluation | None:
        content = self.read(file)
        return None if content is None else from_bytes(content, f"{file} of run {self}")

    def _why_no_records(self) -> str:
        if self.tags.get("command") == "study" and (cells := self.children()):
            listed = ", ".join(map(str, cells[:MOST_LISTED]))
            return (
                f"Run {self} is a study, whose tables are in its artifact table.txt. Name one of its {len(cells)} "
                f"cells, such as: {listed}."
            )
        for table in filter(self.has_table, ("solutions.json", "proofs.json")):
            return (
                f"Run {self} has its results only in the table {table}, as release 0.1.0 logged a verifier's or a "
                "judge's. Run its command again, which repeats no call."
            )
        if self.command == "robustify":
            return f"Run {self} made variants, and answered none. Evaluate a program on their file, and name that run."
        if self.tags.get("command") == "evolve":
            return (
                f"Run {self} searched for a construction, so it has no answers to problems. `reflectune ui` shows its "
                "score, best.json and plots, and compares it with other searches. Name a run of a program that solves."
            )
        if self.status == "RUNNING":
            return f"Run {self} has no results yet. Wait for it to end."
        if self.metrics.get("n"):
            return (
                f"The files of run {self} are missing from its artifact store, which may have been moved. Put them "
                "back, or run its command again, which repeats no call."
            )
        return f"Run {self} ended ({self.status.lower()}) with no results. Run its command again, or name another."


open_run = StoredRun.open
