"""What a data-quality check found."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from delphi_core.errors import DelphiError

_MOST_QUOTED = 5


@dataclass(frozen=True)
class Violation:
    """A rule that `count` rows break. `rows` names the first hundred, with their values."""

    suite: str
    rule: str
    count: int
    rows: tuple[str, ...]

    def __str__(self) -> str:
        more = f"; and {self.count - _MOST_QUOTED:,} more" if self.count > _MOST_QUOTED else ""
        return (
            f"{self.suite}: expected that {self.rule}: {'; '.join(self.rows[:_MOST_QUOTED])}{more}"
        )


@dataclass(frozen=True)
class SuiteResult:
    suite: str
    rows: int
    rules: int
    failed: int


@dataclass(frozen=True)
class CheckResult:
    success: bool
    suites: tuple[SuiteResult, ...]
    failures: tuple[Violation, ...]
    warnings: tuple[str, ...] = ()


def gathered(pending: Sequence[Future[CheckResult]]) -> CheckResult:
    """The results of several suites as one."""
    results = [future.result() for future in pending]
    return CheckResult(
        success=all(result.success for result in results),
        suites=tuple(suite for result in results for suite in result.suites),
        failures=tuple(failure for result in results for failure in result.failures),
    )


class CheckFailed(DelphiError):
    def __init__(self, result: CheckResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        return "\n  ".join(["a data-quality check failed.", *map(str, self.result.failures)])
