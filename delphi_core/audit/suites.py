"""The suites for a warehouse: bounds, order, uniqueness, and the row counts of the design."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import polars

from delphi_core.audit.archive import StudyArchive
from delphi_core.audit.copies import compare
from delphi_core.audit.elicitations import place_of
from delphi_core.audit.recomputation import TOLERANCE, Recomputation
from delphi_core.audit.relation_checks import relation_checks
from delphi_core.audit.rules import (
    NAME,
    Suite,
    ascending,
    between,
    equal,
    present,
    row_count,
    unique,
)
from delphi_core.errors import DelphiError
from delphi_core.protocol.adaptive import SPREAD_LIMIT
from delphi_core.store.journal import Journal
from delphi_core.store.warehouse import Connection
from delphi_core.store.warehouse import tables as stored_tables

_IN_SCOPE = "($studies::VARCHAR[] IS NULL OR list_contains($studies::VARCHAR[], study))"
_QUANTITY = "concat_ws(' · ', study, nullif(experiment, ''), quantity)"
_ELICITATION = f"concat({_QUANTITY}, ' · elicitation ', elicitation_id)"
_BOUNDS = "(support ->> 'lower')::DOUBLE AS lower, (support ->> 'upper')::DOUBLE AS upper"
_DESIGNS = f"""
    designs AS (
        SELECT
            elicitation_id, {_ELICITATION} AS name, inputs -> 'support' AS support,
            (inputs ->> '$.panel.rounds')::INTEGER AS rounds,
            (inputs ->> '$.panel.quorum')::INTEGER AS quorum,
            json_array_length(inputs, '$.panel.personas')::BIGINT AS panel_size
        FROM elicitations WHERE {_IN_SCOPE}
    )"""

_ELICITATIONS = f"SELECT {_ELICITATION} AS name, elicitation_id FROM elicitations WHERE {_IN_SCOPE}"
_JUDGEMENTS = f"""
    WITH {_DESIGNS}
    SELECT
        concat(name, ' · round ', round, ' · ', if(kind = 'model', 'expert', kind), ' ', expert)
            AS name,
        {_BOUNDS}, low, estimate, high
    FROM judgements JOIN designs USING (elicitation_id)"""
_ROUNDS = f"""
    WITH {_DESIGNS}, answers AS (
        SELECT elicitation_id, round, count(*) AS found FROM judgements GROUP BY ALL
    )
    SELECT
        concat(name, ' · round ', round) AS name, coalesce(found, 0) AS judgements,
        json_array_length(seats)::BIGINT AS answered, quorum, panel_size,
        answered + json_array_length(people)::BIGINT AS panelists,
        answered + len(json_keys(missing)) AS answered_or_missing,
        panel_size - coalesce(json_array_length(early_stop, '$.not_needed')::BIGINT, 0) AS needed,
        (early_stop ->> 'spread')::DOUBLE AS spread
    FROM closings JOIN designs USING (elicitation_id)
    LEFT JOIN answers USING (elicitation_id, round)"""
_RESULTS = f"""
    WITH {_DESIGNS}, closed AS (SELECT elicitation_id, count(*) AS found FROM closings GROUP BY ALL)
    SELECT
        concat({_QUANTITY}, ' · result ', result_id) AS name, result_id,
        {_BOUNDS}, estimate, ci_low, ci_high, p05, p50, p95,
        (override ->> 'low')::DOUBLE AS override_low,
        (override ->> 'estimate')::DOUBLE AS override_estimate,
        (override ->> 'high')::DOUBLE AS override_high,
        coalesce(found, 0) AS closed_rounds,
        if(given IS NULL, coalesce((early_stop ->> 'round')::INTEGER, rounds), 0) AS designed_rounds
    FROM (SELECT * EXCLUDE (rounds) FROM results WHERE {_IN_SCOPE})
    LEFT JOIN (SELECT elicitation_id, rounds FROM designs) USING (elicitation_id)
    LEFT JOIN closed USING (elicitation_id)"""
# A study that waits for people, or is still running, owes no result yet. One that gave up does.
_STUDIES = f"""
    WITH own AS (
        SELECT study, elicitation_id FROM elicitations WHERE experiment = '' AND {_IN_SCOPE}
    ), answered AS (SELECT DISTINCT study FROM judgements WHERE experiment = ''),
    given_up AS (
        SELECT DISTINCT study FROM own JOIN failures USING (elicitation_id)
        WHERE cause <> 'transport' OR study NOT IN (FROM answered)
    )
    SELECT study AS name, count(result_id) AS panel_results
    FROM given_up JOIN own USING (study) LEFT JOIN results USING (study, elicitation_id)
    GROUP BY ALL"""
_CONTENTS = f"""
    SELECT DISTINCT coalesce(study, kind) AS name FROM (
        SELECT study, NULL AS kind FROM elicitations UNION ALL SELECT study, NULL FROM results
        UNION ALL SELECT study, NULL FROM readings
        UNION ALL SELECT study, kind FROM analyses WHERE kind <> 'check'
    ) WHERE {_IN_SCOPE}"""


def _row_counts(db: Connection) -> str:
    return " UNION ALL ".join(
        f"SELECT '{table}' AS name, count(*) AS rows, count(DISTINCT seq) AS distinct_rows, "
        f"coalesce(max(seq), 0) AS rows_loaded FROM {table}"
        for table in stored_tables(db)
    )


def _table(db: Connection, studies: list[str] | None, query: str) -> polars.DataFrame:
    table: polars.DataFrame = db.sql(query, params={"studies": studies}).pl()
    return table


def warehouse_suites(db: Connection, study: str | None) -> Iterator[Suite]:
    """The suites for one study, with its experiments, or for all."""
    studies = None if study is None else [study]
    table = partial(_table, db, studies)
    yield from [
        Suite("contents", table(_CONTENTS), [row_count("a study or an analysis is stored", 1)]),
        Suite(
            "tables",
            db.sql(_row_counts(db)).pl(),
            [
                equal("every row that was loaded is there", "distinct_rows", "rows_loaded"),
                equal("no row is there twice", "rows", "distinct_rows"),
            ],
        ),
        Suite(
            "studies with failures",
            table(_STUDIES),
            [between("the panel gave a result for some quantity", "panel_results", 1, None)],
        ),
        Suite(
            "elicitations",
            table(_ELICITATIONS),
            [unique("elicitation_id is unique", "elicitation_id")],
        ),
    ]
    yield from result_suites(db, studies)
    # A scheduled run has already warned of its study's broken relations, and must not fail.
    if study is None:
        yield from _relations(db)


def _relations(db: Connection) -> list[Suite]:
    rows = [
        (f"{study} · {check.text}", check.left, check.right, int(not check.holds))
        for (study,) in db.sql("SELECT DISTINCT study FROM relations ORDER BY study").fetchall()
        for check in relation_checks(StudyArchive(db, study))
        if check.holds is not None
    ]
    schema = {NAME: str, "left": float, "right": float, "broken": int}
    rule = between("the estimates meet the relation", "broken", 0, 0, shown=("left", "right"))
    return (
        [Suite("relations", polars.DataFrame(rows, schema, orient="row"), [rule])] if rows else []
    )


def result_suites(db: Connection, studies: list[str] | None) -> Iterator[Suite]:
    """The suites for results and the judgements behind them."""
    table = partial(_table, db, studies)
    with_results = table(f"SELECT DISTINCT study FROM results WHERE {_IN_SCOPE} ORDER BY study")
    yield from [
        Suite(
            "judgements",
            table(_JUDGEMENTS),
            [
                unique("an expert has one judgement a round"),
                *present("low", "estimate", "high"),
                *ascending("lower", "low", "estimate", "high", "upper"),
            ],
        ),
        Suite(
            "rounds",
            table(_ROUNDS),
            [
                unique("a round is closed once"),
                equal("each panelist of a closed round has a judgement", "judgements", "panelists"),
                equal("each seat answered or is missing", "answered_or_missing", "needed"),
                between("a panel that stopped early agreed", "spread", 0, SPREAD_LIMIT),
                *ascending("quorum", "answered"),
            ],
        ),
        Suite(
            "results",
            table(_RESULTS),
            [
                unique("result_id is unique", "result_id"),
                equal("every round of the design is closed", "closed_rounds", "designed_rounds"),
                *present("estimate", "p05", "p50", "p95"),
                *ascending("lower", "estimate", "upper"),
                *ascending("lower", "p05", "p50", "p95", "upper"),
                *ascending("lower", "ci_low", "estimate", "ci_high", "upper"),
                *ascending("lower", "override_low", "override_estimate", "override_high", "upper"),
            ],
        ),
    ]
    yield _aggregates(db, with_results["study"])


def _aggregates(db: Connection, studies: Iterable[str]) -> Suite:
    rows = [row for study in studies for row in _recomputed(StudyArchive(db, study))]
    table = polars.DataFrame(
        [(*row, _gap(*row[1:])) for row in rows],
        schema={NAME: str, "stored": float, "recomputed": float, "gap": float},
        orient="row",
    )
    text = "a stored number equals the one recomputed from the judgements"
    rule = between(text, "gap", 0, TOLERANCE, shown=("stored", "recomputed"))
    return Suite("aggregates", table, [rule])


def _recomputed(record: StudyArchive) -> Iterator[tuple[str, float | None, float | None]]:
    try:
        results, recomputation = record.results, Recomputation(record, record.transcripts)
    except DelphiError as error:
        yield f"{record.name} · {error}", None, math.nan
        return
    for result in results:
        try:
            pairs = recomputation.numbers(result)
        except Exception:
            # Damaged rows can break the arithmetic in any way, and each way is the same finding.
            pairs = {"estimate": (result.estimate, math.nan)}
        name = f"{record.name} · {place_of(result)} · result {result.result_id}"
        yield from ((f"{name} · {field}", *pair) for field, pair in pairs.items())


def _gap(stored: float | None, recomputed: float | None) -> float:
    """The relative difference, or 1 where there is none to take."""
    if stored == recomputed:
        return 0.0
    if stored is None or recomputed is None or not math.isfinite(stored - recomputed):
        return 1.0
    return abs(stored - recomputed) / max(abs(stored), abs(recomputed))


def journal_suite(db: Connection, journal: Journal) -> Suite:
    rows = [
        (f"{one.name} · seq {one.seq}" if one.seq else one.name, int(bool(one.problems)))
        for one in compare(db, journal)
    ]
    table = polars.DataFrame(rows, schema={NAME: str, "differs": int}, orient="row")
    return Suite("journal", table, [between("a row is as the journal has it", "differs", 0, 0)])
