from pathlib import Path

import pytest

REFERENCE = Path(__file__).resolve().parents[3] / "shared" / "reference"


@pytest.fixture(scope="session")
def reference():
    """Finds a folder of public reference data, which is kept outside the repository."""

    def folder(name):
        if not (REFERENCE / name).is_dir():
            pytest.skip(f"no {name} reference data")
        return REFERENCE / name

    return folder
