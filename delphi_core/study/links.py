"""Checks what quantities say of each other: unique ids, and what each one follows."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from delphi_core.errors import suggestion
from delphi_core.formatting import abridged
from delphi_core.study.quantities import Draft
from delphi_core.study.values import Panel


def check_links(drafts: Sequence[Draft], panels: Mapping[str | None, Panel]) -> None:
    spellings = set()
    for draft in drafts:
        if draft.entry.id.casefold() in spellings:
            raise draft.blame("id", f"duplicate id {draft.entry.id!r}")
        spellings.add(draft.entry.id.casefold())

    position = {draft.entry.id: index for index, draft in enumerate(drafts)}
    for index, draft in enumerate(drafts):
        baseline, panel = draft.entry.relative_to, panels[draft.panel]
        if baseline is None:
            continue
        if baseline not in position:
            cause = f"there is no quantity {baseline!r}.{suggestion(baseline, position)}"
        elif panel.memory == "sequential" and position[baseline] > index:
            cause = f"sequential memory asks in file order, so {baseline!r} must come first"
        elif panel.pool == "cooke" and (draft.entry.known or panel.memory == "sequential"):
            cause = "under cooke, relative_to is for non-seed quantities and independent memory"
        else:
            continue
        raise draft.blame("relative_to", cause)
    _refuse_cycles({draft.entry.id: draft for draft in drafts})
    if len(panels) > 1:
        _refuse_deadlocks(drafts, panels)


def _refuse_deadlocks(drafts: Sequence[Draft], panels: Mapping[str | None, Panel]) -> None:
    """By way of another panel, a sequence can come to wait for one of its own later quantities."""
    order: TopologicalSorter[str] = TopologicalSorter()
    last: dict[str | None, str] = {}
    for draft in (each for each in drafts if not each.entry.given):
        order.add(draft.entry.id, *filter(None, [draft.entry.relative_to, last.get(draft.panel)]))
        if panels[draft.panel].memory == "sequential":
            last[draft.panel] = draft.entry.id
    try:
        order.prepare()
    except CycleError as error:
        circle = error.args[1][1:]
        first = next(each for each in drafts if each.entry.id in circle and each.entry.relative_to)
        raise first.blame(
            "relative_to",
            f"with sequential memory, these wait for each other: {', '.join(abridged(circle, 5))}. "
            "Put each baseline before what follows it",
        ) from None


def _refuse_cycles(drafts: dict[str, Draft]) -> None:
    walk_of: dict[str, str] = {}
    for start in drafts:
        name: str | None = start
        while name is not None and name not in walk_of:
            walk_of[name] = start
            name = drafts[name].entry.relative_to
        if name is not None and walk_of[name] == start:
            raise drafts[name].blame("relative_to", f"{name!r} ends up relative to itself")
