import math

import pytest

from delphi_core.errors import BadInput
from delphi_core.risk.propagation import propagate
from delphi_core.risk.risk_model import load_model
from delphi_core.study.risk_section import RiskSection
from delphi_core.study.values import Quantity
from tests.risk.models import draws, family, normal, point, run


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("2 + 3 * x ** 2 - 8 / x / 2", 49),
        ("-x ** 2", -16),
        ("min(x, 3, 5) + max(x, 1_000)", 1003),
        ("sqrt(x) + abs(1 - x) + log(exp(x))", 9),
        ("(x > 3) + (x >= 4) + (x < 4) + (x <= 3) + (x == 4)", 3),
        ("-(x > 3)", -1),
        ("1e-3 *\n x + .5", 0.504),
    ],
)
def test_arithmetic(formula, expected):
    assert run({"y": formula}, {"x": point(4)}).outputs[0].mean == pytest.approx(expected)


def test_any_id_can_be_named():
    inputs = {name: point(2) for name in ("a-b", "v1.2", "two words", "2026", "lambda", "größe")}
    formula = "`a-b` * `v1.2` * `two words` * `2026` * lambda * größe"
    assert run({"y": formula}, inputs).outputs[0].mean == 64


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("a-b", "is an id, but reads as arithmetic"),
        ("2026 * a", "is an id, but reads as arithmetic"),
        ("max(a, 1,000)", "1,000 is ambiguous"),
        ("a ^ 2", r"Write a power as \*\*"),
        ("a # b", "'#' is not allowed"),
        ("a.real", "'.' is not allowed"),
        ("a[0]", "is not allowed"),
        ("open(a)", "no function 'open'"),
        ("a if b else a", "not a formula"),
        ("a // b", "may use only"),
        ("0 < a < 1", "may use only"),
        ("max(*a, b)", "may use only"),
        ("log(a, 2)", "log takes 1, not 2"),
        ("(a + b", "not a formula"),
        ("-" * 9000 + "a", "not a formula"),
        ("+".join("a" * 1001), "limit of 1,000"),
        ("damages", "named 'damages'. Did you mean 'damage'"),
        ("y + 1", "a cycle, y uses y"),
        ("min(a / (a - a), 1)", "'/' must give a finite number"),
        ("log(damage)", "'log' must give a finite number"),
        ("bernoulli(a)", "must lie from 0 to 1"),
        ("poisson(damage)", "poisson needs a rate"),
        ("sum_over(a / 4, b)", "needs a whole count"),
        ("sum_over(1e6, b)", "limit of 100,000,000 events"),
        ("sum_over(1, " * 4 + "a" + ")" * 4, "nested more than 3"),
    ],
    ids=lambda value: value[:20],
)
def test_errors_name_the_formula(formula, cause):
    inputs = dict.fromkeys(("a", "b", "a-b", "2026"), point(2)) | {"damage": normal(0, 1)}
    with pytest.raises(BadInput, match=f"^risk.outputs.y: .*{cause}"):
        run({"y": formula}, inputs)


def test_a_cycle_lists_its_outputs_in_order():
    with pytest.raises(BadInput, match="b uses c"):
        run({"a": "b", "b": "c", "c": "a"})


def test_an_output_cannot_hide_a_quantity():
    with pytest.raises(BadInput, match="a quantity has this name"):
        run({"x": "2 * x"}, {"x": point(1)})


def test_long_formulas_and_chains_do_not_overflow_the_stack():
    chain = {f"y{n}": f"y{n + 1} + 1" for n in range(999)} | {"y999": "+".join("x" * 1000)}
    assert draws(chain, {"x": point(1)}, draws=1000)["y0"][0] == 1999


def test_a_model_says_what_it_needs_and_refuses_what_is_missing():
    section = RiskSection(outputs={"y": "sum_over(poisson(c), a)"})
    model = load_model(section, [Quantity(name, "") for name in "abc"])
    assert model.quantities == ("a", "c")
    with pytest.raises(BadInput, match="no estimate for a, c"):
        propagate(model, {})


SUPPLIERS = [{"supplier": "acme ltd", "seats": "10"}, {"supplier": "b-2", "seats": "2,5"}]


def test_a_sum_pairs_families_by_row_and_gives_each_row_its_own_event():
    quantities = family("p_{supplier}", SUPPLIERS) + family("c_{supplier}", SUPPLIERS[::-1])
    stated = {"p_acme ltd": 0.1, "p_b-2": 0.5, "c_acme ltd": 100, "c_b-2": 8}
    outputs = {
        "expected": "sum(p_{supplier} * c_{supplier} * {seats})",
        "any": "sum(bernoulli(p_{supplier})) > 0",
    }
    expected, any_breach = run(
        outputs, {k: point(v) for k, v in stated.items()}, quantities
    ).outputs
    assert expected.mean == pytest.approx(110)
    assert any_breach.mean == pytest.approx(1 - 0.9 * 0.5, abs=4 * math.sqrt(0.25 / 40_000))


@pytest.mark.parametrize(
    ("formula", "cause"),
    [
        ("sum(p_{supplier} * c_{supplier})", "only one of them has 'b-2'"),
        ("p_{supplier}", "belongs inside sum"),
        ("sum(q_{supplier})", "no for_each quantity"),
        ("sum(2)", "needs the id of a for_each"),
        ("sum(p_{supplier} * {supplier})", "is not a number"),
        ("sum(p_{supplier} * {seat})", "no column 'seat'"),
    ],
)
def test_family_errors(formula, cause):
    quantities = family("p_{supplier}", SUPPLIERS) + family("c_{supplier}", SUPPLIERS[:1])
    with pytest.raises(BadInput, match=cause):
        run({"y": formula}, {}, quantities)


def test_too_many_values_are_refused_with_the_draws_that_would_fit():
    quantities = family("p_{n}", [{"n": str(n)} for n in range(2000)])
    with pytest.raises(BadInput, match="at most 500,000 draws"):
        run({"y": "sum(p_{n})"}, {}, quantities, draws=1_000_000)
