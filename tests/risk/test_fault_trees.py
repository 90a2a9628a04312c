import csv
import itertools
import math
import random
from pathlib import Path

import numpy as np
import pytest

from delphi_core.errors import BadInput
from delphi_core.risk.propagation import propagate
from delphi_core.risk.risk_model import file_section, load_model
from tests.reference import reference
from tests.risk.models import chance, draws, lognormal, point, run

TREES = "theatre two_train ne574 three_motor chinese baobab1 das9201 das9601".split()  # noqa: SIM905
A, B, C = (f'<basic-event name="{name}"/>' for name in "abc")


def gate(name, formula):
    return f'<define-gate name="{name}">{formula}</define-gate>'


def number(value):
    return f'<float value="{value}"/>'


def valued(name, expression):
    return f'<define-basic-event name="{name}">{expression}</define-basic-event>'


def event(name, value):
    return valued(name, number(value))


def parameter(name, expression, unit=None):
    attributes = f'name="{name}"' + (f' unit="{unit}"' if unit else "")
    return f"<define-parameter {attributes}>{expression}</define-parameter>"


TOP, X, RATE = gate("top", A), '<event name="x"/>', '<parameter name="rate"/>'
WEARING = valued("x", f"<exponential>{RATE}<system-mission-time/></exponential>")


@pytest.fixture
def write(tmp_path):
    def write(body, head=""):
        events = event("a", 0.1) + event("b", 0.2) + event("c", 0.3)
        tree = f'<define-fault-tree name="tree">{body}</define-fault-tree>'
        path = tmp_path / "tree.xml"
        path.write_text(f"{head}<opsa-mef>{tree}<model-data>{events}</model-data></opsa-mef>")
        return path

    return write


def solve(path):
    return propagate(load_model(file_section(path)), {})


@pytest.mark.parametrize("name", TREES)
def test_reference_trees(name):
    folder = reference("faulttrees")
    rows = csv.DictReader((folder / "expected.csv").read_text().splitlines())
    expected = next(row for row in rows if row["tree"] == name)
    (top,) = solve(folder / f"{name}.xml").outputs
    assert top.name == expected["top_gate"]
    assert top.mean == pytest.approx(float(expected["probability"]), rel=1e-9, abs=0)


def test_a_worked_tree_and_its_importance(write):
    result = solve(write(gate("top", f"<label>Top</label><or>{A}<and>{B}{C}</and></or>")))
    (top,) = result.outputs
    assert (top.mean, top.p95, top.mc_error) == pytest.approx((0.154, 0.154, 0))
    assert top.label == "exact"
    found = {each.event: (each.birnbaum, each.fussell_vesely) for each in result.importance}
    assert found["a"] == pytest.approx((0.94, 0.094 / 0.154))
    assert found["b"] == pytest.approx((0.27, 0.054 / 0.154))


@pytest.mark.parametrize("seed", range(10))
def test_random_trees_agree_with_enumeration(write, seed):
    generator, chances = random.Random(seed), {"a": 0.1, "b": 0.2, "c": 0.3, "d": 0.6}
    truth = {
        "and": all,
        "or": any,
        "nand": lambda states: not all(states),
        "nor": lambda states: not any(states),
        'atleast min="2"': lambda states: sum(states) >= 2,
        "xor": lambda states: states[0] != states[1],
        "not": lambda states: not states[0],
    }
    gates = {}
    for number in range(6):
        kind = generator.choice(list(truth))
        latest, *others = [*reversed(gates), *chances]
        inputs = [latest, *generator.sample(others, {"not": 0, "xor": 1}.get(kind, 2))]
        gates[f"g{number}"] = kind, inputs

    def enumerated(values):
        total = 0
        for states in itertools.product([False, True], repeat=len(values)):
            state = dict(zip(values, states, strict=True))
            for name, (kind, inputs) in gates.items():
                state[name] = truth[kind]([state[each] for each in inputs])
            total += state["g5"] * math.prod(p if state[n] else 1 - p for n, p in values.items())
        return total

    body = event("d", 0.6)
    for name, (kind, inputs) in gates.items():
        references = "".join(f'<event name="{each}"/>' for each in inputs)
        body += gate(name, f"<{kind}>{references}</{kind.split()[0]}>")
    result = solve(write(body))
    assert result.outputs[0].mean == pytest.approx(enumerated(chances))
    for each in result.importance:
        exact = enumerated(chances | {each.event: 1}) - enumerated(chances | {each.event: 0})
        assert each.birnbaum == pytest.approx(exact, abs=1e-12)


