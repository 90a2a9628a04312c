"""Writes figures to the folder that `--figures` names."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from delphi_core.errors import BadInput
from delphi_core.export.destination import replacing
from delphi_core.providers.model import Model, model_warnings
from delphi_core.report.figure_style import GREY, RED, wrapped

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def require_folder(folder: Path) -> None:
    """Refuse, before any work, a folder that could not be written. Creates nothing."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise BadInput(f"--figures: {nearest} is not a folder that can be written to.")


def save_figure(
    figure: "Figure", path: Path, models: Sequence[Model], *, named: bool = False
) -> None:
    """A figure travels alone, so its caption warns of a small model. `named` lists the models."""
    warnings = model_warnings(models)
    lines = [wrapped(", ".join(map(str, models)), 80), *warnings] if named else warnings
    if caption := "\n".join(filter(None, lines)):
        # It goes below the figure's edge. A legend that is not pinned would follow it down,
        # and a pinned one is given no room, so the layout is settled first.
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for legend in figure.legends:
            legend.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
        colour = RED if warnings else GREY
        figure.supxlabel(caption, y=0, va="top", fontsize=9, color=colour, parse_math=False)
    with replacing(path) as draft:
        figure.savefig(draft, dpi=130, bbox_inches="tight")


def save_figures(
    figures: Iterable[tuple[str, "Figure"]],
    folder: Path,
    models: Sequence[Model],
    *,
    named: bool = False,
) -> tuple[Path, ...]:
    """Save each as NAME.png."""
    paths: list[Path] = []
    for name, figure in figures:
        stem = _stem(name)
        while (path := folder / f"{stem}.png") in paths:
            stem += "_"
        save_figure(figure, path, models, named=named)
        paths.append(path)
    return tuple(paths)


def _stem(name: str) -> str:
    """File systems limit a name's bytes, and some ignore its case. A long one loses its middle."""
    slug = re.sub(r"[^\w.]+", "-", name.lower()).strip("-.").encode()
    return (slug[:75] + slug[75:][-75:]).decode(errors="ignore")
