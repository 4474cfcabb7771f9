"""What tells one program from another, wherever it is kept."""

import hashlib
import json

import dspy

from ...metrics.judges.proofs import ProofAutoGrader
from ...runtime.errors import InputError
from ..pipeline import as_strategy, held_by
from .program_file import text_of

# Where the program came from, and the main model, which a caller may replace and which a run names by itself.
_NO_PART = ("provenance", "format_version", "model")


def digest_of(program: dspy.Module) -> str | None:
    """The digest that the program's file would have. None if it fits no file."""
    try:
        return digest_of_json(text_of(_as_saved(program)))
    except InputError:
        return None


def digest_of_json(content: str | bytes) -> str:
    """A digest of the settings, prompts and calibration in a program's file."""
    document = json.loads(content)
    models = [*document.get("layer_models", {}).values()]
    models += [role["model"] for role in document.get("roles", {}).values() if "model" in role]
    for model in models:
        del model["api_base"]  # A server that has moved leaves it the same program.
    parts = {name: value for name, value in document.items() if name not in _NO_PART}
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_name_of(program: dspy.Module) -> str | None:
    """The name of the file that it was loaded from. A copy that has been tuned since is no longer that file's."""
    name, made_by = getattr(held_by(program), "loaded_from", (None, None))
    return name if name and made_by == _as_saved(program).provenance.get("run_id") else None


def _as_saved(program: dspy.Module) -> dspy.Module:
    return program if isinstance(program, ProofAutoGrader) else as_strategy(program)
