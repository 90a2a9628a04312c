"""A file's text is kept under the hash of its bytes, so a new extractor costs nothing."""

import sqlite3
from contextlib import closing

import pytest

import scalable_delphi as delphi
from delphi_core.errors import BadInput
from delphi_core.files.document import Document, Part
from delphi_core.files.formats.first_release import read_as_first_released
from delphi_core.files.tables import Row
from delphi_core.study import shelf
from delphi_core.study.journal_texts import JournalTexts
from delphi_core.study.loader import load_study
from tests.documents import pdf, with_raised, xlsx
from tests.project import question

REPORT = pdf("Valves", "", lambda canvas: with_raised(canvas, 700, "Once in 10", "6"))


@pytest.fixture
def new_extractor(monkeypatch):
    def install():
        read = []

        def extract(path, *_):
            read.append(path.name)
            return Document((Part("", "Better text"),))

        monkeypatch.setattr(shelf, "extract", extract)
        return read

    return install


def evidence(project):
    study = load_study("study.yaml", kept=JournalTexts("warehouse.duckdb"))
    return study.quantities[0].evidence[0]


def as_first_release(project):
    with closing(sqlite3.connect(project.root / "warehouse.journal.sqlite")) as db, db:
        db.executescript("DELETE FROM file_texts; UPDATE results SET method = 1")
    (project.root / "warehouse.duckdb").unlink(missing_ok=True)


def test_a_new_extractor_changes_nothing_until_a_file_is_reread(project, new_extractor):
    project.write("docs/r.pdf", REPORT)
    project.write("other.md", "Other")
    project.study([question("a", evidence="docs"), question("b", evidence="other.md")])
    project.run()
    [warning] = project.result.warnings
    read = new_extractor()

    assert project.stale() == {}
    project.run()
    assert (read, project.result.calls, project.result.warnings) == ([], 0, (warning,))
    assert "no text on page 2" in warning
    assert evidence(project).page_map.page_at(evidence(project).text.index("10^6")) == 3
    assert delphi.run("study.yaml", reread="docs", dry_run=True).calls == 11
    assert project.stale() == {}

    after = project.run(reread=["docs"])
    assert (after["a"].reason, after["b"].status) == ("evidence changed: r", "reused")
    assert (project.stale(), evidence(project).text) == ({}, "Better text")
    project.run(reread=["docs/r.pdf"])
    assert (project.result.calls, project.rows("SELECT count(*) FROM file_texts")) == (0, [(3,)])
    assert delphi.verify("trial").ok
    with pytest.raises(BadInput, match=r"--reread: the study reads no document at doc\."):
        project.run(reread=["doc"])


def test_a_file_is_read_once_and_only_a_run_keeps_its_text(project, new_extractor):
    project.write("r.pdf", REPORT)
    project.write("copy.pdf", REPORT)
    project.study([question(name, evidence=["r.pdf", "./r.pdf", "copy.pdf"]) for name in "abc"])
    read = new_extractor()
    project.stale()
    delphi.run("study.yaml", dry_run=True)
    assert read == ["r.pdf", "r.pdf"]
    assert not list(project.root.glob("warehouse*"))


def test_the_same_bytes_in_another_encoding_are_another_text(project):
    project.write("n.txt", "é")
    project.study(evidence=["n.txt"])
    project.run()
    project.study(evidence=[{"file": "n.txt", "encoding": "cp1252"}])
    assert project.stale() == {"a": "evidence changed: n"}


def test_the_text_that_the_first_release_read_is_kept_with_one_warning(project, monkeypatch):
    project.write("r.pdf", REPORT)
    project.study(evidence=["r.pdf"])
    with monkeypatch.context() as old:
        old.setattr(
            shelf, "extract", lambda *file: read_as_first_released(*file[:3], lambda _: True)
        )
        project.run()
    as_first_release(project)

    assert project.stale() == {}
    for times_warned in (1, 0):
        project.run()
        assert project.result.calls == 0
        assert sum("--reread" in warning for warning in project.result.warnings) == times_warned
    assert evidence(project).page_map.page_at(evidence(project).text.index("106")) == 3
    assert project.run(reread="r.pdf")["a"].reason == "evidence changed: r"
    assert "10^6" in evidence(project).text


def test_a_question_that_the_first_release_filled_stays_until_it_is_reread(project, monkeypatch):
    def register(*names):
        project.write("r.xlsx", xlsx(A=[["name", "up"], *([name, (0.25, "0%")] for name in names)]))

    def asked():
        return project.rows("SELECT question FROM latest_estimates ORDER BY quantity")

    register("a")
    project.study([{"id": "{name}", "question": "Is {name} up {up}?", "for_each": "r.xlsx"}])
    with monkeypatch.context() as old:
        old.setattr(Row, "shown", Row.text)
        project.run()
    as_first_release(project)

    register("a", "b")
    assert list(project.stale()) == ["b"]
    project.run()
    assert asked() == [("Is a up 0.25?",), ("Is b up 25%?",)]
    project.run(reread="r.xlsx")
    assert (asked(), project.stale()) == ([("Is a up 25%?",), ("Is b up 25%?",)], {})
