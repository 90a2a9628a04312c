import math
import random
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.cooke import disagreements, load_studies, score_studies
from delphi_core.stats.cooke import leave_one_out, score_panel, weighted_quantiles
from delphi_core.stats.cooke_items import Item, caveats
from delphi_core.stats.measures import Score
from tests.reference import reference

pytestmark = pytest.mark.filterwarnings("error")
quick = settings(max_examples=25, derandomize=True, database=None, deadline=None)
# These fall 1, 4, 4, 1 into the bins of the answer 0, 5, 10.
OUTCOMES = [-1, 2, 3, 4, 5, 6, 7, 8, 10, 11]


def seeds(**answers):
    return [Item(f"s{index}", answers, realization=x) for index, x in enumerate(OUTCOMES)]


def random_seeds(seed, count=8):
    rng = random.Random(seed)
    return [
        Item(
            f"s{index}",
            {expert: sorted(rng.uniform(1, 100) for _ in range(3)) for expert in "abcd"},
            log_scale=index % 2 == 0,
            realization=rng.uniform(1, 100),
        )
        for index in range(count)
    ]


def quantiles(panel, item):
    return weighted_quantiles(item, panel.weights(item), panel.levels)


def test_calibration_counts_a_realization_on_a_quantile_in_the_bin_below():
    score = score_panel(seeds(ann=(0, 5, 10))).experts["ann"]
    statistic = 20 * (0.2 * math.log(0.1 / 0.05) + 0.8 * math.log(0.4 / 0.45))
    tail = math.erfc(math.sqrt(statistic / 2))
    tail += math.sqrt(2 * statistic / math.pi) * math.exp(-statistic / 2)
    assert score.calibration == pytest.approx(tail)
    assert score.calibration == pytest.approx(0.828, abs=5e-4)


@pytest.mark.parametrize(
    "seed", [Item("s", {"a": (0, 5, 10)}, False, 4), Item("s", {"a": (1, 10, 100)}, True, 4)]
)
def test_information_is_relative_to_the_intrinsic_range(seed):
    expected = 0.1 * math.log(0.6) + 0.9 * math.log(1.08)
    assert score_panel([seed]).experts["a"].information == pytest.approx(expected)


def test_the_decision_maker_mixes_distributions_not_quantiles():
    panel = score_panel(seeds(ann=(0, 5, 10), bob=(0, 5, 10)), weighting="equal")
    # The range is −2 to 22. At 0 the CDFs are 0.05 and 0.1 / 12, rising by 0.09 and 0.05 / 12.
    low, median, _ = quantiles(panel, Item("t", {"ann": (0, 5, 10), "bob": (10, 15, 20)}))
    assert median == pytest.approx(10)
    assert low == pytest.approx((0.05 - 0.1 / 12) / (0.09 + 0.05 / 12))


def test_the_optimised_cutoff_drops_an_overconfident_expert():
    items = seeds(ann=(0, 5, 10), bob=(3.5, 4, 8.5), eve=(40, 41, 42))
    plain, optimised = score_panel(items), score_panel(items, optimise=True)
    target = Item("t", items[0].answers)
    weights = plain.weights(target)
    assert weights["ann"] / weights["bob"] == pytest.approx(
        plain.experts["ann"].combined / plain.experts["bob"].combined
    )
    assert optimised.decision_maker.combined >= plain.decision_maker.combined
    assert optimised.weights(target)["eve"] == 0
    with pytest.raises(ValueError, match="earned any weight"):
        quantiles(optimised, Item("t", {"eve": (1, 2, 3)}))


def test_item_weights_favour_the_narrower_answer_and_global_weights_do_not():
    items = seeds(ann=(0, 5, 10), bob=(0, 5, 10))
    target = Item("t", {"ann": (4, 5, 6), "bob": (0, 5, 10)})
    assert score_panel(items, weighting="global").weights(target) == {"ann": 0.5, "bob": 0.5}
    assert score_panel(items, weighting="item").weights(target)["ann"] > 0.9


