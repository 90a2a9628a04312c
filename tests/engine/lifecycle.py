"""A study as its analyst has it, and a panel that remembers what it was paid for."""

import hashlib
import random
from collections import Counter
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time, timedelta

from delphi_core.store import codec
from tests.loopback import SUMMARY, Failure, Reply, answer
from tests.project import ROLES

# Quantities go by these keys, in this order. The id in the study file can be another.
SEEDS = {"seed": 30, "reserve": 45}
ASKED = (*SEEDS, "base", "follower")
GIVEN = "stated"
QUANTITIES = (*ASKED, GIVEN)
SEATS = ROLES[:3]
PERSON = "analyst-1"


class Clock:
    """Runs ahead of the real clock, so that SQL never finds an override expired too early."""

    def __init__(self, patch):
        start = datetime.now(UTC)
        self.lead = datetime.combine(start.date() + timedelta(days=1), time(1), UTC) - start

        # Modules and defaults hold on to `now` itself, so it is its body that is replaced.
        def ahead(clock):
            return clock.now()

        patch.setattr(codec.now, "__code__", ahead.__code__)
        patch.setattr(codec.now, "__defaults__", (self,))

    def now(self):
        return datetime.now(UTC) + self.lead


@dataclass(frozen=True)
class Wording:
    question: str = "long"
    unit: str = "days"
    evidence: str = "Seen once."

    @property
    def meaning(self):
        """What a person's row and an override are bound to."""
        return self.question, self.unit


@dataclass(frozen=True)
class Override:
    estimate: float
    reason: str
    expires: date


@dataclass
class Draft:
    """What the study's files say."""

    panel: dict
    max_age_days: int | None = None
    given: float = 5
    wordings: dict = field(default_factory=lambda: dict.fromkeys(ASKED, Wording()))
    # By quantity: the person's estimate and rationale in each round, from the first.
    answers: dict = field(default_factory=dict)
    overrides: dict = field(default_factory=dict)
    # The quantities on which the person has no empty row.
    unseated: set = field(default_factory=set)

    @property
    def is_adaptive(self):
        is_barred = self.panel["pool"] == "cooke" or self.panel["memory"] == "sequential"
        return self.panel["adaptive"] and not is_barred

    def asked(self, key):
        """A reply answers no other inputs than these."""
        return key, self.wordings[key], self.panel["rounds"], self.panel["memory"]

    def rows(self, key):
        return list(enumerate(self.answers.get(key, ())[: self.panel["rounds"]], 1))

    def baselines(self, key):
        """A study cannot have `relative_to` under both Cooke's pool and sequential memory."""
        is_barred = (self.panel["pool"], self.panel["memory"]) == ("cooke", "sequential")
        return {"base"} if key == "follower" and not is_barred else set()

    def upstream(self, key):
        """Every quantity on whose result this one's can rest."""
        if key == GIVEN:
            return set()
        found = self.baselines(key)
        if self.panel["memory"] == "sequential":
            found |= set(ASKED[: ASKED.index(key)])
        if self.panel["pool"] == "cooke":
            found |= SEEDS.keys() - {key}
        return found

    def write(self, project, ids, risk_over):
        quantities = [
            {
                "id": ids[key],
                "question": f"{key}: how {wording.question}?",
                "unit": wording.unit,
                "scale": "log",
                "evidence": [{"id": "note", "text": wording.evidence}],
                **({"known": SEEDS[key]} if key in SEEDS else {}),
                **({"relative_to": ids["base"]} if self.baselines(key) else {}),
            }
            for key, wording in self.wordings.items()
        ]
        project.study(
            [*quantities, {"id": GIVEN, "unit": "days", "given": self.given}],
            {
                "size": len(SEATS),
                "humans": "people.csv",
                **self.panel,
                "adaptive": self.is_adaptive,
            },
            overrides="overrides.csv",
            risk={"draws": 1000, "outputs": {"total": " + ".join(ids[key] for key in risk_over)}},
            **({"max_age": f"{self.max_age_days}d"} if self.max_age_days else {}),
        )
        people = ["quantity,expert,round,low,estimate,high,rationale"]
        for key in ASKED:
            people += [
                f"{ids[key]},{PERSON},{number},{estimate / 2},{estimate},{estimate * 2},{rationale}"
                for number, (estimate, rationale) in self.rows(key)
            ] or [f"{ids[key]},{PERSON},1,,,,"] * (key not in self.unseated)
        project.write("people.csv", "\n".join(people))
        overrides = ["quantity,low,estimate,high,by,reason,expires"] + [
            f"{ids[key]},1,{one.estimate},999,risk owner,{one.reason},{one.expires}"
            for key, one in self.overrides.items()
        ]
        project.write("overrides.csv", "\n".join(overrides))


@dataclass(frozen=True)
class Request:
    asked: tuple
    round: int
    # None for the mediator.
    role: str | None
    # The same for prompts that differ only in how the feedback is shuffled.
    content: str

    @property
    def key(self):
        return self.asked[0]


@dataclass(frozen=True)
class Purchase:
    request: Request
    time: datetime


class Panel:
    """No two of its estimates are equal, so a stored one tells which request it answered."""

    def __init__(self, clock, asked):
        self._clock, self._asked = clock, asked
        # By quantity: how many of the last seats refuse, and the round from which calls get a 503.
        self.refusals, self.outages = {}, {}
        self.requests, self.purchases, self.by_estimate = [], [], {}
        self._times_bought = Counter()
        # The factor between an estimate and either end of its range.
        self.doubt = 3

    def __call__(self, call):
        key = call.question.partition(":")[0]
        words = " ".join(sorted(f"{call.system} {call.user}".split()))
        content = hashlib.sha256(words.encode()).hexdigest()[:12]
        request = Request(self._asked(key), call.round, call.role, content)
        self.requests.append(request)
        if key in self.outages and call.round >= self.outages[key]:
            return Failure(503, headers={"Retry-After": "0.001"})
        if call.role in SEATS[len(SEATS) - self.refusals.get(key, 0) :]:
            return Reply(ending="refused")

        purchase = Purchase(request, self._clock.now())
        self.purchases.append(purchase)
        self._times_bought[request] += 1
        estimate = random.Random(f"{request} {self._times_bought[request]}").uniform(20, 60)
        if call.is_mediator:
            return SUMMARY | {"agreements": [f"Point {estimate} stands."]}
        self.by_estimate[estimate] = purchase
        return answer(estimate, estimate / self.doubt, estimate * self.doubt)
