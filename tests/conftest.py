"""Tests never touch the user's own Prefect profile, keys or files."""

import os
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

import certifi
import hypothesis
import pytest

from delphi_core.tuning import collect_garbage_rarely

# On first use Hypothesis asks the collector who holds its generator, and warns if that is frozen.
hypothesis.find(hypothesis.strategies.just(1), bool, settings=hypothesis.settings(database=None))
collect_garbage_rarely()

UNUSED_SERVICES = (
    "CANCELLATION_CLEANUP",
    "FOREMAN",
    "LATE_RUNS",
    "PAUSE_EXPIRATIONS",
    "REPOSSESSOR",
    "TRIGGERS",
)

PROVIDER_PREFIXES = ("OPENAI_", "ANTHROPIC_", "AZURE_", "AWS_", "GOOGLE_", "CLOUD_ML_")

# Before Prefect is imported, which is when it reads its profile. Parallel workers inherit this.
IS_WORKER = "PYTEST_XDIST_WORKER" in os.environ
if not IS_WORKER:
    for name in list(os.environ):
        if name.startswith(("PREFECT_", "DELPHI_", *PROVIDER_PREFIXES)):
            del os.environ[name]
    os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="delphi-tests-")
    os.environ["XDG_STATE_HOME"] = os.environ["PREFECT_HOME"]
    # The clouds' libraries must neither read the user's credentials nor ask a metadata service.
    os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
    for name in (
        "AWS_CONFIG_FILE",
        "AWS_SHARED_CREDENTIALS_FILE",
        "BOTO_CONFIG",
        "CLOUDSDK_CONFIG",
    ):
        os.environ[name] = str(Path(os.environ["PREFECT_HOME"]) / "absent")
    # Every HTTP client parses its certificates when it is made, and loopback needs none of them.
    one_certificate = Path(os.environ["PREFECT_HOME"]) / "one.pem"
    one_certificate.write_text("".join(certifi.contents().partition("END CERTIFICATE-----\n")[:2]))
    os.environ["PREFECT_API_SSL_CERT_FILE"] = str(one_certificate)
    for service in UNUSED_SERVICES:
        os.environ[f"PREFECT_SERVER_SERVICES_{service}_ENABLED"] = "false"
PREFECT_HOME = Path(os.environ["PREFECT_HOME"])

from delphi_flows.runtime.local_server import lease_server  # noqa: E402
from tests.loopback import ModelServer  # noqa: E402
from tests.project import Project  # noqa: E402
from tests.quick_warehouse import created_by_copying, loaded_when_read  # noqa: E402
from tests.without_prefect import without_prefect  # noqa: E402


def pytest_unconfigure():
    if not IS_WORKER:
        shutil.rmtree(PREFECT_HOME, ignore_errors=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Only a test that asks for `prefect_api` runs its flows through Prefect."""
    with ExitStack() as stack:
        is_as_for_users = item.get_closest_marker("loads_at_once")
        if not is_as_for_users:
            stack.enter_context(created_by_copying())
        if "prefect_api" not in item.fixturenames:
            stack.enter_context(without_prefect())
            if not is_as_for_users:
                stack.enter_context(loaded_when_read())
        return (yield)


@pytest.fixture(scope="session")
def prefect_api():
    """The address of a real Prefect server's API, configured here and for subprocesses."""
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with (
        lease_server(PREFECT_HOME, lambda _: None) as address,
        pytest.MonkeyPatch.context() as patch,
        temporary_settings({PREFECT_API_URL: f"{address}/api"}),
    ):
        patch.setenv("PREFECT_API_URL", f"{address}/api")
        yield f"{address}/api"


@pytest.fixture
def server(monkeypatch):
    """The stand-in model server, with every provider pointed at it."""
    with ModelServer() as running:
        for name, value in running.environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setenv("SSL_CERT_FILE", os.environ["PREFECT_API_SSL_CERT_FILE"])
        yield running


@pytest.fixture
def folder(tmp_path, monkeypatch, request):
    """An empty working directory, for tests that call no model."""
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, lambda: request.getfixturevalue("prefect_api"))


@pytest.fixture
def project(folder, server):
    """An empty working directory, with a model server."""
    return folder
