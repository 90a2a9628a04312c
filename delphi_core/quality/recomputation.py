"""Recomputes each stored result from the warehouse's own judgements."""

import json
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import polars

from delphi_core.estimates.aggregation import given_aggregate
from delphi_core.estimates.fingerprint import stored_support
from delphi_core.estimates.pooling import Pool
from delphi_core.protocol.judgements import Judgement
from delphi_core.quality.rules import NAME, Suite, between
from delphi_core.stats.distribution import THREE_LEVELS
from delphi_core.stats.summary import NUMBERS
from delphi_core.store.warehouse import Connection
from delphi_core.study.values import Given

# Percentiles are found by iteration, whose last digits may differ between versions of SciPy.
_TOLERANCE = 1e-9
_FIELDS = (*NUMBERS, "n_experts")
IN_SCOPE = "($studies::VARCHAR[] IS NULL OR list_contains($studies::VARCHAR[], study))"

Rounds = Mapping[int, Sequence[Judgement]]


def recomputed_suite(db: Connection, studies: list[str] | None) -> Suite:
    judgements = _judgements(db, studies)
    results = db.sql(
        f"SELECT study, experiment, quantity, result_id, elicitation_id, support, given, pool, "
        f"members, rounds, method, basis, {', '.join(_FIELDS)} FROM results "
        f"WHERE {IN_SCOPE} ORDER BY seq",
        params={"studies": studies},
    ).pl()
    rows = []
    for result in results.iter_rows(named=True):
        name = " · ".join(
            filter(None, (result[key] for key in ("study", "experiment", "quantity")))
        )
        try:
            pairs = _pairs(result, judgements[result["elicitation_id"]])
        except (ArithmeticError, LookupError, TypeError, ValueError):
            # Damaged rows can break the arithmetic in any way, and each way is the same finding.
            pairs = {"estimate": (result["estimate"], math.nan)}
        rows += [
            (f"{name} · result {result['result_id']} · {field}", *pair, _gap(*pair))
            for field, pair in pairs.items()
        ]
    schema = {NAME: str, "stored": float, "recomputed": float, "gap": float}
    text = "a stored number equals the one recomputed from the judgements"
    rule = between(text, "gap", 0, _TOLERANCE, shown=("stored", "recomputed"))
    return Suite("aggregates", polars.DataFrame(rows, schema=schema, orient="row"), [rule])


def _judgements(db: Connection, studies: list[str] | None) -> dict[str, dict[int, list[Judgement]]]:
    """By elicitation and round. People's come with the percentiles that they themselves stated."""
    found: dict[str, dict[int, list[Judgement]]] = defaultdict(lambda: defaultdict(list))
    for elicitation, round, expert, *values in db.execute(
        "SELECT elicitation_id, round, expert, low, estimate, high FROM judgements "
        f"WHERE kind = 'model' AND {IN_SCOPE}",
        {"studies": studies},
    ).fetchall():
        found[elicitation][round].append(Judgement(expert, "model", THREE_LEVELS, (*values,), ""))
    for elicitation, round, expert, levels, values in db.execute(
        "SELECT elicitation_id, round, person ->> 'expert', (person -> 'levels')::DOUBLE[], "
        "(person -> 'values')::DOUBLE[] FROM (SELECT *, unnest(people::JSON[]) AS person "
        f"FROM closings JOIN elicitations USING (elicitation_id) WHERE {IN_SCOPE})",
        {"studies": studies},
    ).fetchall():
        found[elicitation][round].append(Judgement(expert, "person", (*levels,), (*values,), ""))
    return found


def _pairs(result: Mapping[str, Any], rounds: Rounds) -> dict[str, tuple[Any, Any]]:
    """Each number of a result, as stored and as recomputed."""
    support = stored_support(json.loads(result["support"]))
    if result["given"]:
        given = json.loads(result["given"])
        numbers = vars(given_aggregate(Given(given["kind"], tuple(given["values"])), support))
        return {field: (result[field], numbers[field]) for field in NUMBERS}

    members = rounds[max(rounds)]
    stored = {(m["expert"], m["kind"]): m["weight"] for m in json.loads(result["members"])}
    weights = {m.label: stored[m.expert, m.kind] for m in members}
    beliefs = {m.label: m.belief(support) for m in members}
    seed = (json.loads(result["basis"]).get("seeds") or {}).get(result["quantity"], {})
    pool = Pool(
        result["pool"], beliefs, weights, support, seed.get("known"), None, result["method"]
    )
    values = (pool.estimate, *pool.disagreement, *pool.percentiles.values(), len(members))
    numbers = dict(zip(_FIELDS, values, strict=True))
    pairs = {field: (result[field], numbers[field]) for field in _FIELDS}
    for summary in json.loads(result["rounds"]):
        estimates = [judgement.estimate for judgement in rounds[summary["round"]]]
        mean = math.fsum(estimates) / len(estimates)
        pairs[f"mean of round {summary['round']}"] = (float(summary["mean"]), mean)
    return pairs


def _gap(stored: float | None, recomputed: float | None) -> float:
    """The relative difference, or 1 where there is none to take."""
    if stored == recomputed:
        return 0.0
    if stored is None or recomputed is None or not math.isfinite(stored - recomputed):
        return 1.0
    return abs(stored - recomputed) / max(abs(stored), abs(recomputed))
