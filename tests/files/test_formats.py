import io
import socket
import subprocess
import sys
import zipfile
from datetime import date
from email.message import EmailMessage
from pathlib import Path

import docx
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches

from delphi_core.errors import BadInput
from delphi_core.files.extraction import extract
from tests.documents import pdf, picture, saved, xlsx


def read(name, content, **options):
    return extract(Path(name), content.encode() if isinstance(content, str) else content, **options)


def word_xml(tag, inner=""):
    return parse_xml(f'<w:{tag} {nsdecls("w")} w:id="1" w:author="a">{inner}</w:{tag}>')


def test_a_word_document_is_read_as_it_stands_after_its_changes():
    file = docx.Document()
    file.sections[0].header.paragraphs[0].text = "Draft for the board"
    file.add_heading("Valves", 1)
    line = file.add_paragraph("Once in 10")
    for run in "-6":
        line.add_run(run).font.superscript = True
    line.add_run(" secret").font.hidden = True
    line._p.append(word_xml("del", "<w:r><w:delText> never</w:delText></w:r>"))
    line._p.append(word_xml("moveFrom", "<w:r><w:t> moved</w:t></w:r>"))
    line._p.append(word_xml("ins", '<w:r><w:t xml:space="preserve"> a_b *</w:t></w:r>'))
    file.add_comment(file.add_paragraph("Tested", "List Number").runs, "Not since May")
    table = file.add_table(4, 3)
    for row, cells in enumerate([("Site", "Fires", "Floods"), "N7 ", "  7", "X99"]):
        for column, text in enumerate(cells):
            table.cell(row, column).text = text.strip()
    table.cell(1, 0).merge(table.cell(2, 0))
    table.rows[3]._tr.get_or_add_trPr().append(word_xml("del"))
    file.add_picture(io.BytesIO(picture(20)), Inches(1))

    document = read("a.docx", saved(file.save))
    assert document.text.split("\n\n") == [
        "# Valves",
        "Once in 10^-6 a_b *",
        "1. Tested [Comment: Not since May]",
        "| Site | Fires | Floods |\n| --- | --- | --- |\n| N | 7 |  |\n| N |  | 7 |",
        "[Header or footer] Draft for the board",
    ]
    assert document.warnings == ()
    file.add_picture(io.BytesIO(picture(20)), Inches(5))
    assert "cannot see the pictures" in read("a.docx", saved(file.save)).warnings[0]


def test_slides_keep_their_numbers_in_the_order_in_which_they_are_shown():
    deck = pptx.Presentation()
    last, first, _, hidden = (deck.slides.add_slide(deck.slide_layouts[5]) for _ in range(4))
    order = deck.slides._sldIdLst
    order.append(order[0])
    first.shapes.title.text, hidden.shapes.title.text, last.shapes.title.text = "One", "Old", "10"
    first.notes_slide.notes_text_frame.text = "Say this"
    hidden._element.set("show", "0")
    power = last.shapes.title.text_frame.paragraphs[0].add_run()
    power.text = "6"
    power.font._element.set("baseline", "30000")
    last.shapes.add_picture(io.BytesIO(picture(20)), 0, 0, Inches(5))

    document = read("a.pptx", saved(deck.save))
    assert [(part.place, part.page, part.text) for part in document.parts] == [
        ("slide 1", 1, "## One\n\n> Say this"),
        ("slide 4", 4, "## 10^6"),
    ]
    assert [warning.split(".")[0] for warning in document.warnings] == [
        "the panel cannot see the pictures on slide 4",
        "what is hidden is not read: slide 3",
    ]


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ((0.125, "0.0%"), "12.5%"),
        ((1234567.891, "$#,##0"), "$1,234,568"),
        ((1234.5, 44), "$1,234.50"),
        ((-5, "#,##0;(#,##0)"), "(5)"),
        ((7, "000"), "007"),
        ((5, '0" days"'), "5 days"),
        ((date(2027, 1, 2), "dd/mm/yy"), "2027-01-02"),
        ((date(2027, 1, 2), "d\\ mmmm\\ yyyy"), "2 January 2027"),
        ((0.5, "h:mm"), "12:00"),
        (0.1 + 0.2, "0.3"),
        (1e-12, "1e-12"),
    ],
)
def test_a_cell_is_read_as_it_is_shown(cell, shown):
    content = xlsx(Costs=[[], [None, "Item", "Value"], [None, "a", cell]])
    assert read("a.xlsx", content).text.splitlines() == [
        "[sheet Costs]",
        "| Item | Value |",
        "| --- | --- |",
        f"| a | {shown} |",
    ]


def test_a_workbook_is_read_sheet_by_sheet_and_what_is_hidden_is_named():
    def fill(costs, old, _):
        costs.merge_range("A1:B1", "Our costs")
        costs.merge_range("A3:A4", "North")
        costs.set_row(4, options={"hidden": True})
        costs.write_comment("B3", "A guess")
        old.hide()

    rows = [[], ["Site", "Cost"], [None, 1], [None, 2], ["South", 3]]
    content = xlsx(fill, Costs=rows, Old=[["x"]], Notes=[["y"]])
    document = read("a.xlsx", content)
    assert [part.place for part in document.parts] == ["sheet Costs", "sheet Notes"]
    assert document.parts[0].text == (
        "Our costs\n\n| Site | Cost |\n| --- | --- |\n"
        "| North | 1 [Comment: A guess] |\n| North | 2 |"
    )
    assert "the sheet Old; row 5 of Costs" in document.warnings[0]
    assert [part.place for part in read("a.xlsx", content, sheet="old").parts] == ["sheet Old"]


