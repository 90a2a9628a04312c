"""People are brought in on a finished study, each with a form of their own."""

import csv
import shutil
from pathlib import Path

import openpyxl
import pytest

import scalable_delphi as delphi
from delphi_core.export.forms import _pieces
from delphi_core.study.loader import load_study
from tests.audit.recorded import recording
from tests.loopback import SUMMARY, answer
from tests.project import question

PANEL = {"size": 2, "humans": "returns", "wait_for_humans": "Named"}
REPORT = "=Backups are tested monthly. " * 2000
SEATS = "Quantity;Expert\na;analyst one\ncost;Reviewer Two\n"
IN_FORCE = "SELECT estimate, status, approved_by FROM latest_estimates WHERE quantity = 'a'"


def write(project, unit="USD", report=REPORT, **changed):
    asked = question("a", evidence=[{"id": "report", "text": report}]) | changed
    quantities = [asked, question("after", relative_to="a"), question("cost", unit=unit, min=0)]
    project.study(quantities, PANEL, risk={"draws": 1000, "outputs": {"chance": "a"}})


def respond(call):
    named = SUMMARY | {"agreements": ["Reviewer Two doubts it."]}
    return named if call.is_mediator else answer(0.25)


def fill(form, to, estimate, rationale="As I see it."):
    book = openpyxl.load_workbook(form)
    header = [cell.value for cell in book.active[1]]
    stated = {"low": estimate / 2, "estimate": estimate, "high": 0.9, "rationale": rationale}
    for column, value in stated.items():
        book.active.cell(2, header.index(column) + 1, value)
    book.save(Path("returns", to))


def cells(form):
    return [[*sheet.iter_rows(values_only=True)] for sheet in openpyxl.load_workbook(form)]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with recording(tmp_path_factory, respond) as project:
        Path("returns").mkdir()
        write(project)
        project.run()
        delphi.approve("study.yaml", by="risk owner")
        project.write("returns/who.csv", SEATS)
        delphi.export("study.yaml", forms="out")
    return project.root


FIRST = Path("out/trial-analyst-one-round-1.xlsx")


def test_people_join_a_finished_study_whose_results_stay_in_force(project, server):
    server.respond = respond
    write(project)
    project.write("returns/.keep", "")
    project.run()
    delphi.approve("study.yaml", by="risk owner")
    project.write("returns/who.csv", SEATS)
    for round, calls in [(1, 0), (2, 3)]:
        found = project.run()
        assert project.result.calls == calls
        assert [(q.status, q.estimate) for q in found.values()] == [
            ("waiting", 0.25),
            ("reused", 0.25),
            ("waiting", 0.25),
        ]
        assert project.rows(IN_FORCE) == [(0.25, "current", "risk owner")]
        shown = project.invoke("status", "study.yaml").stdout
        assert f"analyst one owes round {round} of a.\n" in shown
        assert "0 of 3 quantities stale" in shown
        written = project.json("export", "study.yaml", "--forms", "out")
        form = written["files"][1]
        assert "Reviewer" not in str(cells(form))
        assert ("You gave 0.2 at 5%" in str(cells(form))) == (round == 2)
        assert ("[name removed] doubts it" in str(cells(form))) == (round == 2)
        fill(form, f"RE {round}.xlsx", 0.1 + 0.3 * round)
    assert project.stale().keys() == {"a", "after"}
    found = project.run()
    # Only the follower is asked again, as its baseline has moved.
    assert (found["a"].people_estimate, project.result.calls) == (pytest.approx(0.7), 5)
    assert project.rows(IN_FORCE) == [(pytest.approx(0.4), "current", None)]
    assert delphi.verify("study.yaml").ok


def test_a_form_holds_all_the_evidence_and_checks_its_cells(record):
    book = openpyxl.load_workbook(FIRST)
    checks = book["Answers"].data_validations.dataValidation
    assert [(c.type, float(c.formula1), float(c.formula2)) for c in checks] == [
        ("decimal", 0, 1)
    ] * 3
    texts = [row[2] for row in book["Evidence"].iter_rows(min_row=2)]
    assert {cell.data_type for cell in texts} == {"s"}
    assert "".join(cell.value for cell in texts) == REPORT.strip()


@pytest.mark.parametrize("text", ["x" * 9000, "a b\n" * 500 + "end", "one\n\n" + "word " * 999])
def test_a_long_text_is_cut_into_rows_without_loss(text):
    assert "".join(_pieces(text, 110)).replace("\n", "") == text.replace("\n", "")


