"""The studies, journal and warehouse that the first release stored."""

import tarfile
from pathlib import Path

ARCHIVE = Path(__file__).resolve().with_name("format-1.tar.xz")
JOURNAL, WAREHOUSE = "warehouse.journal.sqlite", "warehouse.duckdb"


def unpack(folder, without=()):
    with tarfile.open(ARCHIVE) as archive:
        for member in archive:
            if member.name not in without:
                (folder / member.name).write_bytes(archive.extractfile(member).read())
