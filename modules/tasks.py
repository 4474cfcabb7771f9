"""What a strategy works on: the inputs, outputs and instructions of a signature. Mathematics is the default one.

A strategy is written in terms of a `question`, a `solution` and an `answer`, which are all text. A task gives each role
the signature's own fields in their place, and turns the replies back into that text and into typed values.
"""

import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import dspy

from ..data.fields import BOOKKEEPING, as_data, as_text, is_media, labelled, question_text, results_among
from ..data.problems import question_key
from ..data.typed_values import parsed_signature
from ..extraction.markup import has_words
from ..metrics.equivalence import equivalent
from ..metrics.yes_or_no import as_bool, require_callable, shown
from ..runtime.adapter import reading_verbatim
from ..runtime.errors import InputError
from ..runtime.labelled_fields import is_text, read_value
from ..runtime.text import has_surrogate
from ..signatures import verification_exemplars
from ..signatures.own_tasks import RAN_OUT
from ..signatures.solving import Solve
from .attempts import Step, TypedOutputs
from .calling import Demo, Draw, call, complete, predictor
from .roles import roles_of
from .task_choice import signature_of
from .task_roles import (
    ROLE_FIELDS,
    names_in,
    names_in_roles,
    reworded,
    role_for,
    with_task_instructions,
    without_working,
)
from .task_roles import Signature as Signature

SameAnswer = Callable[[dspy.Prediction, dspy.Prediction], object]

# Keywords that `dspy.Predict` keeps for itself.
_PREDICT_KEYWORDS = ("signature", "demos", "config", "lm")
# Text that the grader would work out as arithmetic, or would strip of what tells it from another.
_NOT_ARITHMETIC = re.compile(
    r"""\d[-:]\d | \d[/.]\d+[/.]\d    # A date, a time, a range, a telephone number or a version.
    | (?<![\d.,])0\d | \b[A-Za-z]+\d | \d[A-Z]  # A code, such as 007, B12 or 4F.
    | ,\s | ;                            # A list, whose order may matter.
    | \d\s+[^\W\d] | [%°€£¥]             # A unit.""",
    re.VERBOSE,
)


class Question(str):
    """All the inputs of one problem as text. `inputs` has them by name, as they were given."""

    inputs: Mapping[str, Any]
    task: "Task"
    # The different answers that its attempts have given so far.
    answers: list[tuple[dict[str, Any], str]]

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


