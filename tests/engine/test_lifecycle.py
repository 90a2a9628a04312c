"""Whatever an analyst does, every command agrees on what stands, and no reply is bought twice.

The expectations come from the manual. For a longer search, set LIFECYCLE_EXAMPLES=100.
"""

import os
import tempfile
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import count
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

import scalable_delphi as delphi
from tests.engine.lifecycle import (
    ASKED,
    GIVEN,
    PERSON,
    QUANTITIES,
    SEATS,
    SEEDS,
    Clock,
    Draft,
    Override,
    Panel,
)
from tests.project import Project

EXAMPLES = int(os.environ.get("LIFECYCLE_EXAMPLES", 0))
PANEL_CHOICES = {
    "rounds": (1, 2),
    "pool": ("mean", "cooke", "median"),
    "memory": ("independent", "sequential"),
    "quorum": (2, 3, 1),
    "max_tokens": (3000, 900),
    "wait_for_humans": (False, "named", True),
    "adaptive": (False, True),
}
USUAL_PANEL = {setting: choices[0] for setting, choices in PANEL_CHOICES.items()}
OTHER_WORDING = {"question": "soon", "unit": "weeks", "evidence": "Seen twice."}
MAX_AGE_DAYS = 7
IN_FORCE = """SELECT quantity, e.estimate, p05, p95, people_estimate, override_status,
        (SELECT list(j.estimate ORDER BY j.round, j.expert) FROM judgements j
         WHERE j.elicitation_id = e.elicitation_id AND kind = 'model')
    FROM latest_estimates e WHERE status = 'current'"""

asked_keys = st.sampled_from(ASKED[::-1])
# Most steps end in a run, or else few of them would meet a stored result.
runs = st.sampled_from(["plain", None, "plain", "fresh"])


@dataclass(frozen=True)
class InForce:
    """A current row of `latest_estimates`."""

    numbers: tuple
    people_estimate: float | None
    override_status: str | None
    purchases: tuple


def numbers_of(result):
    return result.estimate, result.p05, result.p95


