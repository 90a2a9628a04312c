"""A study's own results as the inputs of a risk model, and the record of which were used."""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from delphi_core.engine.outcomes import staleness
from delphi_core.errors import BadInput
from delphi_core.estimates.aggregation import stored_members
from delphi_core.estimates.judge import Planner, Standing
from delphi_core.estimates.result import ResultRecord
from delphi_core.files.text import read_bytes
from delphi_core.hashing import digest
from delphi_core.providers.model import Model
from delphi_core.risk.inputs import RiskInput, WeightedDistribution, stated_input
from delphi_core.risk.risk_result import Estimate
from delphi_core.study.risk_section import RiskSection
from delphi_core.study.values import Quantity

# In an analysis's stored `inputs`, the entry for what is not a quantity. No id is empty.
MODEL_KEY = ""
_MOST_NAMED = 20


def current_result(standing: Standing) -> ResultRecord | None:
    """The result, unless it is stale. Given values and overrides come straight from the study."""
    result, stored = standing.result, standing.stored
    if result is None or result.given:
        return result
    if stored and stored.basis | {"override": None} == result.basis | {"override": None}:
        return result
    return None


def result_input(result: ResultRecord, quantity: Quantity) -> RiskInput:
    stated = quantity.override if result.is_overridden else quantity.given
    if stated:
        return stated_input(stated, quantity.support)
    return {
        member.label: WeightedDistribution(member.belief(quantity.support), weight)
        for member, weight in stored_members(result.members)
    }


def provenance(standings: Iterable[Standing]) -> dict[str, Any]:
    """Each quantity's fingerprint, and the id of its result if the store holds it as it is."""
    return {
        standing.quantity.id: {
            "result_id": standing.stored.result_id
            if standing.stored and not standing.is_stale
            else None,
            "fingerprint": standing.result.fingerprint
            if standing.result
            else standing.choice and standing.choice.record.fingerprint,
        }
        for standing in standings
    }


def section_fingerprint(section: RiskSection) -> str:
    """Covers the section, and its files' content but not their place."""
    files = {"fault_tree": section.fault_tree, "network": section.network}
    hashes = {key: path and sha256(read_bytes(path)).hexdigest() for key, path in files.items()}
    return digest(section.model_dump(mode="json") | hashes)


@dataclass(frozen=True)
class StudyEstimates:
    inputs: dict[str, RiskInput]
    used: tuple[Estimate, ...]
    warnings: tuple[str, ...]
    # Those whose numbers are in use.
    models: tuple[Model, ...] = ()


def read_estimates(planner: Planner, names: Iterable[str]) -> StudyEstimates:
    """Raises `BadInput`, naming those that are missing or stale."""
    inputs, used, lacking, models = {}, [], [], set()
    for name in names:
        standing = planner.standings[name]
        if result := current_result(standing):
            inputs[name] = result_input(result, standing.quantity)
            used.append(_estimate(result))
            if not result.is_overridden:
                models.update(result.models)
        elif standing.stored:
            lacking.append(f"{name} is stale: {staleness(planner, standing).reason}")
        else:
            lacking.append(": ".join(filter(None, [f"{name} is missing", standing.problem])))
    if lacking:
        more = [f"and {len(lacking) - _MOST_NAMED:,} more"] * (len(lacking) > _MOST_NAMED)
        raise BadInput(
            "risk: the model needs current estimates; `delphi run`, with the same --model and "
            "--warehouse, gives them:\n  " + "\n  ".join(lacking[:_MOST_NAMED] + more)
        )
    pool, warnings = planner.study.panel.pool, []
    if pool in ("median", "logodds") and any(each.source == "panel" for each in used):
        warnings.append(
            f"The study's estimates use the {pool} pool, but the draws use the linear pool: the "
            "mixture of the experts' distributions. An outlying expert counts in full here."
        )
    return StudyEstimates(inputs, tuple(used), tuple(warnings), tuple(models))


def _estimate(result: ResultRecord) -> Estimate:
    numbers, warnings = result.in_force, result.warnings
    if result.override and result.is_overridden:
        # The panel's warnings are about numbers that are not in use.
        signed = "Overridden by {by} until {expires}: {reason}".format_map(result.override)
        warnings = [signed, *filter(None, [result.override_flag])]
    return Estimate(
        quantity=result.quantity,
        source="override" if result.is_overridden else "given" if result.given else "panel",
        estimate=numbers.estimate,
        p05=numbers.p05,
        p95=numbers.p95,
        unit=result.unit,
        warnings=tuple(warnings),
    )
