"""Row outputs, the headline with its appetite and its rows' parts, and events drawn twice."""

import numpy as np
import pytest
from pydantic import ValidationError

from delphi_core.errors import BadInput
from delphi_core.risk import simulation
from delphi_core.study.risk_section import RiskSection
from delphi_core.study.values import Given, Quantity
from tests.risk.models import chance, draws, family, lognormal, normal, point, register, run

ROWS = register(a=(1, 10), b=(0.01, 100))
HITS = {"hit_{v}": "bernoulli(p_{v})", "loss": "sum(hit_{v} * cost_{v})"}


def parts(result):
    return {each.row: (each.mean, each.tail_mean) for each in result.contributions}


def test_totals_share_the_events_of_a_row_output():
    outputs = {
        "b_alone": "hit_b * 100",
        "half": "sum(lost_{v} / 2)",
        "lost_{v}": "hit_{v} * cost_{v}",
    }
    found = draws(outputs | HITS, *ROWS)
    assert list(found) == ["b_alone", "half", "loss"]
    assert np.array_equal(found["loss"], 2 * found["half"])
    assert np.array_equal(found["loss"], 10 + found["b_alone"])


def test_a_row_output_may_use_a_sum_or_no_family():
    outputs = {"share_{v}": "cost_{v} / sum(cost_{v})", "coin_{v}": "bernoulli(0.5)"}
    found = draws(outputs | {"b": "share_b", "heads": "sum(coin_{v})"}, *ROWS)
    assert (found["b"][0], found["heads"].var()) == pytest.approx((100 / 110, 0.5), rel=0.03)


@pytest.mark.parametrize(
    ("outputs", "settings", "cause"),
    [
        ({"hit_{v}": "bernoulli(p_{v})"}, {}, r"Add their total, as in total: sum\(hit_\{v\}\)"),
        ({"hit_{w}": "bernoulli(p_{v})"}, {}, "has no column 'w'"),
        ({"hit_{w}": "bernoulli(0.5)"}, {}, "needs a for_each quantity"),
        ({"p_{v}": "1"}, {}, "a quantity has this name too"),
        (HITS | {"hit_a": "1"}, {}, "'hit_a' is taken"),
        (HITS | {"y": "hit_{v}"}, {}, "belongs inside sum"),
        (HITS | {"hit_{v}": "p_{v} * loss"}, {}, "a cycle"),
        (HITS | {"hit_{v}": "bernoulli(p_{v} * 2)"}, {}, "risk.outputs.hit_a: .* from 0 to 1"),
        (HITS, {"headline": "los"}, "Did you mean 'loss'"),
        (HITS, {"headline": "hit_{v}"}, "Name an output that sums them"),
    ],
)
def test_refusals(outputs, settings, cause):
    with pytest.raises(BadInput, match=cause):
        run(outputs, *ROWS, **settings)


def test_each_rows_part_of_the_mean_and_of_the_tail():
    result = run(HITS, *ROWS, headline={"output": "loss", "unit": "USD"})
    assert parts(result) == {"a": (10, 10), "b": pytest.approx((1, 20), rel=0.15)}
    assert result.contributions[1].quantities == ("p_b", "cost_b")
    assert result.headline.mean == result.outputs[0].mean == 11
    worst = np.sort(draws(HITS, *ROWS)["loss"])[-2000:]
    assert result.headline.tail_mean == pytest.approx(worst.mean())


@pytest.mark.parametrize(
    ("total", "means"),
    [
        ("2 * loss / 4 + 7", {"a": 5, "b": 0.5, "(outside the rows)": 7}),
        ("loss - sum(0.1 * hit_{v} * cost_{v})", {"a": 9, "b": 0.9}),
        ("bernoulli(0.5) * loss", {"a": 5, "b": 0.5}),
        ("min(loss, 50)", {}),
        ("loss - min(loss, 50)", {}),
        ("1 / loss", {}),
        ("cost_a", {}),
    ],
)
def test_only_a_sum_over_rows_has_parts(total, means):
    result = run(HITS | {"total": total}, *ROWS, headline="total", draws=5000)
    assert {row: mean for row, (mean, _) in parts(result).items()} == pytest.approx(means)
    assert result.headline.is_sum_over_rows == bool(means)
    tail = sum(each.tail_mean for each in result.contributions)
    assert tail == pytest.approx(result.headline.tail_mean if means else 0)


def test_a_wide_model_drawn_in_blocks_gives_the_same_numbers(monkeypatch):
    rows = register(**{f"r{n}": (chance(0.1, 0.2, 0.4), lognormal(n + 1, 1)) for n in range(12)})
    whole = run(HITS, *rows, headline="loss", draws=2000)
    monkeypatch.setattr(simulation, "VALUES_AT_ONCE", 10_000)
    blocks = run(HITS, *rows, headline="loss", draws=2000)
    assert blocks.outputs == whole.outputs
    assert parts(blocks) == {row: pytest.approx(both) for row, both in parts(whole).items()}


