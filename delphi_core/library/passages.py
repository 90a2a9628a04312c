"""Splits a document into passages whose borders follow its content.

Each place where a passage could start gets a rank from the words there, and a border falls where
the rank is the best for some way on either side. So an edit moves only the borders near it.

Verdicts are stored under a passage's text, so a change to these rules has libraries read again.
"""

import re
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from delphi_core.files.document import Document, Part, is_table_rule
from delphi_core.hashing import text_hash
from delphi_core.library.running_lines import without_running_lines

MAX_CHARACTERS = 4000
RUNNING_PLACE = "headers and footers"

# A border is the best place within this many characters, so passages average twice as many.
_REACH = 800
_LONGEST_HEADER = 1000
_LONGEST_LINE = 1000
_SENTENCE_END = re.compile(r"""[.!?。]["'”’)\]]*$""")
_SENTENCE = re.compile(
    rf".{{1,{_LONGEST_LINE}}}?(?:[.!?] +|。|$)|.{{1,{_LONGEST_LINE}}} |.{{1,{_LONGEST_LINE}}}"
)


class Span(NamedTuple):
    """From `start` on, a passage's text comes from this place."""

    start: int
    place: str
    page: int | None


@dataclass(frozen=True)
class Passage:
    text: str
    # These are shown, but are no part of the id.
    file: str
    spans: tuple[Span, ...]

    @cached_property
    def id(self) -> str:
        return text_hash(self.text)[:16]

    @property
    def place(self) -> str:
        """`page 12`, `pages 12 to 13`, `sheet Costs`; empty for a file without such parts."""
        first, last = self.spans[0], self.spans[-1]
        if first.place == last.place:
            return first.place
        return f"{first.place.removesuffix(f'page {first.page}')}pages {first.page} to {last.page}"

    def page_at(self, offset: int) -> int | None:
        return next(span.page for span in reversed(self.spans) if span.start <= max(offset, 0))


class _Fitness(IntEnum):
    """How good a place is for a border, from best to worst."""

    HEADING = 0
    SENTENCE = 1
    LINE = 2
    # Only a table that is too long for one passage is split.
    ROW = 3
    AFTER_HEADING = 4


class _Unit(NamedTuple):
    """A line, or a sentence of a long line, with the white space that follows it."""

    text: str
    part: Part
    fitness: _Fitness
    # The header of the table that it is a row of, with its line end; or nothing.
    header: str


def split_into_passages(document: Document, file: str) -> list[Passage]:
    """Every word is in a passage, except page numbers. Running headers and footers come once."""
    return [
        _passage(units[start:end], file)
        for flow in _flows(document.parts)
        if (units := list(_units(flow)))
        for start, end in pairwise(_borders(units))
        if any(unit.text.strip() for unit in units[start:end])
    ]


def _is_page(part: Part) -> bool:
    return part.place.endswith(f"page {part.page}")


def _flows(parts: Sequence[Part]) -> Iterator[list[Part]]:
    """The runs of parts through which text flows. No passage crosses from one run to another."""

    def pdf_of(part: Part) -> str | None:
        return part.place.removesuffix(f"page {part.page}") if _is_page(part) else None

    for pdf, group in groupby(parts, pdf_of):
        if pdf is None:
            yield from ([part] for part in group)
            continue
        pages, running = without_running_lines(list(group))
        flow: list[Part] = []
        for page in pages:
            flow.append(page)
            if not page.runs_on:
                yield flow
                flow = []
        yield flow
        yield [Part(pdf + RUNNING_PLACE, "\n".join(running))]


def _units(flow: Sequence[Part]) -> Iterator[_Unit]:
    before = ""
    for part in flow:
        lines = part.text.split("\n")
        is_page = _is_page(part)
        if is_page:
            # Whether a page's end is also a paragraph's cannot be seen, so no blank line is kept.
            lines = list(filter(None, lines))
        headers = _page_headers(lines) if is_page else _marked_headers(lines, part.header)
        for index, (line, header) in enumerate(zip(lines, headers, strict=True)):
            if not line.strip():
                continue
            ending = "\n\n" if lines[index + 1 : index + 2] == [""] else "\n"
            fitness = _Fitness.ROW if header is not None else _fitness(before, line, is_page)
            kept = f"{header}\n" if header and len(header) <= _LONGEST_HEADER else ""
            *most, last = _SENTENCE.findall(line) if len(line) > _LONGEST_LINE else [line]
            for text in (*most, last + ending):
                yield _Unit(text, part, fitness, kept)
                fitness = _Fitness.SENTENCE if header is None else _Fitness.AFTER_HEADING
            before = line + ending