def test_private_names_and_house_events(write):
    house = '<define-house-event name="on"><constant value="true"/></define-house-event>'
    inner = gate("g", '<gate name="h"/>') + gate("h", B)
    component = f'<define-component name="part" role="private">{inner}</define-component>'
    top = gate("top", '<and><gate name="part.g"/><gate name="h"/><house-event name="on"/></and>')
    assert solve(write(top + gate("h", C) + component + house)).outputs[0].mean == 0.2 * 0.3


def test_quantities_replace_values_and_the_top_gate_enters_formulas(write):
    path = write(gate("top", f'<or>{A}<and>{B}<event name="new"/></and></or>'))
    inputs = {"a": {"A": chance(0.01, 0.05, 0.2), "B": chance(0.1, 0.2, 0.3)}, "new": point(0.5)}
    sample = draws({"x": "a", "loss": "100 * top"}, inputs, fault_tree=path)
    assert sample["loss"] == pytest.approx(100 * (1 - (1 - sample["x"]) * 0.9))
    found = {each.event: each for each in run({}, inputs, fault_tree=path).importance}
    assert (found["a"].source, found["b"].source) == ("quantity", "file")
    assert found["a"].probability == pytest.approx(sample["x"].mean())
    with pytest.raises(BadInput, match="basic-event new: its quantity must lie from 0 to 1"):
        run({}, {"new": point(25)}, fault_tree=path)


def test_each_top_gate_is_an_output_with_its_own_importance(write):
    shared = gate("shared", f"<or>{A}{B}</or>")
    neither = gate("neither", f'<nor><gate name="shared"/>{C}</nor>')
    result = solve(write(shared + neither + gate("not_both", f"<nand>{A}{C}</nand>")))
    means = {output.name: output.mean for output in result.outputs}
    assert means == pytest.approx({"neither": 0.9 * 0.8 * 0.7, "not_both": 1 - 0.1 * 0.3})
    birnbaum = {each.top: each.birnbaum for each in result.importance if each.event == "a"}
    assert birnbaum == pytest.approx({"neither": -0.8 * 0.7, "not_both": -0.3})


def test_parameters_have_names_of_their_own_and_may_be_private(write):
    inner = parameter("a", '<parameter name="rate"/>') + parameter("rate", number(1e-18))
    part = f'<define-component name="part" role="private">{inner}</define-component>'
    wearing = '<exponential><parameter name="part.a"/><int value="100"/></exponential>'
    body = part + parameter("rate", number(0.5)) + parameter("x", wearing)
    body += valued("x", '<parameter name="x"/>') + valued("y", RATE)
    top = solve(write(body + gate("top", f'<and>{X}<event name="y"/></and>'))).outputs[0]
    assert top.mean == pytest.approx(0.5e-16, rel=1e-12, abs=0)


def test_a_quantity_fills_a_rate_that_two_events_share(write):
    twin = WEARING.replace('name="x"', 'name="y"')
    both = gate("top", f'<and>{X}<event name="y"/></and>')
    path = write(both + WEARING + twin + parameter("rate", number(1), "hours-1"))
    inputs, section = {"rate": lognormal(1e-4, 1)}, {"fault_tree": path, "mission_time": "8,760"}
    sample = draws({"r": "rate"}, inputs, **section)
    failed = 1 - np.exp(-8760 * sample["r"])
    assert sample["top"] == pytest.approx(failed**2)
    first = run({}, inputs, **section).importance[0]
    assert (first.source, first.probability) == ("quantity", pytest.approx(failed.mean()))
    with pytest.raises(BadInput, match="its rate and its time must be 0 or more"):
        run({}, {"rate": point(-1)}, **section)


