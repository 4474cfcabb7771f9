"""Tasks whose answers can be checked without a key. The problems are reasoning-gym's (Stojanovski et al., 2025)."""

import ast
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import dspy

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
}
