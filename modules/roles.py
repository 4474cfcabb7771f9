"""The names of roles: those of a user's predictors, and those under which a role can be given its own model."""

import re
from collections.abc import Iterable

import dspy

from ..runtime.errors import InputError

# A predictor answers to its own name, and to the general one that it stands under here.
_GENERAL = {
    "answerer": "solver",
    "rereader": "solver",
    "reviser": "solver",
    "programmer": "solver",
    "researcher": "solver",
    "repairer": "reflector",
    "teacher": "reflector",
    "critic": "reflector",
    "adviser": "reflector",
    "reviewer": "verifier",
    "verifier_voter": "judge",
    "verifier_decider": "judge",
}


def roles_of(module: dspy.Module) -> dict[str, dspy.Predict]:
    """Its last predictor is the solver, and each other has "solver_" before its name.

    DSPy lists no predictor of a part that it has compiled. Those are roles only if the module has no others.
    """
    named = module.named_predictors() or list(module.named_sub_modules(dspy.Predict))
    others = {solver_role(name): each for name, each in named[:-1]}
    return {"solver": named[-1][1], **others} if named else {}


def solver_role(predictor_name: str) -> str:
    return f"solver_{re.sub(r'[^0-9A-Za-z]+', '_', predictor_name).strip('_')}"


def _names_of(role: str) -> set[str]:
    own = role.rpartition(".")[2].removeprefix("gate_")
    if own.startswith("solver_"):  # One of the predictors of a user's module.
        return {role, "solver"}
    return {role, own, _GENERAL.get(own, "verifier" if own.startswith("verifier_") else own)}


def roles_named(name: str, strategy: str, roles: Iterable[str]) -> list[str]:
    known = {role: _names_of(role) for role in roles}
    matching = [role for role, names in known.items() if name.replace("-", "_") in names]
    if matching:
        return matching
    names = sorted({each.replace("_", "-") for names in known.values() for each in names if "gate_" not in each})
    raise InputError(f"This {strategy} program has no role {name!r}. Choose from: {', '.join(names)}.")
