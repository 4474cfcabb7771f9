"""A text file's bytes as text."""

import json
import re

from ...runtime import progress
from ...runtime.errors import InputError

# Read as Windows-1252, UTF-8 shows these pairs, and Cyrillic, Greek or Asian text shows long runs of accents.
_NOT_WESTERN = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2[\x80-\xbf]{2}|[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")


def decode(content: bytes, source: str, *, allow_windows: bool) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark; or else Windows-1252, which Excel saves."""
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError as error:
        line = len(re.findall(r"\r\n|\r|\n", error.object[: error.start].decode(encoding, "replace"))) + 1
    fault = f"{source}, line {line}: this is not {encoding.upper().removesuffix('-SIG')} text"
    if not allow_windows or encoding != "utf-8" or _NOT_WESTERN.search(content):
        raise InputError(f"{fault}. Save the file in UTF-8 (in Excel, as CSV UTF-8 or xlsx).")
    progress.notify(f"{fault}, so the file is read as Windows-1252. If it is not that, save it in UTF-8.")
    return content.decode("cp1252")
