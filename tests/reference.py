"""Public reference data, which is kept outside the repository."""

from pathlib import Path

import pytest


def reference(name):
    """The folder of that name. Without it, the test is skipped."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "reference" / name
    if not folder.is_dir():
        pytest.skip(f"no {name} reference data")
    return folder
