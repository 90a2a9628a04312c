"""Applies suites with Great Expectations, in memory and offline."""

import threading
from collections.abc import Sequence
from typing import Any

from delphi_core.audit.findings import CheckResult, SuiteResult, Violation
from delphi_core.audit.rules import NAME, Rule, Suite
from delphi_core.formatting import count, number

_MOST_NAMED = 100
# Great Expectations keeps one current context for the whole process.
_one_at_a_time = threading.Lock()


def validate(suites: Sequence[Suite]) -> CheckResult:
    with _one_at_a_time:
        source = _data_source()
        found = [_violations(source, suite) for suite in suites]
    return CheckResult(
        success=not any(found),
        suites=tuple(
            SuiteResult(suite.name, suite.table.height, len(suite.rules), len(violations))
            for suite, violations in zip(suites, found, strict=True)
        ),
        failures=tuple(violation for violations in found for violation in violations),
    )


def _data_source() -> Any:
    import great_expectations as gx
    from great_expectations.data_context.types.base import (
        DataContextConfig,
        InMemoryStoreBackendDefaults,
        ProgressBarsConfig,
    )

    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
    )
    return gx.get_context(project_config=config, mode="ephemeral").data_sources.pandas_default


def _violations(source: Any, suite: Suite) -> list[Violation]:
    import great_expectations as gx

    batch = source.read_dataframe(suite.table.to_pandas())
    expectations = [
        getattr(gx.expectations, rule.expectation)(**rule.arguments, meta={"rule": place})
        for place, rule in enumerate(suite.rules)
    ]
    outcome: Any = batch.validate(
        gx.ExpectationSuite(suite.name, expectations=expectations),
        result_format={"result_format": "SUMMARY", "partial_unexpected_count": _MOST_NAMED},
    )
    failed = {r.expectation_config.meta["rule"]: r for r in outcome.results if not r.success}
    return [_violation(suite, suite.rules[place], failed[place]) for place in sorted(failed)]


def _violation(suite: Suite, rule: Rule, outcome: Any) -> Violation:
    if "unexpected_count" not in outcome.result:
        found = count(suite.table.height, "row") if outcome.result else "it could not be evaluated"
        return Violation(suite.name, rule.text, 1, (found,))
    rows = suite.table[outcome.result["partial_unexpected_index_list"]].iter_rows(named=True)
    named = tuple(_described(row, rule.shown) for row in rows)
    return Violation(suite.name, rule.text, int(outcome.result["unexpected_count"]), named)


def _described(row: dict[str, Any], shown: Sequence[str]) -> str:
    values = ", ".join(f"{column} {number(row[column], 10)}" for column in shown)
    return f"{row[NAME]} ({values})" if values else str(row[NAME])
