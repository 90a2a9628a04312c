import shutil

import pytest


@pytest.fixture
def record(original, folder):
    """A copy of the module's `original`, with no model server and no key."""
    shutil.copytree(original, folder.root, dirs_exist_ok=True)
    return folder
