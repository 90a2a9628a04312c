"""The places that a link can lead to. Each is made from ids, so it is the same in later pages."""

import re
from collections import Counter
from collections.abc import Collection

from delphi_core.audit.history import EvidenceChange
from delphi_core.hashing import digest

# A piece of evidence: its id, and its text's hash.
EvidenceKey = tuple[str, str]


def anchor(kind: str, name: str) -> str:
    """`q-loss_A`, `q-loss--A` for loss-A, `q-loss-20-A` for "loss A". No two names share one."""
    spelt = re.sub(r"[^A-Za-z0-9_-]|(-)", lambda c: "--" if c[1] else f"-{ord(c[0]):x}-", name)
    return f"{kind}-{spelt}"


def content_anchor(kind: str, *content: object) -> str:
    """For what has no id. Once its content changes, an old link leads nowhere, and not astray."""
    return f"{kind}-{digest(content)[:12]}"


def evidence_anchors(items: Collection[EvidenceKey]) -> dict[EvidenceKey, str]:
    """Several texts can have one id, as the rows of a family have."""
    texts = Counter(name for name, _ in items)
    return {
        (name, sha256): anchor("e" if texts[name] == 1 else f"e{sha256[:12]}", name)
        for name, sha256 in items
    }


def edit_anchor(edit: EvidenceChange) -> str:
    old, new = (edit.old_sha256, *edit.further_old), (edit.new_sha256, *edit.further_new)
    return content_anchor("d", edit.id, edit.source, old, new)
