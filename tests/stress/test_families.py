"""Scenarios on a whole family, and their effect on the headline."""

import pytest

import scalable_delphi as delphi
from delphi_core.hashing import digest
from delphi_core.stress.stress_case import scenarios_fingerprint
from delphi_core.study.loader import load_study
from tests.project import question
from tests.stress.test_command import ALONE, noisy

FAMILY = "breach_{Vendor ID}"
BREACH = {"id": FAMILY, "for_each": "register.csv", "question": "Is {Name} breached?"}
RISK = {
    "draws": 4000,
    "outputs": {"loss": "sum(bernoulli(breach_{Vendor ID}) * {Spend})"},
    "headline": {"output": "loss", "unit": "EUR"},
    "appetite": {"loss": 3500, "chance": 0.1},
}


def write(project, quantity=BREACH, risk=None, **scenario):
    project.write("register.csv", "Vendor ID,Name,Spend\nV1,Acme,1000\nV2,Globex,3000\n")
    scenarios = [{"name": "mfa", "quantities": [FAMILY], **scenario}]
    return project.study([quantity, question("other")], ALONE, scenarios=scenarios, risk=risk)


def test_a_scenario_moves_each_row_and_the_headline(project, server):
    server.respond = noisy(lambda call: 0.1 if "uses MFA" in call.user else 0.5)
    write(project, risk=RISK, assume="{Name} uses MFA.", expect="lower")
    result = delphi.stress("study.yaml", quantities=FAMILY, concurrency=1)
    assert [(e.quantity, e.verdict) for e in result.effects] == [
        ("breach_V1", "load-bearing"),
        ("breach_V2", "load-bearing"),
    ]
    for name in ("Acme", "Globex"):
        told = {call.question for call in server.calls if f">{name} uses MFA.<" in call.user}
        assert told == {f"Is {name} breached?"}
    (shift,) = result.headline_shifts
    assert (shift.baseline, shift.shift) == pytest.approx((2000, -1600), rel=0.06)
    assert (shift.baseline_over_appetite, shift.over_appetite) == pytest.approx(
        (0.25, 0.01), abs=0.02
    )
    assert shift.p_value < 0.001
    printed = project.invoke("stress", "study.yaml", "--scenario", "mfa").stdout
    assert printed.startswith("The scenarios' effects on loss, in EUR")
    assert len(server.calls) == 12


def test_each_row_loses_and_gains_its_own_evidence(folder):
    folder.write("audits/V1/soc.md", "Clean.")
    folder.write("audits/V2/other.md", "Late.")
    audited = BREACH | {"evidence": ["audits/{Vendor ID}"]}
    added = [{"id": "news", "text": "{Name} was sold."}]
    (scenario,) = load_study(write(folder, audited, remove="soc", add=added)).scenarios
    assert {id: (own.remove, own.add[0].text) for id, own in scenario.by_row.items()} == {
        "breach_V1": (("soc",), "Acme was sold."),
        "breach_V2": (("soc",), "Globex was sold."),
    }


@pytest.mark.parametrize(
    ("scenario", "cause"),
    [
        (
            {"quantities": ["breach_{Vendor}"], "assume": "Yes."},
            r"Did you mean 'breach_\{Vendor ID",
        ),
        ({"assume": "{Owner} left."}, r"uses \{owner\}, but breach_V1 has no such column"),
        ({"quantities": [FAMILY, "other"], "assume": "{Name} left."}, "other has no such column"),
        ({"remove": "{Name}-audit"}, "use no evidence 'Acme-audit'"),
    ],
)
def test_a_faulty_scenario_is_refused(folder, scenario, cause):
    with pytest.raises(delphi.BadInput, match=cause):
        load_study(write(folder, **scenario))


def test_a_scenario_without_a_family_keeps_its_braces_and_its_fingerprint(folder):
    study = load_study(write(folder, quantities=["breach_V1"], assume="{Name} left."))
    released = {"name": "mfa", "quantities": ["breach_V1"], "assume": ["{Name} left."]}
    released |= {"remove": [], "add": [], "expect": None}
    assert scenarios_fingerprint(study, ()) == digest([[released], None])
