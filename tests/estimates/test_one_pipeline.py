"""The same judgements give the same numbers in a study and in `delphi pool`."""

import random

import pytest

import scalable_delphi as delphi
from tests.loopback import answer
from tests.project import ROLES

NUMBERS = ("estimate", "ci_low", "ci_high", "p05", "p50", "p95", "n_experts")
SEEDS = {f"seed{number}": 30 + 8 * number for number in range(3)}
WITH_LOG_ODDS = {
    **{seed: {"unit": "days", "scale": "log"} for seed in SEEDS},
    "chance": {},
    "cost": {"unit": "USD", "scale": "log"},
}
SUPPORTS = WITH_LOG_ODDS | {
    "delay": {"unit": "days", "min": 0},
    "share": {"unit": "points", "min": 0, "max": 200},
    "change": {"unit": "USD"},
}
PERSON = "analyst-1"
EXPERTS = [*ROLES[:3], PERSON]
POOLS = {
    "mean": ({}, {}),
    "weighted mean": ({"weights": [3, 1, 2]}, {"expert_weights": "weights.csv"}),
    "median": ({"pool": "median"}, {"method": "median"}),
    "logodds": ({"pool": "logodds"}, {"method": "logodds"}),
    "cooke": ({"pool": "cooke"}, {"method": "cooke", "realizations": "known.csv"}),
    "cooke by item, optimised": (
        {"pool": "cooke", "cooke": {"weights": "item", "optimise": True}},
        {"method": "cooke", "realizations": "known.csv", "weights": "item", "optimise": True},
    ),
}


def judgement(quantity, expert):
    rng = random.Random(f"{quantity} {expert}")
    middle = rng.uniform(25, 60)
    values = middle * rng.uniform(0.3, 0.8), middle, middle * rng.uniform(1.2, 2.5)
    return [round(x / 200 if quantity == "chance" else x, 4) for x in values]


def respond(call):
    low, estimate, high = judgement(call.question.removesuffix("?"), call.role)
    return answer(estimate, low, high)


def table(supports, experts):
    columns = ("unit", "scale", "min", "max")
    rows = [("quantity", "expert", *columns, "low", "estimate", "high")]
    for name, support in supports.items():
        cells = [support.get(column, "") for column in columns]
        rows += [(name, expert, *cells, *judgement(name, expert)) for expert in experts]
    return "\n".join(",".join(map(str, row)) for row in rows)


@pytest.mark.parametrize(("panel", "options"), POOLS.values(), ids=POOLS)
def test_a_study_and_a_table_agree(project, server, panel, options):
    server.respond = respond
    supports = WITH_LOG_ODDS if panel.get("pool") == "logodds" else SUPPORTS
    project.write("everyone.csv", table(supports, EXPERTS))
    project.write("people.csv", table(supports, [PERSON]))
    project.write("known.csv", "quantity,value\n" + "".join(f"{q},{x}\n" for q, x in SEEDS.items()))
    weights = zip(EXPERTS, (3, 1, 2, 1), strict=True)
    project.write("weights.csv", "expert,weight\n" + "".join(f"{e},{w}\n" for e, w in weights))
    quantities = [{"id": name, "question": f"{name}?", **keys} for name, keys in supports.items()]
    for quantity in quantities[: len(SEEDS)]:
        quantity["known"] = SEEDS[quantity["id"]]
    project.study(quantities, {"size": 3, "rounds": 1, "humans": "people.csv", **panel})

    in_study, in_table = project.run(), delphi.pool("everyone.csv", **options)

    assert project.result.ok
    query = f"SELECT quantity, {', '.join(NUMBERS)} FROM latest_estimates"
    stored = {name: row for name, *row in project.rows(query)}
    for name in supports:
        elicited, pooled = in_study[name], in_table[name]
        numbers = pytest.approx([getattr(pooled, number) for number in NUMBERS])
        assert [getattr(elicited, number) for number in NUMBERS] == numbers, name
        assert stored[name] == numbers, name
        assert elicited.fit["family"] == pooled.fits[0].family, name
        levels = [0.01, 0.25, 0.5, 0.75, 0.99]
        fitted = pytest.approx(pooled.distribution().ppf(levels), rel=1e-5)
        assert elicited.distribution().ppf(levels) == fitted, name
