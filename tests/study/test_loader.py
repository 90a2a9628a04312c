import io
import math

import pypdf
import pytest
import xlsxwriter
from matplotlib.figure import Figure

from delphi_core.errors import BadInput
from delphi_core.stats.support import Support
from delphi_core.study.loader import load_study
from delphi_core.study.values import Given

HEAD = "name: trial\nquantities:\n"
ONE = HEAD + "  - id: a\n    question: Will it?\n"


def load(folder, text, **options):
    return load_study(folder.write("study.yaml", text), **options)


def pdf(text):
    figure, content = Figure(), io.BytesIO()
    figure.text(0.1, 0.5, text)
    figure.savefig(content, format="pdf")
    return content.getvalue()


@pytest.mark.parametrize("name", ["no", "2026", "null", "1e3", "007", "2026-01-01", "1.10"])
def test_an_id_is_text_whatever_yaml_would_make_of_it(folder, name):
    study = load(folder, f"{HEAD}  - id: {name}\n    question: Will it?\n")
    assert study.quantities[0].id == name


def test_defaults(folder):
    study = load(folder, ONE)
    panel = study.panel
    assert (len(panel.seats), panel.rounds, panel.quorum, panel.pool) == (5, 2, 3, "mean")
    assert panel.model_names == ["local:HuggingFaceTB/SmolLM2-360M-Instruct"]
    assert study.quantities[0].support == Support(0, 1, "logit")


def test_models_are_dealt_in_turn_and_the_option_replaces_them_all(folder):
    text = ONE + "panel: {model: ['openai:x', 'anthropic:y'], mediator: 'chat:z', size: 7}"
    panel = load(folder, text).panel
    assert [seat.model.name for seat in panel.seats] == ["openai:x", "anthropic:y"] * 3 + [
        "openai:x"
    ]
    assert (panel.mediator.name, panel.quorum) == ("chat:z", 4)
    assert load(folder, text, model="Chat:other").panel.model_names == ["chat:other"]


def test_numbers_bounds_and_given_values(folder):
    study = load(
        folder,
        HEAD
        + "  - {id: rare, question: Q, known: 1e-6}\n"
        + "  - {id: share, given: 25%}\n"
        + "  - {id: cost, question: Q, unit: USD, scale: Log, max: 1e9}\n"
        + "  - {id: pert, unit: days, given: {min: 1, mode: 2, max: 9, source: log}}\n",
    )
    rare, share, cost, pert = study.quantities
    assert rare.known == 1e-6
    assert share.given == Given("percentiles", (0.25, 0.25, 0.25))
    assert cost.support == Support(0, 1e9, "log")
    assert (pert.given, pert.support.lower) == (Given("pert", (1, 2, 9), "log"), -math.inf)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ONE + "panel:\n  round: 3\n", r"line 6 \(panel.round\): unknown key.*mean 'rounds'"),
        (HEAD + "  - id: a\n    qestion: Q\n", r"line 4 .*unknown key.*mean 'question'"),
        (ONE + "panel: {base_url: x}\n", "unknown key 'base_url'"),
        (ONE + "name: again\n", "line 5: duplicate key 'name', as on line 1"),
        (ONE + "Name: again\n", "differ only in letter case"),
        (ONE + "  - {id: a, question: Q}\n", "line 5.*duplicate id 'a'"),
        (ONE + "    evidence: [gone.md]\n", "line 5.*no file or folder 'gone.md'"),
        (ONE + "    evidence: [{id: x, text: ' '}]\n", "line 5.*empty"),
        (ONE + "    known: 25\n", "25 is out of bounds"),
        (ONE + "    unit: USD\n    max: 1,250\n", "ambiguous"),
        (ONE + "    unit: USD\n    min: -1\n    scale: log\n", "-1 is out of bounds"),
        (ONE + "    relative_to: a\n", "relative to itself"),
        (ONE + "    relative_to: b\n", "no quantity 'b'"),
        (ONE + "panel: {model: gpt-6}\n", "is not openai:ID"),
        (ONE + "panel: {personas: securty}\n", "mean 'security'"),
        (ONE + "panel: {quorum: 6}\n", "more than the 5"),
        (ONE + "panel: {rounds: 0}\n", "greater than or equal to 1"),
        (ONE + "panel: {weights: [1, 2]}\n", "one weight for each"),
        (ONE + "panel: {pool: cooke}\n", "known values"),
        (HEAD + "  - {id: a, given: {low: 1,200, estimate: 5,500}}\n", "'200' has no value.*comma"),
        (ONE + "evidence: [{id: m, text: Most staff, but no admins}]\n", "line 5.*comma"),
        (ONE + "    unit: days\npanel: {pool: logodds}\n", "logodds needs a probability"),
        (ONE + "max_age: 30\n", "not a duration"),
        (ONE + "context: !!python/object/apply:os.getcwd []\n", "no use for the tag"),
        (ONE + "\tcontext: x\n", "line 5: not valid YAML"),
        (ONE + "---\n" + ONE, "second YAML document"),
        (HEAD + "  - {id: a, given: {low: 0.5, estimate: 0.2, high: 0.9}}\n", "out of order"),
        (HEAD + "  - {id: a}\n", "needs a question"),
        (HEAD, "'quantities' is missing or empty"),
        ("", "empty"),
        ("- a\n- b\n", "expected keys"),
        ("name: " + "[" * 40 + "]" * 40, "nested deeper"),
    ],
)
def test_a_fault_is_refused_with_its_place_and_cause(folder, text, message):
    with pytest.raises(BadInput, match=rf"study\.yaml.*{message}"):
        load(folder, text)


