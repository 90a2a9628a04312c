"""Workbooks, encodings, folders and placeholders, as a study names them."""

import openpyxl
import pytest

from delphi_core.errors import BadInput
from delphi_core.files.kept import KeptTexts
from delphi_core.study.faults import Faults
from delphi_core.study.folder import StudyFolder
from delphi_core.study.loader import load_study
from delphi_core.study.row_sums import Families
from delphi_core.study.schema import FileEntry
from delphi_core.study.shelf import Shelf
from tests.documents import pdf, saved, xlsx

HEAD = "name: trial\nquantities:\n"
ONE = HEAD + "  - id: a\n    question: Will it?\n"
HUMANS = "panel: {humans: h.xlsx}\n"


def load(folder, text):
    return load_study(folder.write("study.yaml", text))


def test_a_merged_cell_fills_its_range_and_a_merged_title_does_not(folder):
    def merge(sheet):
        sheet.merge_range("B1:E1", "Answers")
        sheet.merge_range("B3:B4", 2)

    rows = [[], [None, "round", "quantity", "expert", "estimate"]]
    rows += [[None, None, "a", "Ann", 0.1], [None, None, "a", "Bob", 0.5]]
    folder.write("h.xlsx", xlsx(merge, Answers=rows))
    assert [person.round for person in load(folder, ONE + HUMANS).quantities[0].people] == [2, 2]


@pytest.mark.parametrize(
    ("unit", "cell", "value"),
    [
        ("%", (0.07, "0%"), 7),
        ("percent of revenue", (0.225, "0%"), 22.5),
        ("%", "20%", 20),
        ("%", (20, '0"%"'), 20),
        ("%", 20, 20),
        ("probability", (0.07, "0%"), 0.07),
        ("ratio", (0.07, "0%"), 0.07),
    ],
)
def test_a_percentage_is_read_in_the_unit_of_its_quantity(folder, unit, cell, value):
    folder.write("h.xlsx", xlsx(A=[["quantity", "expert", "estimate"], ["a", "Ann", cell]]))
    [quantity] = load(folder, f"{ONE}    unit: '{unit}'\n{HUMANS}").quantities
    assert quantity.people[0].values == (value,)


def test_a_formula_counts_only_once_it_has_been_calculated(folder):
    rows = [["quantity", "expert", "estimate"], ["a", "Ann", "=1/5"]]
    valueless = openpyxl.Workbook()
    for row in rows:
        valueless.active.append(row)
    for content in (xlsx(A=rows), saved(valueless.save)):
        folder.write("h.xlsx", content)
        with pytest.raises(BadInput, match=r"row 2, column estimate: .*Open the workbook and save"):
            load(folder, ONE + HUMANS)

    def calculated(sheet):
        sheet.write_formula("C2", "=1/5", None, 0.2)

    folder.write("h.xlsx", xlsx(calculated, A=rows))
    assert load(folder, ONE + HUMANS).quantities[0].people[0].values == (0.2,)


def test_a_question_gets_a_cell_as_shown_and_all_else_as_stored(folder):
    header = ["No", "Annual Spend (USD)", "Hosted on AWS?", "Uptime %", "Scale"]
    row = [(7, "000"), (1250000.4, "$#,##0"), "Yes", (0.9991, "0.0%"), "Log"]
    folder.write("r.xlsx", xlsx(A=[header, row]))
    folder.write("7.md", "Notes")
    study = load(
        folder,
        HEAD
        + "  - id: v{No}\n    for_each: r.xlsx\n    unit: USD\n    scale: '{scale}'\n"
        + "    question: 'No. {No}: {Annual Spend (USD)}, {Hosted on AWS?}, {Uptime %}'\n"
        + "    max: '{Annual Spend (USD)}'\n"
        + """    evidence: ['{No}.md', {id: sla, text: '{"up": 1} {Uptime %}'}]\n""",
    )
    [quantity] = study.quantities
    assert (quantity.id, quantity.question) == ("v7", "No. 007: $1,250,000, Yes, 99.9%")
    assert [item.text for item in quantity.evidence] == ["Notes", '{"up": 1} 99.9%']
    assert (quantity.support.upper, quantity.support.scale) == (1250000.4, "log")
    assert quantity.attributes["uptime_%"] == "0.9991"
    names = ["v{No}", "{Hosted on AWS?}", "{Uptime %}"]
    assert Families(study.quantities).rows(names, "") == {
        "v7": dict(zip(names, ["v7", 1, 0.9991], strict=True))
    }
    with pytest.raises(BadInput, match=r"no column is named 'spend_\(eur\)'"):
        load(folder, HEAD + "  - {id: 'v{No}', for_each: r.xlsx, question: '{Spend (EUR)}?'}")