@pytest.mark.parametrize("separator", ["\t", ";"])
@pytest.mark.parametrize("cell", ["192.168.100.200", "80,8080", "22,80", "1.250.000"])
def test_a_cell_that_may_be_no_decimal_stays_as_written(separator, cell):
    text = read("a.tsv", f"host{separator}what\nweb{separator}{cell}\n").text
    assert text.replace('"', "") == f"host,what\nweb,{cell}"


def test_a_web_page_is_read_as_it_is_shown(monkeypatch):
    monkeypatch.delattr(socket, "socket")
    page = """<html><head><meta charset="iso-8859-1"><title>Café</title><script>no()</script></head>
    <p>10<sup>6</sup> <del>old</del><ins>new</ins> <a href="more.html">link</a><i hidden>no</i></p>
    <form><input type=checkbox> Tested <input value=4><input type=hidden value=no></form>
    <img src="logo.png">
    <table><tr><th>a<th>b<tr><td rowspan=2>m<td>1<tr><td>2</table>"""
    document = read("a.html", page.encode("cp1252"))
    assert document.text.split("\n\n") == [
        "Café",
        "10^6 new link",
        "[unticked] Tested 4",
        "| a | b |\n| --- | --- |\n| m | 1 |\n| m | 2 |",
    ]
    assert document.warnings == ()
    assert "pictures" in read("a.htm", '<p>See</p><img src="chart.png">').warnings[0]


def test_json_reads_alike_however_it_is_spaced():
    tight = '{"a":1.10,"b":[{"c":"caf\\u00e9","d":null},[]],"a":true}'
    loose = '\ufeff{ "a": 1.10,\r\n "b": [{"c": "café", "d": null}, []], "a": true}\n'
    outline = "a: 1.10\nb:\n  - c: café\n    d: null\n  - []\na: true"
    assert read("a.json", tight).text == read("a.json", loose).text == outline


def mail(subject, text):
    message = EmailMessage()
    message["From"], message["Subject"] = "audit@example.com", subject
    message.set_content(text, charset="iso-8859-1")
    return message


def test_a_mail_is_read_with_its_attachments():
    message = mail("Café audit", "Plain twin")
    message.add_alternative('<p>Déjà vu</p><img src="cid:logo">', subtype="html")
    message.get_payload(1).add_related(picture(20), "image", "png", cid="<logo>")
    for name, content in {
        "q.pdf": pdf("One", "Two", ""),
        "locked.pdf": pdf("Words", encrypt="secret"),
        "logs.zip": b"PK",
    }.items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    message.add_attachment("é;1\n", subtype="csv", charset="cp1252", filename="t.csv")
    message.add_attachment(mail("Earlier", "Né"))

    document = read("a.eml", message.as_bytes())
    assert [(part.place, part.page, part.text) for part in document.parts] == [
        ("", None, "From: audit@example.com\nSubject: Café audit\n\nDéjà vu"),
        ("attachment q.pdf, page 1", 1, "One"),
        ("attachment q.pdf, page 2", 2, "Two"),
        ("attachment t.csv", None, "é,1"),
        ("attachment unnamed.eml", None, "From: audit@example.com\nSubject: Earlier\n\nNé"),
    ]
    starts = [
        "attachment q.pdf: the panel sees no text on page 3",
        "the attachment locked.pdf is not read: it is locked",
        "the attachment logs.zip is not read: this is not a .txt",
    ]
    assert len(document.warnings) == len(starts)
    assert all(map(str.startswith, document.warnings, starts))
    assert document.page_map.page_at(document.text.index("Two")) == 2
    assert document.page_map.page_at(0) is None


@pytest.fixture(scope="module")
def oversized():
    content = io.BytesIO()
    with (
        zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("filler", "w") as member,
    ):
        for _ in range(201):
            member.write(bytes(1_000_000))
    return content.getvalue()


@pytest.mark.parametrize("name", ["a.docx", "a.pptx", "a.xlsx"])
def test_a_locked_damaged_or_oversized_office_file_is_refused(name, oversized):
    for content, cause in [
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "locked with a password"),
        (xlsx(A=[[1]])[:900], "save it again"),
        (b"", "save it again"),
        (oversized, "unpacked, it is over the limit of 200 MB"),
    ]:
        with pytest.raises(BadInput, match=f"{name}: .*{cause}"):
            read(name, content)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '{"a":\n}', "line 2: not valid JSON"),
        ("a.json", "[" * 100_000, "too deeply nested"),
        ("a.eml", "Just words", "not a mail"),
        ("a.html", "<script>render()</script>", "is empty"),
        ("a.xlsx", xlsx(A=[["a"], ["=1/5"]]), "sheet A, cell A2: its formula has not been"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(name, content, cause):
    with pytest.raises(BadInput, match=cause):
        read(name, content)


def test_no_extraction_library_is_imported_at_start_up():
    script = "import sys, delphi_core.study.loader; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    libraries = {
        "anydoc",
        "html_to_markdown",
        "liteparse",
        "lxml",
        "openpyxl",
        "pypdf",
        "pypdfium2",
    }
    assert not libraries & set(loaded)
