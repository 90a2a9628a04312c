"""Everything that a panel is told about one quantity, or a reader about one batch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

from delphi_core.hashing import digest
from delphi_core.protocol.anonymity import anonymiser
from delphi_core.protocol.judgements import Judgement
from delphi_core.study.values import Baseline, Evidence, Panel, Quantity


@dataclass(frozen=True)
class Earlier:
    """A quantity that came before under sequential memory, with each seat's last answer."""

    quantity: Quantity
    answers: Mapping[str, Judgement]


@dataclass(frozen=True)
class Brief:
    quantity: Quantity
    panel: Panel
    context: str = ""
    shared_evidence: frozenset[str] = frozenset()
    baseline: Baseline | None = None
    history: tuple[Earlier, ...] = ()
    # The people whom each round waits for. None if it waits for nobody.
    roster: tuple[str, ...] | None = None
    told_date: str | None = None

    @cached_property
    def anonymise(self) -> Callable[[str], str]:
        return anonymiser(self.panel, self.quantity, self.context)

    def evidence(self, quantity: Quantity, *, shared: bool) -> tuple[Evidence, ...]:
        return tuple(e for e in quantity.evidence if (e.id in self.shared_evidence) == shared)


@dataclass(frozen=True)
class Reading:
    """Asks the panel's reader which of these passages bear on which of these questions."""

    study: str
    # A hash of the reader model and the context.
    reader: str
    panel: Panel
    context: str
    questions: tuple[str, ...]
    passages: tuple[Evidence, ...]

    @cached_property
    def id(self) -> str:
        passages = [passage.id for passage in self.passages]
        return digest([self.study, self.reader, self.questions, passages])[:20]
