"""The worker process that compares two answers with math-verify."""

import faulthandler
import json
import re
import sys
from typing import Any

from math_verify import LatexExtractionConfig, parse, verify

from ..runtime.subprocesses import channel_to_parent

# The parent kills a slow worker. This ends one whose parent was itself killed in the meantime.
_ORPHAN_SECONDS = 60


def compare(gold: str, answer: str) -> str:
    expected = _parse(gold)
    if not expected:
        return "unreadable"
    return "equal" if verify(expected, _parse(answer), timeout_seconds=None) else "different"


def _parse(text: str) -> Any:
    latex = re.sub(r"(?<!\\)sqrt\(([^()]*)\)", r"\\sqrt{\1}", text.replace("**", "^").replace("\u2212", "-"))
    latex = re.sub(r"(?<![\\a-z])pi\b|π", r"\\pi ", latex)
    # Bare LaTeX is misread (2\sqrt{3} as 2); in a box it is read whole or not at all.
    config = [LatexExtractionConfig(boxed_match_priority=0)]
    options = {"fallback_mode": "no_fallback", "extraction_mode": "first_match", "parsing_timeout": None}
    return parse(f"\\boxed{{{latex}}}", config, **options)


def serve() -> None:
    send = channel_to_parent()
    compare("x", "y")  # The parser's first use is slow, which must not count against an answer.
    send("ready")
    for line in sys.stdin:
        faulthandler.dump_traceback_later(_ORPHAN_SECONDS, exit=True)
        reply = compare(*json.loads(line))
        faulthandler.cancel_dump_traceback_later()
        send(reply)


if __name__ == "__main__":
    serve()
