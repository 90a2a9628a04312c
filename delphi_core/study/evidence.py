"""Reads a study's `evidence:` and `library:` entries: files, folders and inline text."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from delphi_core.errors import BadInput
from delphi_core.study.schema import EvidenceEntry, FileEntry
from delphi_core.study.shelf import Shelf
from delphi_core.study.values import Evidence, Holding


class EvidenceReader:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self._by_entry: dict[EvidenceEntry, list[Evidence]] = {}
        self._holdings: dict[FileEntry, Holding] = {}

    def read(
        self,
        entries: Iterable[EvidenceEntry],
        blame: Callable[[str], BadInput],
        shared: Sequence[Evidence] = (),
    ) -> tuple[Evidence, ...]:
        """Return `shared`, then the entries' evidence. An item listed twice appears once.

        Faults are noted with the shelf's, and what is at fault is left out.
        """
        items = {item.id: item for item in shared}
        for entry in entries:
            try:
                if entry not in self._by_entry:
                    self._by_entry[entry] = self._items(entry)
                for item in self._by_entry[entry]:
                    if items.setdefault(item.id, item).text != item.text:
                        raise ValueError(
                            f"duplicate evidence id {item.id!r}. Rename a file, or give it an id "
                            "of its own: {id: …, file: …}"
                        )
            except ValueError as error:
                self._shelf.faults.add(blame(str(error)))
        return tuple(items.values())

    def library(
        self, entries: Iterable[FileEntry], blame: Callable[[str], BadInput]
    ) -> tuple[Holding, ...]:
        holdings = []
        for entry in entries:
            try:
                if entry not in self._holdings:
                    self._holdings[entry] = Holding(self._shelf.library(entry))
                holdings.append(self._holdings[entry])
            except ValueError as error:
                self._shelf.faults.add(blame(str(error)))
        return tuple(holdings)

    def _items(self, entry: EvidenceEntry) -> list[Evidence]:
        if not entry.file:
            return [Evidence(str(entry.id), str(entry.text))]
        items = self._files(entry)
        if entry.id is None:
            return items
        if len(items) == 1:
            return [replace(items[0], id=entry.id)]
        return [replace(item, id=f"{entry.id}/{item.id}") for item in items]

    def _files(self, entry: EvidenceEntry) -> list[Evidence]:
        """A file's id is its name without the suffix, with its route from any folder named."""
        path, texts = self._shelf.folder.find(entry.file), self._shelf.texts(entry)
        if not texts:
            raise ValueError(f"the folder {path} holds no evidence that can be read")
        routes = [file.path.relative_to(path if path.is_dir() else path.parent) for file in texts]
        stems = Counter(route.with_suffix("") for route in routes)
        items = []
        for route, text in zip(routes, texts.values(), strict=True):
            name = route if stems[route.with_suffix("")] > 1 else route.with_suffix("")
            id = unicodedata.normalize("NFC", (name / (entry.sheet or "")).as_posix())
            if text:
                items.append(Evidence(id, text.document.text, text.document.page_map))
        return sorted(items, key=lambda item: item.id)
