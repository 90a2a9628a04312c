"""Computes a stored result again, with the functions that a run uses."""

from collections.abc import Iterator, Mapping
from datetime import date, timedelta
from typing import Any

from delphi_core.audit.archive import StudyArchive, stored_support
from delphi_core.audit.differences import mismatches
from delphi_core.audit.elicitations import stored_panel
from delphi_core.estimates.aggregation import fitted, given_fields, panel_fields, stored_members
from delphi_core.estimates.resolution import with_pool_settings
from delphi_core.estimates.result import ResultRecord
from delphi_core.estimates.seeds import SeedScores
from delphi_core.hashing import digest
from delphi_core.protocol.judgements import round_judgements
from delphi_core.protocol.transcript import Transcript
from delphi_core.study.values import Given, Panel, Quantity

# Percentiles and fits are found by iteration, whose last digits may differ between machines.
_TOLERANCE = 1e-9
_FIT_TOLERANCE = 1e-5
_SHARED = ("study", "quantity", "fingerprint", "elicitation_id")
_FROM_INPUTS = ("question", "unit", "support", "evidence")


class Recomputation:
    """`transcripts` hold answers that were read again from the raw replies."""

    def __init__(self, record: StudyArchive, transcripts: Mapping[str, Transcript]) -> None:
        self._record = record
        self._transcripts = transcripts
        self._seed_scores: dict[str, SeedScores] = {}
        self._signed_on: dict[tuple[str, ...], dict[str, str]] = {}

    def problems(self, result: ResultRecord) -> Iterator[str]:
        """Call this on the results in their stored order."""
        basis: dict[str, Any] = {"attributes": {}, "override": None} | result.basis
        expected = {name: basis[name] for name in ("attributes", "override")}
        expected |= self._given(result) if result.given else self._elicited(result)
        # The wording of a warning may change between versions.
        expected.pop("warnings", None)
        yield from mismatches("", {n: getattr(result, n) for n in expected}, expected, _TOLERANCE)
        if not result.given and not result.experiment:
            fits = fitted(stored_members(expected["members"]), stored_support(result.support))
            yield from mismatches("fits", _rounded(result.fits), _rounded(fits), _FIT_TOLERANCE)
        if result.override:
            yield from self._override_problems(result, result.override)

    def _given(self, result: ResultRecord) -> dict[str, Any]:
        assert result.given
        stated = [result.given, result.question, result.unit]
        given = Given(result.given["kind"], (*result.given["values"],), result.given["source"])
        return given_fields(given, stored_support(result.support)) | {
            "fingerprint": digest([stated, result.support, result.evidence]),
            "n_experts": 0,
        }

    def _elicited(self, result: ResultRecord) -> dict[str, Any]:
        elicitation = self._record.elicitations[result.basis["elicitation"]]
        transcript = self._transcripts[elicitation.elicitation_id]
        panel = with_pool_settings(stored_panel(elicitation), result.basis["pool"])
        support = stored_support(elicitation.inputs["support"])
        # An experiment may hold the weights at the study's own.
        earned, cooke = result.basis.get("weights"), None
        if seeds := result.basis.get("seeds"):
            scores = self._scores(panel, result.basis)
            known = seeds.get(result.quantity, {}).get("known")
            quantity = Quantity(result.quantity, "", support=support, known=known)
            earned = scores.weigh(quantity, round_judgements(transcript, panel.rounds))[0]
            cooke = scores.report
        fields = panel_fields(panel, transcript, support, earned)
        fields["diagnostics"]["cooke"] = cooke
        fields |= {name: getattr(elicitation, name) for name in _SHARED}
        # An experiment may share its study's answers, but never the other way round.
        fields["experiment"] = elicitation.experiment or result.experiment
        return fields | {name: elicitation.inputs[name] for name in _FROM_INPUTS}

    def _scores(self, panel: Panel, basis: Mapping[str, Any]) -> SeedScores:
        key = digest([basis["pool"], basis["seeds"]])
        if key not in self._seed_scores:
            answers = []
            for name, seed in basis["seeds"].items():
                inputs = self._record.elicitations[seed["elicitation"]].inputs
                quantity = Quantity(
                    name, "", support=stored_support(inputs["support"]), known=seed["known"]
                )
                transcript = self._transcripts[seed["elicitation"]]
                answers.append((quantity, round_judgements(transcript, panel.rounds)))
            self._seed_scores[key] = SeedScores(panel, answers, failed=())
        return self._seed_scores[key]

    def _override_problems(self, result: ResultRecord, override: dict[str, Any]) -> Iterator[str]:
        signed = {k: value for k, value in override.items() if k not in ("signature", "status")}
        if digest(signed) != override["signature"]:
            yield "the override is not the one that was signed"
        key = (result.experiment, result.quantity, override["signature"])
        first_evidence = self._signed_on.setdefault(key, result.evidence)
        status = "holds" if first_evidence == result.evidence else "evidence_changed"
        overdue = result.recorded_at.date() - date.fromisoformat(override["expires"])
        # A run judges by the day on which it began, which may be the day before.
        if overdue > timedelta(days=override["status"] != "expired"):
            status = "expired"
        yield from mismatches("override.status", override["status"], status)


def _rounded(fits: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """A perfect fit's misfit is rounding noise, which no relative tolerance covers."""
    return [fit | {"misfit": round(fit["misfit"], 5)} for fit in fits]
