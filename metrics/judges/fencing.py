"""A candidate's text as data in a judge's prompt."""

import hashlib
import re
from collections.abc import Iterable

from ...runtime.text import encodable

# A server's tokenizer reads these as the end of a turn or of a thought, wherever they stand.
_CONTROL = re.compile(
    r"<[|\uff5c][\w\u2581]{1,40}[|\uff5c]>|</?(?:think|thinking|s|(?:start|end)_of_turn)>|\[/?(?:INST|THINK)\]"
    r"|\u25c1/?think\u25b7|\[\[(?= ?##)",
    re.IGNORECASE,
)


def fence(text: str, labels: Iterable[str] = ()) -> str:
    """`text` between two lines that carry its own digest, which it therefore cannot contain.

    Nothing is removed. Control tokens get a space, and each of the reply's `labels` becomes "Label (quoted):", so a
    judge that quotes the text does not seem to decide.
    """
    text = _CONTROL.sub(lambda found: f"{found[0][0]} {found[0][1:]}", encodable(text))
    for label in labels:
        text = heading(label).sub(_marked, text)
    mark = hashlib.sha256(text.encode()).hexdigest()[:12]
    return f"<data {mark}>\n{text}\n</data {mark}>"


def heading(label: str) -> re.Pattern[str]:
    """A field's label in a reply: before a colon, or alone on its line. Its name is the first or the second group."""
    name = "[ _]".join(map(re.escape, label.split("_")))
    inline, alone = rf"(?<![^\W_])({name})[*_\"'` \t]{{0,4}}:", rf"^[#* \t]{{0,8}}({name})[* \t\r]{{0,8}}$"
    return re.compile(f"{inline}|{alone}", re.IGNORECASE | re.MULTILINE)


def _marked(found: re.Match[str]) -> str:
    end = found.end(found.lastindex or 0) - found.start()
    return f"{found[0][:end]} (quoted){found[0][end:]}"
