"""Tasks whose answers can be checked without a key. The problems are reasoning-gym's (Stojanovski et al., 2025)."""

import ast
import math
import operator
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any

import dspy
from sympy import isprime

from reflectune.runtime.user_code import run_file

_EXAMPLE = run_file(Path(__file__).parents[2] / "examples" / "sorting.py", "The example")

SEED = 2026
# Where each split lies among a task's different problems.
SPLITS = {"train": range(100), "validation": range(100, 200), "test": range(200, 400)}
_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}


@dataclass(frozen=True)
class Task:
    """`options` are those of reasoning-gym's `generator`, and `inputs` takes ours from a problem's metadata."""

    generator: str
    options: Mapping[str, Any]
    inputs: Callable[[dict[str, Any]], dict[str, Any]]
    signature: type[dspy.Signature]
    checker: Callable[[dict[str, Any], dspy.Prediction], dspy.Prediction]

    def problems(self, split: str) -> list[dspy.Example]:
        import reasoning_gym

        different: dict[str, dict[str, Any]] = {}
        for entry in reasoning_gym.create_dataset(self.generator, size=10_000, seed=SEED, **self.options):
            inputs = self.inputs(entry["metadata"])
            different.setdefault(str(inputs), inputs)
            if len(different) == SPLITS[split].stop:
                break
        return [dspy.Example(**each).with_inputs(*each) for each in list(different.values())[SPLITS[split].start :]]


class Countdown(dspy.Signature):
    """Write an arithmetic expression that equals the target. Use each number exactly once, with + - * / and brackets."""  # noqa: E501

    numbers: list[int] = dspy.InputField()
    target: int = dspy.InputField()
    expression: str = dspy.OutputField(desc="the expression alone")


def reaches_target(args: dict[str, Any], pred: dspy.Prediction) -> dspy.Prediction:
    used: list[int] = []

    def value_of(node: ast.expr) -> Fraction:
        if isinstance(node, ast.Constant) and type(node.value) is int:
            used.append(node.value)
            return Fraction(node.value)
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            return -value_of(node.operand)
        if isinstance(node, ast.BinOp) and type(node.op) in _OPERATORS:
            return Fraction(_OPERATORS[type(node.op)](value_of(node.left), value_of(node.right)))
        raise SyntaxError

    try:
        value = value_of(ast.parse(pred.expression.partition("=")[0].strip(" `$\n"), mode="eval").body)
    except (SyntaxError, ValueError, ZeroDivisionError, RecursionError):
        return dspy.Prediction(score=0.0, feedback="That is not an expression of whole numbers and + - * /.")
    if sorted(used) != sorted(args["numbers"]):
        return dspy.Prediction(score=0.0, feedback=f"It uses {used}, and must use each of {args['numbers']} once.")
    return dspy.Prediction(score=float(value == args["target"]), feedback=f"It equals {value}, not {args['target']}.")


class Colouring(dspy.Signature):
    """Give each vertex of the graph the colour 1, 2 or 3, so that the two ends of every edge differ in colour."""

    vertices: list[int] = dspy.InputField()
    edges: str = dspy.InputField()
    colours: list[int] = dspy.OutputField(desc="each vertex's colour, in order")


def is_proper(args: dict[str, Any], pred: dspy.Prediction) -> dspy.Prediction:
    colours, size = pred.colours, len(args["vertices"])
    if len(colours) != size or not set(colours) <= {1, 2, 3}:
        return dspy.Prediction(score=0.0, feedback=f"It must list {size} colours, each 1, 2 or 3.")
    edges = [tuple(map(int, edge.split("-"))) for edge in args["edges"].split(", ") if edge]
    clashes = [f"Edge {a}-{b} has colour {colours[a]} at both ends." for a, b in edges if colours[a] == colours[b]]
    return dspy.Prediction(score=float(not clashes), feedback=" ".join(clashes))


class WordSorting(dspy.Signature):
    """Sort the words in alphabetical order."""

    words: str = dspy.InputField()
    ordered: str = dspy.OutputField(desc="the words, with commas between them")


def is_alphabetical(args: dict[str, Any], pred: dspy.Prediction) -> dspy.Prediction:
    """It counts the words and compares neighbours. It sorts nothing, so it cannot say where a word belongs."""
    given, words = re.findall(r"\w+", args["words"]), re.findall(r"\w+", pred.ordered.lower())
    faults = [f'"{word}" is missing.' for word in Counter(given) - Counter(words)]
    faults += [f'"{word}" is extra.' for word in Counter(words) - Counter(given)]
    faults += [f'"{second}" must come before "{first}".' for first, second in pairwise(words) if first > second]
    return dspy.Prediction(score=float(not faults), feedback=" ".join(faults))


class Factoring(dspy.Signature):
    """Write the number as a product of primes."""

    number: int = dspy.InputField()
    factors: list[int] = dspy.OutputField(desc="each prime, as often as it occurs")


def is_factorised(args: dict[str, Any], pred: dspy.Prediction) -> dspy.Prediction:
    """Its test of primality finds no factor."""
    faults = [f"{factor} is not prime." for factor in dict.fromkeys(pred.factors) if not isprime(factor)]
    if (product := math.prod(pred.factors)) != args["number"]:
        faults = [f"The product is {product}, not {args['number']}."]
    return dspy.Prediction(score=float(not faults), feedback=" ".join(faults))


def _graph(metadata: dict[str, Any]) -> dict[str, Any]:
    puzzle = metadata["puzzle"]
    return {"vertices": puzzle["vertices"], "edges": ", ".join(f"{a}-{b}" for a, b in puzzle["edges"])}


TASKS = {
    "countdown": Task(
        "countdown",
        {"min_numbers": 3, "max_numbers": 3, "max_value": 25, "min_target": 10, "max_target": 99},
        lambda metadata: {"numbers": sorted(metadata["numbers"]), "target": metadata["target"]},
        Countdown,
        reaches_target,
    ),
    "colouring": Task(
        "graph_color",
        {"min_num_vertices": 7, "max_num_vertices": 7, "edge_probability": 0.5},
        _graph,
        Colouring,
        is_proper,
    ),
    "words": Task(
        "word_sorting",
        {"min_words": 5, "max_words": 5},
        lambda metadata: {"words": ", ".join(metadata["original_words"]).lower()},
        WordSorting,
        is_alphabetical,
    ),
    "numbers": Task(
        "number_sorting",
        {"min_numbers": 14, "max_numbers": 14, "min_decimals": 0, "max_decimals": 0},
        lambda metadata: {"numbers": [int(float(each)) for each in metadata["original_numbers"]]},
        _EXAMPLE.Sorting,
        _EXAMPLE.is_sorted,
    ),
    "factoring": Task(
        "prime_factorization",
        {"min_value": 10_000, "max_value": 29_999},
        lambda metadata: {"number": metadata["number"]},
        Factoring,
        is_factorised,
    ),
}
