"""The one judge of whether a quantity is current, stale, waiting or failed.

A run, `status`, `risk`, `stress` and `report` all ask it, and SQL shows its last ruling. It reads
the journal, and never writes to it.
"""

from collections import ChainMap, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial

from delphi_core.estimates.approval import ApprovalRecord, last_approvals
from delphi_core.estimates.cautions import Caution
from delphi_core.estimates.fingerprint import endpoints_of, panel_inputs, quantity_inputs
from delphi_core.estimates.lineage import Lineage
from delphi_core.estimates.reasons import describe_changes, meanwhile
from delphi_core.estimates.resolution import Resolver
from delphi_core.estimates.result import ResultRecord, Seed
from delphi_core.estimates.reuse import Choice, Chooser, Policy
from delphi_core.estimates.sightings import Vetted, stray_sightings
from delphi_core.estimates.standing import Ruling, Standing
from delphi_core.formatting import abridged, count
from delphi_core.hashing import digest, text_hash
from delphi_core.library.librarian import Librarian, Selection
from delphi_core.protocol.brief import Brief, Earlier, Reading
from delphi_core.protocol.call_sizes import calls_of_job, overflow
from delphi_core.protocol.judgements import round_judgements
from delphi_core.protocol.steps import Wait, late_wait, next_step, will_wait
from delphi_core.protocol.transcript import FailureRecord, Transcript, read_transcript
from delphi_core.store.journal import Journal
from delphi_core.study.dependencies import Dependencies
from delphi_core.study.form_stamp import TO_EVERYONE
from delphi_core.study.values import Panel, Quantity, Study

_NOTHING_CHOSEN = Caution(
    "library",
    "No passage of the library bears on this question, so the panel was shown none. Add documents "
    "that do, or name one under evidence.",
)


def _people_on(quantities: Iterable[Quantity]) -> tuple[str, ...]:
    return tuple(sorted({row.expert for quantity in quantities for row in quantity.people}))


