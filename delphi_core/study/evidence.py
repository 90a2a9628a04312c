"""Reads evidence from text, Markdown, CSV and PDF files, folders and inline text."""

import csv
import io
import logging
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from delphi_core.errors import BadInput
from delphi_core.files.cells import decimal_mark_shown, looks_numeric
from delphi_core.files.tables import split_text
from delphi_core.files.text import MAX_FILE_BYTES, read_bytes, read_text
from delphi_core.study.folder import StudyFolder
from delphi_core.study.schema import EvidenceEntry, tidy
from delphi_core.study.values import Evidence

_TEXT_SUFFIXES = (".txt", ".text", ".md", ".markdown", "")
_TABLE_SUFFIXES = (".csv", ".tsv")
_SYSTEM_FILES = ("thumbs.db", "desktop.ini")


def _is_litter(name: str) -> bool:
    """Hidden files, and the backups and locks that editors leave."""
    return name.startswith((".", "~$", "#")) or name.endswith("~") or name.lower() in _SYSTEM_FILES


class EvidenceReader:
    """Reads each file once. Its methods raise ValueError where the study's entry is at fault."""

    def __init__(self, folder: StudyFolder) -> None:
        self.warnings: list[str] = []
        self._folder = folder
        self._by_entry: dict[str, list[Evidence]] = {}
        self._texts: dict[Path, str] = {}

    def read(
        self, entries: Iterable[EvidenceEntry], shared: Sequence[Evidence] = ()
    ) -> tuple[Evidence, ...]:
        """Return `shared`, then the entries' evidence. An item listed twice appears once."""
        items = {item.id: item for item in shared}
        for entry in entries:
            for item in self._items(entry):
                if items.setdefault(item.id, item).text != item.text:
                    raise ValueError(
                        f"duplicate evidence id {item.id!r}. Rename a file, or give it an id of "
                        "its own: {id: …, file: …}"
                    )
        return tuple(items.values())

    def has_read(self, path: Path) -> bool:
        return path.resolve() in self._texts

    def _items(self, entry: EvidenceEntry) -> list[Evidence]:
        if entry.file is None:
            return [Evidence(str(entry.id), str(entry.text))]
        if entry.file not in self._by_entry:
            self._by_entry[entry.file] = self._files(self._folder.find(entry.file))
        items = self._by_entry[entry.file]
        if entry.id is None:
            return items
        if len(items) == 1:
            return [Evidence(entry.id, items[0].text)]
        return [Evidence(f"{entry.id}/{item.id}", item.text) for item in items]

    def _files(self, path: Path) -> list[Evidence]:
        """A file's id is its name without the suffix, with its route from any folder named."""
        files = list(self._walk(path, set())) if path.is_dir() else [path]
        if not files:
            raise ValueError(f"the folder {path} holds no evidence")
        routes = [file.relative_to(path if path.is_dir() else path.parent) for file in files]
        stems = Counter(route.with_suffix("") for route in routes)
        names = [
            route if stems[route.with_suffix("")] > 1 else route.with_suffix("") for route in routes
        ]
        ids = [unicodedata.normalize("NFC", name.as_posix()) for name in names]
        return [
            Evidence(name, self._text(file)) for name, file in sorted(zip(ids, files, strict=True))
        ]

    def _walk(self, folder: Path, seen: set[Path]) -> Iterator[Path]:
        if folder.resolve() in seen:
            return
        seen.add(folder.resolve())
        for path in sorted(folder.iterdir()):
            if not _is_litter(path.name):
                self._folder.admit(path)
                yield from self._walk(path, seen) if path.is_dir() else [path]

    def _text(self, path: Path) -> str:
        real_path = path.resolve()
        if real_path not in self._texts:
            self._texts[real_path] = tidy(self._extract(path))
        if not self._texts[real_path]:
            raise ValueError(f"the evidence file {path} is empty")
        return self._texts[real_path]

    def _extract(self, path: Path) -> str:
        suffix = path.suffix.lower()
        if suffix == ".pdf":
            return self._pdf_text(path)
        if suffix in _TABLE_SUFFIXES:
            return _standard_csv(path, read_text(path, self._folder.encoding))
        if suffix in _TEXT_SUFFIXES:
            return read_text(path, self._folder.encoding)
        raise ValueError(f"{path} is not a .txt, .md, .csv, .tsv or .pdf file. Save it as one")

    def _pdf_text(self, path: Path) -> str:
        import pypdf

        logging.getLogger("pypdf").setLevel(logging.ERROR)
        content, pages, size = read_bytes(path), [], 0
        try:
            for page in pypdf.PdfReader(io.BytesIO(content)).pages:
                # A broken font table can yield lone surrogates, which are not text.
                pages.append(page.extract_text().encode(errors="replace").decode().strip())
                if (size := size + len(pages[-1])) > MAX_FILE_BYTES:
                    break
        except Exception as error:  # pypdf lets errors of any kind out of a damaged file
            raise BadInput(f"{path}: cannot read this PDF ({error}).") from None
        if size > MAX_FILE_BYTES:
            raise BadInput(f"{path}: its text is over the limit of 20 MB for a file.")
        if not size:
            raise ValueError(f"the PDF {path} has no text. If it is a scan, run OCR on it first")
        if blank := [str(number) for number, text in enumerate(pages, 1) if not text]:
            self.warnings.append(f"{path}: the panel sees no text on page {', '.join(blank)}.")
        return "\n\n".join(filter(None, pages))


def _standard_csv(path: Path, text: str) -> str:
    """The same text for a table whatever its separator, quoting, empty rows and decimal mark."""
    grid, separator = split_text(path, text, ())
    rows = [[str(cell).strip() for cell in row] for row in grid]
    marked = {c for row in rows for c in row if looks_numeric(c) and ("," in c or "." in c)}
    # If any number could be read in two ways, the panel sees them all as they were written.
    if separator != "," and all(decimal_mark_shown(cell) == "," for cell in marked):
        points = str.maketrans(",", ".", ". '\xa0")
        rows = [[c.translate(points) if c in marked else c for c in row] for row in rows]
    for row in rows:
        while row and not row[-1]:
            row.pop()
    standard = io.StringIO()
    csv.writer(standard, lineterminator="\n").writerows(filter(None, rows))
    return standard.getvalue()
