"""A checkout's files as text that gives back the same bytes."""


def decoded(data: bytes) -> str:
    """Whatever the bytes are, `encoded` gives them back."""
    return data.decode("utf-8", "surrogateescape")


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def newline_of(text: str) -> str:
    """The line end that most of its lines have."""
    return "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
