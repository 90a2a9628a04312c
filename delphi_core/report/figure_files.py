"""Writes figures to the folder that `--figures` names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from delphi_core.engine.resolution import SMALL_MODEL_WARNING
from delphi_core.errors import BadInput
from delphi_core.export.destination import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def require_folder(folder: Path) -> None:
    """Refuse, before any work, a folder that could not be written. Creates nothing."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise BadInput(f"--figures: {nearest} is not a folder that can be written to.")


def save_figures(
    figures: Iterable[tuple[str, "Figure"]], folder: Path, warnings: Iterable[str]
) -> tuple[Path, ...]:
    """Save each as NAME.png. A figure travels alone, so it carries a small model's warning."""
    is_small, paths = SMALL_MODEL_WARNING in warnings, list[Path]()
    for name, figure in figures:
        # File systems limit a name's bytes, and some ignore its case.
        slug = re.sub(r"[^\w-]+", "-", name.lower()).strip("-")
        stem = slug.encode()[-150:].decode(errors="ignore")
        while (path := folder / f"{stem}.png") in paths:
            stem += "_"
        if is_small:
            figure.text(0.5, 0, SMALL_MODEL_WARNING, ha="center", va="top", color="#d55e00")
        with replacing(path) as draft:
            figure.savefig(draft, dpi=130, bbox_inches="tight")
        paths.append(path)
    return tuple(paths)