def _fitness(before: str, line: str, is_page: bool) -> _Fitness:
    if not is_page and before.startswith("#"):
        return _Fitness.AFTER_HEADING
    if not is_page and line.startswith("#"):
        return _Fitness.HEADING
    has_ended = before.endswith("\n\n") or _SENTENCE_END.search(before.rstrip()[-4:])
    return _Fitness.SENTENCE if has_ended else _Fitness.LINE


def _marked_headers(lines: list[str], whole: str) -> Iterator[str | None]:
    """For each line, the header of the table whose row it is. Empty within a header itself."""
    header: str | None = None
    for index, line in enumerate(lines):
        if whole:
            yield header
            header = header or (whole if line == whole else None)
        elif index and is_table_rule(line):
            yield ""
            header = f"{lines[index - 1]}\n{line}"
        else:
            header = header if line.startswith("|") else None
            yield header


def _page_headers(lines: list[str]) -> Iterator[str | None]:
    """On a page, a table is a run of lines with gaps in them, and short labels between those."""
    header: list[str] = []
    is_open, labels = False, 0
    for line in lines:
        # A bullet is set off by a gap too.
        is_row = "  " in line.strip()[4:].strip() or line.strip().count("  ") > 4
        labels = 0 if is_row else labels + 1
        if labels > 2 or (labels and _SENTENCE_END.search(line[-4:])):
            header = []
        if not header:
            yield None
            header, is_open = ([line], line.startswith("    ")) if is_row else ([], False)
        elif is_open and is_row and len(header) < 3:
            # Headings that span columns stand above the line that names each.
            yield ""
            header.append(line)
            is_open = line.startswith("    ")
        else:
            is_open = False
            yield "\n".join(header)


def _borders(units: Sequence[_Unit]) -> list[int]:
    """The index of each passage's first unit, and then the number of units."""
    starts = [0, *accumulate(len(unit.text) for unit in units)]
    ranks = [
        unit.fitness << 32 | zlib.crc32(" ".join(unit.text.split()).encode()) for unit in units
    ]
    chosen = [0]
    # Not so near an end as to leave a scrap.
    first, last = bisect_left(starts, _REACH / 2), bisect_right(starts, starts[-1] - _REACH / 2)
    for index in range(first, last):
        if units[index].fitness >= _Fitness.ROW or ranks[index - 1] <= ranks[index]:
            continue
        low = bisect_left(starts, starts[index] - _REACH, first)
        high = bisect_right(starts, starts[index] + _REACH, index, last)
        if ranks.index(min(ranks[low:high]), low) == index:
            chosen.append(index)

    borders, pending = [0], [len(units), *reversed(chosen[1:])]
    while pending:
        start, end = borders[-1], pending[-1]
        if starts[end] - starts[start] + len(units[start].header) <= MAX_CHARACTERS:
            borders.append(pending.pop())
            continue
        low = min(bisect_left(starts, starts[start] + _REACH / 2), end - 1)
        high = max(bisect_right(starts, starts[end] - _REACH / 2), low + 1)
        best = min(ranks[low:high])
        # Lines that repeat have one rank. The middle one of them halves the stretch.
        tied = [index for index in range(low, high) if ranks[index] == best]
        pending.append(tied[len(tied) // 2])
    return borders


def _passage(units: Sequence[_Unit], file: str) -> Passage:
    pieces = [(units[0].header, units[0].part), *((unit.text, unit.part) for unit in units)]
    spans: list[Span] = []
    offset = 0
    for text, part in pieces:
        if not spans or spans[-1].place != part.place:
            spans.append(Span(offset, part.place, part.page))
        offset += len(text)
    return Passage("".join(text for text, _ in pieces).rstrip(), file, tuple(spans))
