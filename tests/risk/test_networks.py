import csv
import json
import sys
from importlib.util import find_spec

import numpy as np
import pytest

from delphi_core.errors import BadInput
from delphi_core.risk.propagation import propagate
from delphi_core.risk.risk_model import file_section, load_model, with_observations
from tests.reference import reference
from tests.risk.models import chance, draws, point, run

pytestmark = pytest.mark.skipif(not find_spec("pgmpy"), reason="needs the networks extra")

NETWORK = """network clinic {
}
variable ill {
  type discrete [ 2 ] { yes, no };
}
variable level {
  type discrete [ 3 ] { <5, 5-9, >=9 };
}
probability ( ill ) {
  table 0.01, 0.99;
}
probability ( level | ill ) {
  (yes) 0.04, 0.06, 0.9;
  (no) 0.6, 0.3, 0.1;
}
"""
PREVALENCE = {"quantity": "p", "variable": "ill", "state": "yes"}


def healthy(quantity, state):
    return {"quantity": quantity, "variable": "level", "state": state, "parents": {"ill": "no"}}


@pytest.fixture
def path(tmp_path):
    (tmp_path / "clinic.bif").write_text(NETWORK)
    return tmp_path / "clinic.bif"


def solve(path, *observations):
    section = with_observations(file_section(path), observations)
    return {output.name: output.mean for output in propagate(load_model(section), {}).outputs}


@pytest.mark.parametrize(("name", "within"), [("asia", 1e-10), ("child", 1e-10), ("alarm", 1e-6)])
def test_reference_networks(name, within):
    folder, expected = reference("bayesnets"), {}
    for table in ("marginals.csv", "queries.csv"):
        for row in csv.DictReader((folder / table).read_text().splitlines()):
            if row["network"] == name:
                query = expected.setdefault(row.get("evidence", "{}"), {})
                query[f"{row['variable']}={row['state']}"] = float(row["probability"])
    assert len(expected) > 1
    for evidence, values in expected.items():
        found = solve(folder / f"{name}.bif", *map("=".join, json.loads(evidence).items()))
        assert {key: found[key] for key in values} == pytest.approx(values, abs=within)


def test_bayes_rule_in_a_file_with_stray_spaces_and_no_last_line_end(path):
    path.write_bytes(NETWORK.replace("\n", " \r\n").rstrip().encode())
    assert solve(path, "level=>=9") == pytest.approx({"ill=yes": 1 / 12, "ill=no": 11 / 12})


def test_uncertain_cells_are_carried_through_an_observation_into_formulas(path):
    inputs = {"p": {"A": chance(0.01, 0.02, 0.1), "B": point(0.3)}, "q": chance(0.05, 0.1, 0.3)}
    outputs = {"x": "p", "y": "q", "loss": "100 * `ill=yes`", "seen": "`level=>=9`"}
    cells = [PREVALENCE, healthy("q", ">=9")]
    sample = draws(
        outputs, inputs, network=path, cells=cells, observe={"level": ">=9"}, draws=20_001
    )
    p, q = sample["x"], sample["y"]
    assert np.allclose(sample["loss"], 100 * 0.9 * p / (0.9 * p + q * (1 - p)), rtol=1e-12)
    assert (sample["seen"] == 1).all()


def test_the_rest_of_a_row_keeps_its_proportions(path):
    settings = {"cells": [healthy("q", ">=9")], "observe": {"ill": "no"}, "queries": ["level"]}
    outputs = run({}, {"q": point(0.4)}, network=path, **settings).outputs
    assert [output.mean for output in outputs] == pytest.approx([0.4, 0.2, 0.4])


def test_cells_of_one_row_may_exceed_one_only_in_their_far_tails(path):
    settings = {"cells": [healthy("q", "<5"), healthy("r", "5-9")], "observe": {"ill": "no"}}
    result = run({}, dict.fromkeys("qr", chance(0.2, 0.35, 0.5)), network=path, **settings)
    assert "q + r is over 1" in result.warnings[0]
    assert sum(output.mean for output in result.outputs) == pytest.approx(1, abs=1e-12)
    with pytest.raises(BadInput, match=r"q \+ r is over 1 in 100%"):
        run({}, dict.fromkeys("qr", point(0.6)), network=path, **settings)


@pytest.mark.parametrize(
    ("old", "new", "high"),
    [
        ("(no)", "default", 0.108),
        ("(yes)", "// default 1, 0, 0;\n default", 0.108),
        ("table", "default", 0.108),
        ("(yes) 0.04, 0.06, 0.9;\n  (no)", "default", 0.1),
    ],
)
def test_a_default_fills_the_rows_that_are_not_written(path, old, new, high):
    path.write_text(NETWORK.replace(old, new))
    assert solve(path)["level=>=9"] == pytest.approx(high)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0.6, 0.3, 0.1", "0.6, 0.3, 0.2", r"variable level: the row \(no\).*1\.1"),
        ("  (no) 0.6, 0.3, 0.1;\n", "", r"the row \(no\)"),
        ("  (no)", "  (yes) 1, 0, 0;\n  (no)", "given twice"),
        ("(no)", "(maybe)", "cannot be read as BIF"),
        ("(no) 0.6,", "default", "its `default` has 2 numbers, not 3"),
        ("(no)", "default 1, 0, 0; default", "`default` is given twice"),
        ("(no) 0.6, 0.3, 0.1", "(no) 0, 0, 0; default 1, 0, 0", "is all 0"),
        ("(no)", "(yes) 1, 0, 0; default", "given twice"),
        ("probability ( ill ) {\n  table 0.01, 0.99;\n}\n", "", "ill: it has no probability table"),
        ("( ill ) {\n  table 0.01, 0.99", "( ill | level ) {\n table 1, 1, 1, 0, 0, 0", "cycle"),
    ],
    ids=range(10),
)
def test_bad_files_are_refused(path, old, new, cause):
    path.write_text(NETWORK.replace(old, new))
    with pytest.raises(BadInput, match=cause):
        solve(path)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"observe": {"levels": "<5"}}, "Did you mean 'level'"),
        ({"observe": {"level": "5"}}, "no state '5', only <5, 5-9, >=9"),
        ({"cells": [PREVALENCE], "observe": {"ill": "yes"}}, "observations are impossible"),
        ({"cells": [PREVALENCE | {"variable": "level"}]}, "each parent of level: ill"),
        ({"cells": [PREVALENCE, PREVALENCE | {"state": "no"}]}, "leave one cell"),
    ],
)
def test_bad_queries_are_refused(path, settings, cause):
    with pytest.raises(BadInput, match=cause):
        run({}, {"p": point(0)}, network=path, **settings)


def test_a_missing_extra_is_named(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pgmpy.readwrite", None)
    with pytest.raises(BadInput, match=r"clone.*\.\[networks\]"):
        solve(path)
