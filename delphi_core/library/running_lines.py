"""Sets apart what pages print around their text: page numbers, running headers and footers."""

import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from delphi_core.files.document import Part

# How many lines at the top and at the bottom of a page may be running ones.
_EDGE = 3
# A line without a page number is a running one if this share of the pages has it.
_NEARLY_ALL = 0.8
_N = r"[0-9]{1,5}"
_OF = rf"(?: ?(?:of|/|von|de|sur|van|di) ?{_N})?"
_APART = r"(?: {2,}| [|·•–—-] )"
_PAGE_NUMBER = re.compile(
    rf"\b(?:page|seite|pagina|página|p\.) ?({_N}){_OF}\b"
    rf"|(?:^|{_APART})(?:[-–—] ?|[A-Z]-)?({_N}){_OF}(?: ?[-–—])?$"
    rf"|^({_N}){_OF}{_APART}",
    re.IGNORECASE,
)


def without_running_lines(pages: Sequence[Part]) -> tuple[list[Part], list[str]]:
    """The pages without such lines, and the words of each such line, less its page number."""
    lines = [page.text.split("\n") for page in pages]
    edges = [
        {index: _unnumbered(own[index], page.page or 0) for index in _edge(own)}
        for page, own in zip(pages, lines, strict=True)
    ]
    counts = Counter(found for edge in edges for found in set(edge.values()))

    openings = Counter(_opening(words) for words, shift in counts if shift is None)

    def is_running(words: str, shift: int | None, is_in_flow: bool) -> bool:
        if shift is not None:
            # Its number goes up with the pages.
            return counts[words, shift] >= max(2, min(3, len(pages) - 1))
        # "Result: FAIL" may end nearly every page, and yet be what each of them says. So a line is
        # taken out only where it would interrupt the text, and no page has another form of it.
        is_common = counts[words, shift] >= max(3, _NEARLY_ALL * len(pages))
        return is_common and is_in_flow and openings[_opening(words)] == 1

    bodies, running = [], []
    for before, page, own, edge in zip([None, *pages], pages, lines, edges, strict=False):
        dropped, is_in_flow = set(), page.runs_on or bool(before and before.runs_on)
        for side in (sorted(edge), sorted(edge, reverse=True)):
            for index in side[:_EDGE]:
                words, shift = edge[index]
                # The heading of a table that goes on for pages is needed on each of them.
                if is_running(words, shift, is_in_flow) and (
                    shift is not None or not _heads_a_table(own, index)
                ):
                    dropped.add(index)
                    running.append(words)
                elif shift is None:
                    break
        body = "\n".join(line for index, line in enumerate(own) if index not in dropped)
        bodies.append(replace(page, text=textwrap.dedent(body).strip("\n")))
    return bodies, sorted(set(filter(None, running)))


def _opening(words: str) -> str:
    """What a line shares with its other forms: all before a colon, or all but its last word."""
    return words.partition(":")[0] if ":" in words else words.rpartition(" ")[0] or words


def _edge(lines: list[str]) -> list[int]:
    filled = [index for index, line in enumerate(lines) if line]
    return filled[:_EDGE] + filled[-_EDGE:]


def _unnumbered(line: str, page: int) -> tuple[str, int | None]:
    """A line's words without what could be a page number, and that number less the page's."""
    line = line.strip()
    found = _PAGE_NUMBER.search(line)
    if not found:
        return " ".join(line.split()), None
    words = " ".join(f"{line[: found.start()]} {line[found.end() :]}".split()).strip(" |·•–—-,")
    return words, int(next(filter(None, found.groups()))) - page


def _heads_a_table(lines: list[str], index: int) -> bool:
    pair = [line for line in lines[index:] if line][:2]
    return len(pair) == 2 and all("  " in line.strip() for line in pair)
