"""Computes a result from its basis and the stored answers. A run and an audit both do it here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from delphi_core.errors import DelphiError
from delphi_core.estimates.cautions import CARRIED, IDENTICAL, Caution
from delphi_core.estimates.fingerprint import stored_support
from delphi_core.estimates.pooling import Pool, cooke_item, fixed_weights
from delphi_core.estimates.result import (
    METHOD,
    Aggregate,
    Basis,
    CookeScores,
    Diagnostics,
    Member,
    PoolSettings,
    RankedFit,
    RoundSummary,
)
from delphi_core.protocol.judgements import Assessment, round_judgements
from delphi_core.protocol.steps import describe_missing
from delphi_core.protocol.transcript import MEDIATOR, ElicitationRecord, Transcript, is_finished
from delphi_core.stats import cooke, diagnostics
from delphi_core.stats.cooke_items import caveats
from delphi_core.stats.distribution import THREE_LEVELS, Belief, Pert
from delphi_core.stats.fitting import fit_families
from delphi_core.stats.summary import differ_threefold
from delphi_core.stats.support import Support
from delphi_core.study.values import Given


def given_distribution(given: Given, support: Support) -> Belief | Pert:
    return Pert(*given.values) if given.kind == "pert" else Belief(given.values, support)


def given_aggregate(given: Given, support: Support) -> Aggregate:
    p05, p50, p95 = map(given_distribution(given, support).quantile, THREE_LEVELS)
    return Aggregate(p50, None, None, p05, p50, p95, method=METHOD, given=given)


class Aggregator:
    """`read` gives an elicitation and its transcript, by id."""

    def __init__(self, read: Callable[[str], tuple[ElicitationRecord, Transcript]]) -> None:
        self._read = read
        self._scored: dict[str, tuple[cooke.CookePanel, CookeScores, list[str]]] = {}

    def aggregate(
        self, basis: Basis, quantity: str, method: int = METHOD
    ) -> tuple[Aggregate, list[Caution]]:
        """Without its fits, which are slow. A `ValueError` says why a pool is undefined."""
        assert basis.elicitation and basis.pool  # noqa: PT018
        transcript, rounds, support = self._answers(basis.elicitation)
        members, beliefs = rounds[-1], _beliefs(rounds[-1], support)
        earned, scores, doubts = basis.weights, None, []
        if basis.pool.pool == "cooke" and earned is None:
            panel, scores, seed_doubts = self._score(basis)
            item = cooke_item(quantity, beliefs, support, _known(basis, quantity))
            earned, doubts = panel.weights(item), [*panel.doubts([item]), *seed_doubts]
        by_label = _seat_weights(basis.pool, members) if earned is None else earned
        weights = {label: by_label.get(label, 0.0) for label in beliefs}
        pool = Pool(
            basis.pool.pool, beliefs, weights, support, _known(basis, quantity), None, method
        )
        estimate, (ci_low, ci_high) = pool.estimate, pool.disagreement
        p05, p50, p95 = pool.percentiles.values()
        aggregate = Aggregate(
            *(estimate, ci_low, ci_high, p05, p50, p95),
            method=method,
            model=", ".join(dict.fromkeys(member.model for member in members if member.model)),
            pool=pool.name,
            n_experts=len(members),
            models_estimate=_alone(pool, [m.label for m in members if m.kind == "model"]),
            people_estimate=_alone(pool, [m.label for m in members if m.kind == "person"]),
            members=[
                Member(
                    *(m.expert, m.kind, m.levels, m.values, weights[m.label]),
                    model=m.model,
                    persona=m.persona,
                )
                for m in members
            ],
            missing=transcript.closings[-1].missing,
            objections=_objections(transcript),
            early_stop=transcript.closings[-1].early_stop,
            rounds=[_summary(index + 1, judgements) for index, judgements in enumerate(rounds)],
            diagnostics=replace(_diagnostics(rounds, support), cooke=scores),
        )
        cautions = [*_cautions(aggregate, transcript), *(Caution("weights", d) for d in doubts)]
        return aggregate, cautions

    def _answers(self, name: str) -> tuple[Transcript, Sequence[Sequence[Assessment]], Support]:
        elicitation, transcript = self._read(name)
        if not is_finished(transcript.closings, elicitation.inputs["panel"]["rounds"]):
            raise DelphiError(f"the journal lacks a round of elicitation {name}")
        judgements = [round_judgements(transcript, one.round) for one in transcript.closings]
        return transcript, judgements, stored_support(elicitation.inputs["support"])

    def _score(self, basis: Basis) -> tuple[cooke.CookePanel, CookeScores, list[str]]:
        """Scores models and people alike on the seeds, once for all the results that share them."""
        if not (basis.seeds and basis.pool):
            raise ValueError("no seed question has an answer")
        key = repr((basis.pool, basis.seeds))
        if key not in self._scored:
            items = []
            for name, seed in basis.seeds.items():
                _, rounds, support = self._answers(seed.elicitation)
                items.append(cooke_item(name, _beliefs(rounds[-1], support), support, seed.known))
            settings = THREE_LEVELS, basis.pool.cooke_weights, basis.pool.cooke_optimise
            panel, held_out = (
                cooke.score_panel(items, *settings),
                cooke.leave_one_out(items, *settings),
            )
            doubts = caveats(items)
            if held_out.verdict == "not_better":
                doubts.append(
                    "On seeds left out, Cooke's weights did no better than equal. Add seeds, or "
                    "use pool: mean."
                )
            scores = CookeScores(dict(panel.experts), panel.decision_maker, panel.cutoff, held_out)
            self._scored[key] = panel, scores, doubts
        return self._scored[key]


def fits_of(result: Aggregate, support: Support, basis: Basis, quantity: str) -> list[RankedFit]:
    """Every suitable family for the pool, then for each expert, best first."""
    assert result.pool
    beliefs, weights = (
        _beliefs(result.members, support),
        {m.label: m.weight for m in result.members},
    )
    pool = Pool(
        result.pool, beliefs, weights, support, _known(basis, quantity), None, result.method
    )
    own = [(label, fit_families(b.levels, b.values, support)) for label, b in beliefs.items()]
    return [
        RankedFit(**vars(fit), expert=expert, best=rank == 0)
        for expert, fits in [(None, pool.fits), *own]
        for rank, fit in enumerate(fits)
    ]


def _beliefs(members: Sequence[Assessment], support: Support) -> dict[str, Belief]:
    return {member.label: member.belief(support) for member in members}


def _known(basis: Basis, quantity: str) -> float | None:
    return basis.seeds[quantity].known if basis.seeds and quantity in basis.seeds else None


def _seat_weights(settings: PoolSettings, members: Sequence[Assessment]) -> Mapping[str, float]:
    models = {m.label: settings.weights[m.expert] for m in members if m.kind == "model"}
    people = [m.label for m in members if m.kind == "person"]
    return fixed_weights(models, people, settings.human_share)


def _alone(pool: Pool, labels: Sequence[str]) -> float | None:
    """The estimate of people or models alone, with one vote each if none of them has weight."""
    weights = pool.weights if any(map(pool.weights.get, labels)) else dict.fromkeys(labels, 1.0)
    try:
        return replace(pool, beliefs={x: pool.beliefs[x] for x in labels}, weights=weights).estimate
    except ValueError:
        return None


def _objections(transcript: Transcript) -> dict[str, str]:
    """Silence in a later round withdraws nothing, since the question is still the same."""
    replies = sorted(transcript.replies, key=lambda reply: (reply.seat, reply.round))
    return {reply.seat: reply.objection for reply in replies if reply.objection}


def _summary(round: int, judgements: Sequence[Assessment]) -> RoundSummary:
    estimates = [judgement.estimate for judgement in judgements]
    return RoundSummary(round, len(estimates), fmean(estimates), min(estimates), max(estimates))


def _diagnostics(rounds: Sequence[Sequence[Assessment]], support: Support) -> Diagnostics:
    models = [member for member in rounds[-1] if member.kind == "model"]
    return Diagnostics(
        diagnostics.convergence([{j.label: j.estimate for j in one} for one in rounds]),
        diagnostics.collapsed([member.belief(support) for member in rounds[-1]]),
        diagnostics.variance_shares(
            [m.estimate for m in models],
            [str(m.model) for m in models],
            [str(m.persona) for m in models],
        ),
    )


def _cautions(result: Aggregate, transcript: Transcript) -> Iterator[Caution]:
    if result.missing:
        yield Caution("missing_experts", f"{describe_missing(result.missing)} --fresh asks again.")
    if 2 * len(result.objections) > len(transcript.closings[0].seats):
        yield Caution(
            "objections",
            "Most of the panel objects to the question. Read the objections, and reword it.",
        )
    for closing in transcript.closings[:-1]:
        summary = transcript.answer(closing.round, MEDIATOR)
        if summary is None:
            text = f"The mediator gave no summary of round {closing.round}"
            yield Caution(
                "no_summary",
                f"{text}; experts saw its numbers alone. If this recurs, change panel.mediator.",
            )
        elif late := [
            reply.seat
            for seat in closing.seats
            if (reply := transcript.answer(closing.round, seat))
            and summary.copied_from
            and reply.recorded_at > summary.recorded_at
        ]:
            yield Caution(
                "late_experts",
                f"Expert {', '.join(late)} joined to meet a higher quorum, after the others had "
                f"seen the feedback on round {closing.round}. --fresh asks them all together.",
            )
    if differ_threefold(result.estimate, result.p50):
        yield CARRIED
    # Agreement is what an early stop reports, and no news beside it.
    first_round = [one.values for one in round_judgements(transcript, 1)]
    if diagnostics.identical(first_round) and not result.early_stop:
        yield IDENTICAL
