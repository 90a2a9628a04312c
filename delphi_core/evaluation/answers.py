"""What scoring reads: an experiment's study, and what the panel made of each quantity."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from delphi_core.engine.outcomes import RunResult
from delphi_core.errors import DelphiError
from delphi_core.evaluation.replay import Replay, stored_replays
from delphi_core.store.warehouse import Connection
from delphi_core.study.values import Panel, Study

_JUDGEMENTS = """
    SELECT
        elicitation_id, if(kind = 'person', expert || ' (person)', expert) AS label, round, low,
        estimate, high, coalesce(rationale, ''), coalesce(evidence_ids, [])
    FROM judgements WHERE list_contains($1::VARCHAR[], elicitation_id) ORDER BY round, label"""


@dataclass(frozen=True)
class ExpertAnswer:
    expert: str
    round: int
    low: float
    estimate: float
    high: float
    rationale: str = ""
    cited: tuple[str, ...] = ()


@dataclass(frozen=True)
class PanelAnswer:
    """The pooled result, with the valid judgements of every round."""

    estimate: float
    p05: float
    p95: float
    ci_low: float | None = None
    ci_high: float | None = None
    judgements: tuple[ExpertAnswer, ...] = ()
    # If the panel stopped early: the round that was its last, and the seats that it did not ask.
    stopped_in: int | None = None
    not_needed: tuple[str, ...] = ()


@dataclass(frozen=True)
class NoAnswer:
    reason: str


@dataclass(frozen=True)
class Failure:
    """A quantity that could not be scored, as evaluations report it."""

    benchmark: str
    experiment: str
    quantity: str
    reason: str


@dataclass(frozen=True)
class ExperimentRun:
    """A study with an outcome for each of its quantities, by id."""

    study: Study
    outcomes: Mapping[str, PanelAnswer | NoAnswer]
    replays: Mapping[str, Replay] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if missing := [id for id in self.study.by_id if id not in self.outcomes]:
            raise DelphiError(
                f"{self.study.name}, {self.study.experiment}: neither a result nor a failure is "
                f"stored for {missing[0]!r}, so it cannot be scored."
            )

    @property
    def answers(self) -> dict[str, PanelAnswer]:
        return {
            id: result for id, result in self.outcomes.items() if isinstance(result, PanelAnswer)
        }

    def failures(self, benchmark: str) -> list[Failure]:
        return [
            Failure(benchmark, self.study.experiment, id, result.reason)
            for id, result in self.outcomes.items()
            if isinstance(result, NoAnswer)
        ]


def stored_run(
    db: Connection, study: Study, result: RunResult, *, replay: bool = False
) -> ExperimentRun:
    """The run says which elicitations count: the same experiment may hold other models' too."""
    judgements = defaultdict(list)
    elicitations = [quantity.elicitation_id for quantity in result.quantities]
    for id, *fields, cited in db.execute(_JUDGEMENTS, [elicitations]).fetchall():
        judgements[id].append(ExpertAnswer(*fields, cited=tuple(cited)))  # type: ignore[misc]
    outcomes: dict[str, PanelAnswer | NoAnswer] = {}
    for q in result.quantities:
        if q.estimate is None or q.p05 is None or q.p95 is None:
            outcomes[q.quantity] = NoAnswer(q.reason)
        else:
            own, stop = tuple(judgements[q.elicitation_id]), q.early_stop
            early = (stop["round"], tuple(stop["not_needed"])) if stop else (None, ())
            outcomes[q.quantity] = PanelAnswer(
                q.estimate, q.p05, q.p95, q.ci_low, q.ci_high, own, *early
            )
    return ExperimentRun(study, outcomes, stored_replays(db, study, result) if replay else {})


def evaluation_study_name(dataset: str) -> str:
    return f"evaluation-{dataset}"


def find_run(runs: Sequence[ExperimentRun], dataset: str, experiment: str) -> ExperimentRun:
    for run in runs:
        if (run.study.name, run.study.experiment) == (evaluation_study_name(dataset), experiment):
            return run
    raise DelphiError(f"{dataset}: the experiment {experiment} has not been run.")


def unweighted_by_truth(panel: Panel) -> Panel:
    """Cooke's weights are fitted to known values, so they would carry the answers into the pool."""
    return replace(panel, pool="mean") if panel.pool == "cooke" else panel
