"""The warnings that a reader must see before any number."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from delphi_core.estimates.cautions import CautionKind
from delphi_core.estimates.result import ResultRecord
from delphi_core.formatting import amount, moment
from delphi_core.grouping import grouped
from delphi_core.providers.model import Model, model_warnings
from delphi_core.report.latest_analyses import models_in
from delphi_core.report.state import ReportState
from delphi_core.stress.stress_case import scenarios_fingerprint

# The gravest first.
KINDS = (
    "Small model",
    "Not checked",
    "Stale",
    "No estimate",
    "Out of date",
    "Broken relation",
    "Objection",
    "Outlying answer",
    "Overridden",
    "Waiting",
    "Missing experts",
    "Collapsed panel",
    "Failed evaluation",
    "Never evaluated",
    "Caution",
)
_HEADINGS: dict[CautionKind, str] = {
    "objections": "Objection",
    "outlier": "Outlying answer",
    "missing_experts": "Missing experts",
    "identical": "Collapsed panel",
}


@dataclass(frozen=True)
class Notice:
    kind: str
    text: str
    # Empty if it is about the whole study.
    quantities: tuple[str, ...]


@dataclass(frozen=True)
class NoticeGroup:
    kind: str
    # Those about the most quantities first.
    notices: list[Notice]
    # How many they are about in all.
    quantities: int


def by_kind(found: Iterable[Notice]) -> list[NoticeGroup]:
    return [
        NoticeGroup(
            kind,
            sorted(own, key=lambda notice: -(len(notice.quantities) or math.inf)),
            len({name for notice in own for name in notice.quantities}),
        )
        for kind, own in grouped((notice.kind, notice) for notice in found).items()
    ]


def notices(state: ReportState) -> list[Notice]:
    """One for each distinct warning, with all the quantities that it is about."""
    about: dict[tuple[str, str], list[str]] = {}
    for kind, text, names in (*_of_study(state), *_of_models(state), *_of_analyses(state)):
        about.setdefault((kind, text), []).extend(names)
    for name, result in state.results.items():
        for kind, text in _of_result(result):
            about.setdefault((kind, text), []).append(name)
    found = (Notice(kind, text, tuple(names)) for (kind, text), names in about.items())
    return sorted(found, key=lambda notice: KINDS.index(notice.kind))


def _sentence(reason: str) -> str:
    return f"{reason[:1].upper()}{reason[1:].removesuffix('.')}."


def _of_study(state: ReportState) -> Iterator[tuple[str, str, list[str]]]:
    if problem := state.files.problem:
        text = "The study's files could not be compared with the record, so more may be stale."
        yield "Not checked", f"{text} {problem}", []
    for kind, reasons in (
        ("Stale", state.stale),
        ("No estimate", state.unanswered),
        ("Waiting", state.files.waiting),
    ):
        yield from ((kind, _sentence(reason), [name]) for name, reason in reasons.items())
    for check in state.relations:
        if check.holds is False:
            yield "Broken relation", check.finding, list(check.quantities)


def _of_models(state: ReportState) -> Iterator[tuple[str, str, list[str]]]:
    yield from (
        ("Small model", warning, []) for warning in model_warnings(map(Model, state.models))
    )
    for model in state.models:
        judged = [one for one in state.evaluations if one.verdict and model in models_in(one)]
        if failed := dict.fromkeys(one.kind for one in judged if one.verdict == "fail"):
            yield "Failed evaluation", f"{model} failed {' and '.join(failed)}.", []
        elif not judged:
            yield "Never evaluated", f"No evaluation of {model} is on record.", []
        elif all(one.verdict != "pass" for one in judged):
            yield "Caution", f"The evaluations of {model} had too little data for a verdict.", []


def _of_analyses(state: ReportState) -> Iterator[tuple[str, str, list[str]]]:
    risk, study = state.risk, state.files.study
    if state.has_risk_model_changed:
        yield "Out of date", "The study's risk model has changed since it was last run.", []
    for test in state.stress_tests:
        if study and scenarios_fingerprint(study, test.scenarios) != test.model_fingerprint:
            when = moment(test.record.recorded_at)
            text = f"The scenarios or the risk model have changed since the stress test of {when}."
            yield "Out of date", text, []
    named = [("risk run", risk), *(("stress test", test) for test in state.stress_tests)]
    for what, analysis in named:
        if analysis and analysis.overtaken:
            when = moment(analysis.record.recorded_at)
            yield (
                "Out of date",
                f"The {what} of {when} rests on older estimates.",
                analysis.overtaken,
            )


def _of_result(result: ResultRecord) -> Iterator[tuple[str, str]]:
    if override := result.override_in_force:
        yield (
            "Overridden",
            f"{override.by} put {amount(override.estimate, result.unit)} in place of "
            f"{amount(result.estimate, result.unit)}, until {override.expires}. "
            f"Reason: {_sentence(override.reason)}",
        )
    for caution in result.cautions:
        # That is said once, of the whole study.
        if caution.kind != "small_model":
            yield _HEADINGS.get(caution.kind, "Caution"), caution.text
