"""Gathers all that `delphi risk` needs, and refuses bad input before any flow starts."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from delphi_core.audit.archive import StudyArchive
from delphi_core.engine.plan import binding_conflict
from delphi_core.errors import BadInput
from delphi_core.estimates.judge import Judge
from delphi_core.hashing import text_hash
from delphi_core.providers.model import model_warnings
from delphi_core.risk.draws import ModelDraws, draw
from delphi_core.risk.earlier_runs import StartingPoint, run_before, starting_point
from delphi_core.risk.propagation import describe
from delphi_core.risk.risk_model import (
    RiskModel,
    file_section,
    load_model,
    with_mission_time,
    with_observations,
)
from delphi_core.risk.risk_result import RiskResult
from delphi_core.risk.snapshot import RISK_METHOD, Snapshot, take_snapshot
from delphi_core.risk.study_inputs import (
    MODEL_KEY,
    StudyEstimates,
    provenance,
    read_estimates,
    section_fingerprint,
)
from delphi_core.store.access import open_journal, read_warehouse
from delphi_core.study.values import Study


@contextmanager
def _blamed_on(study: Study | None) -> Iterator[None]:
    """The library's errors name a place in the section, but not the file that holds it."""
    try:
        yield
    except BadInput as error:
        if study is None:
            raise
        raise BadInput(f"{study.path or study.name}, {error}") from None


@dataclass(frozen=True)
class RiskCase:
    """A model, drawn with its estimates. A tree or a network alone has no study."""

    name: str
    study: Study | None
    draws: ModelDraws
    estimates: StudyEstimates
    snapshot: Snapshot
    # Stored as the analysis's `inputs`.
    provenance: dict[str, Any]
    since: StartingPoint | None = None

    def solve(self) -> RiskResult:
        with _blamed_on(self.study):
            result = describe(self.draws)
            if self.since:
                comparison = self.since.compare(self.snapshot, self.draws)
                result = replace(result, since=comparison.since, changes=comparison.changes)
        used = self.estimates.used
        small = model_warnings(self.estimates.models)
        own = self.study.warnings if self.study else ()
        return replace(
            result,
            study=self.study.name if self.study else None,
            estimates=used,
            warnings=(*own, *self.estimates.warnings, *result.warnings, *small),
        )


def study_model(
    judge: Judge, observations: Iterable[str] = (), mission_time: float | None = None
) -> RiskModel:
    """Takes the judge, since the estimates decide which inputs are drawn together."""
    study = judge.study
    with _blamed_on(study):
        if study.risk is None:
            raise BadInput("risk: the study has no such section. Add one: risk: {outputs: {…}}.")
        section = with_mission_time(with_observations(study.risk, observations), mission_time)
        return load_model(section, study.quantities, _constants(judge))


def study_case(
    study: Study,
    warehouse: Path,
    observations: Iterable[str] = (),
    mission_time: float | None = None,
) -> RiskCase:
    with open_journal(warehouse, create=False) as journal:
        if conflict := binding_conflict(study, journal):
            raise BadInput(conflict)
        judge = Judge(study, journal)
        model = study_model(judge, observations, mission_time)
        with _blamed_on(study):
            estimates = read_estimates(judge, model.quantities)
    with _blamed_on(study):
        draws = draw(model, estimates.inputs)
    inputs = provenance(judge.standings[name] for name in model.quantities)
    result_ids = {name: used["result_id"] for name, used in inputs.items()}
    snapshot = take_snapshot(model, study.quantities, estimates.inputs, estimates.used, result_ids)
    inputs[MODEL_KEY] = _model_entry(model, snapshot)
    return RiskCase(study.name, study, draws, estimates, snapshot, inputs)


def file_case(
    paths: Sequence[Path], observations: Iterable[str], mission_time: float | None
) -> RiskCase:
    section = with_observations(file_section(*paths), observations)
    model = load_model(with_mission_time(section, mission_time))
    name = ", ".join(path.name for path in paths)
    draws, snapshot = draw(model, {}), take_snapshot(model, (), {}, (), {})
    inputs = {MODEL_KEY: _model_entry(model, snapshot) | {"file": name}}
    return RiskCase(name, None, draws, StudyEstimates({}, (), ()), snapshot, inputs)


def compared_since(case: RiskCase, day: datetime, warehouse: Path) -> RiskCase:
    """The case, to be compared with the last run before that day."""
    if case.draws.model.headline is None:
        raise BadInput(
            "--since: it explains the change in a study's headline. Name one in the risk section, "
            "as in headline: {output: annual_loss, unit: USD}."
        )
    with read_warehouse(warehouse) as reading:
        record = StudyArchive(reading.db, case.name)
        return replace(case, since=starting_point(record, run_before(record, day), case.snapshot))


def _constants(judge: Judge) -> set[str]:
    """The baselines that have a single value."""
    baselines = {quantity.relative_to for quantity in judge.study.quantities}
    results = (judge.standings[name].result for name in filter(None, baselines))
    return {one.quantity for one in results if one and one.in_force.p05 == one.in_force.p95}


def _model_entry(model: RiskModel, snapshot: Snapshot) -> dict[str, Any]:
    return {
        "fingerprint": section_fingerprint(model.section),
        "method": RISK_METHOD,
        "model": text_hash(snapshot.text),
    }
