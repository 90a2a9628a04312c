"""The shipped risk examples, and the figures drawn from results."""

import io
import json
from dataclasses import asdict, replace
from importlib.resources import files

import pytest

from delphi_core.report.risk_figures import effects_figure, exceedance_figure, ranking_figure
from delphi_core.risk.inputs import stated_input
from delphi_core.risk.propagation import propagate
from delphi_core.risk.risk_model import load_model
from delphi_core.stats.effects import quantity_effects
from delphi_core.stress.design import plan_stress
from delphi_core.study.loader import load_study
from tests.risk.models import chance, lognormal, members, normal, run

AWKWARD = r"_cost in $\notmath{$"


def stand_in(quantity):
    if quantity.given:
        return stated_input(quantity.given, quantity.support)
    if quantity.unit == "probability":
        return members({"A": chance(0.05, 0.1, 0.3), "B": chance(0.1, 0.3, 0.5)})
    return members(lognormal(2e5 if quantity.unit == "USD" else 8, 0.5))


@pytest.mark.parametrize(("name", "options"), [("ransomware", 3), ("pump-station", 0)])
def test_an_example_runs_from_its_file_to_json(name, options):
    study = load_study(str(files("delphi_data") / "examples" / name / "study.yaml"))
    model = load_model(study.risk.model_copy(update={"draws": 2000}), study.quantities)
    assert model.quantities == tuple(study.by_id)
    result = propagate(model, {each.id: stand_in(each) for each in study.quantities})
    document = json.loads(json.dumps(asdict(result), allow_nan=False))
    assert all(0 <= each["p05"] <= each["p50"] <= each["p95"] for each in document["outputs"])
    assert len(result.decision.options if result.decision else ()) == options
    assert all("ictional" in item.text for each in study.quantities for item in each.evidence)
    changes = {comparison.change for comparison in plan_stress(study).comparisons}
    assert changes > {f"scenario:{scenario.name}" for scenario in study.scenarios}


def rendered(figure):
    figure.savefig(io.BytesIO(), format="png")
    return " ".join(text.get_text() for text in figure.findobj(lambda x: hasattr(x, "get_text")))


@pytest.mark.parametrize("formula", ["exp(3 * {0})", "{0}", "poisson(2) + 0 * {0}", "7"])
def test_output_figures_keep_names_as_text(formula):
    (output,) = run({"y": formula.format(f"`{AWKWARD}`")}, {AWKWARD: normal(0, 1)}).outputs
    output = replace(output, name=AWKWARD)
    text = rendered(exceedance_figure([output]))
    assert AWKWARD in text
    assert output.label in text
    assert AWKWARD in rendered(ranking_figure(output))


def test_the_effects_figure_shows_what_could_not_be_tested():
    arms = {"base": [1, 1], "same": [2, 2], "failed": []}
    effects = quantity_effects(AWKWARD, arms, {AWKWARD: ("base", "same"), "b": ("base", "failed")})
    text = rendered(effects_figure(effects)).replace("\n", " ")
    assert f"{AWKWARD} (noise not measurable)" in text
    assert "b (no result)" in text
