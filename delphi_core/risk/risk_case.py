"""Gathers all that `delphi risk` needs, and refuses bad input before any flow starts."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from delphi_core.engine.plan import binding_conflict
from delphi_core.errors import BadInput
from delphi_core.estimates.judge import Judge
from delphi_core.providers.model import model_warnings
from delphi_core.risk.propagation import check_draws, propagate
from delphi_core.risk.risk_model import (
    RiskModel,
    file_section,
    load_model,
    with_mission_time,
    with_observations,
)
from delphi_core.risk.risk_result import RiskResult
from delphi_core.risk.study_inputs import (
    MODEL_KEY,
    StudyEstimates,
    provenance,
    read_estimates,
    section_fingerprint,
)
from delphi_core.store.access import open_journal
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
    """A model with its estimates. A tree or a network alone has no study."""

    name: str
    study: Study | None
    model: RiskModel
    estimates: StudyEstimates
    # Stored as the analysis's `inputs`.
    provenance: dict[str, Any]

    def solve(self) -> RiskResult:
        with _blamed_on(self.study):
            result = propagate(self.model, self.estimates.inputs)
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
    study: Study, observations: Iterable[str] = (), mission_time: float | None = None
) -> RiskModel:
    with _blamed_on(study):
        if study.risk is None:
            raise BadInput("risk: the study has no such section. Add one: risk: {outputs: {…}}.")
        section = with_mission_time(with_observations(study.risk, observations), mission_time)
        return load_model(section, study.quantities)


def study_case(study: Study, model: RiskModel, warehouse: Path) -> RiskCase:
    with open_journal(warehouse, create=False) as journal:
        if conflict := binding_conflict(study, journal):
            raise BadInput(conflict)
        judge = Judge(study, journal)
        with _blamed_on(study):
            estimates = read_estimates(judge, model.quantities)
    with _blamed_on(study):
        check_draws(model, estimates.inputs)
    inputs = provenance(judge.standings[name] for name in model.quantities)
    inputs[MODEL_KEY] = {"fingerprint": section_fingerprint(model.section)}
    return RiskCase(study.name, study, model, estimates, inputs)


def file_case(
    paths: Sequence[Path], observations: Iterable[str], mission_time: float | None
) -> RiskCase:
    section = with_observations(file_section(*paths), observations)
    model = load_model(with_mission_time(section, mission_time))
    name = ", ".join(path.name for path in paths)
    check_draws(model, {})
    inputs = {MODEL_KEY: {"fingerprint": section_fingerprint(model.section), "file": name}}
    return RiskCase(name, None, model, StudyEstimates({}, (), ()), inputs)