def test_appetite_for_the_headline_and_each_option():
    options = {"accept": "loss", "cap": "min(loss, 50)"}
    appetite = {"loss": "50", "chance": "0.5%"}
    result = run(HITS, *ROWS, headline="loss", appetite=appetite, decision={"options": options})
    assert [(each.name, each.met) for each in result.appetite] == [
        ("loss", False),
        ("accept", False),
        ("cap", True),
    ]
    assert result.appetite[0].probability == pytest.approx(0.01, abs=0.002)


@pytest.mark.parametrize("event", ["bernoulli(1e-6)", "x > 4.75"])
def test_an_appetite_finer_than_the_draws_gets_no_verdict(event):
    appetite = {"loss": 0.5, "chance": 1e-7}
    result = run({"y": event}, {"x": normal(0, 1)}, headline="y", appetite=appetite)
    assert result.appetite[0].met is None
    assert "too few to tell" in result.warnings[-1]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"appetite": {"loss": 1, "chance": 0.05}}, "needs a headline"),
        ({"headline": "y", "appetite": {"loss": 1, "chance": 5}}, "such as 5% or 0.05"),
        ({"headline": "y", "appetite": {"loss": "5M", "chance": 0.05}}, "not a number"),
    ],
)
def test_a_mistyped_appetite_is_refused(keys, cause):
    with pytest.raises(ValidationError, match=cause):
        RiskSection(outputs={"y": "1"}, **keys)


@pytest.mark.parametrize(("spread", "variance"), [(0, 20), (1, 400)])
def test_only_an_uncertain_baseline_ties_its_followers_together(spread, variance):
    baseline = Quantity("base", "", given=Given("percentiles", (5 - spread, 5, 5 + spread)))
    costs = [Quantity(f"c{n}", "", relative_to="base") for n in range(20)]
    inputs = {cost.id: normal(0, 1) for cost in costs}
    total = draws({"y": " + ".join(inputs)}, inputs, [baseline, *costs], draws=5000)["y"]
    assert total.var() == pytest.approx(variance, rel=0.1)


@pytest.mark.parametrize(
    ("outputs", "is_warned"),
    [
        ({"y": "sum(bernoulli(cloud) * cost_{v})"}, True),
        ({"y": "sum(max(bernoulli(cloud), hit_{v}) * cost_{v})"}, True),
        ({"x_{v}": "bernoulli(cloud) * cost_{v}", "y": "sum(x_{v})"}, True),
        ({"down": "bernoulli(cloud)", "y": "sum(down * cost_{v})"}, False),
        ({"down_{v}": "bernoulli(cloud)", "y": "sum(down_{v} * cost_{v})"}, False),
        ({"y": "sum(hit_{v} * bernoulli(cloud) * cost_{v})"}, False),
        ({"y": "sum(bernoulli(cloud * p_{v}) * cost_{v})"}, False),
    ],
)
def test_a_common_cause_drawn_for_each_row(outputs, is_warned):
    inputs, quantities = ROWS
    result = run(HITS | outputs, inputs | {"cloud": point(0.3)}, quantities, draws=1000)
    assert ["`strikes: bernoulli(cloud)`" in each for each in result.warnings] == [True] * is_warned


def test_a_control_on_shared_events_never_costs_more():
    rows = register(a=(0.3, lognormal(10, 1)), b=(0.2, lognormal(20, 1)))
    decision = {"options": {"keep": "loss", "buy": "controlled"}}
    apart = HITS | {"controlled": "sum(bernoulli(0.6 * p_{v}) * cost_{v})"}
    (warning,) = run(apart, *rows, decision=decision).warnings
    assert "keep and buy each draw their own bernoulli(p_a), bernoulli(p_b)" in warning

    shared = HITS | {"controlled": "sum(hit_{v} * bernoulli(0.6) * cost_{v})"}
    assert run(shared, *rows, decision=decision).warnings == ()
    saving = draws(shared | {"saving": "loss - controlled"}, *rows)["saving"]
    assert saving.min() == 0
    assert saving.mean() == pytest.approx(0.4 * 7 * np.exp(0.5), rel=0.06)


def test_a_rows_label_is_its_part_of_the_id():
    quantities = family("loss_{site}_{year}_usd", [{"site": "a b", "year": "2027"}])
    inputs = {quantities[0].id: point(3)}
    result = run({"y": "sum(loss_{site}_{year}_usd)"}, inputs, quantities, headline="y")
    assert parts(result) == {"a b_2027": (3, 3)}
