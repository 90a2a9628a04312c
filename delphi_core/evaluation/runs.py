"""What scoring reads: an experiment's study, and what the panel made of each quantity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from delphi_core.errors import DelphiError
from delphi_core.study.values import Panel, Study


@dataclass(frozen=True)
class Judgement:
    expert: str
    round: int
    low: float
    estimate: float
    high: float
    rationale: str = ""
    cited: tuple[str, ...] = ()


@dataclass(frozen=True)
class Answer:
    """The pooled result, with the valid judgements of every round."""

    estimate: float
    p05: float
    p95: float
    ci_low: float | None = None
    ci_high: float | None = None
    judgements: tuple[Judgement, ...] = ()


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
class Run:
    """A study with an outcome for each of its quantities, by id."""

    study: Study
    outcomes: Mapping[str, Answer | NoAnswer]

    def __post_init__(self) -> None:
        if missing := [id for id in self.study.by_id if id not in self.outcomes]:
            raise DelphiError(
                f"{self.study.name}, {self.study.experiment}: neither a result nor a failure is "
                f"stored for {missing[0]!r}, so it cannot be scored."
            )

    @property
    def answers(self) -> dict[str, Answer]:
        return {id: result for id, result in self.outcomes.items() if isinstance(result, Answer)}

    def failures(self, benchmark: str) -> list[Failure]:
        return [
            Failure(benchmark, self.study.experiment, id, result.reason)
            for id, result in self.outcomes.items()
            if isinstance(result, NoAnswer)
        ]


def study_name(dataset: str) -> str:
    return f"evaluation-{dataset}"


def find_run(runs: Sequence[Run], dataset: str, experiment: str) -> Run:
    for run in runs:
        if (run.study.name, run.study.experiment) == (study_name(dataset), experiment):
            return run
    raise DelphiError(f"{dataset}: the experiment {experiment} has not been run.")


def unweighted_by_truth(panel: Panel) -> Panel:
    """Cooke's weights are fitted to known values, so they would carry the answers into the pool."""
    return replace(panel, pool="mean") if panel.pool == "cooke" else panel
