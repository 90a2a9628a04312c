"""Whether an experiment's panels sat in full."""

from collections.abc import Collection, Iterable


def thin_runs(missing: Iterable[Collection[str]]) -> list[str]:
    """Given the seats that each panel run lacked, a warning if any did."""
    thin = sum(map(bool, missing))
    warning = f"An expert was missing from {thin:,} of the runs, which may itself move an estimate."
    return [warning] if thin else []
