"""Turns a file's bytes into a document, with the reader for its kind."""

import re
from dataclasses import replace
from pathlib import Path

from delphi_core.errors import BadInput
from delphi_core.files import workbook
from delphi_core.files.document import Document, EmptyFile, Part
from delphi_core.files.formats import mail, office, pdf, spreadsheet, web
from delphi_core.files.text import MAX_FILE_BYTES, decoded, tidy

_KINDS = {
    **dict.fromkeys((".txt", ".text", ".md", ".markdown", ""), "text"),
    **dict.fromkeys((".csv", ".tsv"), "csv"),
    **dict.fromkeys((".html", ".htm"), "html"),
    **dict.fromkeys(workbook.SUFFIXES, "xlsx"),
    ".json": "json",
    ".eml": "eml",
    ".pdf": "pdf",
    ".docx": "docx",
    ".pptx": "pptx",
}
# The kinds that say their own encoding.
BINARY_KINDS = ("pdf", "docx", "pptx", "xlsx")
READABLE = ".txt, .md, .csv, .tsv, .pdf, .docx, .xlsx, .pptx, .html, .json or .eml"

_MAX_MAIL_DEPTH = 10
_SURROGATE = re.compile("[\ud800-\udfff]")


def kind_of(path: Path) -> str | None:
    return _KINDS.get(path.suffix.lower())


def extract(
    path: Path, content: bytes, encoding: str = "utf-8", sheet: str | None = None, depth: int = 0
) -> Document:
    """Read `content` with today's readers. `path` gives its kind, and its name in messages."""
    document = _read(path, content, encoding, sheet, depth)
    if sum(len(part.text) for part in document.parts) > MAX_FILE_BYTES:
        raise BadInput(f"{path}: its text is over the limit of 20 MB for a file.")
    parts = tuple(part for part in map(_tidied, document.parts) if part.text)
    if not parts:
        raise EmptyFile(f"{path}: the file is empty{''.join('; ' + w for w in document.warnings)}.")
    return Document(parts, tuple(_SURROGATE.sub("\ufffd", one) for one in document.warnings))


def _tidied(part: Part) -> Part:
    text = tidy(_SURROGATE.sub("\ufffd", part.text))
    # A page may start with a table's heading, which has to stay above its column.
    indent = re.match(" *", part.text) if text and part.page else None
    return replace(
        part, place=_SURROGATE.sub("\ufffd", part.place), text=indent[0] + text if indent else text
    )


def _read(path: Path, content: bytes, encoding: str, sheet: str | None, depth: int) -> Document:
    def attachment(name: Path, attached: bytes, declared: str | None) -> Document:
        if depth >= _MAX_MAIL_DEPTH:
            raise BadInput(f"{name}: it lies over {_MAX_MAIL_DEPTH} mails deep. Save it by itself.")
        return extract(name, attached, declared or encoding, depth=depth + 1)

    match kind_of(path):
        case "text":
            return Document((Part("", decoded(path, content, encoding)),))
        case "csv":
            return spreadsheet.read_separated(path, decoded(path, content, encoding))
        case "json":
            return web.read_json(path, decoded(path, content, encoding))
        case "html":
            declared = web.declared_encoding(content)
            return web.read_html(path, decoded(path, content, declared or encoding))
        case "eml":
            return mail.read_mail(path, content, encoding, attachment)
        case "pdf":
            return pdf.read_pdf(path, content)
        case "docx":
            return office.read_word(path, content)
        case "pptx":
            return office.read_slides(path, content)
        case "xlsx":
            return spreadsheet.read_workbook(path, content, sheet)
    raise BadInput(f"{path}: this is not a {READABLE} file. Save it as one.")
