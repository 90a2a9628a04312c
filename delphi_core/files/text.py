"""Reads users' files, within the stated limits."""

import unicodedata
from pathlib import Path

from delphi_core.errors import BadInput

MAX_FILE_BYTES = 20_000_000


def read_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise BadInput(f"{path}: {'not a regular file' if path.exists() else 'no such file'}.")
    size = path.stat().st_size
    if size > MAX_FILE_BYTES:
        raise BadInput(f"{path}: {size / 1e6:,.1f} MB is over the limit of 20 MB for a file.")
    try:
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}.") from None


def read_text(path: Path, encoding: str = "utf-8") -> str:
    """Return a file's text without a byte-order mark, and with `\\n` line ends."""
    try:
        text = read_bytes(path).decode(encoding)
    except LookupError:
        raise BadInput(f"--encoding: there is no text encoding named {encoding!r}.") from None
    except UnicodeError:
        text = None
    if text is None or "\0" in text:
        raise BadInput(
            f"{path}: this is not {encoding} text. Save it as UTF-8, or name its encoding with "
            "--encoding (cp1252 or utf-16, say)."
        )
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def key_name(written: str) -> str:
    """`" Relative-To "` is the key, or the column, `relative_to`."""
    return "_".join(unicodedata.normalize("NFC", written).casefold().replace("-", " ").split())
