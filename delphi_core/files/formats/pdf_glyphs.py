"""What only the single characters of a PDF page show: raised digits, and glyphs with no meaning."""

import ctypes
import math
import re
from dataclasses import dataclass
from functools import partial
from typing import Any

_DIGITS = re.compile(r"[-−–+(\[]?[0-9]")
_CONTEXT = 8


@dataclass(frozen=True)
class Raised:
    """An exponent or a note mark. Lengths are in points, from the top left of the shown page."""

    text: str
    # The characters before it on its line, without spaces.
    before: str
    left: float
    baseline: float
    # The baseline and the type size of the line above which it is raised.
    line_baseline: float
    line_size: float
    # The quarter turns of its line. The lengths are those of the page turned to read it.
    turns: int


class Glyphs:
    def __init__(self, page: Any) -> None:
        import pypdfium2.raw as pdfium

        self._pdfium = pdfium
        self._text_page = page.get_textpage()
        handle = self._text_page.raw
        codes = [
            pdfium.FPDFText_GetUnicode(handle, i) for i in range(self._text_page.count_chars())
        ]
        self._indices = [
            index
            for index, code in enumerate(codes)
            if code not in (0x20, 0xA0) and not (code < 32 and self._is_layout(index, code))
        ]
        # The page's characters without spaces, in the order in which they are drawn.
        self.text = "".join(chr(min(codes[index], 0x10FFFF)) for index in self._indices)
        self._box, self._rotation = page.get_bbox(), page.get_rotation()

    def _is_layout(self, index: int, code: int) -> bool:
        """A line break, a tab or a line's last hyphen, unless it is a font's own code."""
        unmapped = self._pdfium.FPDFText_HasUnicodeMapError(self._text_page.raw, index)
        return code in (2, 9, 10, 13) and not unmapped

    def within(self, left: float, top: float, right: float, bottom: float) -> str:
        """The words in a rectangle of an upright page."""
        x, y = self._box[0], self._box[3]
        text = self._text_page.get_text_bounded(x + left, y - bottom, x + right, y - top)
        return " ".join(text.split())

    def drawn_at(self, left: float, top: float) -> int | None:
        """How many characters are drawn before the one at this point of an upright page."""
        x, y = self._box[0] + left, self._box[3] - top
        index: int | None = None if self._rotation else self._text_page.get_index(x, y, 4, 4)
        return index

    def places(self, text: str) -> list[tuple[float, float, float]]:
        """The left edge, the baseline and the type size of each occurrence of upright text."""
        starts = [match.start() for match in re.finditer(f"(?={re.escape(text)})", self.text)]
        return [(*self._origin(start, 0), self._size(start)) for start in starts]

    def raised(self) -> list[Raised]:
        found, end = [], 0
        for match in _DIGITS.finditer(self.text):
            start = match.start()
            if start < end:
                continue
            # A hyphen may stand on the line, before a raised digit.
            for first in range(start, match.end()):
                if run := self._raised_at(first):
                    found.append(run)
                    end = first + len(run.text)
                    break
        return found

    def _raised_at(self, start: int) -> Raised | None:
        matrix = self._matrix(start)
        turns = round((self._rotation - math.degrees(math.atan2(matrix.b, matrix.a))) / 90) % 4
        origin = partial(self._origin, turns=turns)
        left, baseline = origin(start)
        if start and abs(origin(start - 1)[1] - baseline) < 0.5:
            return None
        end = start + 1
        while end < min(len(self.text), start + 12) and abs(origin(end)[1] - baseline) < 0.5:
            end += 1
        size = self._size(start)
        for neighbour, edge in ((start - 1, start), (end, end - 1)):
            if not 0 <= neighbour < len(self.text):
                continue
            (x, line), line_size = origin(neighbour), self._size(neighbour)
            # After a lowered digit, the line itself is higher, but it is not smaller.
            is_raised = 0.15 < (line - baseline) / line_size < 0.75 and size <= line_size * 1.01
            reach = (origin(edge)[0] - x) * (edge - neighbour) / line_size
            follows = neighbour < start
            if is_raised and 0 < reach < 1.3 and (follows or size < 0.9 * line_size):
                before = self.text[max(0, start - _CONTEXT) : start] if follows else ""
                return Raised(self.text[start:end], before, left, baseline, line, line_size, turns)
        return None

    def _origin(self, position: int, turns: int) -> tuple[float, float]:
        x, y = ctypes.c_double(), ctypes.c_double()
        self._pdfium.FPDFText_GetCharOrigin(self._text_page.raw, self._indices[position], x, y)
        left, bottom, right, top = self._box
        margins = (x.value - left, top - y.value, right - x.value, y.value - bottom)
        across, down = margins[-self._rotation // 90], margins[1 - self._rotation // 90]
        for _ in range(turns):
            across, down = down, -across
        return across, down

    def _matrix(self, position: int) -> Any:
        matrix = self._pdfium.FS_MATRIX()
        self._pdfium.FPDFText_GetMatrix(self._text_page.raw, self._indices[position], matrix)
        return matrix

    def _size(self, position: int) -> float:
        index, matrix = self._indices[position], self._matrix(position)
        size: float = self._pdfium.FPDFText_GetFontSize(self._text_page.raw, index)
        return abs(size) * math.hypot(matrix.c, matrix.d) or 1.0
