"""Reading a text file that a person saved."""

from pathlib import Path

from underspeech.errors import UserError


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 with its byte-order mark, or Windows-1252."""
    from bs4 import UnicodeDammit

    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise UserError(f"{path} is not text in UTF-8, Windows-1252 or marked UTF-16. Save it as UTF-8.")
    return text
