"""Makes the files that users bring."""

import io
import random
import textwrap

import xlsxwriter
from PIL import Image
from reportlab.pdfgen.canvas import Canvas


def saved(save):
    content = io.BytesIO()
    save(content)
    return content.getvalue()


def pdf(*pages, **options):
    """A page is its text, or a function that draws on a canvas."""
    content = io.BytesIO()
    canvas = Canvas(content, invariant=True, **options)
    for page in pages:
        if callable(page):
            page(canvas)
        else:
            for number, line in enumerate(page.splitlines()):
                canvas.drawString(50, 780 - 14 * number, line)
        canvas.showPage()
    canvas.save()
    return content.getvalue()


def with_raised(canvas, y, *runs, x=50, size=8):
    """Every second run is raised."""
    text = canvas.beginText(x, y)
    for number, run in enumerate(runs):
        text.setFont("Helvetica", size if number % 2 else 12)
        text.setRise(4 if number % 2 else 0)
        text.textOut(run)
    text.setRise(0)
    canvas.drawText(text)


def xlsx(fill=None, **sheets):
    """Each sheet is a list of rows. A cell is a value, or a value and its number format."""
    content = io.BytesIO()
    with xlsxwriter.Workbook(content) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for row, cells in enumerate(rows):
                for column, cell in enumerate(cells):
                    value, format = cell if isinstance(cell, tuple) else (cell, "General")
                    sheet.write(row, column, value, book.add_format({"num_format": format}))
        if fill:
            fill(*book.worksheets())
    return content.getvalue()


def picture(side=300):
    noise = Image.frombytes("L", (side, side), random.Random(0).randbytes(side * side))
    return saved(lambda content: noise.save(content, "png"))


def paragraphs(count, seed):
    chance = random.Random(seed)
    words = ["".join(chance.choices("aeioulmnrst", k=chance.randint(2, 9))) for _ in range(800)]

    def sentence():
        return " ".join(chance.choices(words, k=chance.randint(6, 24))).capitalize() + "."

    return [" ".join(sentence() for _ in range(chance.randint(1, 7))) for _ in range(count)]


def typeset(texts, lines_a_page=48):
    """The pages through which paragraphs flow."""
    lines = [line for text in texts for line in textwrap.wrap(text, 85)]
    return ["\n".join(lines[at : at + lines_a_page]) for at in range(0, len(lines), lines_a_page)]