class Lifecycle(RuleBasedStateMachine):
    """Each rule changes something, and may `then` run. All is checked after either."""

    def __init__(self, root, server):
        super().__init__()
        self.patch = pytest.MonkeyPatch()
        self.project = Project(Path(tempfile.mkdtemp(dir=root)))
        self.patch.chdir(self.project.root)
        self.clock = Clock(self.patch)
        self.panel = server.respond = Panel(self.clock, lambda key: self.draft.asked(key))
        self.ids = {key: key for key in QUANTITIES}
        self.serial = count(1)
        self.earlier_drafts = []
        # The meaning that a quantity had when a run first saw a person's row or an override.
        self.sightings = {}
        # As the last run left them.
        self.in_force, self.last_run = {}, None
        # As the last check found them: what is current, and the numbers that `risk` accepts.
        self.current, self.usable = set(), {}
        # Current again, although the last run found them stale.
        self.revived = set()
        # By quantity: the id of the result that was last approved.
        self.approved = {}

    def teardown(self):
        self.patch.undo()

    @initialize(
        panel=st.fixed_dictionaries({k: st.sampled_from(v) for k, v in PANEL_CHOICES.items()}),
        expires=st.booleans(),
        refusals=st.dictionaries(asked_keys, st.integers(1, 2), max_size=1),
        unseated=st.sampled_from([ASKED, ()]),
    )
    def start(self, panel, expires=False, refusals=(), unseated=()):
        self.draft = Draft(USUAL_PANEL | panel, MAX_AGE_DAYS if expires else None)
        self.draft.unseated.update(unseated)
        self.panel.refusals.update(refusals)
        self.run()

    def edit(self):
        self.earlier_drafts.append(deepcopy(self.draft))
        return self.draft

    @rule(key=asked_keys, part=st.sampled_from(list(OTHER_WORDING)), then=runs)
    def reword(self, key, part, then="plain"):
        """Doing so twice brings back the first wording."""
        wording = self.draft.wordings[key]
        first, other = getattr(type(wording), part), OTHER_WORDING[part]
        text = other if getattr(wording, part) == first else first
        self.edit().wordings[key] = replace(wording, **{part: text})
        self.go_on(then)

    @rule(setting=st.sampled_from(list(PANEL_CHOICES)), places=st.sampled_from([1, -1]), then=runs)
    def turn(self, setting, places=1, then="plain"):
        choices = PANEL_CHOICES[setting]
        place = choices.index(self.draft.panel[setting]) + places
        self.edit().panel[setting] = choices[place % len(choices)]
        self.go_on(then)

    @precondition(lambda self: self.earlier_drafts)
    @rule(then=runs)
    def undo(self, then="plain"):
        self.draft = self.earlier_drafts.pop()
        self.go_on(then)

    @rule(key=asked_keys)
    def rename(self, key):
        """Between two runs, since a new id with a new question is a new quantity."""
        if not self.is_as_last_run():
            self.run()
        before = self.in_force
        self.ids[key] = f"{key}_renamed" if self.ids[key] == key else key
        self.check()
        self.run()
        for kept in before:
            if self.draft.upstream(kept) <= before.keys():
                assert self.in_force.get(kept) == before[kept], f"the rename changed {kept}"

    @rule(key=asked_keys, seats=st.sampled_from([2, 1]), then=runs)
    def refuse(self, key, seats=2, then="plain"):
        self.panel.refusals[key] = seats
        self.go_on(then)

    @rule(key=asked_keys, from_round=st.integers(1, 2), then=runs)
    def break_down(self, key, from_round=1, then="plain"):
        """For one run."""
        self.panel.outages[key] = from_round
        self.go_on(then)

    @precondition(lambda self: self.panel.refusals)
    @rule(then=runs)
    def relent(self, then="plain"):
        self.panel.refusals.clear()
        self.go_on(then)

    @rule(
        keys=st.just(ASKED) | st.tuples(asked_keys),
        estimate=st.sampled_from([70, 80]),
        rounds=st.sampled_from([2, 1]),
        then=runs,
    )
    def person_answers(self, keys, estimate=70, rounds=2, then="plain"):
        row = estimate, f"Reason {next(self.serial)}."
        self.edit().answers |= dict.fromkeys(keys, (row,) * rounds)
        self.go_on(then)

    @rule(key=asked_keys, then=runs)
    def seat_or_unseat(self, key, then="plain"):
        self.edit().unseated ^= {key}
        self.go_on(then)

    @rule(keys=st.just(QUANTITIES) | st.tuples(asked_keys))
    def approve(self, keys):
        self.write()
        names = [self.ids[key] for key in keys]
        if {*keys} <= self.current | self.revived:
            signed = delphi.approve("study.yaml", names, by="risk owner").quantities
            self.approved |= {key: one.result_id for key, one in zip(keys, signed, strict=True)}
        else:
            with pytest.raises(delphi.BadInput, match="only current results"):
                delphi.approve("study.yaml", names, by="risk owner")
        self.check()

    @rule(key=asked_keys, days=st.sampled_from([3, 30]), then=runs)
    def override(self, key, days=3, then="plain"):
        serial, expires = next(self.serial), self.clock.now().date() + timedelta(days)
        self.edit().overrides[key] = Override(100 + serial, f"Finding {serial}", expires)
        self.go_on(then, still_usable=key)

    @rule(then=runs)
    def restate(self, then="plain"):
        self.edit().given += 1
        self.go_on(then)

    @rule(days=st.sampled_from([8, 4]), then=runs)
    def wait(self, days, then="plain"):
        self.clock.lead += timedelta(days)
        self.go_on(then)

    def go_on(self, then, still_usable=None):
        was_usable = still_usable in self.usable
        self.check()
        assert still_usable in self.usable or not was_usable, "an override needs no run"
        if then:
            self.run(fresh=then == "fresh")

    def is_as_last_run(self):
        return self.last_run == (self.draft, self.ids, self.clock.lead)

    def is_bound(self, key, entry):
        """Whether a person's row or an override is about what the quantity now asks."""
        meaning = self.draft.wordings[key].meaning
        return self.sightings.get((key, entry), meaning) == meaning

    def override_in_force(self, key):
        override = self.draft.overrides.get(key)
        holds = override and override.expires >= self.clock.now().date()
        return override if holds and self.is_bound(key, override) else None

    def is_too_old(self, purchase):
        days = self.draft.max_age_days
        return bool(days) and self.clock.now() - purchase.time > timedelta(days)

    def write(self, risk_over=(GIVEN,)):
        self.draft.write(self.project, self.ids, risk_over)

    def check(self):
        self.write()
        stale = self.project.stale()
        self.current = {key for key in QUANTITIES if self.ids[key] not in stale}
        if self.is_as_last_run():
            assert self.current == self.in_force.keys(), f"SQL and status differ: {stale}"
        self.check_approvals()
        self.revived = self.current - self.in_force.keys()
        self.current -= self.revived
        for key in self.current - {GIVEN}:
            self.check_answers_the_study(key)
        self.check_report(stale)
        self.check_risk()

    def check_approvals(self):
        """An approval holds just while the very result that was signed is current."""
        query = "SELECT quantity, result_id, approved_by FROM latest_estimates"
        latest = {name: row for name, *row in self.project.rows(query)}
        shown = {q.quantity: q.approved_by for q in delphi.status("study.yaml").quantities}
        for key, name in self.ids.items():
            assert name in latest or key not in self.current, f"{key} is current with no result"
            result_id, in_sql = latest.get(name, ("", None))
            holds = key in self.current and self.approved.get(key) == result_id
            assert shown[name] == ("risk owner" if holds else None), f"{key}: wrong approval"
            assert in_sql == shown[name] or not self.is_as_last_run(), f"{key}: SQL's approval"

    def is_joining(self, key):
        """Whether the last result may stay in force while the person is awaited."""
        return self.draft.panel["wait_for_humans"] == "named" and self.awaits_the_person(key)

    def check_answers_the_study(self, key):
        """A current result is of these inputs, young enough, and has the right people."""
        result, panel = self.in_force[key], self.draft.panel
        requests = [purchase.request for purchase in result.purchases]
        assert {request.asked for request in requests} == {self.draft.asked(key)}
        last = max(request.round for request in requests)
        assert last == panel["rounds"] or self.draft.is_adaptive, f"{key} lacks a round"
        assert sum(request.round == last for request in requests) >= panel["quorum"]
        assert not all(map(self.is_too_old, result.purchases)), f"{key} is past max_age"

        rows = [row for row in self.draft.rows(key) if self.is_bound(key, row)]
        expected = pytest.approx(rows[-1][1][0]) if rows else None
        is_right = result.people_estimate == expected or self.is_joining(key)
        assert is_right, f"{key} has the wrong answer of the person"

        if override := self.override_in_force(key):
            assert result.override_status in ("holds", "evidence_changed")
            assert result.numbers[0] == override.estimate
        else:
            assert result.numbers[0] < 100, f"{key} has an override that is not in force"

    def check_report(self, stale):
        notices = delphi.report("study.yaml").notices
        assert "Not checked" not in {notice.kind for notice in notices}
        flagged = {q for n in notices if n.kind in ("Stale", "No estimate") for q in n.quantities}
        assert flagged & {*self.ids.values()} == stale.keys(), f"report and status differ: {stale}"

    def risk(self, keys):
        self.write(risk_over=keys)
        used = {one.quantity: numbers_of(one) for one in delphi.risk("study.yaml").estimates}
        return {key: used[self.ids[key]] for key in keys}

    def check_risk(self):
        self.usable = self.risk(sorted({*self.current, GIVEN}))
        assert self.usable[GIVEN][0] == self.draft.given
        for key in self.current:
            assert self.usable[key] == self.in_force[key].numbers, f"risk and SQL differ on {key}"
        for key in sorted({*ASKED} - self.current - self.revived):
            with suppress(delphi.BadInput):
                self.usable |= self.risk([key])
        for key in self.usable.keys() - self.current - {GIVEN}:
            drafts = self.draft, self.last_run[0]
            assert not self.is_as_last_run(), f"risk uses {key}, which a run left without a result"
            assert any(key in one.overrides for one in drafts), f"risk uses {key}, which is stale"
            override, estimate = self.override_in_force(key), self.usable[key][0]
            assert estimate == override.estimate if override else estimate < 100

    def run(self, fresh=False):
        self.write()
        sent, bought = len(self.panel.requests), len(self.panel.purchases)
        try:
            # One call at a time, so that an outage stops a run at the same place in every replay.
            result = delphi.run("study.yaml", fresh=fresh, concurrency=1)
        except delphi.RunStopped as stopped:
            assert self.panel.outages
            result = stopped.result
        for key in ASKED:
            for entry in (*self.draft.rows(key), self.draft.overrides.get(key)):
                self.sightings.setdefault((key, entry), self.draft.wordings[key].meaning)

        before = {key: self.in_force[key] for key in self.current}
        usable = self.usable
        self.read_sql()
        called = {request.key for request in self.panel.requests[sent:]}
        if fresh:
            self.check_failures_keep(before, result)
        else:
            self.check_nothing_bought_again(sent, bought)
            self.check_run_confirms(usable, called)
        self.check_outcomes(result, fresh)
        self.panel.outages.clear()
        self.check()

    def read_sql(self):
        keys = {name: key for key, name in self.ids.items()}
        self.in_force = {
            keys[name]: InForce(
                tuple(numbers), people, override, tuple(map(self.panel.by_estimate.get, used or ()))
            )
            for name, *numbers, people, override, used in self.project.rows(IN_FORCE)
        }
        self.last_run = deepcopy((self.draft, self.ids, self.clock.lead))

    def check_nothing_bought_again(self, sent, bought):
        earlier = {purchase.request: purchase for purchase in self.panel.purchases[:bought]}
        expired = {request.asked for request, one in earlier.items() if self.is_too_old(one)}
        # A seat that missed an earlier quantity is not shown what changed there, but others are.
        new = set(self.panel.requests[sent:]) - set(self.panel.requests[:sent])
        shown_news = {(one.asked, one.round) for one in new if one.role == SEATS[0]}
        again = [
            request
            for request in (purchase.request for purchase in self.panel.purchases[bought:])
            if request in earlier
            and request.asked not in expired
            and (request.role is None or (request.asked, request.round) not in shown_news)
        ]
        assert not again, "replies were bought again"

    def check_run_confirms(self, usable, called):
        """What `risk` accepted is what a plain run stores, unless it rests on something open."""
        for key, numbers in usable.items():
            if self.draft.upstream(key) <= usable.keys():
                assert key not in called or self.is_joining(key), (
                    f"{key} stood, and was asked again"
                )
                assert key in self.in_force, f"{key} stood until the run"
                assert self.in_force[key].numbers == numbers

    def check_failures_keep(self, before, result):
        """A fresh answer that does not come leaves the earlier one current."""
        statuses = {one.quantity: one.status for one in result.quantities}
        for key, earlier in before.items():
            upstream = self.draft.upstream(key)
            if all(
                other in before and self.in_force.get(other) == before[other] for other in upstream
            ):
                assert key in self.in_force, f"--fresh lost {key}"
                if statuses[self.ids[key]] == "failed":
                    assert self.in_force[key] == earlier

    def check_outcomes(self, result, fresh):
        outcomes = {one.quantity: one for one in result.quantities}
        for key in QUANTITIES:
            outcome = outcomes[self.ids[key]]
            if outcome.status in ("failed", "waiting"):
                may_stand = fresh or self.is_joining(key)
                assert may_stand or key not in self.in_force, (
                    f"{key} is {outcome.status} and current"
                )
                assert self.has_cause(key, outcome.status), f"{key}: {outcome.reason}"
            else:
                assert key in self.in_force, f"{key} is {outcome.status}, but not current"
                assert numbers_of(outcome) == self.in_force[key].numbers
                self.check_warns(key, outcome)

    def has_cause(self, key, status):
        """Whether anything could keep this quantity from a result."""
        if key == GIVEN:
            return False
        panel = self.draft.panel
        below_quorum = {
            k for k, n in self.panel.refusals.items() if len(SEATS) - n < panel["quorum"]
        }
        needed = {key, *self.draft.baselines(key)}
        if status == "failed":
            has_no_weights = panel["pool"] == "cooke" and SEEDS.keys() <= below_quorum
            if self.panel.outages or needed & below_quorum or has_no_weights:
                return True
        return any(map(self.awaits_the_person, {key, *self.draft.upstream(key)}))

    def awaits_the_person(self, key):
        answered = sum(self.is_bound(key, row) for row in self.draft.rows(key))
        waiting = self.draft.panel["wait_for_humans"]
        has_row = key != GIVEN and (self.draft.rows(key) or key not in self.draft.unseated)
        return waiting and (has_row or waiting is True) and answered < self.draft.panel["rounds"]

    def check_warns(self, key, outcome):
        """Nothing that a person entered is set aside in silence."""
        warnings = " ".join(outcome.warnings)
        if not all(self.is_bound(key, row) for row in self.draft.rows(key)):
            assert PERSON in warnings, f"{key} does not say who was left out"
        if (override := self.draft.overrides.get(key)) and not self.override_in_force(key):
            causes = {
                "expired": override.expires < self.clock.now().date(),
                "question_changed": not self.is_bound(key, override),
            }
            assert causes.get(self.in_force[key].override_status)
            assert "override" in warnings


