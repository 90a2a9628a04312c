"""Each of `panels` is `panel` with some keys replaced."""

import pytest

from delphi_core.errors import BadInput
from delphi_core.study.loader import load_study
from tests.project import question

FINANCE = {"Finance": {"model": "openai:books"}}


def panels_by_id(study):
    return {quantity.id: quantity.panel for quantity in study.quantities}


def test_a_panel_inherits_what_it_does_not_replace_or_clear(folder):
    base = {"size": 2, "rounds": 3, "weights": [1, 2], "personas": "security"}
    panels = {"Finance": {"Model": "openai:books", "size": 3, "weights": None}, "twin": None}
    path = folder.study([question("a", panel="finance")], base, panels=panels)
    study = load_study(path)
    finance = study.panels["Finance"]
    assert (finance.rounds, [seat.weight for seat in finance.seats]) == (3, [1, 1, 1])
    assert finance.seats[0].persona == study.panel.seats[0].persona
    assert study.panels["twin"] == study.panel
    assert (panels_by_id(study), study.model_names) == ({"a": "Finance"}, ["openai:books"])
    replaced = load_study(path, model="openai:one")
    assert {*replaced.panel.model_names, *replaced.panels["Finance"].model_names} == {"openai:one"}


def test_a_column_names_each_rows_panel_and_an_empty_cell_the_default(folder):
    folder.write("sites.csv", "site,team\nnorth, FINANCE\nsouth,\n")
    family = question("{site}", for_each="sites.csv", panel="{Team}")
    study = load_study(folder.study([family], panels=FINANCE))
    assert panels_by_id(study) == {"north": "Finance", "south": None}


def test_a_tables_panel_column_is_an_attribute_until_the_study_has_panels(folder):
    folder.write("table.csv", "id,question,panel\na,Will it?,finance\nb,And this?,\n")
    plain = load_study(folder.study("table.csv"))
    assert (plain.by_id["a"].panel, plain.by_id["a"].attributes) == (None, {"panel": "finance"})
    study = load_study(folder.study("table.csv", panels=FINANCE))
    assert (panels_by_id(study), study.by_id["a"].attributes) == ({"a": "Finance", "b": None}, {})


ON_X = [question("a", known=0.1), question("b", panel="x")]
CIRCLE = [
    question("a", relative_to="c"),
    question("b", panel="x", relative_to="a"),
    question("c", panel="x"),
]


@pytest.mark.parametrize(
    ("quantities", "panel", "panels", "cause"),
    [
        ([question("a", panel="finanse")], {}, FINANCE, r"\.panel\): .* Did you mean 'Finance'"),
        ([question("a", panel="x")], {}, None, "no panel 'x'. Add it under panels"),
        (ON_X, {}, {"x": {}, "X": {}}, "duplicate panel 'X'"),
        (ON_X, {}, {"size": {"rouns": 1}}, "unknown key 'rouns'. Did you mean 'rounds'"),
        (ON_X, {}, {"x": {"quorum": 9}}, r"\(panels.x.quorum\): more than the 5"),
        (ON_X, {"quorum": 4}, {"x": {"size": 3}}, r"\(panels.x\): it takes quorum from panel"),
        (ON_X, {"pool": "cooke"}, {"x": {}}, "known values among this panel's own"),
        (ON_X, {"humans": "people.csv"}, {"x": {"humans": None}}, "table of the panel x"),
        (ON_X, {"humans": "people.csv"}, {"x": {"rounds": 1}}, "round 2 of only 1"),
        (CIRCLE, {}, {"x": {"memory": "sequential"}}, "these wait for each other"),
    ],
)
def test_a_fault_is_refused_with_its_place(folder, quantities, panel, panels, cause):
    folder.write("people.csv", "quantity,expert,round,estimate\nb,analyst-1,2,0.2\n")
    with pytest.raises(BadInput, match=cause):
        load_study(folder.study(quantities, panel, panels=panels))
