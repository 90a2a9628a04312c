"""The rule of adaptive panels, and the steps that follow from it, with no store and no server."""

import math
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from delphi_core.protocol.adaptive import first_group, relative_spread
from delphi_core.protocol.brief import Brief
from delphi_core.protocol.judgements import Assessment
from delphi_core.protocol.steps import (
    Ask,
    BelowQuorum,
    Close,
    Wait,
    fewest_turns_ahead,
    next_step,
    turns_ahead,
)
from delphi_core.protocol.transcript import MEDIATOR, ClosingRecord, Transcript
from delphi_core.providers.model import Model
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support
from delphi_core.study.seating import persona_sets, seat_panel
from delphi_core.study.values import PersonJudgement, Quantity

LEVELS = (0.05, 0.5, 0.95)
LOG = Support(0, scale="log")
REFUSES = None


def panel(models="m", size=5, **keys):
    personas = (persona_sets()["general"] * 2)[:size]
    return replace(
        seat_panel(personas, [Model(f"chat:{m}") for m in models]), **{"adaptive": True} | keys
    )


def ranged(said):
    """A bare estimate has a range 100 wide, so that estimates agree within 15."""
    return said if isinstance(said, tuple) else (said - 50, said, said + 50)


def person(said, round=1):
    return PersonJudgement("q", "analyst", round, LEVELS, ranged(said))


def brief(people=(), roster=None, **keys):
    return Brief(Quantity("q", "?", "m", Support(), people=people), panel(**keys), roster=roster)


def hold(brief, *rounds, choose=lambda turns: turns):
    """Go through the steps with these answers, the last of which hold for any later round.

    Before each step, the calls that are in fact still made must lie between the two forecasts.
    """
    transcript, forecasts = Transcript(), []
    while isinstance(step := next_step(brief, transcript), Ask | Close):
        forecasts.append(
            (
                len(transcript.replies),
                *(f(brief, transcript) for f in (fewest_turns_ahead, turns_ahead)),
            )
        )
        if isinstance(step, Close):
            closing = ClosingRecord(elicitation_id="e", **vars(step))
            transcript = replace(transcript, closings=(*transcript.closings, closing))
            continue
        for turn in choose(step.turns):
            answers = rounds[min(turn.round, len(rounds)) - 1]
            said = 0 if turn.seat == MEDIATOR else answers[ord(turn.seat) - ord("A")]
            reply = SimpleNamespace(
                **dict(zip(("low", "estimate", "high"), ranged(said or 0), strict=True)),
                **dict.fromkeys(("rationale", "model", "persona", "problem"), ""),
                round=turn.round,
                seat=turn.seat,
                trial=0,
                status="refused" if said is REFUSES else "valid",
            )
            transcript = replace(transcript, replies=(*transcript.replies, reply))
    if all(reply.status == "valid" for reply in transcript.replies):
        for made, fewest, most in forecasts:
            rest = {(reply.round, reply.seat) for reply in transcript.replies[made:]}
            assert {(t.round, t.seat) for t in fewest} <= rest <= {(t.round, t.seat) for t in most}
    calls = "".join("-" if r.seat == MEDIATOR else r.seat for r in transcript.replies)
    return calls, transcript.closings, step


@pytest.mark.parametrize(
    ("support", "models", "expected"),
    [
        (Support(), [(0, 10, 20), (1, 11, 21), (2, 12, 22)], 0.1),
        (LOG, [(1, 10, 100), (10, 100, 1000)], 0.5),
        (PROBABILITY_SUPPORT, [(0.1, 0.5, 0.9), (0.25, 0.75, 27 / 28)], 0.25),
        # Rare events that differ tenfold do not agree for having ranges that start at 0.
        (LOG, [(0, 1, 100), (0, 10, 1000)], 0.25),
        (PROBABILITY_SUPPORT, [(0, 0.5, 1), (0, 0.6, 1)], math.inf),
        (PROBABILITY_SUPPORT, [(0, 0, 0.1), (0, 0.001, 0.1)], math.inf),
        (PROBABILITY_SUPPORT, [(0, 0, 0.1), (0, 0, 0)], 0),
        (Support(), [(1, 1, 1), (2, 2, 2)], math.inf),
    ],
)
def test_the_spread_is_measured_on_the_quantitys_scale(support, models, expected):
    judgements = [Assessment("A", "model", LEVELS, values) for values in models]
    assert relative_spread(judgements, support) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("keys", "out", "group"),
    [
        ({}, "", "ABC"),
        ({"quorum": 1}, "", "ABC"),
        ({"quorum": 4}, "", "ABCD"),
        ({"size": 2}, "", "AB"),
        ({"models": "mmmmn"}, "", "ABE"),
        ({"models": "mnop"}, "", "ABCD"),
        ({}, "B", "ACD"),
        ({"models": "mno"}, "B", "ACE"),
        ({"models": "mno"}, "C", "ABCDE"),
        ({}, "ABC", "ABCDE"),
    ],
)
def test_the_first_group_has_the_quorum_and_every_model(keys, out, group):
    assert "".join(first_group(panel(**keys), out)) == group


