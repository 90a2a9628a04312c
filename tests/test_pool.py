import json
import subprocess
import sys

import polars as pl
import pytest

from delphi_core.errors import BadInput
from scalable_delphi.commands.pool import pool
from tests.reference import reference

JUDGEMENTS = """quantity,expert,round,unit,scale,low,estimate,high
breach,Ann,1,,,0.01,0.05,0.3
breach,Bob,1,,,0.2,0.75,0.9
breach,Ann,2,,,0.05,0.1,0.3
breach,Bob,2,,,0.2,0.5,0.8
cost,Ann,1,USD,log,1,10,100
cost,Bob,1,,,100,1000,10000
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="people.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def delphi(*arguments):
    command = [sys.executable, "-c", "from delphi_cli.app import main; main()", "pool", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("method", "expected"), [("mean", [0.3, 505]), ("median", [0.3, 505]), ("logodds", [0.25, 100])]
)
def test_each_quantity_is_pooled_in_its_last_round(write, method, expected):
    frame = pool(write(JUDGEMENTS), method).frame()
    assert frame["estimate"].to_list() == pytest.approx(expected)
    assert frame["round"].to_list() == [2, 1]
    assert frame["ci_low"].null_count() == (0 if method == "mean" else 2)


def test_distributions_and_diagnostics(write):
    result = pool(write(JUDGEMENTS), fit_experts=True)
    assert result["cost"].p50 == pytest.approx(100)
    assert result["cost"].distribution().median() == pytest.approx(100)
    assert result["cost"].expert_fits["Ann"][0].distribution().ppf(0.95) == pytest.approx(100)
    assert result["breach"].convergence.spread_ratio == pytest.approx(0.4 / 0.7)
    assert any("threefold" in warning and "cost" in warning for warning in result.warnings)


def test_a_named_round(write):
    assert pool(write(JUDGEMENTS), round=1)["breach"].estimate == pytest.approx(0.4)
    assert pool(write(JUDGEMENTS), round=2)["cost"].reason == "no expert answered in round 2"


def test_someone_missing_from_the_last_round_is_named(write):
    result = pool(write(JUDGEMENTS + "breach,Eve,1,,,0.1,0.2,0.3\n"))
    assert result["breach"].n_experts == 2
    assert "breach (Eve)" in result.warnings[0]


def test_fixed_weights(write):
    weights = write("expert,weight\nann,3\nBob,1\n", "weights.csv")
    breach = pool(write(JUDGEMENTS), expert_weights=weights)["breach"]
    assert (breach.estimate, breach.ci_low) == (pytest.approx(0.2), None)
    assert breach.weights == {"Ann": 0.75, "Bob": 0.25}
    with pytest.raises(BadInput, match="'Bob' has no weight"):
        pool(write(JUDGEMENTS), expert_weights=write("expert,weight\nAnn,3\n", "weights.csv"))


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ("Breach,Eve,2,,,0.1,0.2,0.3", {}, "'Breach' is nearly 'breach' of row 2"),
        ("cost,Eve,1,EUR,,1,2,3", {}, "in 'USD', not in 'EUR'"),
        ("cost,Eve,1,,linear,1,2,3", {}, "'linear' contradicts 'log' in row 6"),
        ("days,Eve,1,,,10,20,30", {}, "needs a unit"),
        ("", {"round": 3}, "no answers for round 3"),
        ("", {"method": "cooke"}, "needs --realizations"),
        ("", {"optimise": True}, "need --method cooke"),
        ("", {"method": "mode"}, "choose one of"),
    ],
)
def test_bad_input(write, rows, options, cause):
    with pytest.raises(BadInput, match=cause):
        pool(write(JUDGEMENTS + rows), **options)


def test_the_command_scores_experts(write):
    known = write("Quantity;Value\nbreach;25%\ncost;12,5\n", "known.csv")
    arguments = write(JUDGEMENTS), "--method", "cooke", "--realizations", known, "--optimise"
    document = json.loads(delphi(*arguments, "--json").stdout)
    ann, bob = document["experts"]
    assert (ann["expert"], bob["expert"]) == ("Ann", "Bob")
    assert document["decision_maker"]["calibration"] >= ann["calibration"] > bob["calibration"]
    assert 0.1 <= document["quantities"][0]["estimate"] <= 0.5
    assert "too few seeds to tell" in delphi(*arguments).stdout


def test_an_undefined_pool_fails_that_quantity_alone(write):
    table = write("quantity,expert,estimate\na,Ann,0\na,Bob,0.5\nb,Ann,0.1\nb,Bob,0.5\n")
    done = delphi(table, "--method", "logodds", "--json")
    estimates = [quantity["estimate"] for quantity in json.loads(done.stdout)["quantities"]]
    assert (done.returncode, estimates) == (1, [None, pytest.approx(0.25)])
    assert "a: the logodds pool is undefined" in done.stderr


@pytest.mark.parametrize("study", ["atcep_error", "daniela", "tobacco", "icesheet2012"])
def test_real_studies_from_their_tables(tmp_path, study):
    def rows(name):
        return pl.read_csv(reference("cooke") / name, infer_schema_length=None).filter(study=study)

    rows("assessments.csv").with_columns(
        quantity="item",
        unit=pl.lit("units"),
        level=pl.format("p{}", (pl.col("quantile") * 100).round().cast(int)),
    ).pivot("level", index=["quantity", "expert", "unit", "scale"], values="value").write_csv(
        tmp_path / "people.csv"
    )
    rows("realizations.csv").select(quantity="item", value="realization").write_csv(
        tmp_path / "known.csv"
    )
    result = pool(
        tmp_path / "people.csv",
        "cooke",
        realizations=tmp_path / "known.csv",
        weights="item",
        optimise=True,
    )
    expected = rows("reference_results.csv").filter(decision_maker="item_opt")
    found = result.decision_maker.calibration, result.decision_maker.information
    assert found == pytest.approx(expected["calibration", "information_seeds"].row(0), abs=5e-4)
