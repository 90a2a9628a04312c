"""Renders a template as one page that can neither load nor run anything."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2

from delphi_core import formatting
from delphi_core.report.axis import Axis, axis_for
from delphi_core.report.notices import Notice
from delphi_core.report.state import ReportState
from delphi_core.stats.effects import Effect
from delphi_core.store.codec import now

_TEMPLATES = Path(__file__).with_name("templates")


def _finding(effect: Mapping[str, Any]) -> str:
    return Effect(**effect).finding


def _exceedance(points: Sequence[Mapping[str, float]]) -> tuple[Axis, str] | None:
    """An axis, and the path of a falling staircase in a box of 100 by 100."""
    if len(points) < 2:
        return None
    axis = axis_for([point["value"] for point in points], "log")
    steps = (f"H{axis.place(p['value']):g}V{100 - 100 * p['probability']:.1f}" for p in points)
    return axis, f"M0 0{''.join(steps)}H100"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"finding": _finding, "exceedance": _exceedance}
    formats = ("number", "signed", "percent", "correlation", "amount", "dollars", "moment")
    environment.filters |= {name: getattr(formatting, name) for name in formats}
    environment.globals |= {
        "interval": formatting.interval,
        "distribution": formatting.distribution,
        "count": formatting.count,
        "PROBABILITY": formatting.PROBABILITY,
    }
    return environment


def render(template: str, state: ReportState, notices: Sequence[Notice], **values: Any) -> str:
    style = (_TEMPLATES / "style.css").read_text("utf-8")
    page = _environment().get_template(f"{template}.html.j2")
    return page.render(
        state=state,
        notices=notices,
        style=style,
        style_hash=base64.b64encode(hashlib.sha256(style.encode()).digest()).decode(),
        written_at=now(),
        version=version("scalable-delphi"),
        **values,
    )
