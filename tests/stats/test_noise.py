"""How often chance and a doubling are flagged, and which moves cannot be judged."""

from dataclasses import replace
from statistics import fmean

import pytest

from benchmarks.noise import ENDINGS, QUANTITIES, REFINE, Simulated
from delphi_core.stats.noise import FirstAnswer, PanelDraw, beyond_noise


def draw(first, origin, final=None, scale="linear", model="m"):
    answers = [FirstAnswer((str(seat), model, None), x, origin) for seat, x in enumerate(first)]
    last = first if final is None else [final] * len(first)
    return PanelDraw(
        fmean(last), fmean(last), answers, last, scale, terms="mean", weights={"0": 1.0}
    )


@pytest.mark.parametrize("panel", ["3 experts", "5 experts", "adaptive"])
def test_chance_is_seldom_flagged_and_a_doubling_nearly_always(panel):
    for quantity, ending in zip(QUANTITIES, [*ENDINGS, "converge on the median"], strict=True):
        case = Simulated(panel, quantity, ending)
        assert case.share_flagged(1, 200) <= 0.1, case
        assert case.share_flagged(2, 100) >= 0.9, case


def test_a_first_round_of_one_round_number_does_not_hide_the_noise_of_the_last():
    case = Simulated("5 experts", "probability 0.2", REFINE, digits=1)
    assert case.share_flagged(1, 200) <= 0.1
    assert case.share_flagged(2, 100) >= 0.9


def test_the_limit_is_that_of_the_paired_t_test():
    """The changes 3, 0, 0 have a standard error of 1, and t(0.975, 2) is 4.303."""
    old = draw([7, 10, 13], "old")
    assert beyond_noise(old, draw([x + 3.29 for x in (10, 10, 13)], "new")) is False
    assert beyond_noise(old, draw([x + 3.31 for x in (10, 10, 13)], "new")) is True


def test_lasting_differences_between_experts_do_not_hide_a_doubling():
    first = [0.1, 0.1, 0.15, 0.3, 0.3]
    old = draw(first, "old", scale="logit")
    assert beyond_noise(old, draw([2 * x for x in first], "new", scale="logit")) is True
    assert beyond_noise(old, draw([1.05 * x for x in first], "new", scale="logit")) is False


def test_a_great_move_that_comes_only_in_discussion_is_flagged():
    first = [9, 10, 11, 10, 10]
    assert beyond_noise(draw(first, "old"), draw(first, "new", final=20)) is True
    assert beyond_noise(draw(first, "old"), draw(first, "new", final=11)) is False


def test_other_models_are_judged_by_the_old_panels_scatter():
    old, split = draw([9.9, 10, 10.1, 10, 10], "old"), [10, 10, 10, 30, 30]
    assert beyond_noise(old, draw(split, "new", model="other")) is True


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ([0.0, 0.0, 0.0], [0.2, 0.21, 0.19], True),
        ([0.99, 0.991, 0.989], [0.999, 0.9991, 0.9989], True),
        ([1.0, 0.9, 0.95], [0.92, 1.0, 0.97], False),
        ([0.3, 0.3, 0.3], [0.4, 0.4, 0.4], True),
        ([0.3, 0.3, 0.3], [0.3, 0.3, 0.3], False),
        ([0.3], [0.6], None),
    ],
)
def test_the_ends_of_a_scale_and_panels_without_scatter(old, new, expected):
    assert beyond_noise(draw(old, "a", scale="logit"), draw(new, "b", scale="logit")) is expected


def test_only_independent_answers_on_the_same_terms_are_judged():
    old, new = draw([1, 2, 3], "old"), draw([1, 2, 4], "new")
    assert beyond_noise(old, new) is False
    assert beyond_noise(old, draw([1, 2, 4], "old")) is None
    assert beyond_noise(old, replace(new, terms="median")) is None
    assert beyond_noise(old, replace(new, weights={"0": 2.0})) is None
