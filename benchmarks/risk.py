"""Times the risk library: python benchmarks/risk.py [TREE.xml | NET.bif]…

Always times 100,000 draws of a 50-input model with its ranking (target: under 3 s). Each file is
read and solved exactly (target for the Aralia tree das9601: under 2 s).
"""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from delphi_core.risk.inputs import WeightedDistribution
from delphi_core.risk.propagation import propagate
from delphi_core.risk.risk_model import file_section, load_model
from delphi_core.risk.risk_result import RiskResult
from delphi_core.stats.distribution import Belief
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support
from delphi_core.study.risk_section import RiskSection
from delphi_core.study.values import Quantity

REPEATS = 3
MONEY = Support(lower=0, scale="log")


def fifty_inputs(term: str) -> RiskResult:
    """25 threats with a probability and a cost each, judged by five experts."""
    inputs = {}
    for threat in range(25):
        for kind, median, support in (("p", 0.02, PROBABILITY_SUPPORT), ("cost", 1e5, MONEY)):
            medians = {label: median * (1 + threat / 25 + n / 2) for n, label in enumerate("ABCDE")}
            inputs[f"{kind}{threat}"] = {
                label: WeightedDistribution(Belief((middle / 3, middle, middle * 3), support))
                for label, middle in medians.items()
            }
    formula = " + ".join(term.format(n=threat) for threat in range(25))
    section = RiskSection(draws=100_000, outputs={"loss": formula})
    return propagate(load_model(section, [Quantity(name, "") for name in inputs]), inputs)


def solve(path: Path) -> RiskResult:
    return propagate(load_model(file_section(path)), {})


def report(title: str, job: Callable[[], RiskResult]) -> None:
    wall, processor = [], []
    for _ in range(REPEATS):
        started, used = time.perf_counter(), time.process_time()
        output = job().outputs[0]
        wall.append(time.perf_counter() - started)
        processor.append(time.process_time() - used)
    print(
        f"{title}: {statistics.median(wall):.2f} s ({statistics.median(processor):.2f} s of "
        f"processor time), median of {REPEATS}; {output.name} = {output.mean:.12g}, "
        f"{len(output.ranking)} inputs ranked"
    )


if __name__ == "__main__":
    report("50 inputs, expected loss", partial(fifty_inputs, "p{n} * cost{n}"))
    report("50 inputs, 25 events", partial(fifty_inputs, "bernoulli(p{n}) * cost{n}"))
    for argument in sys.argv[1:]:
        report(Path(argument).name, partial(solve, Path(argument)))
