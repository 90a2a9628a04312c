"""Skipping the certain steps of a bisection changes no bit of its answer."""

import random

from delphi_core.stats import distribution
from delphi_core.stats.distribution import Belief, mixture_quantile
from delphi_core.stats.support import Support

SCALES = [
    (Support(0, 1, "logit"), lambda u: u),
    (Support(0, scale="log"), lambda u: 10 ** (9 * u)),
    (Support(scale="linear"), lambda u: 100 * u - 50),
]


def mixtures(count):
    dice = random.Random(0)
    for _ in range(count):
        (support, spread), digits = dice.choice(SCALES), dice.choice([1, 2, 15])
        beliefs = [
            Belief(tuple(sorted(spread(round(dice.random(), digits)) for _ in range(3))), support)
            for _ in range(dice.randint(1, 6))
        ]
        yield beliefs, [dice.randint(1, 3) for _ in beliefs], dice.choice([0.05, 0.25, 0.5, 0.95])


def test_percentiles_are_those_of_a_plain_bisection(monkeypatch):
    found = [mixture_quantile(*mixture) for mixture in mixtures(1000)]
    monkeypatch.setattr(distribution, "_bracket", lambda _, __, low, ___, high: (low, high))
    assert found == [mixture_quantile(*mixture) for mixture in mixtures(1000)]
