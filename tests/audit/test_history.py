import duckdb
import pytest

import scalable_delphi as delphi
from tests.loopback import Failure, answer
from tests.project import question

PANEL = {"size": 2, "rounds": 1}


@pytest.fixture
def changed(project, server):
    """`a` moved with its evidence, `b` was removed, and `c` failed to refresh."""
    server.respond = lambda call: answer(0.4 if "90%" in call.user else 0.2)
    project.write("drill.md", "# Drill\nMFA covers 60% of staff.\nNothing else changed.")
    a = question("a", evidence=["drill.md"])
    project.study([a, question("b"), question("c")], PANEL)
    project.run()
    project.write("drill.md", "# Drill\nMFA covers 90% of staff.\nNothing else changed.")
    respond = server.respond
    server.respond = lambda call: Failure(400) if "Other" in call.question else respond(call)
    project.study([a, {"id": "c", "question": "Other?"}], PANEL)
    project.run()
    return project


def test_history_shows_each_change_with_its_evidence(changed):
    columns = "quantity, valid_from, valid_to, status, estimate, p05, p95, source, result_id"
    frame = delphi.history("study.yaml").frame()
    assert frame.select(columns.split(", ")).rows() == changed.rows(
        f"SELECT {columns} FROM estimates ORDER BY quantity, valid_from"
    )
    assert frame["status"].to_list() == ["superseded", "current", "removed", "outdated"]
    assert frame["previous_estimate"].to_list() == [None, 0.2, None, None]

    (evidence,) = delphi.history("trial", "a").changes[1].evidence
    assert frame["evidence"].to_list() == [[], [evidence.id], [], []]
    assert evidence.diff == ("- MFA covers 60% of staff.", "+ MFA covers 90% of staff.")

    (changed.root / "drill.md").unlink()
    shown = changed.invoke("history", "study.yaml", "--diff", "--plot", "moves.png").stdout
    assert "+ MFA covers 90% of staff." in shown
    assert "outdated as the question changed" in shown
    assert (changed.root / "moves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.loads_at_once
def test_a_busy_warehouse_hides_no_change(folder):
    folder.study([{"id": "a", "given": 0.1}])
    folder.run()
    with duckdb.connect("warehouse.duckdb", read_only=True):
        folder.study([{"id": "a", "given": 0.2}])
        folder.run()
        found, checked = delphi.history("trial"), delphi.verify("trial")
    assert [change.estimate for change in found.changes] == [0.1, 0.2]
    assert (checked.ok, checked.checked["results"]) == (True, 2)
    assert "busy" in found.warnings[0]
    assert "busy" in checked.warnings[0]


def test_a_small_edit_to_a_long_text_is_a_short_diff(folder):
    sentences = [f"Sentence {n} says little." for n in range(200)]
    for text in (sentences, [*sentences[:99], "This is new.", *sentences[99:]], ["Gone."]):
        folder.study([{"id": "a", "given": 0.1, "evidence": [{"id": "e", "text": " ".join(text)}]}])
        folder.run()
    small, large = (c.evidence[0].diff for c in delphi.history("trial", "a").changes[1:])
    assert small == ("+ This is new.",)
    assert large[-1] == "… and 190 more lines"


def test_unknown_names_are_refused_with_a_suggestion(folder):
    folder.study([{"id": "attempts", "given": 0.1}])
    with pytest.raises(delphi.BadInput, match="no such warehouse"):
        delphi.history("study.yaml")
    folder.run()
    with pytest.raises(delphi.BadInput, match="Did you mean 'trial'"):
        delphi.history("trail")
    with pytest.raises(delphi.BadInput, match="Did you mean 'attempts'"):
        delphi.history("trial", "attempt")
    with pytest.raises(delphi.BadInput, match=r"\.png"):
        delphi.history("trial", plot="study.yaml")
