"""Numbered SQL migrations. A released file is never edited: a change is the next number.

The journal and the warehouse share their numbers, and at each number their tables and columns.
"""

from pathlib import Path
from typing import Literal

from delphi_core.errors import BadInput

MIGRATIONS = Path(__file__).with_name("migrations")


def pending_migrations(
    store: Literal["journal", "warehouse"], file: Path, version: int, target: int | None = None
) -> list[tuple[int, str]]:
    """The scripts that bring a file up from `version` to `target`. A newer file is refused."""
    scripts = {int(path.name[:3]): path for path in sorted((MIGRATIONS / store).glob("*.sql"))}
    if version > max(scripts):
        raise BadInput(
            f"{file}: a newer version of scalable-delphi wrote this {store} (format {version}; "
            f"this one reads up to {max(scripts)}). Upgrade to open it. It was left untouched."
        )
    return [
        (number, path.read_text("utf-8"))
        for number, path in scripts.items()
        if version < number <= (target or number)
    ]
