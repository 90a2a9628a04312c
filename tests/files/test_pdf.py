import csv
import io
import re
from pathlib import Path

import pypdf
import pytest
from pypdf.annotations import FreeText, Highlight
from pypdf.generic import (
    ArrayObject,
    DecodedStreamObject,
    DictionaryObject,
    FloatObject,
    NameObject,
    NumberObject,
)
from reportlab.lib.utils import ImageReader

from delphi_core.errors import BadInput
from delphi_core.files.extraction import extract
from delphi_core.library.passages import split_into_passages
from tests.documents import paragraphs, pdf, picture, saved, typeset, with_raised
from tests.reference import reference


def read(content):
    return extract(Path("report.pdf"), content)


def edited(content, edit):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(content))
    edit(writer)
    return saved(writer.write)


@pytest.mark.parametrize("size", [8, 12])
def test_raised_digits_are_marked(size):
    def page(canvas):
        with_raised(canvas, 700, "It fails once in 10", "6", " of 106 demands.", size=size)
        with_raised(canvas, 686, "It ruptures at 2 x 10", "–4", " a year.", size=size)
        with_raised(canvas, 672, "We logged 12", "3", " faults on the 3", "rd", ".", size=size)
        with_raised(canvas, 658, "", "3", "2025 desk log.")

    assert read(pdf(page)).text.splitlines() == [
        "It fails once in 10^6 of 106 demands.",
        "It ruptures at 2 x 10^-4 a year.",
        "We logged 12^3 faults on the 3rd.",
        "^3 2025 desk log.",
    ]


@pytest.mark.parametrize("page_turn", [0, 90, 180, 270])
@pytest.mark.parametrize("text_turn", [0, 90])
def test_raised_digits_are_marked_however_the_page_is_turned(page_turn, text_turn):
    def page(canvas):
        canvas.translate(300, 300)
        canvas.rotate(text_turn)
        with_raised(canvas, 0, "Once in 10", "6", " demands", x=0)

    content = edited(pdf(page), lambda writer: writer.pages[0].rotate(page_turn))
    if (page_turn - text_turn) % 360 == 180:
        assert "page 1 is upside down" in read(content).warnings[0]
    else:
        assert read(content).text == "Once in 10^6 demands"


def test_what_follows_a_lowered_digit_is_not_raised():
    def page(canvas):
        text = canvas.beginText(50, 700)
        for run, size, rise in [("CO", 12, 0), ("2", 8, -3), (" 40 tonnes", 12, 0)]:
            text.setFont("Helvetica", size)
            text.setRise(rise)
            text.textOut(run)
        canvas.drawText(text)

    assert read(pdf(page)).text == "CO2 40 tonnes"


def test_each_cell_stays_under_its_heading():
    rows = [
        ("", "Fires", "Floods", "Thefts"),
        ("North, in its little mill", "7", "", ""),
        ("South", "", "7", ""),
        ("East", "", "", "7"),
    ]

    def page(canvas):
        for row, cells in enumerate(rows):
            for left, cell in zip((50, 180, 225, 275), cells, strict=True):
                canvas.drawString(left, 700 - 16 * row, cell)

    header, *lines = read(pdf(page)).text.splitlines()
    assert [line.index("7") for line in lines] == [header.index(name) for name in rows[0][1:]]


def test_a_number_alone_in_the_middle_of_a_page_is_read():
    def page(canvas):
        canvas.drawString(50, 700, "Outages in the last 7 years")
        canvas.drawString(296, 650, "7")

    assert read(pdf(page)).text.split()[-3:] == ["7", "years", "7"]


