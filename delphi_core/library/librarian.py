"""Which passages each quantity is shown, or which batches the reader must first be sent."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from itertools import chain

from delphi_core.files.document import PageMap
from delphi_core.formatting import abridged
from delphi_core.grouping import grouped
from delphi_core.hashing import digest, text_hash
from delphi_core.library.passages import split_into_passages
from delphi_core.library.readings import ReadingRecord, Verdicts, batches
from delphi_core.library.selections import ChosenPassage, Extent, SelectionRecord
from delphi_core.plain import json_ready
from delphi_core.protocol.brief import Reading
from delphi_core.protocol.transcript import FailureRecord, read_transcript
from delphi_core.providers.prices import context_window
from delphi_core.store.catalogue import TextRecord
from delphi_core.store.journal import Journal
from delphi_core.study.values import Evidence, Holding, Panel, Quantity, Study

_MOST_PLACES = 20


@dataclass
class Selection:
    """While `unread` counts any passages, `chosen` holds only those that are known so far."""

    chosen: tuple[Evidence, ...]
    unread: int = 0
    readings: tuple[Reading, ...] = ()
    # A record, and the texts that it names, if the journal does not have it yet.
    unrecorded: SelectionRecord | None = None
    texts: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def _shown_once(copies: Sequence[Evidence]) -> Evidence:
    """The same figures on the sheets for two years are two facts, so each place is named."""
    first, *others = {copy.source: copy for copy in copies}.values()
    if not others:
        return first
    elsewhere = "; ".join(abridged([copy.source for copy in others], _MOST_PLACES))
    also = f"and the same words in {elsewhere}"
    return replace(first, place=f"{first.place}, {also}" if first.place else also)


class _Contents:
    """The passages of one entry of a library. The same words in two places are one passage."""

    def __init__(self, documents: Mapping[str, list[Evidence]]) -> None:
        copies = grouped((one.id, one) for passages in documents.values() for one in passages)
        self.passages = {name: _shown_once(own) for name, own in copies.items()}
        self.ids = frozenset(self.passages)
        self.order = {name: index for index, name in enumerate(self.passages)}
        extents = [
            Extent(file, len(passages), sum(len(one.text) for one in passages))
            for file, passages in documents.items()
        ]
        self.extents = json.dumps(json_ready(extents), ensure_ascii=False)


class Librarian:
    """Serves `quantities`. Panels with the same reader share its batches and its verdicts."""

    def __init__(
        self,
        study: Study,
        quantities: Sequence[Quantity],
        journal: Journal,
        endpoints: Mapping[str, str],
    ) -> None:
        self._study, self._journal = study, journal
        self._contents: dict[str, _Contents] = {}
        self._split: dict[tuple[str, str], list[Evidence]] = {}
        self._kept: dict[str, SelectionRecord] = {}
        self._outdated: dict[str, SelectionRecord | None] = {}
        # The batches that each quantity waits for, and who waits for each batch that has not ended.
        self._due: dict[str, dict[str, Reading]] = defaultdict(dict)
        self.unconcluded: dict[str, list[str]] = {}
        self._failures: dict[str, FailureRecord | None] = {}
        self._verdicts = cache(partial(Verdicts, journal))
        panels = study.panels_for(quantities)
        self._readers = {
            name: digest([model.identity(endpoints[model.name]), text_hash(study.context)])
            for name, panel in panels.items()
            if (model := panel.reader)
        }
        for quantity in (each for each in quantities if each.library):
            last = journal.last(SelectionRecord, study=study.name, quantity=quantity.id)
            if last and last.key == self._key(quantity):
                self._kept[quantity.id] = last
            else:
                self._outdated[quantity.id] = last
        askers = grouped((self._readers[q.panel], q) for q in quantities if q.id in self._outdated)
        for reader, own in askers.items():
            self._plan(reader, panels[own[0].panel], own)

    def _question(self, quantity: Quantity) -> str:
        """A follower may ask only "And with AI?", so the first question of its chain leads."""
        first = quantity
        while first.relative_to in self._study.by_id:
            first = self._study.by_id[first.relative_to]
        return "\n".join(filter(None, dict.fromkeys([first.question, quantity.question])))

    def _key(self, quantity: Quantity) -> str:
        reader = self._readers[quantity.panel]
        return digest([reader, self._question(quantity), [each.key for each in quantity.library]])

    def _of(self, holding: Holding) -> _Contents:
        if holding.key not in self._contents:
            for file, text in holding.files.items():
                if (file, text.version) not in self._split:
                    self._split[file, text.version] = [
                        Evidence(one.id, one.text, _page_map(one.spans), file, one.place)
                        for one in split_into_passages(text.document, file)
                    ]
            documents = {name: self._split[name, t.version] for name, t in holding.files.items()}
            self._contents[holding.key] = _Contents(documents)
        return self._contents[holding.key]

    def _plan(self, reader: str, panel: Panel, quantities: Sequence[Quantity]) -> None:
        assert panel.reader
        askers: dict[frozenset[str], list[tuple[str, str]]] = defaultdict(list)
        for quantity in quantities:
            question = self._question(quantity)
            for holding in quantity.library:
                if unread := self._verdicts(reader).unread(question, self._of(holding).ids):
                    askers[unread].append((question, quantity.id))
        passages = {n: one for each in self._contents.values() for n, one in each.passages.items()}
        study = self._study
        for asked, pack in batches(askers, passages, context_window(panel.reader)):
            reading = Reading(study.name, reader, panel, study.context, (*asked,), (*pack,))
            self.unconcluded[reading.id] = [*dict.fromkeys(chain(*asked.values()))]
            for name in self.unconcluded[reading.id]:
                self._due[name][reading.id] = reading

    def chosen_for(self, quantity: Quantity) -> tuple[Evidence, ...]:
        """As far as is known. Nothing for a quantity that is not served."""
        if kept := self._kept.get(quantity.id):
            return tuple(each.with_text(self._text(each.sha256)) for each in kept.chosen)
        if quantity.id not in self._outdated:
            return ()
        relevant = self._verdicts(self._readers[quantity.panel]).relevant(self._question(quantity))
        chosen: dict[str, Evidence] = {}
        for each in map(self._of, quantity.library):
            for name in sorted(relevant & each.ids, key=each.order.__getitem__):
                chosen.setdefault(name, each.passages[name])
        return tuple(chosen.values())

    def select(self, quantity: Quantity) -> Selection:
        chosen = self.chosen_for(quantity)
        if quantity.id in self._kept:
            return Selection(chosen)
        if due := tuple(self._due[quantity.id].values()):
            return Selection(chosen, sum(len(reading.passages) for reading in due), due)
        holdings = list(map(self._of, quantity.library))
        record = SelectionRecord(
            study=self._study.name,
            quantity=quantity.id,
            key=self._key(quantity),
            extents=[text_hash(each.extents) for each in holdings],
            chosen=list(map(ChosenPassage.of, chosen)),
        )
        texts = [*(each.extents for each in holdings), *(one.text for one in chosen)]
        warnings = list(dict.fromkeys(self._moves(quantity, chosen)))
        return Selection(chosen, unrecorded=record, texts=texts, warnings=warnings)

    def _moves(self, quantity: Quantity, chosen: Sequence[Evidence]) -> Iterator[str]:
        """Places are in no fingerprint. A new page number is harmless, but a swap may not be."""
        last = self._outdated[quantity.id]
        before = {each.id: each.with_text("") for each in last.chosen} if last else {}
        for passage in chosen:
            old = before.get(passage.id, passage)
            is_swapped = old.file != passage.file and any(
                old.file in h.files for h in quantity.library
            )
            is_unnumbered = not any(passage.page_map.pages)
            if is_swapped or (is_unnumbered and old.place != passage.place):
                yield (
                    f"A passage that the panel was shown as from {old.source} is now in "
                    f"{passage.source}. If that changes what it means, ask again with --fresh."
                )

    def note_recorded(self, record: SelectionRecord) -> None:
        self._kept[record.quantity] = record

    def _text(self, sha256: str) -> str:
        stored = self._journal.last(TextRecord, sha256=sha256)
        assert stored
        return stored.text

    def failure_of(self, reading: Reading) -> FailureRecord | None:
        if reading.id not in self._failures:
            self._failures[reading.id] = read_transcript(self._journal, reading.id).standing_failure
        return self._failures[reading.id]

    def conclude(self, reading: Reading) -> list[str]:
        """Take in what a batch came to, and return the quantities to be assessed again."""
        self._failures.pop(reading.id, None)
        waiting = self.unconcluded.pop(reading.id)
        if not self._verdicts(reading.reader).add(ReadingRecord.of(reading, "")):
            return waiting
        for name in waiting:
            del self._due[name][reading.id]
        return [name for name in waiting if not self._due[name]]


def _page_map(spans: Iterable[tuple[int, str, int | None]]) -> PageMap:
    starts, _, pages = zip(*spans, strict=True)
    return PageMap(starts, pages)
