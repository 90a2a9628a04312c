"""Keeps the text of files in the journal, and finds it there again."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path

from delphi_core.errors import DelphiError
from delphi_core.files.kept import FileText, KeptTexts, TextKey
from delphi_core.hashing import text_hash
from delphi_core.store.access import open_journal
from delphi_core.store.catalogue import TextRecord
from delphi_core.store.codec import Record
from delphi_core.store.journal import Journal

_OPENING = 200


@dataclass(frozen=True, kw_only=True)
class FileTextRecord(Record):
    TABLE = "file_texts"
    file_sha256: str
    file_kind: str
    encoding: str
    sheet: str
    parts_sha256: str
    unread: list[str]


def keep_texts(journal: Journal, texts: Iterable[FileText]) -> None:
    for text in dict.fromkeys(texts):
        [stored] = journal.store_texts([text.parts_json()])
        journal.append(
            FileTextRecord(**asdict(text.key), parts_sha256=stored, unread=list(text.warnings))
        )


class JournalTexts(KeptTexts):
    """Reads a warehouse's journal, which is opened only when something is asked of it."""

    def __init__(self, warehouse: str | Path) -> None:
        self._warehouse = Path(warehouse)
        self._open = ExitStack()
        self._opened: Journal | None = None

    @property
    def _journal(self) -> Journal:
        if self._opened is None:
            # Whoever goes on to use the study checks the pair.
            journal = open_journal(self._warehouse, create=False, paired=False)
            self._opened = self._open.enter_context(journal)
        return self._opened

    def close(self) -> None:
        self._opened = None
        self._open.close()

    __del__ = close

    def find(self, key: TextKey) -> FileText | None:
        found = self._journal.last(FileTextRecord, **asdict(key))
        if found is None:
            return None
        version = found.parts_sha256
        return FileText(key, version, tuple(found.unread), partial(self._text, version))

    def _text(self, sha256: str) -> str:
        found = self._journal.last(TextRecord, sha256=sha256)
        if found is None or text_hash(found.text) != sha256:
            raise DelphiError(
                f"{self._journal.path}: the stored text {sha256[:12]} is missing or was changed. "
                "Run `delphi verify`, and restore the journal from a backup."
            )
        return found.text

    @cached_property
    def _first_release(self) -> tuple[set[str], set[str]]:
        """Its questions, and the hashes of its evidence. Its rows come first in each table."""
        cells = self._journal.cells
        results = cells("results", ["method", "question", "evidence"])
        asked = [(row[1], json.loads(row[2])) for row in takewhile(lambda r: r[0] == 1, results)]
        # A quantity that failed, or waits for people, has paid answers but no result.
        replies = cells("replies", ["rules", "elicitation_id"])
        if answered := {row[1] for row in takewhile(lambda row: row[0] == 1, replies)}:
            rows = cells("elicitations", ["elicitation_id", "inputs"])
            inputs = [json.loads(row[1]) for row in rows if row[0] in answered]
            asked += [(one["question"], one["evidence"]) for one in inputs]
        hashes = {sha256 for _, evidence in asked for sha256 in evidence.values()}
        return {question for question, _ in asked}, hashes

    def first_release_evidence(self) -> set[str]:
        return self._first_release[1]

    @cached_property
    def _openings(self) -> list[str]:
        found = (self._journal.last(TextRecord, sha256=one) for one in self._first_release[1])
        return [record.text[:_OPENING] for record in found if record]

    def starts_first_release_evidence(self, opening: str) -> bool:
        return any(stored.startswith(opening[:_OPENING]) for stored in self._openings)

    def was_shown_by_first_release(self, text: str) -> bool:
        questions, hashes = self._first_release
        return text in questions or text_hash(text) in hashes

    @cached_property
    def _questions(self) -> set[str]:
        given = {question for (question,) in self._journal.cells("results", ["question"])}
        rows = self._journal.cells("elicitations", ["inputs"])
        return given | {json.loads(inputs)["question"] for (inputs,) in rows}

    def was_shown(self, text: str) -> bool:
        stored = self._journal.last(TextRecord, sha256=text_hash(text))
        return text in self._questions or stored is not None
