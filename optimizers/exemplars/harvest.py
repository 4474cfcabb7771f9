"""Exemplars from a program's own successes on training problems."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple, TypeVar

import dspy

from ...evaluation.default_metric import CheckerScore
from ...evaluation.records import ERROR, Evaluation, Record
from ...metrics.arithmetic import check_arithmetic
from ...metrics.dspy_metrics import Metric, judges_proofs, verdict_on
from ...modules.attempts import Attempt, Step, calls_in, prediction_of, with_samples
from ...modules.strategy import Strategy
from ...signatures.exemplars import Exemplar
from .soundness import sound_steps

Pools = dict[str, list[Exemplar]]

Item = TypeVar("Item")

SOLVER = "solver"
_NEAR_THE_BEST = 0.8
_ANSWER_WORDS = re.compile(r"\b(?:the|final|answer|is|boxed)\b", re.IGNORECASE)


@dataclass
class Harvest:
    """Exemplars by role, most promising first, and the number of layers of each kind that they came from."""

    pools: Pools = field(default_factory=lambda: defaultdict(list))
    fixed: int = 0
    kept: int = 0

    def figures(self) -> dict[str, int]:
        return {"fixed": self.fixed, "kept": self.kept, **{role: len(pool) for role, pool in self.pools.items()}}


class _Lesson(NamedTuple):
    """An attempt that ended right, and those of its calls that deserve the credit."""

    attempt: Attempt
    steps: list[Step]


def harvest(training: Evaluation, metric: Metric) -> Harvest:
    """Each problem gives at most one solution for each role that solves, and one layer, and only one that ended right.

    A layer either fixed a wrong answer or, under a gate without the key, kept a right one that was doubted. The
    program ran with its own gate, so the exemplars carry the feedback that this gate really gives.
    """
    solutions: list[_Lesson] = []
    fixes: list[_Lesson] = []
    keeps: list[_Lesson] = []
    scores = [_scores_of(record, metric) for record in training.records]
    bar = _bar([score for each in scores for score in each.values() if score], metric)
    for record, score in zip(training.records, scores, strict=True):
        right = [each for each in with_samples(record.attempts) if (score[id(each)] or 0) >= bar and _is_whole(each)]
        reflecting = [each for each in record.attempts[1:] if reflects(each)]
        by_role = {each.steps[-1].role: each for each in reversed(right) if each not in reflecting}
        solutions += [_Lesson(each, sound_steps(each, None)) for each in by_role.values()]
        for before, layer in pairwise(record.attempts):
            if layer in reflecting and layer in right:
                if (earlier := score[id(before)]) is None:
                    break  # A judge's failure does not tell a fix from a keep.
                was_right = earlier >= bar
                # With no gate, the layer's own critic judged the earlier answer, and a misjudgement is no exemplar.
                misjudged = before.gate is None and before.answer and layer.is_final != was_right
                steps = sound_steps(layer, was_right)
                if steps and not (misjudged or (was_right and training.oracle)):
                    (keeps if was_right else fixes).append(_Lesson(layer, steps))
                break

    result = Harvest(fixed=len(fixes), kept=len(keeps))
    # Short ones first, as every later prompt pays for them; and fixes and keeps in turn, to show both outcomes.
    for attempt, steps in solutions + in_turn(sorted(fixes, key=_length), sorted(keeps, key=_length)):
        for step in filter(_is_exemplary, calls_in(steps)):
            # A reflection's exemplar notes where it led, so that one which kept its answer is known under the oracle.
            outcome = {"answer": attempt.answer} if "earlier_answers" in step.inputs and not attempt.typed else {}
            result.pools[step.role].append(step.exemplar or step.inputs | step.outputs | outcome)
    if judges_proofs(metric) and (references := _references(training, result.pools.get(SOLVER, []))):
        result.pools[SOLVER] += references
    return result


def _references(training: Evaluation, earned: list[Exemplar]) -> list[Exemplar]:
    """Few models earn full marks, so the problems' own proofs stand in where this one did not. Short ones first."""
    proved = {exemplar["question"] for exemplar in earned}
    problems = [each.problem for each in training.records if each.problem.get("solution")]
    rest = [{"question": each.question, "proof": each.solution} for each in problems if each.question not in proved]
    return sorted(rest, key=lambda exemplar: len(exemplar["question"] + exemplar["proof"]))


