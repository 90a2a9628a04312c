"""Seats personas and models on a panel."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from itertools import cycle
from string import ascii_uppercase

import yaml

from delphi_core.providers.model import Model
from delphi_core.study.values import Panel, Persona, Seat

DEFAULT_MODEL = Model("local:HuggingFaceTB/SmolLM2-360M-Instruct")


@cache
def persona_sets() -> dict[str, tuple[Persona, ...]]:
    sets = yaml.safe_load(files("delphi_data").joinpath("personas.yaml").read_bytes())
    return {name: tuple(Persona(**entry) for entry in entries) for name, entries in sets.items()}


def letter_label(index: int) -> str:
    """A, B, … Z, AA, AB, … for 0, 1, …"""
    rest, letter = divmod(index, 26)
    return (letter_label(rest - 1) if rest else "") + ascii_uppercase[letter]


def seat_panel(
    personas: Sequence[Persona], models: Sequence[Model], weights: Sequence[float] | None = None
) -> Panel:
    """Deal the models to the personas in turn. The first mediates, and the quorum is a majority."""
    dealt = zip(personas, cycle(models), weights or cycle([1.0]), strict=False)
    seats = tuple(Seat(letter_label(index), *seat) for index, seat in enumerate(dealt))
    return Panel(seats=seats, mediator=models[0], quorum=len(seats) // 2 + 1)