def test_any_sequence_of_edits_failures_and_runs(project, server):
    # A step takes a second or more, which is too slow for shrinking.
    search = settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=EXAMPLES or 2,
        stateful_step_count=12 if EXAMPLES else 3,
        phases=[Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(lambda: Lifecycle(project.root, server), settings=search)


@pytest.fixture
def study(project, server):
    """The same machine, for the sequences that a short search is unlikely to try."""
    machine = Lifecycle(project.root, server)
    yield machine
    machine.teardown()


def test_a_persons_answer_belongs_to_its_question(study):
    study.start({"wait_for_humans": True})
    study.person_answers(ASKED)
    study.reword("follower", "question")
    assert study.current == {*QUANTITIES} - {"follower"}
    study.turn("wait_for_humans")
    assert study.in_force["follower"].people_estimate is None


def test_a_result_stays_in_force_and_approved_until_the_named_person_is_done(study):
    study.start({"wait_for_humans": "named", "rounds": 2, "pool": "cooke"}, unseated=ASKED)
    study.approve(QUANTITIES)
    before = study.in_force
    study.seat_or_unseat("seed", then=None)
    study.break_down("seed", from_round=2, then=None)
    study.person_answers(["seed"], rounds=1)
    assert study.in_force == before
    study.person_answers(["seed"])
    assert study.in_force["seed"].people_estimate == pytest.approx(70)


def test_an_override_belongs_to_its_unit(study):
    study.start({})
    study.override("base")
    study.reword("base", "unit")
    assert study.in_force["base"].override_status == "question_changed"


@pytest.mark.parametrize("panel", [{"pool": "cooke"}, {"memory": "sequential"}], ids=str)
def test_the_rest_go_on_without_a_refused_quantity(study, panel):
    study.start(panel, refusals={"seed": 2})
    assert study.current == {*QUANTITIES} - {"seed"}


def test_a_failed_fresh_run_leaves_the_earlier_result(study):
    study.start({})
    study.refuse("base", then="fresh")
    study.run()
    assert study.current == {*QUANTITIES}


def test_a_persons_edit_does_not_make_old_replies_young(study):
    study.start({}, expires=True)
    study.wait(4, then=None)
    study.person_answers(["base"])
    study.wait(4, then=None)
    assert study.current == {GIVEN}


def test_a_rename_the_cap_and_the_quorum_buy_only_missing_replies(study):
    study.start({"memory": "sequential"}, refusals={"follower": 1})
    bought = len(study.panel.purchases)
    study.rename("reserve")
    study.panel.refusals.clear()
    study.turn("max_tokens", then=None)
    study.turn("quorum")
    assert [(p.request.key, p.request.role) for p in study.panel.purchases[bought:]] == [
        ("follower", SEATS[2])
    ]


def test_an_adaptive_panel_buys_no_reply_twice(study):
    study.panel.doubt = 1000
    study.start({"adaptive": True, "rounds": 2}, expires=True)
    assert {len(study.in_force[key].purchases) for key in ASKED} == {3}
    study.person_answers(["base"])
    study.turn("adaptive")
    assert {len(study.in_force[key].purchases) for key in ASKED} == {6}
