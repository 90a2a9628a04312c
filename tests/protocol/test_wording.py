"""Words are found however they are set, and never where the text says something else."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delphi_core.protocol import wording
from delphi_core.protocol.wording import locate

# The part of each text that should be found is between ⟦ and ⟧.
THERE = [
    ("the site was breached", "Then ⟦the  site\nwas\xa0breached⟧ twice."),
    ("The site was breached.", "Then ⟦the site was breached⟧, twice."),
    ("risk management failed", "Its ⟦risk manage-\nment failed⟧."),
    ("risk manage- ment", "⟦risk manage-\nment⟧"),
    ("an increase in third party risk", "⟦an in-\ncrease in third‑party risk⟧"),
    ("co-operate", "They ⟦co\xadoperate⟧."),
    ("The company lost", "⟦T he compan y lost⟧"),
    ('the firm\'s "final" offer - a fine', "⟦the ﬁrm’s “ﬁnal” oﬀer—a ﬁne⟧"),
    ("“MFA is not on”", "- **⟦MFA** is _not_ on⟧"),
    ("… was breached [...]", "It ⟦was breached⟧ twice"),
    ("Café in der STRASSE", "⟦Cafe\u0301 in der Straße⟧"),
    ("Revenue 12.5 -3 40%", "| ⟦Revenue | 12.5 | −3 | 40 %⟧ |"),
    ("Debt 10 - 20", "| ⟦Debt | 10 | — | 20⟧ |"),
    ("Debt 10", "⟦Debt    10⟧    —    20"),
    ("Year 2022 2023 7", "| ⟦Year | 2022 |\n| --- | :---: |\n| 2023 | 7⟧ |"),
    ("Loss $(1,234)", "⟦Loss ......  $  (1,234)⟧"),
    ("10-20 days", "in ⟦10 – 20 days⟧"),
    ("5 servers were lost", "In all:\n- ⟦5 servers were lost⟧"),
    ("150 servers", "In 2023 ⟦150 servers⟧ failed"),
    ("5 million", "It cost $⟦5 million⟧."),
    ("5%", "It rose by 15%, and then by ⟦5%⟧."),
    ("10^-6 a year", "⟦10⁻⁶ a year⟧"),
    ("1 1/2 tonnes of CO2", "⟦1½ tonnes of CO₂⟧"),
    ("a breach was found", "⟦a breach¹ was found⟧"),
    ("must", "<b>⟦must⟧</b>"),
    ("its risk manage-", "⟦its risk manage⟧-\nment"),
    ("COVID 19", "⟦COVID-19⟧"),
    ("the company", "⟦the company⟧'s plan"),
    ("rated BBB- by", "⟦rated BBB− by⟧"),
    ("use &lt;evidence> tags", "We ⟦use <evidence> tags⟧."),
    ("发生了3次泄露", "去年⟦发生了３次\n泄露⟧事件。"),
]
NOT_THERE = [
    ("5%", "15%"),
    ("5%", "2.5%"),
    ("5%", "0,5%"),
    ("5%", ".5%"),
    ("5%", "<5%"),
    ("5%", "< 5%"),
    ("净利润120", "净利润-120"),
    ("EBIT (EUR) 120", "EBIT (EUR)-120"),
    ("profit kr 120", "profit -kr 120"),
    ("profit ₩120", "profit -₩120"),
    ("120 million", "($120 million)"),
    ("MFA ■ Yes ◦ No", "MFA ◦ Yes ■ No"),
    ("5%", "3-5%"),
    ("5%", "3% – 5%"),
    ("rose by 5", "rose by 5%"),
    ("rose by 5", "rose by 5m"),
    ("12", "12.5"),
    ("12.", "12.5"),
    ("12", "12,500"),
    ("costs 12", "costs 12\u202f500"),
    ("at 12", "at 12:30"),
    ("12.5", "12,5"),
    ("125", "12.5"),
    ("2020.5", "in 2020. 5 were lost"),
    (".5", "It ended. 5 were lost"),
    ("-5", "5"),
    ("5", "-5"),
    ("5", "− 5"),
    ("5", "(5)"),
    ("5 million", "-$5 million"),
    ("was $5", "was -$5"),
    ("was USD 5", "was -USD 5"),
    ("a change of 5", "a change of –5"),
    ("-5 servers", "- 5 servers"),
    ("1020", "10-20"),
    ("10-20", "1020"),
    ("1020", "10-\n20"),
    ("1020", "| 10 | 20 |"),
    ("10-20", "| 10 | 20 |"),
    ("10-20", "| 10 | -20 |"),
    ("takes 10", "takes 10–20 days"),
    ("106", "10⁶"),
    ("10⁶", "106"),
    ("10⁶", "10⁻⁶"),
    ("one in 10", "one in 10⁶"),
    ("one in 10", "one in 10^6"),
    ("5 m of", "5 m² of"),
    ("1e5", "1e-5"),
    ("11/2", "1½"),
    ("$5", "€5"),
    ("x > 5", "x < 5"),
    ("5 MW", "5 mW"),
    ("rated BBB", "rated BBB-"),
    ("rated A by", "rated A- by"),
    ("rated A", "rated A+"),
    ("was … breached", "was not breached"),
    ("was [...] breached", "was not breached"),
    ("secure", "insecure"),
    ("compliant", "non-compliant"),
    ("compliant", "non-\ncompliant"),
    ("its risk manage", "its risk manage-\nment"),
    ("likely", "un\xadlikely"),
    ("we can", "we can’t"),
    ("it is notable", "it is not able"),
    ("a typical loss", "atypical loss"),
    ("No patches were applied", "No, patches were applied"),
    ("cafe", "cafe\u0301"),
    ("", "any text"),
    (" … ", "any … text"),
    ("| - |", "| - |"),
    ("%", "5 % and %"),
]


@pytest.mark.parametrize(("words", "marked"), THERE)
def test_words_are_found_however_they_are_set(words, marked):
    text = marked.replace("⟦", "").replace("⟧", "")
    assert locate(words, text) == (marked.index("⟦"), marked.index("⟧") - 1)


@pytest.mark.parametrize(("words", "text"), NOT_THERE)
def test_words_that_say_something_else_are_not_found(words, text):
    assert locate(words, text) is None


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text("aAn 15.,-−—|%(⁶½ﬁ\n\xad'…$^e泄") | st.text(), st.text())
def test_any_text_holds_itself_and_no_text_breaks_the_search(text, other):
    whole = f"Start {text} end"
    assert locate(" ".join(whole.split()), whole) == (0, len(whole))
    start, end = locate(other, text) or (0, 0)
    assert 0 <= start <= end <= len(text)


def test_a_shared_text_is_indexed_once(monkeypatch):
    lengths, index = [], wording._Index
    monkeypatch.setattr(wording, "_Index", lambda text: lengths.append(len(text)) or index(text))
    for number in range(300):
        shared = " ".join(f"Site {n} is sound." for n in range(300))
        assert locate(f"Site {number} is sound", f"Only note {number}.") is None
        assert locate(f"Site {number} is sound", shared)
    assert lengths.count(len(shared)) == 1
