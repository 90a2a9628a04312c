"""Replays a recorded full panel through the rule of adaptive panels, and through other limits.

    python benchmarks/adaptive.py FOLDER

FOLDER holds questions.csv, a table of quantities with `known`, and judgements.csv, with the columns
quantity, expert (A to E), round, low, estimate and high. docs/methods.md has the figures.
"""

import argparse
import csv
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from delphi_core.estimates.fingerprint import support_inputs
from delphi_core.estimates.result import Basis, PoolSettings
from delphi_core.evaluation.replay import Sitting, as_adaptive, sitting
from delphi_core.evaluation.savings import Tally, tally
from delphi_core.grouping import grouped
from delphi_core.protocol import adaptive
from delphi_core.protocol.transcript import (
    MEDIATOR,
    ClosingRecord,
    ElicitationRecord,
    ReplyRecord,
    Transcript,
)
from delphi_core.study.loader import load_study
from delphi_core.study.values import Panel, Quantity, Study

STUDY = "name: replay\npanel: {model: 'chat:recorded'}\nquantities: questions.csv\n"
LIMITS = (0.05, 0.1, 0.125, 0.15, 0.175, 0.2, 0.3, 0.5)
# The record does not have these, and neither the rule nor the pool reads them.
UNRECORDED: dict[str, Any] = dict.fromkeys(
    ("persona", "model", "served_model", "request", "text", "problem", "ending", "rules", "seconds")
)


def read_record(folder: Path) -> tuple[Study, dict[str, Transcript]]:
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copy(folder / "questions.csv", scratch)
        Path(scratch, "study.yaml").write_text(STUDY)
        study = load_study(Path(scratch, "study.yaml"))
    with (folder / "judgements.csv").open(newline="", encoding="utf-8") as file:
        rows = grouped((row["quantity"], row) for row in csv.DictReader(file))
    return study, {name: _transcript(name, rows[name], study.panel) for name in study.by_id}


def _transcript(name: str, rows: Sequence[dict[str, str]], panel: Panel) -> Transcript:
    def reply(round: int, seat: str, **points: Any) -> ReplyRecord:
        turn: dict[str, Any] = {"round": round, "seat": seat, "attempt": 1, "trial": 0}
        return ReplyRecord(
            elicitation_id=name, run_id="", status="valid", **turn, **points, **UNRECORDED
        )

    points, seats = ("low", "estimate", "high"), [seat.label for seat in panel.seats]
    answers = (
        reply(int(r["round"]), r["expert"], **{p: float(r[p]) for p in points}) for r in rows
    )
    return Transcript(
        (*answers, *(reply(round, MEDIATOR) for round in range(1, panel.rounds))),
        tuple(
            ClosingRecord(elicitation_id=name, round=round, seats=seats, missing={}, people=[])
            for round in range(1, panel.rounds + 1)
        ),
    )


def _sitting(quantity: Quantity, panel: Panel, transcript: Transcript) -> Sitting:
    unused: dict[str, Any] = dict.fromkeys(
        ("study", "experiment", "fingerprint", "replicate", "inputs_hash", "fresh_since", "run_id")
    )
    inputs = {"panel": {"rounds": panel.rounds}, "support": support_inputs(quantity)}
    record = ElicitationRecord(
        elicitation_id=quantity.id, quantity=quantity.id, inputs=inputs, **unused
    )
    pool = PoolSettings(
        {seat.label: 1.0 for seat in panel.seats}, panel.pool, None, "global", False
    )
    return sitting(record, transcript, Basis(elicitation=quantity.id, pool=pool))


def replayed(study: Study, record: dict[str, Transcript], *, is_adaptive: bool) -> Tally:
    panel, sittings = study.panel, []
    for quantity in study.quantities:
        full = record[quantity.id]
        transcript = as_adaptive(quantity, panel, full) if is_adaptive else full
        sittings.append(_sitting(quantity, panel, transcript))
    return tally(study.quantities, sittings)


def _rows(study: Study, record: dict[str, Transcript]) -> Iterator[tuple[str, Tally]]:
    yield "adaptive", replayed(study, record, is_adaptive=True)
    for limit in LIMITS:
        with patch.object(adaptive, "SPREAD_LIMIT", limit):
            yield f"limit {limit}", replayed(study, record, is_adaptive=True)
    seats = study.panel.seats
    for start in range(1, len(seats)):
        turned = replace(study, panel=replace(study.panel, seats=seats[start:] + seats[:start]))
        yield f"{seats[start].label} sits first", replayed(turned, record, is_adaptive=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    study, record = read_record(parser.parse_args().folder)
    full, n = replayed(study, record, is_adaptive=False), len(record)
    print(f"{'':14} calls a quantity   error  of the full  covered")
    for name, one in [("full panel", full), *_rows(study, record)]:
        assert one.scaled_error and full.scaled_error  # noqa: PT018
        print(
            f"{name:14} {one.calls / n:16.2f}  {one.scaled_error:.4f}  "
            f"{one.scaled_error / full.scaled_error:11.3f}  {one.covered} of {n}"
        )


if __name__ == "__main__":
    main()
