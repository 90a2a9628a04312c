"""The core runs a panel by itself."""

import subprocess
import sys

SCRIPT = """
import sys
from pathlib import Path
from delphi_core.engine.loop import Venue, run_panels
from delphi_core.engine.options import RunOptions
from delphi_core.engine.run import open_run
from delphi_core.engine.tracker import Tracker
from delphi_core.study.loader import load_study

class Printing(Tracker):
    async def track(self, kind, label, work):
        print(kind)
        await work()

with open_run([load_study("study.yaml")], RunOptions(Path("warehouse.duckdb"))) as run:
    run_panels(run, Printing(), Venue)
    print(run.finish()[0].quantities[0].status, "prefect" in sys.modules)
"""


def test_a_panel_runs_without_prefect_and_each_step_goes_through_the_tracker(project):
    project.study(panel={"size": 1})
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], text=True)
    assert printed.split() == ["expert", "mediator", "expert", "aggregate", "elicited", "False"]
