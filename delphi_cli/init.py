"""`delphi init`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.terminal import print_json, say


def init(
    directory: Annotated[Path, Argument(metavar="[DIR]", help="Where to write it.")] = Path(),
    example: Annotated[
        str, Option(help="phishing, cybench, ransomware, suppliers or pump-station.")
    ] = "phishing",
    as_json: options.AsJson = False,
) -> None:
    """Write an example study and its evidence."""
    study = delphi.init(directory, example=example)
    if as_json:
        print_json({"study": study})
    else:
        say(f"Wrote {study} and its evidence. Next: delphi run {study}")
