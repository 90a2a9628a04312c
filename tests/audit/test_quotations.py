"""From a number to the words behind it: in SQL, the dossier, the history and `verify`."""

import html
import io
import random
import re
import textwrap
from datetime import UTC, datetime
from pathlib import Path

import pytest
from reportlab.pdfgen.canvas import Canvas

import scalable_delphi as delphi
from delphi_core.audit.passage_edits import passage_edits
from delphi_core.protocol.quotations import Quotation
from delphi_core.report.highlights import Highlights
from delphi_core.study.values import Evidence
from tests.audit.browser import browser_page
from tests.audit.damage import in_both
from tests.audit.recorded import recording
from tests.loopback import Failure, answer
from tests.project import MODEL, ROLES, question

SMALL = {"size": 2, "rounds": 1}
POLICY = "Staff <b>must</b> use MFA. Keys are rotated yearly."
INVENTED = '<img src="x"> Nothing was ever lost.\x00'
TWICE, SIX = "ACME was breached twice", "ACME was breached in all of six separate incidents"


def prose(seed, sentences):
    words = random.Random(seed)
    nouns = [a + b for a in ("ri", "pla", "si", "au", "te", "co") for b in ("sk", "n", "te", "dit")]
    return " ".join(f"The {' '.join(words.choices(nouns, k=9))}." for _ in range(sentences))


def annual_report(fact, *, cover=False):
    facts = {2: f"{fact}.", 4: "BOLT has never tested its backups."}
    pages = [f"{prose(n, 3)} {facts.get(n, '')} {prose(-n, 9)}" for n in range(1, 6)]
    canvas = Canvas(file := io.BytesIO(), invariant=True)
    for page in ["A new cover.", *pages] if cover else pages:
        for index, line in enumerate(textwrap.wrap(page, 70)):
            canvas.drawString(50, 780 - 15 * index, line)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def quoting(*pairs, estimate=0.2, cites=()):
    said = [{"evidence_id": name, "text": text} for name, text in pairs]
    return answer(estimate, cites=cites) | {"quotations": said}


