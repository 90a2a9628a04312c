"""Wrote surface.json.

Only commit 3045185 may write it. Copy this folder into a checkout of that commit, and there run
`python -m tests.release.write_surface`.
"""

import json
import tempfile
from contextlib import chdir
from pathlib import Path

from tests.project import Project
from tests.release.surface import SNAPSHOT, declared, observed


def main():
    # The tests' own settings: a temporary Prefect profile, and no telemetry.
    from tests.conftest import PREFECT_HOME, lease_server

    with lease_server(PREFECT_HOME, print) as address:
        from prefect.settings import PREFECT_API_URL, temporary_settings

        api = f"{address}/api"
        with (
            temporary_settings({PREFECT_API_URL: api}),
            tempfile.TemporaryDirectory() as folder,
            chdir(folder),
        ):
            surface = declared() | observed(Project(Path(folder)), api)
    SNAPSHOT.write_text(json.dumps(surface, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
