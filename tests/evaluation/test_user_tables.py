from datetime import date

import pytest

from delphi_core.errors import BadInput
from delphi_core.evaluation.alignment import score_alignment
from delphi_core.evaluation.benchmark_table import read_benchmark_table
from delphi_core.evaluation.calibration import score_calibration
from delphi_core.evaluation.datasets import Described, KnownCell
from delphi_core.evaluation.human_table import read_human_table
from delphi_core.stats.support import Support


@pytest.fixture
def table(tmp_path):
    def write(text):
        path = tmp_path / "own.csv"
        path.write_text(text, encoding="utf-8")
        return path

    return write


def test_known_values_with_every_column(table):
    benchmark = read_benchmark_table(
        table(
            "Subject;Task;Value;Description;Aliases;Task description;Dataset;Unit;Scale;Published\n"
            "Alder;Spring;12,5;A coastal depot;Acme | Acme Ltd;March to May;Delays;days;log;"
            "2026-03-01\n"
            "alder ;Winter;20;;;;;;;\n"
            "Birch;spring;7,5;;;;;Days;;\n"
            "Birch;Winter;30;;;;;;;\n"
        )
    )
    assert benchmark.subjects[0] == Described("Alder", "A coastal depot", ("Acme", "Acme Ltd"))
    assert benchmark.tasks == (Described("Spring", "March to May"), Described("Winter"))
    assert benchmark.cells[1:3] == (
        KnownCell("Alder", "Winter", 20),
        KnownCell("Birch", "Spring", 7.5),
    )
    assert (benchmark.unit, benchmark.support) == ("days", Support(0, scale="log"))
    assert (benchmark.about.name, benchmark.published) == ("Delays", date(2026, 3, 1))
    score = score_calibration([benchmark], None).results[0]
    assert (score.method, score.mae, score.unit) == ("task_mean", 7.5, "days")


def test_known_values_are_probabilities_by_default(table):
    benchmark = read_benchmark_table(table("subject,value,notes\na,25%,x\nb,0.5,\n"))
    assert [cell.value for cell in benchmark.cells] == [0.25, 0.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("subject,value\n", "no rows"),
        ("subject,value\na,0.1\n", "only value"),
        ("subject,value\na,0.1\nb,0.2\nTotal,0.3\n", "row 4, column subject: a summary row"),
        ("subject,value\na,25\nb,0.1\n", "row 2, column value"),
        ("subject,value\na,\nb,0.1\n", "row 2, column value: the cell is empty"),
        ("subject,value\na,0.1\nA,0.1\n", "row 3, column subject: 'a' already has"),
        ("subject,value,task\na,0.1,x\nb,0.1,\n", "row 3, column task: the cell is empty"),
        ("subject,value,unit\na,1,days\nb,2,USD\n", "row 3, column unit: 'USD' differs"),
        ("subject,value,unit,min\na,1,days,2\nb,2,,\n", "at least 2, not 1"),
        ("subject,value,unit,scale\na,1,days,cubic\nb,2,,\n", "linear or log"),
        ("subject,value,unit,min,max\na,1,days,3,2\nb,2,,,\n", "min must be below max"),
        ("subject,value,scale\na,0.1,log\nb,0.2,\n", "need a unit"),
        ("subject,value,units\na,0.1,days\nb,0.2,days\n", "Name it 'unit'"),
        ("subject,value\n" + "".join(f"s{i},0.1\n" for i in range(501)), "limit of 500"),
    ],
    ids=lambda value: value[-24:],
)
def test_bad_known_values_are_refused(table, text, message):
    with pytest.raises(BadInput, match=message):
        read_benchmark_table(table(text))


def test_human_panels_keep_each_persons_last_answer(table):
    humans = read_human_table(
        table(
            "quantity,question,group,expert,round,low,estimate,high,context\n"
            "flood,Will it flood?,North,1,2,0.1,0.2,0.3,Next year.\n"
            "flood,,North,1,1,0.7,0.8,0.9,\n"
            "flood,,North,2,1,,40%,,\n"
            "flood,,South,1,1,,0.5,,\n"
            "fire,Will it burn?,North,1,1,,0.1,,\n"
            "Fire,,South,1,1,,0.2,,\n"
        )
    )
    assert [quantity.question for quantity in humans.quantities] == [
        "Will it flood?",
        "Will it burn?",
    ]
    assert humans.context == "Next year."
    assert sorted(humans.estimates["North"]["flood"]) == [0.2, 0.4]
    assert score_alignment(humans, None).mad[0].points == 15


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,,x,1,0.1\n", "no row gives the question"),
        ("a,A?,x,1,0.1\na,Other?,x,2,0.1\n", "row 3, column question"),
        ("a,A?,x,1,0.1\na,A?,,2,0.1\n", "row 3, column group"),
        ("a,A?,x,1,0.1\nb,B?,y,2,0.1\n", "nobody in the group 'x' answered 'b'"),
        ("".join(f"q{i},Q?,x,1,0.1\n" for i in range(51)), "limit of 50"),
    ],
    ids=lambda value: value[-24:],
)
def test_bad_human_panels_are_refused(table, rows, message):
    with pytest.raises(BadInput, match=message):
        read_human_table(table("quantity,question,group,expert,estimate\n" + rows))
