"""Times the risk model: python -m benchmarks.risk [fifty] [register] [TREE.xml | NET.bif]…

`fifty` is 100,000 draws of a 50-input model with its ranking (target: under 3 s). `register` is the
whole `delphi risk` command on 1,000 rows of two quantities, each from five stand-in experts, with
100,000 draws and contributions (target: under 30 s and 2 GB); then with `--since`, after rows were
removed and added and every estimate moved. Each file is read and solved exactly (target for the
Aralia tree das9601: under 2 s).
"""

import os
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import scalable_delphi as delphi
from benchmarks.scale import running_bench
from delphi_core.risk.inputs import WeightedDistribution
from delphi_core.risk.propagation import propagate
from delphi_core.risk.risk_model import file_section, load_model
from delphi_core.risk.risk_result import RiskResult
from delphi_core.stats.distribution import Belief
from delphi_core.stats.support import PROBABILITY_SUPPORT, Support
from delphi_core.study.risk_section import RiskSection
from delphi_core.study.values import Quantity
from tests.loopback import Call, answer
from tests.project import Project
from tests.without_prefect import without_prefect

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


def elicit_register(project: Project, rows: range, context: str) -> None:
    """Write a study of a register, and have it estimated by the stand-in model."""
    project.write("register.csv", "id\n" + "".join(f"V{row}\n" for row in rows))
    each = {"for_each": "register.csv"}
    money = {"unit": "USD", "min": 0, "scale": "log"}
    project.study(
        [
            {"id": "breach_{id}", "question": "Will {id} be breached?", **each},
            {"id": "loss_{id}", "question": "What would {id} cost?", **each, **money},
        ],
        {"rounds": 1},
        context=context,
        risk={
            "outputs": {
                "hit_{id}": "bernoulli(breach_{id})",
                "annual_loss": "sum(hit_{id} * loss_{id})",
            },
            "headline": {"output": "annual_loss", "unit": "USD"},
            "appetite": {"loss": 5e7, "chance": "5%"},
        },
    )
    with chdir(project.root), without_prefect():
        assert delphi.run("study.yaml", concurrency=100).ok


def supplier_estimate(call: Call) -> dict:
    """Probabilities from 0.001 to 0.1, and costs from 10,000 to a million."""
    size = 10 ** random.Random(call.question).uniform(-1, 1)
    view = random.Random(call.system + call.user).lognormvariate(0, 0.3)
    middle = size * view * (0.01 if "breached" in call.question else 1e5)
    return answer(middle, middle / 3, middle * 3 if middle > 1 else min(middle * 3, 0.99))


def register() -> None:
    with running_bench() as bench:
        os.environ.update(bench.server.environment)
        bench.server.respond = supplier_estimate
        project = Project(Path(tempfile.mkdtemp(dir=bench.root)))
        since: list[str] = []
        for rows, context in ((range(1000), "This quarter."), (range(10, 1010), "The next.")):
            elicit_register(project, rows, context)
            bench.server.calls.clear()
            timing = bench.timed(project, "risk", "study.yaml", *since)
            print(
                f"1,000 rows{', with --since' if since else ''}: {timing.seconds:.1f} s, "
                f"{timing.peak_megabytes:,.0f} MB; {len(timing.output['contributions']):,} "
                f"contributions, {len(timing.output['changes']):,} changes",
                flush=True,
            )
            since = ["--since", datetime.now(UTC).isoformat()]


def fifty() -> None:
    report("50 inputs, expected loss", partial(fifty_inputs, "p{n} * cost{n}"))
    report("50 inputs, 25 events", partial(fifty_inputs, "bernoulli(p{n}) * cost{n}"))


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
    cases = {"fifty": fifty, "register": register}
    for argument in sys.argv[1:] or cases:
        if argument in cases:
            cases[argument]()
        else:
            report(Path(argument).name, partial(solve, Path(argument)))