def test_a_point_judgement_is_calibrated_but_earns_no_information():
    items = seeds(ann=(0, 5, 10), bob=(5, 5, 5))
    panel = score_panel(items)
    assert panel.experts["bob"].seeds_answered == 10
    assert panel.experts["bob"].information is None
    assert panel.weights(items[0]) == {"ann": 1, "bob": 0}
    assert "10 answers with tied percentiles" in caveats(items)[0]
    assert panel.doubts(items) == [
        "No weight, for want of a range on any seed: bob. Have them answer the seeds."
    ]


def test_a_point_judgement_on_a_target_is_a_step_in_the_pool():
    panel = score_panel(seeds(ann=(0, 5, 10), bob=(0, 5, 10)), weighting="item")
    assert quantiles(panel, Item("t", {"ann": (7, 7, 7), "bob": (0, 5, 10)}))[1] == 7
    assert quantiles(panel, Item("t", {"ann": (7, 7, 7), "bob": (7, 7, 7)})) == (7, 7, 7)


def test_a_partial_answer_widens_the_range_but_is_not_scored():
    alone = score_panel(seeds(ann=(0, 5, 10)))
    items = seeds(ann=(0, 5, 10), bob=(-50, math.nan, math.nan))
    panel = score_panel(items)
    assert panel.experts["bob"] == Score(None, None, 0)
    assert panel.experts["ann"].calibration == alone.experts["ann"].calibration
    assert panel.experts["ann"].information > alone.experts["ann"].information + 1
    assert "with a percentile missing" in caveats(items)[0]


def test_zero_on_a_log_scale_falls_back_to_a_linear_one_and_says_so():
    linear = Item("s", {"ann": (0, 5, 10)}, realization=4)
    logged = replace(linear, log_scale=True)
    assert score_panel([logged]) == score_panel([linear])
    assert "taken on a linear scale: s." in caveats([logged])[0]


def test_leave_one_out_scores_what_refitting_without_each_seed_predicts():
    items = random_seeds(3, count=11)
    predicted = []
    for held_out in items:
        others = score_panel([item for item in items if item is not held_out], optimise=True)
        answers = {**held_out.answers, "panel": quantiles(others, held_out)}
        predicted.append(replace(held_out, answers=answers))
    expected = score_panel(predicted).experts["panel"]
    validation = leave_one_out(items, optimise=True)
    assert validation.weighted.calibration == pytest.approx(expected.calibration)
    assert validation.weighted.information == pytest.approx(expected.information)
    assert validation.equal == score_panel(items, weighting="equal").decision_maker


def test_verdicts():
    assert leave_one_out(seeds(ann=(0, 5, 10), eve=(40, 41, 42))).verdict == "better"
    assert leave_one_out(seeds(ann=(0, 5, 10), bob=(0, 5, 10))).verdict == "not_better"
    assert leave_one_out(seeds(ann=(0, 5, 10), eve=(40, 41, 42))[:9]).verdict == "too_few_seeds"
    assert leave_one_out(seeds(ann=(0, 5, 10))[:1]).weighted == Score(None, None, 0)


@quick
@given(seed=st.integers(0, 10**6), weighting=st.sampled_from(["equal", "global", "item"]))
def test_the_pool_ignores_order_and_units(seed, weighting):
    items = random_seeds(seed)
    converted = [
        Item(
            item.name,
            {name.swapcase(): [7 * x for x in item.answers[name]] for name in "dcba"},
            item.log_scale,
            7 * item.realization,
        )
        for item in items
    ]
    panel = score_panel(items, weighting=weighting, optimise=True)
    other = score_panel(converted, weighting=weighting, optimise=True)
    for item, twin in zip(items, converted, strict=True):
        assert quantiles(other, twin) == pytest.approx([7 * x for x in quantiles(panel, item)])


def test_agreement_with_excalibur_and_anduryl():
    folder = reference("cooke")
    scores = score_studies(load_studies(folder))
    published = disagreements(scores, folder / "published_excalibur.csv", 0.01)
    assert published == [("icesheet2012", "global")]
    assert disagreements(scores, folder / "reference_experts.csv", 2e-4) == []
    assert disagreements(scores, folder / "reference_results.csv", 5e-4) == [
        (study, name) for study in ("hemophilia", "p6r") for name in ("global_opt", "item_opt")
    ]
    tied = scores["p6r", "item_opt"]
    assert (tied.calibration, tied.information) == pytest.approx((0.658729, 1.093111), abs=1e-6)