def respond(call):
    if call.is_reader:
        return None
    shown = {name: " ".join(text.split()) for name, text in call.tagged("evidence").items()}
    facts = [(n, fact) for n, text in shown.items() for fact in re.findall(r"ACME[^.]*", text)]
    if call.role == ROLES[0]:
        policy = ("policy", "must</b> use MFA. Keys")
        return quoting(*facts, policy, estimate=0.6 if "six" in call.user else 0.2, cites=shown)
    return quoting(("elsewhere", "Keys are rotated yearly"), ("policy", INVENTED))


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A report is read, then edited where it bears on ACME, and then given a cover."""
    with recording(tmp_path_factory, respond) as project:
        project.write("files/menu.md", "Soup is served at noon.")
        project.study(
            [question("ACME"), question("BOLT"), question("CORE")],
            SMALL,
            library="files/",
            evidence=[{"id": "policy", "text": POLICY}],
            models={MODEL: {"input_price": 1, "output_price": 1}},
        )
        for name, fact, cover in [("first", TWICE, False), ("edit", SIX, False), ("", SIX, True)]:
            project.write("files/annual.pdf", annual_report(fact, cover=cover))
            project.run()
            project.write(f"after_{name}", datetime.now(UTC).isoformat())
    return project.root


def text_of(**options):
    page = delphi.report("trial", **options).path.read_text("utf-8")
    page = re.sub(r"<style>.*</style>|</?(?:a|span|mark)\b[^>]*>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


def test_sql_has_each_quotation_with_its_page(record):
    columns = "expert, text, found, file, page, latest_page, cited_id = evidence_id"
    rows = record.rows(f"SELECT DISTINCT {columns} FROM quotations ORDER BY ALL")
    assert rows == [
        ("A", SIX, True, "files/annual.pdf", 2, 3, True),
        ("A", TWICE, True, "files/annual.pdf", 2, 2, True),
        ("A", "must</b> use MFA. Keys", True, None, None, None, True),
        ("B", INVENTED, False, None, None, None, True),
        ("B", "Keys are rotated yearly", True, None, None, None, False),
    ]
    words = """SELECT DISTINCT evidence_id, t.text[start_offset + 1 : end_offset]
        FROM quotations JOIN texts t USING (sha256) WHERE expert = 'B'"""
    assert record.rows(words) == [("policy", "Keys are rotated yearly")]
    used = """SELECT file, place, page FROM evidence_used JOIN latest_estimates e USING (result_id)
        WHERE e.quantity = 'BOLT' ORDER BY 1"""
    assert record.rows(used) == [("files/annual.pdf", "page 5", 5), (None, None, None)]
    assert delphi.export("trial", view="quotations").rows == 14


def test_the_dossier_names_passages_by_todays_pages(record):
    text = text_of()
    for part in [
        f"“{SIX}” files/annual.pdf, page 3",
        "cites policy; files/annual.pdf, page 3",
        "files/annual.pdf: 1 of 6 passages chosen (page 3)",
        "Nothing was chosen from 1 document of 1 passage: files/menu.md",
        "No passage of the library was chosen.",
        "files/annual.pdf 6 2 2",
        "files/menu.md 1 0 0 100%",
        f"Not found in the evidence “{INVENTED}”",
        f"files/annual.pdf, page 2 was changed - {TWICE}. + {SIX}.",
        "for reading the library",
        "System prompt of the reader",
    ]:
        assert part in text
    [(name,)] = record.rows(f"SELECT evidence_id FROM quotations WHERE text = '{SIX}'")
    assert not re.search(rf"\b{name}\b", text.partition("Models and cost")[2].split("Prompts")[0])
    earlier = text_of(as_of=Path("after_edit").read_text())
    assert f"“{SIX}” files/annual.pdf, page 2" in earlier
    assert "1 of 5 passages chosen (page 2)" in earlier


def test_the_dossiers_totals_include_the_reader(record):
    page = delphi.report("trial").path.read_text("utf-8")
    replies = sum(map(int, re.findall(r'"Replies">(\d+)', page)))
    assert [(replies, 3)] == record.rows("SELECT count(*), count_if(role = 'reader') FROM calls")


def test_an_edited_passage_is_one_change_with_its_page(record):
    [edit] = [e for change in delphi.history("trial", diff=True).changes for e in change.evidence]
    assert (edit.change, edit.file, edit.page) == ("changed", "files/annual.pdf", 2)
    assert edit.diff == (f"- {TWICE}.", f"+ {SIX}.")
    board = text_of(summary=True, since=Path("after_first").read_text())
    assert f"Newly shown from files/annual.pdf, page 2: “{SIX}.”" in board


def test_passages_are_paired_by_their_words():
    def pairs(lost, gained):
        old, new = (
            [Evidence(name, text, file="f", place=name) for name, text in side.items()]
            for side in (lost, gained)
        )
        return [
            tuple("".join(one.id for one in side) for side in edit)
            for edit in passage_edits(old, new)
        ]

    one, two, three, usual = (prose(seed, 3) for seed in range(4))
    assert pairs({"a": one, "b": two}, {"c": f"{two} New.", "d": three}) == [
        ("b", "c"),
        ("", "d"),
        ("a", ""),
    ]
    assert pairs({"a": f"{one} {two}"}, {"b": one, "c": f"New. {two}"}) == [("a", "bc")]
    old = {"a": f"{usual} {one}", "b": f"{usual} {two}"}
    assert pairs(old, {"c": f"{usual} {two} New."}) == [("b", "c"), ("a", "")]
    short = [[Evidence(text, text, file="f")] for text in ("It failed.", "All is well.")]
    assert passage_edits(*short) == [tuple(short)]


def replacing(table, column, old, new):
    cell = f"CAST({column} AS TEXT)"
    changed = f"replace({cell}, '{old}', '{new}')"
    return f"UPDATE {table} SET {column} = {changed} WHERE {cell} <> {changed}"


@pytest.mark.parametrize(
    ("damage", "subject", "problem"),
    [
        (("replies", "quotations", "rotated", "burnt"), "quotation", "but should be"),
        (("replies", "quotations", '"page": 2', '"page": 7'), "quotation", "file and page"),
        (("replies", "quotations", '"start": 9', '"start": 8'), "quotation", "position"),
        (("replies", "quotations", '"evidence_id": "p', '"evidence_id": "'), "quotation", "shown"),
        (("replies", "quotations", '"sha256"', '"lost"'), "quotation", "marked as not found"),
        (("replies", "text", '"q1"', '"q9"'), "reply", "status"),
        (("texts", "text", "Soup", "Stew"), "text", "does not have its hash"),
        (("selections", "quantity", "BOLT", "CORE"), "selection", "no selection chose"),
    ],
)
def test_verify_checks_quotations_and_the_library(record, damage, subject, problem):
    in_both(replacing(*damage))
    found = delphi.verify("trial").differences
    assert {one.subject for one in found} == {subject}
    assert any(problem in one.problem for one in found)


def test_a_sound_record_verifies(record):
    found = delphi.verify("trial")
    [(replies,)] = record.rows("SELECT count(*) FROM replies")
    assert found.differences == ()
    assert (found.checked["quotations"], found.checked["replies"]) == (14, replies)


def test_an_expert_can_quote_only_what_it_was_shown(project, server):
    def respond(call):
        if call.is_mediator:
            return None
        if "first" in call.question and call.role == ROLES[2]:
            return "No answer."
        return quoting(("note", "The &lt;evidence> was lost"), ("note", "It was found"))

    server.respond = respond
    notes = {"first": "The <evidence> was lost.", "second": "It was found."}
    asked = [question(name, evidence=[{"id": "note", "text": t}]) for name, t in notes.items()]
    panel = {"size": 3, "quorum": 2, "memory": "sequential"}
    project.study(asked, panel)
    project.run()
    found = """SELECT quantity, text, string_agg(DISTINCT expert, '' ORDER BY expert)
        FROM quotations WHERE found GROUP BY ALL ORDER BY ALL"""
    expected = [
        ("first", "The &lt;evidence> was lost", "AB"),
        ("second", "It was found", "ABC"),
        ("second", "The &lt;evidence> was lost", "AB"),
    ]
    assert project.rows(found) == expected
    # Nobody is shown a quotation: these words are in no prompt about the first quantity.
    assert not any("was found" in c.user for c in server.calls if "first" in c.question)

    project.study([asked[0] | {"id": "renamed"}, asked[1]], panel)
    project.run()
    assert project.result.calls == 0
    assert ("renamed", *expected[0][1:]) in project.rows(found)
    assert delphi.verify("trial").differences == ()
    page = delphi.report("trial").path.read_text("utf-8")
    assert set(re.findall('href="#(.*?)"', page)) <= set(re.findall(' id="(.*?)"', page))


def test_a_study_with_only_readings_is_known_by_name(project, server):
    server.respond = lambda _: Failure(400)
    project.write("note.md", "ACME is old.")
    project.study([question("ACME")], SMALL, library="note.md")
    project.run()
    in_both("DELETE FROM bindings")
    with pytest.raises(delphi.DelphiError, match="has no estimate yet"):
        delphi.history("trial")


def test_highlights_nest_and_cross_and_leave_the_text_as_it_is():
    highlights = Highlights()
    links = [
        highlights.add(Quotation("e", "", "e", "hash", *span), "A1")
        for span in [(0, 5), (2, 3), (4, 7), (0, 5), (8, 9)]
    ]
    backs, words = zip(*links, strict=True)
    marked = highlights.marked(("e", "hash"), "a<c&efghij")
    assert len(set(backs)) == 5
    assert re.findall('href="#(.*?)"', marked) == [backs[n] for n in (0, 3, 1, 2, 4)]
    assert re.sub(r"</?(a|span)\b[^>]*>", "", marked) == (
        '<mark id="{0}">a&lt;<mark id="{1}">c</mark>&amp;<mark id="{2}">e</mark></mark>'
        '<mark>fg</mark>h<mark id="{4}">i</mark>j'
    ).format(*words)


def test_in_a_browser_a_quotation_leads_to_its_words_and_back(record):
    with browser_page() as page:
        page.goto(delphi.report("trial").path.absolute().as_uri())
        page.get_by_text("Rationales").first.click()
        for words, text in [(SIX, SIX), ("must</b> use MFA. Keys", POLICY)]:
            page.get_by_role("link", name=words).first.click()
            mark = page.locator("mark:target")
            assert mark.is_visible()
            assert mark.inner_text().split() == words.split()
            assert text in " ".join(page.locator("pre:has(:target)").inner_text().split())
            page.locator('.quoted:has(:target) a[title="ACME A1"]').click()
            assert words in page.locator("li:target").inner_text()
        unfound = page.locator("li", has_text="Nothing was ever lost").first
        assert (unfound.is_visible(), unfound.locator("a, cite, img").count()) == (True, 0)
