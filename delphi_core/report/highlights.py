"""Marks quotations in the evidence that holds them, each with a way back to its rationale."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from markupsafe import Markup, escape

from delphi_core.protocol.quotations import Quotation
from delphi_core.report.anchors import EvidenceKey, content_anchor

# With more ways back than this, they are shown only once their words are followed to.
_MOST_IN_LINE = 5


@dataclass
class _Highlight:
    anchor: str
    # The anchor of each quotation of these words, and who made it.
    ways_back: list[tuple[str, str]] = field(default_factory=list)


class Highlights:
    def __init__(self) -> None:
        self.items: dict[EvidenceKey, dict[tuple[int, int], _Highlight]] = defaultdict(dict)

    def add(self, quotation: Quotation, who: str) -> tuple[str, str]:
        """For a quotation that was found, return its own anchor and that of its words."""
        item = str(quotation.evidence_id), str(quotation.sha256)
        span = quotation.start or 0, quotation.end or 0
        highlight = self.items[item].setdefault(span, _Highlight(content_anchor("w", item, span)))
        anchor = content_anchor("r", highlight.anchor, who, len(highlight.ways_back))
        highlight.ways_back.append((anchor, who))
        return anchor, highlight.anchor

    def marked(self, item: EvidenceKey, text: str) -> Markup:
        return Markup().join(_pieces(text, self.items.get(item, {})))


def _pieces(text: str, spans: dict[tuple[int, int], _Highlight]) -> Iterator[Markup]:
    """Marks nest. One that would cross the end of another is cut there, and goes on unnamed."""
    pending = sorted((start, -end, True) for start, end in spans)
    open_ends: list[int] = []
    ways_back: list[tuple[str, str]] = []
    at = reach = 0
    while pending or open_ends:
        if open_ends and (not pending or open_ends[-1] <= pending[0][0]):
            end = open_ends.pop()
            yield escape(text[at:end]) + Markup("</mark>")
            at = end
            if not open_ends and end >= reach:
                yield _links(ways_back) + Markup("</span>")
                ways_back = []
            continue
        start, negative_end, is_named = heapq.heappop(pending)
        end = -negative_end
        yield escape(text[at:start])
        at, reach = start, max(reach, end)
        if not ways_back:
            yield Markup('<span class="quoted">')
        if is_named:
            ways_back += spans[start, end].ways_back
            yield Markup('<mark id="{}">').format(spans[start, end].anchor)
        else:
            yield Markup("<mark>")
        if open_ends and end > open_ends[-1]:
            heapq.heappush(pending, (open_ends[-1], negative_end, False))
            end = open_ends[-1]
        open_ends.append(end)
    yield escape(text[at:])


def _links(ways_back: list[tuple[str, str]]) -> Markup:
    """The style sheet writes their labels, so that the evidence is still copied as it is."""
    links = Markup().join(Markup('<a href="#{}" title="{}"></a>').format(*way) for way in ways_back)
    kind = "back many" if len(ways_back) > _MOST_IN_LINE else "back"
    return Markup('<span class="{}">{}</span>').format(kind, links)
