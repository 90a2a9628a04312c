"""Recovers the settings behind a result's weights, which the record holds only as hashes.

Settings count as recovered only if they have the stored hash. The candidates are the study file's
and those that the stored weights imply.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from delphi_core.audit.record import grouped
from delphi_core.protocol.fingerprint import digest
from delphi_core.protocol.judgements import round_judgements
from delphi_core.protocol.records import Transcript
from delphi_core.protocol.results import ResultRecord
from delphi_core.protocol.seeds import SeedScores
from delphi_core.study.model import Panel, Study


def pooling_panel(panel: Panel, result: ResultRecord, study: Study | None) -> Panel | None:
    """`panel` with the pool, seat weights, people's share and Cooke's options of the result."""
    for pool, weights, share, weighting, optimise in _candidates(panel, result, study):
        if digest([pool, weights, share, weighting, optimise]) == result.basis["pool"]:
            seats = (replace(s, weight=w) for s, w in zip(panel.seats, weights, strict=True))
            return replace(
                panel,
                seats=tuple(seats),
                pool=pool,
                human_share=share,
                cooke_weights=weighting,
                cooke_optimise=optimise,
            )
    return None


def _candidates(panel: Panel, result: ResultRecord, study: Study | None) -> Iterator[Any]:
    stored = {m["expert"]: m["weight"] for m in result.members if m["kind"] == "model"}
    people = math.fsum(m["weight"] for m in result.members if m["kind"] == "person")
    weights = [[1.0] * len(panel.seats), [stored.get(seat.label, 1.0) for seat in panel.seats]]
    shares = [None, round(people, 12)]
    if study:
        weights.append([seat.weight for seat in study.panel.seats])
        shares.append(study.panel.human_share)
    pools = dict.fromkeys([result.pool, "mean", "median", "logodds", "cooke"])
    return product(pools, weights, shares, ("global", "item"), (False, True))


class SeedBook:
    """Cooke's scores for each set of seed answers, given the study file's known values."""

    def __init__(
        self,
        results: list[ResultRecord],
        transcripts: Mapping[str, Transcript],
        study: Study | None,
    ) -> None:
        weighted = (result for result in results if "seeds" in result.basis)
        self._results = grouped(weighted, lambda result: result.basis["seeds"])
        self._transcripts = transcripts
        self._seeds = [q for q in study.quantities if q.known is not None] if study else []
        self._scores: dict[tuple[str, str], SeedScores | None] = {}

    def scores(self, panel: Panel, result: ResultRecord) -> SeedScores | None:
        key = (result.basis["seeds"], result.basis["pool"])
        if key not in self._scores:
            self._scores[key] = self._score(panel, key[0])
        return self._scores[key]

    def _score(self, panel: Panel, seeds_hash: str) -> SeedScores | None:
        used = {result.quantity: str(result.elicitation_id) for result in self._results[seeds_hash]}
        seeds = [seed for seed in self._seeds if seed.id in used]
        if digest(sorted([seed.known, used[seed.id]] for seed in seeds)) != seeds_hash:
            return None
        answers = [
            (seed, round_judgements(self._transcripts[used[seed.id]], panel.rounds))
            for seed in seeds
        ]
        return SeedScores(panel, answers, failed=())