def _scores_of(record: Record, metric: Metric) -> dict[int, float | None]:
    """The score of each attempt and sample by its `id`; None if the metric failed on it. A proof's is 1 or 0."""
    attempts = with_samples(record.attempts)
    if record.attempt_scores:
        return dict(zip(map(id, attempts), record.attempt_scores, strict=True))
    if len(attempts) == 1:
        return {id(attempts[0]): None if record.status == ERROR else record.credit}
    verdicts = {id(each): verdict_on(record.problem, prediction_of(each), metric) for each in attempts}
    return {key: None if each.status == ERROR else each.partial_score or each.correct for key, each in verdicts.items()}


def _bar(scores: Sequence[float], metric: Metric) -> float:
    """The least score of an attempt that counts as right, given all the scores above 0.

    A graded metric may never give 1, so its best quarter counts, if that is near its best. A checker has its own bar.
    """
    if not scores or isinstance(metric, CheckerScore):
        return 1.0
    return max(sorted(scores)[3 * len(scores) // 4], _NEAR_THE_BEST * max(scores))


def is_solver(role: str) -> bool:
    """Whether a role makes first attempts: in a strategy, in a user's module, or in a part of a pipeline."""
    return role.rpartition(".")[2].partition("_")[0] == SOLVER


def solvers_of(program: Strategy) -> set[str]:
    return set(filter(is_solver, program.roles()))


def is_right(record: Record, attempt: Attempt, metric: Metric) -> bool:
    return verdict_on(record.problem, prediction_of(attempt), metric).correct


def reflects(layer: Attempt) -> bool:
    """Whether a layer is more than another draw from the solver."""
    return layer.steps[-1].role != SOLVER


def _is_whole(attempt: Attempt) -> bool:
    """A reply that was cut off, skipped a part or miscalculated would teach the model to do the same."""
    if attempt.recalculation or check_arithmetic(attempt.steps[-1].outputs.get("solution", "")):
        return False
    is_borrowed = attempt.reflection and attempt.solution.endswith(attempt.reflection)
    shown = list(filter(_is_exemplary, attempt.steps))
    is_complete = all(step.parsed and not step.cut_off and all(_asked_of(step).values()) for step in shown)
    shows_working = any(step is attempt.steps[-1] and "solution" in _asked_of(step) for step in shown)
    needs_working = shows_working or attempt.outcome is not None
    return is_complete and not is_borrowed and (has_working(attempt.solution, attempt.answer) or not needs_working)


def _asked_of(step: Step) -> dict[str, str]:
    """Its outputs, without the empty `solution` of a role that is asked for none."""
    is_asked = "solution" in (step.exemplar or step.outputs)
    return {name: text for name, text in step.outputs.items() if is_asked or name != "solution"}


def _is_exemplary(step: Step) -> bool:
    return step.exemplar != {} and not step.gave_the_answer


def has_working(solution: str, answer: str) -> bool:
    return re.search(r"\w", _ANSWER_WORDS.sub("", solution.replace(answer, "", 1))) is not None


def _length(lesson: _Lesson) -> int:
    return sum(len(text) for step in lesson.attempt.steps for text in step.outputs.values())


def in_turn(*kinds: Iterable[Item]) -> list[Item]:
    """The first of each kind, then the second of each, and so on, so that even a few of them show every kind."""
    return [item for item in chain.from_iterable(zip_longest(*kinds)) if item is not None]


def taught(program: Strategy, teacher: dspy.BaseLM, roles: Iterable[str]) -> Strategy:
    """A copy in which the teacher plays these roles."""
    copy = program.changed()
    for role in roles:
        copy.roles()[role].lm = teacher
    return copy
