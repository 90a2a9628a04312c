"""Keeps Great Expectations in a process of its own, which lasts until this one ends.

Its import and its work then pass on another core, while the next table is read. It also has one
current context for a whole process, and would replace that of a user's own program.
"""

import atexit
import pickle
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from subprocess import DEVNULL, PIPE, Popen

from delphi_core.audit.findings import CheckResult
from delphi_core.audit.rules import Suite
from delphi_core.errors import DelphiError

# Ctrl-C never reaches this thread, so no answer is left in the pipe for the next question.
_in_turn = ThreadPoolExecutor(1, "validator")


def start_validator() -> None:
    """Have it get ready, without waiting for that."""
    _in_turn.submit(_process)


def submit_suite(suite: Suite) -> Future[CheckResult]:
    return _in_turn.submit(_ask, suite)


def _ask(suite: Suite) -> CheckResult:
    if _process().poll() is not None:
        _forget(_process())
    process = _process()
    assert process.stdin
    assert process.stdout
    try:
        pickle.dump(suite, process.stdin)
        process.stdin.flush()
        answer = pickle.load(process.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        _forget(process)
        answer = f"its process ended with status {process.returncode}"
    if not isinstance(answer, CheckResult):
        raise DelphiError(f"Great Expectations could not check {suite.name}: {answer}")
    return answer


@cache
def _process() -> Popen[bytes]:
    command = [sys.executable, "-P", "-m", "delphi_tasks.validator_process"]
    # In a session of its own, as Ctrl-C is for the command.
    process = Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True)
    atexit.register(_forget, process)
    return process


def _forget(process: Popen[bytes]) -> None:
    _process.cache_clear()
    if process.returncode is None:
        process.kill()
        process.communicate()
