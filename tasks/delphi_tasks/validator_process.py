"""The validator's own process: it reads suites, and writes a `CheckResult` for each."""

import pickle
import sys

from delphi_core.deferral import defer_imports
from delphi_core.tuning import collect_garbage_rarely

# Great Expectations does without these where they are absent, and else spends a second on them.
_UNUSED_BACKENDS = ("azure", "boto3", "botocore", "google", "pyspark", "sqlalchemy")
# It needs these only for charts and for kinds of expectation that no suite has.
SELDOM_USED = ("altair", "scipy.stats")


def _serve() -> None:
    verdicts, sys.stdout = sys.stdout.buffer, sys.stderr
    from delphi_tasks.expectations import apply_suite

    # An `EOFError` ends this, should the program that started it be killed.
    while True:
        pickle.dump(apply_suite(pickle.load(sys.stdin.buffer)), verdicts)
        verdicts.flush()


if __name__ == "__main__":
    collect_garbage_rarely()
    defer_imports(*SELDOM_USED)
    sys.modules.update(dict.fromkeys(_UNUSED_BACKENDS))  # type: ignore[arg-type]
    _serve()
