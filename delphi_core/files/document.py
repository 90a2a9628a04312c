"""A file as it was read: its text, part by part, and what could not be read."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from delphi_core.errors import BadInput


class EmptyFile(BadInput):
    """A file that is sound, but has no text."""


@dataclass(frozen=True)
class Part:
    """A page, a sheet, a slide or an attachment; or all of a file that has none of these."""

    # As a reader is shown it: "page 12", "sheet Costs", "attachment q.pdf, page 2", or nothing.
    place: str
    text: str
    # The number of a page or a slide, counted from 1 in the file's order.
    page: int | None = None
    # A full page, whose text may go on in the next.
    runs_on: bool = False
    # The line that names the columns, if the whole part is one table.
    header: str = ""

    @classmethod
    def of_page(cls, number: int, text: str, *, runs_on: bool = False) -> "Part":
        return cls(f"page {number}", text, number, runs_on)


@dataclass(frozen=True)
class PageMap:
    """On which page each stretch of a text lies."""

    starts: tuple[int, ...] = ()
    pages: tuple[int | None, ...] = ()

    def page_at(self, offset: int) -> int | None:
        index = bisect_right(self.starts, offset)
        return self.pages[index - 1] if index else None


@dataclass(frozen=True)
class Document:
    parts: tuple[Part, ...]
    # They leave out the file's name, since the same bytes may come under another.
    warnings: tuple[str, ...] = ()

    @cached_property
    def text(self) -> str:
        """All of it, as a panel sees evidence. Its hash is in fingerprints: never respell it."""
        return "\n\n".join(map(_labelled, self.parts))

    @cached_property
    def page_map(self) -> PageMap:
        starts = [0]
        for part in self.parts:
            starts.append(starts[-1] + len(_labelled(part)) + 2)
        return PageMap(tuple(starts[:-1]), tuple(part.page for part in self.parts))


def _labelled(part: Part) -> str:
    is_implied = part.place in ("", f"page {part.page}")
    return part.text if is_implied else f"[{part.place}]\n{part.text}"


def pipe_table(rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table, whose first row is its header."""
    lines = [
        "| " + " | ".join(" ".join(cell.split()).replace("|", "\\|") for cell in row) + " |"
        for row in rows
    ]
    return "\n".join([lines[0], "|" + " --- |" * len(rows[0]), *lines[1:]]) if rows else ""


def is_table_rule(line: str) -> bool:
    return line.startswith("|") and re.fullmatch(r"\|( *:?-+:? *\|)+", line) is not None


def numbered(noun: str, numbers: Iterable[int]) -> str:
    """`page 3`, or `pages 1 to 4, 9`. A long list is cut, to keep a warning to a line."""
    runs: list[list[int]] = []
    ordered = sorted(set(numbers))
    for number in ordered:
        if runs and number == runs[-1][-1] + 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    named = [
        f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs[:12]
    ]
    more = f" and {sum(map(len, runs[12:]))} more" if runs[12:] else ""
    return f"{noun}{'s' if len(ordered) > 1 else ''} {', '.join(named)}{more}"


def unread_pictures(where: str) -> str:
    return f"the panel cannot see the pictures {where}. If they matter, add what they show as text"
