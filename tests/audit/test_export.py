import csv
import zipfile

import polars
import pytest

import scalable_delphi as delphi
from delphi_core.export import sheets
from delphi_core.export.views import VIEWS
from delphi_core.files.workbook import read_sheets
from delphi_core.providers.model import SMALL_MODEL_WARNING
from tests.audit.damage import in_both
from tests.loopback import Failure, Reply, answer
from tests.project import question

PANEL = {"size": 2, "rounds": 1}
FORMULAS = ['=HYPERLINK("x")', "+1", "-2+3", "@SUM(A1)", "<r><t>x</t></r>"]
AWKWARD = -(0.1 + 0.2)


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_xlsx(path):
    [sheet], _ = read_sheets(path, path.read_bytes())
    header, *rows = sheet.rows
    return [dict(zip(header, row, strict=True)) for row in rows]


def test_text_stays_text_and_numbers_keep_every_bit(folder):
    given = {"unit": "USD", "given": AWKWARD}
    folder.study([{"id": f"q{n}", "question": text, **given} for n, text in enumerate(FORMULAS)])
    folder.run()

    rows = read_csv(delphi.export("trial").path)
    assert [row["question"] for row in rows] == [*("'" + f for f in FORMULAS[:4]), FORMULAS[4]]
    assert {float(row["estimate"]) for row in rows} == {AWKWARD}

    path = delphi.export("trial", "out/table.xlsx").path
    assert [(r["question"], r["estimate"]) for r in read_xlsx(path)] == [
        (text, AWKWARD) for text in FORMULAS
    ]
    assert b"<f>" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")

    frame = polars.read_parquet(delphi.export("trial", format="parquet").path)
    assert frame.select("question", "estimate").rows() == [(text, AWKWARD) for text in FORMULAS]


def test_what_excel_cannot_hold_is_refused(folder, monkeypatch):
    evidence = [{"id": "long", "text": "x" * 32_768}, {"id": "short", "text": "y"}]
    folder.study([{"id": "a", "given": 0.1, "evidence": evidence}])
    folder.run()
    with pytest.raises(delphi.DelphiError, match="row 2, column text: 32,768 characters"):
        delphi.export("trial", "out.xlsx", view="evidence_used")
    monkeypatch.setattr(sheets, "MAX_SHEET_ROWS", 2)
    with pytest.raises(delphi.DelphiError, match="2 rows and a header"):
        delphi.export("trial", "out.xlsx", view="evidence_used")
    assert not list(folder.root.glob("*.xlsx"))
    assert len(read_csv(delphi.export("trial", view="evidence_used").path)[0]["text"]) == 32_768


def test_nothing_is_exported_when_every_expert_refuses(project, server):
    server.respond = lambda call: Reply(ending="refused")
    project.study(panel=PANEL)
    project.run()
    failed = project.invoke("export", "study.yaml", "-o", "out.csv", expect=1)
    assert "nothing was exported" in failed.stderr
    assert not list(project.root.glob("*.csv"))
    assert delphi.export("trial", view="calls").rows == 2
    with pytest.raises(delphi.DelphiError, match="nothing to verify"):
        delphi.verify("trial")


def test_outdated_values_and_a_small_model_are_visible(project, server):
    server.respond = lambda call: Failure(400) if "Other" in call.question else answer(0.2)
    evidence = [{"id": "e", "text": "Thin."}]
    project.study([question("a", evidence=evidence)], PANEL)
    project.run()
    project.study([{"id": name, "question": "Other?"} for name in "ab"], PANEL)
    project.run()
    in_both(
        "UPDATE replies SET model = 'local:SmolLM2'",
        f"""UPDATE results SET warnings = '["{SMALL_MODEL_WARNING.replace("'", "''")}"]'""",
    )
    for view in list(VIEWS)[:6]:
        written = delphi.export("trial", "out.csv", view=view)
        rows = read_csv(written.path)
        assert all(SMALL_MODEL_WARNING in row["warnings"] for row in rows)
        assert written.warnings == (
            SMALL_MODEL_WARNING,
            "1 quantity outdated: a.",
            "1 quantity without an estimate: b.",
        )
        assert view in ("judgements", "calls") or rows[0]["status"] == "outdated"
    for view in list(VIEWS)[6:]:
        with pytest.raises(delphi.DelphiError, match="no rows"):
            delphi.export("trial", view=view)


def test_one_allowed_path_as_a_string_allows_no_other(folder, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "notes.md"
    outside.write_text("Private.")
    folder.study([question("a", known=0.2, evidence=[str(outside)])])
    for function, options in [
        (delphi.export, {"questionnaire": True}),
        (delphi.evaluate_calibration, {"dry_run": True}),
        (delphi.serve, {"every": "1h"}),
    ]:
        with pytest.raises(delphi.BadInput, match="outside the study's folder"):
            function("study.yaml", allow_path=str(folder.root / "shared"), **options)


def test_bad_requests_are_refused(folder):
    folder.study([{"id": "a", "given": 0.1}])
    folder.run()
    folder.write("people.csv", "quantity;expert;estimate\na;analyst-1;about 3")
    folder.write("windows.csv", "quantity,expert,estimate\na,économiste,0.3".encode("cp1252"))
    for arguments, message in [
        ({"output": "warehouse.duckdb"}, r"end the file's name in \.csv"),
        ({"output": "out.csv", "format": "xlsx"}, r"in \.xlsx"),
        ({"format": "json"}, "--format"),
        ({"view": "judgments"}, "Did you mean 'judgements'"),
        ({"output": "people.csv"}, "holds people's answers"),
        ({"output": "windows.csv"}, "may hold people's answers"),
        ({"questionnaire": True}, "needs panel.wait_for_humans"),
    ]:
        with pytest.raises(delphi.BadInput, match=message):
            delphi.export("study.yaml", **arguments)
