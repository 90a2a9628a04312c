"""The colours and the wrapping of text that all figures share."""

import textwrap

# Okabe and Ito's palette, which stays distinct for colour-blind readers.
BLUE, RED = "#0072b2", "#d55e00"
COLOURS = (BLUE, "#e69f00", "#009e73", "#cc79a7", "#56b4e9", RED)
GREY, PALE = "#666666", "#e4e4e4"


def wrapped(text: str, width: int, lines: int = 2) -> str:
    return textwrap.fill(text, width, max_lines=lines, placeholder="…")