class Task:
    """A user's signature.

    Attributes:
        inputs: The names of its inputs, and `outputs` those of its outputs.
        same_answer: The user's test of whether two predictions agree, for votes and for gold answers.
    """

    is_math = False

    def __init__(self, signature: Signature, same_answer: SameAnswer | None = None) -> None:
        self.signature, self.same_answer = signature, same_answer
        self.inputs, self.outputs = tuple(signature.input_fields), tuple(signature.output_fields)
        for name in (*set(self.outputs) & set(BOOKKEEPING), *set(self.inputs) & set(_PREDICT_KEYWORDS)):
            raise InputError(f"The name {name} is taken, so a signature cannot have such a field. Rename it.")
        if not self.inputs or not self.outputs:
            raise InputError('A signature needs an input and an output, as in "context, question -> answer: int".')
        if same_answer is not None:
            require_callable("same_answer", same_answer, "first", "second")
        self._results = list(results_among(signature.output_fields))
        self._names = names_in_roles(signature)
        self.has_working = self.is_math or "solution" in self._names.values()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def question(self, *values: Any, **named: Any) -> str:
        """The question that a call of the program asks."""
        inputs = dict(zip(self.inputs, values, strict=False)) | named
        fields = self.signature.input_fields
        missing = [name for name in self.inputs if name not in inputs and fields[name].is_required()]
        if missing or inputs.keys() - set(self.inputs) or len(inputs) != len(values) + len(named):
            given = ", ".join([*map(shown, values), *named]) or "none"
            raise InputError(f"This program takes the inputs {', '.join(self.inputs)}; it was given {given}.")
        return self._question(inputs)

    def _question(self, inputs: dict[str, Any]) -> str:
        question = Question(question_text(inputs))
        if has_surrogate(question):
            raise InputError("An input is not valid Unicode. Pass it as UTF-8.")
        defaults = {
            name: field.get_default(call_default_factory=True) for name, field in self.signature.input_fields.items()
        }
        question.inputs, question.task, question.answers = defaults | inputs, self, []
        return question

    def predictor(self, role: Signature, exemplars: Iterable[Demo] = ()) -> dspy.Predict:
        """A predictor with this task's fields in place of the `question` and `answer` of a built-in role.

        `exemplars` are the role's built-in ones, which are about mathematics.
        """
        return dspy.Predict(role_for(self.signature, role))

    def text_predictor(self, role: Signature, exemplars: Iterable[Demo], general: Iterable[Demo]) -> dspy.Predict:
        """A predictor that is shown the problem as one text, so that the `general` exemplars fit any inputs."""
        return predictor(reworded(role), general)

    def suits(self, demo: Demo) -> bool:
        """Whether a role may be shown this exemplar. The verifier's built-in ones are all about mathematics."""
        return str(demo.get("question")) not in verification_exemplars.QUESTIONS

    def call(
        self, role: str, predictor: dspy.Predict, draw: Draw, inputs: dict[str, str], demos: Sequence[Demo]
    ) -> Step:
        """Calls `predictor` once about `inputs["question"]`, as a step of `role`."""
        question = inputs["question"]
        assert isinstance(question, Question)
        notes = {name: text for name, text in inputs.items() if name != "question"}
        signature, problem = self._posed(role, predictor.signature, question, notes)
        signature = without_working(signature) if draw.direct else signature
        texts = {name: as_text(value) for name, value in problem.items()}
        demos = [demo for demo in demos if self.suits(demo) and not is_about(demo, texts)]
        with reading_verbatim(problem):
            reply = complete(predictor, draw, problem | notes, demos, signature)
        outputs = {name: as_text(reply.fields.get(name, "")) for name in signature.output_fields}
        exemplar = {} if any(map(is_media, problem.values())) else texts | notes | outputs
        recorded = {**inputs, "question": str(question)}
        step = Step(role, recorded, outputs, reply.usage, reply.cut_off, all(outputs.values()))
        step = replace(step, exemplar=exemplar, logprob=reply.logprob)
        names = {name: each for name, each in names_in(signature, self._names, self.outputs).items() if each in outputs}
        if _is_general(role) or not self._is_answer(signature, names):
            return step
        if not reply.is_finished:
            return self.failed(step, RAN_OUT)
        step = self.with_answer(step, question, {name: reply.fields.get(each, "") for name, each in names.items()})
        assert step.typed is not None
        stated = {names[name]: as_text(step.typed.values[name]) for name in self._results}
        return replace(step, exemplar=exemplar and exemplar | stated)

    def _posed(
        self, role: str, signature: Signature, question: Question, notes: Collection[str]
    ) -> tuple[Signature, dict[str, Any]]:
        """The signature to call a role with, and the problem in that signature's inputs."""
        names = names_in(signature, self._names, self.inputs)
        has_inputs = sum(each in signature.input_fields and each not in notes for each in names.values())
        if has_inputs == len(self.inputs) and not _is_general(role):
            if role != "solver":
                signature = with_task_instructions(signature, self.signature.instructions)
            return signature, {names[name]: value for name, value in question.inputs.items()}
        # Its exemplars may be about other tasks, so the instructions go with the problem.
        problem = {"question": f"Instructions: {self.signature.instructions}\n{question}"}
        signature = reworded(signature) if _is_general(role) else signature
        for name, value in question.inputs.items():
            if is_media(value):  # The text only names it.
                signature = signature.append(f"task_{name}", dspy.InputField(), self.signature.fields[name].annotation)
                problem[f"task_{name}"] = value
        return signature, problem

    def _is_answer(self, role: Signature, names: Mapping[str, str]) -> bool:
        """Whether a role gives every result. A built-in critic's `verdict`, say, is not the task's."""
        return all(
            name in names and (names[name] == self._names[name] or role.fields[name].annotation is not str)
            for name in self._results
        )

    def with_answer(self, step: Step, question: str, found: Mapping[str, Any], as_given: Collection[str] = ()) -> Step:
        """`step`, which gave the outputs that were `found`, with them as typed values and as the text of an answer.

        The outputs that `as_given` names are not held to the signature: they may be missing, or of another type.
        """
        assert isinstance(question, Question)
        values = {name: "" for name in self.outputs if name not in as_given or not found} | dict(found)
        try:
            values |= self._typed(
                {name: each for name, each in values.items() if name not in as_given or _is_empty(each)}
            )
        except ValueError as error:
            return self.failed(step, str(error))
        vote = next((vote for other, vote in question.answers if self.agree(other, values)), None)
        answer = labelled(self._results_in(values)) or '""'
        if vote is None:
            vote = f"{len(question.answers)}: {answer}"  # Two answers that `same_answer` tells apart may read the same.
            question.answers.append((values, vote))
        return self._answering(step, answer, TypedOutputs(values, vote=vote))

    def failed(self, step: Step, failure: str) -> Step:
        """`step` as one that gave no answer, for this reason."""
        return self._answering(step, "", TypedOutputs(dict.fromkeys(self.outputs), failure=failure))

    def _answering(self, step: Step, answer: str, typed: TypedOutputs) -> Step:
        own = {self._names[name] for name in self.outputs} - set(ROLE_FIELDS)
        outputs = {"solution": ""} | {name: text for name, text in step.outputs.items() if name not in own}
        return replace(step, outputs=outputs | {"answer": answer}, parsed=bool(answer), typed=typed)

    def _typed(self, found: Mapping[str, Any]) -> dict[str, Any]:
        """Working that is text may be left out, and a module may give more than its signature says."""
        values = dict(found)
        for name, field in self.signature.output_fields.items():
            is_optional = name not in self._results and is_text(field)
            if name in found and not (is_optional and _is_empty(found[name])):
                values[name] = read_value(name, field, found[name])
        return values

    def _results_in(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Without what a module adds to the signature's outputs, such as an agent's history."""
        return {name: values[name] for name in self._results if name in values} or results_among(values)

    def agree(self, first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
        """Whether two sets of outputs are the same answer."""
        if self.same_answer is None:
            return _same(as_data(self._results_in(first)), as_data(self._results_in(second)))
        returned = self.same_answer(dspy.Prediction(**first), dspy.Prediction(**second))
        if (is_same := as_bool(returned)) is None:
            raise InputError(f"same_answer must return true or false; this one returned {shown(returned)}.")
        return is_same

    def gold_of(self, problem: dspy.Example) -> dict[str, Any]:
        """The outputs for which `problem` has a gold value, as their types."""
        given = {name: problem[name] for name in self._results if problem.get(name) not in (None, "")}
        try:
            return self._typed(given)
        except ValueError as error:
            reason = str(error).replace("the reply gave", "the problem has")
            raise InputError(f"A gold answer does not fit the signature. {reason} Correct it, or the type.") from None

    def meets(self, gold: Mapping[str, Any], outputs: Mapping[str, Any]) -> bool:
        """Whether `outputs` agree with each gold value."""
        return self.agree({**outputs, **gold}, outputs)


class MathTask(Task):
    """A question in, and a final answer out, which is read and compared as the grader does. It is the default."""

    is_math = True

    def _question(self, inputs: dict[str, Any]) -> str:
        question = inputs["question"]
        if not isinstance(question, str) or not question.strip():
            raise InputError(f"The question must be text, and not empty; got {question!r}.")
        if has_surrogate(question):
            raise InputError("The question is not valid Unicode. Pass it as UTF-8.")
        return str(question)

    def predictor(self, role: Signature, exemplars: Iterable[Demo] = ()) -> dspy.Predict:
        return predictor(role, exemplars)

    def text_predictor(self, role: Signature, exemplars: Iterable[Demo], general: Iterable[Demo]) -> dspy.Predict:
        return predictor(role, exemplars)

    def suits(self, demo: Demo) -> bool:
        return True

    def call(
        self, role: str, predictor: dspy.Predict, draw: Draw, inputs: dict[str, str], demos: Sequence[Demo]
    ) -> Step:
        return call(role, predictor, draw, inputs, demos)


MATH = MathTask(Solve)


def task_for(signature: str | Signature | None, module: dspy.Module | None, same_answer: SameAnswer | None) -> Task:
    """The task that a strategy's arguments describe."""
    if module is not None and not (isinstance(module, dspy.Module) and roles_of(module)):
        raise InputError(
            f"module= takes a dspy.Module that holds a predictor, such as dspy.ChainOfThought; got {shown(module)}."
        )
    if signature is not None:
        return Task(parsed_signature(signature), same_answer)
    if module is not None:
        return Task(signature_of(module), same_answer)
    if same_answer is not None:
        raise InputError('same_answer is for a task of your own. Add a signature, such as "question -> answer".')
    return MATH


def task_of(question: str) -> Task:
    return question.task if isinstance(question, Question) else MATH


def inputs_in(question: str) -> dict[str, Any]:
    return dict(question.inputs) if isinstance(question, Question) else {"question": question}


def is_about(demo: Demo, inputs: Mapping[str, str]) -> bool:
    """Whether an exemplar has these very inputs, and so would hand the model its answer."""
    shared = [name for name in inputs if name in demo]  # An input that has a default may be left out of it.
    return bool(shared) and all(question_key(as_text(demo[name])) == question_key(inputs[name]) for name in shared)


def _is_empty(value: Any) -> bool:
    return isinstance(value, str) and not value


def _is_general(role: str) -> bool:
    """Whether a role has the same fields on every task, and so takes the problem as one text."""
    return role == "meta_prompter" or role.startswith("verifier_")


def _is_mathematics(text: str) -> bool:
    return bool(re.search(r"\d", text)) and not has_words(text) and not _NOT_ARITHMETIC.search(text)


def _same(first: Any, second: Any) -> bool:
    """Compares JSON data. Text is the same whatever its case and spacing, or if it is the same mathematics."""
    if isinstance(first, dict) and isinstance(second, dict):
        return first.keys() == second.keys() and all(_same(first[key], second[key]) for key in first)
    if isinstance(first, list) and isinstance(second, list):
        return len(first) == len(second) and all(map(_same, first, second))
    if isinstance(first, str) and isinstance(second, str):
        one, other = (question_key(text).casefold().removesuffix(".") for text in (first, second))
        return one == other or (_is_mathematics(first) and _is_mathematics(second) and equivalent(first, second))
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second)
    return bool(first == second)
