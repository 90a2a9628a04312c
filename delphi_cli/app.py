"""The `delphi` command."""

import sys

import typer

from delphi_cli.pool import pool
from delphi_cli.terminal import tell
from delphi_core.errors import BadInput, DelphiError

app = typer.Typer(
    help="Estimate what nobody can measure, with a Delphi panel of language models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _group() -> None:
    pass


app.command()(pool)


def main() -> None:
    try:
        app()
    except (DelphiError, OSError) as error:
        tell(f"error: {error}", "red")
        sys.exit(2 if isinstance(error, BadInput) else 1)
