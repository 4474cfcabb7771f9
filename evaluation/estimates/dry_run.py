"""What a job would use, found by running the program itself on stand-in replies. No model is called or loaded."""

import math
import re
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from itertools import product
from typing import Any

import dspy

from ...data.fields import gold_among, inputs_of
from ...data.problems import Problem, question_of
from ...metrics.dspy_metrics import Metric, answer_match
from ...metrics.grader import can_be_met
from ...metrics.judges.metric import JudgedMetric
from ...modules.gates.reward import Custom, Reward
from ...modules.gates.scorer import Scorer
from ...modules.pipeline import held_by
from ...modules.strategy import Strategy
from ...runtime.adapter import MathAdapter
from ...runtime.budget.usage import Usage
from ...runtime.errors import InputError
from ...runtime.threads import map_concurrently
from ..inspection import inputs_taken_by, outputs_of
from .reply_lengths import REASONING_TOKENS, REPLY_TOKENS, ReplyLength, reply_allowance, typical_length
from .stand_ins import AGREED_ANSWER, MOST_STEPS, USUAL_STEPS, Scenario, StandIn, StandInTask, checker

# The share of problems that take the longest way through a program. The rest take the shortest.
HARD_SHARE = 0.1
ASSUMPTIONS = (
    f"Typical: {HARD_SHARE:.0%} of problems need every layer, and the rest none. Least: the shortest way through the "
    f"program, with the briefest replies. Most: every layer runs, a solution has up to {MOST_STEPS} steps, and each "
    f"reply fills its max_tokens, or else {REPLY_TOKENS:,} tokens ({REASONING_TOKENS:,} on a reasoning model) or twice "
    "its typical length. A checker's own calls are not counted."
)

# Problems are sorted by size into this many groups, and a group's smallest and largest stand for it.
_GROUPS = 4
_JUDGED_GROUPS = 64  # A verdict is one call, so many more can be rehearsed.
_CONCURRENCY = 4
_SHORT_SCENARIOS = (Scenario.PASSES, Scenario.UNREADABLE, Scenario.FAILS)
_LONG_SCENARIOS = (Scenario.UNREADABLE, Scenario.FAILS, Scenario.FAILS_LATE)
# The tokenizer is unknown. None joins words, and few cut finer than this.
_FINEST_TOKEN = re.compile(r"[A-Za-z]{1,6}|[^ ]| (?=\d)")
_MESSAGE_TOKENS = 5
# For chat templates, rare words, and the problems that are not run.
_MARGIN = 0.1
# A call that gives only these writes a line or two, whatever it thinks first.
_BRIEF_FIELDS, _BRIEF_TOKENS = {"starts", "review", "choice", "verdict"}, 40
# A DSPy setting: the names of the results of a user's task that is being rehearsed.
_RESULTS = "reflectune_rehearsed_results"

_Work = Callable[[Problem], object]


@dataclass(frozen=True)
class Estimate:
    """What a job would use: at least, at most, and typically. Each `usd` is None if a model has no known price.

    Attributes:
        reply_lengths: What `typical` takes each model's replies to be, and where it has that from.
    """

    low: Usage = Usage()  # noqa: RUF009  It is frozen.
    high: Usage = Usage()  # noqa: RUF009
    typical: Usage = Usage()  # noqa: RUF009
    reply_lengths: frozenset[ReplyLength] = field(default=frozenset(), compare=False)

    def __add__(self, other: "Estimate") -> "Estimate":
        lengths = self.reply_lengths | other.reply_lengths
        return Estimate(self.low + other.low, self.high + other.high, self.typical + other.typical, lengths)

    def scaled(self, low_factor: float, high_factor: float, typical_factor: float | None = None) -> "Estimate":
        """The typical factor is by default midway between the others."""
        usual = (low_factor + high_factor) / 2 if typical_factor is None else typical_factor
        low, high = _times(self.low, low_factor, math.floor), _times(self.high, high_factor, math.ceil)
        return Estimate(low, high, _times(self.typical, usual, round), self.reply_lengths)

    def figures(self) -> dict[str, Any]:
        ends = {"typical": self.typical, "low": self.low, "high": self.high}
        return {end: {**usage.counts(), "tokens": usage.tokens, "usd": usage.usd} for end, usage in ends.items()}


