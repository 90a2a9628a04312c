"""The reader's verdicts: which are stored, and in what batches to ask for the rest.

A verdict is on one question and one passage's text. It is no row of its own, but follows from a
stored batch and its valid reply, and serves every study in the warehouse.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from delphi_core.grouping import grouped
from delphi_core.hashing import text_hash
from delphi_core.protocol.brief import Reading
from delphi_core.protocol.replies import parse_relevance
from delphi_core.protocol.transcript import ReplyRecord
from delphi_core.providers.tokens import likely_tokens
from delphi_core.store.codec import Record
from delphi_core.store.journal import Journal
from delphi_core.study.values import Evidence

# More of either in one call is cheaper, but a reader overlooks more.
MOST_QUESTIONS = 30
MOST_TOKENS = 10_000

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ReadingRecord(Record):
    """A batch. Its replies and failures are filed under its id, as an elicitation's are."""

    TABLE = "readings"
    reading_id: str
    study: str
    # A hash of the reader model and the context.
    reader: str
    # Hashes of the questions, and ids of the passages, in the order in which they were sent.
    questions: list[str]
    passages: list[str]
    run_id: str

    @classmethod
    def of(cls, reading: Reading, run_id: str) -> "ReadingRecord":
        return cls(
            reading_id=reading.id,
            study=reading.study,
            reader=reading.reader,
            questions=list(map(text_hash, reading.questions)),
            passages=[passage.id for passage in reading.passages],
            run_id=run_id,
        )


class Verdicts:
    """One reader's. Where two studies asked at the same time, the first verdict counts."""

    def __init__(self, journal: Journal, reader: str) -> None:
        self._journal = journal
        self._read: dict[str, list[frozenset[str]]] = defaultdict(list)
        self._relevant: dict[str, set[str]] = defaultdict(set)
        for record in journal.select(ReadingRecord, reader=reader):
            self.add(record)

    def add(self, record: ReadingRecord) -> bool:
        """Take in a batch's verdicts, and say whether it has any yet."""
        reply = self._journal.last(ReplyRecord, elicitation_id=record.reading_id, status="valid")
        if reply is None:
            return False
        for asked, sent in parse_relevance(reply.text, len(record.questions), len(record.passages)):
            question, passage = record.questions[asked], record.passages[sent]
            if not any(passage in earlier for earlier in self._read[question]):
                self._relevant[question].add(passage)
        passages = frozenset(record.passages)
        for question in record.questions:
            self._read[question].append(passages)
        return True

    def unread(self, question: str, passages: frozenset[str]) -> frozenset[str]:
        read = self._read.get(text_hash(question))
        return passages.difference(*read) if read else passages

    def relevant(self, question: str) -> set[str]:
        return self._relevant[text_hash(question)]


def batches(
    askers: Mapping[frozenset[str], Sequence[tuple[str, str]]],
    passages: Mapping[str, Evidence],
    window: int | None,
) -> Iterator[tuple[dict[str, list[str]], list[Evidence]]]:
    """For each call, its questions with the ids of those who ask them, and its passages.

    `askers` gives the questions and ids that have a set of passages unread, and `window` is the
    reader's context, of which a batch leaves half for the study's context and the reply.
    """
    room = min(MOST_TOKENS, window // 3) if window else MOST_TOKENS
    groups = list(askers.values())
    wanted_by = grouped((name, index) for index, unread in enumerate(askers) for name in unread)
    together = grouped((tuple(wanted_by[n]), one) for n, one in passages.items() if n in wanted_by)
    for indices, shared in together.items():
        ids = grouped(asker for index in indices for asker in groups[index])
        question_packs = list(_packed(((q, q) for q in ids), room // 2, MOST_QUESTIONS))
        for pack in _packed(((one, one.text) for one in shared), room, len(shared)):
            yield from (({q: ids[q] for q in asked}, pack) for asked in question_packs)


def _packed(items: Iterable[tuple[T, str]], room: int, most: int) -> Iterator[list[T]]:
    """Items in their order, in packs whose texts take at most `room` tokens."""
    pack: list[T] = []
    used = 0
    for item, text in items:
        tokens = likely_tokens([text])
        if pack and (used + tokens > room or len(pack) == most):
            yield pack
            pack, used = [], 0
        pack.append(item)
        used += tokens
    yield pack
