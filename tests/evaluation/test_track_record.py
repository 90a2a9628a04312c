"""`evaluate outcomes`, on a study with a history of several months."""

import tempfile
from contextlib import chdir
from datetime import UTC, date, datetime
from pathlib import Path

import openpyxl
import pytest

import scalable_delphi as delphi
from delphi_core.store import codec
from tests.loopback import ModelServer, answer
from tests.project import Project, question
from tests.without_prefect import without_prefect

OVERRIDES = """quantity,low,estimate,high,by,reason,expires
fire,0.8,0.9,0.95,risk-lead,An audit found no sprinklers.,2025-02-28
"""
HEADER = "quantity,value,as_of\n"


@pytest.fixture(scope="module")
def history():
    """In January every probability is 0.2, and in April 0.6, when the study is also reworked."""
    with (
        tempfile.TemporaryDirectory() as root,
        chdir(root),
        ModelServer() as server,
        without_prefect(),
    ):
        project = Project(Path(root))
        project.write("overrides.csv", OVERRIDES)

        def run(month, chance, quantities, **keys):
            server.respond = lambda call: (
                answer(100, 50, 200) if "USD" in call.user else answer(chance)
            )
            with pytest.MonkeyPatch.context() as patch:
                for name, value in server.environment.items():
                    patch.setenv(name, value)
                patch.setattr(codec.now, "__code__", (lambda moment: moment).__code__)
                patch.setattr(
                    codec.now, "__defaults__", (datetime(2025, month, 10, 12, tzinfo=UTC),)
                )
                project.study(quantities, {"size": 1, "rounds": 1}, **keys)
                project.run()

        kept = [question("fire"), question("cost", unit="USD")]
        gone = [question("flood"), question("storm"), question("strike")]
        run(1, 0.2, [*kept, *gone, question("fine", unit="USD")], overrides="overrides.csv")
        new = [question("flood", question="And now?"), question("storm", id="gale")]
        run(4, 0.6, [*kept, *new, question("fine", unit="million USD")])
        yield project


def score(history, text, name="happened.csv"):
    table = history.write(name, text)
    return delphi.evaluate_outcomes("trial", table, warehouse=history.root / "warehouse.duckdb")


def test_events_and_amounts_are_scored_and_stored(history):
    rows = "flood,1,2025-02-01\nstorm,0,2025-02-01\nflood,1,2025-05-01\n"
    history.write("all.csv", HEADER + rows + "cost,150,2025-02-01\ncost,900,2025-05-01\n")
    found = history.json("evaluate", "outcomes", "study.yaml", "--table", "all.csv")
    assert (found["n"], found["events"], found["observed"], found["coverage"]) == (5, 3, 2, 0.5)
    brier = (0.64 + 0.04 + 0.16) / 3
    assert (found["brier"], found["expected"]) == pytest.approx((brier, 1))
    assert found["skill"] == pytest.approx(1 - brier / (2 / 9))
    assert [(band["n"], band["observed"]) for band in found["reliability"]] == [(2, 0.5), (1, 1)]
    assert (history.root / found["figure"]).read_bytes().startswith(b"\x89PNG")
    query = "SELECT value FROM evaluation_scores WHERE (condition, metric) = ('all.csv', 'brier')"
    assert history.json("sql", query) == [{"value": pytest.approx(brier)}]
    assert "Nothing differs" in history.invoke("verify", "trial").stdout


@pytest.fixture
def no_figure(monkeypatch):
    monkeypatch.setattr("delphi_core.report.figure_files.save_figure", lambda *_, **__: None)


