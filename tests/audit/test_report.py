import html
import re
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pypdf
import pytest

import scalable_delphi as delphi
from delphi_core.hashing import text_hash
from delphi_core.report.axis import axis_for
from tests.audit.browser import browser_page
from tests.audit.damage import in_both
from tests.audit.recorded import recording
from tests.loopback import SUMMARY, Reply, answer
from tests.project import ROLES, question

ASKED, SHOWN, ARGUED = (
    f'<script>document.title="{n}"</script><img src="http://127.0.0.1:9/{n}.png">{{{{ 7 * 7 }}}}'
    for n in ("question", "evidence", "rationale")
)
SHARED = "The clinic has 40 beds. " + "x" * 300


def respond(call):
    if call.is_mediator:
        return SUMMARY
    if "rare" in call.question:
        level = 4e-6 if "Fire." in call.user else 2e-6
        return Reply(ending="refused") if call.role == ROLES[2] else answer(level, 0, 3e-5)
    level = 0.1 if "90%" in call.user else 0.3
    return answer(level + ROLES.index(call.role) / 100, rationale=ARGUED)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """Two runs, each with its risk run, on either side of the time in `between`."""
    with recording(tmp_path_factory, respond) as project:
        project.write("people.csv", "quantity,expert,low,estimate,high\na,analyst-1,0.1,0.2,0.4")
        project.write(
            "overrides.csv", "quantity,estimate,by,reason,expires\nc,7,risk owner,Audit,2999-01-01"
        )
        project.study(
            [
                {"id": "a", "question": ASKED, "evidence": ["drill.md"]},
                question("rare", known=1e-6),
                {"id": "c", "unit": "days", "given": 5},
            ],
            {"size": 3, "humans": "people.csv"},
            evidence=[{"id": "site", "text": SHARED}],
            overrides="overrides.csv",
            risk={"draws": 1000, "outputs": {"loss": "1000 * a"}},
            scenarios=[{"name": "x", "quantities": ["rare"], "assume": "Fire.", "expect": "lower"}],
        )
        for share in ("60%", "90%"):
            project.write("between", datetime.now(UTC).isoformat())
            project.write("drill.md", f"{SHOWN}\nMFA covers {share}.")
            project.run()
            delphi.risk("study.yaml")
        project.write("evaluated", datetime.now(UTC).isoformat())
        delphi.stress("study.yaml", quantities=["rare"], replicates=2)
        delphi.evaluate_calibration("study.yaml")
    return project.root


def text_of(**options):
    page = delphi.report("study.yaml", **options).path.read_text("utf-8")
    return " ".join(
        html.unescape(re.sub(r"<style>.*</style>|<[^>]+>", " ", page, flags=re.S)).split()
    )


def notices(**options):
    return {n.kind: n.quantities for n in delphi.report("study.yaml", **options).notices}


def test_the_dossier_holds_the_whole_record(record):
    text = text_of()
    assert text.count(SHARED) == 1
    for part in [
        "0.133",
        "2e-06",
        "analyst-1 person",
        f"{ROLES[0]} model · chat:stand-in",
        SUMMARY["agreements"][0],
        text_hash(Path("drill.md").read_text()),
        "- MFA covers 60%. + MFA covers 90%.",
        "risk owner put 7 days in place of 5 days",
        "rare without:site",
        "Noise Detectable Finding",
        "rare scenario:x 2e-06 +2e-06 – – wrong direction (expected lower), noise not measurable",
        "Calibration: too little data",
        "You are the mediator",
        "unknown",
    ]:
        assert part in text
    assert "An expert was missing from 1 of the runs" in text.partition("Calibration: too")[2]
    assert delphi.verify("trial").differences == ()


def test_a_benchmarks_scores_bear_on_the_study_and_another_studys_do_not(record):
    own = delphi.export("trial", view="evaluation_scores").rows
    in_both("UPDATE analyses SET study = NULL WHERE kind IN ('calibration', 'risk')")
    assert "Never evaluated" not in notices()
    assert delphi.export("trial", view="evaluation_scores").rows == own
    with pytest.raises(delphi.DelphiError, match="no rows"):
        delphi.export("trial", view="risk_outputs")

    in_both("UPDATE analyses SET study = 'another' WHERE kind = 'calibration'")
    assert "Never evaluated" in notices()
    assert "Calibration: too" not in text_of()
    with pytest.raises(delphi.DelphiError, match="no rows"):
        delphi.export("trial", view="evaluation_scores")