def test_a_model_over_several_files_with_a_mission_time(project):
    files = {
        "plant.xml": f'<define-fault-tree name="t">{gate("top", X)}</define-fault-tree>',
        "rates.xml": f"<model-data>{WEARING}{parameter('rate', number(1e-5))}</model-data>",
    }
    for name, body in files.items():
        Path(name).write_text(f"<opsa-mef>{body}</opsa-mef>")
    Path("study.yaml").write_text(
        "name: plant\nquantities: [{id: cost, given: 5, unit: USD}]\n"
        "risk: {fault_tree: [plant.xml, rates.xml], mission_time: 8760}"
    )
    for arguments, hours in [
        (["study.yaml"], 8760),
        (["study.yaml", "--mission-time", "24"], 24),
        ([*files, "--mission-time", "0"], 0),
    ]:
        result = project.json("risk", *arguments)
        assert result["mission_time"] == hours
        assert result["outputs"][0]["mean"] == pytest.approx(1 - math.exp(-1e-5 * hours))
    Path("copy.xml").write_text(Path("rates.xml").read_text())
    assert "here and in rates.xml" in project.invoke("risk", *files, "copy.xml", expect=2).stderr


def test_a_tree_as_deep_as_the_limit(write):
    def chain(depth):
        links = (
            gate(f"g{n}", f'<or><gate name="g{n + 1}"/><event name="e{n}"/></or>')
            + event(f"e{n}", 1e-4)
            for n in range(depth)
        )
        return "".join(links) + gate(f"g{depth}", A)

    negated = gate("top", '<not><gate name="g0"/></not>')
    assert solve(write(chain(4999) + negated)).outputs[0].mean == pytest.approx(0.9 * 0.9999**4999)
    with pytest.raises(BadInput, match="limit of 5,000 basic events"):
        solve(write(chain(5000)))


def test_an_impossible_top_event_has_no_fussell_vesely(write):
    result = solve(write(gate("top", f"<and>{A}<not>{A}</not></and>")))
    assert (result.outputs[0].mean, result.importance[0].fussell_vesely) == (0, None)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (gate("top", f"<imply>{A}{B}</imply>"), "gate top: <imply> is not supported"),
        (gate("top", A) + '<define-CCF-group name="x"/>', "<define-CCF-group> is not supported"),
        (TOP + valued("x", "<Weibull/>"), "basic-event x: <Weibull> is not supported"),
        (TOP + parameter("r", "<lognormal-deviate/>"), "r: <lognormal-deviate> is not supported"),
        (TOP + valued("x", "<exponential/>"), "takes two numbers"),
        (TOP + valued("x", RATE), "the parameter 'rate' is not defined"),
        (TOP + parameter("rate", RATE), "rate: it is defined in terms of itself"),
        (TOP + parameter("rate", number(2)) + valued("x", RATE), "'2' is not a probability"),
        (TOP + parameter("rate", number(-1)), "'-1' is not"),
        (TOP + parameter("rate", number(0.1), "hours-1") + valued("x", RATE), "use <exponential>"),
        (TOP + parameter("rate", number(1), "years-1") + WEARING, "years-1 and its time in hours"),
        (TOP + parameter("rate", number(1), "fit") + WEARING, "its rate is in fit"),
        (gate("top", X) + parameter("rate", number(1)) + WEARING, "needs a mission time, in hours"),
        (gate("top", f"<xor>{A}{B}{C}</xor>"), "has 3 inputs and takes 2"),
        (gate("top", "<or/>"), "has 0 inputs"),
        (gate("top", f'<atleast min="3">{A}{B}</atleast>'), "must be from 1 to its 2"),
        (gate("top", A) + event("x", "0,1"), "'0,1' is not a probability"),
        (gate("top", A) + event("x", 25), "'25' is not a probability"),
        (gate("top", A) + event("a", 0.5), "defined twice"),
        (gate("top", '<gate name="x"/>'), "the gate 'x' is not defined"),
        (gate("top", '<gate name="a"/>'), "a is a basic-event, not a gate"),
        (gate("top", '<event name="x"/>'), "basic-event x: it has no <float>"),
        (gate("top", '<gate name="top"/>'), "one of its own inputs"),
        ("", "there is no gate"),
        ("<define-gate>", "not well-formed"),
    ],
    ids=itertools.count(),
)
def test_refusals_name_the_construct(write, body, cause):
    with pytest.raises(BadInput, match=cause):
        solve(write(body))


def test_entities_are_not_expanded(write):
    with pytest.raises(BadInput, match="entities are not expanded"):
        solve(write(gate("&name;", A), head='<!DOCTYPE opsa-mef [<!ENTITY name "top">]>'))
