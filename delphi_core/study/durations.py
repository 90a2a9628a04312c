"""Durations as users type them, for `max_age` and `--every`."""

import re
from datetime import timedelta

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def parse_duration(text: str) -> timedelta:
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([smhdwSHDW])", text.strip())
    if not found or not float(found[1]):
        raise ValueError(f"{text!r} is not a duration. Write a number and s, m, h, d or w: 30d")
    return timedelta(seconds=float(found[1]) * _SECONDS[found[2].lower()])
