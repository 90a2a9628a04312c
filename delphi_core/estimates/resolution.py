"""From a finished elicitation, or a given value, to the result that should be stored."""

import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from delphi_core.estimates.cautions import POOR_FIT, Caution
from delphi_core.estimates.fingerprint import evidence_hashes, stored_support, support_inputs
from delphi_core.estimates.result import Basis, MarkRecord, PoolSettings, ResultRecord, Seed
from delphi_core.estimates.reuse import Chooser
from delphi_core.estimates.sightings import Vetted
from delphi_core.hashing import digest
from delphi_core.protocol.transcript import ElicitationRecord
from delphi_core.providers.model import model_warnings
from delphi_core.store.journal import Journal
from delphi_core.study.values import Baseline, Study

if TYPE_CHECKING:
    from delphi_core.estimates.aggregation import Aggregator


class Resolver:
    """Imports the arithmetic only for a new result, so that finding nothing to do is quick."""

    def __init__(self, study: Study, journal: Journal, chooser: Chooser, run_id: str) -> None:
        self._study, self._journal, self._chooser, self._run_id = study, journal, chooser, run_id
        # Under Cooke's pool, the judge sets a panel's once none is still to be answered.
        self.seeds: dict[str | None, dict[str, Seed]] = defaultdict(dict)
        self.failed_seeds: dict[str | None, list[str]] = defaultdict(list)
        self._pools = {
            name: PoolSettings(
                {seat.label: seat.weight for seat in panel.seats},
                *(panel.pool, panel.human_share, panel.cooke_weights, panel.cooke_optimise),
            )
            for name, panel in study.panels_in_use.items()
        }

    @cached_property
    def _aggregator(self) -> "Aggregator":
        from delphi_core.estimates.aggregation import Aggregator

        return Aggregator(self._chooser.read)

    def _identity(self, quantity: str) -> dict[str, Any]:
        study = self._study
        pinned = {} if study.replicate is None else {"replicate": study.replicate}
        return {"study": study.name, "experiment": study.experiment, "quantity": quantity, **pinned}

    def stored(self, quantity: str) -> ResultRecord | None:
        """The quantity's last result, unless it was removed from the study since."""
        result = self._journal.last(ResultRecord, **self._identity(quantity))
        mark = result and self._journal.last(MarkRecord, result_id=result.result_id)
        return None if mark and mark.status == "removed" else result

    def baselines(self, result: ResultRecord, ids: Sequence[str]) -> Iterator[Baseline]:
        """What a follower is shown of a result; then the same before a rename or correction."""
        yield baseline_of(result)
        if not result.question:
            # A given value with no question goes by its id, which may have changed.
            yield from (replace(baseline_of(result), question=name) for name in ids[1:])
        for name in ids if result.pool == "cooke" and not result.override_in_force else ():
            for old in self._journal.select(ResultRecord, **self._identity(name), method=1):
                is_same = old.basis == result.basis or old.members == result.members
                if is_same and old.needs_correction and not old.override_in_force:
                    yield baseline_of(old)

    def result(
        self, vetted: Vetted, elicitation: ElicitationRecord | None, stored: ResultRecord | None
    ) -> ResultRecord:
        """`stored` if nothing would change. Raises `ValueError` if the pool is undefined."""
        quantity, basis = vetted.quantity, self._basis(vetted, elicitation)
        is_same = stored and (stored.basis, stored.panel) == (basis, quantity.panel)
        if stored and is_same and not stored.needs_correction:
            return stored
        from delphi_core.estimates.aggregation import given_aggregate

        cautions: list[Caution] = []
        if quantity.given:
            aggregate = given_aggregate(quantity.given, quantity.support)
        else:
            aggregate, cautions = self._aggregator.aggregate(basis, quantity.id)
        if basis.seeds and (left_out := self.failed_seeds[quantity.panel]):
            failed = f"The weights leave out seeds that failed: {', '.join(left_out)}."
            failed += " Run again to ask them, or reword them."
            cautions.append(Caution("weights", failed))
        identity = self._identity(quantity.id)
        identity.setdefault("replicate", elicitation.replicate if elicitation else 0)
        result = ResultRecord(
            **vars(aggregate),
            **identity,
            result_id=uuid.uuid4().hex[:20],
            reason="",
            basis=basis,
            elicitation_id=basis.elicitation,
            fingerprint=elicitation.fingerprint if elicitation else str(basis.given),
            question=quantity.question,
            unit=quantity.unit,
            support=support_inputs(quantity),
            evidence=evidence_hashes(quantity),
            attributes=basis.attributes,
            override=basis.override,
            panel=quantity.panel,
            run_id=self._run_id,
        )
        cautions += [Caution("small_model", text) for text in model_warnings(result.models)]
        return _warned(result, [*cautions, *result.slips(), *vetted.cautions])

    def _basis(self, vetted: Vetted, elicitation: ElicitationRecord | None) -> Basis:
        quantity = vetted.quantity
        basis = Basis(attributes=dict(quantity.attributes), override=vetted.override)
        if quantity.given:
            stated = [asdict(quantity.given), quantity.question, quantity.unit]
            content = [stated, support_inputs(quantity), evidence_hashes(quantity)]
            return replace(basis, given=digest(content))
        assert elicitation
        basis = replace(
            basis, elicitation=elicitation.elicitation_id, pool=self._pools[quantity.panel]
        )
        if quantity.fixed_weights is not None:
            return replace(basis, weights=dict(quantity.fixed_weights))
        return replace(basis, seeds=self.seeds[quantity.panel] or None)


def baseline_of(result: ResultRecord) -> Baseline:
    numbers = result.in_force
    return Baseline(
        result.question or result.quantity, result.unit, numbers.estimate, numbers.p05, numbers.p95
    )


def with_fits(result: ResultRecord) -> ResultRecord:
    from delphi_core.estimates.aggregation import fits_of

    fits = fits_of(result, stored_support(result.support), result.basis, result.quantity)
    poor = [POOR_FIT] if fits and fits[0].poor else []
    return _warned(replace(result, fits=fits), poor)


def _warned(result: ResultRecord, more: Iterable[Caution]) -> ResultRecord:
    cautions = [*result.cautions, *more]
    texts, kinds = [each.text for each in cautions], [each.kind for each in cautions]
    return replace(result, warnings=texts, warning_kinds=kinds)
