import numpy as np
import pytest
from scipy import stats

from delphi_core.stats.effects import holm, pooled_noise, quantity_effects

FIVE_ITEMS = {f"without:{item}": (0, item) for item in range(1, 6)}


def simulated(generator, shift=0.0):
    """Three runs to an arm, with unit noise. Only removing item 3 moves the estimate."""
    values = generator.normal(size=(6, 3))
    values[3] += shift
    return quantity_effects("q", dict(enumerate(values.tolist())), FIVE_ITEMS)


def one_change(control, changed, expect=None):
    expected = {"c": expect} if expect else {}
    return quantity_effects("q", {0: control, 1: changed}, {"c": (0, 1)}, expected)[0]


def test_the_worked_numbers():
    assert holm([0.01, 0.04, 0.03]) == pytest.approx([0.03, 0.06, 0.06])
    assert pooled_noise([[1, 2, 3], [10, 12, 14]]) == (pytest.approx(1.58, abs=0.005), 4)
    effect = one_change([1, 2, 3], [10, 12, 14])
    assert (effect.baseline, effect.shift, effect.verdict) == (2, 10, "load-bearing")
    assert effect.detectable == pytest.approx(4.8, abs=0.01)


def test_two_arms_give_students_t_test():
    control, changed = [0.1, 0.2, 0.15], [0.3, 0.18]
    exact = stats.ttest_ind(control, changed).pvalue
    assert one_change(control, changed).p_value == pytest.approx(exact)


def test_the_one_real_item_of_five_is_found():
    generator = np.random.default_rng(0)
    found = np.array([[e.load_bearing for e in simulated(generator, 5)] for _ in range(300)])
    assert found[:, 2].mean() > 0.97
    assert np.delete(found, 2, axis=1).any(axis=1).mean() < 0.07


def test_pure_noise_alarms_at_the_stated_rate():
    generator = np.random.default_rng(1)
    alarms = np.mean([any(e.load_bearing for e in simulated(generator)) for _ in range(3000)])
    # A little under 5%, since the comparisons share their control.
    assert 0.03 < alarms <= 0.05


def test_the_detectable_shift_is_found_four_times_in_five():
    generator = np.random.default_rng(2)
    first = simulated(generator)[0]
    shift = first.detectable / first.noise
    power = np.mean([simulated(generator, shift)[2].load_bearing for _ in range(1000)])
    assert power == pytest.approx(0.8, abs=0.04)


def test_equal_replicates_prove_nothing():
    effect = one_change([0.3, 0.1 + 0.2, 0.3], [0.5] * 3, expect="lower")
    assert (effect.verdict, effect.noise, effect.load_bearing) == (
        "noise not measurable",
        None,
        None,
    )
    assert effect.shift == pytest.approx(0.2)
    assert effect.wrong_direction


def test_only_a_detected_shift_has_the_wrong_direction():
    assert one_change([1, 2, 3], [10, 12, 14], "lower").verdict == "wrong direction"
    assert one_change([1, 2, 3], [10, 12, 14], "higher").wrong_direction is False
    small = one_change([1, 2, 3], [1, 2, 4], "lower")
    assert (small.verdict, small.wrong_direction) == ("no detectable effect", False)


def test_a_failed_arm_has_no_shift():
    effect = one_change([1, 2, 3], [])
    assert (effect.verdict, effect.shift, effect.load_bearing) == ("no result", None, None)


def test_one_comparison_under_two_names_is_corrected_once():
    twice = quantity_effects("q", {0: [1, 2, 3], 1: [4, 5, 7]}, {"a": (0, 1), "b": (0, 1)})
    assert {effect.p_value for effect in twice} == {one_change([1, 2, 3], [4, 5, 7]).p_value}
