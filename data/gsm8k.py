"""GSM8K (Cobbe et al., 2021), through the `datasets` library."""

import random

from ..runtime.errors import ReflectuneError
from .jsonl import problem_from_row
from .problems import Problem

HUB_ID = "openai/gsm8k"


def load_gsm8k(split: str, seed: int) -> list[Problem]:
    """The test set in its published order. GSM8K has no validation set, so a seeded eighth of train serves."""
    if split == "test":
        return _published("test")
    problems = _published("train")
    random.Random(seed).shuffle(problems)
    held_out = len(problems) // 8
    return problems[:held_out] if split == "validation" else problems[held_out:]


def _published(split: str) -> list[Problem]:
    import datasets

    try:
        rows = datasets.load_dataset(HUB_ID, "main", split=split)
    except Exception as error:  # The library raises its own, the hub client's and the system's errors.
        raise ReflectuneError(
            f"Could not load {HUB_ID} from the Hugging Face hub ({type(error).__name__}). Check the connection; or "
            f"fetch {split}.jsonl from github.com/openai/grade-school-math and pass its path as --data; or use "
            "--data generated, which needs no network."
        ) from error
    return [problem_from_row(row, id=f"gsm8k/{split}/{index}") for index, row in enumerate(rows)]
