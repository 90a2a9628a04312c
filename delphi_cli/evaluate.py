"""`delphi evaluate`."""

from collections.abc import Callable, Collection
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

import scalable_delphi as delphi
from delphi_cli import evaluation_output as output
from delphi_cli import options
from delphi_cli.progress import progress_bar
from delphi_cli.run_output import STUDY_PRICE_HINT, report_failures, show_forecast
from delphi_cli.terminal import print_json, tell, warn
from delphi_core.errors import BadInput

app = Typer(help="Test whether a model and its panel can be trusted.", no_args_is_help=True)

_PRICE_HINT = "Give --input-price and --output-price."

BenchmarkNames = Annotated[
    list[str] | None, Option(help="bountybench, cybench or cybergym. Repeatable; default: all.")
]
KnownTable = Annotated[Path | None, Option(help="Your own table of known values.")]
HumanTable = Annotated[Path | None, Option(help="Your own human panels' judgements.")]
PersonaSet = Annotated[
    str | None,
    Option(help="security, general or superforecaster. Default: security; general for a table."),
]
Experts = Annotated[int | None, Option(help="The size of the panel. Default: 5.")]
BaselinesOnly = Annotated[bool, Option("--baselines-only", help="Ask no model.")]
RequirePass = Annotated[bool, Option("--require-pass", help="Exit with 1 unless it passes.")]
Cutoff = Annotated[str | None, Option(metavar="DATE", help="When the model's training ended.")]
SeedOption = Annotated[int, Option(help="Draws the order of rows and their anonymous labels.")]
Price = Annotated[float | None, Option(min=0, help="In USD per million tokens, if not known.")]
EvaluationFigures = Annotated[
    Path | None, Option(metavar="DIR", help="Default: figures, beside the warehouse.")
]


def _run(evaluate: Callable[..., Any], show: Callable[[Any], None], given: dict[str, Any]) -> None:
    as_json, require_pass = given["as_json"], given.pop("require_pass", False)
    arguments = options.passed_on(given)
    if require_pass and (given["dry_run"] or given["baselines_only"]):
        from delphi_core.evaluation.request import NO_VERDICT

        raise BadInput(NO_VERDICT)
    if given["dry_run"]:
        hint = STUDY_PRICE_HINT if given.get("study") else _PRICE_HINT
        show_forecast(evaluate(**arguments), as_json, hint)
        return
    with progress_bar() as on_progress:
        result = evaluate(**arguments, on_progress=on_progress)
    (print_json if as_json else show)(result)
    warn(result.warnings)
    report_failures(
        (f.quantity, f"{f.reason} ({f.benchmark}, {f.experiment})") for f in result.failures
    )
    if require_pass and result.verdict != "pass":
        tell(f"failed: --require-pass, and the verdict is {result.verdict}.", "red")
        raise Exit(1)
    if result.failures:
        raise Exit(1)


@app.command()
def calibration(
    study: Annotated[
        Path | None, Argument(metavar="[STUDY]", help="Score its panel on its known: values.")
    ] = None,
    benchmark: BenchmarkNames = None,
    table: KnownTable = None,
    model: options.ModelOption = None,
    personas: PersonaSet = None,
    experts: Experts = None,
    baselines_only: BaselinesOnly = False,
    require_pass: RequirePass = False,
    cutoff: Cutoff = None,
    seed: SeedOption = 0,
    concurrency: options.Concurrency = options.CONCURRENCY,
    dry_run: options.DryRun = False,
    budget: options.BudgetOption = None,
    input_price: Price = None,
    output_price: Price = None,
    figures: EvaluationFigures = None,
    warehouse: options.StudyWarehouse = None,
    allow_path: options.AllowPath = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Do estimates and intervals match known values?"""
    _run(delphi.evaluate_calibration, output.print_calibration, dict(locals()))


def _add_command(
    name: str, help: str, show: Callable[[Any], None], *, table: object, without: Collection[str]
) -> None:
    """Add an evaluation that takes no study, and otherwise has calibration's options."""
    own = dict(signature(calibration).parameters)
    for option in ("study", "allow_path", *without):
        del own[option]
    own["table"] = own["table"].replace(annotation=table)
    own["warehouse"] = own["warehouse"].replace(
        annotation=options.Warehouse, default=options.WAREHOUSE
    )

    def command(**given: Any) -> None:
        _run(getattr(delphi, f"evaluate_{name}"), show, given)

    command.__signature__ = Signature(list(own.values()))  # type: ignore[attr-defined]
    app.command(name, help=help)(command)


_add_command(
    "sensitivity",
    "Does more evidence bring the panel nearer the truth?",
    output.print_sensitivity,
    table=KnownTable,
    without=(),
)
_add_command(
    "alignment",
    "Does the panel agree with human panels?",
    output.print_alignment,
    table=HumanTable,
    without=("benchmark", "seed"),
)
_add_command(
    "personas",
    "Do the personas move the result more than asking again does?",
    output.print_personas,
    table=HumanTable,
    without=("benchmark", "seed", "baselines_only", "require_pass", "cutoff"),
)
_add_command(
    "recall",
    "Does the model know the values by heart?",
    output.print_recall,
    table=KnownTable,
    without=("personas", "experts", "seed", "baselines_only", "require_pass", "cutoff"),
)


@app.command()
def outcomes(
    study: options.StoredStudy,
    table: Annotated[Path, Option(help="What happened: rows of quantity, value and as_of.")],
    figures: EvaluationFigures = None,
    warehouse: options.StudyWarehouse = None,
    encoding: options.Encoding = "utf-8",
    as_json: options.AsJson = False,
) -> None:
    """Were past estimates right? Calls no model."""
    result = delphi.evaluate_outcomes(**options.passed_on(locals()))
    (print_json if as_json else output.print_track_record)(result)
    warn(result.warnings)
