"""Where each quantity of a study stands. Reads the journal, and never writes to it.

A run, `status`, `--dry-run` and `--offline` all ask this one class.
"""

from collections import ChainMap, defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from delphi_core.estimates.fingerprint import input_changes, panel_inputs, quantity_inputs
from delphi_core.estimates.resolution import Resolver, Seeds, basis_changes
from delphi_core.estimates.result import ResultRecord
from delphi_core.estimates.reuse import Choice, Policy, choose, is_past_max_age
from delphi_core.hashing import digest, text_hash
from delphi_core.protocol.brief import Brief, Earlier
from delphi_core.protocol.judgements import round_judgements, used_these_people
from delphi_core.protocol.steps import Wait, next_step
from delphi_core.protocol.transcript import (
    ClosingRecord,
    ElicitationRecord,
    Transcript,
    read_transcript,
)
from delphi_core.store.journal import Journal
from delphi_core.study.values import Baseline, Quantity, Study

State = Literal["settled", "open", "waiting", "failed", "blocked"]
ASKED_AFRESH = "asked afresh"


@dataclass(frozen=True)
class Standing:
    """`settled` has a result; `open` has a next step; `blocked` needs another quantity first."""

    quantity: Quantity
    state: State
    stored: ResultRecord | None
    brief: Brief
    choice: Choice | None = None
    result: ResultRecord | None = None
    problem: str = ""
    blocker: str | None = None
    # Failed for a reason that waiting will not cure, so the quantities after it go on without it.
    is_abandoned: bool = False

    @property
    def is_answered(self) -> bool:
        return self.choice is not None and self.choice.is_complete

    @property
    def is_stale(self) -> bool:
        return self.result is None or self.result is not self.stored


