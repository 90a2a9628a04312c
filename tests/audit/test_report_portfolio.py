"""A register of suppliers, approved in one quarter and reported on in the next."""

import html
import re
from datetime import UTC, datetime

import pypdf
import pytest

import scalable_delphi as delphi
from delphi_core.report.notices import KINDS, Notice
from tests.audit.browser import browser_page
from tests.audit.recorded import recording
from tests.loopback import SUMMARY, answer
from tests.project import ROLES, question

SUPPLIERS = {"A-1": "Ash <i>Ltd</i>", "a 1": "Birch", "C": "Cedar", "D": "Dogwood"}
BREACH = "Ransomware was found on two servers."
FINDINGS = [f"Finding {n} is open." for n in range(30)]
OBJECTION = "Which <b>post</b> is meant?"


def respond(call):
    if call.is_mediator:
        return SUMMARY
    if "short" in call.question:
        return answer(0.3 + ROLES.index(call.role) / 100) | {"objection": OBJECTION}
    level = 0.4 if BREACH in call.user else 0.051 if "We moved." in call.user else 0.05
    quoted = [{"evidence_id": "notes", "text": BREACH}] * (BREACH in call.user)
    return answer(level * (0.9 + ROLES.index(call.role) / 10)) | {"quotations": quoted}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    with recording(tmp_path_factory, respond) as project:
        rows = [f"{key},{name},{1000 * n}" for n, (key, name) in enumerate(SUPPLIERS.items(), 1)]
        project.write("register.csv", "\n".join(["No,Firm,Cost", *rows]))
        project.write("people.csv", "quantity,expert,low,estimate,high\nlong,Ann,0.02,0.05,0.4")
        for key in SUPPLIERS:
            project.write(f"{key}/notes.md", f"All is well at {key}.")
        family = {"for_each": "register.csv"}
        project.study(
            [
                family | {"id": "p_{No}", "question": "{Firm}?", "evidence": ["{No}/notes.md"]},
                family | {"id": "cost_{No}", "unit": "USD", "given": "{Cost}"},
                *(question("short"), question("long")),
                {"id": "fine", "unit": "USD", "min": 0, "given": {"min": 1, "mode": 2, "max": 9}},
            ],
            {"size": 3, "humans": "people.csv"},
            relations=["short <= long", "long < 1"],
            risk={
                "draws": 2000,
                "outputs": {
                    "hit_{No}": "bernoulli(p_{No})",
                    "loss": "sum(hit_{No} * cost_{No})",
                    "fines": "sum_over(poisson(2), fine)",
                },
                "headline": {"output": "loss", "unit": "USD"},
                "appetite": {"loss": 2500, "chance": "30%"},
            },
        )
        project.run()
        delphi.risk("study.yaml")
        delphi.approve("study.yaml", by="Head of Risk", note="First quarter")
        project.write("between", datetime.now(UTC).isoformat())
        project.write("C/notes.md", "\n".join(["All is well at C.", "Memo", BREACH, *FINDINGS]))
        project.write("D/notes.md", "All is well at D.\nWe moved.")
        project.run()
        delphi.risk("study.yaml")
        today = datetime.now(UTC).date()
        project.write("outcomes.csv", f"quantity,value,as_of\np_C,1,{today}\np_D,0,{today}")
        delphi.evaluate_outcomes("study.yaml", "outcomes.csv")
    return project.root


@pytest.fixture(scope="module")
def pages(original):
    between, study = (original / "between").read_text(), original / "study.yaml"
    choices = {"dossier": {}, "board": {"summary": True}, "earlier": {"as_of": between}}
    warehouse = original / "warehouse.duckdb"
    return {
        name: delphi.report(study, original / f"{name}.html", warehouse=warehouse, **options)
        .path.read_text("utf-8")
        for name, options in choices.items()
    }  # fmt: skip


