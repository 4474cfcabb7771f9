"""How a variant keeps its link to the problem that it was made from, in memory and in a file."""

from collections.abc import Iterable, Sequence

from .problems import Problem, make_problem, question_key, question_of

KIND = "variant_kind"
# A table has no header to hold its version, so each row does. A row that lacks it is of version 1.
VERSION_COLUMN, FORMAT_VERSION = "variant_format", 1
# `root_question` is where the original itself came from, if it is a variant too.
LINKS = (KIND, "made_by", "original_id", "original_question", "root_question")
PROOF_FIELDS = ("guidelines", "reference_answer", "problem_id")
_INHERITED = ("template", "subject", "level")


def is_variant(problem: Problem) -> bool:
    return bool(problem.get(KIND) and problem.get("original_question"))


def make_variant(
    original: Problem, question: str, answer: str | None, kind: str, turn: int, model: str, *, keeps_solution: bool
) -> Problem:
    """Make a variant that is linked to `original`. With no `answer`, it has the original's."""
    kept = (*_INHERITED, *(("solution", *PROOF_FIELDS) if keeps_solution else ()))
    root = original.get("root_question") or original.get("original_question")
    links = dict(zip(LINKS, (kind, model, original.id, original.question, root), strict=True))
    details = {name: original.get(name) for name in kept} | links
    details["source"] = f"variants of {original.source}" if original.get("source") else "variants"
    gold = original.get("answer") if answer is None else answer
    return make_problem(
        f"{original.id}/{kind}/{turn}",
        question,
        None if gold is None else str(gold),
        **{name: str(value) for name, value in details.items() if value not in (None, "")},
    )


def columns_for(variants: Sequence[Problem]) -> list[str]:
    names = ("id", "question", "answer", *LINKS, *_INHERITED, "solution", *PROOF_FIELDS)
    return [name for name in names if any(name in each for each in variants)]


def families(problems: Iterable[Problem]) -> list[list[Problem]]:
    """Group each problem with its variants, and theirs, in the order in which the first of each comes."""
    parents: dict[str, str] = {}

    def root(key: str) -> str:
        while (parent := parents.get(key, key)) != key:
            parents[key] = parents.get(parent, parent)
            key = parent
        return key

    listed = list(problems)
    for problem in filter(is_variant, listed):
        for question in filter(None, (problem.original_question, problem.get("root_question"))):
            own, other = root(question_key(question_of(problem))), root(question_key(question))
            parents[own] = other
    groups: dict[str, list[Problem]] = {}
    for problem in listed:
        groups.setdefault(root(question_key(question_of(problem))), []).append(problem)
    return list(groups.values())


def root_of(family: Sequence[Problem]) -> str:
    """The question that a family was made from, whether or not the family has that problem itself."""
    varied = {question_key(question_of(each)) for each in family if is_variant(each)}
    sources = {
        question_key(each.get("root_question") or each.original_question if is_variant(each) else question_of(each))
        for each in family
    }
    return min(sources - varied or sources)
