"""Applies a suite with Great Expectations, in memory and offline."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import great_expectations as gx
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from delphi_core.audit.findings import CheckResult, SuiteResult, Violation
from delphi_core.audit.rules import NAME, Rule, Suite
from delphi_core.formatting import count, number

_MOST_NAMED = 100


def apply_suite(suite: Suite) -> CheckResult:
    failures = tuple(_violations(suite))
    counts = SuiteResult(suite.name, suite.table.height, len(suite.rules), len(failures))
    return CheckResult(success=not failures, suites=(counts,), failures=failures)


@cache
def _data_source() -> Any:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        progress_bars=ProgressBarsConfig(globally=False),
    )
    return gx.get_context(project_config=config, mode="ephemeral").data_sources.pandas_default


def _violations(suite: Suite) -> list[Violation]:
    batch = _data_source().read_dataframe(suite.table.to_pandas())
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
