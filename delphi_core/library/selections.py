"""What was chosen from a quantity's library, as it is stored."""

from dataclasses import dataclass

from delphi_core.files.document import PageMap
from delphi_core.store.codec import Record
from delphi_core.study.values import Evidence


@dataclass(frozen=True)
class ChosenPassage:
    id: str
    sha256: str
    file: str
    place: str
    page_map: PageMap

    @classmethod
    def of(cls, passage: Evidence) -> "ChosenPassage":
        return cls(passage.id, passage.sha256, passage.file, passage.place, passage.page_map)

    def with_text(self, text: str) -> Evidence:
        return Evidence(self.id, text, self.page_map, self.file, self.place)


@dataclass(frozen=True)
class Extent:
    """How much there was to choose from in one document."""

    file: str
    passages: int
    characters: int


@dataclass(frozen=True, kw_only=True)
class SelectionRecord(Record):
    """Added whenever a quantity's documents change, so it has today's pages for an older result."""

    TABLE = "selections"
    study: str
    quantity: str
    # A hash of the reader, the question and the documents. While it holds, nothing is split again.
    key: str
    # For each entry of the library, the hash of a text that lists its documents' extents as JSON.
    extents: list[str]
    chosen: list[ChosenPassage]


def is_passage(evidence_id: str, sha256: str) -> bool:
    """A passage's id is the start of its text's hash, which no other evidence's is."""
    return evidence_id == sha256[:16]