AGREED, DIVIDED, FULL = [0, 5, 15, 90, 90], [0, 5, 16, 5, 5], "ABCDE-ABCDE"
VAGUE = (-500, 5, 500)
MOSTLY_VAGUE = [0, 5, (-500, 16, 500), VAGUE, VAGUE]


@pytest.mark.parametrize(
    ("keys", "rounds", "calls", "not_needed"),
    [
        ({}, [AGREED], "ABC", "DE"),
        ({"adaptive": False}, [AGREED], FULL, None),
        ({}, [DIVIDED, [5] * 5], FULL, None),
        ({}, [MOSTLY_VAGUE], "ABCDE", ""),
        ({}, [[0, 5, 16, VAGUE, 5]], FULL, None),
        ({"rounds": 1}, [AGREED], "ABC", "DE"),
        ({"rounds": 1}, [MOSTLY_VAGUE], "ABCDE", None),
        ({"rounds": 3}, [DIVIDED, [5] * 5], FULL, ""),
        ({"rounds": 3}, [DIVIDED], FULL + "-ABCDE", None),
        ({"size": 1}, [AGREED], "A-A", None),
        ({"people": (person(10),)}, [AGREED], "ABC", "DE"),
        ({"people": (person(40),)}, [[5] * 5], FULL, None),
        ({"people": (person(VAGUE),)}, [DIVIDED], FULL, None),
        ({"people": (person(5), person(6, round=2))}, [[5] * 5], FULL, None),
    ],
)
def test_calls_are_made_only_while_the_panel_differs(keys, rounds, calls, not_needed):
    made, closings, _ = hold(brief(**keys), *rounds)
    stop = closings[-1].early_stop
    assert (made, stop and "".join(stop.not_needed), closings[-1].missing) == (
        calls,
        not_needed,
        {},
    )


def test_an_expert_who_refuses_is_replaced_and_is_missing():
    calls, (closing,), _ = hold(brief(), [5, REFUSES, 5, 6, 90])
    assert (calls, closing.seats, [*closing.missing]) == ("ABCD", ["A", "C", "D"], ["B"])
    assert closing.early_stop.not_needed == ["E"]
    calls, _, step = hold(brief(), [5, REFUSES, REFUSES, REFUSES, 5])
    assert (calls, type(step)) == ("ABCDE", BelowQuorum)


def test_a_panel_that_waits_for_people_asks_the_rest_only_if_the_models_differ():
    waiting = brief(roster=("analyst",))
    assert hold(waiting, AGREED) == ("ABC", (), Wait(1, ("analyst",)))
    assert hold(waiting, DIVIDED) == ("ABCDE", (), Wait(1, ("analyst",)))


def test_the_fewest_and_the_most_calls_of_a_new_quantity():
    counts = [len(f(brief(), Transcript())) for f in (fewest_turns_ahead, turns_ahead)]
    assert counts == [3, 11]


def test_the_outcome_does_not_depend_on_which_replies_came_before_a_kill():
    draw = random.Random(0)
    for _ in range(200):
        asked = brief(models=draw.choice(["m", "mn", "mno"]), size=7, quorum=draw.randint(1, 5))
        answers = draw.choices([0, 10, 20, VAGUE, REFUSES], k=7)
        outcomes = [
            hold(asked, answers, choose=choose)
            for choose in (lambda turns: turns, lambda turns: [draw.choice(turns)])
        ]
        whole, one_by_one = (
            (sorted(calls), [(c.seats, c.missing, c.early_stop) for c in closings])
            for calls, closings, _ in outcomes
        )
        assert whole == one_by_one