def test_aliases_may_share_text_but_not_explode(folder):
    shared = HEAD + "  - &first {id: a, question: Q, unit: days}\n  - {<<: *first, id: b}\n"
    assert [(q.id, q.unit) for q in load(folder, shared).quantities] == [
        ("a", "days"),
        ("b", "days"),
    ]
    bomb = "k0: &k0 x\n" + "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n},' * 9}]\n" for n in range(12))
    with pytest.raises(BadInput, match="expand the file past the limit"):
        load(folder, bomb)


def test_the_stated_limits(folder):
    folder.write("big.txt", b"x" * 20_000_001)
    with pytest.raises(BadInput, match="limit of 20 MB"):
        load(folder, ONE + "evidence: big.txt")
    folder.write("rows.csv", "id,question\n" + "".join(f"q{n},Q\n" for n in range(100_001)))
    with pytest.raises(BadInput, match="100,000 quantities"):
        load(folder, "name: trial\nquantities: rows.csv")


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "  \n"),
        lambda text: text.rstrip(),
        lambda text: text + "\n\n",
        lambda text: text.replace("A c", "A\xa0c").replace("Two l", "Two\xa0l"),
        lambda text: text.replace("é", "e\u0301"),
    ],
)
def test_an_editor_changes_nothing(folder, resave):
    files = {
        "study.yaml": ONE + "context: |\n  A café.\n  Small.\nevidence: [notes.md]\n",
        "notes.md": "# Café\n\nTwo lines.\n",
    }
    loaded = []
    for change in (str, resave):
        for name, text in files.items():
            folder.write(name, change(text))
        study = load_study("study.yaml")
        loaded.append((study.context, study.quantities))
    assert loaded[0] == loaded[1]
    assert loaded[0][1][0].evidence[0].text == "# Café\n\nTwo lines."


def test_evidence_of_every_kind(folder):
    folder.write("docs/report.pdf", pdf("Seven outages"))
    folder.write("docs/report.md", "Summary")
    folder.write("docs/2025/counts.csv", 'year;events\n\n"2025";7;\n')
    folder.write("docs/.DS_Store", b"\0")
    folder.write("docs/report.md~", "An editor's backup")
    folder.write("note.txt", "A note")
    text = ONE + "    evidence: [docs, note.txt, {id: mfa, text: On.}]\nevidence: [note.txt]"
    assert {item.id: item.text for item in load(folder, text).quantities[0].evidence} == {
        "note": "A note",
        "2025/counts": "year,events\n2025,7",
        "report.md": "Summary",
        "report.pdf": "Seven outages",
        "mfa": "On.",
    }


@pytest.mark.parametrize(
    ("saved", "shown"),
    [("a;b\n0,25;1.200,5\n", "a,b\n0.25,1200.5"), ("a;b\n0,25;1,200\n", 'a,b\n"0,25","1,200"')],
)
def test_decimal_commas_in_evidence_become_points_only_if_none_is_ambiguous(folder, saved, shown):
    folder.write("e.csv", saved)
    assert load(folder, ONE + "evidence: e.csv").quantities[0].evidence[0].text == shown


def test_evidence_that_says_nothing_or_cannot_be_read_is_refused(folder):
    blank, writer = io.BytesIO(), pypdf.PdfWriter()
    writer.add_blank_page(100, 100)
    writer.write(blank)
    (folder.root / "hollow").mkdir()
    cases = {
        "scan.pdf": (blank.getvalue(), "has no text"),
        "broken.pdf": (b"%PDF-1.4 nonsense", "cannot read this PDF"),
        "blank.md": (b" \n", "is empty"),
        "latin.md": ("café".encode("cp1252"), "not utf-8 text"),
        "photo.png": (b"x", r"not a \.txt"),
        "hollow": (None, "holds no evidence"),
    }
    for name, (content, message) in cases.items():
        if content:
            folder.write(name, content)
        with pytest.raises(BadInput, match=f"{name}.*{message}"):
            load(folder, f"{ONE}evidence: {name}")
    assert (
        load(folder, f"{ONE}evidence: latin.md", encoding="cp1252").quantities[0].evidence[0].text
        == "café"
    )


