"""Text from agents and servers, made fit for a message."""


def excerpt(text: str, length: int = 1000) -> str:
    """The start of the text, with the characters that a database refuses spelled out."""
    short = text if len(text) <= length else text[:length] + "…"
    return short.encode(errors="backslashreplace").decode().replace("\0", "\\u0000")


def size(count: int) -> str:
    return f"{count // 2**20} MB" if count % 2**20 == 0 else f"{count:,} bytes"
