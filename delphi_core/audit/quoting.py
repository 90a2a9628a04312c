"""Checks a reply's quotations against its raw text, and against the prompt that was sent."""

from collections.abc import Iterator, Mapping
from functools import cache

from delphi_core.audit.archive import StudyArchive
from delphi_core.audit.differences import mismatches
from delphi_core.grouping import grouped
from delphi_core.protocol.prompts import EVIDENCE_TAG, as_data
from delphi_core.protocol.quotations import Quotation
from delphi_core.protocol.replies import FIRST_RULES_WITH_QUOTATIONS, parse_quotations
from delphi_core.protocol.transcript import MEDIATOR, ReplyRecord
from delphi_core.protocol.wording import locate


class QuotationCheck:
    """`texts` hold the evidence and the parts of the prompts, by hash."""

    def __init__(self, record: StudyArchive, texts: Mapping[str, str]) -> None:
        self._record, self._texts = record, texts
        self._evidence_in = cache(lambda part: EVIDENCE_TAG.findall(texts[part]))
        self._as_sent = cache(lambda sha256: as_data(texts[sha256]))
        chosen = (passage for selection in record.selections for passage in selection.chosen)
        self._places = grouped((passage.sha256, passage) for passage in chosen)

    def problems(self, reply: ReplyRecord) -> Iterator[str]:
        is_answer = reply.status == "valid" and reply.seat != MEDIATOR
        if not is_answer or reply.rules < FIRST_RULES_WITH_QUOTATIONS:
            yield from mismatches("quotations", reply.quotations, None)
            return
        stored = reply.quotations or []
        said = [(one.cited_id, one.text) for one in stored]
        yield from mismatches("quotations", said, parse_quotations(reply.text))
        parts = reply.request["user"] if stored else ()
        shown = [item for part in parts for item in self._evidence_in(part)]
        for number, one in enumerate(stored, start=1):
            for problem in self._misplaced(one, shown, reply):
                yield f"quotation {number}: {problem}"

    def _misplaced(
        self, one: Quotation, shown: list[tuple[str, str]], reply: ReplyRecord
    ) -> Iterator[str]:
        if one.sha256 is None:
            if any(locate(one.text, text) for _, text in shown):
                yield "it is marked as not found, but the expert was shown these words"
            yield from mismatches("", one, Quotation(one.cited_id, one.text))
            return
        name = as_data(one.evidence_id or "").replace('"', "&quot;")
        if (name, self._as_sent(one.sha256)) not in shown:
            yield f"the expert was not shown that text as {one.evidence_id}"
        span = locate(one.text, self._texts[one.sha256])
        yield from mismatches("position", (one.start, one.end), span)
        # Only a passage's pages are stored apart from its quotations, and not an experiment's.
        is_experiment = self._record.elicitations[reply.origin].experiment
        if span and one.file and not is_experiment:
            places = [(p.file, p.page_map.page_at(span[0])) for p in self._places[one.sha256]]
            if (one.file, one.page) not in places:
                yield from mismatches("file and page", (one.file, one.page), places[0])
