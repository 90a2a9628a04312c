import random
from dataclasses import replace
from datetime import date

import pytest

from delphi_core.errors import BadInput
from delphi_core.providers.model import Model
from delphi_core.risk.risk_model import load_model
from delphi_core.stress.arms import Question
from delphi_core.stress.design import plan_stress
from delphi_core.stress.shifts import scenario_shifts, stress_effects
from delphi_core.study.risk_section import RiskSection
from delphi_core.study.seating import persona_sets, seat_panel
from delphi_core.study.values import (
    Baseline,
    Evidence,
    Given,
    Override,
    PersonJudgement,
    Quantity,
    Scenario,
    Study,
)
from tests.risk.models import members, point

PANEL = seat_panel(persona_sets()["general"][:3], [Model("chat:stand-in")])
BASELINE = Baseline("base?", "probability", 0.2, 0.1, 0.4)


def quantity(name, items="", **more):
    return Quantity(name, f"{name}?", evidence=tuple(Evidence(i, f"on {i}") for i in items), **more)


def study(*quantities, scenarios=(), **panel):
    return Study("s", replace(PANEL, **panel), quantities, scenarios=scenarios)


def asked(plan):
    return {
        Question(arm.experiment, each.id): each
        for arm in plan.studies
        if arm.replicate == 0
        for each in arm.quantities
    }


def shown(plan, question):
    """The evidence ids of a question, then of what it follows."""
    each = asked(plan)[question]
    own = "".join(item.id for item in each.evidence)
    if each.relative_to is None:
        return own
    if each.fixed_baseline:
        return f"{own}<fixed"
    return f"{own}<{shown(plan, Question(question.experiment, each.relative_to))}"


def comparisons(plan, name):
    own = [each for each in plan.comparisons if each.quantity == name]
    return {each.change: (shown(plan, each.control), shown(plan, each.changed)) for each in own}


def test_an_arm_holds_only_what_its_change_affects():
    given = Quantity("g", "", given=Given("pert", (0, 0.5, 1)))
    plan = plan_stress(study(quantity("a", "xy"), quantity("b", "y"), quantity("c"), given))
    arms = {}
    for question in asked(plan):
        arms.setdefault(question.experiment, []).append(question.quantity)
    assert arms == {
        "stress/baseline": ["a", "b"],
        "stress/without:x": ["a"],
        "stress/without:y": ["a", "b"],
        "stress/without_evidence": ["a"],
    }
    assert [arm.replicate for arm in plan.studies] == [0, 1, 2] * 6
    assert [arm.quantities[0].id for arm in plan.studies] == ["a"] * 12 + ["b"] * 6
    assert comparisons(plan, "b") == {"without:y": ("y", ""), "without_evidence": ("y", "")}


def test_followers_are_asked_again_and_compared_like_for_like():
    plan = plan_stress(
        study(quantity("up", "f", relative_to="base"), quantity("base", "e")), {"base": BASELINE}
    )
    assert comparisons(plan, "up") == {
        "without:f": ("f<fixed", "<fixed"),
        "without:e": ("f<e", "f<"),
        "without_evidence": ("f<e", "<"),
    }
    assert sum(each.question == "base?" for each in asked(plan).values()) == 2


def test_scenarios_add_remove_replace_and_assume():
    scenarios = (
        Scenario("edit", ("a",), ("It rains.",), ("y",), (Evidence("x", "new"),), "lower"),
        Scenario("drop", ("a",), remove=("y",)),
        Scenario("idle", ("b",), remove=("y",)),
    )
    quantities = quantity("a", "xyz"), quantity("b", relative_to="a")
    plan = plan_stress(study(*quantities, scenarios=scenarios))
    by_name = {(each.quantity, each.change): each for each in plan.comparisons}
    edited = asked(plan)[by_name["a", "scenario:edit"].changed]
    assert edited.evidence == (Evidence("x", "new"), Evidence("z", "on z"))
    assert edited.assumptions == ("It rains.",)
    assert [by_name[name, "scenario:edit"].expect for name in "ab"] == ["lower", None]
    assert by_name["a", "scenario:drop"].changed == by_name["a", "without:y"].changed
    assert plan.warnings == ("scenario:idle changes no question.",)


def test_arms_have_no_people_or_overrides_and_hold_cookes_weights():
    person = PersonJudgement("a", "P1", 1, (0.5,), (0.2,))
    override = Override(0.1, 0.2, 0.3, "owner", "audit", date(2099, 1, 1))
    mixed = study(
        quantity("a", "x", people=(person,), override=override), pool="cooke", wait_for_humans=True
    )
    plan = plan_stress(mixed, weights={"a": {"A": 0.3, "B": 0.1, "P1": 0.6}})
    assert "People are left out" in plan.warnings[0]
    assert not plan.studies[0].panel.wait_for_humans
    for each in asked(plan).values():
        assert (each.people, each.override) == ((), None)
        assert each.fixed_weights == pytest.approx({"A": 0.75, "B": 0.25, "C": 0})


@pytest.mark.parametrize(
    ("refused", "cause"),
    [
        (study(quantity("a", "x"), memory="sequential"), "stress needs `independent`"),
        (study(quantity("a")), "no evidence to remove"),
        (study(quantity("a", "x"), pool="cooke"), "no weights yet"),
        (study(quantity("a"), quantity("b", "x", relative_to="a")), "follows a, which has no"),
    ],
)
def test_refusals(refused, cause):
    with pytest.raises(BadInput, match=cause):
        plan_stress(refused)


def test_a_stand_in_that_reads_one_item_of_five():
    plan, generator = plan_stress(study(quantity("a", "vwxyz"))), random.Random(0)
    estimates = {
        question: {
            n: generator.gauss(0.4 if "x" in shown(plan, question) else 0.2, 0.02) for n in range(3)
        }
        for question in asked(plan)
    }
    found = {
        each.change: each.shift for each in stress_effects(plan, estimates) if each.load_bearing
    }
    assert found == pytest.approx({"without:x": -0.2, "without_evidence": -0.2}, abs=0.05)


def test_a_scenario_is_carried_through_the_risk_model():
    stressed = study(quantity("p"), quantity("cost"), scenarios=(Scenario("safe", ("p",), ("x",)),))
    plan = plan_stress(stressed)
    model = load_model(RiskSection(draws=1000, outputs={"loss": "p * cost"}), stressed.quantities)
    (comparison,) = plan.comparisons
    results = {
        comparison.control: {n: members(point(p)) for n, p in enumerate([0.4, 0.9, 0.6])},
        comparison.changed: {0: members(point(0.1)), 2: members(point(0.3))},
    }
    own = {"p": members(point(1)), "cost": members(point(100))}
    (shift,) = scenario_shifts([comparison], model, own, results)
    assert (shift.change, shift.output, shift.replicates) == ("scenario:safe", "loss", 2)
    assert (shift.baseline, shift.shift, shift.noise) == pytest.approx((50, -30, 200**0.5))


def test_every_arm_asks_the_whole_panel():
    plan = plan_stress(study(quantity("a", "xy"), adaptive=True))
    assert {arm.panel.adaptive for arm in plan.studies} == {False}
