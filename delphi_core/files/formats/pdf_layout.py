"""Sets the pieces of text on a page as lines, so that a table's cells stay under their headings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median

# In heights of a line: the gap that parts two cells, and the gap that parts two words.
_CELL_GAP = 0.7
_WORD_GAP = 0.1
_COLUMN_LINES = 8


@dataclass(frozen=True)
class Piece:
    """Text on one line. Lengths are in points, from the top left corner of the page."""

    text: str
    left: float
    right: float
    bottom: float
    height: float


def laid_out(pieces: Sequence[Piece]) -> str:
    """`pieces` are in the order in which the file draws them."""
    return "\n\n".join(_grid(_lines(column)) for column in _prose_columns(pieces) if column)


def _prose_columns(pieces: Sequence[Piece]) -> Iterator[Sequence[Piece]]:
    """Where running text jumps up and to the right, a new column starts. Tables stay whole."""

    def is_prose(some: Sequence[Piece]) -> bool:
        return sum(len(piece.text.split()) >= 4 for piece in some) >= _COLUMN_LINES / 2

    start = 0
    for index in range(1, len(pieces)):
        last, piece = pieces[index - 1], pieces[index]
        if (
            last.bottom - piece.bottom > _COLUMN_LINES * last.height
            and piece.left > last.right
            and is_prose(pieces[max(start, index - _COLUMN_LINES) : index])
            and is_prose(pieces[index : index + _COLUMN_LINES])
        ):
            yield pieces[start:index]
            start = index
    yield pieces[start:]


def _lines(pieces: Sequence[Piece]) -> list[list[Piece]]:
    lines: list[list[Piece]] = []
    for piece in sorted(pieces, key=lambda piece: piece.bottom):
        first = lines[-1][0] if lines else None
        if first and piece.bottom - first.bottom < 0.5 * min(piece.height, first.height):
            lines[-1].append(piece)
        else:
            lines.append([piece])
    return [_cells(line) for line in lines]


def _cells(line: list[Piece]) -> list[Piece]:
    cells: list[Piece] = []
    for piece in sorted(line, key=lambda piece: piece.left):
        gap = (piece.left - cells[-1].right) / piece.height if cells else _CELL_GAP
        if gap >= _CELL_GAP:
            cells.append(piece)
            continue
        last = cells[-1]
        # Overlapping pieces are no halves of one word or number.
        space = "" if -0.3 < gap < _WORD_GAP else " "
        cells[-1] = replace(
            last, text=last.text + space + piece.text, right=max(last.right, piece.right)
        )
    return cells


def _grid(lines: list[list[Piece]]) -> str:
    """Cells that start at one place on the page start at one column of the text."""
    cells = sorted(
        (cell.left, row, place) for row, line in enumerate(lines) for place, cell in enumerate(line)
    )
    character = median(cell.height for line in lines for cell in line) / 2
    texts = [""] * len(lines)
    groups: list[tuple[float, list[tuple[int, int]]]] = []
    for left, row, place in cells:
        if not groups or left - groups[-1][0] > character / 2:
            groups.append((left, []))
        groups[-1][1].append((row, place))
    column, last_left = 0.0, cells[0][0]
    for left, members in groups:
        needed = max((len(texts[row]) + 2 for row, place in members if place), default=0)
        column, last_left = max(column + (left - last_left) / character, needed), left
        for row, place in members:
            start = texts[row] + "  " if place else ""
            texts[row] = start.ljust(round(column)) + lines[row][place].text
    for row in range(1, len(lines)):
        above, here = lines[row - 1][0], lines[row][0]
        if here.bottom - above.bottom > 1.7 * here.height:
            texts[row] = "\n" + texts[row]
    return "\n".join(texts)
