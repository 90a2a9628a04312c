"""`delphi check`."""

from typer import Exit

import scalable_delphi as delphi
from delphi_cli import options
from delphi_cli.terminal import print_json, print_table, say, tell, warn
from delphi_core.formatting import count


def check(
    warehouse: options.Warehouse = options.WAREHOUSE, as_json: options.AsJson = False
) -> None:
    """Audit the warehouse with Great Expectations."""
    result = delphi.check(warehouse=warehouse)
    if as_json:
        print_json(result)
    elif result.suites:
        headers = ["suite", "rows", "rules", "failed"]
        rows = [[s.suite, f"{s.rows:,}", str(s.rules), str(s.failed)] for s in result.suites]
        print_table(headers, rows, right=headers[1:])
        say("\nPassed." if result.success else f"\nFailed {count(len(result.failures), 'rule')}.")
    warn(result.warnings)
    for failure in result.failures:
        tell(f"failed: {failure}", "red")
    if not result.success:
        raise Exit(1)
