"""A file's text is kept under the hash of its bytes, so that a new extractor changes no result."""

import codecs
import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from typing import Self

from delphi_core.files.document import Document, Part
from delphi_core.hashing import text_hash


@dataclass(frozen=True)
class TextKey:
    """All that a file's text depends on, but for the extractor."""

    file_sha256: str
    file_kind: str
    # Each is empty where it has no bearing.
    encoding: str
    sheet: str

    @classmethod
    def of(cls, content: bytes, kind: str, encoding: str, sheet: str) -> Self:
        """Raises LookupError for an unknown encoding."""
        encoding = encoding and codecs.lookup(encoding).name
        return cls(hashlib.sha256(content).hexdigest(), kind, encoding, sheet.casefold())


@dataclass(frozen=True)
class FileText:
    """What was read from a file. The text itself is fetched only when `document` is wanted."""

    key: TextKey
    # The hash of `parts_json`. Whatever is worked out from the text can be cached under it.
    version: str
    warnings: tuple[str, ...]
    parts_json: Callable[[], str] = field(compare=False, repr=False)

    @classmethod
    def of(cls, key: TextKey, document: Document) -> Self:
        parts = json.dumps(list(map(asdict, document.parts)), ensure_ascii=False)
        return cls(key, text_hash(parts), document.warnings, partial(str, parts))

    @cached_property
    def document(self) -> Document:
        return Document(
            tuple(Part(**part) for part in json.loads(self.parts_json())), self.warnings
        )


class KeptTexts:
    """What the study loader asks of the record. This one is empty; the store has the journal's."""

    def find(self, key: TextKey) -> FileText | None:
        """The newest text kept under this key."""
        return None

    def first_release_evidence(self) -> set[str]:
        """The hashes of the evidence in the first release's records, which name no file's hash."""
        return set()

    def starts_first_release_evidence(self, opening: str) -> bool:
        return False

    def was_shown_by_first_release(self, text: str) -> bool:
        """Whether this is a question, or evidence, in one of its records."""
        return False

    def was_shown(self, text: str) -> bool:
        """Whether this is a question, or evidence, in any record."""
        return False

    def close(self) -> None:
        """Let go of the record. It is opened again if a kept text is wanted later."""
