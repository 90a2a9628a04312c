"""Runs a study's stored risk runs again, for `delphi verify`."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from delphi_core.audit.archive import StudyArchive
from delphi_core.audit.differences import Difference, mismatches
from delphi_core.estimates.fingerprint import stored_support
from delphi_core.estimates.result import ResultRecord
from delphi_core.formatting import abridged, count, moment
from delphi_core.hashing import text_hash
from delphi_core.plain import json_ready
from delphi_core.risk.draws import ModelDraws, draw
from delphi_core.risk.earlier_runs import risk_runs, snapshot_hash, starting_point
from delphi_core.risk.propagation import describe
from delphi_core.risk.snapshot import RISK_METHOD, Snapshot, read_snapshot, stored_experts
from delphi_core.risk.study_inputs import MODEL_KEY, result_input
from delphi_core.store.catalogue import AnalysisRecord
from delphi_core.study.values import Quantity

# Another processor may round the last digits differently.
_TOLERANCE = 1e-6
_MOST_PROBLEMS = 5
_NOT_COMPUTED = ("warnings", "study", "figures")


class RiskAudit:
    def __init__(self, record: StudyArchive) -> None:
        self.differences: list[Difference] = []
        self.recomputed = 0
        self._record = record
        self._runs = {run.analysis_id: run for run in risk_runs(record)}
        self._passed_over: dict[str, list[str]] = {}
        self._last: tuple[str, ModelDraws, dict[str, Any]] | None = None
        for run in self._runs.values():
            try:
                problems = list(self._problems(run))
            except Exception as error:
                # Damaged rows can break the code that reads them in any way, and each is a finding.
                problems = [f"it cannot be recomputed ({type(error).__name__}: {error})"]
            self.differences += [
                Difference("analysis", f"risk {run.analysis_id}", problem)
                for problem in abridged(problems, _MOST_PROBLEMS)
            ]

    @property
    def limits(self) -> list[str]:
        return [
            f"{count(len(runs), 'risk run')} not recomputable, {why}: "
            f"{', '.join(abridged(runs, _MOST_PROBLEMS))}."
            for why, runs in self._passed_over.items()
        ]

    @cached_property
    def _results(self) -> dict[str, ResultRecord]:
        return {result.result_id: result for result in self._record.results}

    def _pass_over(self, run: AnalysisRecord, why: str) -> None:
        name = f"{run.analysis_id} of {moment(run.recorded_at)}"
        self._passed_over.setdefault(why, []).append(name)

    def _problems(self, run: AnalysisRecord) -> Iterator[str]:
        sha256 = snapshot_hash(run)
        if sha256 is None:
            if "formulas" in run.document:
                yield "it no longer names its model"
            else:
                self._pass_over(run, "as the version that ran then stored no model")
            return
        text = self._record.texts([sha256]).get(sha256)
        if text is None or text_hash(text) != sha256:
            yield f"its model ({sha256[:12]}) {'is missing' if text is None else 'was changed'}"
            return
        snapshot = read_snapshot(text)
        yield from self._input_problems(snapshot)
        if (method := run.inputs[MODEL_KEY]["method"]) != RISK_METHOD:
            yield f"its method is {method}, but this version knows only {RISK_METHOD}"
        elif snapshot.section["network"] and not find_spec("pgmpy"):
            self._pass_over(run, "without the `networks` extra")
        else:
            self.recomputed += 1
            yield from self._result_problems(run, sha256, snapshot)

    def _input_problems(self, snapshot: Snapshot) -> Iterator[str]:
        for name, stored in snapshot.inputs.items():
            if stored.result_id and (result := self._results.get(stored.result_id)):
                support = stored_support(result.support)
                stated = Quantity(
                    name, "", "", support, given=result.given, override=result.override
                )
                expected = stored_experts(result_input(result, stated))
                yield from mismatches(f"the input {name}", stored.experts, expected, _TOLERANCE)

    def _result_problems(
        self, run: AnalysisRecord, sha256: str, snapshot: Snapshot
    ) -> Iterator[str]:
        if self._last is None or self._last[0] != sha256:
            draws = draw(snapshot.model(), snapshot.distributions)
            estimates = tuple(stored.estimate for stored in snapshot.inputs.values())
            self._last = sha256, draws, json_ready(replace(describe(draws), estimates=estimates))
        _, draws, expected = self._last
        if since := run.document["since"]:
            start = starting_point(self._record, self._runs[since["analysis_id"]], snapshot)
            expected = expected | json_ready(start.compare(snapshot, draws))
        yield from mismatches("", _numbers(run.document), _numbers(expected), _TOLERANCE)


def _numbers(document: dict[str, Any]) -> dict[str, Any]:
    """Without the wording, which a later version may improve."""
    kept = {key: value for key, value in document.items() if key not in _NOT_COMPUTED}
    return kept | {
        "estimates": [each | {"warnings": None} for each in document["estimates"]],
        "changes": [each | {"cause": None} for each in document["changes"]],
        "since": document["since"] and document["since"] | {"recorded_at": None},
    }
