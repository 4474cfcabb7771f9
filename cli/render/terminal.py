"""Printing results. Text from users and models is never read as markup, nor by the terminal as a command."""

import json
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from ...experiments.layout import aligned, dollars

if TYPE_CHECKING:
    from ...modules.strategy import Strategy
    from ...runtime.budget.usage import Usage

COLUMNS = 120
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def say(text: str = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(_CONTROL.sub(" ", text).encode(encoding, "backslashreplace").decode(encoding))


def say_wrapped(text: str, indent: int = 0) -> None:
    """For sentences, whose further lines get `indent` spaces. A name or a flag is never broken."""
    wrapper = textwrap.TextWrapper(COLUMNS, "", " " * indent, break_long_words=False, break_on_hyphens=False)
    say("\n".join(map(wrapper.fill, text.split("\n"))))


def complain(message: str) -> None:
    print(_CONTROL.sub(" ", message), file=sys.stderr)


def print_json(document: dict[str, Any]) -> None:
    print(json.dumps(document, indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int = 1) -> None:
    """Print aligned plain text, which no narrow terminal can truncate, and then a blank line.

    Columns after the first `text_columns` align right.
    """
    say(aligned([header, *rows], text_columns) + "\n")


def print_partial(finished: int, unfinished: int, things: str) -> None:
    if unfinished and not finished:
        say(f"Partial: none of the {unfinished:,} {things} finished within the limit.")
    elif unfinished:
        say(
            f"Partial: {finished:,} of {finished + unfinished:,} {things} finished within the limit. Those that finish "
            "first need the fewest calls, so they are not a fair sample."
        )


def print_bad_rows(count: int) -> None:
    if count:
        say(f"Skipped {counted(count, 'bad row')} of the file, which no figure here includes.")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share_text(share: float | None, missing: str = "undefined") -> str:
    return missing if share is None else f"{share:.1%}"


def interval_text(interval: Iterable[float]) -> str:
    return "{:.0%} to {:.0%}".format(*interval)


def usage_text(usage: "Usage") -> str:
    return f"{usage.calls:,} calls and {usage.tokens:,} tokens" + (f" ({dollars(usage.usd)})" if usage.usd else "")


def label_of(program: "Strategy") -> str:
    return f"{program.name}, depth {program.depth}" if program.has_layers else program.name
