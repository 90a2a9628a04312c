"""The words that users filter on, and that no type lists, are those of the first release."""

import scalable_delphi as delphi
from tests.loopback import Reply
from tests.release.archive import WAREHOUSE, unpack
from tests.release.fixed_server import fixed_server, steady

WORDS = {
    "SELECT status FROM estimates": {"current", "outdated", "superseded", "removed"},
    "SELECT status FROM latest_estimates": {"current", "outdated"},
    "SELECT source FROM estimates": {"panel", "given", "override"},
    "SELECT override_status FROM estimates": {"holds", "evidence_changed", "expired"},
    "SELECT status FROM calls": {"valid", "invalid", "truncated", "refused"},
    "SELECT role FROM calls": {"expert", "mediator"},
    "SELECT kind FROM judgements": {"model", "person"},
}


def edit(file, old, new):
    file.write_text(file.read_text().replace(old, new))


def notice_kinds(study):
    return {notice.kind for notice in delphi.report(study).notices}


def test_the_views_and_the_report_keep_their_words(folder):
    unpack(folder.root, without=[WAREHOUSE])  # so that the views are made by the code of today
    assert notice_kinds("hospital.yaml") >= {"Overridden", "Missing experts", "Never evaluated"}
    assert "No estimate" in notice_kinds("failing.yaml")

    edit(folder.root / "overrides.csv", "2999-01-01", "2020-01-01")
    edit(folder.root / "hospital.yaml", "will outage take", "will a blackout take")
    assert notice_kinds("hospital.yaml") >= {"Stale", "Out of date"}
    with fixed_server() as server:
        refusal = Reply(ending="refused")
        server.respond = lambda call: refusal if "blackout" in call.question else steady(call)
        assert not delphi.run("hospital.yaml", adopt=True).ok
    for query, words in WORDS.items():
        assert {word for (word,) in folder.rows(query)} >= words, query
