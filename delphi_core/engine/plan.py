"""What a run needs to know before it starts: its models, its policy, and whose name it uses."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from delphi_core.engine.options import RunOptions
from delphi_core.engine.workload import pending
from delphi_core.estimates.fingerprint import endpoints_of
from delphi_core.estimates.judge import Judge
from delphi_core.estimates.reuse import PinnedDate, Policy
from delphi_core.formatting import abridged
from delphi_core.grouping import grouped
from delphi_core.protocol.transcript import ElicitationRecord, is_finished, read_transcript
from delphi_core.store.catalogue import BindingRecord
from delphi_core.store.journal import Journal
from delphi_core.study.dependencies import named_ids
from delphi_core.study.values import Panel, Study

MOST_NAMED = 10


def panels_of(judges: Iterable[Judge]) -> list[Panel]:
    """Those that the run may ask. A panel with nothing due needs no key and no price."""
    due = (s for judge in judges for s in judge.in_order() if judge.root_cause(s).needs_calls)
    return list(dict.fromkeys(standing.brief.panel for standing in due))


def judges_for(
    studies: Sequence[Study], journal: Journal, policy: Policy, options: RunOptions
) -> list[Judge]:
    if options.quantities is not None:
        [study] = studies
        policy = replace(policy, named=named_ids(study, options.quantities))
    with journal.transaction("DEFERRED"):
        models = dict.fromkeys(model for study in studies for model in study.models)
        endpoints = endpoints_of(models, journal)

        def judges(fresh_since: datetime | None) -> list[Judge]:
            since = replace(policy, fresh_since=fresh_since)
            return _with_shared_dates(
                [Judge(s, journal, since, endpoints) for s in studies], journal
            )

        if not options.fresh:
            return judges(None)
        if cut_short := dict(_cut_short(studies, journal, policy)):
            resumed = judges(max(cut_short.values()))
            due = (s.choice for one in resumed for s in one.in_order() if s.stage == "open")
            # One that now waits for people, or is no longer asked, would never be finished.
            if any(choice and choice.record.elicitation_id in cut_short for choice in due):
                return resumed
        return judges(policy.started_at)


def _with_shared_dates(judges: list[Judge], journal: Journal) -> list[Judge]:
    """Arms that are compared take the date of the first that has answers, the control if it has."""
    stored = grouped(
        (judge.study.date_group, standing.choice.record.told_date)
        for judge in judges
        if judge.study.date_group
        for standing in judge.in_order()
        if standing.choice and not standing.choice.is_blank
    )

    def dated(judge: Judge) -> Judge:
        dates = stored.get(judge.study.date_group or "", [])
        if all(date == judge.policy.today for date in dates):
            return judge
        policy = replace(judge.policy, pinned=PinnedDate(dates[0]))
        return Judge(judge.study, journal, policy, judge.endpoints)

    return list(map(dated, judges))


def _cut_short(
    studies: Sequence[Study], journal: Journal, policy: Policy
) -> Iterator[tuple[str, datetime]]:
    """The elicitations that a `--fresh` run left unfinished, each with that run's start."""
    for study in studies:
        for name in policy.named or study.by_id:
            last = journal.last(ElicitationRecord, **study.answers_scope, quantity=name)
            if last and last.fresh_since:
                transcript = read_transcript(journal, last.elicitation_id)
                failure = transcript.standing_failure
                is_complete = is_finished(transcript.closings, last.inputs["panel"]["rounds"])
                if not is_complete and not (failure and failure.is_lasting):
                    yield last.elicitation_id, last.fresh_since


def also_asked(judge: Judge) -> list[str]:
    """A warning, if a run of some quantities has to pay for others too."""
    named = judge.policy.named
    others = (
        [s.quantity.id for s, _ in pending(judge) if s.quantity.id not in named] if named else []
    )
    if not others:
        return []
    return [
        "--quantity also asks what its quantities depend on, as a baseline, as Cooke's seeds or "
        f"earlier in a sequence: {', '.join(abridged(others, MOST_NAMED))}."
    ]


def binding_conflict(study: Study, journal: Journal) -> str | None:
    """Say so if the study's name belongs to another file."""
    binding = journal.last(BindingRecord, study=study.name)
    if study.path is None or binding is None or binding.path == str(study.path):
        return None
    return (
        f"{study.path}: the name {study.name!r} belongs to {binding.path} in this warehouse. "
        "Give a copy its own name or, if the file has moved, run it once with --adopt."
    )
