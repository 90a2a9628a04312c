"""The `delphi` command."""

import gc
import io
import signal
import sys

import typer

from delphi_cli import (
    approve,
    check,
    evaluate,
    export,
    history,
    init,
    pool,
    report,
    risk,
    run,
    serve,
    sql,
    status,
    stress,
    verify,
)
from delphi_cli.terminal import tell, warn
from delphi_core.deferral import defer_imports
from delphi_core.errors import BadInput, DelphiError
from delphi_core.tuning import collect_garbage_rarely

# No command uses these, and they would add a second to the start of a run.
SELDOM_USED = (
    "numpy.f2py",
    "numpy.testing",
    "openai.types",
    "openai.types.responses",
    "prefect.blocks.notifications",
    "prefect.blocks.webhook",
)

app = typer.Typer(
    help="Estimate what nobody can measure, with a Delphi panel of language models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(init.init)
app.command()(run.run)
app.command()(status.status)
app.command()(serve.serve)
app.command()(history.history)
app.command()(export.export)
app.command()(approve.approve)
app.command()(verify.verify)
app.command()(report.report)
app.command()(sql.sql)
app.command()(check.check)
app.add_typer(evaluate.app, name="evaluate")
app.command()(pool.pool)
app.command()(risk.risk)
app.command()(stress.stress)


def main() -> None:
    collect_garbage_rarely()
    defer_imports(*SELDOM_USED)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # results must not be lost to a narrow locale
    try:
        app()
    except (DelphiError, OSError) as error:
        warn(getattr(error, "__notes__", ()))
        tell(f"error: {error}", "red")
        sys.exit(2 if isinstance(error, BadInput) else 1)
    finally:
        gc.freeze()  # spares the collection of everything at exit