def test_warnings_follow_the_record_and_the_files(record):
    found = notices()
    assert found["Overridden"] == ("c",)
    assert found["Missing experts"] == ("rare",)
    assert not {"Stale", "Out of date", "Never evaluated", "Small model"} & {*found}
    assert "Never evaluated" in notices(as_of=Path("evaluated").read_text())
    assert notices(model="chat:another")["Stale"] == ("a", "rare")

    record.write("study.yaml", Path("study.yaml").read_text().replace("Fire.", "Flood."))
    assert "have changed since the stress test of" in text_of()
    record.write("study.yaml", Path("study.yaml").read_text().replace("1000 * a", "2000 * a"))
    assert "risk model has changed" in text_of()
    record.write("drill.md", "MFA is gone.")
    assert notices()["Stale"] == ("a",)
    assert "It rests on older estimates of a" in text_of()
    record.study([question("a"), question("later")])
    assert "later No estimate new quantity" in text_of()
    record.study([question("a", evidence=["gone.md"])])
    assert "Not checked" in notices()

    in_both("UPDATE results SET members = replace(members, 'chat:stand-in', 'local:SmolLM2')")
    assert "Small model" in notices()
    in_both("UPDATE texts SET text = 'Forged.' WHERE text LIKE 'The clinic%'")
    with pytest.raises(delphi.DelphiError, match="is damaged"):
        notices()


def test_an_earlier_state_leaves_out_what_came_later(record):
    between = datetime.fromisoformat(Path("between").read_text())
    text = text_of(as_of=between.astimezone(timezone(timedelta(hours=-5))).isoformat())
    assert "0.282" in text
    assert not any(later in text for later in ("0.133", "MFA covers 90%", "Stress tests"))
    assert "0.133" in text_of(as_of=f"{datetime.now(UTC):%d %b %Y}")
    with pytest.raises(delphi.DelphiError, match="no estimate as of 2001-02-03 23:59:59"):
        delphi.report("trial", as_of="2001-02-03")


def test_the_summary_says_what_moved_and_what_it_cannot_say(record):
    text = text_of(summary=True, since=Path("between").read_text())
    before, after = (
        mean for (mean,) in record.rows("SELECT mean FROM risk_outputs ORDER BY 1 DESC")
    )
    assert "1 of 3 estimates moved" in text
    assert "Newly shown from drill: “MFA covers 90%.”" in text
    label = "uncertainty in the expected value"
    assert f"loss {label} {before:.3g} {after:.3g} {after - before:.3g}" in text

    quiet = text_of(summary=True, since=datetime.now(UTC))
    for part in ("No estimate moved", "No evidence changed.", "was not run in this period"):
        assert part in quiet
    assert "No risk run is on record from before" in text_of(summary=True, since="2001-02-03")

    ((second_run,),) = record.rows("SELECT max(recorded_at) FROM risk_outputs")
    unrun = second_run - timedelta(microseconds=1)
    late = text_of(summary=True, since=Path("between").read_text(), as_of=unrun)
    assert "It rests on older estimates of a" in late


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"as_of": "01/02/2027"}, "--as-of: .* is ambiguous"),
        ({"as_of": "1 May 2027 14:30"}, "is not a time"),
        ({"summary": True, "since": "2999-01-01"}, "is after"),
        ({"output": "study.yaml"}, r"\.html"),
    ],
)
def test_bad_options_are_refused(record, options, message):
    with pytest.raises(delphi.BadInput, match=message):
        delphi.report("study.yaml", **options)


@pytest.mark.parametrize(
    ("values", "scale", "middle", "label"),
    [
        ([0, 1e-8, 1e-4], "logit", 1e-6, "1e-06"),
        ([0.001, 0.999, 1], "logit", 0.5, "0.99"),
        ([1e3, 1e7], "log", 1e5, "100k"),
        ([-10, 30], "linear", 10, "-10"),
        ([0.25, 0.25], "logit", 0.25, "0.25"),
    ],
)
def test_an_axis_spreads_its_values(values, scale, middle, label):
    axis = axis_for(values, scale)
    assert axis.place(middle) == 50
    assert label in dict(axis.ticks).values()


def test_in_a_browser_markup_is_text_and_nothing_is_loaded(record):
    assert record.json("report", "trial", "-o", "report.html")["quantities"] == 3
    delphi.report("trial", "summary.html", summary=True, since=Path("between").read_text())
    with browser_page() as page:
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        files = [Path(name).absolute().as_uri() for name in ("summary.html", "report.html")]
        for file in files:
            page.goto(file)
            page.pdf(path=f"{Path(file).stem}.pdf", format="A4")
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            page.set_viewport_size({"width": 360, "height": 740})
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            assert page.locator("script, img").count() == 0
            assert page.title().startswith("trial")
        assert all(markup in page.inner_text("body") for markup in (ASKED, SHOWN, ARGUED))
        links = page.evaluate("[...document.links].map(a => !!document.querySelector(a.hash))")
        assert set(links) == {True}
        assert (requests, complaints) == (files, [])
    assert len(pypdf.PdfReader("summary.pdf").pages) == 1
    printed = "".join(sheet.extract_text() for sheet in pypdf.PdfReader("report.pdf").pages)
    assert "rationale.png" in "".join(printed.split())
