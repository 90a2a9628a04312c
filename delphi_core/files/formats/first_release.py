"""Reads a file as the first release did, to find the text that its stored results rest on."""

import io
import logging
from collections.abc import Callable
from pathlib import Path

from delphi_core.errors import BadInput
from delphi_core.files.document import Document, Part, numbered
from delphi_core.files.formats.spreadsheet import standard_csv
from delphi_core.files.text import MAX_FILE_BYTES, decoded, tidy


def read_as_first_released(
    path: Path, content: bytes, encoding: str, starts_a_stored_text: Callable[[str], bool]
) -> Document | None:
    """None for a file that is read today as it was then, or that no stored text starts like."""
    suffix = path.suffix.lower()
    if suffix == ".pdf":
        return _pdf(content, starts_a_stored_text)
    if suffix not in (".csv", ".tsv"):
        return None
    try:
        table = tidy(standard_csv(path, decoded(path, content, encoding), lambda *_: True))
    except BadInput:
        return None
    return Document((Part("", table, header=table.partition("\n")[0]),))


def _pdf(content: bytes, starts_a_stored_text: Callable[[str], bool]) -> Document | None:
    import pypdf

    logging.getLogger("pypdf").setLevel(logging.ERROR)
    parts: list[Part] = []
    blank, size = [], 0
    try:
        for number, page in enumerate(pypdf.PdfReader(io.BytesIO(content)).pages, 1):
            # A broken font table can yield lone surrogates, which are not text.
            text = page.extract_text().encode(errors="replace").decode()
            text = tidy(text)
            if not text:
                blank.append(number)
                continue
            # pypdf is slow, so a file that is new to the record is given up after one page.
            if (
                not (parts or starts_a_stored_text(text))
                or (size := size + len(text)) > MAX_FILE_BYTES
            ):
                return None
            parts.append(Part.of_page(number, text))
    except Exception:  # pypdf lets errors of any kind out of a damaged file
        return None
    warnings = (f"the panel sees no text on {numbered('page', blank)}",) if blank else ()
    return Document(tuple(parts), warnings) if parts else None
