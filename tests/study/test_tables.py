from datetime import date

import pytest
import xlsxwriter

from delphi_core.errors import BadInput
from delphi_core.files.tables import read_table
from delphi_core.files.text import key_name


@pytest.fixture
def read(tmp_path):
    def read(text, required=("name", "value"), encoding="utf-8"):
        path = tmp_path / "t.csv"
        path.write_bytes(text.encode(encoding))
        return read_table(path, required=required, encoding=encoding)

    return read


@pytest.fixture
def cell(read):
    return lambda text: read(f'name,value\na,"{text}"\n').rows[0]


def workbook(path, fill):
    with xlsxwriter.Workbook(path) as book:
        fill(book)
    return path


@pytest.mark.parametrize("required", [("name", "value"), ()])
@pytest.mark.parametrize(
    "text",
    [
        "name,value\na,0.25\nb,0.5",
        "\ufeff Name ,VALUE\r\na, 25%\r\nb,50 %\r\n",
        "name\tvalue\ra\t0.25\rb\t5e-1\r",
        "name;value\na;0,25\nb;0,5\n",
        "sep=;\nname;value\na;0,25\nb;,5\n",
        "Results, March\n\nname;value\na;0,25\n;\n  \nb;0,5\n;\n",
        "Results,,,\n,name,value,\n,a,0.25,\n,b,0.5,a note\n",
        '"value","name"\n"0,25","a"\n"0,5","b"\n',
    ],
)
def test_every_way_of_saving_reads_alike(read, text, required):
    rows = read(text, required).rows
    values = [(row.text("name"), row.number("value", probability=True)) for row in rows]
    assert values == [("a", 0.25), ("b", 0.5)]


def test_names_places_and_absent_cells(read):
    assert key_name(" Relative - To ") == "relative_to"
    table = read('Title\n\nname,value\n"two\nlines",1\n\nZoë,\n', encoding="cp1252")
    row = table.rows[1]
    assert (table.columns, row.text("name")) == (("name", "value"), "Zoë")
    assert (row.number("value"), row.date("other"), row.text("other")) == (None, None, "")
    assert str(row.error("name", "wrong")).endswith("t.csv, row 6, column name: wrong.")


def test_a_single_column_keeps_its_semicolons(read):
    table = read("supplier\nAcme; Ltd\nBolt\n", required=())
    assert [row.text("supplier") for row in table.rows] == ["Acme; Ltd", "Bolt"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1.250", 1.25),
        ("0,125", 0.125),
        ("1,250.5", 1250.5),
        ("1.250,5", 1250.5),
        ("1,250,000", 1250000),
        ("1.250.000", 1250000),
        ("1\u202f250,5", 1250.5),
        ("1’250", 1250),
        ("−1,5E-3", -0.0015),
        ("1,250E+03", 1250),
        ("１２", 12),
    ],
)
def test_numbers(cell, text, value):
    assert cell(text).number("value") == value


def test_a_percentage_is_the_same_float_as_its_fraction(cell):
    assert cell("1.1%").number("value", probability=True) == 0.011


@pytest.mark.parametrize(
    ("text", "probability", "cause"),
    [
        ("1,250", False, "ambiguous.*Write 1250 or 1,25"),
        ("25", True, "not a probability.*Write 25% or 0.25"),
        ("120%", True, "not a probability"),
        ("25%", False, "ambiguous.*Write 25 or 0.25"),
        ("#DIV/0!", False, "spreadsheet error"),
        ("1e999", False, "too large"),
        ("1e-999", False, "too small"),
        *[(text, False, "not a number") for text in ("nan", "1_0", "1,2,3", "10²", "1 2", ".")],
    ],
)
def test_refused_numbers(cell, text, probability, cause):
    with pytest.raises(BadInput, match=f"t.csv, row 2, column value: .*{cause}"):
        cell(text).number("value", probability=probability)


