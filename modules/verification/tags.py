"""The tags around checked steps, which only the verifier may write."""

import re

_TAG = re.compile(r"<\s*+/?\s*+(?:un)?verified\b[^<>\n]{0,80}>|</?(?:un)?verified\b", re.IGNORECASE)


def untagged(text: str) -> str:
    # Removing one tag can join the halves of another.
    while (shorter := _TAG.sub("", text)) != text:
        text = shorter
    return text


def tagged(step: str, is_verified: bool) -> str:
    name = "VERIFIED" if is_verified else "UNVERIFIED"
    return f"<{name}>{untagged(step)}</{name}>"
