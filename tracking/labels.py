"""The name and the tags that a user gives to a command's run."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ..runtime.errors import InputError

if TYPE_CHECKING:
    from .tracker import Tracker

# Reports and comparisons read these, and some by their mere presence.
OWN_TAGS = frozenset(
    """best best_trial change choice command control data data_fingerprint dspy_version gate judge_model judge_prompts
    judged judges_itself grader kind model model_uri on_front operators optimizer oracle partial problems_tuned_on
    program_digest program_file recommendation recommended reflectune_version registered_as replay seed split
    started_from stopped_by stopped_early strategy study study_data study_program task tested
    voting_wins""".split()  # noqa: SIM905
)
_OWN_PREFIXES = ("mlflow.", "reflectune.")
# MLflow takes a few more characters, but not in every store or on every system.
_KEY = re.compile(r"\w[\w.-]{0,249}")
_LONGEST_NAME, _LONGEST_VALUE, _MOST_TAGS = 250, 5000, 50


@dataclass
class Labels:
    """`latest` records the last run that was started under these labels."""

    name: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    latest: "Tracker | None" = None

    @classmethod
    def parse(cls, name: str | None, pairs: Iterable[str]) -> "Labels":
        """From --run-name, and the KEY=VALUE of each --tag."""
        if name is not None:
            name = name.strip()
            if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
                raise InputError(f"--run-name takes one line of 1 to {_LONGEST_NAME} characters. Give another name.")
            if name == "latest":
                raise InputError('"latest" always means the newest run, so --run-name cannot be that. Give another.')
        tags = dict(map(_tag, pairs))
        if len(tags) > _MOST_TAGS:
            raise InputError(f"A run takes at most {_MOST_TAGS} tags of yours; got {len(tags)}. Leave some out.")
        return cls(name, tags)

    def tag_latest(self, **tags: str) -> None:
        """Add what is known only once that run has ended, such as the file that its program went to."""
        if self.latest:
            self.latest.log({}, [], tags)


_current: ContextVar[Labels | None] = ContextVar("reflectune_labels", default=None)


@contextmanager
def labelling(labels: Labels) -> Iterator[None]:
    """Give these to the runs that start inside the block. Their children get the tags too."""
    token = _current.set(labels)
    try:
        yield
    finally:
        _current.reset(token)


def current_labels() -> Labels:
    return _current.get() or Labels()


def is_own_tag(key: str) -> bool:
    """Some databases do not tell capitals from small letters."""
    return key.lower() in OWN_TAGS or key.lower().startswith(_OWN_PREFIXES)


def _tag(pair: str) -> tuple[str, str]:
    key, has_value, value = (part.strip() for part in pair.partition("="))
    if not has_value or not _KEY.fullmatch(key):
        raise InputError(
            f"--tag takes KEY=VALUE, as in team=search, with letters, digits, _, - and . in the key; got {pair!r}."
        )
    if is_own_tag(key):
        raise InputError(f"The tag {key!r} is one that Reflectune or MLflow sets. Choose another, such as my_{key}.")
    if len(value) > _LONGEST_VALUE or not value.isprintable():
        raise InputError(f"The value of the tag {key!r} must be one line of at most {_LONGEST_VALUE:,} characters.")
    return key, value
