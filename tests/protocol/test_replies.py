import json

import pytest

from delphi_core.protocol.replies import (
    EXPERT_SCHEMA,
    MEDIATOR_SCHEMA,
    InvalidReply,
    parse_answer,
    parse_quotations,
    parse_summary,
)
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support
from tests.loopback import SUMMARY, answer


def reply(**changes):
    return json.dumps(answer(0.25, 0.1, 0.5) | changes)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (reply(low=10, estimate=25, high=50), "from 0 to 1, a fraction and not a percentage"),
        (reply(high=1.0000001), "must be from 0 to 1"),
        (reply(low=-0.1), "must be from 0 to 1"),
        ("Of 100 attempts, about 20% succeed.", "not one JSON object"),
        (f"Here it is: {reply()}", "not one JSON object"),
        (reply() + reply(), "not one JSON object"),
        ('{"low": 0.', "not one JSON object"),
        ("[" * 100_000, "not one JSON object"),
        ("", "not one JSON object"),
        *[
            (reply(estimate=value), "estimate is not a finite JSON number")
            for value in (
                "0,25",
                "0.25",
                "25%",
                None,
                True,
                [0.25],
                float("nan"),
                float("inf"),
                10**400,
            )
        ],
        (reply().replace('"high"', '"estimate": 0.3, "high"'), "appears twice"),
        (reply(high=1e160), "too large"),
        (reply(low=0.3), "out of order"),
        (reply(low=0.3, estimate=0.3, high=0.3), "zero width"),
        (reply(rationale=" "), "rationale is empty"),
    ],
    ids=lambda value: value[:40],
)
def test_a_reply_is_never_scraped_clamped_or_rescaled(text, reason):
    with pytest.raises(InvalidReply, match=reason):
        parse_answer(text, PROBABILITY_SUPPORT)


@pytest.mark.parametrize("numbers", [(1e-7, 1e-6, 1e-5), (0, 0, 0.1), (0.2, 1, 1), (0.1, 0.1, 0.2)])
def test_rare_values_bounds_and_partial_ties_are_kept_exactly(numbers):
    fields = dict(zip(("low", "estimate", "high"), numbers, strict=True))
    assert parse_answer(reply(**fields), PROBABILITY_SUPPORT).items() >= fields.items()


def test_a_number_with_a_unit_is_held_to_its_own_bounds():
    text = reply(low=-5, estimate=25, high=50)
    assert parse_answer(f"```json\n{text}\n```", Support())["low"] == -5
    with pytest.raises(InvalidReply, match="at least 0"):
        parse_answer(text, Support(0))


def test_a_mediator_cannot_pass_on_a_value():
    assert parse_summary(json.dumps(SUMMARY | {"recommended": 0.3})) == SUMMARY
    assert "number" not in json.dumps(MEDIATOR_SCHEMA)


@pytest.mark.parametrize("schema", [EXPERT_SCHEMA, MEDIATOR_SCHEMA])
def test_schemas_are_strict_and_have_no_bounds(schema):
    assert schema["required"] == list(schema["properties"])
    assert schema["additionalProperties"] is False
    assert "imum" not in json.dumps(schema)


@pytest.mark.parametrize(
    ("written", "kept"),
    [
        ("null", []),
        ("7", []),
        ('"Words."', [("", "Words.")]),
        ('[{"evidence_id": 3, "text": "\\ud800"}, {"text": null}, [1]]', [("", "?")]),
        ('{"evidence_id": "e", "text": "One.", "text": "Two."}', [("e", "Two.")]),
    ],
)
def test_malformed_quotations_leave_an_answer_valid(written, kept):
    text = f'{{"quotations": {written}, {reply()[1:]}'
    assert parse_answer(text, PROBABILITY_SUPPORT) == parse_answer(reply(), PROBABILITY_SUPPORT)
    assert parse_quotations(text) == kept


def test_an_older_reply_is_read_by_its_own_rules():
    with pytest.raises(InvalidReply, match="twice"):
        parse_answer(f'{{"notes": {{"a": 1, "a": 2}}, {reply()[1:]}', PROBABILITY_SUPPORT, rules=2)


@pytest.mark.parametrize(
    ("said", "counts"),
    [
        ("None - the question is clear.", False),
        ("No objection; it can be answered as posed.", False),
        ("N/A: the plant was closed.", True),
        ("None, but no period is given.", True),
        ("None of the plants named exists.", True),
        ("No, the premise is false.", True),
    ],
)
def test_saying_that_there_is_no_objection_is_none(said, counts):
    found = parse_answer(reply(objection=said), PROBABILITY_SUPPORT)["objection"]
    assert found == (said if counts else None)
