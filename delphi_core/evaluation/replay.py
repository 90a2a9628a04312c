"""What an adaptive panel would have asked and found, from a full panel's stored replies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from delphi_core.audit.archive import StudyArchive
from delphi_core.engine.outcomes import RunResult
from delphi_core.estimates.aggregation import Aggregator
from delphi_core.estimates.result import Aggregate, Basis
from delphi_core.protocol.brief import Brief
from delphi_core.protocol.judgements import round_judgements
from delphi_core.protocol.steps import Ask, Close, next_step
from delphi_core.protocol.transcript import (
    ClosingRecord,
    ElicitationRecord,
    ReplyRecord,
    Transcript,
)
from delphi_core.store.warehouse import Connection
from delphi_core.study.values import Panel, PersonJudgement, Quantity, Study


@dataclass(frozen=True)
class Sitting:
    """A panel's result, and the replies that it took, valid or not."""

    result: Aggregate
    replies: Sequence[ReplyRecord]


@dataclass(frozen=True)
class Replay:
    full: Sitting
    adaptive: Sitting


def stored_replays(db: Connection, study: Study, run: RunResult) -> dict[str, Replay]:
    """By quantity. A panel that has stopped early anywhere is left out.

    Its full sittings are those on which it was divided, which are no fair sample.
    """
    archive = StudyArchive(db, study.name)
    own = {
        (r.quantity, r.elicitation_id): r
        for r in archive.results
        if r.experiment == study.experiment
    }
    results = [own[q.quantity, q.elicitation_id] for q in run.quantities if q.elicitation_id]
    panels = {name: study.panel_named(quantity.panel) for name, quantity in study.by_id.items()}
    stopped = {panels[result.quantity] for result in results if result.early_stop}
    replays = {}
    for result in results:
        panel, name = panels[result.quantity], str(result.elicitation_id)
        if panel.could_be_adaptive and panel not in stopped:
            record, full = archive.elicitations[name], archive.transcripts[name]
            adaptive = as_adaptive(study.by_id[result.quantity], panel, full)
            replays[result.quantity] = Replay(
                Sitting(result, full.replies), sitting(record, adaptive, result.basis)
            )
    return replays


def sitting(record: ElicitationRecord, transcript: Transcript, basis: Basis) -> Sitting:
    result, _ = Aggregator(lambda _: (record, transcript)).aggregate(basis, record.quantity)
    return Sitting(result, transcript.replies)


def as_adaptive(quantity: Quantity, panel: Panel, full: Transcript) -> Transcript:
    """Take the protocol's own steps, and answer each call from `full`.

    That is exact, as no prompt depends on `adaptive`, and a later round follows only a whole one.
    """
    people = tuple(
        PersonJudgement(
            quantity.id, one.expert, closing.round, one.levels, one.values, one.rationale
        )
        for closing in full.closings
        for one in round_judgements(full, closing.round)
        if one.kind == "person"
    )
    brief = Brief(replace(quantity, people=people), replace(panel, adaptive=True))
    replayed = Transcript()
    while isinstance(step := next_step(brief, replayed), Ask | Close):
        if isinstance(step, Close):
            closing = ClosingRecord(elicitation_id=full.closings[0].elicitation_id, **vars(step))
            if closing.early_stop is None and closing.round == panel.rounds:
                return full
            replayed = replace(replayed, closings=(*replayed.closings, closing))
            continue
        stored = [reply for turn in step.turns for reply in full.attempts(turn.round, turn.seat)]
        # A seat may have given up under earlier rules, sooner than it would today.
        if not stored or any(turn.attempt > 1 for turn in step.turns):
            return full
        replayed = replace(
            replayed, replies=(*replayed.replies, *(replace(r, trial=0) for r in stored))
        )
    return replayed