def test_forms_are_read_as_they_are_dropped_in(record):
    fill(FIRST, "answer.XLSX", 0.4)
    shutil.copy("returns/answer.XLSX", "returns/answer (1).xlsx")
    shutil.copy(FIRST, "returns/untouched.xlsx")
    with Path("returns/saved as text.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(cells("returns/answer.XLSX")[0])
    for litter in ("~$answer.xlsx", ".~lock.answer.xlsx#", "Thumbs.db", "late.ods"):
        record.write(f"returns/{litter}", b"\x00\x01")
    study = load_study("study.yaml")
    assert [row.values for row in study.by_id["a"].people] == [(0.2, 0.4, 0.9)]
    [warning] = study.warnings
    assert warning.startswith("Not read as people's answers: returns/late.ods.")

    fill(FIRST, "second thoughts.xlsx", 0.5)
    with pytest.raises(delphi.BadInput, match=r"second thoughts.*differently in .*answer \(1\)"):
        load_study("study.yaml")


def test_a_form_with_answers_is_never_written_over(record):
    Path("returns/who.csv").write_text("quantity,expert\na,analyst one\ncost,analyst one\n")
    record.run(adopt=True)
    [form] = delphi.export("study.yaml", forms="returns").files
    fill(form, form.name, 0.4)
    [again] = delphi.export("study.yaml", forms="returns").files
    assert (again.name, len(cells(again)[0])) == ("trial-analyst-one-round-1-2.xlsx", 2)


@pytest.mark.parametrize(
    ("change", "counts", "warning"),
    [
        (
            {"question": "Will it not?"},
            False,
            "back.xlsx is set aside, as the question has changed",
        ),
        ({"id": "b"}, False, "back.xlsx: the study no longer asks a,"),
        ({"report": "New findings."}, True, "still counts, but its evidence has changed"),
    ],
)
def test_a_form_that_was_out_while_the_study_changed(record, change, counts, warning):
    Path("returns/who.csv").unlink()
    fill(FIRST, "back.xlsx", 0.4)
    write(record, **change)
    record.write("study.yaml", Path("study.yaml").read_text().replace("relative_to: a", ""))
    assert (
        any(row.values for q in load_study("study.yaml").quantities for row in q.people) == counts
    )
    assert warning in " ".join(delphi.status("study.yaml").warnings)


def test_a_form_with_words_but_no_numbers_is_pointed_out(record):
    book = openpyxl.load_workbook(FIRST)
    book.active["G2"] = "About one in five, but the question is unclear."
    book.save("returns/words.xlsx")
    found = delphi.status("study.yaml")
    assert "analyst one wrote a rationale in returns/words.xlsx" in " ".join(found.warnings)
    assert found.quantities[0].waiting_for == ("analyst one",)
    fill(FIRST, "numbers.xlsx", 0.4)
    assert "words.xlsx" not in " ".join(delphi.status("study.yaml").warnings)


def test_a_form_gives_the_date_that_the_models_were_told(record):
    [(told,)] = record.rows("SELECT told_date FROM elicitations WHERE quantity = 'a'")
    assert f"Take today's date to be {told}," in " ".join(map(str, cells(FIRST)[0][1]))


def test_a_form_in_another_unit_is_set_aside(record):
    fill("out/trial-Reviewer-Two-round-1.xlsx", "back.xlsx", 0.4)
    write(record, unit="million USD")
    found = delphi.status("study.yaml")
    assert "the unit has changed from USD to million USD" in " ".join(found.warnings)
    assert [q.stale for q in found.quantities] == [False, False, True]


def test_a_question_that_went_to_everyone_waits_for_all_their_forms(project):
    project.write("returns/who.csv", "quantity,expert\nb,first\nb,second\n")
    project.study([question("a"), question("b")], PANEL | {"size": 1, "wait_for_humans": True})
    project.run()
    fill(delphi.export("study.yaml", forms="out").files[0], "back.xlsx", 0.4)
    owed = [(q.waiting_round, q.waiting_for) for q in delphi.status("study.yaml").quantities]
    assert owed == [(1, ("second",)), (1, ("first", "second"))]


def test_a_skipped_round_is_marked_as_carried_forward(project):
    rows = "a,skips,1,0.3\na,repeats,1,0.3\na,repeats,2,0.3\n"
    project.write("people.csv", f"quantity,expert,round,estimate\n{rows}")
    project.study(panel={"size": 1, "humans": "people.csv"})
    project.run()
    carried = project.rows("SELECT expert, round, carried_forward FROM judgements")
    assert len(carried) == 6
    assert [row for row in carried if row[2] is not False] == [("skips", 2, True)]
