"""`export --register`: the user's own table, with results beside each row."""

import csv
from datetime import date

import openpyxl
import pytest

import scalable_delphi as delphi
from tests.loopback import answer
from tests.project import question

ALONE = {"size": 1, "rounds": 1}
TABLE = "Vendor ID;Name;Spend;Code;Warnings\n007;=Acme;1000;1.10;none\n12;Globex;3000;2;\n"
RISK = {
    "draws": 2000,
    "outputs": {"loss": "sum(breach_{Vendor ID} * {Spend})"},
    "headline": {"output": "loss", "unit": "EUR"},
}


def families(table="register.csv"):
    return [
        {"id": "breach_{Vendor ID}", "for_each": table, "question": "Is {Name} breached?"},
        {"id": "spend_{Vendor ID}", "for_each": table, "unit": "EUR", "given": "{Spend}"},
    ]


def exported(project):
    result = delphi.export("study.yaml", "out.csv", register=True)
    with (project.root / "out.csv").open(newline="") as file:
        return list(csv.DictReader(file)), result.warnings


def cells(path, sheet=0):
    header, *rows = openpyxl.load_workbook(path).worksheets[sheet].iter_rows()
    return [{head.value: cell for head, cell in zip(header, row, strict=True)} for row in rows]


def test_each_row_comes_back_with_its_results(project, server):
    server.respond = lambda call: answer(0.4 if "Initech" in call.user else 0.2)
    project.write("register.csv", TABLE)
    project.study(families(), ALONE, risk=RISK)
    project.run()
    project.write("register.csv", TABLE.replace("Globex", "Initech"))
    (acme, renamed), warnings = exported(project)
    assert (acme["breach_status"], renamed["breach_status"]) == ("current", "stale")
    assert "breach: Not current" in renamed["delphi_warnings"]
    assert (acme["contribution"], acme["Name"]) == ("", "'=Acme")
    assert "needs a current estimate of breach_12" in warnings[1]

    project.run()
    project.write("register.csv", TABLE.replace("Globex;3000;2", "Initech;3000;3"))
    project.run()
    done = project.json("export", "study.yaml", "--register", "-o", "out.xlsx")
    assert (done["rows"], done["warnings"]) == (2, [])
    rows = cells(project.root / "out.xlsx")
    acme, initech = ({name: cell.value for name, cell in row.items()} for row in rows)
    assert list(acme.items())[:6] == [
        ("Vendor ID", "007"),
        ("Name", "=Acme"),
        ("Spend", 1000),
        ("Code", "1.10"),
        ("Warnings", "none"),
        ("breach_estimate", 0.2),
    ]
    assert rows[0]["Name"].data_type == "s"
    assert (initech["breach_estimate"], initech["breach_previous_estimate"]) == (0.4, 0.2)
    assert "question" in initech["breach_change_reason"]
    assert rows[1]["breach_changed_on"].is_date
    move = delphi.history("study.yaml", "breach_12").changes[1]
    assert initech["breach_beyond_noise"] is move.beyond_noise
    parts = {one.row: one.mean for one in delphi.risk("study.yaml").contributions}
    assert parts == {"007": acme["contribution"], "12": initech["contribution"]}
    assert acme["contribution_share"] + initech["contribution_share"] == pytest.approx(1)


def test_a_workbook_keeps_its_types_and_each_table_gets_a_sheet(project):
    book = openpyxl.Workbook()
    book.active.append(["Our suppliers"])
    book.active.append(["Vendor ID", "Name", "Spend", "Uptime", "Renewal"])
    book.active.append(["5", "Acme", 1000, 0.995, date(2027, 1, 31)])
    book.active["D3"].number_format = "0.0%"
    book.save(project.root / "register.xlsx")
    project.write("sites.csv", "site\nnorth\n")
    sites = question("flood_{site}", for_each="sites.csv")
    project.write("o.csv", "quantity,low,estimate,high,by,reason,expires\n")
    project.study([*families("register.xlsx"), sites], ALONE, overrides="o.csv")
    project.run()
    with (project.root / "o.csv").open("a") as file:
        file.write("flood_north,0.8,0.9,0.95,risk-lead,The dam is cracked.,2999-01-01\n")
    result = delphi.export("study.yaml", register=True)
    (row,), (site,) = cells(result.path), cells(result.path, 1)
    assert (row["Vendor ID"].value, row["Renewal"].value.date()) == ("5", date(2027, 1, 31))
    assert (row["Uptime"].value, row["Uptime"].number_format) == (0.995, "0.0%")
    assert (site["flood_estimate"].value, site["flood_source"].value) == (0.9, "override")
    assert "The dam is cracked." in site["warnings"].value
    for output, cause in {
        "register.xlsx": "own table",
        "a.csv": "several",
        "a.parquet": "xlsx",
    }.items():
        with pytest.raises(delphi.BadInput, match=cause):
            delphi.export("study.yaml", output, register=True)


def test_a_broken_relation_is_a_warning_of_its_row_alone(folder):
    folder.write("register.csv", TABLE)
    folder.study(families()[1:], relations=["spend_{Vendor ID} <= 2000"])
    delphi.run("study.yaml")
    (acme, globex), _ = exported(folder)
    assert acme["delphi_warnings"] == ""
    assert "spend_12 <= 2000 is broken" in globex["delphi_warnings"]


def test_a_study_without_a_table_has_no_register(folder):
    folder.study()
    with pytest.raises(delphi.BadInput, match="no for_each table"):
        delphi.export("study.yaml", register=True)


@pytest.mark.parametrize(
    ("given", "override", "is_tied"),
    [({"low": 1, "estimate": 2, "high": 3}, "2,2,2", False), (2, "1,2,3", True)],
)
def test_rows_are_tied_by_the_baseline_in_force_as_in_risk(
    project, server, given, override, is_tied
):
    server.respond = lambda call: answer(100, 50, 150)
    project.write("register.csv", "v\na\nb\n")
    header = "quantity,low,estimate,high,by,reason,expires"
    project.write("o.csv", f"{header}\nbase,{override},Owner,audit,2999-01-01\n")
    costs = question("cost_{v}", for_each="register.csv", unit="EUR", relative_to="base")
    costs["question"] = "What does {v} cost?"
    risk = RISK | {"outputs": {"loss": "sum(cost_{v})"}}
    base = {"id": "base", "unit": "EUR", "given": given}
    project.study([base, costs], ALONE, risk=risk, overrides="o.csv")
    project.run()
    result = delphi.risk("study.yaml")
    # The worst 5% of a normal lie 2.063 standard deviations out.
    spread = 50 / 1.645 * (2 if is_tied else 2**0.5)
    assert result.headline.tail_mean == pytest.approx(200 + 2.063 * spread, rel=0.03)
    tails = sum(float(row["tail_contribution"]) for row in exported(project)[0])
    assert tails == pytest.approx(result.headline.tail_mean)
