"""A wheel and a git URL each give a command that works outside the checkout."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.project import MODEL

REPOSITORY = Path(__file__).parents[1]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_beside_a_users_own_tasks_and_flows(
    project, prefect_api, tmp_path_factory, source
):
    scratch = tmp_path_factory.mktemp("installed")
    if source == "wheel":
        run(
            sys.executable,
            "-m",
            "build",
            "--wheel",
            "--no-isolation",
            "--outdir",
            scratch,
            REPOSITORY,
        )
        [requirement] = scratch.glob("*.whl")
    elif (REPOSITORY / ".git").exists():
        requirement = f"scalable-delphi @ git+{REPOSITORY.as_uri()}"
    else:
        pytest.skip("not a git checkout")

    # The dependencies are borrowed from this environment; its link to the checkout is not.
    python = scratch / "venv" / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", scratch / "venv")
    [packages] = scratch.glob("venv/lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run(
        sys.executable,
        "-m",
        "uv",
        "pip",
        "install",
        "--python",
        python,
        "--no-deps",
        "--no-build-isolation",
        "--no-cache",
        requirement,
    )

    for name in ("tasks.py", "flows/__init__.py", "data/__init__.py"):
        project.write(name, "raise SystemExit('the user has a module of this name')")
    beside = {"cwd": project.root, "env": os.environ | {"PYTHONPATH": str(project.root)}}
    assert str(packages) in run(python, "-c", "import delphi_flows; print(delphi_flows)", **beside)
    run(python.with_name("delphi"), "init", **beside)
    assert "22 calls" in run(
        python.with_name("delphi"), "run", "study.yaml", "--model", MODEL, **beside
    )
