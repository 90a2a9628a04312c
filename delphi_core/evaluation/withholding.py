"""Takes hidden names and known values out of descriptions."""

import re
from collections.abc import Iterable

from delphi_core.evaluation.datasets import Described
from delphi_core.stats.scoring import settled

WITHHELD = "[withheld]"
_WORD = re.compile(r"[^\W_]+")
# Digits that are part of a name, as in GPT-4.1, are not a number.
_NUMBER = re.compile(
    r"(?<![\w.])(?<![^\W\d]-)(?P<digits>\.?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?)"
    r"(?P<percent>\s*(?:%|per ?cent))?",
    re.IGNORECASE,
)


def name_pattern(hidden: Iterable[Described]) -> re.Pattern[str]:
    """Match the names and aliases however they are spaced, and their capitalised words.

    Hiding `Claude 3 Opus` hides `claude-3-opus`, `Claude` and `Opus`; `patch` hides `patching`.
    """
    names = {name for item in hidden for name in (item.name, *item.aliases) if name}
    words = {
        word
        for name in names
        for word in _WORD.findall(name)
        if len(word) > 1 and not word.isdigit() and not (word.isalpha() and word.islower())
    }
    # The longest comes first, so that no tail of a name is left behind.
    forms = [_any_spelling(name) for name in sorted(names, key=lambda name: (-len(name), name))]
    # Short words keep their case, or hiding `The Old Mill` would hide every `the`.
    forms += [_whole(f"(?i:{word})" if len(word) > 3 else word) for word in sorted(words)]
    return re.compile("|".join(forms) or "(?!)")


def _any_spelling(name: str) -> str:
    characters = "".join(_WORD.findall(name))
    # Scripts that are written without spaces have no word edges to look for.
    if characters.lower() == characters.upper() and not characters.isdigit():
        return re.escape(name)
    if len(characters) < 3:
        return _whole(re.escape(name))
    spelling = r"[\W_]{0,3}".join(characters)
    return _whole(f"(?i:{spelling})" + (r"[^\W_]*" if len(characters) > 3 else ""))


def _whole(pattern: str) -> str:
    return rf"(?<![^\W_]){pattern}(?![^\W_])"


def without_values(text: str, values: frozenset[float]) -> str:
    """Withhold each number that is one of `values`, written plainly or as a percentage.

    Callers pass every value of the table, not only the one being asked for: a gap that appeared
    in just one prompt would point to the answer.
    """

    def replace(match: re.Match[str]) -> str:
        readings = _readings(match["digits"])
        if match["percent"]:
            readings |= {settled(reading / 100) for reading in readings}
        return WITHHELD if readings & values else match[0]

    return _NUMBER.sub(replace, text)


def _readings(digits: str) -> set[float]:
    """What the digits could mean, with a decimal point or with a decimal comma."""
    spellings = (digits.replace(",", ""), digits.replace(".", "").replace(",", "."))
    usable = spellings if "," in digits else spellings[:1]
    return {settled(float(spelling)) for spelling in usable if spelling.count(".") < 2}
