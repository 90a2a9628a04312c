"""Tables for the Prefect UI."""

import re
from collections.abc import Sequence
from contextlib import suppress

import httpx
from prefect.artifacts import create_table_artifact

from delphi_core.hashing import text_hash

# The UI draws every row at once.
_MAX_ROWS = 1000
# The UI reads each cell as Markdown. An underscore inside a word, as in most ids, is no markup.
_MARKUP = re.compile(r"[\\`*\[\]<&~]|(?<![^\W_])_|_(?![^\W_])|^[#>]|^[-+](?= )")


def as_text(cell: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(cell.split()))


def slug(name: str) -> str:
    """A name in the letters that Prefect allows. A hash keeps apart names that lose others."""
    kept = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:80]
    return kept if kept == name else f"{kept}-{text_hash(name)[:6]}".lstrip("-")


def publish_table(
    kind: str, subject: str, rows: Sequence[dict[str, str]], description: str
) -> None:
    """`description` is Markdown, so it must hold no text from users or models."""
    if len(rows) > _MAX_ROWS:
        description += f" The first {_MAX_ROWS:,} of {len(rows):,} rows; the warehouse has all."
    table = [{name: as_text(cell) for name, cell in row.items()} for row in rows[:_MAX_ROWS]]
    # A table only shows a result, which must not be lost with the server.
    with suppress(httpx.HTTPError):
        create_table_artifact(table, key=f"{slug(subject)}-{kind}", description=description)