@pytest.mark.parametrize("text", ["name\tvalue\na\t1.250\nb\t0,5\n", "name;value\na;1.250\nb;7\n"])
def test_a_point_is_ambiguous_among_signs_of_decimal_commas(read, text):
    with pytest.raises(BadInput, match="ambiguous"):
        read(text).rows[0].number("value")
    assert read("name;value\na;1.250\nb;0.5\n").rows[0].number("value") == 1.25


@pytest.mark.parametrize(
    "text",
    [
        *("2027-01-31", "2027/1/31", "2027-01-31T00:00:00", "31.01.2027", "31/01/2027"),
        *("1/31/2027", "31 Jan 2027", "31-Jan-2027", "January 31, 2027"),
    ],
)
def test_dates(cell, text):
    assert cell(text).date("value") == date(2027, 1, 31)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("01/02/2027", "ambiguous"), ("2027-02-30", "calendar"), ("46418", "not a date")],
)
def test_refused_dates(cell, text, cause):
    with pytest.raises(BadInput, match=cause):
        cell(text).date("value")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("name;valeu\na;1\n", "no column is named 'value'.*'name', 'valeu'"),
        ("name,value,Value\n", "row 1: 2 columns are named 'value'"),
        ("name,value\na,0,25\n", "row 2: 3 cells under a header of 2"),
        ("name,value,note\na,0,25,\n", "row 2: 4 cells"),
        ('name,value\n"a,1\nb,2\n', "row 2: .*quotation mark"),
    ],
)
def test_refused_tables(read, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text)


def test_a_short_row_is_refused_only_if_a_number_may_have_shifted(read):
    blank, short = read("name,value,high,note\na\nb,0.3\n").rows
    assert (blank.number("high"), short.text("note")) == (None, "")
    with pytest.raises(BadInput, match="row 3, column high: the row ends"):
        short.number("high")


def test_a_workbook_keeps_numbers_exact_and_text_as_text(tmp_path):
    def fill(book):
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet("Data")
        sheet.write_row(2, 1, ["Name", "Value"])
        sheet.write_column(3, 1, [2026, "NA", True, "0,5"])
        sheet.write_column(3, 2, [1.25e-12, 1.255, "1.255"])
        sheet.write_datetime(6, 2, date(2027, 1, 2), book.add_format({"num_format": "dd/mm/yy"}))
        sheet.write_formula(7, 2, "=1/0", None, "#DIV/0!")

    rows = read_table(workbook(tmp_path / "t.XLSX", fill), required=["value"]).rows
    assert [row.text("name") for row in rows] == ["2026", "NA", "true", "0,5", ""]
    assert [row.number("value") for row in rows[:2]] == [1.25e-12, 1.255]
    assert rows[3].date("value") == date(2027, 1, 2)
    with pytest.raises(BadInput, match=r"row 6, column value: .*ambiguous"):
        rows[2].number("value")
    with pytest.raises(BadInput, match=r"row 8, column value: .*spreadsheet error"):
        rows[4].number("value")


def test_two_visible_sheets_with_the_header_are_refused(tmp_path):
    def two_sheets(book):
        for name in ("New", "Old"):
            book.add_worksheet(name).write_column(0, 0, ["value", name])

    def one_hidden(book):
        two_sheets(book)
        book.worksheets()[1].hide()

    with pytest.raises(BadInput, match="'New' and 'Old'"):
        read_table(workbook(tmp_path / "two.xlsx", two_sheets), required=["value"])
    table = read_table(workbook(tmp_path / "one.xlsx", one_hidden), required=["value"])
    assert table.rows[0].text("value") == "New"


def test_unreadable_workbooks_are_refused(tmp_path):
    def far_corner(book):
        sheet = book.add_worksheet()
        sheet.write("A1", "value")
        sheet.write("ZZ10000", 1)

    with pytest.raises(BadInput, match="column ZZ and row 10000"):
        read_table(workbook(tmp_path / "far.xlsx", far_corner))
    (tmp_path / "text.xlsx").write_text("value\n1\n")
    with pytest.raises(BadInput, match="not a readable XLSX"):
        read_table(tmp_path / "text.xlsx")