@pytest.mark.parametrize(
    "keys",
    [
        "evidence: ../secret.txt",
        "evidence: link.txt",
        "evidence: linked",
        "prior: ../secret.txt",
        "panel: {model: 'local:../secret.txt'}",
        "risk: {fault_tree: ../secret.txt}",
    ],
)
def test_a_study_reaches_only_its_own_folder(folder, keys):
    secret = folder.write("secret.txt", "Private")
    study = folder.write("inner/study.yaml", ONE + keys)
    (study.parent / "link.txt").symlink_to(secret)
    (study.parent / "linked").mkdir()
    (study.parent / "linked" / "deep.txt").symlink_to(secret)
    with pytest.raises(BadInput, match=r"outside the study's folder.*--allow-path"):
        load_study(study, allow_path=str(folder.root / "inner"))
    if keys.startswith("evidence"):
        allowed = load_study(study, allow_path=[folder.root])
        assert allowed.quantities[0].evidence[0].text == "Private"


@pytest.mark.parametrize(
    "keys", ["quantities: data/t.csv", "quantities: [{id: a, question: Q}]\nprior: data/t.csv"]
)
def test_known_values_and_names_cannot_slip_in_as_evidence(folder, keys):
    known = "id,question,known\na,Q,0.1\n"
    folder.write("data/t.csv", "quantity,expert,estimate\na,x,0.1\n" if "prior" in keys else known)
    with pytest.raises(BadInput, match=r"t\.csv.*cannot also be evidence"):
        load(folder, f"name: trial\nevidence: data\n{keys}")


def test_a_table_gives_the_same_quantities_however_it_was_saved(folder):
    folder.write("x.md", "X")
    folder.write("y.md", "Y")
    inline = load(
        folder,
        HEAD
        + "  - {id: 2026, question: 'Will it, or not?', evidence: [x.md, y.md], known: 0.25}\n"
        + "  - {id: b, question: How much?, unit: USD, min: 0.5, scale: log}\n",
    )
    folder.write(
        "q.csv",
        "\ufeffOur questions;;;;;;\r\n\r\n ID ;Question;Evidence;Unit;Min;Scale;Known\r\n"
        "2026;Will it, or not?;x.md | y.md;;;;25%\r\n;;;;;;\r\nb;How much?;;USD;0,5;LOG;\r\n",
    )
    with xlsxwriter.Workbook(folder.root / "q.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(1, 0, ["id", "question", "evidence", "unit", "min", "scale", "known"])
        sheet.write_row(2, 0, [2026, "Will it, or not?", "x.md|y.md", None, None, None, 0.25])
        sheet.write_row(3, 0, ["b", "How much?", None, "USD", 0.5, "log"])
    for table in ("q.csv", "q.xlsx"):
        assert load(folder, f"name: trial\nquantities: {table}").quantities == inline.quantities


def test_a_misspelt_column_is_refused_and_another_is_kept(folder):
    folder.write("q.csv", "id,question,evidense\na,Q,x.md\n")
    with pytest.raises(BadInput, match=r"q\.csv.*'evidense'.*mean 'evidence'"):
        load(folder, "name: trial\nquantities: q.csv")
    folder.write("q.csv", "id,question,owner\na,Q,IT\n")
    study = load(folder, "name: trial\nquantities: q.csv")
    assert study.quantities[0].attributes == {"owner": "IT"}
    assert "not shown the columns owner" in study.warnings[0]


def test_for_each_fills_ids_questions_paths_and_numbers(folder):
    folder.write("s.csv", "Supplier;Tier;Loss\nacme;1;2,5\n{loss};2;4\n")
    folder.write("notes/acme.md", "About acme")
    folder.write("notes/{loss}.md", "About the other")
    study = load(
        folder,
        HEAD
        + "  - id: breach_{supplier}\n    for_each: s.csv\n    question: Is {Supplier} breached?\n"
        + "    evidence: notes/{supplier}.md\n"
        + "  - {id: 'loss_{supplier}', for_each: s.csv, unit: USD, given: '{loss}'}\n",
    )
    acme, other, loss, _ = study.quantities
    assert (acme.id, acme.question, acme.evidence[0].text) == (
        "breach_acme",
        "Is acme breached?",
        "About acme",
    )
    assert acme.attributes == {"supplier": "acme", "tier": "1", "loss": "2,5"}
    assert other.question == "Is {loss} breached?"
    assert loss.given.values == (2.5, 2.5, 2.5)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("vendor,tier\nacme,1\n", "no column is named 'supplier'"),
        ("supplier,tier\nacme,1\n,2\n", "row 3, column supplier: the cell is empty"),
        ("supplier,tier\nacme,1\nACME,2\n", "row 3, duplicate id"),
        ("supplier,tier\n", "has no rows"),
        ("supplier\nac\u200bme\n", r"row 2, the id 'b_ac\\u200bme' holds .* invisible character"),
    ],
)
def test_for_each_refuses_a_table_that_cannot_fill_it(folder, table, message):
    folder.write("s.csv", table)
    with pytest.raises(BadInput, match=message):
        load(folder, HEAD + "  - {id: 'b_{supplier}', for_each: s.csv, question: Q}\n")
