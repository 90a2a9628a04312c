"""The errors that users see as one line, without a traceback."""

import difflib
from collections.abc import Collection, Iterable


class DelphiError(Exception):
    """Something failed; the message says what and why. The command exits with 1."""


class BadInput(DelphiError):
    """An input is wrong, and no call was paid for. The command exits with 2.

    Messages read `file, place: cause`.
    """


def suggestion(word: str, choices: Iterable[str], likeness: float = 0.6) -> str:
    """Return ` Did you mean 'x'?` for the choice nearest to `word`, or nothing if none is near."""
    nearest = difflib.get_close_matches(word, list(choices), n=1, cutoff=likeness)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""


def require_among(name: str, known: Collection[str], cause: str) -> None:
    """Refuse an unknown name with `cause 'name'.`, and suggest the nearest."""
    if name not in known:
        raise BadInput(f"{cause} {name!r}.{suggestion(name, known)}")
