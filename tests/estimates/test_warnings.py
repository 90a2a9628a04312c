"""Warnings are rare on sound results, and are said once however many quantities they concern."""

import csv
import shutil

import pytest

import scalable_delphi as delphi
from delphi_core.estimates.cautions import Caution, summarised
from delphi_core.estimates.slips import outliers, reaches_below_zero
from delphi_core.stats.support import Support
from delphi_core.study.loader import load_study
from tests.loopback import answer
from tests.project import ROLES, by_seat, question
from tests.reference import reference

MILLIONS = [(5e5, 9e5, 2e6), (6e5, 1e6, 2e6), (7e5, 1.2e6, 3e6)]


def test_a_slip_of_unit_and_a_missing_bound_are_named(project, server):
    server.respond = by_seat([answer(middle, low, high) for low, middle, high in MILLIONS])
    project.write("people.csv", "quantity,expert,low,estimate,high\ncost,Ann,1,2,4")
    given = {"low": 1000, "estimate": 100_000, "high": 1_000_000}
    quantities = [
        question("cost", unit="USD", scale="log"),
        question("fine", unit="USD", given=given),
        question("bounded", unit="USD", min=0, given=given),
    ]
    project.study(quantities, {"size": 3, "rounds": 1, "humans": "people.csv"})
    found = project.run()
    assert any("Ann's estimate, 2, is 500,000 times smaller" in w for w in found["cost"].warnings)
    assert ["add min: 0" in warning for warning in found["fine"].warnings] == [True]
    assert found["bounded"].warnings == []


@pytest.mark.parametrize(
    ("points", "is_far"),
    [((1, 2, 4), True), ((5e7, 1e8, 2e8), True), ((1e4, 1e5, 2e5), False), ((1, 2, 1e6), False)],
)
def test_an_outlier_is_far_off_and_sure_of_it(points, is_far):
    assert bool([*outliers({"Ann": points}, MILLIONS)]) == is_far


def test_one_outlier_of_three_does_not_put_the_others_under_suspicion():
    people = {"Ann": (1e9, 2e9, 4e9), "Bo": MILLIONS[0], "Cy": MILLIONS[1]}
    assert [caution.text[:3] for caution in outliers(people)] == ["Ann"]


def test_only_a_tail_that_nobody_stated_counts_as_negative():
    assert reaches_below_zero([(1000, 100_000, 1_000_000)], Support())
    assert not reaches_below_zero([(50, 100, 200)], Support())
    assert not reaches_below_zero([(-50, 100, 200)], Support())
    assert not reaches_below_zero([(0, 0, 0)], Support())


def test_many_quantities_share_a_line():
    notes = [(f"q{n}", Caution("carried", "Look.")) for n in range(40)]
    notes += [(f"q{n}", Caution("outlier", f"Ann is {n} off.")) for n in range(10)]
    assert summarised(notes) == [
        "40 quantities (q0, q1, q2, q3, q4, and 35 more): Look.",
        *(f"q{n}: Ann is {n} off." for n in range(3)),
        "7 quantities (q3, q4, q5, q6, q7, and 2 more): 7 more warnings of the same kind.",
    ]


def test_many_missing_folders_share_a_line(project):
    project.write("rows.csv", "\n".join(["v", *"abcdefghijkl"]))
    study = project.study([question("p_{v}", for_each="rows.csv", library="files/{v}/")])
    [warning] = load_study(study).warnings
    assert warning.startswith("Each of 12 paths")


def test_a_sound_recorded_panel_has_few_warnings(project, server):
    folder = reference("seeds")
    shutil.copy(folder / "questions.csv", project.root)
    study = load_study(project.study("questions.csv"))
    names = {quantity.question: quantity.id for quantity in study.quantities}
    with (folder / "judgements.csv").open(encoding="utf-8") as file:
        rows = {(r["quantity"], r["expert"], int(r["round"])): r for r in csv.DictReader(file)}

    def recorded(call):
        if call.is_mediator:
            return None
        row = rows[names[call.question], "ABCDE"[ROLES.index(call.role)], call.round]
        return answer(*(float(row[key]) for key in ("estimate", "low", "high")))

    server.respond = recorded
    found = delphi.run("study.yaml").quantities
    assert [kind for quantity in found for kind in quantity.warning_kinds] == ["poor_fit"] * 2
