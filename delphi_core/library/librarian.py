"""Which passages each quantity is shown, or which batches the reader must first be sent."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from delphi_core.files.document import PageMap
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


@dataclass
class Selection:
    """While `unread` counts any passages, `chosen` holds only those that are known so far."""

    chosen: tuple[Evidence, ...]
    unread: int = 0
    readings: tuple[Reading, ...] = ()
    # A record, and the texts that it names, if the journal does not have it yet.
    unrecorded: SelectionRecord | None = None
    texts: list[str] = field(default_factory=list)


class _Contents:
    """The passages of one entry of a library. The same words in two places are one passage."""

    def __init__(self, documents: Mapping[str, list[Evidence]]) -> None:
        self.passages: dict[str, Evidence] = {}
        for passage in (one for passages in documents.values() for one in passages):
            self.passages.setdefault(passage.id, passage)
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
        # By reader and question: the batches that it waits for, by id, and who asks it.
        self._due: dict[tuple[str, str], dict[str, Reading]] = defaultdict(dict)
        self._askers: dict[str, dict[str, list[Quantity]]] = defaultdict(dict)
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
                askers = self._askers[self._readers[quantity.panel]]
                askers.setdefault(quantity.question, []).append(quantity)
        for reader, panel in {key: panels[name] for name, key in self._readers.items()}.items():
            self._plan(reader, panel)

    def _key(self, quantity: Quantity) -> str:
        reader = self._readers[quantity.panel]
        return digest([reader, quantity.question, [each.key for each in quantity.library]])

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

    def _plan(self, reader: str, panel: Panel) -> None:
        assert panel.reader
        if not self._askers[reader]:
            return
        askers: dict[frozenset[str], list[str]] = defaultdict(list)
        for question, quantities in self._askers[reader].items():
            for holding in (each for quantity in quantities for each in quantity.library):
                if unread := self._verdicts(reader).unread(question, self._of(holding).ids):
                    askers[unread].append(question)
        passages = {n: one for each in self._contents.values() for n, one in each.passages.items()}
        study = self._study
        for questions, pack in batches(askers, passages, context_window(panel.reader)):
            reading = Reading(study.name, reader, panel, study.context, (*questions,), (*pack,))
            for question in questions:
                self._due[reader, question][reading.id] = reading

    def select(self, quantity: Quantity) -> Selection:
        if kept := self._kept.get(quantity.id):
            return Selection(tuple(each.with_text(self._text(each.sha256)) for each in kept.chosen))
        question, holdings = quantity.question, list(map(self._of, quantity.library))
        reader = self._readers[quantity.panel]
        verdicts = self._verdicts(reader)
        relevant = verdicts.relevant(question)
        chosen: dict[str, Evidence] = {}
        for each in holdings:
            for name in sorted(relevant & each.ids, key=each.order.__getitem__):
                chosen.setdefault(name, each.passages[name])
        unread = set().union(*(verdicts.unread(question, each.ids) for each in holdings))
        if unread:
            # Another quantity may ask the same question of other documents.
            due = self._due[reader, question].values()
            own = (one for one in due if any(passage.id in unread for passage in one.passages))
            return Selection((*chosen.values(),), len(unread), (*own,))
        record = SelectionRecord(
            study=self._study.name,
            quantity=quantity.id,
            key=self._key(quantity),
            extents=[text_hash(each.extents) for each in holdings],
            chosen=list(map(ChosenPassage.of, chosen.values())),
        )
        texts = [*(each.extents for each in holdings), *(one.text for one in chosen.values())]
        return Selection((*chosen.values(),), unrecorded=record, texts=texts)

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
        if self._verdicts(reading.reader).add(ReadingRecord.of(reading, "")):
            for question in reading.questions:
                del self._due[reading.reader, question][reading.id]
        askers = self._askers[reading.reader]
        return [each.id for question in reading.questions for each in askers[question]]


def _page_map(spans: Iterable[tuple[int, str, int | None]]) -> PageMap:
    starts, _, pages = zip(*spans, strict=True)
    return PageMap(starts, pages)
