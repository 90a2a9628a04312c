"""What a user asks to have evaluated, in plain values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from delphi_core.errors import BadInput
from delphi_core.study.schema import MAX_EXPERTS

EvaluationKind = Literal["calibration", "sensitivity", "alignment", "personas", "recall"]
NO_VERDICT = "--require-pass: there is no verdict on a dry run, on baselines, personas or recall."


@dataclass(frozen=True)
class EvaluationRequest:
    evaluation: EvaluationKind
    benchmarks: Sequence[str] = ()
    table: str | None = None
    study: str | None = None
    model: str | None = None
    personas: str | None = None
    experts: int | None = None
    baselines_only: bool = False
    cutoff: date | None = None
    # USD per million tokens.
    input_price: float | None = None
    output_price: float | None = None
    seed: int = 0
    allow_path: Sequence[str] = ()
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        prices = [price for price in (self.input_price, self.output_price) if price is not None]
        faults = {
            "give one of a study, --benchmark and --table": (
                sum(map(bool, (self.study, self.benchmarks, self.table))) > 1
            ),
            "only calibration takes a study": self.study and self.evaluation != "calibration",
            "--benchmark is for calibration, sensitivity and recall": self.benchmarks
            and self.is_of_humans,
            "a study has its own personas and experts": (
                self.study and (self.personas or self.experts)
            ),
            f"--experts is from 1 to {MAX_EXPERTS}": self.experts is not None
            and not 0 < self.experts <= MAX_EXPERTS,
            "personas has no baselines": self.baselines_only and self.evaluation == "personas",
            "recall asks one expert, and has no baselines": self.evaluation == "recall"
            and (self.baselines_only or self.experts),
            "give both --input-price and --output-price": len(prices) == 1,
            "a price is in USD per million tokens, 0 or more": (
                not all(0 <= price < math.inf for price in prices)
            ),
        }
        for cause, is_so in faults.items():
            if is_so:
                raise BadInput(f"evaluate {self.evaluation}: {cause}.")

    @property
    def is_of_humans(self) -> bool:
        return self.evaluation in ("alignment", "personas")

    def require_verdict(self) -> None:
        if self.baselines_only or self.evaluation in ("personas", "recall"):
            raise BadInput(NO_VERDICT)
