"""The draws as a Parquet file."""

from pathlib import Path

import numpy as np

from delphi_core.export.destination import replacing
from delphi_core.risk.draws import ModelDraws


def write_draws(draws: ModelDraws, path: Path) -> None:
    """A row for each draw, and a column for each output and option."""
    import polars

    columns = draws.values
    for name, option in draws.options.items():
        while name in columns:
            name = f"option {name}"
        columns[name] = option.values
    with replacing(path) as draft, draft.open("wb") as file:
        frame = polars.DataFrame({name: np.array(values) for name, values in columns.items()})
        frame.write_parquet(file)
