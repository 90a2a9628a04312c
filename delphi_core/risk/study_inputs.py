"""A study's own results as the inputs of a risk model, and the record of which were used."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from delphi_core.errors import BadInput
from delphi_core.estimates.judge import Judge
from delphi_core.estimates.result import ResultRecord
from delphi_core.estimates.standing import Standing
from delphi_core.files.text import read_bytes
from delphi_core.formatting import abridged, panel_title
from delphi_core.hashing import digest
from delphi_core.providers.model import Model
from delphi_core.risk.inputs import RiskInput, WeightedDistribution, stated_input
from delphi_core.risk.risk_result import Estimate
from delphi_core.study.risk_section import RiskSection
from delphi_core.study.values import Quantity, Study

# In an analysis's stored `inputs`, the entry for what is not a quantity. No id is empty.
MODEL_KEY = ""
_MOST_NAMED = 20


def result_input(result: ResultRecord, quantity: Quantity) -> RiskInput:
    stated = quantity.override if result.override_in_force else quantity.given
    if stated:
        return stated_input(stated, quantity.support)
    return {
        member.label: WeightedDistribution(member.belief(quantity.support), member.weight)
        for member in result.members
    }


def provenance(standings: Iterable[Standing]) -> dict[str, Any]:
    """Each quantity's fingerprint, and the id of its result if the store holds it as it is."""
    return {
        standing.quantity.id: {
            "result_id": standing.stored.result_id
            if standing.stored and standing.is_current
            else None,
            "fingerprint": standing.result.fingerprint
            if standing.result
            else standing.choice and standing.choice.record.fingerprint,
        }
        | ({"panel": standing.quantity.panel} if standing.quantity.panel else {})
        for standing in standings
    }


def section_fingerprint(section: RiskSection) -> str:
    """Covers the section, and its files' content but not their place."""
    files = {"fault_tree": section.fault_tree, "network": filter(None, [section.network])}
    hashes = {
        key: " ".join(sha256(read_bytes(path)).hexdigest() for path in paths) or None
        for key, paths in files.items()
    }
    unset = {
        key for key in ("headline", "appetite", "mission_time") if getattr(section, key) is None
    }
    return digest(section.model_dump(mode="json", exclude=unset) | hashes)


@dataclass(frozen=True)
class StudyEstimates:
    inputs: dict[str, RiskInput]
    used: tuple[Estimate, ...]
    warnings: tuple[str, ...]
    # Those whose numbers are in use.
    models: tuple[Model, ...] = ()


def read_estimates(judge: Judge, names: Iterable[str]) -> StudyEstimates:
    """Raises `BadInput`, naming those that are missing or stale."""
    inputs, used, lacking, models = {}, [], [], set()
    for name in names:
        standing, ruling = judge.standings[name], judge.rule(name)
        if result := ruling.result:
            inputs[name] = result_input(result, standing.quantity)
            used.append(_estimate(result))
            if not result.override_in_force:
                models.update(result.models)
        elif standing.stored:
            lacking.append(f"{name} is stale: {ruling.reason}")
        else:
            lacking.append(": ".join(filter(None, [f"{name} is missing", standing.problem])))
    if lacking:
        raise BadInput(
            "risk: the model needs current estimates; `delphi run`, with the same --model and "
            "--warehouse, gives them:\n  " + "\n  ".join(abridged(lacking, _MOST_NAMED))
        )
    warnings = _other_pools(judge.study, [each.quantity for each in used if each.source == "panel"])
    return StudyEstimates(inputs, tuple(used), tuple(warnings), tuple(models))


def _other_pools(study: Study, pooled: Iterable[str]) -> Iterator[str]:
    for name, panel in study.panels_for(study.by_id[each] for each in pooled).items():
        if panel.pool != "mean":
            whose = f"estimates of {panel_title(name)}" if study.panels else "study's estimates"
            yield (
                f"The {whose} use the {panel.pool} pool, but the draws use the linear pool: the "
                "mixture of the experts' distributions."
                + (
                    " Cooke's weights apply."
                    if panel.pool == "cooke"
                    else " An outlying expert counts in full here."
                )
            )


def _estimate(result: ResultRecord) -> Estimate:
    numbers, warnings = result.in_force, [each.text for each in result.cautions]
    if override := result.override_in_force:
        # The panel's warnings are about numbers that are not in use.
        warnings = [f"Overridden by {override.by} until {override.expires}: {override.reason}"]
        warnings += [each.text for each in result.cautions if each.kind in ("override", "negative")]
    return Estimate(
        quantity=result.quantity,
        source=result.source,
        estimate=numbers.estimate,
        p05=numbers.p05,
        p95=numbers.p95,
        unit=result.unit,
        warnings=tuple(warnings),
    )
