"""Gathers a study's faults, so that they are listed at once and not one a run."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from delphi_core.errors import BadInput

_MOST_LISTED = 100


class ManyFaults(BadInput):
    """One or more faults, a line each."""

    def __init__(self, faults: Iterable[BadInput | str]) -> None:
        self.faults = [BadInput(line) for line in dict.fromkeys(map(str, faults))]
        super().__init__([str(fault) for fault in self.faults])

    def __str__(self) -> str:
        lines = [str(fault) for fault in self.faults[:_MOST_LISTED]]
        if len(self.faults) > _MOST_LISTED:
            lines.append(f"… and {len(self.faults) - _MOST_LISTED:,} more problems.")
        return "\n".join(lines)


class Faults:
    def __init__(self) -> None:
        # By their messages: a file that many quantities name is at fault once.
        self.found: dict[str, BadInput] = {}

    def add(self, *faults: BadInput) -> None:
        self.found |= {str(fault): fault for fault in faults}

    @contextmanager
    def noted(self) -> Iterator[None]:
        """Note a fault that the block raises, and go on after the block."""
        try:
            yield
        except ManyFaults as many:
            self.add(*many.faults)
        except BadInput as fault:
            self.add(fault)

    def raise_any(self) -> None:
        if self.found:
            raise ManyFaults(self.found.values())
