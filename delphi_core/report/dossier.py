"""The audit dossier: all that a reviewer needs to follow each estimate back to its evidence."""

from collections import Counter
from collections.abc import Sequence

from delphi_core.audit.archive import StudyArchive
from delphi_core.audit.history import diffs
from delphi_core.estimates.result import ResultRecord
from delphi_core.formatting import abridged
from delphi_core.grouping import grouped
from delphi_core.report import provenance
from delphi_core.report.anchors import EvidenceKey, anchor, edit_anchor, evidence_anchors
from delphi_core.report.chapters import Chapter, chapter
from delphi_core.report.family_tables import family_key
from delphi_core.report.highlights import Highlights
from delphi_core.report.libraries import Libraries
from delphi_core.report.notices import Notice
from delphi_core.report.page import render
from delphi_core.report.period import Period
from delphi_core.report.state import ReportState

# With more quantities, each is folded, so that the page stays quick.
_MOST_UNFOLDED = 25
_FEWEST_RANKED = 3


def dossier(state: ReportState, period: Period | None, notices: Sequence[Notice]) -> str:
    record, results = state.record, state.results
    libraries, highlights = Libraries(record, results), Highlights()
    chapters = [
        chapter(record, result, state.timelines[name], libraries.uses.get(name), highlights)
        for name, result in results.items()
    ]
    uses = Counter(item for result in results.values() for item in result.evidence.items())
    # An expert may quote what it remembers of a quantity that has since moved on.
    uses.update(dict.fromkeys(highlights.items, 0))
    contexts = dict.fromkeys(one.inputs["context"] for one in chapters if one.inputs)
    edits = grouped(
        (edit, change.quantity)
        for one in chapters
        for change in one.history
        for edit in change.evidence
    )
    explained = diffs(record, list(edits), whole=True)
    # A risk run that is out of date is no fault of its quantities.
    faults = [notice for notice in notices if notice.kind != "Out of date"]
    return render(
        "dossier",
        state,
        notices,
        chapters=chapters,
        is_folded=len(chapters) > _MOST_UNFOLDED,
        period=period,
        anchors=_anchors(state),
        objected=sorted(
            (one for one in results.values() if one.objections),
            key=lambda one: -len(one.objections),
        ),
        by_size=_by_size(state),
        notices_of=grouped((name, notice) for notice in faults for name in notice.quantities),
        contexts=list(contexts),
        texts=record.intact_texts([*contexts, *(sha256 for _, sha256 in uses)]),
        homes=evidence_anchors(uses),
        shared={item: times for item, times in uses.items() if times != 1},
        titles=_titles(record, chapters, list(uses)),
        marked=highlights.marked,
        libraries=libraries,
        own_edits={edit: explained[edit] for edit, users in edits.items() if len(users) == 1},
        shared_edits={
            edit: (edit_anchor(edit), explained[edit].diff, users)
            for edit, users in edits.items()
            if len(users) > 1
        },
        usage=provenance.usage(record),
        prompts=provenance.prompts(record, results.values()),
        versions=provenance.versions(record),
    )


def _anchors(state: ReportState) -> dict[str, str]:
    """Where each name that a formula can hold is explained. A family goes by its `family_key`."""
    families = [family_key(name) for table in state.family_tables for name in table.families]
    outputs = map(family_key, state.risk_result.formulas) if state.risk_result else ()
    kinds = {"o": outputs, "f": families, "q": state.results}
    return {name: anchor(kind, name) for kind, names in kinds.items() for name in names}


def _by_size(state: ReportState) -> dict[str, list[ResultRecord]]:
    """The quantities of each unit, largest first. Different units cannot be compared."""
    largest_first = sorted(state.results.values(), key=lambda one: -one.in_force.estimate)
    units = grouped((result.unit, result) for result in largest_first)
    return {unit: results for unit, results in units.items() if len(results) >= _FEWEST_RANKED}


def _titles(
    record: StudyArchive, chapters: Sequence[Chapter], items: Sequence[EvidenceKey]
) -> dict[EvidenceKey, str]:
    """The same passage can be in the documents of several quantities, under several names."""
    names = grouped(dict.fromkeys(pair for one in chapters for pair in one.names.items()))
    for name, passage in record.latest_passages.items():
        names.setdefault(name, [passage.with_text("").source])
    return {item: " · ".join(abridged(names.get(item[0], item[:1]), 3)) for item in items}
