"""Finding the final answer in a reply. The adapter and the grader share this, and it never sees a gold answer."""

import re

_NUMBER = re.compile(
    r"""(?<![\w.^{])
    (?:(?<![\w)\]}%])[-\u2212](?:\\?[$€£])?)?       # a sign, but not the minus in 7-3
    (?:\d+\ \d+/\d+                                 # a mixed number
      |(?:\d{1,3}(?:(?:,|\{,\}|\\,)\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:[eE][-+]?\d+|/\d+)?
      |\.\d+)
    (?:\ ?\\?%|\ (?:thousand|million|billion)\b)?""",
    re.VERBOSE,
)
_BOLD = re.compile(r"(?<![\w)])\*\*(?=\S)([^*\n]{1,300})\*\*")  # not the powers in x**2 + y**2
_BOX = re.compile(r"\\(?:boxed|fbox)\s*\{")
_STATEMENT = re.compile(
    r"(?:^[ \t]*####(?![ \t]*(?:step|final|answer|solution|\d+\.[ \t]+[a-z]))|(?<=\S[ \t])####"
    r"|\banswer(?:[ \t]+is\b[ \t]*:?|[ \t]*[:=])|^[# \t]*(?:final[ \t]+)?answer[ \t]*$)",
    re.IGNORECASE | re.MULTILINE,
)
_FIRST_LINE = re.compile(r"\s*((?:\\\[.{0,500}?\\\]|\$\$.{0,500}?\$\$|[^\n])*)", re.DOTALL)
# A dollar sign opens mathematics only if another closes it; "$5 and $6" are prices.
_MATH = re.compile(
    r"\$\$(.{1,500}?)\$\$|\\\[(.{1,500}?)\\\]|\\\((.{1,500}?)\\\)|(?<!\\)\$([^$\n]{1,500})\$(?!\d)", re.S
)
_WORD = re.compile(
    r"(?<![\\A-Za-z\d])(?:(?!(?:sqrt|sin|cos|tan|log|exp|inf|and)\b)[A-Za-z]{3,}|(?i:is|it|so|we|he|of|to|or|no|cm|km|kg)\b)"
)
_LATEX_TEXT = re.compile(r"\\(?:text\w*|mathrm|mbox|begin|end|operatorname)\{[^{}]*\}")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|\n")
_UNIT = re.compile(r"(?: (?!thousand|[mb]illion)[A-Za-z]{3,20}){1,3}$")
_LONGEST_ANSWER = 2000


def extract_answer(reply: str, *, cut_off: bool = False) -> str:
    """The answer that `reply` commits to, or "" if there is none.

    The last box or stated answer wins; failing both, the closing sentence gives it. A `cut_off` reply has an answer
    only if it stated one and went on, since its last number may be a middle step or lack digits.
    """
    text = _BOLD.sub(r"\1", without_thinking(reply))
    if cut_off and not _last_box(text):
        text = text.rpartition("\n")[0]
    stated = _stated_answer(text)
    if stated or cut_off:
        return stated
    text = _STATEMENT.sub("", text).strip()
    if "\n" not in text and len(text) <= _LONGEST_ANSWER and (" " not in text or not _has_words(text)):
        return _read_phrase(text)
    for sentence in reversed(_SENTENCE_END.split(text)):
        if quantities := _quantities(sentence[-_LONGEST_ANSWER:]):
            return quantities[-1]
    return ""


def read_answer(value: str) -> str:
    """The answer in a field that holds nothing else, such as "14 bowls", "$\\frac{1}{2}$" or "no solution"."""
    text = _BOLD.sub(r"\1", value.strip())
    return extract_answer(text) if "\n" in text else _stated_answer(text) or _read_phrase(text[:_LONGEST_ANSWER])


def read_gold(gold: str) -> str:
    """As `read_answer`, but "" for prose with several quantities and no stated answer: a guess would mark wrongly."""
    answer = read_answer(gold)
    picked_from_prose = _has_words(gold) and _NUMBER.fullmatch(answer) and not _stated_answer(gold)
    return "" if picked_from_prose and len(_quantities(gold)) > 1 else answer


def without_thinking(reply: str) -> str:
    """Some servers send only the closing tag, and a reply that was cut off has only the opening one."""
    return reply.rpartition("</think>")[2].partition("<think>")[0]


def _stated_answer(text: str) -> str:
    box_at, box = _last_box(text) or (-1, "")
    for statement in reversed(list(_STATEMENT.finditer(text))[-20:]):
        if statement.start() < box_at:
            break
        line = _FIRST_LINE.match(text[statement.end() : statement.end() + _LONGEST_ANSWER])
        if line and (answer := _read_phrase(_SENTENCE_END.split(line[1].replace("\n", " "))[0])):
            # "This answer is consistent with…" is a remark, unlike "Answer: no solution".
            is_remark = (
                statement[0].lower().rstrip().endswith("is") and _has_words(answer) and (box or len(answer.split()) > 3)
            )
            if not is_remark:
                return answer
    with_unit = re.fullmatch(r"[-\\$\d.,/]*\d [A-Za-z ]{3,}", box)
    return _read_phrase(box) if with_unit else box


def _last_box(text: str) -> tuple[int, str] | None:
    """Where the last closed box ends, and what it holds."""
    for opening in reversed(list(_BOX.finditer(text))[-20:]):
        depth = 1
        for brace in re.finditer(r"\\.|[{}]", text[opening.end() : opening.end() + _LONGEST_ANSWER]):
            depth += {"{": 1, "}": -1}.get(brace[0], 0)
            if depth == 0:
                if content := text[opening.end() : opening.end() + brace.start()].strip():
                    return opening.end() + brace.end(), content
                break
    return None


def _read_phrase(phrase: str) -> str:
    """A phrase that states an answer: mathematics is kept whole, and prose gives its first quantity."""
    phrase = phrase.strip().removesuffix(".").strip(" `")
    if slot := re.fullmatch(r"<([^<>,]*)>", phrase):  # Prompts show the format as "Answer: <…>", and models copy it.
        phrase = "" if "answer" in slot[1] else slot[1]
    if re.search(r"[\\^]", phrase) and not _has_words(bare := _UNIT.sub("", phrase)):
        phrase = bare
    if whole := _MATH.fullmatch(phrase):
        return _inside(whole)
    if not _has_words(phrase):
        result = (
            phrase.rpartition("=")[2] if re.fullmatch(r"[-+*/x\u00d7\u00f7$\d\s().,=]*\d\s*=[^=]+", phrase) else phrase
        )
        return result.strip() if re.search(r"\w", result) else ""
    if len(_quantities(phrase)) > 1 and re.search(r"\bor\b", phrase):
        return phrase  # A hedge: no one of its numbers may be taken for the answer.
    quantities = _quantities(phrase.rpartition("=")[2]) or _quantities(phrase)
    return quantities[0] if quantities else phrase


def _quantities(sentence: str) -> list[str]:
    """The numbers and the stretches of marked-up mathematics in `sentence`, in order."""
    found, position = [], 0
    for span in _MATH.finditer(sentence):
        if not _has_words(_inside(span)):
            found += _NUMBER.findall(sentence[position : span.start()])
            if re.search(r"\d|\\", _inside(span)):
                found.append(_inside(span).rpartition("=")[2].strip())
            position = span.end()
    return [quantity for quantity in found + _NUMBER.findall(sentence[position:]) if quantity]


def _inside(math: re.Match[str]) -> str:
    return next(group for group in math.groups() if group is not None).strip()


def _has_words(text: str) -> bool:
    return _WORD.search(_LATEX_TEXT.sub("", text)) is not None
