"""`delphi serve`."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.terminal import print_json, say, tell


def serve(
    studies: Annotated[list[Path], Argument(metavar="STUDY...", help="The study files.")],
    every: Annotated[str | None, Option(help="How often to check: 30s, 10m, 6h, 1d or 1w.")] = None,
    cron: Annotated[str | None, Option(help="When to check, as a cron expression in UTC.")] = None,
    model: options.ModelOption = None,
    concurrency: options.Concurrency = options.CONCURRENCY,
    budget: Annotated[
        float | None, Option(min=0, help="The most to spend on each study in any 24 hours, in USD.")
    ] = None,
    host: Annotated[str, Option(help="Where the server listens, if one is started.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="Its port; 0 takes any free one.")] = 4200,
    warehouse: options.StudyWarehouse = None,
    allow_path: options.AllowPath = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Keep studies current on a schedule, with the Prefect UI."""
    arguments = options.passed_on(locals())

    def announce(address: str) -> None:
        if as_json:
            print_json({"ui": address})
        else:
            say(f"Prefect UI: {address}")
            say(f"Checking now, then {f'every {every}' if every else f'at {cron}'}. Ctrl-C stops.")
        sys.stdout.flush()

    with suppress(KeyboardInterrupt):
        delphi.serve(*arguments.pop("studies"), **arguments, on_ready=announce, on_message=tell)
