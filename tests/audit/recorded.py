"""A record is made once for a module, whose tests each get a copy of it."""

from contextlib import contextmanager

import pytest

from tests.loopback import ModelServer
from tests.project import Project


@contextmanager
def recording(tmp_path_factory, respond):
    project = Project(tmp_path_factory.mktemp("record"))
    with ModelServer(respond) as server, pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.root)
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield project
        project.rows("SELECT 1")  # loads the warehouse
