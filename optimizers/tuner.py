"""The DSPy optimizer that tunes exemplars and depth."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib.metadata import version

from dspy.teleprompt import Teleprompter

from ..data.problems import Problem, digests, fingerprint
from ..data.splits import distinct
from ..evaluation.gold_check import report_unreadable_gold
from ..evaluation.logbook import log_depths, log_result, logged_command, run_name
from ..evaluation.runner import DEFAULT_CONCURRENCY, Runner, checked_problems
from ..evaluation.tracking import Run
from ..metrics.dspy_metrics import Metric, answer_match
from ..modules.strategy import Strategy, require_strategy
from ..runtime import progress
from ..runtime.errors import InputError, require_count
from .harvest import SOLVER, Harvest, harvest
from .ranking import rank
from .search import Trial, search
from .space import Candidate, Space


@dataclass(frozen=True)
class Tuning:
    program: Strategy
    best: Trial
    trials: list[Trial]
    harvest: Harvest


class ReflectionTuner(Teleprompter):
    """Tunes a strategy's exemplars and depth.

    It runs the program on the training problems and keeps, as exemplars, the solutions and layers that ended right.
    Optuna then searches their choice and count for each role, and the depth up to the program's own, on the
    validation problems. The untuned program is always a candidate, and a tie goes to the one that uses fewer tokens.
    The winner's validation score is optimistic: measure it on problems that were in neither list.

    Args:
        metric: Any DSPy metric. An answer is right at a score of 1.
        trials: The most passes over the validation problems, the untuned program's included.
        max_exemplars: The most harvested exemplars for one role.
        tune_solver: Whether the solver's exemplars are searched too. Changing them pays for every problem again;
            changing the others pays only for the problems that reach reflection.
        seed: Seeds Optuna's sampler.
        concurrency: How many problems run at once.
        experiment: The MLflow experiment, when no run is active to nest under.
    """

    def __init__(
        self,
        metric: Metric = answer_match,
        *,
        trials: int = 8,
        max_exemplars: int = 4,
        tune_solver: bool = True,
        seed: int = 0,
        concurrency: int = DEFAULT_CONCURRENCY,
        experiment: str | None = None,
    ) -> None:
        super().__init__()
        require_count("The number of trials", trials, minimum=1)
        require_count("The number of exemplars", max_exemplars)
        require_count("The seed", seed, maximum=2**32 - 1)
        self._runner = Runner(metric, concurrency)
        self._trials, self._max_exemplars, self._tune_solver = trials, max_exemplars, tune_solver
        self._seed, self._experiment = seed, experiment

    def compile(
        self, student: Strategy, *, trainset: Iterable[Problem], valset: Iterable[Problem] | None = None
    ) -> Strategy:
        """A tuned copy of `student`, with the search's summary in `provenance`.

        Without `valset`, every second training problem validates. A training problem that is also in `valset` is
        left out of training.
        """
        require_strategy(student, "ReflectionTuner")
        train, validation = _separate(checked_problems(trainset, "trainset"), valset)
        splits = {"train": train, "validation": validation}
        report_unreadable_gold(train + validation, self._runner.metric)
        with logged_command("compile", student, splits, self._experiment) as (run, _):
            tuning = self._tune(student, train, validation, run)
            log_result(run, tuning.program, tuning.best.result, "validation")
        return tuning.program

    def _tune(self, student: Strategy, train: list[Problem], validation: list[Problem], run: Run) -> Tuning:
        untuned = student.pinned().prepared_for(train + validation)
        harvested = self._harvest(untuned, train)
        run.log(
            {"trials": self._trials, "max_exemplars": self._max_exemplars, "tune_solver": self._tune_solver},
            {f"harvest_{name}": count for name, count in harvested.figures().items()},
        )
        space = Space(untuned, harvested.pools, self._max_exemplars)

        def run_trial(number: int, candidate: Candidate) -> Trial:
            program = space.build(candidate)
            name = f"trial {number}" if number else "trial 0: untuned"
            with run.child(run_name(name, program)) as child:
                label = f"Validating {number + 1} of at most {1 if space.is_empty else self._trials}"
                runner = replace(self._runner, model_is_proven=number > 0)
                by_depth = runner.run_depths(program, validation, range(candidate.depth + 1), label)
                trial = Trial(number, candidate, program, by_depth)
                child.log({"trial": number, "deepest_tried": candidate.depth})
                log_result(child, trial.program, trial.result, "validation")
                log_depths(child, by_depth)
            return trial

        trials = search(space, self._trials, self._seed, run_trial)
        best = min(trials, key=lambda trial: rank(trial.result))
        run.log(tags={"best_trial": best.number})
        # Not marked `_compiled`: DSPy leaves such a module out of the saved state of any module that holds it.
        tuned = best.program.changed(gate=student.gate) if student.uses_oracle else best.program.changed()
        tuned.provenance = {
            "optimizer": "reflection",
            "versions": {name: version(name) for name in ("reflectune", "dspy")},
            "seed": self._seed,
            "train": {"n": len(train), "fingerprint": fingerprint(train)},
            "validation": {**best.result.figures(), "fingerprint": fingerprint(validation)},
            "harvest": harvested.figures(),
            "trials": len(trials),
            "best_trial": best.number,
            "run_id": run.id,
            "tuned_on": " ".join(sorted(student.tuned_on.union(*map(digests, train + validation)))),
        }
        return Tuning(tuned, best, trials, harvested)

    def _harvest(self, program: Strategy, train: list[Problem]) -> Harvest:
        reflects = program.depth > 0 and len(program.roles()) > 1
        if self._trials == 1 or not self._max_exemplars or not (reflects or self._tune_solver):
            progress.notify("These settings leave no exemplars to search, so the training problems are not run.")
            return Harvest()
        harvested = harvest(self._runner.run(program, train, "Harvesting exemplars"), self._runner.metric)
        if not self._tune_solver:
            harvested.pools.pop(SOLVER, None)
        if reflects and program.nests and not harvested.fixed + harvested.kept:
            progress.notify(
                "No reflection ended right on the training problems, so there are no reflection exemplars to try. "
                "More training problems, or harder ones if the model solves them all, may give some."
            )
        elif not harvested.pools:
            progress.notify("No training problem was solved, so there are no exemplars to try.")
        return harvested


def _separate(train: list[Problem], valset: Iterable[Problem] | None) -> tuple[list[Problem], list[Problem]]:
    validation = distinct(train)[1::2] if valset is None else checked_problems(valset, "valset")
    train = distinct(train, apart_from=validation)
    if not train or not validation:
        raise InputError(
            "Tuning needs training and validation problems with different questions: an exemplar made from a problem "
            "cannot be judged on it. Give more problems, or a separate valset."
        )
    return train, validation
