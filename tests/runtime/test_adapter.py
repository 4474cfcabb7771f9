import dspy
import pytest
from support import Cut

from reflectune import MathAdapter
from reflectune.signatures import AutoPrompt, ReflectAndAnswer, Solve

LATEX = r"\frac{a}{b} \times \boxed{\nu} < \beta & \text{t} \\ {{x}}"


def predict(server, reply, signature=Solve, demos=(), **inputs):
    server.script = lambda asked: reply
    inputs = dict.fromkeys(signature.input_fields, "q") | inputs
    with dspy.context(adapter=MathAdapter()):
        return dspy.Predict(signature)(**inputs, demos=list(demos))


def test_latex_passes_through_unchanged_both_ways(server, lm):
    demo = {"question": LATEX, "solution": LATEX, "answer": r"\tfrac12"}
    prediction = predict(server, f"{LATEX}\nAnswer: \\frac{{\\pi}}{{2}}", demos=[demo], question=LATEX)
    sent = [message["content"] for message in server.requests[0].body["messages"][1:]]
    assert sent == [LATEX, f"{LATEX}\nAnswer: \\tfrac12", LATEX]
    assert (prediction.solution, prediction.answer) == (LATEX, r"\frac{\pi}{2}")


@pytest.mark.parametrize(
    ("reply", "reflection", "solution", "answer"),
    [
        ("Reflection: r\nSolution: s\nt\nAnswer: 4", "r", "s\nt", "4"),
        ("**Reflection:** r\n\n### Solution\ns\n\n**Answer:** 4", "r", "s", "4"),
        ("r\nSolution: s\nAnswer: 4", "r", "s", "4"),
        ("Reflection: so 2 + 2 = 4.", "so 2 + 2 = 4.", "Reflection: so 2 + 2 = 4.", "4"),
        ("She has 4 pens.", "", "She has 4 pens.", "4"),
        ("<think>Answer: 9</think>Reflection: r\nSolution: s\nAnswer: 4", "r", "s", "4"),
        ("", "", "", ""),
    ],
)
def test_any_reply_is_read_with_one_call(server, lm, reply, reflection, solution, answer):
    prediction = predict(server, reply, ReflectAndAnswer)
    assert (prediction.reflection, prediction.solution, prediction.answer) == (reflection, solution, answer)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Reflection: My earlier answer is 7.\nSolution: 4 + 6 = 10, so there are 10.", "10"),
        (Cut("Reflection: My earlier answer is 7.\nSolution: 4 + 6 = 10\nThen"), ""),
        (Cut("Reflection: My earlier answer is 7.\nIt overl"), ""),
        ("Solution: 9 * 2 = 18\nAnswer: <18>", "18"),
        ("Solution: 9 * 2 = 18\nAnswer: <the final answer alone>", "18"),
    ],
)
def test_the_answer_is_not_taken_from_the_reflection_or_the_format(server, lm, reply, answer):
    assert predict(server, reply, ReflectAndAnswer).answer == answer


def test_a_lone_field_keeps_lines_that_look_like_labels(server, lm):
    text = "Reflect.\nPrompt: an example\nAnswer: 4"
    assert predict(server, text, AutoPrompt).prompt == text


@pytest.mark.parametrize(
    ("text", "answer"),
    [("2 + 2 = 4, and then", ""), ("Answer: 4", ""), ("Answer: 42\nTo check th", "42"), (r"\boxed{42} as", "42")],
)
def test_a_cut_off_reply_is_marked_and_counts_only_a_finished_answer(server, lm, text, answer):
    prediction = predict(server, Cut(text))
    assert (prediction.cut_off, prediction.answer) == (True, answer)


def test_typed_fields_are_parsed_or_refused_without_a_second_call(server, lm):
    signature = dspy.Signature("question -> why, steps: list[int]")
    assert predict(server, "Why: so\nSteps: [1, 2]", signature).steps == [1, 2]
    with pytest.raises(dspy.AdapterParseError):
        predict(server, "Why: so\nSteps: many", signature, question="another")
    assert len(server.requests) == 2


def test_an_exemplar_without_its_working_is_left_out(server, lm):
    predict(server, "4", demos=[{"question": "bare", "answer": "1"}])
    assert server.requests[0].exemplars == 0


def test_a_plain_list_is_asked_for_in_words_and_not_by_a_schema(server, lm):
    predict(server, "Steps: [1, 2]", dspy.Signature("question -> steps: list[int]"))
    assert "a JSON list of whole numbers" in server.requests[0].system
    assert "items" not in server.requests[0].system