class _End(Enum):
    """Which figure of an estimate a rehearsal is for."""

    LOW = auto()
    TYPICAL = auto()
    HIGH = auto()


def estimate_pass(program: Strategy, problems: Iterable[Problem], *, metric: Metric = answer_match) -> Estimate:
    """What one run of `program` over `problems` would use, with the calls of a `metric` that is a judge's.

    None of the user's code is run, so any calls that a checker or a metric of theirs makes are not counted.
    """
    if not isinstance(held_by(program), Strategy) or program.module is not None:
        raise InputError(
            "An estimate cannot foresee the calls of your own module, and would have to run its code. Run a few "
            "problems under a budget (--max-calls, or Budget in Python), and scale what they used."
        )
    if isinstance(program.gate, Custom):
        raise InputError(
            "An estimate cannot foresee a function's decisions or calls. Give it a named gate or a Reward."
        )

    taken, outputs = inputs_taken_by(program), outputs_of(program)
    asked: list[Problem] = []
    ungradable: list[Problem] = []  # An evaluation skips these, unless it has a metric of its own.
    for given in (each if isinstance(each, dspy.Example) else dspy.Example(**each) for each in problems):
        problem = taken.checked(given, "A problem", outputs)
        is_graded = program.task.is_math and gold_among(problem, outputs)
        (ungradable if is_graded and not can_be_met(problem.answer, problem.question) else asked).append(problem)

    def solve(rehearsed: Strategy, problem: Problem) -> object:
        agreed = dict.fromkeys(gold_among(problem, outputs), AGREED_ANSWER)
        with dspy.context(**{_RESULTS: () if program.task.is_math else outputs}):
            return rehearsed.prepared_for([problem.copy(**agreed)] if agreed else [])(**inputs_of(problem))

    works = {end: partial(solve, _without_users_code(each)) for end, each in _steerable(program).items()}
    solving = _estimate_ends(works, asked) + _estimate_ends(works, ungradable).scaled(0, 1, 0)
    return solving + estimate_judging(metric, program, asked + ungradable)


def _steerable(program: Strategy) -> dict[_End, Strategy]:
    """The program to rehearse for each end. Stand-in replies cannot steer the scorer gate.

    At best its first attempt stands, and at worst none does. Typically it passes an attempt that another agrees with.
    """
    if not (isinstance(program.gate, Scorer) and program.depth and program.gate.confidence < 1):
        return dict.fromkeys(_End, program)
    return {
        _End.LOW: program.at_depth(0),
        _End.TYPICAL: program.changed(gate="agreement"),
        _End.HIGH: program.changed(gate=program.gate.changed(confidence=1)),
    }


def _without_users_code(program: Strategy) -> Strategy:
    """A program that writes the same prompts, with stand-ins for the user's checker and types."""
    has_checker = isinstance(program.gate, Reward)
    if program.task.is_math and not has_checker:
        return program
    copy = program.changed(gate=Reward(checker)) if has_checker else program.changed()
    if not program.task.is_math:
        copy.task = StandInTask(program.task.signature)
    return copy


def estimate_judging(metric: Metric, program: Strategy, problems: Sequence[Problem]) -> Estimate:
    """A verdict on what `program` makes of each problem. At the low end, rules settle all that they may."""
    if not isinstance(metric, JudgedMetric) or not problems:
        return Estimate()
    ordered = sorted(problems, key=lambda problem: sum(len(str(value)) for value in problem.values()))
    size = math.ceil(len(ordered) / _JUDGED_GROUPS)
    brief = dspy.Prediction(answer=AGREED_ANSWER, solution=AGREED_ANSWER, cut_off=False)
    lm = program.solver.lm or program.active_lm()
    usual, longest = typical_length(lm, {}).visible_tokens, reply_allowance(lm, {})

    def unsettled(problem: Problem, tokens: int, end: _End) -> Estimate:
        prediction = dspy.Prediction(answer="", solution="work " * tokens, cut_off=False)
        return _verdict(metric, _with_a_gold(problem), prediction, end)

    estimate = Estimate()
    for part in (ordered[start : start + size] for start in range(0, len(ordered), size)):
        least = _verdict(metric, part[0].copy(answer=AGREED_ANSWER), brief, _End.LOW)
        one = least + unsettled(_middle(part), usual, _End.TYPICAL) + unsettled(part[-1], longest, _End.HIGH)
        estimate += one.scaled(len(part), len(part), len(part) * (1 if least.low.calls else HARD_SHARE))
    return estimate


