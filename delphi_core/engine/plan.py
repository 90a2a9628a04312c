"""Plans studies against a journal: finds their models' endpoints, and what `--fresh` means now."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from delphi_core.estimates.judge import Planner
from delphi_core.estimates.reuse import Policy, interrupted_fresh_run
from delphi_core.protocol.transcript import ReplyRecord
from delphi_core.providers.local.weights import prepared_weights
from delphi_core.providers.model import Model
from delphi_core.providers.registry import hosted_endpoint
from delphi_core.store.catalogue import BindingRecord
from delphi_core.store.journal import Journal
from delphi_core.study.values import Study


@dataclass(frozen=True)
class Plan:
    planners: list[Planner]
    endpoints: dict[str, str]


def _endpoint(model: Model, journal: Journal) -> str:
    """Where a model is. Without its weights or its address, where it was when it last answered."""
    if model.is_local:
        weights = prepared_weights(model.id)
        endpoint = weights.sha256 if weights else ""
    else:
        endpoint = hosted_endpoint(model)
    last = None if endpoint else journal.last(ReplyRecord, model=model.name)
    return last.request["endpoint"] if last else endpoint


def models_of(studies: Iterable[Study]) -> list[Model]:
    return list(dict.fromkeys(model for study in studies for model in study.panel.models))


def make_plan(
    studies: Sequence[Study], journal: Journal, policy: Policy, *, fresh: bool = False
) -> Plan:
    endpoints = {model.name: _endpoint(model, journal) for model in models_of(studies)}
    with journal.transaction("DEFERRED"):
        planners = [Planner(study, journal, endpoints, policy) for study in studies]
        if fresh:
            choices = [s.choice for p in planners for s in p.standings.values() if s.choice]
            since = interrupted_fresh_run(journal, choices) or policy.started_at
            policy = replace(policy, fresh_since=since)
            planners = [Planner(study, journal, endpoints, policy) for study in studies]
    return Plan(planners, endpoints)


def binding_conflict(study: Study, journal: Journal) -> str | None:
    """Say so if the study's name belongs to another file."""
    binding = journal.last(BindingRecord, study=study.name)
    if study.path is None or binding is None or binding.path == str(study.path):
        return None
    return (
        f"{study.path}: the name {study.name!r} belongs to {binding.path} in this warehouse. "
        "Give a copy its own name or, if the file has moved, run it once with --adopt."
    )
