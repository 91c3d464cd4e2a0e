"""Writing users' text to a terminal."""


def printable(text: str) -> str:
    """`text` on one line, with control characters spelt out so that they cannot act."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)
