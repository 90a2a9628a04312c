"""The `delphi` command."""

import gc
import io
import signal
import sys

import typer

from delphi_cli import check, evaluate, pool, record, risk, serve, sql, stress, study
from delphi_cli.terminal import tell
from delphi_core.errors import BadInput, DelphiError
from delphi_core.tuning import collect_garbage_rarely

app = typer.Typer(
    help="Estimate what nobody can measure, with a Delphi panel of language models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(study.init)
app.command()(study.run)
app.command()(study.status)
app.command()(serve.serve)
app.command()(record.history)
app.command()(record.export)
app.command()(record.verify)
app.command()(record.report)
app.command()(sql.sql)
app.command()(check.check)
app.add_typer(evaluate.app, name="evaluate")
app.command()(pool.pool)
app.command()(risk.risk)
app.command()(stress.stress)


def main() -> None:
    collect_garbage_rarely()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # results must not be lost to a narrow locale
    try:
        app()
    except (DelphiError, OSError) as error:
        tell(f"error: {error}", "red")
        sys.exit(2 if isinstance(error, BadInput) else 1)
    finally:
        gc.freeze()  # spares the collection of everything at exit