def test_a_sheet_can_be_named_wherever_a_file_is(folder):
    def answers(value):
        return [["quantity", "expert", "estimate"], ["a", "Ann", value]]

    override = [
        ["quantity", "estimate", "by", "reason", "expires"],
        ["a", 0.3, "Bo", "r", "2099-01-01"],
    ]
    sheets = {"Now": answers(0.1), "Then": answers(0.2), "Over": override, "Facts": [["Dry"]]}
    folder.write(
        "w.xlsx",
        xlsx(Old=[["id", "question"], ["z", "Z"]], New=[["id", "question"], ["a", "Q"]], **sheets),
    )
    text = "name: trial\npanel: {humans: {file: w.xlsx, sheet: now}}\n" + "".join(
        f"{key}: {{file: w.xlsx, sheet: {sheet}}}\n"
        for key, sheet in {
            "quantities": "New",
            "prior": "Then",
            "overrides": "Over",
            "evidence": "Facts",
        }.items()
    )
    [a] = load(folder, text).quantities
    assert (a.people[0].values, a.prior[0].values, a.override.estimate) == ((0.1,), (0.2,), 0.3)
    assert (a.evidence[0].id, "Dry" in a.evidence[0].text) == ("w/Facts", True)
    family = HEAD + "  - {id: 'x{id}', question: Q, for_each: {file: w.xlsx, sheet: Old}}"
    assert load(folder, family).quantities[0].id == "xz"
    for wrong, cause in [
        (text.replace("Facts", "Then"), "cannot also be evidence"),
        (text.replace(", sheet: Facts", ""), "cannot also be evidence"),
        (text.replace("Facts", "Fact"), "no sheet 'Fact'. Did you mean 'Facts'"),
        (text.replace(", sheet: New", ""), "could each be the table.*{file: w.xlsx, sheet: Old}"),
        (ONE + "evidence: {file: study.yaml, sheet: A}", "not a workbook"),
    ]:
        with pytest.raises(BadInput, match=cause):
            load(folder, wrong)


@pytest.mark.parametrize("key", ["evidence", "for_each"])
def test_one_file_can_have_an_encoding_of_its_own(folder, key):
    folder.write("t.csv", "name\nCafé\n".encode("cp1252"))
    name = "'{name}'" if key == "for_each" else "a"
    text = f"{HEAD}  - id: {name}\n    question: ≥ €1?\n    {key}: "
    with pytest.raises(BadInput, match=r"\{file: t.csv, encoding: cp1252\}") as refusal:
        load(folder, text + "t.csv")
    assert "--encoding" not in str(refusal.value)
    [quantity] = load(folder, text + "{file: t.csv, encoding: cp1252}").quantities
    assert quantity.question == "≥ €1?"
    assert "Café" in repr(quantity)
    with pytest.raises(BadInput, match="no text encoding named 'ansi-x'"):
        load(folder, text + "{file: t.csv, encoding: ansi-x}")


def test_no_break_spaces_in_the_syntax_of_a_study_are_spaces(folder):
    text = ONE + "    unit: days\npanel: {size: 3, rounds: 1}\n"
    pasted, typed = load(folder, text.replace(" ", "\xa0")), load(folder, text)
    assert (pasted.name, pasted.panel, pasted.quantities) == (
        "trial",
        typed.panel,
        typed.quantities,
    )
    french = load(folder, ONE.replace("Will it?", "Risque\xa0:\xa0combien\xa0?"))
    assert french.quantities[0].question == "Risque : combien ?"


def test_all_of_a_studys_faults_are_listed_at_once(folder):
    folder.write("docs/broken.docx", "x")
    folder.write("docs/locked.pdf", pdf("Words", encrypt="secret"))
    folder.write("h.csv", "quantity,expert,estimate\na,Ann,7\nb,Bob,many\n")
    sound = "  - {id: b, question: Q, evidence: [docs, gone.md]}\n"
    shared = "evidence: docs\npanel: {quorum: 9, humans: h.csv}\n"
    files = ["more than the 5", "broken.docx", "locked.pdf", "gone.md"]
    for text, causes in [
        (ONE + sound + shared, [*files, "row 2", "row 3"]),
        (
            ONE + "    known: 7\n" + sound + "  - {id: c}\n" + shared,
            [*files, "bounds", "'c' needs"],
        ),
        (ONE + "    unti: USD\nbudget: lots\nmax_age: 3\n", ["unti", "duration", "lots"]),
    ]:
        with pytest.raises(BadInput) as refusal:
            load(folder, text)
        lines = str(refusal.value).splitlines()
        assert len(lines) == len(causes)
        assert all(cause in line for cause, line in zip(causes, lines, strict=True))


def test_evidence_knows_its_pages(folder):
    folder.write("r.pdf", pdf("One", "", "Three"))
    [item] = load(folder, ONE + "evidence: {id: report, file: r.pdf}").quantities[0].evidence
    assert item.text == "One\n\nThree"
    assert [item.page_map.page_at(item.text.index(word)) for word in ("One", "Three")] == [1, 3]


def test_a_library_is_the_readable_files_under_its_folder(folder):
    for name in ("b.md", "2026/a.txt", ".hidden/c.md", "~$lock.docx", "photo.png"):
        folder.write(f"inner/docs/{name}", "Words")
    folder.write("inner/docs/scan.pdf", pdf(""))
    folder.write("outside.md", "Private")
    study_folder = StudyFolder(folder.write("inner/study.yaml", ONE), [], "utf-8")
    shelf = Shelf(study_folder, KeptTexts(), [], Faults())

    texts = shelf.library(FileEntry(file="docs/"))
    assert {name: text.document.text for name, text in texts.items()} == {
        "docs/2026/a.txt": "Words",
        "docs/b.md": "Words",
    }
    assert shelf.library(FileEntry(file="none/")) == {}
    shelf.finish()
    causes = ["scan.pdf: this PDF has no text", "not shown photo.png", "none: this library folder"]
    assert all(cause in warning for cause, warning in zip(causes, shelf.warnings, strict=True))
    for path, cause in [("../outside.md", "outside the study's folder"), ("gone.pdf", "no file")]:
        with pytest.raises(ValueError, match=cause):
            shelf.library(FileEntry(file=path))
