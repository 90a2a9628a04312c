import json
import re
from decimal import Decimal

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from delphi_core.errors import BadInput
from delphi_core.protocol.wording import locate
from delphi_core.providers.local import grammar
from delphi_core.providers.local.weights import choose_gguf, prepare_weights, prepared_weights
from tests.project import question

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"
decimals = st.builds(
    lambda digits, shift: Decimal(digits).scaleb(-shift),
    st.integers(-99_999, 99_999),
    st.integers(0, 12),
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(decimals, decimals, decimals)
def test_a_number_grammar_accepts_exactly_its_range(one, other, value):
    low, high = sorted((one, other))
    pattern = re.compile(grammar.number_between(low, high))
    for number in (value, low, high, low - grammar.STEP, high + grammar.STEP):
        for spelling in (f"{number + 0:f}", f"{number.normalize() + 0:f}"):
            assert bool(pattern.fullmatch(spelling)) == (low <= number <= high)
    assert not any(pattern.fullmatch(text) for text in ("", "-", ".5", "1.", "01", "1e-6"))


def test_each_sentence_can_be_quoted_by_its_start():
    text = 'The plant at the river was "shut".\nThe plant at the river\nwas sold. A\\B failed. Ok.'
    starts = grammar.quotation_starts([("log", text)])
    quoted = [json.loads(f"{start}{rest[:-1]}}}")["quotations"] for start, rest in starts.items()]
    assert [(one["evidence_id"], one["text"]) for [one] in quoted] == [
        ("log", "A\\B failed."),
        ("log", 'The plant at the river was "shut".'),
        ("log", "The plant at the river was sold."),
    ]
    assert all(locate(one["text"], text) for [one] in quoted)


def test_a_repository_of_gguf_files_yields_one_or_asks():
    assert choose_gguf("a/b", ["m-Q4_K_M.gguf", "m-Q8_0.gguf", "README.md"]) == "m-Q8_0.gguf"
    assert choose_gguf("a/b", ["only.gguf", "mmproj.gguf"]) == "only.gguf"
    assert choose_gguf("a/b", ["model.safetensors"]) is None
    with pytest.raises(BadInput, match=r"local:a/b/x\.gguf"):
        choose_gguf("a/b", ["x.gguf", "y.gguf"])


def test_weights_that_cannot_run_are_refused_by_name(folder, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder.root / "cache"))
    with pytest.raises(BadInput, match="not a GGUF file"):
        prepare_weights(str(folder.write("fake.gguf", "text")), print)
    folder.write("other/model.safetensors", "x")
    folder.write("other/tokenizer.json", "{}")
    config = folder.write("other/config.json", '{"model_type": "bert"}')
    with pytest.raises(BadInput, match="its architecture is bert"):
        prepare_weights(str(config.parent), print)


def test_a_real_panel_on_the_smallest_model(folder, prefect_api):
    frost = {"id": "frost", "question": "How cold is it?", "unit": "°C", "min": -40, "max": -0.5}
    log = [{"id": "log", "text": "Last night it was -12 °C."}]
    folder.study([frost], {"model": f"local:{SMALLEST}", "size": 2}, evidence=log)
    done = folder.command("run", "study.yaml")
    assert "not fit for decisions" in done.stderr
    assert "llama" not in done.stderr.lower()
    assert folder.rows("SELECT status, count(*), sum(cost_usd) FROM calls GROUP BY 1") == [
        ("valid", 5, 0)
    ]
    ordered = "SELECT count(*) FROM judgements WHERE low < estimate AND estimate < high"
    assert folder.rows(ordered) == [(4,)]
    assert folder.rows("SELECT text, found FROM quotations") == [(log[0]["text"], True)] * 4
    weights = prepared_weights(SMALLEST)
    assert not [
        p
        for p in psutil.process_iter(["cmdline"])
        if str(weights.gguf) in (p.info["cmdline"] or [])
    ]

    # The converted file serves as any GGUF file does, and is a model of its own.
    folder.study([question("rain")], {"size": 1, "rounds": 1})
    assert folder.run(model=f"local:{weights.gguf}")["rain"].status == "elicited"
    (folder.root / "moved.gguf").symlink_to(weights.gguf)
    assert folder.run(model="local:moved.gguf")["rain"].status == "reused"
