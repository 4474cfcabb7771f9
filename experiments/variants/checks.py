"""What a variant must pass, and the reasons for which one is dropped."""

import re
from collections.abc import Iterable

from ...metrics.quantities.formulas import blanked, formula_spans, formulas
from ...metrics.quantities.reading import Quantity, quantities, with_what_follows

REASONS = {
    "cut_off": "the reply ran out of tokens",
    "no_proposal": "the reply held nothing that could be used",
    "copied": "the reply repeats an exemplar or the prompt",
    "solved": "it gives an answer or working",
    "quantity_lost": "a quantity or formula is missing",
    "quantity_added": "it has a quantity or formula that the original lacks",
    "quantity_changed": "a quantity, its unit or a formula is different",
    "relation_changed": "a comparison, bound, condition or negation changed",
    "no_question": "it asks nothing",
    "unrelated": "it lost a name, or keeps too few of the original's words",
    "unsafe_names": "each renaming could change the problem or its answer",
    "may_matter": "the added sentence could bear on the answer",
    "answer_not_a_number": "only a plain numeric answer can be recomputed",
    "no_numbers": "no number in digits can be changed on its own",
    "program_failed": "a program gave no number",
    "program_wrong": "the program missed the gold answer on the original numbers",
    "hard_coded": "the program holds a number that the question does not give, or ignores those that it does",
    "number_unused": "the program ignores a number, which new ones could contradict",
    "no_fitting_numbers": "no new numbers gave an answer and steps of the original's kind",
    "programs_disagree": "a second program gave another answer on the new numbers",
    "unchanged": "it is the original again",
    "duplicate": "it repeats another variant or problem",
}

_WORKING = re.compile(
    r"(?i)\\boxed|####|```|=|\b(?:answer|solution|result|proof)\**(?: is\b|:)|\bstep \d|\b(?:therefore|thus|hence)\b"
)
_ASKING = re.compile(
    r"(?i)\?|\b(?:find|compute|calculate|determine|evaluate|simplify|solve|prove|show|express|work out|figure out|"
    r"how (?:many|much|long|far|old)|what is)\b"
)
_PROVING = re.compile(r"(?i)\b(?:prove|show that|demonstrate|establish)\b")
# A rewording may swap the words within one of these, but may not bring in the idea or lose it.
_RELATIONS = [
    re.compile(rf"(?i)\b(?:{words})\b")
    for words in (
        "more|greater|larger|bigger|older|taller|longer|heavier|faster|higher|additional|extra|another",
        "less|fewer|smaller|younger|shorter|lighter|slower|lower|cheaper",
        "at least|minimum|minimal|least|smallest|fewest",
        "at most|maximum|maximal|greatest|largest",
        r"not|no|never|none|cannot|neither|\w+n['\u2019]t",
        *("odd", "even", "primes?", "positive", "negative", "distinct|different"),
        *("non-?negative", "non-?zero", "integers?|(?:whole|natural) numbers?", "reals?", "rational", "irrational"),
        *("consecutive", "inclusive", "identical|indistinguishable", "distinguishable", "replacement"),
        *("acute", "obtuse", "isosceles", "equilateral", r"regular \w+(?:gon|hedron)s?", "convex", "congruent"),
        *("parallel", "perpendicular", "tangents?", "right[- ](?:angle[sd]?|triangles?)"),
    )
]
# A rewording may drop one of these for a synonym, but may not trade it for another of its line.
_RIVALS = [
    [re.compile(rf"(?i)\b(?:{words})\b") for words in line.split()]
    for line in (
        r"increas\w+ decreas\w+|reduc\w+",
        "before|ago|earlier after|later",
        "profits?|gain(?:s|ed)? loss|loses?|lost",
        "gives?|gave takes?|took",
        "oldest youngest",
        "sum product difference quotient remainder",
        "area perimeter|circumference volume",
        "radius|radii diameters?",
        "mean|average median mode",
    )
]
_SMALL_WORDS = (
    "a about after all also an and any are as at be been before but by can could did do does each every for from had "
    "has have he her hers him his how i if in into is it its many much my now number of off on only or our out per "
    "she so some than that the their them then there these they this those to total up was we were what when where "
    "which while who will with would you your"
)
COMMON = frozenset(_SMALL_WORDS.split())
_SINGULARS = {"children": "child", "people": "person", "mice": "mouse", "geese": "goose", "teeth": "tooth"}
_LEAST_KEPT = 1 / 3
_WORDS_TO_JUDGE_BY = 6


