"""Checks what quantities say of each other: unique ids, and what each one follows."""

from collections.abc import Sequence

from delphi_core.errors import suggestion
from delphi_core.study.quantities import Draft
from delphi_core.study.values import Panel


def check_links(drafts: Sequence[Draft], panel: Panel) -> None:
    spellings = set()
    for draft in drafts:
        if draft.entry.id.casefold() in spellings:
            raise draft.blame("id", f"duplicate id {draft.entry.id!r}")
        spellings.add(draft.entry.id.casefold())

    position = {draft.entry.id: index for index, draft in enumerate(drafts)}
    for index, draft in enumerate(drafts):
        baseline = draft.entry.relative_to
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


def _refuse_cycles(drafts: dict[str, Draft]) -> None:
    walk_of: dict[str, str] = {}
    for start in drafts:
        name: str | None = start
        while name is not None and name not in walk_of:
            walk_of[name] = start
            name = drafts[name].entry.relative_to
        if name is not None and walk_of[name] == start:
            raise drafts[name].blame("relative_to", f"{name!r} ends up relative to itself")
