"""Whatever befalls the process that validates, a suite gets its own verdict or a plain error."""

import subprocess
import sys
from dataclasses import replace

import polars
import pytest

from delphi_core.audit.findings import gathered
from delphi_core.audit.rules import Rule, Suite, between
from delphi_core.errors import DelphiError
from delphi_tasks.validator import submit_suite
from tests.project import eventually

TABLE = polars.DataFrame({"name": ["a", "b"], "size": [1.0, 5.0]})
SOUND = Suite("sound", TABLE, [between("it is small", "size", 0, 9)])
BROKEN = Suite("broken", TABLE, [between("it is small", "size", 0, 2)])


class EndsItsReader:
    def __reduce__(self):
        return sys.exit, (3,)


def test_a_fault_or_an_ended_process_is_an_error_for_that_suite_alone():
    unknown = replace(SOUND, rules=[Rule("it is odd", "ExpectNothingOfTheKind", {})])
    fatal = replace(SOUND, table=EndsItsReader())
    first, faulty, ended, *later = map(submit_suite, [BROKEN, unknown, fatal, SOUND, BROKEN])
    with pytest.raises(DelphiError, match=r"could not check sound: .*ExpectNothingOfTheKind"):
        faulty.result()
    with pytest.raises(DelphiError, match="could not check sound: its process ended"):
        ended.result()
    result = gathered([first, *later])
    assert [(one.suite, one.failed) for one in result.suites] == [
        ("broken", 1),
        ("sound", 0),
        ("broken", 1),
    ]
    assert not result.success
    assert {failure.rows for failure in result.failures} == {("b (size 5)",)}


def test_it_ends_with_a_program_that_is_killed():
    program = (
        "import os; from delphi_tasks import validator; "
        "print(validator._process().pid, flush=True); os._exit(1)"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    state = ["ps", "-o", "state=", "-p", str(int(done.stdout))]
    eventually(lambda: subprocess.run(state, capture_output=True).stdout.strip() in (b"", b"Z"))
