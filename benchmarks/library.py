"""Measures what a library costs: characters sent after each kind of edit, then time and memory.

The stand-in reader chooses a passage if it names the question's vendor. Run this from the
repository's root, on a machine that is otherwise idle:

    .venv/bin/python -m benchmarks.library [characters] [scale]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.scale import MODEL, Bench, running_bench
from tests.documents import paragraphs, pdf, typeset
from tests.project import Project, question

LINES_A_PAGE = 40
REFRESH = "import sys; from delphi_flows.refresh import refresh; refresh(*sys.argv[1:])"


def vendor(number: int) -> str:
    return f"VENDOR{number:04}"


def report(length: int, vendors: range) -> list[str]:
    """Pages of made-up words. A vendor is named all through one page or, every other one, two."""
    pages = typeset(paragraphs(12 * length, vendors[0]), LINES_A_PAGE)[:length]
    for place, number in enumerate(vendors):
        first = place * (length - 10) // len(vendors)
        for page in range(first, first + 1 + number % 2):
            lines = pages[page].split("\n")
            for line in range(2, len(lines), 5):
                lines[line] += f" {vendor(number)}"
            pages[page] = "\n".join(lines)
    return pages


def printed(pages: list[str]) -> bytes:
    return pdf(*(f"{page}\n\nPage {n} of {len(pages)}" for n, page in enumerate(pages, start=1)))


def characters(bench: Bench) -> None:
    project, calls = Project(Path(tempfile.mkdtemp(dir=bench.root))), bench.server.calls
    pages, questions = report(100, range(60)), [question(vendor(n)) for n in range(60)]

    def sent() -> int:
        project.write("report.pdf", printed(pages))
        calls.clear()
        bench.timed(project, "run", "study.yaml", "--concurrency", 100)
        return sum(len(call.system) + len(call.user) for call in calls)

    def show(label: str, total: int, reference: int) -> None:
        panels = {call.question for call in calls if not call.is_reader}
        print(
            f"{label}: {total:,} characters, {total / reference:.2%} of {reference:,}; "
            f"{sum(call.is_reader for call in calls)} reader calls, {len(panels)} panels asked",
            flush=True,
        )

    # Every question has the same length, so one stands for all.
    project.study(questions[:1], {"model": MODEL}, name="whole", evidence="report.pdf")
    whole = len(questions) * sent()
    project.study(questions, {"model": MODEL}, library="report.pdf")
    show("first run, against the report shown whole", first := sent(), whole)
    pages[95] = pages[95].replace("\n", " The canteen was painted.\n", 1)
    show("an irrelevant edit, against the first run", sent(), first)
    pages.insert(0, "A letter from the chair.")
    show("a new first page", sent(), first)
    pages[1] = pages[1].replace(vendor(0), f"{vendor(0)} was breached", 1)
    show("a relevant edit", sent(), first)


def scale(bench: Bench) -> None:
    project = Project(Path(tempfile.mkdtemp(dir=bench.root)))
    for number in range(200):
        project.write(f"{number}.pdf", printed(report(50, range(5 * number, 5 * number + 5))))
    project.write("rows.csv", "id,file\n" + "".join(f"{vendor(n)},{n // 5}\n" for n in range(1000)))
    family = question("{id}", for_each="rows.csv", library="{file}.pdf")
    study = project.study([family], {"model": MODEL})
    run = bench.timed(project, "run", "study.yaml", "--concurrency", 500)
    calls = run.output["calls"]
    print(f"first run: {run.seconds:.0f} s, {run.peak_megabytes:,.0f} MB, {calls:,} calls")
    for command in ("status", "run"):
        best = min(bench.timed(project, command, "study.yaml").seconds for _ in range(3))
        print(f"{command} with nothing changed, best of 3: {best:.2f} s", flush=True)
    environment = os.environ | bench.server.environment | {"PREFECT_API_URL": bench.api}
    started = time.perf_counter()
    line = [sys.executable, "-c", REFRESH, study, project.root / "warehouse.duckdb"]
    subprocess.run(line, env=environment, check=True, capture_output=True)
    print(f"the scheduled flow, in a new process: {time.perf_counter() - started:.2f} s")


if __name__ == "__main__":
    with running_bench() as bench:
        for case in (characters, scale):
            if case.__name__ in sys.argv[1:] or not sys.argv[1:]:
                case(bench)
