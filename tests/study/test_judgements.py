import math
from datetime import date

import pytest

from delphi_core.errors import BadInput
from delphi_core.stats.support import Support
from delphi_core.study.folder import NamedFile
from delphi_core.study.people import read_judgements, read_overrides
from delphi_core.study.values import Override, PersonJudgement, Quantity

QUANTITIES = {
    "breach": Quantity("breach", "?"),
    "cost": Quantity("cost", "?", "USD", Support(0, math.inf, "log")),
}
HEADER = "quantity,expert,low,estimate,high\n"
OVERRIDES = "quantity,low,estimate,high,by,reason,expires\n"


@pytest.fixture
def read(tmp_path):
    def read(text, reader=read_judgements):
        (tmp_path / "t.csv").write_text(text)
        return reader(NamedFile(tmp_path / "t.csv", "t.csv", "utf-8"), QUANTITIES)

    return read


def test_ranges_points_and_empty_seats(read):
    assert read(
        "quantity,expert,round,unit,low,estimate,high,rationale,feedback\n"
        "breach,Ann,2,,10%,0.2,0.4,Audit,ignored\n"
        "cost,Ann,,usd,,500,,,\n"
        "cost,Bob,1,,,,,,\n"
    ) == [
        PersonJudgement("breach", "Ann", 2, (0.05, 0.5, 0.95), (0.1, 0.2, 0.4), "Audit"),
        PersonJudgement("cost", "Ann", 1, (0.5,), (500,)),
        PersonJudgement("cost", "Bob", 1, (), ()),
    ]


def test_percentile_columns_in_any_order(read):
    (found,) = read("quantity,expert,P97.5,p50,p2.5,p25\ncost,Ann,9,5,1,\n")
    assert (found.levels, found.values) == ((0.025, 0.5, 0.975), (1, 5, 9))


def test_repeats_of_one_person_collapse(read):
    rows = "cost,Ann Lee,,,\ncost,ann  lee,1,2,3\ncost,ANN LEE,1,2,3\ncost,Ann Lee,,,\n"
    assert [(found.expert, found.values) for found in read(HEADER + rows)] == [
        ("Ann Lee", (1, 2, 3))
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "breech,Ann,0.1,0.2,0.3", "row 2, column quantity: .*Did you mean 'breach'"),
        (HEADER + "breach,,0.1,0.2,0.3", "column expert: the cell is empty"),
        (HEADER + "breach,Ann,10,20,30", "column low: '10' is not a probability"),
        (HEADER + "cost,Ann,-1,2,3", "column low: cost must be at least 0"),
        (HEADER + "cost,Ann,1,5,3", "column high: 3 is below estimate"),
        (HEADER + "cost,Ann,1,,3", "column estimate: the median is missing"),
        (HEADER + "cost,Ann,1,2,", "only this side"),
        (HEADER + "cost,Ann,1,2,3\ncost,ann,1,2,4", "row 3, .*differently in row 2"),
        ("quantity,expert,unit,estimate\ncost,Ann,EUR,5", "cost is in 'USD', not in 'EUR'"),
        ("quantity,expert,round,estimate\ncost,Ann,1.5,5", "column round"),
        ("quantity,expert,round,estimate\ncost,Ann,0,5", "column round"),
        ("quantity,expert,estimate,p50\ncost,Ann,5,6", "the same percentile"),
        ("quantity,expert,lower,estimate,upper\ncost,Ann,1,2,3", "column lower"),
        ("quantity,expert,p025,p50,p975\ncost,Ann,1,2,3", "column p025"),
        ("quantity,expert,best\ncost,Ann,1", "needs the columns low, estimate and high"),
    ],
)
def test_refused_judgements(read, text, cause):
    with pytest.raises(BadInput, match=cause):
        read(text)


def test_overrides(read):
    rows = "breach,0.1,20%,0.3,Ann,Audit,31 Jan 2027\ncost,,500,,Bob,Contract,2027-03-04\n"
    assert read(OVERRIDES + rows, read_overrides) == {
        "breach": Override(0.1, 0.2, 0.3, "Ann", "Audit", date(2027, 1, 31)),
        "cost": Override(500, 500, 500, "Bob", "Contract", date(2027, 3, 4)),
    }


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("cost,1,2,3,,Why,2027-01-31", "column by"),
        ("cost,1,2,3,Ann,,2027-01-31", "column reason"),
        ("cost,1,2,3,Ann,Why,", "column expires"),
        ("cost,,,,Ann,Why,2027-01-31", "column estimate"),
        ("cost,1,2,3,Ann,Why,2027-01-31\ncost,1,2,4,Ann,Why,2027-01-31", "row 3, .*row 2"),
    ],
)
def test_refused_overrides(read, rows, cause):
    with pytest.raises(BadInput, match=cause):
        read(OVERRIDES + rows, read_overrides)
