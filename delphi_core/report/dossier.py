"""The audit dossier: all that a reviewer needs to follow each estimate back to its evidence."""

from collections import Counter
from collections.abc import Sequence

from delphi_core.audit.history import diffs
from delphi_core.grouping import grouped
from delphi_core.report import provenance
from delphi_core.report.chapters import chapter
from delphi_core.report.notices import Notice
from delphi_core.report.page import render
from delphi_core.report.state import ReportState

# With more quantities, each is folded, so that the page stays quick.
_MOST_UNFOLDED = 25


def dossier(state: ReportState, notices: Sequence[Notice]) -> str:
    record, results = state.record, state.results
    chapters = [chapter(record, result, state.timelines[name]) for name, result in results.items()]
    uses = Counter(item for result in results.values() for item in result.evidence.items())
    contexts = dict.fromkeys(one.inputs["context"] for one in chapters if one.inputs)
    edits = Counter(e for one in chapters for change in one.history for e in change.evidence)
    explained = diffs(record, list(edits))
    # A risk run that is out of date is no fault of its quantities.
    faults = [notice for notice in notices if notice.kind != "Out of date"]
    return render(
        "dossier",
        state,
        notices,
        chapters=chapters,
        is_folded=len(chapters) > _MOST_UNFOLDED,
        anchors={name: f"q{index}" for index, name in enumerate(results, start=1)},
        notices_of=grouped((name, notice) for notice in faults for name in notice.quantities),
        contexts=list(contexts),
        texts=record.intact_texts([*contexts, *(sha256 for _, sha256 in uses)]),
        shared={
            item: (f"e{n}", times) for n, (item, times) in enumerate(uses.items()) if times > 1
        },
        own_edits={edit: explained[edit] for edit, times in edits.items() if times == 1},
        shared_edits=[explained[edit] for edit, times in edits.items() if times > 1],
        usage=provenance.usage(record),
        prompts=provenance.prompts(record, results.values()),
        versions=provenance.versions(record),
    )
