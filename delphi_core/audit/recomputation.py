"""Computes a stored result again, by its own method, for `verify` and `check` alike."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, replace
from datetime import timedelta
from functools import cached_property
from itertools import pairwise
from typing import Any

from delphi_core.audit.archive import StudyArchive
from delphi_core.audit.differences import mismatches
from delphi_core.estimates.aggregation import Aggregator, fits_of, given_aggregate
from delphi_core.estimates.fingerprint import stored_support
from delphi_core.estimates.moves import judge_move
from delphi_core.estimates.result import RankedFit, ResultRecord, SignedOverride
from delphi_core.estimates.sightings import SightingRecord, override_status, signature
from delphi_core.grouping import grouped
from delphi_core.hashing import digest
from delphi_core.protocol.adaptive import relative_spread
from delphi_core.protocol.transcript import Transcript
from delphi_core.stats.summary import NUMBERS

# Percentiles and fits are found by iteration, whose last digits may differ between machines.
TOLERANCE = 1e-9
_FIT_TOLERANCE = 1e-5
_SHARED = ("study", "quantity", "fingerprint", "elicitation_id")
_FROM_INPUTS = ("question", "unit", "support", "evidence")


class Recomputation:
    """`transcripts` hold the answers, as stored or as read again from the raw replies."""

    def __init__(self, record: StudyArchive, transcripts: Mapping[str, Transcript]) -> None:
        self._record, self._transcripts = record, transcripts
        self._aggregator = Aggregator(lambda name: (record.elicitations[name], transcripts[name]))

    def problems(self, result: ResultRecord) -> Iterator[str]:
        expected = self.expected(result)
        fits = expected.pop("fits")
        yield from mismatches("", {n: getattr(result, n) for n in expected}, expected, TOLERANCE)
        if result.fits != fits:
            fits = [*map(_with_near_misfit, fits, result.fits), *fits[len(result.fits) :]]
            yield from mismatches("fits", result.fits, fits, _FIT_TOLERANCE)
        if result.override:
            yield from self._override_problems(result, result.override)
        yield from self._move_problems(result)

    def numbers(self, result: ResultRecord) -> dict[str, tuple[float | None, float | None]]:
        """The numbers that people quote, as stored and as recomputed."""
        expected = self.expected(result, with_fits=False)
        pairs = {name: (getattr(result, name), expected[name]) for name in (*NUMBERS, "n_experts")}
        for stored, again in zip(result.rounds, expected["rounds"], strict=True):
            pairs[f"mean of round {again.round}"] = (stored.mean, again.mean)
        if result.early_stop:
            spread = relative_spread(expected["members"], stored_support(expected["support"]))
            pairs["spread at the early stop"] = (result.early_stop.spread, spread)
        return pairs

    def expected(self, result: ResultRecord, *, with_fits: bool = True) -> dict[str, Any]:
        """The value that each field should have, but for the warnings, whose wording may change."""
        basis = result.basis
        fields: dict[str, Any] = {
            "attributes": basis.attributes,
            "override": basis.override,
            "method": result.method,
        }
        if result.given:
            stated = [asdict(result.given), result.question, result.unit]
            fields["fingerprint"] = digest([stated, result.support, result.evidence])
            return vars(given_aggregate(result.given, stored_support(result.support))) | fields
        elicitation = self._record.elicitations[str(basis.elicitation)]
        aggregate, _ = self._aggregator.aggregate(basis, result.quantity, result.method)
        if with_fits and not result.experiment:
            support = stored_support(elicitation.inputs["support"])
            fields["fits"] = fits_of(aggregate, support, basis, result.quantity)
        fields |= {name: getattr(elicitation, name) for name in _SHARED}
        # An experiment may share its study's answers, but never the other way round.
        fields["experiment"] = elicitation.experiment or result.experiment
        return vars(aggregate) | fields | {name: elicitation.inputs[name] for name in _FROM_INPUTS}

    @cached_property
    def _previous(self) -> dict[str, ResultRecord]:
        own = grouped((r.quantity, r) for r in self._record.results if not r.experiment)
        return {new.result_id: old for each in own.values() for old, new in pairwise(each)}

    def _move_problems(self, result: ResultRecord) -> Iterator[str]:
        name = result.result_id
        move, before = self._record.moves.get(name), self._previous.get(name)
        expected = judge_move(before, result, self._transcripts.__getitem__) if before else None
        yield from mismatches("beyond_noise", move and move.beyond_noise, expected)
        if move and before:
            yield from mismatches("previous_id", move.previous_id, before.result_id)

    @cached_property
    def _sightings(self) -> dict[str, list[SightingRecord]]:
        """Of overrides, by signature. A renamed quantity's are under its former id."""
        where = "study = $study AND kind = 'override'"
        found = self._record.select(SightingRecord, where, study=self._record.name)
        return grouped((seen.said["signature"], seen) for seen in found)

    def _override_problems(self, result: ResultRecord, override: SignedOverride) -> Iterator[str]:
        if signature(override) != override.signature:
            yield "the override is not the one that was signed"
        statuses = [
            # The first method looked at the evidence alone.
            override_status(seen, seen.question, seen.unit, result.evidence)
            if result.method == 1
            else override_status(seen, result.question, result.unit, result.evidence)
            for seen in self._sightings.get(override.signature, ())
        ]
        # A run judges by the day on which it began, which may be the day before.
        overdue = result.recorded_at.date() - override.expires
        if overdue > timedelta(days=override.status != "expired"):
            statuses = ["expired"]
        if override.status not in statuses:
            yield from mismatches("override.status", override.status, next(iter(statuses), None))


def _with_near_misfit(fit: RankedFit, stored: RankedFit) -> RankedFit:
    """A perfect fit's misfit is rounding noise, which no relative tolerance covers."""
    is_near = 0 < abs(fit.misfit - stored.misfit) < _FIT_TOLERANCE
    return replace(fit, misfit=stored.misfit) if is_near else fit
