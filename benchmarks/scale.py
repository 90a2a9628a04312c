"""Times whole `delphi` commands against the loopback model server, beside bare asyncio.

Run it from the repository's root, on a machine that is otherwise idle:

    .venv/bin/python -m benchmarks.scale [CASE ...] [--beside OTHER/.venv/bin/delphi] [--repeat N]
"""

import argparse
import asyncio
import json
import math
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import aiohttp

from delphi_flows.runtime.local_server import lease_server
from tests.loopback import DROP, Failure, ModelServer
from tests.project import COMMAND, Project, eventually, prefect_post, question

MODEL = "openai:gpt-6.2-sol"
EVIDENCE = "Outages of this kind lasted between two and nine hours in the last five years. " * 25
TASKS_PER_QUANTITY = 12
CASES = ("latency", "small", "hundred", "thousand", "faults", "throttled")


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_megabytes: float
    output: dict


class Bench:
    def __init__(self, root: Path, server: ModelServer, api: str) -> None:
        self.root, self.server, self.api, self.command = root, server, api, COMMAND

    def study(
        self,
        name: str,
        quantities: int,
        latency: float,
        fault_rate: float = 0,
        capacity: float = math.inf,
    ) -> Project:
        dice = random.Random(0)

        async def respond(call):
            if self.server.active > capacity:
                return Failure(429)
            if dice.random() < fault_rate:
                return dice.choice([Failure(429), Failure(500), Failure(529), DROP])
            await asyncio.sleep(latency)
            return None

        self.server.respond = respond
        self.server.calls.clear()
        project = Project(Path(tempfile.mkdtemp(dir=self.root)))
        own = [[{"id": "own", "text": f"Record {index}."}] for index in range(quantities)]
        project.study(
            [question(f"q{index}", evidence=items) for index, items in enumerate(own)],
            {"model": MODEL},
            name=name,
            evidence=[{"id": "shared", "text": EVIDENCE}],
        )
        return project

    def timed(self, project: Project, *arguments: object) -> Timing:
        environment = os.environ | self.server.environment | {"PREFECT_API_URL": self.api}
        with tempfile.TemporaryFile() as output:
            started = time.perf_counter()
            process = subprocess.Popen(
                [self.command, *map(str, arguments), "--json"],
                cwd=project.root,
                env=environment,
                stdout=output,
                stderr=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.perf_counter() - started
            if status:
                sys.exit(f"delphi {arguments[0]} failed")
            output.seek(0)
            # Linux counts this process's own peak into its child's, so that is an upper bound.
            return Timing(seconds, usage.ru_maxrss / 1024, json.load(output))

    def run(self, project: Project, concurrency: int) -> None:
        timing = self.timed(project, "run", "study.yaml", "--concurrency", concurrency)
        expected = TASKS_PER_QUANTITY * len(timing.output["quantities"])
        [flow_run] = prefect_post(self.api, "/flow_runs/filter", sort="START_TIME_DESC", limit=1)
        criteria = {
            "flow_runs": {"id": {"any_": [flow_run["id"]]}},
            "task_runs": {"state": {"type": {"any_": ["COMPLETED"]}}},
        }

        def has_all() -> bool:
            time.sleep(1)
            return prefect_post(self.api, "/task_runs/count", **criteria) == expected

        started = time.perf_counter()
        eventually(has_all, 300)
        print(
            f"{timing.output['study']}: {timing.seconds:.2f} s, {timing.peak_megabytes:,.0f} MB, "
            f"{timing.output['calls']:,} replies to {len(self.server.calls):,} requests; Prefect "
            f"had all {expected:,} task runs {time.perf_counter() - started:.0f} s later",
            flush=True,
        )

    def bare(self, concurrency: int) -> None:
        """Send the requests of the last run again, in the same order of rounds, with aiohttp."""
        stages: dict[str, list[list[dict]]] = {}
        for call in self.server.calls:
            stage = 1 if call.is_mediator else 2 * (call.round - 1)
            stages.setdefault(call.question, [[], [], []])[stage].append(call.body)

        async def replay() -> None:
            connector = aiohttp.TCPConnector(limit=concurrency)
            no_limit = aiohttp.ClientTimeout(total=None)
            async with aiohttp.ClientSession(connector=connector, timeout=no_limit) as session:

                async def send(body: dict) -> None:
                    async with session.post(f"{self.server.url}/v1/responses", json=body) as reply:
                        await reply.json()

                async def quantity(rounds: list[list[dict]]) -> None:
                    for bodies in rounds:
                        await asyncio.gather(*map(send, bodies))

                await asyncio.gather(*map(quantity, stages.values()))

        started = time.perf_counter()
        asyncio.run(replay())
        print(f"  bare asyncio, the same calls: {time.perf_counter() - started:.2f} s", flush=True)

    def latency(self) -> None:
        self.run(self.study("100 quantities at 10 s", 100, 10), 500)
        self.bare(500)

    def small(self) -> None:
        self.run(self.study("20 quantities at 1 s", 20, 1), 100)
        self.bare(100)

    def hundred(self) -> None:
        self.run(self.study("100 quantities at 1 s", 100, 1), 500)
        self.bare(500)

    def thousand(self) -> None:
        project = self.study("1,000 quantities at 1 s", 1000, 1)
        self.run(project, 500)
        self.bare(500)
        for line in ("status study.yaml", "run study.yaml", "verify study.yaml", "check"):
            best = min(self.timed(project, *line.split()).seconds for _ in range(3))
            print(f"  {line} with nothing changed, best of 3: {best:.2f} s", flush=True)

    def faults(self) -> None:
        for name, rate in (("no request failing", 0), ("a fifth of requests failing", 0.2)):
            self.run(self.study(f"100 quantities at 1 s, {name}", 100, 1, rate), 100)

    def throttled(self) -> None:
        self.run(self.study("100 quantities at 1 s, 20 taken at once", 100, 1, capacity=20), 100)


@contextmanager
def running_bench() -> Iterator[Bench]:
    with (
        tempfile.TemporaryDirectory() as root,
        ModelServer() as server,
        lease_server(Path(root) / "prefect", print) as address,
    ):
        os.environ["XDG_STATE_HOME"] = root
        os.environ["PREFECT_HOME"] = str(Path(root) / "prefect")
        yield Bench(Path(root), server, f"{address}/api")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; by default, all")
    parser.add_argument(
        "--beside", type=Path, help="another checkout's `delphi`, to take turns with"
    )
    parser.add_argument("--repeat", type=int, default=1, help="how often to run each case")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"there is no case {', '.join(unknown)}")
    commands = [COMMAND, options.beside.absolute()] if options.beside else [COMMAND]
    with running_bench() as bench:
        for case in options.cases or CASES:
            for command in commands * options.repeat:
                if options.beside:
                    print(command)
                bench.command = str(command)
                getattr(bench, case)()


if __name__ == "__main__":
    main()
