"""Reads users' files, within the stated limits."""

import io
import unicodedata
import zipfile
from pathlib import Path

from delphi_core.errors import BadInput

MAX_FILE_BYTES = 20_000_000
MAX_UNPACKED_BYTES = 200_000_000


class WrongEncoding(BadInput):
    """`remedy` is how this file's encoding can be named, which depends on who named the file."""

    def __init__(
        self, path: Path, encoding: str, remedy: str = "--encoding (cp1252 or utf-16, say)"
    ) -> None:
        super().__init__(
            f"{path}: this is not {encoding} text. Save it as UTF-8, or name its encoding with "
            f"{remedy}."
        )
        self.path, self.encoding = path, encoding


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
    return decoded(path, read_bytes(path), encoding)


def decoded(path: Path, content: bytes, encoding: str) -> str:
    """Return a file's text without a byte-order mark, and with `\\n` line ends."""
    try:
        text = content.decode(encoding)
    except LookupError:
        raise BadInput(f"{path}: there is no text encoding named {encoding!r}.") from None
    except UnicodeError:
        raise WrongEncoding(path, encoding) from None
    if "\0" in text:
        raise WrongEncoding(path, encoding)
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def tidy(text: str) -> str:
    """Text without the differences that an editor makes and a reader cannot see."""
    lines = unicodedata.normalize("NFC", text).replace("\xa0", " ").split("\n")
    return "\n".join(line.rstrip() for line in lines).strip()


def unpacked(path: Path, content: bytes) -> zipfile.ZipFile:
    """Open an Office file, which is a ZIP archive, if its contents are within the limit."""
    # Office wraps an encrypted file in the container of its formats from before 2007.
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise BadInput(
            f"{path}: it is locked with a password, or in a format from before 2007. "
            "Save it again, without a password."
        )
    archive = zipfile.ZipFile(io.BytesIO(content))
    if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise BadInput(f"{path}: unpacked, it is over the limit of 200 MB.")
    return archive


def key_name(written: str) -> str:
    """`" Relative-To "` is the key, or the column, `relative_to`."""
    return "_".join(unicodedata.normalize("NFC", written).casefold().replace("-", " ").split())
