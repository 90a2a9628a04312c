"""The audit dossier: all that a reviewer needs to follow each estimate back to its evidence."""

from collections import Counter
from collections.abc import Sequence

from delphi_core.audit.archive import StudyArchive
from delphi_core.audit.history import diffs
from delphi_core.formatting import abridged
from delphi_core.grouping import grouped
from delphi_core.report import provenance
from delphi_core.report.chapters import Chapter, chapter
from delphi_core.report.highlights import EvidenceKey, Highlights
from delphi_core.report.libraries import Libraries
from delphi_core.report.notices import Notice
from delphi_core.report.page import render
from delphi_core.report.state import ReportState

# With more quantities, each is folded, so that the page stays quick.
_MOST_UNFOLDED = 25


def dossier(state: ReportState, notices: Sequence[Notice]) -> str:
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
    edits = Counter(e for one in chapters for change in one.history for e in change.evidence)
    explained = diffs(record, list(edits), whole=True)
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
        homes={item: f"e{n}" for n, item in enumerate(uses)},
        shared={item: times for item, times in uses.items() if times != 1},
        titles=_titles(record, chapters, list(uses)),
        marked=highlights.marked,
        libraries=libraries,
        own_edits={edit: explained[edit] for edit, times in edits.items() if times == 1},
        shared_edits={
            edit: (f"d{n}", explained[edit].diff) for n, edit in enumerate(edits) if edits[edit] > 1
        },
        usage=provenance.usage(record),
        prompts=provenance.prompts(record, results.values()),
        versions=provenance.versions(record),
    )


def _titles(
    record: StudyArchive, chapters: Sequence[Chapter], items: Sequence[EvidenceKey]
) -> dict[EvidenceKey, str]:
    """The same passage can be in the documents of several quantities, under several names."""
    names = grouped(dict.fromkeys(pair for one in chapters for pair in one.names.items()))
    for name, passage in record.latest_passages.items():
        names.setdefault(name, [passage.with_text("").source])
    return {item: " · ".join(abridged(names.get(item[0], item[:1]), 3)) for item in items}
