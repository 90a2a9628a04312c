"""A user's working directory, and the ways in which a user works in it."""

import io
import json
import subprocess
import sys
import time
import urllib.request
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest import mock

import psutil
import pytest
import yaml

import scalable_delphi as delphi
from delphi_cli.app import main
from tests.loopback import answer

COMMAND = str(Path(sys.executable).with_name("delphi"))
COMMANDS_WITH_FLOWS = ("check", "evaluate", "risk", "run", "serve", "stress")
MODEL = "chat:stand-in"
ROLES = [
    "Applied Statistician",
    "Field Practitioner",
    "Insurance Actuary",
    "Reliability Engineer",
    "Independent Auditor",
]


def question(name, **keys):
    return {"id": name, "question": f"Will {name} happen?", **keys}


def by_seat(replies):
    """A stand-in whose experts give these replies, in the order of their seats."""

    def respond(call):
        reply = None if call.is_mediator else replies[ROLES.index(call.role)]
        return answer(reply) if isinstance(reply, float) else reply

    return respond


def eventually(check, seconds=90):
    """Return `check()` once it is true."""
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return found


def is_at_work(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def prefect_post(api, route, **body):
    request = urllib.request.Request(
        api + route, json.dumps(body).encode(), {"Content-Type": "application/json"}
    )
    with urllib.request.urlopen(request) as response:
        return json.load(response)


class Project:
    def __init__(self, root, start_prefect=lambda: None):
        self.root = root
        self._start_prefect = start_prefect

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def study(self, quantities=None, panel=None, file="study.yaml", **keys):
        """Write a study of the stand-in model; by default, of one quantity called `a`."""
        content = {
            "name": "trial",
            "panel": {"model": MODEL, **(panel or {})},
            "quantities": quantities or [question("a")],
            **keys,
        }
        return self.write(file, yaml.safe_dump(content, sort_keys=False))

    def run(self, **options):
        """Run study.yaml through the Python interface, and return its quantities by id."""
        self.result = delphi.run("study.yaml", **options)
        return {quantity.quantity: quantity for quantity in self.result.quantities}

    def stale(self, **options):
        return {
            q.quantity: q.reason
            for q in delphi.status("study.yaml", **options).quantities
            if q.stale
        }

    def rows(self, query, **options):
        return delphi.sql(query, **options).rows()

    def _command_line(self, arguments):
        if arguments and arguments[0] in COMMANDS_WITH_FLOWS:
            self._start_prefect()
        return [COMMAND, *map(str, arguments)]

    def start(self, *arguments, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(self._command_line(arguments), cwd=self.root, **pipes | options)

    def command(self, *arguments, expect=0, **options):
        """Run the installed `delphi` command to its end."""
        done = subprocess.run(
            self._command_line(arguments),
            cwd=self.root,
            capture_output=True,
            text=True,
            timeout=400,
            **options,
        )
        assert done.returncode == expect, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def invoke(self, *arguments, expect=0):
        """Run a command in this process, which spares the seconds that its imports take."""
        out, err = io.StringIO(), io.StringIO()
        with (
            mock.patch("sys.argv", ["delphi", *map(str, arguments)]),
            mock.patch("signal.signal"),
            chdir(self.root),
            redirect_stdout(out),
            redirect_stderr(err),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        assert ended.value.code == expect, out.getvalue() + err.getvalue()
        return subprocess.CompletedProcess(arguments, expect, out.getvalue(), err.getvalue())

    def json(self, *arguments, **options):
        return json.loads(self.invoke(*arguments, "--json", **options).stdout)
