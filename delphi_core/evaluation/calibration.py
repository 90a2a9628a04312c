"""Calibration: do a panel's estimates and intervals agree with known values?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from statistics import fmean

from delphi_core.evaluation import verdicts
from delphi_core.evaluation.answers import ExperimentRun, Failure, PanelAnswer, find_run
from delphi_core.evaluation.baselines import baselines, task_mean
from delphi_core.evaluation.datasets import Benchmark, KnownCell
from delphi_core.evaluation.leave_one_out import experiment_name
from delphi_core.evaluation.metrics import PANEL, MetricRow
from delphi_core.evaluation.savings import Saving, savings
from delphi_core.evaluation.scores import ErrorFall, MethodScore, Scorer, estimates_of
from delphi_core.evaluation.verdicts import SIGNIFICANCE, ByBenchmark, Reason, check
from delphi_core.evaluation.worth import PanelWorth, panel_worth
from delphi_core.formatting import correlation, count, interval, number, percent
from delphi_core.stats.distribution import Belief, mixture_quantile
from delphi_core.stats.scoring import settled


@dataclass(frozen=True)
class Prediction:
    """The panel's answer beside the known value, in the quantity's own unit."""

    benchmark: str
    quantity: str
    task: str
    unit: str
    actual: float
    estimate: float
    p05: float
    p95: float


@dataclass(frozen=True)
class Calibration(ByBenchmark):
    results: tuple[MethodScore, ...]
    # Methods `round_1`, … and `expert_A`, …; experts are scored on the last round.
    rounds: tuple[MethodScore, ...] = ()
    experts: tuple[MethodScore, ...] = ()
    deliberation: tuple[ErrorFall, ...] = ()
    predictions: tuple[Prediction, ...] = ()
    failures: tuple[Failure, ...] = ()
    # What `adaptive` would have done, for each data set that a full panel answered.
    adaptive: tuple[Saving, ...] = ()
    worth: tuple[PanelWorth, ...] = ()
    # The least over the data sets, as the verdict is the worst.
    effective_experts: float | None = field(init=False)

    def __post_init__(self) -> None:
        found = filter(None, (one.effective_experts for one in self.worth))
        object.__setattr__(self, "effective_experts", min(found, default=None))

    def metrics(self) -> Iterator[MetricRow]:
        scores = self.results + self.rounds + self.experts
        for part in scores + self.deliberation + self.adaptive + self.worth + self.verdicts:
            yield from part.metrics("calibration")


def score_calibration(
    benchmarks: Sequence[Benchmark], runs: Sequence[ExperimentRun] | None
) -> Calibration:
    """Score the runs of `calibration_studies`, or with None the baselines alone."""
    parts = []
    for benchmark in benchmarks:
        scorer = Scorer(benchmark.name, benchmark.cells, benchmark.unit)
        scores = baseline_scores(benchmark)
        if runs is None:
            verdict = verdicts.unjudged(benchmark.name, benchmark.published)
            parts.append(Calibration(None, (verdict,), scores))
        else:
            run = find_run(runs, benchmark.name, experiment_name("full"))
            parts.append(calibrate(scorer, run, scores, benchmark.published, "full"))
    return Calibration.joined(parts)


def baseline_scores(benchmark: Benchmark) -> tuple[MethodScore, ...]:
    scorer = Scorer(benchmark.name, benchmark.cells, benchmark.unit)
    return tuple(scorer.points(*baseline) for baseline in baselines(benchmark).items())


def calibrate(
    scorer: Scorer,
    run: ExperimentRun,
    beside: Sequence[MethodScore],
    published: date | None,
    condition: str = "",
) -> Calibration:
    """Score one run, and report the baselines' scores `beside` it."""
    name, answered = scorer.benchmark, run.answers
    answers = {cell.id: answered[cell.id] for cell in scorer.cells if cell.id in answered}
    score = scorer.answers(PANEL, answers, condition)
    reasons = _reasons(scorer, answers, score)
    verdict = verdicts.judged(name, published, reasons, run.study.panel)
    rounds = _by_round(run, answers)
    round_estimates = {method: estimates_of(pooled) for method, pooled in rounds.items()}
    return Calibration(
        verdict=verdict.verdict,
        verdicts=(verdict,),
        results=(score, *beside),
        rounds=tuple(scorer.answers(*pooled, condition) for pooled in rounds.items()),
        experts=tuple(_expert_scores(scorer, answers, condition)),
        deliberation=tuple(scorer.error_falls(round_estimates, "round_1")),
        predictions=tuple(predictions(name, scorer.cells, run)),
        failures=tuple(run.failures(name)),
        adaptive=tuple(savings(scorer, run.replays, run.study.by_id, condition)),
        worth=(panel_worth(scorer, run.study, answers, condition),),
    )


def predictions(name: str, cells: Sequence[KnownCell], run: ExperimentRun) -> Iterator[Prediction]:
    answers = run.answers
    for cell in cells:
        if one := answers.get(cell.id):
            unit = run.study.by_id[cell.id].unit
            yield Prediction(
                name, cell.id, cell.task, unit, cell.value, one.estimate, one.p05, one.p95
            )


