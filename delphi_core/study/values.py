"""A study as the engine sees it: every file read, every default filled in.

Experiments build these values directly, and run on the same engine as a study file.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from delphi_core.files.document import PageMap
from delphi_core.files.kept import FileText
from delphi_core.formatting import PROBABILITY
from delphi_core.grouping import grouped
from delphi_core.hashing import digest, text_hash
from delphi_core.providers.model import Model
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support

if TYPE_CHECKING:
    from delphi_core.study.risk_section import RiskSection

PoolName = Literal["mean", "median", "logodds", "cooke"]
Memory = Literal["independent", "sequential"]
# `named` waits only on the quantities for which someone has a row, finished ones too.
Waiting = Literal[False, True, "named"]


@dataclass(frozen=True)
class Evidence:
    id: str
    text: str
    # Where its pages start and, for a passage of a library, where it is. No fingerprint has these.
    page_map: PageMap = field(default=PageMap(), compare=False, repr=False)
    file: str = field(default="", compare=False)
    place: str = field(default="", compare=False)

    @property
    def source(self) -> str:
        """What a reader is told of where it comes from."""
        return ", ".join(filter(None, [self.file, self.place])) or self.id

    def source_at(self, offset: int) -> str:
        """Its source, narrowed to the page on which a character lies."""
        page = self.page_map.page_at(offset)
        if page is None:
            return self.source
        if not self.file:
            return f"{self.id}, page {page}"
        return re.sub(r"pages \d+ to \d+$", f"page {page}", self.source)

    @cached_property
    def sha256(self) -> str:
        return text_hash(self.text)


@dataclass(frozen=True)
class Holding:
    """The documents of one entry of a library, by their paths from the study's folder."""

    files: Mapping[str, FileText]

    @cached_property
    def key(self) -> str:
        return digest([(name, text.version) for name, text in self.files.items()])


@dataclass(frozen=True)
class Persona:
    role: str
    background: str
    approach: str


@dataclass(frozen=True)
class Seat:
    """A model expert. Its label is A, B, … in the order of the personas."""

    label: str
    persona: Persona
    model: Model
    weight: float = 1.0


@dataclass(frozen=True)
class Panel:
    seats: tuple[Seat, ...]
    mediator: Model
    quorum: int
    rounds: int = 2
    memory: Memory = "independent"
    # With none, each model has its own default.
    max_tokens: int | None = None
    pool: PoolName = "mean"
    cooke_weights: Literal["global", "item"] = "global"
    cooke_optimise: bool = False
    wait_for_humans: Waiting = False
    human_share: float | None = None
    # Ask further experts, and hold further rounds, only where those who have answered differ.
    adaptive: bool = False
    # None unless the study has a library.
    reader: Model | None = None

    def seat(self, label: str) -> Seat:
        return next(seat for seat in self.seats if seat.label == label)

    @property
    def could_be_adaptive(self) -> bool:
        """Weights and memory need every expert's answer to every question."""
        is_weighted = self.pool == "cooke" or len({seat.weight for seat in self.seats}) > 1
        return not is_weighted and self.memory == "independent"

    @property
    def models(self) -> list[Model]:
        """Every model that the panel calls, the experts' first."""
        others = filter(None, [self.mediator if self.rounds > 1 else None, self.reader])
        return list(dict.fromkeys([*(seat.model for seat in self.seats), *others]))

    @property
    def model_names(self) -> list[str]:
        return list(dict.fromkeys(model.name for model in self.models))


def models_on(panels: Iterable[Panel]) -> list[Model]:
    return list(dict.fromkeys(model for panel in panels for model in panel.models))


@dataclass(frozen=True)
class PersonJudgement:
    """A row of a judgements table. With no values, the person sits but has yet to answer."""

    quantity: str
    expert: str
    round: int
    levels: tuple[float, ...]
    values: tuple[float, ...]
    rationale: str = ""
    # For a row of a form: what its person was shown, or else why their answer is not used.
    stamp: str = field(default="", compare=False)
    set_aside: str = field(default="", compare=False)


@dataclass(frozen=True)
class Override:
    """A named person's replacement for a result. It holds through the day `expires` (UTC)."""

    low: float
    estimate: float
    high: float
    by: str
    reason: str
    expires: date


@dataclass(frozen=True)
class Given:
    """A value that is not elicited: the 5th, 50th and 95th percentiles, or min, mode and max."""

    kind: Literal["percentiles", "pert"]
    values: tuple[float, float, float]
    source: str = ""


@dataclass(frozen=True)
class Baseline:
    """What a `relative_to` quantity is shown of the result it follows."""

    question: str
    unit: str
    estimate: float
    p05: float
    p95: float