@pytest.mark.usefixtures("no_figure")
def test_each_row_meets_the_estimate_in_force_on_its_day(history):
    expected = {
        ("flood", "2025-01-10"): (0.2, "panel"),
        ("flood", "2025-04-09"): (0.2, "panel"),
        ("flood", "2025-04-10"): (0.6, "panel"),
        ("fire", "2025-02-28"): (0.9, "override"),
        ("fire", "2025-03-01"): (0.2, "panel"),
        ("gale", "2025-02-01"): (0.2, "panel"),
        ("storm", "2025-05-01"): (0.2, "panel"),
        ("strike", "2025-04-09"): (0.2, "panel"),
    }
    record = score(history, HEADER + "".join(f"{name},0,{day}\n" for name, day in expected))
    assert {(r.quantity, str(r.as_of)): (r.estimate, r.source) for r in record.rows} == expected
    assert (record.skill, record.coverage) == (None, None)


def test_rows_without_an_estimate_are_listed_and_not_scored(history):
    reasons = {
        "flood,1,2025-01-09": "first estimate is of 2025-01-10",
        "strike,1,2025-04-10": "removed",
        "flod,1,2025-05-01": "Did you mean 'flood'",
        "fire,,2025-05-01": "value is empty",
        "fine,120,2025-02-01": "was in USD, and is now in million USD",
    }
    history.write("none.csv", HEADER + "\n".join(reasons))
    done = history.invoke("evaluate", "outcomes", "trial", "--table", "none.csv")
    assert all(reason in done.stdout for reason in reasons.values())
    assert "No row could be scored" in done.stderr
    stated = score(history, "quantity,value,as_of,unit\nfine,120,2025-02-01,usd\n")
    assert (stated.n, stated.coverage, stated.brier) == (1, 1, None)


@pytest.mark.usefixtures("no_figure")
def test_tables_as_people_keep_them(history):
    text = "Log\n\nQuantity;As of;Value;Note\nFLOOD;1 Feb 2025;Yes;x\n;;;\ncost;1.2.2025;60,5;\n"
    book = openpyxl.Workbook()
    book.active.append(["Quantity", "As-of", "Value"])
    book.active.append(["flood", date(2025, 2, 1), True])
    book.active.append(["cost", datetime.fromisoformat("2025-02-01 09:00"), 60.5])
    book.save(history.root / "book.xlsx")
    for record in (
        score(history, text),
        score(history, (history.root / "book.xlsx").read_bytes(), "b.xlsx"),
    ):
        found = [(row.quantity, row.as_of, row.value) for row in record.rows]
        assert found == [("flood", date(2025, 2, 1), 1), ("cost", date(2025, 2, 1), 60.5)]


@pytest.mark.usefixtures("no_figure")
def test_a_zero_beside_a_share_is_a_share_unless_written_as_no(history):
    rows = "flood,0.2,2025-02-01\nstorm,0,2025-02-01\nstrike,no,2025-02-01\nfire,no,2999-01-01\n"
    record = score(history, HEADER + rows)
    assert (record.events, record.amounts) == (2, 2)
    assert ["hindsight" in record.warnings[0], "write yes or no" in record.warnings[1]] == [
        True
    ] * 2


@pytest.mark.parametrize("days", [("03/02/2025", "31/01/2025"), ("2/3/2025", "1/31/2025 9:30")])
def test_other_rows_settle_whether_the_day_comes_first(history, days):
    record = score(history, HEADER + "".join(f"cost,100,{day}\n" for day in days))
    assert [row.as_of for row in record.rows] == [date(2025, 2, 3), date(2025, 1, 31)]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("flood,1,02/03/2025", "row 2, column as_of: .* is ambiguous"),
        ("flood,1,02/03/2025\nfire,1,13/03/2025\ncost,1,03/13/2025", "row 2, .* is ambiguous"),
        ("flood,1,", "row 2, column as_of: the cell is empty"),
        ("flood,3,2025-02-01", "not a probability"),
        ("cost,yes,2025-02-01", "not a number"),
        ("storm,1,2025-02-01\ngale,0,1 Feb 2025", "row 2 already says"),
        ("", "no rows"),
    ],
)
def test_a_faulty_table_is_refused(history, rows, cause):
    with pytest.raises(delphi.BadInput, match=cause):
        score(history, HEADER + rows)
