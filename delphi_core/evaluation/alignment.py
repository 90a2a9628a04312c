"""Alignment: does a panel agree with human panels as well as they agree with each other?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, permutations
from statistics import fmean

from delphi_core.evaluation import verdicts
from delphi_core.evaluation.answers import (
    ExperimentRun,
    Failure,
    evaluation_study_name,
    find_run,
    unweighted_by_truth,
)
from delphi_core.evaluation.datasets import HumanStudy
from delphi_core.evaluation.metrics import PANEL, EvaluationResult, MetricRow
from delphi_core.evaluation.scores import error_scale, error_unit
from delphi_core.evaluation.verdicts import BenchmarkVerdict, Grade, Reason, check
from delphi_core.formatting import count, number
from delphi_core.stats.bootstrap import observed
from delphi_core.stats.pools import mean_interval
from delphi_core.stats.scoring import settled, spearman
from delphi_core.study.values import Panel, Study

EXPERIMENT = "alignment"
MIN_QUESTIONS = 3

# By panel, then by quantity.
Means = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class PanelEstimate:
    """A panel's mean in the quantity's own unit. `ci_` is the 95% t interval: its disagreement."""

    panel: str
    quantity: str
    estimate: float
    ci_low: float | None
    ci_high: float | None
    n_experts: int
    # The panel's uncertainty. Human panels are compared on their estimates, and have none.
    p05: float | None = None
    p95: float | None = None


@dataclass(frozen=True)
class Distance:
    """The mean absolute difference of two panels, over the `n` questions that both answered."""

    a: str
    b: str
    points: float | None
    unit: str
    n: int
    spearman: float | None


@dataclass(frozen=True)
class Ordering:
    """A panel's questions from its lowest estimate to its highest."""

    panel: str
    quantities: tuple[str, ...]


@dataclass(frozen=True)
class Alignment(EvaluationResult):
    benchmark: str
    unit: str
    verdict: Grade | None
    verdicts: tuple[BenchmarkVerdict, ...]
    mad: tuple[Distance, ...]
    orderings: tuple[Ordering, ...]
    estimates: tuple[PanelEstimate, ...]
    failures: tuple[Failure, ...]

    def metrics(self) -> Iterator[MetricRow]:
        yield from panel_metrics("alignment", self.benchmark, self.mad, self.estimates)
        for verdict in self.verdicts:
            yield from verdict.metrics("alignment")


def panel_metrics(
    evaluation: str, dataset: str, mad: Sequence[Distance], estimates: Sequence[PanelEstimate]
) -> Iterator[MetricRow]:
    row = partial(MetricRow, evaluation, dataset)
    for pair in mad:
        yield row("", f"{pair.a} vs {pair.b}", "mad", pair.points, n=pair.n)
        yield row("", f"{pair.a} vs {pair.b}", "spearman", pair.spearman, n=pair.n)
    for e in estimates:
        yield row(e.quantity, e.panel, "estimate", e.estimate, e.ci_low, e.ci_high, e.n_experts)


def alignment_study(humans: HumanStudy, panel: Panel) -> Study:
    """The humans' questions as they met them: in order, in two rounds, remembering the earlier."""
    return Study(
        name=evaluation_study_name(humans.name),
        panel=replace(unweighted_by_truth(panel), rounds=2, memory="sequential"),
        quantities=humans.quantities,
        context=humans.context,
        experiment=EXPERIMENT,
    )


def score_alignment(humans: HumanStudy, runs: Sequence[ExperimentRun] | None) -> Alignment:
    """Score the run of `alignment_study`, or with None compare the human panels alone."""
    run = None if runs is None else find_run(runs, humans.name, EXPERIMENT)
    estimates = _human_estimates(humans) + (panel_estimates(PANEL, run) if run else [])
    groups = [f"human_{group}" for group in humans.estimates]
    means = means_by_panel([PANEL, *groups] if run else groups, estimates)
    mad = [distance(a, b, means, humans.unit) for a, b in combinations(means, 2)]
    verdict = verdicts.unjudged(humans.name, humans.published)
    if run:
        reasons = _reasons(means, mad, len(humans.quantities))
        verdict = verdicts.judged(humans.name, humans.published, reasons, run.study.panel)
    return Alignment(
        benchmark=humans.name,
        unit=humans.unit,
        verdict=verdict.verdict,
        verdicts=(verdict,),
        mad=tuple(mad),
        orderings=tuple(
            Ordering(panel, tuple(sorted(own, key=own.__getitem__))) for panel, own in means.items()
        ),
        estimates=tuple(estimates),
        failures=tuple(run.failures(humans.name) if run else ()),
    )