@dataclass(frozen=True)
class Quantity:
    id: str
    question: str
    unit: str = PROBABILITY
    support: Support = PROBABILITY_SUPPORT
    # The study's shared evidence comes first, and is part of this.
    evidence: tuple[Evidence, ...] = ()
    # The judge adds the passages that are chosen from these to `evidence`.
    library: tuple[Holding, ...] = ()
    assumptions: tuple[str, ...] = ()
    given: Given | None = None
    known: float | None = None
    relative_to: str | None = None
    # One of the study's `panels`. None for its default panel, and for a given value.
    panel: str | None = None
    people: tuple[PersonJudgement, ...] = ()
    prior: tuple[PersonJudgement, ...] = ()
    override: Override | None = None
    # The `for_each` id pattern that made this quantity, and its row's columns.
    family: str | None = None
    attributes: Mapping[str, str] = field(default_factory=dict)
    # An experiment on part of a study holds these at the study's own values.
    fixed_baseline: Baseline | None = None
    fixed_weights: Mapping[str, float] | None = None


@dataclass(frozen=True)
class Scenario:
    name: str
    quantities: tuple[str, ...]
    assume: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()
    # Added evidence replaces any with the same id.
    add: tuple[Evidence, ...] = ()
    expect: Literal["higher", "lower"] | None = None
    # If it uses a `{column}`, its changes are here, filled in for each of its quantities.
    by_row: Mapping[str, "Scenario"] = field(default_factory=dict)


@dataclass(frozen=True)
class RelationTerm:
    kind: Literal["number", "quantity", "operation"]
    text: str
    arity: int = 0


@dataclass(frozen=True)
class Relation:
    """A comparison of estimates, in postfix order, with every family's rows written out."""

    text: str
    terms: tuple[RelationTerm, ...]

    @property
    def quantities(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term.text for term in self.terms if term.kind == "quantity"))


@dataclass(frozen=True)
class Study:
    name: str
    # The default, for the quantities that name none of `panels`. It may have none to answer.
    panel: Panel
    quantities: tuple[Quantity, ...]
    context: str = ""
    panels: Mapping[str, Panel] = field(default_factory=dict)
    # Ids of the evidence given with every quantity, which prompts put first for providers' caches.
    shared_evidence: frozenset[str] = frozenset()
    path: Path | None = None
    # Whether `--model` has replaced the models that its file names.
    has_other_model: bool = False
    # The ids of all the quantities in its file, of which an experiment may ask only some.
    file_ids: frozenset[str] = frozenset()
    # Empty for the study's own results. An experiment may pin its replicate.
    experiment: str = ""
    replicate: int | None = None
    # An experiment that asks what its study asks can share those answers, and only pool them apart.
    shares_answers: bool = False
    # The arms of an experiment that are compared have the same name here, and are told one date.
    date_group: str | None = None
    relations: tuple[Relation, ...] = ()
    max_age: timedelta | None = None
    budget: float | None = None
    alert_ratio: float | None = None
    scenarios: tuple[Scenario, ...] = ()
    risk: "RiskSection | None" = None
    warnings: tuple[str, ...] = ()
    # When the newest of its files was saved, in seconds since the epoch.
    saved_at: float = 0
    # The texts that were extracted for this load, which a run keeps in the journal.
    new_texts: tuple[FileText, ...] = field(default=(), compare=False, repr=False)

    @property
    def answers_scope(self) -> dict[str, str]:
        """Where its elicitations are filed."""
        return {"study": self.name, "experiment": "" if self.shares_answers else self.experiment}

    @cached_property
    def by_id(self) -> dict[str, Quantity]:
        return {quantity.id: quantity for quantity in self.quantities}

    @cached_property
    def asked_of(self) -> dict[str | None, list[Quantity]]:
        """The quantities that are not given, in file order, by the name of their panel."""
        return grouped((each.panel, each) for each in self.quantities if not each.given)

    def panel_named(self, name: str | None) -> Panel:
        return self.panel if name is None else self.panels[name]

    def panels_for(self, quantities: Iterable[Quantity]) -> dict[str | None, Panel]:
        """By name, the panels that are asked any of these."""
        names = dict.fromkeys(each.panel for each in quantities if not each.given)
        return {name: self.panel_named(name) for name in names}

    @cached_property
    def panels_in_use(self) -> dict[str | None, Panel]:
        """The default panel stands in if nothing is asked."""
        return self.panels_for(self.quantities) or {None: self.panel}

    @property
    def models(self) -> list[Model]:
        return models_on(self.panels_in_use.values())

    @property
    def model_names(self) -> list[str]:
        return list(dict.fromkeys(model.name for model in self.models))

    def with_each_panel(self, change: Callable[[Panel], Panel]) -> "Study":
        named = {name: change(panel) for name, panel in self.panels.items()}
        return replace(self, panel=change(self.panel), panels=named)
