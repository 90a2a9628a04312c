"""Arguments and options that mean the same on every command."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from delphi_core.engine.options import DEFAULT_WAREHOUSE
from delphi_core.providers.registry import DEFAULT_CONCURRENCY

WAREHOUSE = Path(DEFAULT_WAREHOUSE)
CONCURRENCY = DEFAULT_CONCURRENCY

StudyFile = Annotated[Path, Argument(metavar="STUDY", help="The study file.", show_default=False)]
StoredStudy = Annotated[
    str, Argument(metavar="STUDY", help="The study's file, or its name.", show_default=False)
]
OutputFile = Annotated[Path | None, Option("--output", "-o", help="The file to write.")]
Warehouse = Annotated[Path, Option(help="The DuckDB warehouse. Its journal lies beside it.")]
StudyWarehouse = Annotated[
    Path | None,
    Option(help="The DuckDB warehouse. Default: the study's last, or warehouse.duckdb."),
]
AsJson = Annotated[bool, Option("--json", help="Print one JSON document.")]
Encoding = Annotated[str, Option(help="The encoding of text files, such as cp1252 or utf-16.")]
ModelOption = Annotated[
    str | None,
    Option(help="PROVIDER:ID, as in openai:gpt-6.2-sol or azure:DEPLOYMENT, for every seat."),
]
AllowPath = Annotated[
    list[Path] | None,
    Option(help="A folder outside the study's own whose files the study may name. Repeatable."),
]
Concurrency = Annotated[int, Option(min=1, help="The most calls under way at once, per model.")]
BudgetOption = Annotated[float | None, Option(min=0, help="The most to spend, in USD.")]
DryRun = Annotated[bool, Option("--dry-run", help="Count calls, tokens and cost; call nothing.")]
FiguresOption = Annotated[
    Path | None, Option(metavar="DIR", help="A folder to write plots to, as PNG.")
]


def passed_on(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """A command's `locals()` as arguments for its Python function, which names them alike."""
    return {k: value for k, value in parameters.items() if k != "as_json" and value is not None}
