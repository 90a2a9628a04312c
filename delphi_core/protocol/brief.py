"""Everything that a panel is told about one quantity."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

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

    @cached_property
    def anonymise(self) -> Callable[[str], str]:
        return anonymiser(self.panel, self.quantity, self.context)

    def evidence(self, quantity: Quantity, *, shared: bool) -> tuple[Evidence, ...]:
        return tuple(e for e in quantity.evidence if (e.id in self.shared_evidence) == shared)