class Judge:
    """It judges `quantities`: all of the study's, unless its policy names some."""

    def __init__(
        self,
        study: Study,
        journal: Journal,
        policy: Policy | None = None,
        endpoints: Mapping[str, str] | None = None,
    ) -> None:
        self.study, self.policy, self._journal = study, policy or Policy(), journal
        self.standings: dict[str, Standing] = {}
        self._waiters: dict[str, list[str]] = defaultdict(list)
        self.dependencies, named = Dependencies(study), self.policy.named
        self.quantities = self.dependencies.needed_for(named) if named else study.quantities
        self.panels = study.panels_for(self.quantities)
        self._previous, self._seeds_due = self.dependencies.previous, {**self.dependencies.seeds}
        self._everyone = {name: _people_on(asked) for name, asked in study.asked_of.items()}
        self._context_hash = text_hash(study.context)
        present = study.file_ids | study.by_id.keys()
        self._strays = cache(partial(stray_sightings, journal, study.name, present))
        with journal.transaction("DEFERRED"):
            self.endpoints = endpoints or endpoints_of(study.models, journal)
            self._panel_inputs = {
                n: panel_inputs(p, self.endpoints) for n, p in self.panels.items()
            }
            self._panel_hashes = {n: digest(each) for n, each in self._panel_inputs.items()}
            self.librarian = Librarian(study, self.quantities, journal, self.endpoints)
            self.lineage = Lineage(study, journal, self.librarian.chosen_for)
            self._chooser = Chooser(study, journal, self.lineage)
            self._resolver = Resolver(study, journal, self._chooser, self.policy.run_id)
            self.update(quantity.id for quantity in self.quantities)

    @cached_property
    def _approvals(self) -> dict[str, ApprovalRecord]:
        return last_approvals(self._journal.select(ApprovalRecord, study=self.study.name))

    def rule(self, name: str) -> Ruling:
        approvals = (self._approvals.get(one) for one in self.lineage.ids(name))
        standing, approval = self.standings[name], next(filter(None, approvals), None)
        return replace(self._ruling(standing), approval=approval, wait=standing.wait)

    def _ruling(self, standing: Standing) -> Ruling:
        stored, result = standing.stored, standing.result
        if standing.is_current:
            return Ruling("current", "", stored, meanwhile=meanwhile(standing))
        stage = self.root_cause(standing).stage
        reason = "; ".join(filter(None, [self.changes(standing), self.obstacle(standing)]))
        if stage == "waiting" or stage == "failed":
            return Ruling(stage, reason, None)
        if result and stored:
            reason += " (no call needed)"
        is_stated = result and (
            result.given
            or (stored and replace(stored.basis, override=result.override) == result.basis)
        )
        return Ruling("stale", reason, result if is_stated else None)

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
            if not before or (before.is_over, before.stage) != (after.is_over, after.stage):
                queue.extend(dict.fromkeys(self._waiters.pop(name, ())))
        return list(assessed.values())

    def stored(self, name: str) -> ResultRecord | None:
        """The last result of any quantity, be it judged here or not, unless it was removed."""
        return self._resolver.stored(name)

    def in_order(self) -> list[Standing]:
        return [self.standings[quantity.id] for quantity in self.quantities]

    def readings(self) -> list[Reading]:
        """The batches that the reader is still to be sent."""
        unread = (s.selection for s in self.standings.values() if s.stage == "unread")
        return [*{one.id: one for each in unread if each for one in each.readings}.values()]

    def transcript(self, choice: Choice) -> Transcript:
        return choice.inherited or read_transcript(self._journal, choice.record.elicitation_id)

    def _assess(self, written: Quantity) -> Standing:
        study, ids, today = self.study, self.lineage.ids(written.id), self.policy.started_at.date()
        selection = self.librarian.select(written) if written.library else None
        if selection:
            written = replace(written, evidence=written.evidence + selection.chosen, library=())
        is_read = not (selection and selection.unread)
        vetted = Vetted(
            written,
            is_read,
            ids,
            study.name,
            self._context_hash,
            today,
            self._journal,
            self._strays,
        )
        quantity, panel = vetted.quantity, study.panel_named(written.panel)
        brief = Brief(
            quantity,
            panel,
            study.context,
            study.shared_evidence,
            quantity.fixed_baseline,
            roster=self._roster(quantity, panel),
        )
        standing = Standing("open", vetted, brief, self._resolver.stored(quantity.id), selection)
        if selection and selection.unread:
            return self._unread(standing, selection)
        if selection and not selection.chosen:
            vetted.cautions.append(_NOTHING_CHOSEN)
        vetted.cautions += (
            [Caution("library", text) for text in selection.warnings] if selection else []
        )
        if quantity.given:
            return self._resolved(standing)
        if blocker := self._unready_input(quantity):
            # What follows a quantity that was given up is given up with it.
            held_by = self.standings.get(blocker)
            is_abandoned = held_by is not None and held_by.is_abandoned
            return replace(standing, stage="blocked", blocker=blocker, is_abandoned=is_abandoned)
        return self._asked(standing)

    def _roster(self, quantity: Quantity, panel: Panel) -> tuple[str, ...] | None:
        if not panel.wait_for_humans:
            return None
        if panel.wait_for_humans == "named":
            return _people_on([quantity]) or None
        if quantity.people and not any(row.stamp.endswith(TO_EVERYONE) for row in quantity.people):
            return _people_on([quantity])
        return self._everyone.get(quantity.panel, ())

    def _asked(self, standing: Standing) -> Standing:
        policy = self.policy.toward(standing.quantity.id)
        standing = self._chosen(standing, policy)
        if not standing.is_answered:
            standing = self._unfinished(standing)
        if policy.fresh_since and not standing.is_answered:
            first = self._chosen(standing, replace(policy, fresh_since=None))
            # A second opinion that fails takes nothing from the first.
            if first.is_answered:
                standing = replace(first if standing.is_abandoned else standing, is_second_try=True)
        if standing.brief.roster and standing.brief.panel.wait_for_humans == "named":
            standing = self._joined(standing)
        if not standing.is_answered:
            return standing
        if blocker := self._unready_seed(standing):
            return replace(standing, stage="blocked", blocker=blocker)
        return self._resolved(standing)

    def _joined(self, standing: Standing) -> Standing:
        """A result stays in force for as long as people who were named have yet to answer."""
        sitting, brief = standing.choice, standing.brief
        assert sitting
        transcript = self.transcript(sitting)
        if sitting.is_complete:
            return replace(standing, wait=late_wait(brief, len(transcript.closings)))
        kept = self._chooser.kept(standing.stored, sitting.record.inputs, brief, self.policy)
        if not (kept and will_wait(brief, transcript)):
            return standing
        standing = replace(standing, is_second_try=True)
        if standing.stage == "open" and self.policy.purpose != "look":
            return standing
        problem = "" if standing.wait else standing.problem
        return replace(standing, choice=kept, sitting=sitting, problem=problem, is_abandoned=False)

    def _unread(self, standing: Standing, selection: Selection) -> Standing:
        waiting = count(selection.unread, "new passage waits", "new passages wait") + " to be read"
        for reading in selection.readings:
            if failure := self.librarian.failure_of(reading):
                sent = ", ".join(abridged([*dict.fromkeys(p.source for p in reading.passages)], 5))
                problem = f"the reader failed on {sent}: {failure.problem}"
                if self._stands(failure):
                    is_abandoned = failure.is_lasting
                    return replace(
                        standing,
                        stage="failed",
                        problem=problem,
                        failure=failure,
                        is_abandoned=is_abandoned,
                    )
                waiting = f"at the last try, {problem}"
        return replace(standing, stage="unread", problem=waiting)

    def _stands(self, failure: FailureRecord) -> bool:
        """Whether it is not to be tried again now."""
        is_final = failure.is_lasting and self.policy.purpose != "by_hand"
        return is_final or failure.run_id == self.policy.run_id

    def _unready_input(self, quantity: Quantity) -> str | None:
        if quantity.relative_to and not quantity.fixed_baseline:
            followed = self.standings.get(quantity.relative_to)
            if not (followed and followed.result):
                return quantity.relative_to
        previous = self._previous.get(quantity.id)
        is_over = previous in self.standings and self.standings[previous].is_over
        return None if is_over else previous

    def _chosen(self, standing: Standing, policy: Policy) -> Standing:
        """A follower keeps the baseline that it was shown, if that was only corrected since."""
        earlier, blank = self._answered_before(standing.quantity), None
        after = earlier.choice.record.elicitation_id if earlier and earlier.choice else None
        for brief in self._briefs(standing.brief):
            inputs = quantity_inputs(brief, self._context_hash, after)
            inputs_hash = digest([inputs, self._panel_hashes[brief.quantity.panel]])
            inputs |= self._panel_inputs[brief.quantity.panel]
            choice = self._chooser.choose(brief, inputs, inputs_hash, policy, standing.stored)
            dated = replace(brief, told_date=choice.record.told_date)
            chosen = replace(standing, brief=dated, choice=choice)
            if not choice.is_blank:
                return chosen
            blank = blank or chosen
        return blank or standing

    def _briefs(self, brief: Brief) -> Iterator[Brief]:
        followed = brief.quantity.relative_to
        result = self.standings[followed].result if followed in self.standings else None
        if result is None or brief.quantity.fixed_baseline:
            yield brief
            return
        for baseline in self._resolver.baselines(result, self.lineage.ids(result.quantity)):
            yield replace(brief, baseline=baseline)

    def _answered_before(self, quantity: Quantity) -> Standing | None:
        name = self._previous.get(quantity.id)
        while name and not self.standings[name].is_answered:
            name = self._previous.get(name)
        return self.standings[name] if name else None

    def _history(self, quantity: Quantity) -> tuple[Earlier, ...]:
        history = []
        while (earlier := self._answered_before(quantity)) and earlier.choice:
            last = round_judgements(self.transcript(earlier.choice), earlier.brief.panel.rounds)
            quantity = earlier.quantity
            history.append(Earlier(quantity, {judgement.label: judgement for judgement in last}))
        return tuple(reversed(history))

    def _unfinished(self, standing: Standing) -> Standing:
        assert standing.choice
        policy, transcript = self.policy, self.transcript(standing.choice)
        step = next_step(standing.brief, transcript)
        if isinstance(step, Wait):
            if standing.choice.inherited is None:
                return replace(standing, stage="waiting", problem=step.reason, wait=step)
            standing = replace(standing, wait=step)
        was_abandoned = any(failure.is_lasting for failure in transcript.failures)
        if failure := transcript.standing_failure:
            standing = replace(standing, problem=failure.problem)
            if self._stands(failure):
                return replace(
                    standing, stage="failed", failure=failure, is_abandoned=was_abandoned
                )
            standing = replace(standing, problem=f"the last try failed: {failure.problem}")
        brief = standing.brief
        if standing.selection or policy.purpose != "look":
            brief = replace(brief, history=self._history(standing.quantity))
        # Other prompts that do not fit are the study's fault, and refuse the whole run.
        if standing.selection and (too_long := overflow(calls_of_job(brief, transcript))):
            passages = count(len(standing.selection.chosen), "chosen passage")
            advice = "Narrow the question or its library, or use a model with a larger context"
            problem = f"with {passages}, {too_long}. {advice}"
            return replace(standing, stage="failed", problem=problem, is_abandoned=True)
        if policy.purpose == "look":
            return replace(standing, is_abandoned=was_abandoned)
        return replace(standing, brief=brief, is_second_try=was_abandoned)

    def _unready_seed(self, standing: Standing) -> str | None:
        panel = standing.quantity.panel
        latest = ChainMap({standing.quantity.id: standing}, self.standings)
        # The last seed tends to end last, so that those who wait for it are seldom woken in vain.
        for seed in reversed(self._seeds_due.get(panel, ())):
            if seed.id not in latest or not latest[seed.id].is_over:
                return seed.id
        for seed in self._seeds_due.pop(panel, ()):
            if (choice := latest[seed.id].choice) and choice.is_complete and seed.known is not None:
                self._resolver.seeds[panel][seed.id] = Seed(
                    seed.known, choice.record.elicitation_id
                )
            else:
                self._resolver.failed_seeds[panel].append(seed.id)
        return None

    def _resolved(self, standing: Standing) -> Standing:
        record = standing.choice.record if standing.choice else None
        try:
            result = self._resolver.result(standing.vetted, record, standing.stored)
        except (ValueError, ArithmeticError) as undefined:
            return replace(standing, stage="failed", problem=str(undefined))
        return replace(standing, stage="settled", result=result)

    def root_cause(self, standing: Standing) -> Standing:
        """The quantity that a blocked one is in the end held up by."""
        chain = []
        while standing.blocker and standing.quantity.id not in self._roots:
            chain.append(standing.quantity.id)
            standing = self.standings[standing.blocker]
        root = self._roots.get(standing.quantity.id, standing)
        self._roots |= dict.fromkeys(chain, root)
        return root

    def obstacle(self, standing: Standing) -> str:
        """What keeps a quantity from a result, if anything but calls to be made."""
        if not standing.blocker:
            return standing.problem
        root = self.root_cause(standing)
        state = {"waiting": "is waiting", "failed": "failed"}.get(root.stage, "is stale")
        return f"it depends on {root.quantity.id}, which {state}"

    def changes(self, standing: Standing) -> str:
        former_ids = self.lineage.ids(standing.quantity.id)[1:]
        return describe_changes(standing, former_ids, self._chooser, self.policy)
