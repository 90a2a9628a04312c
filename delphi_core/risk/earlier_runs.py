"""Finds the stored run that another is compared with, and compares them."""

from dataclasses import dataclass
from datetime import datetime

from delphi_core.audit.archive import StudyArchive
from delphi_core.errors import BadInput
from delphi_core.estimates.moves import judge_move
from delphi_core.formatting import moment
from delphi_core.risk.attribution import split_change
from delphi_core.risk.draws import ModelDraws, draw
from delphi_core.risk.risk_result import EarlierRun, HeadlineChange, stored_result
from delphi_core.risk.snapshot import Snapshot, read_snapshot
from delphi_core.risk.study_inputs import MODEL_KEY
from delphi_core.store.catalogue import AnalysisRecord


@dataclass(frozen=True)
class RunComparison:
    since: EarlierRun
    changes: tuple[HeadlineChange, ...]


@dataclass(frozen=True)
class StartingPoint:
    """An earlier run, with all that is needed of the record to compare a later one with it."""

    run: EarlierRun
    output: str
    snapshot: Snapshot
    within_noise: frozenset[str]

    def compare(self, snapshot: Snapshot, draws: ModelDraws) -> RunComparison:
        changes = split_change(
            self.snapshot, self.output, self.run.mean, snapshot, draws, self.within_noise
        )
        return RunComparison(self.run, changes)


def risk_runs(record: StudyArchive) -> list[AnalysisRecord]:
    return [analysis for analysis in record.analyses if analysis.kind == "risk"]


def snapshot_hash(run: AnalysisRecord) -> str | None:
    """None for a run that did not store its model."""
    found: str | None = run.inputs.get(MODEL_KEY, {}).get("model")
    return found


def snapshot_of(record: StudyArchive, run: AnalysisRecord) -> Snapshot:
    sha256 = str(snapshot_hash(run))
    return read_snapshot(record.intact_texts([sha256])[sha256])


def run_before(record: StudyArchive, day: datetime) -> AnalysisRecord:
    runs = risk_runs(record)
    earlier = [run for run in runs if run.recorded_at < day]
    if earlier and snapshot_hash(earlier[-1]):
        return earlier[-1]
    cause = (
        f"the last risk run before then, of {moment(earlier[-1].recorded_at)}, was made by an "
        "older version, which did not store its model"
        if earlier
        else f"there is no risk run before {moment(day)}"
    )
    first = next(filter(snapshot_hash, runs), None)
    advice = (
        f"The first that can be compared with is of {moment(first.recorded_at)}."
        if first
        else "Run `delphi risk` now, and later runs can be compared with it."
    )
    raise BadInput(f"--since: {cause}. {advice}")


def starting_point(record: StudyArchive, run: AnalysisRecord, later: Snapshot) -> StartingPoint:
    """The run's output with the name of the later headline, or else its own headline."""
    headline, result = later.section["headline"], stored_result(run.document)
    means = {output.name: output.mean for output in result.outputs}
    output = headline["output"]
    if output not in means and result.headline:
        output = result.headline.output
    when = moment(run.recorded_at)
    if output not in means:
        raise BadInput(f"--since: the run of {when} has no headline, and no output {output}.")
    if result.headline and result.headline.output == output:
        units = {result.headline.unit.casefold(), headline["unit"].casefold()} - {""}
        if len(units) > 1:
            raise BadInput(
                f"--since: the headline was in {result.headline.unit} in the run of {when}, and "
                f"is in {headline['unit']} now, so the two cannot be compared."
            )
    snapshot = snapshot_of(record, run)
    earlier = EarlierRun(run.analysis_id, run.recorded_at, means[output])
    return StartingPoint(earlier, output, snapshot, _within_noise(record, snapshot, later))


def _within_noise(record: StudyArchive, old: Snapshot, new: Snapshot) -> frozenset[str]:
    pairs = {
        name: (old.inputs[name].result_id, new.inputs[name].result_id)
        for name in old.inputs.keys() & new.inputs.keys()
        if old.inputs[name].experts != new.inputs[name].experts
    }
    results = {result.result_id: result for result in record.results} if pairs else {}
    return frozenset(
        name
        for name, (before, after) in pairs.items()
        if before in results and after in results
        if judge_move(results[before], results[after], record.transcripts.__getitem__) is False
    )


def what_changed(
    record: StudyArchive, run: AnalysisRecord, since: datetime | None = None
) -> RunComparison | None:
    """How a stored run's headline differs from that of the last run before `since`.

    Without `since`, the comparison is the one that the run was asked for or, failing that, with the
    last run that had another headline. None if there is no such run, or it cannot be compared.
    """
    result = stored_result(run.document)
    if result.headline is None:
        return None
    runs = risk_runs(record)
    earlier = runs[: [each.analysis_id for each in runs].index(run.analysis_id)]
    if since:
        earlier = [each for each in runs if each.recorded_at < since]
    elif result.since:
        earlier = [each for each in earlier if each.analysis_id == result.since.analysis_id]
    else:
        mean = result.headline.mean
        earlier = [e for e in earlier if (e.document.get("headline") or {}).get("mean") != mean]
    if not (earlier and snapshot_hash(earlier[-1])):
        return None
    if result.since and result.since.analysis_id == earlier[-1].analysis_id:
        return RunComparison(result.since, result.changes)
    snapshot = snapshot_of(record, run)
    try:
        start = starting_point(record, earlier[-1], snapshot)
        return start.compare(snapshot, draw(snapshot.model(), snapshot.distributions))
    except BadInput:
        return None