def _by_round(
    run: ExperimentRun, answers: Mapping[str, PanelAnswer]
) -> dict[str, dict[str, PanelAnswer]]:
    """Pool each round with equal weights, so that rounds differ in nothing but the judgements."""
    rounds: dict[str, dict[str, PanelAnswer]] = {}
    for round in range(1, run.study.panel.rounds + 1):
        pooled = rounds[f"round_{round}"] = {}
        for id, answer in answers.items():
            # The answers of a panel that stopped early stand in the later rounds.
            held = min(round, answer.stopped_in or round)
            stated = [(j.low, j.estimate, j.high) for j in answer.judgements if j.round == held]
            if stated:
                beliefs = [Belief(values, run.study.by_id[id].support) for values in stated]
                ends = (mixture_quantile(beliefs, [1.0] * len(beliefs), p) for p in (0.05, 0.95))
                pooled[id] = PanelAnswer(
                    fmean(values[1] for values in stated), next(ends), next(ends)
                )
    return rounds


def _expert_scores(
    scorer: Scorer, answers: Mapping[str, PanelAnswer], condition: str
) -> Iterator[MethodScore]:
    """An expert has not failed a question for which it was not needed."""
    for expert, own in _by_expert(answers).items():
        score = scorer.answers(f"expert_{expert}", own, condition)
        spared = sum(expert in answer.not_needed for answer in answers.values())
        yield replace(score, failed=score.failed - spared)


def _by_expert(answers: Mapping[str, PanelAnswer]) -> dict[str, dict[str, PanelAnswer]]:
    experts: dict[str, dict[str, PanelAnswer]] = {}
    for id, answer in answers.items():
        last = max((judgement.round for judgement in answer.judgements), default=0)
        for judgement in answer.judgements:
            own = experts.setdefault(judgement.expert, {})
            if judgement.round == last:
                own[id] = PanelAnswer(judgement.estimate, judgement.low, judgement.high)
    return dict(sorted(experts.items()))


def _reasons(
    scorer: Scorer, answers: Mapping[str, PanelAnswer], score: MethodScore
) -> list[Reason]:
    gaps = verdicts.unanswered(score.failed, len(scorer.cells))
    answered = [cell for cell in scorer.cells if cell.id in answers]
    if not verdicts.too_few_subjects(cell for cell in answered if cell.id in scorer.events):
        amounts = [] if score.coverage is None else [_coverage(score)]
        return [_skill(scorer, answers, score), *amounts, *gaps]
    if too_few := verdicts.too_few_subjects(c for c in answered if c.id not in scorer.events):
        text = (
            f"There are answers for {count(score.events, 'event')} and "
            f"{count(score.n - score.events, 'amount')}; a verdict needs "
            f"{verdicts.MIN_SUBJECTS} subjects of either kind."
        )
        return ([Reason("too_little_data", text)] if score.events else too_few) + gaps
    coverage = _coverage(score)
    if scorer.unit is None:
        return [coverage, *gaps]
    if len({cell.value for cell in scorer.cells}) == 1:
        return [Reason("too_little_data", "The known values are all the same."), coverage, *gaps]
    means = {id: mean for id, mean in task_mean(scorer.cells).items() if id in answers}
    bar = scorer.points("task_mean", means).mae
    error = check(
        score.mae is not None and bar is not None and settled(score.mae) < settled(bar),
        f"The MAE is {number(score.mae, 4)} {score.unit}; a pass needs less than the task mean's "
        f"{number(bar, 4)}.",
    )
    return [_correlation(score), error, coverage, *gaps]


def _coverage(score: MethodScore) -> Reason:
    return check(
        score.coverage_p is not None and score.coverage_p >= SIGNIFICANCE,
        f"The 90% intervals cover {percent(score.coverage)} of the values; the exact binomial test "
        f"has p = {number(score.coverage_p, 4)}, and a pass needs {SIGNIFICANCE} or more.",
    )


def _skill(scorer: Scorer, answers: Mapping[str, PanelAnswer], score: MethodScore) -> Reason:
    """One outcome says little of a probability, so a gain that may be luck is no fail."""
    text = f"The Brier score of {count(score.events, 'event')} is {number(score.brier)}"
    if score.brier_skill is None:
        return Reason("too_little_data", f"{text}, but they all turned out the same way.")
    gain, low, high = scorer.brier_gain(estimates_of(answers))
    text += (
        f", and its gain over the base rate's is {number(gain)} (95% interval "
        f"{interval(low, high)}); a pass needs the interval above 0."
    )
    if round(score.brier_skill, 12) <= 0:
        return Reason("fail", text)
    return Reason("pass" if low is not None and low > 0 else "too_little_data", text)


def _correlation(score: MethodScore) -> Reason:
    if score.pearson_low is None:
        return check(False, "The estimates or the values vary too little to show a correlation.")
    return check(
        score.pearson_low > 0,
        f"Pearson's r is {correlation(score.pearson)} (95% interval "
        f"{interval(score.pearson_low, score.pearson_high)}); a pass needs the interval above 0.",
    )
