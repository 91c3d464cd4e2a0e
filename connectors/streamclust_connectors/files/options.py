"""What the user may say of a file, where its content does not settle it."""

from dataclasses import dataclass

from streamclust_connectors.errors import InputError


@dataclass(frozen=True)
class TableOptions:
    """None leaves a matter to be detected, and text to be UTF-8."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    encoding: str | None = None
    member: str | None = None  # the file to read within a zip

    def __post_init__(self) -> None:
        if self.separator in (r"\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError("--separator takes one character other than a quote, or the word tab")
        if self.decimal not in (None, ".", ","):
            raise InputError("--decimal takes . or ,")
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError):
            raise InputError("--encoding takes a name such as cp1252 or utf-16") from None