def test_columns_of_running_text_are_read_one_after_the_other():
    lines = [f"Line {number} of the running text goes on" for number in range(40)]

    def page(canvas):
        for number, line in enumerate(lines):
            canvas.drawString(50 + 260 * (number // 20), 700 - 14 * (number % 20), line)

    assert list(filter(None, read(pdf(page)).text.splitlines())) == lines


def test_a_form_is_read_with_its_answers():
    def page(canvas):
        form = canvas.acroForm
        canvas.drawString(50, 740, "Breaches:")
        form.textfield(name="breaches", value="4", x=260, y=734, width=60, height=20)
        for y, label, checked in [(700, "Backups are offline", False), (670, "Tested", True)]:
            canvas.drawString(70, y, label)
            form.checkbox(name=label, checked=checked, x=50, y=y - 3, size=14)
        for x, label in [(50, "Yes"), (150, "No")]:
            canvas.drawString(x + 20, 640, label)
            form.radio(name="mfa", value=label, selected=label == "No", x=x, y=637, size=14)
        canvas.drawString(50, 600, "Tier:")
        form.choice(name="tier", value="Two", options=["One", "Two"], x=260, y=594, height=20)

    def without_appearances(writer):
        for widget in writer.pages[0]["/Annots"]:
            if widget.get_object().get("/FT") in ("/Tx", "/Ch"):
                del widget.get_object()["/AP"]

    for content in (pdf(page), edited(pdf(page), without_appearances)):
        assert " ".join(read(content).text.split()) == (
            "Breaches: 4 [unticked] Backups are offline [ticked] Tested "
            "[unticked] Yes [ticked] No Tier: Two"
        )


def test_what_was_typed_on_a_page_or_struck_from_it_is_read():
    def annotate(writer):
        writer.add_annotation(0, FreeText(text="Correction: 20", rect=(200, 778, 380, 795)))
        corners = ArrayObject(map(FloatObject, (48, 776, 200, 776, 48, 764, 200, 764)))
        struck = Highlight(rect=(48, 764, 200, 776), quad_points=corners)
        struck[NameObject("/Subtype")] = NameObject("/StrikeOut")
        writer.add_annotation(0, struck)

    text = read(edited(pdf("Leaks: 2\nAll were mended"), annotate)).text
    assert '[Note beside "Leaks: 2": Correction: 20]' in text
    assert '[Struck out: "All were mended"]' in text


@pytest.mark.parametrize("glyph", ["/fi", "/g999"])
def test_letters_that_a_font_does_not_map_are_worked_out_or_warned_of(glyph):
    def map_x_to_nothing(writer):
        table = DecodedStreamObject()
        table.set_data(
            b"/CIDInit /ProcSet findresource begin 12 dict begin begincmap "
            b"1 begincodespacerange <00> <FF> endcodespacerange "
            b"1 beginbfchar <58> <0000> endbfchar endcmap end end"
        )
        font = writer.pages[1]["/Resources"]["/Font"]["/F1"]
        font[NameObject("/ToUnicode")] = writer._add_object(table)
        differences = ArrayObject([NumberObject(ord("X")), NameObject(glyph)])
        font[NameObject("/Encoding")] = DictionaryObject({NameObject("/Differences"): differences})

    document = read(edited(pdf("Sound", "There were Xve Xres"), map_x_to_nothing))
    assert not re.search("[\x00-\x09]", document.text)
    if glyph == "/fi":
        assert (document.parts[1].text, document.warnings) == ("There were five fires", ())
    else:
        assert "letters on page 2 cannot be read" in document.warnings[0]


def test_scans_and_pictures_are_named_and_logos_are_not():
    def page(side, text="Some words"):
        def draw(canvas):
            canvas.drawImage(ImageReader(io.BytesIO(picture(20))), 0, 0, side, side * 1.4)
            canvas.drawString(50, 780, text)

        return draw

    assert read(pdf(*[page(60)] * 5)).warnings == ()
    document = read(pdf(page(60), page(595, ""), page(300), page(300), page(300), page(60)))
    assert [warning.split(".")[0] for warning in document.warnings] == [
        "the panel sees no text on page 2",
        "the panel cannot see the pictures on pages 3 to 5",
    ]
    assert [part.page for part in document.parts] == [1, 3, 4, 5, 6]
    attached = edited(pdf("Words"), lambda writer: writer.add_attachment("log.txt", b"x"))
    assert "not read (log.txt)" in read(attached).warnings[0]


def test_a_locked_damaged_or_long_pdf_is_refused():
    def lengthen(writer):
        for _ in range(5000):
            writer.add_blank_page(10, 10)

    for content, cause in [
        (pdf("Words", encrypt="secret"), "locked with a password"),
        (pdf("Words")[:300], "damaged"),
        (b"", "damaged"),
        (edited(pdf("Words"), lengthen), "5,001 pages are over the limit"),
    ]:
        with pytest.raises(BadInput, match=f"report.pdf: .*{cause}"):
            read(content)


def test_an_edit_or_a_new_first_page_changes_few_passages_of_a_printed_report():
    def passages(texts, cover=()):
        pages = [*cover, *typeset(texts)]

        def page(number, text):
            def draw(canvas):
                canvas.drawString(50, 815, "Acme annual report 2026")
                canvas.drawString(250, 30, f"Page {number} of {len(pages)}")
                for row, line in enumerate(text.splitlines()):
                    canvas.drawString(50, 780 - 14 * row, line)

            return draw

        document = read(pdf(*(page(*numbered) for numbered in enumerate(pages, 1))))
        return {passage.id for passage in split_into_passages(document, "report.pdf")}

    texts = paragraphs(100, seed=1)
    before = passages(texts)
    assert len(before) > 20
    assert before < passages(texts, cover=["A letter from the chair"])
    assert 1 <= len(passages([*texts[:5], "Words that reflow. " * 20, *texts[5:]]) - before) <= 2


@pytest.mark.parametrize("report", ["bestbuy-2023.pdf", "boeing-2022.pdf"])
def test_the_pages_that_answer_questions_on_real_reports_survive(report):
    folder = reference("reports")
    with (folder / "questions.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["report"] == report]
    document = read((folder / report).read_bytes())
    passages = split_into_passages(document, report)
    other_reader = pypdf.PdfReader(folder / report)
    for page in {int(page) for row in rows for page in row["pages"].split()}:
        [text] = [part.text for part in document.parts if part.page == page]
        words = re.findall(
            r"[A-Za-z]{4,}|[0-9][0-9,.]+[0-9]", other_reader.pages[page - 1].extract_text()
        )
        # pypdf glues a few neighbouring words together.
        assert sum(word in text for word in words) > 0.99 * len(words)
        own = [line.strip() for line in text.splitlines() if document.text.count(line.strip()) == 1]
        assert len(own) > 5
        for line in own:
            assert document.page_map.page_at(document.text.index(line)) == page
            holders = [passage for passage in passages if line in passage.text]
            assert holders[0].page_at(holders[0].text.index(line)) == page
