import numpy as np
import pytest
from scipy import stats

from delphi_core.stats.bootstrap import bootstrap_interval, observed
from delphi_core.stats.scoring import coverage_test, interval_score, mean_of, pearson, spearman


def test_worked_numbers():
    assert observed(mean_of([2, 4, 9]), 3) == 5
    assert observed(pearson([1, 2, 3], [1, 2, 9]), 3) == pytest.approx(0.918, abs=5e-4)
    assert observed(spearman([1, 2, 3], [1, 9, 2]), 3) == pytest.approx(0.5)
    assert interval_score(10, 30, 35) == pytest.approx(120)
    assert interval_score(10, 30, 8) == pytest.approx(60)
    assert interval_score(10, 30, 30) == 20
    assert coverage_test(11, 16) == pytest.approx((0.017, 0.413, 0.890), abs=5e-4)


@pytest.mark.parametrize(
    ("ours", "scipys"), [(pearson, stats.pearsonr), (spearman, stats.spearmanr)]
)
def test_counts_give_the_correlation_of_the_repeated_sample(ours, scipys):
    generator = np.random.default_rng(0)
    x, y = generator.integers(0, 6, (2, 15)).astype(float)
    counts = generator.integers(0, 4, (20, 15))
    expected = [scipys(x.repeat(row), y.repeat(row)).statistic for row in counts]
    assert ours(list(x), list(y))(counts.astype(float)) == pytest.approx(expected)


@pytest.mark.parametrize("correlation", [pearson, spearman])
@pytest.mark.parametrize("constant", [[0.3] * 4, [0.3, 0.1 + 0.2, 0.3, 0.3]])
def test_a_constant_has_no_correlation(correlation, constant):
    statistic = correlation(constant, [1, 2, 3, 4])
    assert observed(statistic, 4) is None
    assert bootstrap_interval(statistic, "abcd") is None


def test_a_correlation_that_rests_on_one_point_has_no_interval():
    statistic = pearson([0] * 9 + [1], list(range(10)))
    assert observed(statistic, 10) > 0
    assert bootstrap_interval(statistic, "abcdefghij") is None


def test_copies_within_a_cluster_do_not_narrow_the_interval():
    values = [1.0, 4.0, 2.0, 8.0, 5.0, 7.0, 3.0, 9.0]
    once = bootstrap_interval(mean_of(values), "abcdefgh")
    assert bootstrap_interval(mean_of(values * 5), "abcdefgh" * 5) == pytest.approx(once)


def test_the_interval_of_a_mean_of_ten_holds_about_95_percent():
    samples = np.random.default_rng(1).normal(size=(400, 10))
    intervals = [bootstrap_interval(mean_of(list(sample)), "abcdefghij") for sample in samples]
    assert 0.92 <= np.mean([low <= 0 <= high for low, high in intervals]) <= 0.98
