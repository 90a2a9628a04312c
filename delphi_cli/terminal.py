"""Terminal output. Users' and models' text is never read as markup or as control codes."""

import json
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from itertools import compress

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from delphi_core.plain import json_ready

# A pipe has no width, and a line folded for one cannot be searched.
_UNFOLDED = 10_000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def _escaped(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def _printable(cell: str) -> str:
    return _escaped(cell).replace("\n", " ").replace("\t", " ")


def plain(text: str, style: str = "") -> Text:
    return Text(_escaped(text), style=style)


def console(*, stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    return Console(stderr=stderr, highlight=False, width=None if stream.isatty() else _UNFOLDED)


def say(text: str = "", style: str = "") -> None:
    console().print(plain(text, style), soft_wrap=True)


def tell(text: str, style: str = "") -> None:
    """Write to standard error, which keeps standard output for results."""
    console(stderr=True).print(plain(text, style), soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell(f"warning: {warning}", "yellow")


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[str]],
    right: Collection[str] = (),
    omit: Collection[str] = (),
) -> None:
    """Print rows of text. Columns named in `right` hold numbers. No cell is ever cut short."""
    shown = [header not in omit for header in headers]
    lines = [[_printable(cell) for cell in compress(row, shown)] for row in (headers, *rows)]
    headers = list(compress(headers, shown))
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    screen = console()
    if sum(widths) + 2 * len(widths) > screen.width and screen.is_terminal:
        screen.print(_folded(headers, lines[1:], right))
        return
    # Laid out by hand, since rich takes about a millisecond a row.
    lines.insert(1, ["─" * width for width in widths])
    for line in lines:
        cells = (
            gap + cell if header in right else cell + gap
            for header, cell, width in zip(headers, line, widths, strict=True)
            for gap in [" " * (width - cell_len(cell))]
        )
        print("  ".join(cells).rstrip())


def _folded(headers: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for header in headers:
        table.add_column(
            plain(header), justify="right" if header in right else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(plain, row))
    return table


def print_json(document: object) -> None:
    print(json.dumps(json_ready(document), indent=2))