class Planner:
    def __init__(
        self, study: Study, journal: Journal, endpoints: Mapping[str, str], policy: Policy
    ) -> None:
        self.study = study
        self.standings: dict[str, Standing] = {}
        self._journal = journal
        self._policy = policy
        self._resolver = Resolver(study, journal, policy)
        self._panel_inputs = panel_inputs(study.panel, endpoints)
        self._panel_hash = digest(self._panel_inputs)
        self._context_hash = text_hash(study.context)
        self._waiters: dict[str, list[str]] = defaultdict(list)

        asked = [quantity for quantity in study.quantities if not quantity.given]
        is_sequential = study.panel.memory == "sequential"
        self._previous = {b.id: a.id for a, b in pairwise(asked)} if is_sequential else {}
        self._seeds = [q for q in asked if q.known is not None and q.fixed_weights is None]
        self._seeds_ready = study.panel.pool != "cooke" or not self._seeds
        self._everyone = tuple(sorted({row.expert for q in asked for row in q.people}))
        self.update(study.by_id)

    def update(self, names: Iterable[str]) -> list[Standing]:
        """Assess these quantities again, then any that they held up. Return all that were."""
        queue, assessed = deque(names), {}
        self._roots: dict[str, Standing] = {}
        while queue:
            name = queue.popleft()
            before = self.standings.get(name)
            after = self.standings[name] = assessed[name] = self._assess(self.study.by_id[name])
            if after.blocker:
                self._waiters[after.blocker].append(name)
            if not before or _progress(before) != _progress(after):
                queue.extend(dict.fromkeys(self._waiters.pop(name, ())))
        return list(assessed.values())

    def in_order(self) -> list[Standing]:
        return [self.standings[quantity.id] for quantity in self.study.quantities]

    def transcript(self, choice: Choice) -> Transcript:
        return (
            choice.inherited
            if choice.is_new
            else read_transcript(self._journal, choice.record.elicitation_id)
        )

    def _assess(self, quantity: Quantity) -> Standing:
        study = self.study
        brief = Brief(
            quantity,
            study.panel,
            study.context,
            study.shared_evidence,
            quantity.fixed_baseline,
            roster=self._roster(quantity),
        )
        standing = Standing(quantity, "open", self._resolver.stored(quantity), brief)
        if quantity.given:
            return self._resolved(standing)
        if blocker := self._unready_input(quantity):
            return replace(standing, state="blocked", blocker=blocker)

        brief = replace(brief, baseline=quantity.fixed_baseline or self._baseline(quantity))
        earlier = self._answered_before(quantity)
        after = earlier.choice.record.elicitation_id if earlier and earlier.choice else None
        inputs = quantity_inputs(brief, self._context_hash, after)
        inputs_hash = digest([inputs, self._panel_hash])
        choice = choose(
            self._journal, study, brief, inputs | self._panel_inputs, inputs_hash, self._policy
        )
        standing = replace(standing, brief=brief, choice=choice)
        if not choice.is_complete:
            return self._unfinished(standing, choice)
        if blocker := self._unready_seed(standing):
            return replace(standing, state="blocked", blocker=blocker)
        return self._resolved(standing)

    def _roster(self, quantity: Quantity) -> tuple[str, ...] | None:
        if not self.study.panel.wait_for_humans:
            return None
        return tuple(sorted({row.expert for row in quantity.people})) or self._everyone

    def _unready_input(self, quantity: Quantity) -> str | None:
        if quantity.relative_to and not quantity.fixed_baseline:
            baseline = self.standings.get(quantity.relative_to)
            if not (baseline and baseline.result):
                return quantity.relative_to
        previous = self._previous.get(quantity.id)
        return previous if previous and not _is_over(self.standings.get(previous)) else None

    def _unready_seed(self, standing: Standing) -> str | None:
        if self._seeds_ready:
            return None
        latest = ChainMap({standing.quantity.id: standing}, self.standings)
        # The last seed tends to end last, so that those who wait for it are seldom woken in vain.
        for seed in reversed(self._seeds):
            if not _is_over(latest.get(seed.id)):
                return seed.id
        answered, failed = [], []
        for seed in self._seeds:
            if (choice := latest[seed.id].choice) and choice.is_complete:
                answered.append((seed, choice.record.elicitation_id))
            else:
                failed.append(seed.id)
        self._resolver.use_seeds(Seeds(tuple(answered), tuple(failed)))
        self._seeds_ready = True
        return None

    def _baseline(self, quantity: Quantity) -> Baseline | None:
        result = self.standings[quantity.relative_to].result if quantity.relative_to else None
        return baseline_of(result) if result else None

    def _answered_before(self, quantity: Quantity) -> Standing | None:
        name = self._previous.get(quantity.id)
        while name and not self.standings[name].is_answered:
            name = self._previous.get(name)
        return self.standings[name] if name else None

    def _history(self, quantity: Quantity) -> tuple[Earlier, ...]:
        history = []
        while (earlier := self._answered_before(quantity)) and earlier.choice:
            last = round_judgements(self.transcript(earlier.choice), self.study.panel.rounds)
            quantity = earlier.quantity
            history.append(Earlier(quantity, {judgement.label: judgement for judgement in last}))
        return tuple(reversed(history))

    def _unfinished(self, standing: Standing, choice: Choice) -> Standing:
        transcript = self.transcript(choice)
        failure = transcript.standing_failure
        step = next_step(standing.brief, transcript)
        if isinstance(step, Wait) and not choice.is_new:
            return replace(standing, state="waiting", problem=step.reason)
        if failure:
            is_lasting = failure.cause != "transport"
            if failure.run_id == self._policy.run_id or (self._policy.scheduled and is_lasting):
                return replace(
                    standing, state="failed", problem=failure.problem, is_abandoned=is_lasting
                )
            standing = replace(standing, problem=f"the last try failed: {failure.problem}")
        return replace(
            standing, brief=replace(standing.brief, history=self._history(standing.quantity))
        )

    def _resolved(self, standing: Standing) -> Standing:
        record = standing.choice.record if standing.choice else None
        try:
            result = self._resolver.result(standing.quantity, record, standing.stored)
        except (ValueError, ArithmeticError) as undefined:
            return replace(standing, state="failed", problem=str(undefined))
        return replace(standing, state="settled", result=result)

    def root_cause(self, standing: Standing) -> Standing:
        """The quantity that a blocked one is in the end held up by."""
        chain = []
        while standing.blocker and standing.quantity.id not in self._roots:
            chain.append(standing.quantity.id)
            standing = self.standings[standing.blocker]
        root = self._roots.get(standing.quantity.id, standing)
        self._roots |= dict.fromkeys(chain, root)
        return root

    def changes(self, standing: Standing) -> str:
        """What makes the stored result stale, or empty if only another quantity can tell."""
        stored, choice = standing.stored, standing.choice
        if stored is None:
            return "given in the study" if standing.quantity.given else "new quantity"
        changes = []
        if bool(stored.given) != bool(standing.quantity.given):
            return "now given" if standing.quantity.given else "no longer given"
        if choice and stored.elicitation_id != choice.record.elicitation_id:
            old = self._journal.last(ElicitationRecord, elicitation_id=stored.elicitation_id)
            assert old
            changes = input_changes(old.inputs, choice.record.inputs) or [
                self._renewal(old, standing)
            ]
        if standing.result:
            changes += basis_changes(stored.basis, standing.result.basis)
        return "; ".join(changes)

    def _renewal(self, old: ElicitationRecord, standing: Standing) -> str:
        assert standing.choice
        closings = self._journal.select(ClosingRecord, elicitation_id=old.elicitation_id)
        if not all(used_these_people(closing, standing.quantity.people) for closing in closings):
            return "people's judgements changed"
        is_too_old = is_past_max_age(closings, self.study, self._policy)
        return (
            ASKED_AFRESH
            if standing.choice.record.fresh_since and not is_too_old
            else "older than max_age"
        )


def baseline_of(result: ResultRecord) -> Baseline:
    numbers = result.in_force
    return Baseline(
        result.question or result.quantity, result.unit, numbers.estimate, numbers.p05, numbers.p95
    )


def _is_over(standing: Standing | None) -> bool:
    return standing is not None and (standing.is_answered or standing.is_abandoned)


def _progress(standing: Standing) -> tuple[bool, bool]:
    """All that a blocked quantity can be waiting for."""
    return _is_over(standing), standing.result is not None
