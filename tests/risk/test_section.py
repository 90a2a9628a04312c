"""The `risk:` section as people write it."""

import pytest

from delphi_core.errors import BadInput
from delphi_core.study.loader import load_study

HEAD = "name: s\nquantities:\n  - {id: p, given: 0.5}\n"


def section(folder, text):
    return load_study(folder.write("study.yaml", HEAD + text)).risk


@pytest.mark.parametrize("draws", ["200,000", "200000", "2e5", "200 000", "200_000"])
def test_keys_in_any_case_and_numbers_in_any_spelling(folder, draws):
    found = section(
        folder,
        f"Risk:\n  Draws: {draws}\n  SEED: 9007199254740993\n  Experts: Per-Input\n"
        "  Outputs: {Loss: 2 * p, no: 7}\n  Decision: {Options: {Keep: Loss, pay: 1}}\n",
    )
    assert (found.draws, found.seed, found.experts) == (200_000, 2**53 + 1, "per_input")
    assert found.outputs == {"Loss": "2 * p", "no": "7"}
    assert found.decision.options == {"Keep": "Loss", "pay": "1"}


def test_states_stay_text_and_one_item_needs_no_list(folder):
    folder.write("n.bif", "")
    found = section(
        folder,
        "risk:\n  network: n.bif\n  observe: {Smoke: yes}\n  queries: ill\n"
        "  cells: {Quantity: p, variable: ill, state: TRUE, parents: {age: 010}}\n",
    )
    assert (found.observe, found.queries) == ({"Smoke": "yes"}, ("ill",))
    assert (found.cells[0].state, found.cells[0].parents) == ("TRUE", {"age": "010"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("  outputs: {a: p}\n  Draw: 1000", r"line 6 \(risk.Draw\).*Did you mean 'draws'"),
        ("  decision:\n    option: {a: p}", "line 6.*Did you mean 'options'"),
        ("  cells:\n    - quantty: p", "line 6.*Did you mean 'quantity'"),
        ("  outputs: {a: p}\n  draws: 10", "line 6.*1000"),
        ("  outputs: {a: p}\n  draws: 1500.5", "line 6.*integer"),
        ("  outputs: {a: p}\n  draws: many", "line 6.*not a number"),
        ("  outputs: {a: p}\n  Outputs: {b: p}", "duplicate key"),
        ("  outputs: {a: p * 1,000}", "line 5.*'000' has no value"),
        ("  outputs: {a: max(p, 0.1)}", "quote anything that holds a comma"),
        ("  outputs: [p]", "line 5.*expected keys with values"),
        ("  fault_tree: gone.xml", "line 5.*no file"),
        ("  seed: 1", "line 4.*at least one of outputs"),
    ],
)
def test_faults_have_a_line_and_a_cause(folder, text, cause):
    with pytest.raises(BadInput, match=cause):
        section(folder, f"risk:\n{text}\n")
