"""Bounds on a prompt's length in tokens, which hold whatever the model's tokenizer."""

import re
from collections.abc import Iterable
from functools import lru_cache

_WORD = re.compile(r"[^\W\d_]{1,16}|\d{1,3}")
# The schema, the chat template and the provider's own instructions for structured output.
_FRAMING_TOKENS = 1000


@lru_cache(maxsize=256)
def _words(text: str) -> int:
    return _WORD.subn("", text)[1]


def fewest_tokens(texts: Iterable[str]) -> int:
    """A word, or a group of three digits, is at least one token."""
    return sum(map(_words, texts))


def likely_tokens(texts: Iterable[str]) -> int:
    """English averages four bytes to a token."""
    return sum(max(len(text.encode()) // 4, _words(text)) for text in texts)


def most_tokens(texts: Iterable[str]) -> int:
    """A token is at least one byte."""
    return sum(len(text.encode()) for text in texts) + _FRAMING_TOKENS
