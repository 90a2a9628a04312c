"""What the first release stored opens whole, stays current and is not paid for again."""

import re

import duckdb
import pytest

import scalable_delphi as delphi
from tests.project import ROLES
from tests.release.archive import JOURNAL, WAREHOUSE, unpack
from tests.release.fixed_server import fixed_server

SOUND = ("hospital", "cooke", "sequential")
STUDIES = (*SOUND, "failing")
RELATIONS = """SELECT table_name, list(column_name ORDER BY ordinal_position)
    FROM information_schema.columns WHERE table_name <> 'schema_version' GROUP BY 1"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A query for each table and view, and its rows as the release's own views give them."""
    folder = tmp_path_factory.mktemp("released")
    unpack(folder)
    with duckdb.connect(folder / WAREHOUSE, read_only=True) as db:
        queries = {
            name: "SELECT to_json(t) FROM (SELECT {} FROM {}) AS t ORDER BY 1".format(
                ", ".join(f'"{column}"' for column in columns), name
            )
            for name, columns in db.sql(RELATIONS).fetchall()
        }
        return {name: (query, db.sql(query).fetchall()) for name, query in queries.items()}


@pytest.fixture(params=[(), (WAREHOUSE,), (JOURNAL,)], ids=["both", "journal", "warehouse"])
def upgraded(request, folder):
    unpack(folder.root, without=request.param)
    return folder


def stale(study):
    return [q.quantity for q in delphi.status(f"{study}.yaml").quantities if q.stale]


def assert_verified(studies):
    for study in studies:
        verification = delphi.verify(study)
        assert (verification.ok, verification.differences) == (True, ())
        assert verification.checked["replies"] > 0


def test_every_row_reads_as_it_did_and_verifies(upgraded, released):
    for name, (query, rows) in released.items():
        assert rows or name == "lost_calls"
        assert upgraded.rows(query) == rows, name
    assert_verified(STUDIES)
    assert "1 risk run not recomputable" in delphi.verify("hospital.yaml").warnings[0]


def test_the_seal_of_a_dossier_from_before_the_upgrade_holds(folder):
    """The migration does not write its rows in the order of their dates."""
    unpack(folder.root)
    [(between,)] = folder.rows("SELECT min(recorded_at) FROM sightings WHERE kind = 'person'")
    page = delphi.report("hospital", as_of=between, summary=True).path.read_text("utf-8")
    [seal] = set(re.findall(r"\b\w+-[0-9a-z]{20}\b", page))
    assert delphi.verify("hospital", seal=seal).differences == ()


def test_only_the_failed_quantity_is_stale_and_a_run_makes_no_call(upgraded):
    """No endpoint is set, so the stored one counts, and a call would be an error."""
    assert [name for study in STUDIES for name in stale(study)] == ["sabotage"]
    in_force = """SELECT study, quantity, status, estimate, elicitation_id, fingerprint,
        override_status, CASE WHEN pool <> 'cooke' THEN (result_id, p05, p50, p95) END
        FROM latest_estimates ORDER BY 1, 2"""
    before = upgraded.rows(in_force)

    for study in SOUND:
        result = delphi.run(f"{study}.yaml", adopt=True)
        assert (result.calls, stale(study)) == (0, [])
        assert {q.status for q in result.quantities} <= {"reused", "given"}
        # A corrected method may add a row of history to Cooke's results, but only once.
        again = delphi.run(f"{study}.yaml") if study == "cooke" else result
        assert not any(q.changed for q in again.quantities)
    assert upgraded.rows(in_force) == before
    assert_verified(["cooke"])


def test_analyses_rest_on_the_stored_answers(folder):
    unpack(folder.root)
    [(mean,)] = folder.rows("SELECT mean FROM risk_outputs WHERE name = 'loss'")
    for study in ("hospital", "cooke"):
        delphi.run(f"{study}.yaml", adopt=True)
    notices = delphi.report("hospital.yaml").notices
    assert not {notice.kind for notice in notices} & {"Stale", "No estimate", "Out of date"}
    assert delphi.risk("hospital.yaml").outputs[0].mean == pytest.approx(mean)
    stress = delphi.stress("hospital.yaml", scenarios=["offline"], replicates=2, dry_run=True)
    assert (stress.calls, delphi.evaluate_calibration("cooke.yaml", dry_run=True).calls) == (0, 0)
    assert delphi.check().failures == ()


def test_the_failed_quantity_asks_only_what_it_lacks(folder):
    unpack(folder.root)
    with fixed_server() as server:
        assert delphi.run("failing.yaml", adopt=True).ok
    # The first expert answered, the second refused, and the third's request was rejected.
    assert [(c.question, c.role) for c in server.calls] == [("Will sabotage happen?", ROLES[2])]
    assert delphi.verify("failing").ok
