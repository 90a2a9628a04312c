"""Random numbers that are a function of a name and a row, not of the order of asking.

A row is one draw, or one event within a draw. Its number in a stream is the SplitMix64 finaliser
(Steele, Lea and Flood 2014) of its id and the stream's key. NumPy's generators cannot jump to a
different place for each row, which the seventh event of a draw needs in order to keep its cost
when other draws' counts change.
"""

import hashlib
import json
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from delphi_core.stats.distribution import Floats

Ids = NDArray[np.uint64]
Indices = NDArray[np.intp]
_GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


def _mix(bits: Ids) -> Ids:
    bits = bits ^ (bits >> np.uint64(30))
    bits *= np.uint64(0xBF58476D1CE4E5B9)
    bits ^= bits >> np.uint64(27)
    bits *= np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits


@lru_cache(maxsize=1 << 16)
def _key(name: tuple[str, ...]) -> np.uint64:
    return np.uint64(int.from_bytes(hashlib.sha256(json.dumps(name).encode()).digest()[:8]))


def child_ids(parents: Ids, positions: Indices, *name: str) -> Ids:
    """The ids of the rows at `positions` in the series `name` that each parent row has."""
    return _mix((parents ^ _key(name)) + (positions + 1).astype(np.uint64) * _GOLDEN_GAMMA)


def draw_ids(seed: int, draws: int) -> Ids:
    return child_ids(np.zeros(draws, np.uint64), np.arange(draws), "seed", str(seed))


def uniforms(ids: Ids, *name: str) -> Floats:
    """A number strictly between 0 and 1 for each row."""
    whole = (_mix(ids ^ _key(name)) >> np.uint64(12)).view(np.int64)
    return (whole + 0.5) * 2.0**-52
