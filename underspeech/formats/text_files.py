"""Reading a text file that a person saved."""

import codecs
from pathlib import Path

from underspeech.errors import UserError

_MARKS = {
    codecs.BOM_UTF8: "UTF-8",
    codecs.BOM_UTF32_LE: "UTF-32",  # before UTF-16's mark, which it begins with
    codecs.BOM_UTF32_BE: "UTF-32",
    codecs.BOM_UTF16_LE: "UTF-16",
    codecs.BOM_UTF16_BE: "UTF-16",
}


def read_text(path: Path, encoding: str | None = None) -> str:
    """In what its byte-order mark says, else in the dataset's `encoding` where that applies, else in UTF-8."""
    try:
        content = path.read_bytes()
        codec = next((name for mark, name in _MARKS.items() if content.startswith(mark)), encoding or "UTF-8")
        if not codecs.lookup(codec).name.startswith("utf") and _is_utf8_beyond_ascii(content):
            raise UserError(
                f"{path} is UTF-8 text, which `encoding: {codec}` would garble. "
                "Remove that setting, and save any other table that needed it as UTF-8."
            )
        text = content.decode(codec)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        text = content[: error.start].decode(codec, "replace") + "\0"
    if "\0" in text:  # a byte that does not decode, or one that no text holds
        line = len(text[: text.index("\0") + 1].splitlines())
        setting = ", or give the dataset the file's `encoding`, such as cp1252 or gbk" if encoding else ""
        raise UserError(f"{path}, line {line}: this is not {codec} text. Save the file as UTF-8{setting}.")
    return text.removeprefix("\ufeff")


def _is_utf8_beyond_ascii(content: bytes) -> bool:
    """Text in a code page is hardly ever valid UTF-8 as well."""
    return not content.isascii() and content.decode(errors="ignore").encode() == content
