"""What was chosen from each document of a library, and how much was not."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from delphi_core.audit.archive import StudyArchive
from delphi_core.estimates.result import ResultRecord
from delphi_core.formatting import abridged
from delphi_core.grouping import grouped
from delphi_core.library.selections import Extent, SelectionRecord, is_passage
from delphi_core.study.values import Evidence

_MOST_NAMED = 3


@dataclass(frozen=True)
class Excerpt:
    """The passages that were chosen from one document."""

    extent: Extent
    passages: list[Evidence]

    @property
    def share_left_out(self) -> float:
        chosen = sum(len(passage.text) for passage in self.passages)
        return 1 - chosen / self.extent.characters


@dataclass(frozen=True)
class LibraryUse:
    """One quantity's. Documents that gave nothing are counted, since there may be hundreds."""

    excerpts: list[Excerpt]
    unused_documents: int
    unused_passages: int
    unused_names: list[str]


class Libraries:
    def __init__(self, record: StudyArchive, results: Mapping[str, ResultRecord]) -> None:
        found = {name: _selection_behind(record, result) for name, result in results.items()}
        selections = {name: selection for name, selection in found.items() if selection}
        self._texts = record.intact_texts(
            sha256
            for selection in selections.values()
            for sha256 in (*selection.extents, *(passage.sha256 for passage in selection.chosen))
        )
        self._extents = cache(self._read_extents)
        self.uses = {name: self._use(selection) for name, selection in selections.items()}
        chosen: dict[Extent, dict[Evidence, None]] = defaultdict(dict)
        # For how many quantities each document gave a passage.
        self.users: Counter[Extent] = Counter()
        for excerpt in (one for use in self.uses.values() for one in use.excerpts):
            chosen[excerpt.extent] |= dict.fromkeys(excerpt.passages)
            self.users[excerpt.extent] += 1
        entries = dict.fromkeys(sha256 for one in selections.values() for sha256 in one.extents)
        extents = dict.fromkeys(extent for entry in entries for extent in self._extents(entry))
        # Each document once, with all that any quantity was shown of it.
        self.documents = [Excerpt(extent, list(chosen[extent])) for extent in extents]

    def _read_extents(self, sha256: str) -> list[Extent]:
        return [Extent(**one) for one in json.loads(self._texts[sha256]) if one["characters"]]

    def _use(self, selection: SelectionRecord) -> LibraryUse:
        extents = {one.file: one for entry in selection.extents for one in self._extents(entry)}
        chosen = grouped((p.file, p.with_text(self._texts[p.sha256])) for p in selection.chosen)
        unused = [extent for file, extent in extents.items() if file not in chosen]
        return LibraryUse(
            [Excerpt(extents[file], passages) for file, passages in chosen.items()],
            len(unused),
            sum(extent.passages for extent in unused),
            abridged([extent.file for extent in unused], _MOST_NAMED),
        )


def _selection_behind(record: StudyArchive, result: ResultRecord) -> SelectionRecord | None:
    """The latest that chose just what the result's panel saw. It has the latest pages."""
    seen = {name for name, sha256 in result.evidence.items() if is_passage(name, sha256)}
    had_library = seen or any(caution.kind == "library" for caution in result.cautions)
    for selection in reversed(record.selections_of.get(result.quantity, [])):
        is_its_own = had_library or selection.recorded_at > result.recorded_at
        if is_its_own and {passage.id for passage in selection.chosen} == seen:
            return selection
    return None
