"""The command's exit statuses, streams and start-up, and the public interface."""

import json
import os
import subprocess
import sys

import pytest

import scalable_delphi as delphi
from tests.loopback import Failure, answer
from tests.project import MODEL, question

HEAVY = ("prefect", "openai", "anthropic", "scipy", "polars", "pandas", "great_expectations")


def test_init_run_status_and_sql(project, server):
    server.respond = lambda call: (
        None if call.is_mediator else answer(1e-6, 1e-7, 1e-5, "[bold]\x1b[2J")
    )
    project.command("init")
    done = project.command("run", "study.yaml", "--model", MODEL)
    assert "login_stolen      elicited     1e-06  1e-07 to 1e-05  1e-06 to 1e-06" in done.stdout
    assert "round 2: mean 1e-06" in done.stdout
    assert "collapsed on one value" in done.stderr
    assert "[bold]\\x1b[2J" in project.command("sql", "SELECT rationale FROM judgements").stdout

    # With nothing to do, no command imports Prefect, an SDK or a numerical library.
    commands = [
        ["run", "study.yaml", "--model", MODEL],
        ["status", "study.yaml"],
        ["sql", "SELECT 1 AS a, 2 AS a"],
    ]
    documents = []
    for arguments in [*([*command, "--json"] for command in commands), ["--help"]]:
        done = project.command(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "typer" in imported
        assert not imported & set(HEAVY)
        documents.append(done.stdout)
    run, status, rows = map(json.loads, documents[:3])
    assert (
        run["quantities"][0].items()
        >= {
            "quantity": "login_stolen",
            "status": "reused",
            "estimate": 1e-6,
            "n_experts": 5,
        }.items()
    )
    assert status["quantities"][0] == {
        "quantity": "login_stolen",
        "stale": True,
        "reason": "a model or its endpoint changed",
        "approval": None,
        "approved_by": None,
        "waiting_for": [],
        "waiting_round": None,
    }
    assert rows == [{"a": 1, "a_1": 2}]


def test_a_bad_key_is_one_line_and_exit_1(project, server):
    server.respond = lambda _: Failure(401, {"message": "Incorrect key: sk-chat-secret"})
    project.study([question("a"), question("b")])
    errors = project.command("run", "study.yaml", expect=1).stderr
    refused = "the key in DELPHI_CHAT_API_KEY was refused (HTTP 401: Incorrect key: [key])"
    assert errors == f"error: chat:stand-in: {refused}.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "gone.yaml"], "gone.yaml: no such file"),
        (["run", "study.yaml", "--model", "gpt"], "--model: 'gpt' is not openai:ID"),
        (["sql", "SELECT 1"], "no such warehouse"),
        (["status", "study.yaml", "--warehouse", "study.yaml"], "cannot use it as a warehouse"),
        (["init"], "study.yaml: this file exists already"),
    ],
)
def test_bad_input_is_exit_2(folder, arguments, message):
    folder.study()
    done = folder.command(*arguments, expect=2)
    assert message in done.stderr
    assert not done.stdout


def test_telemetry_is_off_unless_the_user_turns_it_on():
    script = (
        "import os, delphi_flows; "
        "print(os.getenv('PREFECT_SERVER_ANALYTICS_ENABLED'), os.getenv('DO_NOT_TRACK'))"
    )
    for given, expected in [
        ({}, "false 1\n"),
        ({"PREFECT_SERVER_ANALYTICS_ENABLED": "true"}, "true None\n"),
    ]:
        assert (
            subprocess.check_output([sys.executable, "-c", script], env=given, text=True)
            == expected
        )


def test_every_public_name_can_be_imported_and_no_other():
    assert all(callable(getattr(delphi, name)) for name in delphi.__all__)
    assert not hasattr(delphi, "load_study")
