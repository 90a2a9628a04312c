"""One run of one or more studies, from taking their locks to loading the warehouse."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import cache
from importlib.metadata import version

from delphi_core.engine.budget import Outlook
from delphi_core.engine.experience import Experience
from delphi_core.engine.forecast import Forecast, forecast, outlook, total
from delphi_core.engine.jobs import CallSettings, Job
from delphi_core.engine.locating import remember
from delphi_core.engine.options import Progress, RunOptions
from delphi_core.engine.outcomes import RunResult
from delphi_core.engine.plan import MOST_NAMED, also_asked, binding_conflict, judges_for, panels_of
from delphi_core.engine.recorder import Recorder
from delphi_core.engine.workload import count_calls, pending, require_room
from delphi_core.errors import BadInput, DelphiError
from delphi_core.estimates.reuse import Policy
from delphi_core.estimates.standing import Standing
from delphi_core.formatting import abridged, moment
from delphi_core.protocol.brief import Brief, Reading
from delphi_core.protocol.call_sizes import calls_of_job
from delphi_core.protocol.judgements import round_judgements
from delphi_core.protocol.steps import turns_ahead, turns_spared
from delphi_core.protocol.transcript import ReplyRecord, read_transcript
from delphi_core.providers.local.weights import prepare_weights, prepared_weights
from delphi_core.providers.model import model_warnings
from delphi_core.providers.prices import is_priced
from delphi_core.providers.registry import (
    require_access,
)
from delphi_core.store.access import catch_up, open_journal, study_lock
from delphi_core.store.catalogue import BindingRecord, RunRecord
from delphi_core.store.codec import now
from delphi_core.store.journal import Journal
from delphi_core.study.journal_texts import keep_texts
from delphi_core.study.relations import relation_warnings
from delphi_core.study.values import Study, models_on

_VERSIONED = (
    "scalable-delphi",
    "prefect",
    "openai",
    "anthropic",
    "xllamacpp",
    "genai-prices",
    "scipy",
)


@cache
def _versions() -> dict[str, str]:
    return {package: version(package) for package in _VERSIONED}


def dry_run(studies: Sequence[Study], options: RunOptions) -> Forecast:
    """What a run would spend. Takes no lock, and stores nothing."""
    with open_journal(options.warehouse, create=False) as journal:
        judges = judges_for(studies, journal, Policy("by_hand"), options)
        expected = forecast(judges, journal)
        warnings = (
            *studies[0].warnings,
            *model_warnings(models_on(panels_of(judges))),
            *also_asked(judges[0]),
            *expected.warnings,
        )
        return replace(expected, warnings=warnings)


@contextmanager
def open_run(studies: Sequence[Study], options: RunOptions) -> Iterator["Run"]:
    with ExitStack() as stack:
        journal = stack.enter_context(open_journal(options.warehouse, create=True))
        for name in sorted({study.name for study in studies}):
            stack.enter_context(
                study_lock(options.warehouse, name, wait=not options.scheduled, tell=options.tell)
            )
        run = Run(studies, journal, options)
        for path in {study.path for study in studies if study.path}:
            remember(path, options.warehouse)
        yield run


class Run:
    """Refuses bad input on creation, before anything is stored or paid for."""

    def __init__(self, studies: Sequence[Study], journal: Journal, options: RunOptions) -> None:
        self.studies = studies
        self.journal = journal
        self.options = options
        self.run_id = uuid.uuid4().hex[:20]
        self.flow_run_id: str | None = None
        self.calls_done = self.calls_planned = 0
        self.cost_usd: float | None = 0.0
        self.stopped: str | None = None
        self.is_fatal = False
        self._has_written = False
        self._cap_warnings: dict[str, str] = {}
        self._experience = Experience(journal, studies[0].name)
        self._owners: dict[str, Recorder] = {}

        for study in studies:
            if (conflict := binding_conflict(study, journal)) and not options.adopt:
                raise BadInput(conflict)
        self._make_plan()
        try:
            if options.offline:
                self._require_replies()
            elif self.calls_planned:
                journal.require_sound()
                self._prepare_models()
            self.budget = self._budget() if self.calls_planned else None
        except DelphiError as error:
            # By hand, the user sees the refusal. On a schedule, only the warehouse is read.
            if options.scheduled:
                for recorder in self._recorders:
                    recorder.mark_stale(str(error))
                catch_up(options.warehouse, journal)
            raise

    def _make_plan(self) -> None:
        policy = Policy("scheduled" if self.options.scheduled else "by_hand", self.run_id)
        self.judges = judges_for(self.studies, self.journal, policy, self.options)
        self.endpoints = self.judges[0].endpoints
        self.panels = panels_of(self.judges)
        self.calls_planned = count_calls(self.judges)
        self._also_asked = also_asked(self.judges[0])
        self._recorders = [Recorder(judge, self.journal, self._record_run) for judge in self.judges]

    def _require_replies(self) -> None:
        """Replay every elicitation, and fail on the first reply that the journal does not hold."""
        for judge in self.judges:
            for standing in judge.in_order():
                transcript = judge.transcript(standing.choice) if standing.choice else None
                for closing in transcript.closings if transcript else ():
                    assert transcript
                    round_judgements(transcript, closing.round)
            for standing, transcript in pending(judge):
                if standing.stage == "unread":
                    raise DelphiError(f"--offline: for {standing.quantity.id}, {standing.problem}.")
                if standing.choice and (turns := turns_ahead(standing.brief, transcript)):
                    raise DelphiError(
                        f"--offline: the journal has no reply for {standing.quantity.id} · "
                        f"{turns[0].name} ({judge.changes(standing)})."
                    )

    def _prepare_models(self) -> None:
        models = models_on(self.panels)
        for model in models:
            require_access(model)
        require_room(self.judges)
        local = [model.id for model in models if model.is_local]
        if unprepared := [name for name in local if not prepared_weights(name)]:
            for name in unprepared:
                prepare_weights(name, self.tell)
            self._make_plan()

    def _budget(self) -> float | None:
        study = self.studies[0]
        limit = study.budget if self.options.budget is None else self.options.budget
        if limit is None:
            return None
        for model in models_on(self.panels):
            if not is_priced(model):
                raise BadInput(
                    f"{study.path or study.name}: a budget needs the price of {model}, which is "
                    f'unknown. State it in the study: models: {{"{model}": {{input_price: …, '
                    "output_price: …}}, in USD per million tokens."
                )
        if self.options.scheduled:
            return limit - self.journal.charged_since(study.name, now() - timedelta(hours=24))
        return limit

    def _record_run(self) -> None:
        if not self._has_written:
            self._has_written = True
            self.journal.append(
                RunRecord(
                    run_id=self.run_id,
                    study=self.name,
                    scheduled=self.options.scheduled,
                    flow_run_id=self.flow_run_id,
                    versions=_versions(),
                )
            )

    @property
    def name(self) -> str:
        return ", ".join(dict.fromkeys(study.name for study in self.studies))

    @property
    def call_settings(self) -> CallSettings:
        models = tuple(models_on(self.panels))
        return CallSettings(self.run_id, models, self.endpoints, self.options.concurrency)

    def tell(self, message: str | None = None) -> None:
        if self.options.on_progress:
            self.options.on_progress(
                Progress(self.calls_done, self.calls_planned, self.cost_usd, message)
            )

    def count_reply(self, reply: ReplyRecord) -> None:
        self.calls_done += 1
        self.calls_planned = max(self.calls_done, self.calls_planned + (reply.attempt > 1))
        self.cost_usd = total([self.cost_usd, reply.cost_usd])
        if (reply.output_tokens or 0) > (cap := reply.request["max_tokens"]):
            self._cap_warnings[reply.model] = (
                f"{reply.model} wrote {reply.output_tokens:,} tokens where its cap was {cap:,}. A "
                "budget cannot bound such calls: limit the replies at the server, or raise "
                "panel.max_tokens to what they take."
            )
        self.tell()

    def start(self) -> list[Job]:
        """Record all that needs no call, and return the jobs that do."""
        with self.journal.transaction():
            for name, path in {
                study.name: str(study.path) for study in self.studies if study.path
            }.items():
                binding = self.journal.last(BindingRecord, study=name)
                if binding is None or binding.path != path:
                    self.journal.append(BindingRecord(study=name, path=path))
            keep_texts(self.journal, (text for study in self.studies for text in study.new_texts))
            jobs = [
                job
                for recorder in self._recorders
                for job in self._owned(recorder, recorder.start())
            ]
        self._report_changes(self._recorders)
        return jobs

    def conclude(self, job: Job) -> list[Job]:
        recorder = self._owners[job.elicitation_id]
        jobs = self._owned(recorder, recorder.conclude(job))
        self._report_changes([recorder])
        if isinstance(job.brief, Reading) and not recorder.judge.librarian.unconcluded:
            # Only now is it known which panels have anything new to see.
            self.calls_planned = self.calls_done + count_calls(self.judges)
            self.tell()
        elif isinstance(job.brief, Brief) and job.brief.panel.adaptive:
            spared = turns_spared(job.brief, read_transcript(self.journal, job.elicitation_id))
            self.calls_planned = max(self.calls_done, self.calls_planned - len(spared))
            self.tell()
        return jobs

    def _report_changes(self, recorders: Sequence[Recorder]) -> None:
        if self.options.on_change:
            for recorder in recorders:
                for change in recorder.take_changes():
                    self.options.on_change(change)

    def outlook(self, job: Job) -> Outlook:
        calls = calls_of_job(job.brief, read_transcript(self.journal, job.elicitation_id))
        return outlook(calls, self._experience)

    def standing_of(self, job: Job, quantity: str) -> Standing:
        return self._owners[job.elicitation_id].judge.standings[quantity]

    def standings(self) -> list[Standing]:
        """Of every study, as they are now. Another thread may ask."""
        return [standing for judge in self.judges for standing in judge.in_order()]

    def _owned(self, recorder: Recorder, jobs: list[Job]) -> list[Job]:
        self._owners |= dict.fromkeys((job.elicitation_id for job in jobs), recorder)
        return jobs

    def finish(self) -> list[RunResult]:
        """A result for each study, with the whole session's calls and cost. Loads the warehouse."""
        reports = [recorder.finish(self.stopped) for recorder in self._recorders]
        self._report_changes(self._recorders)
        warnings = [*self._cap_warnings.values(), *catch_up(self.options.warehouse, self.journal)]
        warnings += self._also_asked
        if overtaken := self._recorders[0].overtaken:
            warnings.append(
                "These depend on what has changed, and are stale until they are run too: "
                f"{', '.join(abridged(overtaken, MOST_NAMED))}."
            )
        policy = self.judges[0].policy
        if policy.fresh_since and policy.fresh_since < policy.started_at:
            warnings.append(
                f"This went on with the --fresh run of {moment(policy.fresh_since)}, and kept what "
                "that had been answered. Once it is finished, --fresh asks everything again."
            )
        broken = [
            [check for check in recorder.relation_checks() if check.holds is False]
            for recorder in self._recorders
        ]
        return [
            RunResult(
                study=study.name,
                run_id=self.run_id,
                quantities=tuple(quantities),
                calls=self.calls_done,
                cost_usd=self.cost_usd,
                removed=tuple(recorder.removed),
                stopped=self.stopped,
                warnings=(
                    *study.warnings,
                    *model_warnings(models_on(recorder.judge.panels.values())),
                    *warnings,
                    *relation_warnings(checks),
                ),
                broken_relations=tuple(check.text for check in checks),
            )
            for study, recorder, quantities, checks in zip(
                self.studies, self._recorders, reports, broken, strict=True
            )
        ]
