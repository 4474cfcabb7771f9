"""Multi-layer self-reflection with auto-prompting."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import dspy

from ...runtime.errors import InputError
from ...runtime.local.catalog import is_local
from ...signatures import exemplars, own_tasks
from ...signatures.reflection import (
    BRIEF_FALLBACK,
    FIVE_PARTS,
    AnswerAgain,
    AutoPrompt,
    BriefAutoPrompt,
    Reflect,
    ReflectAndAnswer,
    Repair,
)
from ...signatures.solving import Solve
from ..attempts import Attempt, Step, best_scored, same_answer
from ..calling import SAMPLE_TEMPERATURE, in_layer
from ..feedback import feedback_on, review_inputs
from ..gates.basic import GateChoice
from ..settings import one_of, switch
from ..strategy import AnyTaskStrategy
from ..tasks import SameAnswer, Signature
from . import rereading
from .tailored_prompts import answers_the_question

REPAIR = "repair"

_PAPER_PROMPT_TEMPERATURE = 1.0
_BRIEF_PROMPT_TOKENS = 64


class MAPS(AnyTaskStrategy):
    """While the gate refuses: write a prompt for this problem, reflect, and answer again (Loureiro et al., 2025).

    Args:
        depth: The most layers of reflection. At 0 this is chain of thought.
        gate: A gate's name, an object such as `Agreement(samples=2)`, or a function of the question and the attempts.
        style: "paper" makes the three published calls in each layer. "compact" makes two short ones: a one-sentence
            prompt, then a call that reflects and answers. It is the default on `local/…` models and for a task of your
            own, and paper is otherwise. "repair" makes one call, which mends the best answer as the feedback says.
            "reread" writes no reflection: one call solves the problem afresh, under that layer's own exemplars.
        reuse_prompt: Write the tailored prompt once per question, not afresh in each layer. Rereading writes none.
        signature: Your own task, as a string or a class. Its outputs come back as their declared types.
        module: Your own module, as the solver.
        same_answer: Whether two predictions of your own task agree. By default their values are compared.
        zero_shot: Give the solver, and layers that reread, no exemplars.
        recalculate: Move a vote to the answer that its arithmetic gives, if another attempt reached that by itself.
        direct: On a task of your own, have the solver give the outputs alone, with no working before them.
    """

    name = "maps"
    settings_type = rereading.MigratingSettings
    checks: ClassVar = {
        "style": one_of((None, "paper", "compact", REPAIR, rereading.STYLE)),
        "reuse_prompt": switch,
        "direct": switch,
    }

    def __init__(
        self,
        depth: int = 3,
        gate: GateChoice = "agreement",
        style: str | None = None,
        *,
        reuse_prompt: bool = False,
        signature: str | Signature | None = None,
        module: dspy.Module | None = None,
        same_answer: SameAnswer | None = None,
        zero_shot: bool = False,
        recalculate: bool = False,
        direct: bool = False,
    ) -> None:
        options = {"style": style, "reuse_prompt": reuse_prompt, "recalculate": recalculate, "direct": direct}
        super().__init__(signature, module, same_answer, zero_shot, depth=depth, gate=gate, **options)
        # Every style's predictors exist, so that DSPy can load any style's state into any MAPS.
        self.meta_prompter = self.task.text_predictor(AutoPrompt, exemplars.AUTO_PROMPT, own_tasks.AUTO_PROMPT)
        self.reflector = self.task.predictor(Reflect, exemplars.REFLECT)
        self.answerer = self.task.predictor(AnswerAgain, exemplars.ANSWER_AGAIN)
        self.compact_meta_prompter = self.task.text_predictor(
            BriefAutoPrompt, exemplars.BRIEF_AUTO_PROMPT, own_tasks.BRIEF_AUTO_PROMPT
        )
        self.compact_reflector = self.task.predictor(ReflectAndAnswer, exemplars.REFLECT_AND_ANSWER)
        self.rereader = self.task.predictor(Solve, exemplars.SOLVE_IN_FULL)
        if not self.task.is_math:
            self.repairer = self.task.predictor(Repair)
        if zero_shot and module is None:  # A user's module keeps its own exemplars.
            self.make_zero_shot()

    def make_zero_shot(self) -> None:
        self.solver.demos, self.rereader.demos = [], []

    @property
    def style(self) -> str:
        if self.settings.values["style"] is not None:
            return str(self.settings.values["style"])
        is_brief = not self.task.is_math or (self.main_lm() and is_local(self.active_lm().model))
        return "compact" if is_brief else "paper"

    @style.setter
    def style(self, style: str | None) -> None:
        self.settings.update(style=style)

    def _require_fit_for_task(self) -> None:
        super()._require_fit_for_task()
        style = self.settings.values["style"]
        if style == REPAIR and self.task.is_math:
            raise InputError(
                "The repair style writes no working, so it is not for the built-in math task. Use compact, or give a "
                "signature of your own."
            )
        if style == rereading.STYLE and not self.task.is_math:
            raise InputError(
                "The reread style is for the built-in math task. Leave it out, or leave out signature and module."
            )

    def _is_run_by_module(self, role: dspy.Predict) -> bool:
        return role is self.repairer or super()._is_run_by_module(role)

    def _layer_roles(self) -> dict[str, dspy.Predict]:
        if self.style == REPAIR:
            self._require_fit_for_task()  # Mathematics has no repairer, and the style may have been set later.
            return {"repairer": self.repairer}
        if self.style == rereading.STYLE:
            return {rereading.ROLE: self.rereader}
        if self.style == "compact":
            return {"meta_prompter": self.compact_meta_prompter, "reflector": self.compact_reflector}
        return {"meta_prompter": self.meta_prompter, "reflector": self.reflector, "answerer": self.answerer}

    def resolved_settings(self) -> dict[str, Any]:
        return {**super().resolved_settings(), "style": self.style}

    def _retry(self, question: str, attempts: Sequence[Attempt]) -> Attempt:
        if self.style == rereading.STYLE:
            # It solves afresh, so with no model of its own it runs on the solver's.
            with dspy.context(lm=self.solver.lm or dspy.settings.lm):
                return rereading.reread(self.rereader, question, len(attempts))
        if self.style == REPAIR:
            return self._repair(question, attempts)
        prompt, steps = self._tailor_prompt(question, attempts)
        draw = in_layer(len(attempts))
        steps.append(self._ask("reflector", draw, prompt=prompt, **review_inputs(question, attempts)))
        reflection = steps[-1].outputs.get("reflection", "")
        if self.style == "paper":
            steps.append(self._ask("answerer", draw, question=question, reflection=reflection))
        return Attempt(prompt, reflection, tuple(steps))

    def _repair(self, question: str, attempts: Sequence[Attempt]) -> Attempt:
        """Mends the best-scored answer, and of equals the latest, so that no layer builds on a repair that did harm.

        An answer that has come back would only come back again, so the solver then starts afresh.
        """
        *earlier, last = attempts
        if any(same_answer(each, last, question) for each in earlier):
            return super()._retry(question, attempts)
        best = best_scored(reversed(attempts)) or last
        assert best.gate is not None
        notes = {"last_answer": best.answer or "no answer", "feedback": best.gate.feedback}
        draw = in_layer(len(attempts), 0.0 if best is last else SAMPLE_TEMPERATURE)
        step = self._ask("repairer", draw, question=question, **notes)
        return Attempt(self.repairer.signature.instructions, step.outputs.get("reflection", ""), (step,))

    def _tailor_prompt(self, question: str, attempts: Sequence[Attempt]) -> tuple[str, list[Step]]:
        layer = len(attempts)
        if layer > 1 and self.settings.values["reuse_prompt"]:
            return attempts[1].prompt, []
        if self.style == "paper":
            draw, fallback = in_layer(layer, _PAPER_PROMPT_TEMPERATURE), FIVE_PARTS
        else:
            draw, fallback = in_layer(layer, SAMPLE_TEMPERATURE, _BRIEF_PROMPT_TOKENS), BRIEF_FALLBACK
        feedback = feedback_on(attempts)
        step = self._ask("meta_prompter", draw, question=question, **{"feedback": feedback} if feedback else {})
        if answers_the_question(step.outputs["prompt"], question, self.task.outputs):
            # A reflector would copy that working, right or wrong. No optimizer may take the call for an exemplar.
            step = replace(step, parsed=False, gave_the_answer=True)
            if trace := dspy.settings.trace:
                trace[:] = [call for call in trace if call[2].get("prompt") != step.outputs["prompt"]]
        return step.outputs["prompt"] if step.parsed and not step.cut_off else fallback, [step]
