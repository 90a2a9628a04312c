"""Reads a saved mail, and its attachments as the documents that they are."""

import email
import email.policy
import mimetypes
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from delphi_core.errors import BadInput
from delphi_core.files.document import Document, Part
from delphi_core.files.formats.spreadsheet import LOGO_BYTES
from delphi_core.files.formats.web import read_html
from delphi_core.files.text import WrongEncoding, decoded

# Reads an attachment, given its name, its bytes and the encoding that the mail declares for it.
Extract = Callable[[Path, bytes, str | None], Document]

_HEADERS = ("From", "To", "Cc", "Date", "Subject")
_SIGNATURES = ("pkcs7-signature", "x-pkcs7-signature", "pgp-signature")


def read_mail(path: Path, content: bytes, encoding: str, extract: Extract) -> Document:
    try:
        message = email.message_from_bytes(
            content.removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default
        )
        head = [f"{name}: {message[name]}" for name in _HEADERS if message[name]]
        leaves = list(_leaves(message))
    except (RecursionError, ValueError, IndexError):
        head = []
    if not head:
        raise BadInput(f"{path}: it is damaged, or not a mail. Save it again as EML.")
    if message.get_content_subtype() in ("encrypted", "pkcs7-mime", "x-pkcs7-mime"):
        raise BadInput(f"{path}: the mail is encrypted or sealed. Save its text and attachments.")
    body = ["\n".join(head)]
    parts: list[Part] = []
    warnings: list[str] = []
    for leaf in leaves:
        if _is_body(leaf):
            read = _body(path, leaf, encoding)
            body.append(read.text)
        else:
            read = _attachment(leaf, extract)
            parts += read.parts
        warnings += read.warnings
    return Document((Part("", "\n\n".join(body)), *parts), tuple(warnings))


def _leaves(entity: Any) -> Iterator[Any]:
    """Of alternatives the last is the richest: in HTML, a table keeps its columns."""
    if entity.get_content_maintype() != "multipart":
        yield entity
        return
    children = list(entity.iter_parts())
    if entity.get_content_subtype() == "alternative":
        children = [one for one in children if one.is_multipart() or _is_body(one)][-1:] or children
    for child in children:
        yield from _leaves(child)


def _is_body(leaf: Any) -> bool:
    is_text = leaf.get_content_type() in ("text/plain", "text/html")
    return is_text and not leaf.is_attachment() and not leaf.get_filename()


def _body(path: Path, leaf: Any, encoding: str) -> Document:
    text = decoded(path, leaf.get_payload(decode=True), _charset(leaf) or encoding)
    is_html = leaf.get_content_subtype() == "html"
    return read_html(path, text) if is_html else Document((Part("", text),))


def _charset(leaf: Any) -> str | None:
    """Mailers say ASCII when they have not looked."""
    charset: str | None = leaf.get_content_charset()
    return None if charset == "us-ascii" else charset


def _attachment(leaf: Any, extract: Extract) -> Document:
    name = " ".join((leaf.get_filename() or "unnamed").replace("/", " ").split())
    if leaf.get_content_type() == "message/rfc822":
        content, suffix = leaf.get_payload(0).as_bytes(), ".eml"
        name = name.removesuffix(suffix) + suffix
    else:
        content = leaf.get_payload(decode=True) or b""
        if not Path(name).suffix:
            name += mimetypes.guess_extension(leaf.get_content_type()) or ".bin"
    is_picture = leaf.get_content_maintype() == "image"
    is_logo = is_picture and not leaf.is_attachment() and len(content) < LOGO_BYTES
    if is_logo or leaf.get_content_subtype() in _SIGNATURES:
        return Document(())
    try:
        read = extract(Path(name), content, _charset(leaf))
    except WrongEncoding as error:
        cause = f"it is not {error.encoding} text. Save it beside the mail, as UTF-8"
        return Document((), (f"the attachment {name} is not read: {cause}",))
    except BadInput as error:
        cause = str(error).removeprefix(name).lstrip(":, ").removesuffix(".")
        return Document((), (f"the attachment {name} is not read: {cause}",))
    place = f"attachment {name}"
    return Document(
        tuple(
            replace(part, place=f"{place}, {part.place}".removesuffix(", ")) for part in read.parts
        ),
        tuple(f"{place}: {warning}" for warning in read.warnings),
    )
