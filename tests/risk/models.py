"""Short ways to state inputs and run a model."""

import math
from statistics import NormalDist

from delphi_core.risk.inputs import WeightedDistribution
from delphi_core.risk.propagation import propagate, simulate
from delphi_core.risk.risk_model import load_model
from delphi_core.stats.distribution import Belief, Pert
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support
from delphi_core.study.risk_section import RiskSection
from delphi_core.study.values import Quantity

Z95 = NormalDist().inv_cdf(0.95)


def normal(mean, sd):
    return Belief((mean - Z95 * sd, mean, mean + Z95 * sd), Support())


def lognormal(median, sigma):
    factor = math.exp(Z95 * sigma)
    return Belief((median / factor, median, median * factor), Support(lower=0, scale="log"))


def chance(low, middle, high):
    return Belief((low, middle, high), PROBABILITY_SUPPORT)


def point(value):
    return Belief((value, value, value), Support())


def family(pattern, rows):
    return [Quantity(pattern.format(**row), "", family=pattern, attributes=row) for row in rows]


def register(**rows):
    """The inputs and quantities `p_{v}` and `cost_{v}`, from each row's probability and cost."""
    cells = [{"v": name} for name in rows]
    inputs = {
        f"{column}_{name}": point(value) if isinstance(value, int | float) else value
        for name, row in rows.items()
        for column, value in zip(("p", "cost"), row, strict=True)
    }
    return inputs, family("p_{v}", cells) + family("cost_{v}", cells)


def members(stated):
    """One distribution, or a dict of experts' distributions or members."""
    if isinstance(stated, Belief | Pert):
        stated = {"A": stated}
    return {
        k: v if isinstance(v, WeightedDistribution) else WeightedDistribution(v)
        for k, v in stated.items()
    }


def prepare(outputs, inputs, quantities, settings):
    described = {quantity.id for quantity in quantities}
    plain = [Quantity(name, "") for name in inputs if name not in described]
    section = RiskSection(**{"draws": 40_000, "outputs": outputs, **settings})
    model = load_model(section, [*quantities, *plain])
    return model, {name: members(stated) for name, stated in inputs.items()}


def run(outputs, inputs=None, quantities=(), **settings):
    return propagate(*prepare(outputs, inputs or {}, quantities, settings))


def draws(outputs, inputs=None, quantities=(), **settings):
    return simulate(*prepare(outputs, inputs or {}, quantities, settings))
