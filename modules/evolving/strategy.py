"""Evolving a population of reasoning paths."""

import copy
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar, Self

import dspy
import numpy as np

from ...data.problems import Problem, question_digest
from ...runtime.errors import InputError, require_count
from ...runtime.streaming import side_by_side
from ...signatures import evolving as prompts
from ...signatures.exemplars import SOLVE
from ...signatures.solving import Solve
from ..attempts import Attempt
from ..calling import GREEDY, SAMPLE_TEMPERATURE, call, in_layer, predictor
from ..gates.basic import GateChoice
from ..settings import count
from ..strategy import Strategy
from ..strategy_settings import optional_gate
from .evaluators import CONCURRENCY, Evaluators
from .learning import Learned, LearningResult, distinct_problems, learn_each, patterns_of
from .memory import Memory, Pattern, kin_of
from .memory_store import store
from .paths import Path
from .population import Generation, Population, describe, summary
from .saved_memory import MemorySettings, check_memory, packed, unpacked

_RECALLED = 2


class Evolve(Strategy):
    """Evolve a population of solutions with NSGA-II, for accuracy, coherence and efficiency.

    From Jinuk Lee, "Evolving Pareto-Optimal Reasoning Paths in LLMs". A prediction also has `front`: the paths of the
    first front, of which the first gives the answer.

    Args:
        depth: The number of generations. All of them run, since a right path can still become a better one.
        gate: A further check of each path, which counts towards its accuracy. The oracle alone decides that.
        population: How many paths live at once, and how many children each generation makes.
        memory: Whether remembered patterns guide some of the first paths. They are read once, at first need, and only
            `learn` and `remember` add any.
        zero_shot: Give the solver no exemplars.
    """

    name = "evolve"
    checks: ClassVar = {"gate": optional_gate, "population": count("The population", 2, 256), "memory": check_memory}
    settings_type = MemorySettings
    settings: MemorySettings

    def __init__(
        self,
        depth: int = 2,
        gate: GateChoice | None = None,
        *,
        population: int = 4,
        memory: bool = True,
        zero_shot: bool = False,
    ) -> None:
        super().__init__(
            predictor(Solve, () if zero_shot else SOLVE), depth=depth, gate=gate, population=population, memory=memory
        )
        self.critic = predictor(prompts.CheckTransitions, prompts.CHECK_TRANSITIONS)
        self.crossover = predictor(prompts.Cross, prompts.CROSS)
        self.mutation = predictor(prompts.Mutate, prompts.MUTATE)
        self.summariser = predictor(prompts.Summarise, prompts.SUMMARISE)
        self.known_kin: dict[str, set[str]] = {}
        self._remembered: set[str] = set()  # The digests in the provenance that the memory alone put there.

    def own_roles(self) -> dict[str, dspy.Predict]:
        return {"solver": self.solver, "critic": self.critic, "crossover": self.crossover, "mutation": self.mutation}

    def roles(self) -> dict[str, dspy.Predict]:
        """The summariser has no part in solving, so optimizers are not offered it."""
        return super().roles() | {"summariser": self.summariser}

    def _solve(self, question: str) -> dspy.Prediction:
        prediction = super()._solve(question)
        last = prediction.attempts[-1]
        if isinstance(last, Generation):
            prediction.front = [describe(each.path, each) for each in last.front]
        else:
            lone = Path(0, 0, "greedy", (), last.steps[0])
            prediction.front = [describe(lone, None)] if lone.is_valid else []
        return prediction

    def _attempts(self, question: str) -> list[Attempt]:
        """No attempt has a gate's decision, or the generations' leaders, which are not independent, would vote."""
        methods = self.memory.nearest(question, _RECALLED, self.known_kin.get(question_digest(question), ()))
        attempts = [self._solve_afresh(question, GREEDY)]
        if not self.depth:
            return attempts
        ask = partial(self._ask, question=question)
        others = range(1, self.settings.values["population"])
        founders = [Path(0, 0, "greedy", (), attempts[0].steps[0])]
        founders += side_by_side(partial(self._founder, question, methods), others, CONCURRENCY)
        decide = partial(self._decide, question) if self.checks_attempts else None
        rng = np.random.default_rng([int(question_digest(question), 16), getattr(self.active_lm(), "ledger_seed", 0)])
        population = Population(founders, Evaluators(question, founders, ask, decide, self.uses_oracle), ask, rng)
        for generation in range(1, self.depth + 1):
            population.breed(generation)
            calls = population.take_calls()
            if generation == 1:
                calls = calls[1:]  # The greedy call is the first attempt's.
            prompt, outcome = self.mutation.signature.instructions, population.leader.attempt.as_outcome()
            front = population.front
            attempts.append(Generation(prompt, summary(front), calls, outcome=outcome, front=front))
        return attempts

    def _founder(self, question: str, methods: list[str], number: int) -> Path:
        """Every other one goes without the patterns, so that a misleading pattern cannot carry the vote."""
        draw = in_layer(number, SAMPLE_TEMPERATURE)
        if not methods or number % 2 == 0:
            return Path(number, 0, "sample", (), self._ask("solver", draw, question=question))
        guided = copy.copy(self.solver)
        guided.signature = prompts.with_methods(self.solver.signature)
        inputs = {"methods_that_may_help": " ".join(methods), "question": question}
        return Path(number, 0, "memory", (), call("solver", guided, draw, inputs))

    @property
    def memory(self) -> Memory:
        """The patterns that this program draws on, whatever is stored after it first looked."""
        return self.settings.memory

    def learn(self, problems: Iterable[Problem], *, concurrency: int = CONCURRENCY) -> Learned:
        """Solve each problem, and add its elite patterns to the store and to this program.

        A problem with an `answer` teaches only paths that reach it. If a budget stops this, what was learned stays.
        """
        result = self.run_learning(problems, concurrency)
        if result.stopped:
            raise result.stopped.holding(result.learned)
        return result.learned

    def run_learning(self, problems: Iterable[Problem], concurrency: int) -> LearningResult:
        """Does what `learn` does, but returns a budget's stop in the result."""
        require_count("The concurrency", concurrency, minimum=1)
        listed = distinct_problems(problems)
        self.require_learning()
        # Without what these problems taught before, a second run makes the same calls, and pays for none.
        earlier = self.memory.apart_from(problem.question for problem in listed)
        program = self.changed(memory=earlier).prepared_for(
            each for each in listed if "answer" in each or not self.uses_oracle
        )
        for problem in listed:
            program.require_ready(problem.question)
        learned: list[Pattern] = []

        def learn_one(problem: Problem) -> int:
            patterns = self._stored(problem, program(question=problem.question))
            learned.extend(patterns)
            return len(patterns)

        try:
            return learn_each(learn_one, listed, concurrency)
        finally:
            self._adopt(learned)

    def remember(self, prediction: dspy.Prediction) -> int:
        """Add the elite patterns of one of this program's predictions, as `learn` does. Returns how many."""
        attempts = prediction.get("attempts")
        if not attempts or not isinstance(attempts[-1], Generation):
            raise InputError("Only a prediction of the evolve program, at depth 1 or more, has a front to remember.")
        patterns = self._stored(dspy.Example(question=attempts[0].question), prediction)
        self._adopt(patterns)
        return len(patterns)

    def require_learning(self) -> None:
        """Raise if nothing could be learned or stored. Called before anything is spent."""
        if not self.depth:
            raise InputError("At depth 0 no path is scored, so there is nothing to remember. Use depth 1 or more.")
        store([])

    def _stored(self, problem: Problem, prediction: dspy.Prediction) -> list[Pattern]:
        with dspy.context(lm=self.require_main_lm()):
            ask, model = partial(self._ask, question=problem.question), (self.summariser.lm or dspy.settings.lm).model
            patterns = patterns_of(problem, prediction.attempts[-1].front, ask, model)
        store(patterns)
        return patterns

    def _adopt(self, patterns: list[Pattern]) -> None:
        kept = self.memory.apart_from(pattern.question for pattern in patterns)
        self.settings.update(memory=Memory([*kept.patterns, *patterns]))

    def prepared_for(self, problems: Iterable[Problem]) -> Self:
        """It also notes which problems are variants of others, which their wording may not show."""
        problems = list(problems)
        prepared = super().prepared_for(problems)
        known = self.memory.kin
        kin = {question_digest(each["question"]): shared for each in problems if (shared := kin_of(each) & known)}
        if kin:
            prepared = prepared.changed()
            prepared.known_kin |= kin
        return prepared

    @property
    def provenance(self) -> dict[str, Any]:
        """It holds the patterns, so that a program file carries them, and their questions count as tuned on."""
        own = set(str(self.settings.provenance.get("tuned_on", "")).split()) - self._remembered
        self._remembered = set(self.memory.kin) - own
        carried = packed(self.memory) if self.memory.patterns else None
        for key, value in {"tuned_on": " ".join(sorted(own | self._remembered)), "memory": carried}.items():
            if value:
                self.settings.provenance[key] = value
            else:
                self.settings.provenance.pop(key, None)
        return self.settings.provenance

    @provenance.setter
    def provenance(self, provenance: dict[str, Any]) -> None:
        self.settings.provenance, self._remembered = provenance, set()
        if "memory" in provenance and self.settings.values["memory"].expected:  # As a program file is loaded.
            self.settings.update(memory=unpacked(provenance["memory"]))


def require_evolve(program: Strategy, purpose: str) -> Evolve:
    if not isinstance(program, Evolve):
        raise InputError(
            f"{purpose} needs the evolve program, since {program.name} has no memory. Use --program evolve."
        )
    return program
