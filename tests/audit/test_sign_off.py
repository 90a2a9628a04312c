"""Approvals, and the seal that shows the record to be as it was."""

import shutil
from pathlib import Path

import pytest

import scalable_delphi as delphi
from delphi_core.audit.seal import _packed, _unpacked
from delphi_core.store import migrate, warehouse
from delphi_core.store.analyses import store_analysis
from tests.audit.damage import in_both, in_journal
from tests.audit.recorded import recording
from tests.loopback import SUMMARY, Reply, answer
from tests.project import ROLES, question

PANEL = {"size": 2}
APPROVED = "SELECT quantity, approved_by FROM latest_estimates ORDER BY 1"


def write(project, evidence="MFA covers 60%.", given=3):
    asked = question("a", evidence=[{"id": "mfa", "text": evidence}])
    project.study([asked, {"id": "b", "unit": "days", "given": given}], PANEL)


def respond(call):
    named = [f"The {ROLES[0]} and expert B see <feedback> alike."]
    return SUMMARY | {"agreements": named} if call.is_mediator else answer(0.25)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with recording(tmp_path_factory, respond) as project:
        write(project)
        project.run()
        delphi.approve("study.yaml", by="risk owner", note="Reviewed in committee.")
        store_analysis(Path("warehouse.duckdb"), "stress", {"shift": 0.5}, study="trial")
        project.write("seal.txt", delphi.verify("trial").seal)
    return project.root


@pytest.fixture
def seal(record):
    return Path("seal.txt").read_text()


def approvers():
    return {q.quantity: q.approved_by for q in delphi.status("study.yaml").quantities}


def test_an_approval_lapses_with_its_result_alone(record):
    assert approvers() == dict(record.rows(APPROVED)) == {"a": "risk owner", "b": "risk owner"}
    write(record, given=4)
    assert approvers() == {"a": "risk owner", "b": None}
    record.run(adopt=True)
    assert record.rows(
        "SELECT approved_by, approval_note FROM estimates WHERE quantity = 'b' ORDER BY valid_from"
    ) == [
        ("risk owner", "Reviewed in committee."),
        (None, None),
    ]
    shown = record.invoke("status", "study.yaml").stdout
    assert "lapsed (was risk owner, " in shown
    assert "1 approved, 1 changed since approval, 0 never approved." in shown
    signed = record.json("approve", "study.yaml", "b", "--by", " deputy ")
    assert [(q["quantity"], q["estimate"]) for q in signed["quantities"]] == [("b", 4)]
    assert approvers() == dict(record.rows(APPROVED)) == {"a": "risk owner", "b": "deputy"}


def test_only_current_results_can_be_approved(project, server):
    write(project)
    project.run()
    delphi.approve("study.yaml", "a", by="risk owner")
    write(project, evidence="MFA covers 90%.")
    refused = project.invoke("approve", "study.yaml", "--by", "deputy", expect=2)
    assert "a is stale: evidence changed: mfa" in refused.stderr
    server.respond = lambda call: Reply(ending="refused")
    project.run()
    for names, by, cause in [
        ("a", "x", "a has failed"),
        ("c", "x", "no quantity"),
        ("b", " ", "--by"),
    ]:
        with pytest.raises(delphi.BadInput, match=cause):
            delphi.approve("study.yaml", names, by=by)
    assert approvers() == dict(project.rows(APPROVED)) == {"a": None, "b": None}
    write(project)
    delphi.approve("study.yaml", "a", by="deputy")
    assert approvers() == dict(project.rows(APPROVED)) == {"a": "deputy", "b": None}


def test_a_seal_outlasts_growth_rebuilding_and_a_migration(record, seal, monkeypatch):
    store_analysis(Path("warehouse.duckdb"), "stress", {}, study="another")
    assert delphi.verify("trial").seal == seal
    # A new id copies replies with their old dates.
    record.write("study.yaml", Path("study.yaml").read_text().replace("id: a", "id: renamed"))
    record.run(adopt=True)
    delphi.approve("study.yaml", by="deputy")
    later = delphi.verify("trial", seal=seal).seal
    assert later not in (None, seal)
    for lost in ("warehouse.duckdb", "warehouse.journal.sqlite"):
        Path(lost).unlink()
        record.run()
        assert delphi.verify("trial", seal=seal).seal == later

    scripts = shutil.copytree(migrate.MIGRATIONS, record.root / "migrations")
    for store, time in [("journal", "TEXT"), ("warehouse", "TIMESTAMPTZ")]:
        (scripts / store / "003_later.sql").write_text(
            "ALTER TABLE replies ADD COLUMN note TEXT DEFAULT 'none';"
            f"CREATE TABLE later (seq INTEGER PRIMARY KEY, recorded_at {time}, study TEXT)"
        )
    monkeypatch.setattr(migrate, "MIGRATIONS", scripts)
    typed = seal.upper().replace("0", "O")
    assert "The seal holds" in record.invoke("verify", "trial", "--seal", typed).stdout
    assert record.rows("SELECT max(version) FROM schema_version") == [(3,)]
    warehouse.tables_of.cache_clear()


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("UPDATE replies SET recorded_at = '2020-01-01T00:00:00.000000+00:00'", "has changed"),
        ("UPDATE results SET reason = 'as expected'", "has changed"),
        ("UPDATE approvals SET approved_by = 'the board'", "has changed"),
        ("""UPDATE analyses SET document = '{"shift": 0.4}'""", "has changed"),
        ("DELETE FROM approvals WHERE seq = 2", "2 rows of approvals, and the record has only 1"),
        (
            "INSERT INTO approvals SELECT 3, '2020-01-01T00:00:00.000000+00:00', study, quantity,"
            " result_id, 'the board', note FROM approvals WHERE seq = 1",
            "added after it, but dated before it",
        ),
    ],
)
def test_a_seal_shows_what_was_changed_in_both_files(record, seal, statement, expected):
    in_both(statement)
    found = delphi.verify("trial", seal=seal)
    [difference] = found.differences
    assert (found.ok, found.seal, difference.subject) == (False, None, "seal")
    assert expected in difference.problem


def test_a_mistyped_seal_never_holds(record, seal):
    for typed in ("0" + seal[1:], seal[:-1] + "10"[seal[-1] == "1"]):
        assert "mistyped" in record.invoke("verify", "trial", "--seal", typed, expect=1).stdout
    for typed in ("", seal[:-1]):
        assert "not a seal" in record.invoke("verify", "trial", "--seal", typed, expect=2).stderr


def test_the_sizes_in_a_seal_are_spelt_for_good():
    # 011 1 010 00100, and three bits of padding.
    assert _packed([2, 0, 1, 3]) == "eh0"
    assert list(_unpacked("eh0")) == [2, 0, 1, 3]


@pytest.mark.parametrize(
    ("old", "new"), [("alike", "apart"), (" and ", " or "), ('["The ', '["New point.", "The ')]
)
def test_a_reworded_summary_is_caught_without_a_seal(record, old, new):
    in_both(f"UPDATE replies SET text = replace(text, '{old}', '{new}') WHERE seat = 'mediator'")
    [difference] = delphi.verify("trial").differences
    assert "not the one that the experts were sent" in difference.problem


def test_an_approval_must_name_its_own_result(record):
    in_journal("UPDATE approvals SET quantity = 'a'")
    assert "approved a result that it never had" in str(delphi.verify("trial").differences)
