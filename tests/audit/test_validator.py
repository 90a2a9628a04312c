"""Whatever befalls the process that validates, a suite gets its own verdict or a plain error."""

import os
import subprocess
import sys
from dataclasses import replace
from operator import getitem

import polars
import pytest

from delphi_core.audit.findings import gathered
from delphi_core.audit.rules import Rule, Suite, between
from delphi_core.errors import DelphiError
from delphi_tasks.validator import submit_suite
from tests.project import eventually, is_at_work

TABLE = polars.DataFrame({"name": ["a", "b"], "size": [1.0, 5.0]})
SOUND = Suite("sound", TABLE, [between("it is small", "size", 0, 9)])
BROKEN = Suite("broken", TABLE, [between("it is small", "size", 0, 2)])


class Garbles:
    """Whoever unpickles this writes ahead of its answer."""

    name = "garbled"

    def __init__(self, suite):
        self.suite = suite

    def __reduce__(self):
        return getitem, ([self.suite, Writes()], 0)


class Writes:
    def __reduce__(self):
        return os.write, (1, b"Informative line\n")


def test_a_fault_or_a_garbled_answer_is_an_error_for_that_suite_alone():
    unknown = replace(SOUND, rules=[Rule("it is odd", "ExpectNothingOfTheKind", {})])
    first, faulty, garbled, *later = map(
        submit_suite, [BROKEN, unknown, Garbles(SOUND), BROKEN, SOUND]
    )
    with pytest.raises(DelphiError, match=r"could not check sound: .*ExpectNothingOfTheKind"):
        faulty.result()
    with pytest.raises(DelphiError, match="could not check garbled: its process gave no answer"):
        garbled.result()
    result = gathered([first, *later])
    assert [(one.suite, one.failed) for one in result.suites] == [
        ("broken", 1),
        ("broken", 1),
        ("sound", 0),
    ]
    assert not result.success
    assert {failure.rows for failure in result.failures} == {("b (size 5)",)}


PROGRAM = """
import os, psutil
from delphi_core.audit.rules import Suite
from delphi_tasks.validator import start_validator, submit_suite

start_validator()
[child] = psutil.Process().children()
print(child.pid, flush=True)
"""


@pytest.mark.parametrize(
    "ending",
    ["child.suspend(); submit_suite(Suite('any', None, []))", "os._exit(0)"],
    ids=["stuck", "killed"],
)
def test_it_ends_with_the_program_and_does_not_hold_that_up(ending):
    child = int(subprocess.check_output([sys.executable, "-c", PROGRAM + ending], timeout=120))
    eventually(lambda: not is_at_work(child))
