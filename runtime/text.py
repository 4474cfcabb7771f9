"""Text that UTF-8 or a database refuses. JSON can carry half of a surrogate pair, as in a cut-off emoji."""


def has_surrogate(text: str) -> bool:
    if text.isascii():
        return False
    try:
        text.encode()
    except UnicodeEncodeError:
        return True
    return False


def encodable(text: str) -> str:
    """`text` with "?" for each lone surrogate."""
    return text.encode(errors="replace").decode()


def printable(text: str) -> str:
    """`text` without the NUL and lone surrogates that a database refuses."""
    return encodable(text).replace("\0", "?")
