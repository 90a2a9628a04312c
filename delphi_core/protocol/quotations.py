"""The words that an expert quotes, checked against the evidence that it was shown."""

from collections.abc import Sequence
from dataclasses import dataclass

from delphi_core.protocol.wording import locate
from delphi_core.study.values import Evidence


@dataclass(frozen=True)
class Quotation:
    # As the expert wrote them.
    cited_id: str
    text: str
    # Where the words are, which need not be where the expert said. None if they were not found.
    evidence_id: str | None = None
    sha256: str | None = None
    start: int | None = None
    end: int | None = None
    # The page on which they start, and a passage's file, when they were quoted.
    page: int | None = None
    file: str | None = None


def checked_quotation(cited_id: str, text: str, shown: Sequence[Evidence]) -> Quotation:
    """Looks first in the evidence that was cited, and then in the rest."""
    cited = (cited_id, cited_id.replace("&quot;", '"').replace("&lt;", "<"))
    for item in sorted(shown, key=lambda item: item.id not in cited):
        if span := locate(text, item.text):
            page = item.page_map.page_at(span[0])
            return Quotation(cited_id, text, item.id, item.sha256, *span, page, item.file or None)
    return Quotation(cited_id, text)
