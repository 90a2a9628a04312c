"""The validator's own process. It answers each suite with a `CheckResult`, or says why not."""

import pickle
import sys
from contextlib import suppress
from importlib import import_module

from delphi_core.deferral import defer_imports
from delphi_core.tuning import collect_garbage_rarely

# Great Expectations does without these where they are absent, and else spends a second on them.
_UNUSED_BACKENDS = ("azure", "boto3", "botocore", "google", "pyspark", "sqlalchemy")
# It needs these only for charts and for kinds of expectation that no suite has.
_SELDOM_USED = ("altair", "jsonschema", "requests", "scipy.stats")
_EXPECTATIONS = "delphi_tasks.expectations"


def _serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    # A fault in this import is met again below, where it can be told.
    with suppress(Exception):
        import_module(_EXPECTATIONS)
    while True:
        suite = pickle.load(sys.stdin.buffer)
        try:
            answer = import_module(_EXPECTATIONS).apply_suite(suite)
        except Exception as error:
            answer = f"{type(error).__name__}: {error}"
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    collect_garbage_rarely()
    defer_imports(*_SELDOM_USED)
    sys.modules.update(dict.fromkeys(_UNUSED_BACKENDS))  # type: ignore[arg-type]
    with suppress(EOFError):
        _serve()