def text_of(page, section=None):
    if section:
        page = re.search(rf'<section id="{section}".*?</section>', page, re.S)[0]
    page = re.sub(r"<style>.*</style>|</?(?:a|b)\b[^>]*>", "", page, flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", page)).split())


@pytest.mark.parametrize("name", ["dossier", "board"])
def test_both_pages_open_with_the_committees_four_answers(pages, name):
    text = text_of(pages[name], "outputs")
    mean = float(re.search(r"loss ([\d,.]+) USD on average", text)[1].replace(",", ""))
    # Each chance is skewed upwards, so its mean lies above its median.
    assert 0.4 * 3000 + 0.05 * 7000 < mean < 3000
    assert re.search(r"Outside appetite The chance of more than 2,500 USD is [45]\d", text)
    assert re.search("Cedar C .* Dogwood D .* Birch a 1 .* Ash <i>Ltd</i> A-1 ", text)
    assert re.search(r"What changed \+[\d,]+ USD, from .*\. Cedar: p_C", text)
    assert "Within appetite" in text_of(pages["earlier"], "outputs")


def test_the_board_quotes_the_evidence_of_a_real_move_and_calls_noise_noise(pages):
    text = text_of(pages["board"], "moves")
    assert "1 of 11 estimates moved" in text
    assert "1 more changed only within the panel's own noise" in text
    assert f"Newly shown from notes: “… {BREACH} {FINDINGS[0]}" in text
    assert not any(part in text for part in ("p_D", "We moved", "evidence changed"))


def test_the_dossier_gives_the_whole_of_each_finding(pages):
    page = pages["dossier"]
    for section, part in [
        ("changes", "Dogwood? p_D 0.05 0.051"),
        ("changes", "moved within noise"),
        ("rankings", "cost_D Dogwood 4,000 4,000 to 4,000 cost_C Cedar 3,000"),
        ("sign-off", "9 of 11 results approved by Head of Risk; 2 changed since approval."),
        ("sign-off", "“First quarter” 0.05 0.4"),
        ("soundness", "short <= long 0.31 0.05 broken long < 1 0.05 1 holds"),
        ("soundness", f"short “{OBJECTION}” 3 of 3"),
        ("warnings", "Broken relation (2 quantities) · Objection (1 quantity)"),
        ("risk", "fine 0% Drawn per event"),
        ("track-record", "Of 2 events, 1 happened and 0.451 were expected."),
        ("quantities", "Ann person · carried forward"),
        ("quantities", "Round 2, not answered, so carried forward: 0.05"),
        ("quantities", " + ".join(FINDINGS)),
    ]:
        assert part in text_of(page, section)


def test_a_link_leads_to_the_same_place_in_any_quarter(pages):
    for page in (pages["dossier"], pages["earlier"]):
        places = re.findall(' id="(.*?)"', page)
        assert len(places) == len(set(places))
        assert set(re.findall('href="#(.*?)"', page)) <= set(places)
        assert re.search(r'id="q-p_a-20-1">\s*<p class="question">Birch\?', page)
        assert 'bernoulli(<a href="#f-p_-7b-no-7d-">p_{No}</a>)' in page
        assert re.search(r"a 1 Birch .{0,40}2,000 USD", text_of(page, "answers"))
        sections = re.findall(r'<section id="(?!warnings|outputs).*?</section>', page, re.S)
        assert {'href="#top"' in section for section in sections} == {True}


def test_each_page_carries_the_seal_of_its_own_time(pages, record):
    seals = {name: re.search('id="seal">(.*?)<', page)[1] for name, page in pages.items()}
    assert seals["dossier"] == seals["board"] != seals["earlier"]
    checked = delphi.verify("trial", seal=seals["earlier"])
    assert (checked.differences, checked.seal) == ((), seals["dossier"])


def test_a_new_row_puts_the_headline_out_of_date(project):
    risk = {"draws": 1000, "outputs": {"loss": "sum(p_{no})"}, "headline": "loss"}
    project.write("rows.csv", "no\n1\n")
    project.study([{"id": "p_{no}", "for_each": "rows.csv", "given": 0.5}], risk=risk)
    project.run()
    delphi.risk("study.yaml")
    for rows, is_behind in (("no\n1\n", False), ("no\n1\n2\n", True)):
        project.write("rows.csv", rows)
        page = delphi.report("study.yaml", summary=True).path.read_text("utf-8")
        assert ("Out of date" in text_of(page, "outputs")) is is_behind


def test_the_fullest_board_page_prints_on_one_sheet(project, server, monkeypatch):
    long = "WWW MMMM " * 30
    server.respond = lambda call: answer(9e9 if "Worse" in call.user else 1e9)
    project.write("rows.csv", "\n".join(["no,name", *(f"{n}{'W' * 90},{long}" for n in range(8))]))
    asked = {"id": "x_{no}", "for_each": "rows.csv", "question": "{name} {no}?", "unit": long[:60]}
    total = "sum(x_{no}) * bernoulli(0.5)"
    risk = {
        "draws": 1000,
        "outputs": {long[:90]: total},
        "decision": {"options": {f"{n}{long[:90]}": str(n) for n in range(5)}},
        "headline": {"output": long[:90], "unit": long[:60]},
        "appetite": {"loss": 1e9, "chance": "5%"},
    }
    for news in ("Fine", "Worse"):
        evidence = [{"id": "W" * 90, "text": f"{news} {long}"}]
        quantities = [asked | {"evidence": evidence}, {"id": news + "W" * 90, "given": 0.5}]
        project.study(quantities, {"size": 2, "rounds": 1}, name=long[:60], risk=risk)
        project.run()
        delphi.risk("study.yaml")
    delphi.approve("study.yaml", by=long[:90])
    every_kind = [Notice(kind, long, (*"abcdef",)) for kind in KINDS]
    monkeypatch.setattr("scalable_delphi.commands.report.notices", lambda _: every_kind)
    written = delphi.report("study.yaml", summary=True).path
    assert "the full dossier has the other 2" in text_of(written.read_text("utf-8"))
    with browser_page() as page:
        page.goto(written.absolute().as_uri())
        # As narrow as A4, and so much shorter than Letter that the rarer remarks have room too.
        page.pdf(path="board.pdf", width="210mm", height="255mm")
        [sheet] = pypdf.PdfReader("board.pdf").pages
        assert "do not replace it" in " ".join(sheet.extract_text().split())
        page.set_viewport_size({"width": 360, "height": 740})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
