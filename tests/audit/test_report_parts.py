import re
from types import SimpleNamespace

import pytest

from delphi_core.audit.history import EvidenceChange
from delphi_core.report.anchors import anchor, evidence_anchors
from delphi_core.report.exceedance_plot import exceedance_plot
from delphi_core.report.family_tables import TableLine, family_tables
from delphi_core.report.formulas import linked_formula
from delphi_core.report.period import NewWords, new_words
from delphi_core.report.risk_figures import exceedance_figure
from delphi_core.risk.risk_result import AppetiteCheck, Exceedance, Output

CURVE = tuple(Exceedance(10.0**n, 10.0**-n) for n in (1, 2, 3, 4))
LOSS = Output("loss", 50, 1, 5, 20, 100, 1, "outcomes, with chance events", CURVE)


def test_ids_that_differ_at_all_have_different_anchors():
    ids = ["a_b", "A_b", "a-b", "a--b", "a b", "a.b", "a-20-b", "a-2e-b", "ab", "é", "e", '"<a>']
    anchors = [anchor("q", name) for name in ids]
    assert len(set(anchors)) == len(ids)
    assert all(re.fullmatch(r"[\w-]+", one, re.ASCII) for one in anchors)
    # Links in people's minutes and e-mails rely on this spelling.
    assert anchors[:5] == ["q-a_b", "q-A_b", "q-a--b", "q-a----b", "q-a-20-b"]


def test_evidence_keeps_its_anchor_through_an_edit_unless_its_id_is_shared():
    first, second, shared = ("drill", "1" * 64), ("drill", "2" * 64), ("site", "3" * 64)
    assert evidence_anchors([first])[first] == evidence_anchors([shared, second])[second]
    assert len(set(evidence_anchors([first, second, shared]).values())) == 3


def test_a_formula_links_its_names_and_nothing_else():
    anchors = {"log": "L", "2026": "Y", "<b>": "B", "cost_{vendor_id}": "F"}
    linked = linked_formula("log(log) + 2026 < `2026` *\n`<b>` + sum(cost_{Vendor ID})", anchors)
    assert linked == (
        'log(<a href="#L">log</a>) + 2026 &lt; <a href="#Y">`2026`</a> * '
        '<a href="#B">`&lt;b&gt;`</a> + sum(<a href="#F">cost_{Vendor ID}</a>)'
    )


def test_families_are_recognised_from_the_record_alone():
    rows = [{"tier": "1", "no": no, "firm": firm} for no, firm in [("1", "Ash"), ("2", "Elm")]]
    results = {
        (name := f"{kind}_{row['no']}"): SimpleNamespace(
            quantity=name, question=f"{row['firm']}?", attributes=row
        )
        for kind in ("breach", "loss")
        for row in rows
    }
    results["alone"] = SimpleNamespace(quantity="alone", question="?", attributes={"x": "one"})
    [table] = family_tables(results, None)
    assert table.families == ("breach_{no}", "loss_{no}")
    assert table.lines == [
        TableLine("1", "Ash", ("breach_1", "loss_1")),
        TableLine("2", "Elm", ("breach_2", "loss_2")),
    ]


def edit(source, *lines):
    return EvidenceChange(source, "changed", None, None, lines, source)


@pytest.mark.parametrize(
    ("quoted", "expected"),
    [
        ([], ("memo", "We moved.")),
        (["An old line"], ("memo", "We moved.")),
        (
            ["we moved", "RANSOMWARE  was", "servers. It"],
            ("audit", "… Ransomware was on servers. It spread."),
        ),
    ],
)
def test_the_new_words_are_those_that_the_panel_quoted_most(quoted, expected):
    edits = [
        edit("memo", "- An old line.", "+ We moved."),
        edit("audit", "+ # Audit", "+ Ransomware was on servers.", "+ It spread."),
    ]
    assert new_words(edits, quoted) == NewWords(*expected, is_removed=False, others=1)


def test_words_that_were_taken_out_are_never_passed_off_as_new():
    assert new_words([edit("memo", "- MFA.")], []) == NewWords("memo", "MFA.", True, 0)
    assert new_words([edit("memo", "… only spacing changed")], []) is None


@pytest.mark.parametrize(("loss", "chance"), [(100, 0.01), (1e6, 1e-5)])
def test_both_plots_hold_the_appetite_even_beyond_the_curve(loss, chance):
    appetite = AppetiteCheck("loss", 0.01, True, "headline", loss, chance, 0)
    plot = exceedance_plot(LOSS, appetite)
    across, down = plot.appetite
    assert plot.axis.value(across) == pytest.approx(loss, rel=0.01)
    assert dict(plot.levels)[down] == f"{100 * chance:g}%"

    [axes] = exceedance_figure([LOSS], "USD", appetite).axes
    assert [loss, chance] in axes.lines[-1].get_xydata().tolist()
    assert axes.get_xlim()[1] > loss
    assert axes.get_ylim()[0] < chance
    assert axes.get_xlabel() == "loss (USD)"