def estimate_verdicts(metric: JudgedMetric, cases: Sequence[tuple[Problem, dspy.Prediction]]) -> Estimate:
    return sum((_verdict(metric, *case, end) for case in cases for end in _End), Estimate())


def _verdict(metric: JudgedMetric, problem: Problem, prediction: dspy.Prediction, end: _End) -> Estimate:
    return _rehearse(partial(metric.outcome, prediction=prediction), problem, Scenario.PASSES, end)


def estimate_work(work: _Work, problems: Sequence[Problem], groups: int = _GROUPS) -> Estimate:
    """What `work` would use over all `problems`. It must reach models through Reflectune's predictors alone."""
    return _estimate_ends(dict.fromkeys(_End, work), problems, groups)


def _estimate_ends(works: Mapping[_End, _Work], problems: Sequence[Problem], groups: int = _GROUPS) -> Estimate:
    ordered = sorted(problems, key=_length)
    count = min(groups, len(ordered))
    parts = [ordered[len(ordered) * index // count : len(ordered) * (index + 1) // count] for index in range(count)]

    def rehearse(problem: Problem, scenario: Scenario, end: _End) -> Estimate:
        return _rehearse(works[end], problem, scenario, end)

    def estimate_part(part: list[Problem]) -> Estimate:
        short, long = product(_ends(min, part), _SHORT_SCENARIOS), product(_ends(max, part), _LONG_SCENARIOS)
        low = extreme(min, [rehearse(each, scenario, _End.LOW).low for each, scenario in short])
        high = extreme(max, [rehearse(each, scenario, _End.HIGH).high for each, scenario in long])
        easy, hard = (rehearse(_middle(part), each, _End.TYPICAL) for each in (Scenario.PASSES, Scenario.FAILS))
        # A hundred problems mix in whole calls, so only the last step rounds.
        hundred = easy.scaled(0, 0, 100 * (1 - HARD_SHARE)) + hard.scaled(0, 0, 100 * HARD_SHARE)
        return (Estimate(low, high) + hundred).scaled(len(part), len(part), len(part) / 100)

    return sum(map_concurrently(estimate_part, parts, _CONCURRENCY), Estimate())


def estimate_calls(lm: dspy.BaseLM, low_calls: int, high_calls: int, prompt_tokens: Sequence[int]) -> Estimate:
    """Plain calls, such as a proposer's. `prompt_tokens` is one call's least and most, as a pair or a range."""
    least, most, length = prompt_tokens[0], prompt_tokens[-1], typical_length(lm, {})
    low, high = usage_of_call(lm, least, 1, cached_share=1), usage_of_call(lm, most, reply_allowance(lm, {}))
    one = Estimate(
        low, high, usage_of_call(lm, (least + most) // 2, length.tokens, length.cached_share), frozenset([length])
    )
    return one.scaled(low_calls, high_calls)


class _Rehearsal(MathAdapter):
    """Writes each real prompt, counts it, and answers it without turning to the model."""

    def __init__(self, scenario: Scenario, end: _End) -> None:
        super().__init__()
        self.calls: list[Estimate] = []
        self._stand_in, self._end = StandIn(scenario, USUAL_STEPS if end is _End.TYPICAL else MOST_STEPS), end
        self._writer = dspy.settings.adapter or MathAdapter()
        self._lock = threading.Lock()

    def __call__(self, lm: Any, lm_kwargs: Any, signature: Any, demos: Any, inputs: Any) -> list[dict[str, Any]]:
        prompt, fields = self._writer.format(signature, demos, inputs), list(signature.output_fields)
        texts = [str(prompt.system or ""), *(message.text or "" for message in prompt.messages)]
        used, quoted = self._counted(lm, lm_kwargs, texts, fields)
        with self._lock:
            self.calls.append(used)
        return [self._stand_in.reply(fields, inputs, quoted, dspy.settings.get(_RESULTS, ()))]

    def _counted(self, lm: Any, options: Any, texts: list[str], fields: list[str]) -> tuple[Estimate, int]:
        """What one call uses at this end, and how many tokens of its reply a later prompt may quote."""
        if self._end is _End.LOW:
            words = sum(len(text.split()) for text in texts)
            return Estimate(low=usage_of_call(lm, int(words * (1 - _MARGIN)), 1, cached_share=1)), 0
        finest = sum(len(_FINEST_TOKEN.findall(text)) + _MESSAGE_TOKENS for text in texts)
        if self._end is _End.HIGH:
            allowance = reply_allowance(lm, options)
            # The rest of a longer allowance is taken to be thinking, which no later prompt quotes.
            return Estimate(high=usage_of_call(lm, math.ceil(finest * (1 + _MARGIN)), allowance)), min(
                allowance, REPLY_TOKENS
            )
        length = typical_length(lm, options)
        visible = min(length.visible_tokens, _BRIEF_TOKENS) if set(fields) <= _BRIEF_FIELDS else length.visible_tokens
        thinking = length.tokens - length.visible_tokens
        typical = usage_of_call(lm, int(finest * (1 - _MARGIN)), thinking + visible, length.cached_share)
        return Estimate(typical=typical, reply_lengths=frozenset([length])), min(visible, REPLY_TOKENS)


def _rehearse(work: _Work, problem: Problem, scenario: Scenario, end: _End) -> Estimate:
    """What `work` uses on one problem. Only the figure for `end` is filled in."""
    rehearsal = _Rehearsal(scenario, end)
    with dspy.context(adapter=rehearsal, trace=None, callbacks=[]):
        work(problem)
    return sum(rehearsal.calls, Estimate())


def usage_of_call(lm: dspy.BaseLM, prompt_tokens: int, reply_tokens: int, cached_share: float = 0) -> Usage:
    price = getattr(lm, "price", None)
    if price is None:
        return Usage(1, prompt_tokens, reply_tokens, None)
    cheaper, dearer = sorted((price.input, price.cached_input))
    rate = cached_share * cheaper + (1 - cached_share) * dearer
    return Usage(1, prompt_tokens, reply_tokens, (prompt_tokens * rate + reply_tokens * price.output) / 1e6)


def _with_a_gold(problem: Problem) -> Problem:
    """It stands for others, which a judge is asked about even if this one's gold answer is a placeholder."""
    return problem.copy(answer=f"{problem.get('answer', '')} {AGREED_ANSWER}")


def _length(problem: Problem) -> int:
    return len(question_of(problem)) + sum(map(len, problem.get("steps") or ()))


def _middle(problems: list[Problem]) -> Problem:
    return problems[len(problems) // 2]


def _ends(pick: Callable[..., Any], problems: list[Problem]) -> list[Problem]:
    """By length, which sets the tokens; and by the number of steps, which can set a verifier's calls."""
    by_length = pick(problems, key=_length)
    by_steps = pick([by_length, *problems], key=lambda problem: len(problem.get("steps") or ()))
    return [by_length] if by_steps is by_length else [by_length, by_steps]


def extreme(pick: Callable[..., Any], usages: list[Usage]) -> Usage:
    counts = {name: pick(each.counts()[name] for each in usages) for name in usages[0].counts()}
    return Usage(**counts, usd=None if any(each.usd is None for each in usages) else pick(each.usd for each in usages))


def _times(usage: Usage, factor: float, rounded: Callable[[float], int]) -> Usage:
    counts = {name: rounded(round(count * factor, 6)) for name, count in usage.counts().items()}
    return Usage(**counts, usd=None if usage.usd is None else usage.usd * factor)
