"""A study and the tables that stand alone read a unit, a scale and bounds alike."""

import pytest

from delphi_core.errors import BadInput
from delphi_core.evaluation.columns import common_support
from delphi_core.files.tables import read_table
from delphi_core.stats.support import Support
from delphi_core.study.loader import load_study
from delphi_core.study.pool_tables import quantities_in

COLUMNS = "unit,scale,min,max"


def in_study(folder, cells):
    (folder / "quantities.csv").write_text(f"id,question,{COLUMNS}\na,Q?,{cells}\n")
    (folder / "study.yaml").write_text("name: s\nquantities: quantities.csv\n")
    (quantity,) = load_study(folder / "study.yaml").quantities
    return quantity.unit, quantity.support


def table(folder, cells):
    (folder / "table.csv").write_text(f"quantity,{COLUMNS}\na,,,,\na,{cells}\n")
    return read_table(folder / "table.csv", required=["quantity"])


def in_pool(folder, cells):
    (quantity,) = quantities_in(table(folder, cells)).values()
    return quantity.unit, quantity.support


def in_evaluation(folder, cells):
    return common_support(table(folder, cells))


@pytest.mark.parametrize("read", [in_study, in_pool, in_evaluation])
def test_one_rule_for_every_reader(read, tmp_path):
    assert read(tmp_path, ",,,") == ("probability", Support(0, 1, "logit"))
    assert read(tmp_path, "Probability,logit,0,100%") == ("probability", Support(0, 1, "logit"))
    assert read(tmp_path, "USD,,,") == ("USD", Support())
    assert read(tmp_path, "USD,Log,,9") == ("USD", Support(0, 9, "log"))
    for cells, message in {
        "USD,logit,,": "column scale: logit is for probabilities",
        "USD,log,-1,": "column min: -1 is out of bounds",
        "USD,,2,2": "column max: min must be below max",
        ",,1,": "column min: min must be below max",
    }.items():
        with pytest.raises(BadInput, match=message):
            read(tmp_path, cells)


def test_an_evaluation_table_may_end_its_later_lines_early(tmp_path):
    (tmp_path / "table.csv").write_text("subject,value,unit,min\na,1,days,0\nb,2\n")
    assert common_support(read_table(tmp_path / "table.csv", required=["value"])) == (
        "days",
        Support(0),
    )
