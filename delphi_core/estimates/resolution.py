"""From a finished elicitation, or a given value, to the result that should be stored."""

import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from delphi_core.estimates.fingerprint import evidence_hashes, support_inputs
from delphi_core.estimates.result import MarkRecord, ResultRecord
from delphi_core.estimates.reuse import Policy
from delphi_core.hashing import digest
from delphi_core.protocol.judgements import round_judgements
from delphi_core.protocol.transcript import ElicitationRecord, read_transcript
from delphi_core.providers.model import model_warnings
from delphi_core.store.journal import Journal
from delphi_core.study.values import Panel, Quantity, Study

if TYPE_CHECKING:
    from delphi_core.estimates.seeds import SeedScores

_BASIS_CHANGES = {
    "pool": "the pool changed",
    "seeds": "the seed questions changed",
    "weights": "the study's weights changed",
    "given": "the given value changed",
    "attributes": "its table row changed",
}


@dataclass(frozen=True)
class Seeds:
    """The seed questions under Cooke's pool: those answered, and the ids of those that failed."""

    answered: tuple[tuple[Quantity, str], ...]
    failed: tuple[str, ...]


def pool_settings(panel: Panel) -> dict[str, Any]:
    """The parts of a panel that decide a result, but not what is asked."""
    settings = ("pool", "human_share", "cooke_weights", "cooke_optimise")
    weights = {seat.label: seat.weight for seat in panel.seats}
    return {"weights": weights} | {name: getattr(panel, name) for name in settings}


def with_pool_settings(panel: Panel, settings: Mapping[str, Any]) -> Panel:
    seats = tuple(replace(seat, weight=settings["weights"][seat.label]) for seat in panel.seats)
    return replace(panel, seats=seats, **{k: v for k, v in settings.items() if k != "weights"})


def basis_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changes = [text for key, text in _BASIS_CHANGES.items() if old.get(key) != new.get(key)]
    before, after = old.get("override"), new.get("override")
    if before != after:
        if not after:
            changes.append("the override was withdrawn")
        elif not before or before["signature"] != after["signature"]:
            changes.append(f"overridden by {after['by']}")
        elif after["status"] == "expired":
            changes.append("the override expired")
    return changes


class Resolver:
    def __init__(self, study: Study, journal: Journal, policy: Policy) -> None:
        self._study = study
        self._journal = journal
        self._policy = policy
        self._seeds: Seeds | None = None
        self._seed_scores: SeedScores | None = None
        self._pool = pool_settings(study.panel)

    def _identity(self, quantity: Quantity) -> dict[str, Any]:
        study = self._study
        pinned = {} if study.replicate is None else {"replicate": study.replicate}
        return {
            "study": study.name,
            "experiment": study.experiment,
            "quantity": quantity.id,
            **pinned,
        }

    def stored(self, quantity: Quantity) -> ResultRecord | None:
        """The quantity's last result, unless it was removed from the study since."""
        result = self._journal.last(ResultRecord, **self._identity(quantity))
        mark = result and self._journal.last(MarkRecord, result_id=result.result_id)
        return None if mark and mark.status == "removed" else result

    def use_seeds(self, seeds: Seeds) -> None:
        self._seeds = seeds

    def result(
        self, quantity: Quantity, elicitation: ElicitationRecord | None, stored: ResultRecord | None
    ) -> ResultRecord:
        """`stored` if it still stands, else a new result. A ValueError if the pool is undefined."""
        basis = self._basis(quantity, elicitation)
        if stored and stored.basis == basis:
            return stored
        from delphi_core.estimates import aggregation

        if elicitation:
            fields = self._panel_fields(quantity, elicitation)
        else:
            assert quantity.given
            fields = aggregation.given_fields(quantity.given, quantity.support)
        identity = {
            "replicate": elicitation.replicate if elicitation else 0,
            **self._identity(quantity),
        }
        result = ResultRecord(
            **identity,
            result_id=uuid.uuid4().hex[:20],
            reason="",
            basis=basis,
            elicitation_id=elicitation.elicitation_id if elicitation else None,
            fingerprint=elicitation.fingerprint if elicitation else basis["given"],
            question=quantity.question,
            unit=quantity.unit,
            support=support_inputs(quantity),
            evidence=evidence_hashes(quantity),
            attributes=dict(quantity.attributes),
            override=basis.get("override"),
            run_id=self._policy.run_id,
            **fields,
        )
        notices = [*model_warnings(result.models), result.override_flag]
        return replace(result, warnings=[*result.warnings, *filter(None, notices)])

    def _basis(self, quantity: Quantity, elicitation: ElicitationRecord | None) -> dict[str, Any]:
        parts: dict[str, Any] = {
            "attributes": dict(quantity.attributes),
            "override": self._override(quantity),
        }
        if quantity.given:
            stated = [asdict(quantity.given), quantity.question, quantity.unit]
            parts["given"] = digest([stated, support_inputs(quantity), evidence_hashes(quantity)])
        elif elicitation:
            parts |= {"elicitation": elicitation.elicitation_id, "pool": self._pool}
            if quantity.fixed_weights is not None:
                parts["weights"] = dict(quantity.fixed_weights)
            elif self._seeds:
                parts["seeds"] = {
                    seed.id: {"known": seed.known, "elicitation": elicitation_id}
                    for seed, elicitation_id in self._seeds.answered
                }
        return {key: value for key, value in parts.items() if value}

    def _override(self, quantity: Quantity) -> dict[str, Any] | None:
        """The override, judged against the evidence that there was when it first took effect."""
        if quantity.override is None:
            return None
        signed = asdict(quantity.override) | {"expires": quantity.override.expires.isoformat()}
        signature, evidence = digest(signed), evidence_hashes(quantity)
        history = self._journal.select(ResultRecord, **self._identity(quantity))
        seen = (r.evidence for r in history if r.override and r.override["signature"] == signature)
        status = "holds" if next(seen, evidence) == evidence else "evidence_changed"
        if quantity.override.expires < self._policy.started_at.date():
            status = "expired"
        return signed | {"signature": signature, "status": status}

    def _panel_fields(self, quantity: Quantity, elicitation: ElicitationRecord) -> dict[str, Any]:
        from delphi_core.estimates.aggregation import panel_fields

        panel, transcript = (
            self._study.panel,
            read_transcript(self._journal, elicitation.elicitation_id),
        )
        if panel.pool != "cooke" or quantity.fixed_weights is not None:
            return panel_fields(panel, transcript, quantity.support, quantity.fixed_weights)
        scores = self._scores()
        earned, doubts = scores.weigh(quantity, round_judgements(transcript, panel.rounds))
        fields = panel_fields(panel, transcript, quantity.support, earned)
        fields["diagnostics"]["cooke"] = scores.report
        fields["warnings"] += doubts
        return fields

    def _scores(self) -> "SeedScores":
        from delphi_core.estimates.seeds import SeedScores

        if self._seed_scores is None:
            assert self._seeds
            panel, seeds = self._study.panel, self._seeds
            answers = [
                (
                    seed,
                    round_judgements(read_transcript(self._journal, elicitation_id), panel.rounds),
                )
                for seed, elicitation_id in seeds.answered
            ]
            self._seed_scores = SeedScores(panel, answers, seeds.failed)
        return self._seed_scores
