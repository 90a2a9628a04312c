"""Keeps Great Expectations in a process of its own, which lasts until this one ends.

Its import and its work then pass on another core, while the next table is read. It also has one
current context for a whole process, and would replace that of a user's own program.
"""

import atexit
import os
import pickle
import sys
from concurrent.futures import Future
from functools import cache
from queue import SimpleQueue
from subprocess import PIPE, Popen
from tempfile import TemporaryFile
from threading import Thread

from delphi_core.audit.findings import CheckResult
from delphi_core.audit.rules import Suite
from delphi_core.errors import DelphiError


def start_validator() -> None:
    """Have it get ready, without waiting for that."""
    _validator()


def submit_suite(suite: Suite) -> Future[CheckResult]:
    verdict: Future[CheckResult] = Future()
    _validator().waiting.put((suite, verdict))
    return verdict


@cache
def _validator() -> "_Validator":
    return _Validator()


class _Validator:
    """Asks from one thread, which Ctrl-C never reaches, so that no answer is left in the pipe."""

    def __init__(self) -> None:
        self.waiting: SimpleQueue[tuple[Suite, Future[CheckResult]] | None] = SimpleQueue()
        self._child = _Child()
        self._is_closed = False
        self._thread = Thread(target=self._ask_in_turn, daemon=True)
        self._thread.start()
        atexit.register(self._close)

    def _ask_in_turn(self) -> None:
        while (submitted := self.waiting.get()) and not self._is_closed:
            suite, verdict = submitted
            try:
                if self._child.process.poll() is not None:
                    self._child.end()
                    self._child = _Child()
                verdict.set_result(self._child.ask(suite))
            except Exception as error:
                verdict.set_exception(error)

    def _close(self) -> None:
        self._is_closed = True
        self.waiting.put(None)
        self._child.process.kill()
        self._thread.join()
        self._child.end()


class _Child:
    def __init__(self) -> None:
        self._log = TemporaryFile()  # noqa: SIM115
        self.process = Popen(
            [sys.executable, "-P", "-m", "delphi_tasks.validator_process"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            stdin=PIPE,
            stdout=PIPE,
            stderr=self._log,
            start_new_session=True,  # Ctrl-C is for the command
        )

    def ask(self, suite: Suite) -> CheckResult:
        assert self.process.stdin
        assert self.process.stdout
        try:
            pickle.dump(suite, self.process.stdin)
            self.process.stdin.flush()
            verdict: CheckResult = pickle.load(self.process.stdout)
        except Exception as error:
            # Whatever it has yet to say would be taken for the next suite's verdict.
            cause = self.end() or f"its process gave no answer ({error})"
            raise DelphiError(f"Great Expectations could not check {suite.name}: {cause}") from None
        return verdict

    def end(self) -> str:
        """Return the last line of its log, which names a fault that ended it."""
        if self._log.closed:
            return ""
        self.process.kill()
        self.process.communicate()
        with self._log as log:
            log.seek(0)
            return log.read().decode(errors="replace").strip().rpartition("\n")[2]
