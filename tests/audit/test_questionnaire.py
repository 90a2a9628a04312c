import csv
from pathlib import Path

import pytest

import scalable_delphi as delphi
from delphi_core.export.sheets import Sheet, write_xlsx
from delphi_core.files.tables import read_table
from tests.loopback import SUMMARY, answer
from tests.project import question

# Seventeen digits and a leading minus are what a careless copy would change.
ANSWERS = {
    (1, "analyst-1"): ("0.1", "0.30000000000000004", "50%", "- a list\n- of reasons"),
    (1, "risk owner"): ("0.2", "0.4", "0.6", "=1+1"),
    (2, "analyst-1"): ("0.1", "0.2", "0.3", ""),
    (2, "risk owner"): ("0.2", "0.3", "0.4", "Persuaded."),
}


def rows_of(path):
    return [row.cells for row in read_table(Path(path), required=["quantity"]).rows]


def filled_in(path):
    rows = rows_of(path)
    for row in rows:
        if row["estimate"] == "":
            said = ANSWERS[int(row["round"]), row["expert"]]
            row.update(zip(("low", "estimate", "high", "rationale"), said, strict=True))
    return rows


def save(path, rows):
    columns = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[row.get(name, "") for name in columns] for row in rows]
    if str(path).endswith(".xlsx"):
        write_xlsx(Path(path), Sheet("people", columns, cells))
    else:
        with Path(path).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([columns, *cells])


@pytest.fixture
def use(project, server):
    """Name a table as the study's `humans:`, and run."""
    server.respond = lambda call: (
        SUMMARY if call.is_mediator else answer({1: 0.111, 2: 0.777}[call.round])
    )
    project.write("people.csv", "expert,quantity,low,estimate,high,team\nanalyst-1,a,,,,IT\n")
    with Path("people.csv").open("a") as file:
        file.write("risk owner,a,,,,\n")
    evidence = [
        {"id": "short", "text": "MFA covers 60%."},
        {"id": "long", "text": "something " * 500},
    ]

    def run(table):
        panel = {"size": 2, "humans": str(table), "wait_for_humans": True}
        project.study([question("a", evidence=evidence, known=0.654)], panel, context="A clinic.")
        return project.run()["a"]

    return run


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
@pytest.mark.parametrize("way", ["as the table", "appended"])
def test_two_rounds_are_paid_for_once(project, server, use, suffix, way):
    result, sheets = use("people.csv"), []
    for calls in (2, 5):
        assert (result.status, len(server.calls)) == ("waiting", calls)
        written = delphi.export("study.yaml", questionnaire=True, format=suffix)
        sheets.append(rows_of(written.path))
        assert written.rows == 2
        if way == "appended":
            save("people.csv", rows_of("people.csv") + filled_in(written.path))
        else:
            save(written.path, filled_in(written.path))
        result = use("people.csv" if way == "appended" else written.path)

    assert (result.status, result.n_experts, len(server.calls)) == ("elicited", 4, 5)
    assert result.estimate == pytest.approx((0.777 * 2 + 0.2 + 0.3) / 4)
    assert project.rows("SELECT count(*) FROM elicitations") == [(1,)]
    assert delphi.verify("trial").ok

    first, second = sheets[0][0], sheets[1][0]
    assert list(first)[:6] == ["expert", "quantity", "low", "estimate", "high", "team"]
    assert (first["team"], first["background"], first["feedback"]) == ("IT", "A clinic.", "")
    assert "MFA covers 60%." in first["evidence"]
    assert "[long] Too long" in first["evidence"]
    assert "0.1 at 5%, 0.3 at 50%, 0.5 at 95%" in second["your_last_answer"]
    assert "from 0.111 to 0.4" in second["feedback"]
    assert SUMMARY["agreements"][0] in second["feedback"]
    assert "risk owner" not in str(second)
    # Neither the models' answers to the open round nor the known value.
    assert "0.111" not in str(sheets[0])
    assert not any(secret in str(sheets) for secret in ("0.777", "0.654"))


def test_answers_are_never_overwritten(project, use):
    with pytest.raises(delphi.BadInput):
        delphi.export("study.yaml", questionnaire=True)
    use("people.csv")
    written = project.json("export", "study.yaml", "--questionnaire", "-o", "form.csv")
    assert written["rows"] == delphi.export("study.yaml", "form.csv", questionnaire=True).rows == 2

    save("form.csv", filled_in("form.csv"))
    before = Path("form.csv").read_bytes()
    with pytest.raises(delphi.BadInput, match="holds people's answers"):
        delphi.export("study.yaml", "form.csv", questionnaire=True)
    assert Path("form.csv").read_bytes() == before

    use("form.csv")
    delphi.export("study.yaml", "next.csv", questionnaire=True)
    assert '" =1+1"' in Path("next.csv").read_text()
    save("next.csv", filled_in("next.csv"))
    use("next.csv")
    with pytest.raises(delphi.DelphiError, match="no round of trial waits"):
        delphi.export("study.yaml", questionnaire=True)
