"""Tells which of the passages that a panel lost and gained are versions of one another."""

import re
from collections.abc import Sequence
from itertools import pairwise, product

from delphi_core.study.values import Evidence

# Of the shorter passage's pairs of words, the share that the other must have too.
_LEAST_SHARED = 0.4

Edit = tuple[list[Evidence], list[Evidence]]


def passage_edits(lost: Sequence[Evidence], gained: Sequence[Evidence]) -> list[Edit]:
    """Each edit's old and new passages. It can move a border, so either side may have several."""
    phrases = {one.id: set(pairwise(re.findall(r"\w+", one.text))) for one in (*lost, *gained)}
    sizes = {name: len(own) for name, own in phrases.items()}
    edit_of = {one.id: one.id for one in (*lost, *gained)}

    def join(old: Evidence, new: Evidence) -> None:
        before, after = edit_of[old.id], edit_of[new.id]
        edit_of.update({name: after for name, edit in edit_of.items() if edit == before})

    pairs = [(old, new) for old, new in product(lost, gained) if old.file == new.file]
    pairs.sort(key=lambda pair: -len(phrases[pair[0].id] & phrases[pair[1].id]))
    joined = set()
    for old, new in pairs:
        shared = phrases[old.id] & phrases[new.id]
        if len(shared) > _LEAST_SHARED * min(sizes[old.id], sizes[new.id]):
            join(old, new)
            joined |= {old.id, new.id}
            # Words are explained once, or boilerplate would tie every edit to every other.
            phrases[old.id] -= shared
            phrases[new.id] -= shared
    # What is left of a place was rewritten, if it is one passage on each side.
    left = [(old, new) for old, new in pairs if not joined & {old.id, new.id}]
    left = [(old, new) for old, new in left if old.place == new.place]
    for old, new in left:
        if sum(other.source == old.source for other, _ in left) == 1:
            join(old, new)

    edits: dict[str, Edit] = {}
    for side, passages in ((1, gained), (0, lost)):
        for passage in passages:
            edits.setdefault(edit_of[passage.id], ([], []))[side].append(passage)
    return list(edits.values())