class Dropped(Exception):
    """`reason` is a key of `REASONS`, and `text` is what was refused."""

    def __init__(self, reason: str, text: str = "") -> None:
        super().__init__(REASONS[reason])
        self.reason, self.text = reason, text


def wording(text: str) -> str:
    """Two texts with the same wording differ only in case, spacing and punctuation."""
    return " ".join(re.findall(r"\d+(?:[.,]\d+)*|\w+|[-+*/=<>^%]", text.casefold()))


def stem(word: str) -> str:
    """One form for a noun's singular and plural. It need not be a word."""
    word = re.sub("men$", "man", word.casefold())
    word = re.sub("(?:ves|ve|fe)$", "f", _SINGULARS.get(word, word))
    return re.sub(r"(?:ies|ie|(?<![aeou])y|es|e|(?<![su])s)$", "", word) if len(word) > 2 else word


def content_words(text: str) -> list[str]:
    words = re.findall(r"[^\W\d_]{2,}", blanked(text, formula_spans(text)).casefold())
    return [stem(word) for word in words if word not in COMMON]


def asks(text: str) -> bool:
    return bool(_ASKING.search(text))


def has_relation(text: str) -> bool:
    return any(relation.search(text) for relation in _RELATIONS)


def require_original(text: str, shown: Iterable[str]) -> None:
    """`shown` is what the prompt held besides the problem."""
    if any(f" {wording(each)} " in f" {wording(text)} " for each in shown):
        raise Dropped("copied", text)


def require_unsolved(original: str, variant: str, gold: str) -> None:
    """A number that the original gives is no leak, even if it is also the answer."""
    has_working = len(_WORKING.findall(variant)) > len(_WORKING.findall(original))
    answers = {each.value for each in quantities(gold)}
    added = {each.value for each in quantities(variant)} - {each.value for each in quantities(original)}
    # A lone letter is a choice's label, or a word.
    said = f" {wording(gold)} " if len(gold) > 1 and not answers else None
    is_said = said and f" {wording(variant)} ".count(said) > f" {wording(original)} ".count(said)
    if has_working or is_said or (len(answers) == 1 and answers <= added):
        raise Dropped("solved", variant)


def require_same_quantities(original: str, variant: str) -> None:
    before, after = quantities(original), quantities(variant)
    old, new = formulas(original), formulas(variant)
    lost, added = before - after or old - new, after - before or new - old
    if lost or added:
        raise Dropped(f"quantity_{'changed' if lost and added else 'lost' if lost else 'added'}", variant)
    was, now = _counts(original), _counts(variant)
    if any((value, thing) in was - now for value, other in now - was for n, thing in now - was if (n, other) in was):
        raise Dropped("quantity_changed", variant)  # Two numbers have traded the things that they count.


def _counts(text: str) -> set[tuple[Quantity, str]]:
    following = ((each, re.match(r" ([a-z]+)", rest)) for each, rest in with_what_follows(text))
    return {(each, stem(word[1])) for each, word in following if word and word[1] not in COMMON}


def require_same_story(original: str, variant: str) -> None:
    """As far as words can tell."""
    if asks(original) and not asks(variant):
        raise Dropped("no_question", variant)
    if any(bool(each.search(original)) != bool(each.search(variant)) for each in (*_RELATIONS, _PROVING)):
        raise Dropped("relation_changed", variant)
    for rivals in _RIVALS:
        old, new = ({each for each in rivals if each.search(text)} for text in (original, variant))
        if old - new and new - old:
            raise Dropped("relation_changed", variant)
    before, after = set(content_words(original)), set(content_words(variant))
    names = content_words(
        " ".join(re.findall(r"(?<=[a-z,] )[A-Z][a-z]+\b", blanked(original, formula_spans(original))))
    )
    if not after.issuperset(names) or (
        len(before) >= _WORDS_TO_JUDGE_BY and len(before & after) < _LEAST_KEPT * len(before)
    ):
        raise Dropped("unrelated", variant)