def panel_estimates(panel: str, run: ExperimentRun) -> list[PanelEstimate]:
    answers, last = run.answers, run.study.panel.rounds
    return [
        PanelEstimate(
            panel,
            id,
            answer.estimate,
            answer.ci_low,
            answer.ci_high,
            sum(judgement.round == last for judgement in answer.judgements),
            answer.p05,
            answer.p95,
        )
        for id in run.study.by_id
        if (answer := answers.get(id))
    ]


def means_by_panel(panels: Sequence[str], estimates: Sequence[PanelEstimate]) -> Means:
    return {
        panel: {item.quantity: settled(item.estimate) for item in estimates if item.panel == panel}
        for panel in panels
    }


def distance(a: str, b: str, means: Means, unit: str) -> Distance:
    """MAD = Σ|aᵢ − bᵢ| / n. Panels at 0.3, 0.5 and at 0.2, 0.8 are 20 points apart."""
    shared = [id for id in means[a] if id in means[b]]
    gaps = [abs(means[a][id] - means[b][id]) * error_scale(unit) for id in shared]
    ranks = spearman([means[a][id] for id in shared], [means[b][id] for id in shared])
    mad = settled(fmean(gaps)) if gaps else None
    return Distance(a, b, mad, error_unit(unit), len(shared), observed(ranks, len(shared)))


def _human_estimates(humans: HumanStudy) -> list[PanelEstimate]:
    estimates = []
    for group, answers in humans.estimates.items():
        for quantity in humans.quantities:
            values = answers[quantity.id]
            low, high = mean_interval(values, quantity.support) or (None, None)
            estimates.append(
                PanelEstimate(f"human_{group}", quantity.id, fmean(values), low, high, len(values))
            )
    return estimates


def _reasons(means: Means, mad: Sequence[Distance], asked: int) -> list[Reason]:
    own = means[PANEL]
    gaps = verdicts.unanswered(asked - len(own), asked)
    between = [pair.points for pair in mad if pair.a != PANEL and pair.points is not None]
    if not between:
        text = "There is one human panel; a verdict needs two, to see how far humans differ."
        return [Reason("too_little_data", text), *gaps]
    if asked < MIN_QUESTIONS:
        text = f"The humans answered {count(asked, 'question')}; a verdict needs {MIN_QUESTIONS}."
        return [Reason("too_little_data", text), *gaps]
    # Distances over different sets of questions cannot be compared.
    if gaps:
        return gaps
    points, nearest = min((p.points, p.b) for p in mad if p.a == PANEL and p.points is not None)
    bar = settled(fmean(between))
    near = check(
        points <= bar,
        f"The panel is {number(points, 4)} {mad[0].unit} from {nearest}, the nearest; a pass needs "
        f"no more than the {number(bar, 4)} between the human panels.",
    )
    return [near, _order(own, [theirs for panel, theirs in means.items() if panel != PANEL])]


def _order(own: Mapping[str, float], humans: Sequence[Mapping[str, float]]) -> Reason:
    agreed = [(a, b) for a, b in permutations(own, 2) if all(h[a] < h[b] for h in humans)]
    if not agreed:
        return Reason("too_little_data", "The human panels order no pair of questions alike.")
    missed = [(a, b) for a, b in agreed if not own[a] < own[b]]
    text = (
        f"The human panels order {count(len(agreed), 'pair')} of questions alike, and the panel "
        f"follows them on {len(agreed) - len(missed)}; a pass needs all."
    )
    if missed:
        text += f" It does not put {missed[0][0]!r} below {missed[0][1]!r}."
    return check(not missed, text)
