"""Bounds on a prompt's length in tokens, which hold whatever the model's tokenizer."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

_HAN, _KANA, _WIDE_PUNCTUATION = (
    "\\u3400-\\u9fff",
    "\\u3040-\\u30ff",
    "\\u3000-\\u303f\\uff00-\\uff65",
)
_ASCII_SIGNS = r"!-@\[-`{-~"
# Whatever is not ASCII counts as a letter, so that a combining mark does not split its word.
_WORD = re.compile(
    rf"[^\s\x00-\x1f{_ASCII_SIGNS}{_HAN}{_KANA}{_WIDE_PUNCTUATION}]{{1,16}}"
    rf"|[0-9]{{1,3}}|[{_HAN}]{{1,2}}|[{_KANA}]{{1,4}}"
)
_SIGN_OR_DIGIT = re.compile(rf"[\n{_ASCII_SIGNS}]")
_CHAT_TEMPLATE_TOKENS = 100
# The schema, the chat template and the provider's own instructions for structured output.
_FRAMING_TOKENS = 1000


@lru_cache(maxsize=256)
def _words(text: str) -> int:
    return _WORD.subn("", text)[1]


def fewest_tokens(texts: Iterable[str]) -> int:
    """A word is at least one token, as are three digits, two Han characters or four kana."""
    return sum(map(_words, texts))


def likely_tokens(texts: Iterable[str]) -> int:
    """English averages four bytes to a token."""
    return sum(max(len(text.encode()) // 4, _words(text)) for text in texts)


def most_tokens(texts: Iterable[str]) -> int:
    """A token is at least one byte."""
    return sum(len(text.encode()) for text in texts) + _FRAMING_TOKENS


@dataclass(frozen=True)
class PromptSize:
    """In tokens. `ample` errs high, but not by the factor of four that `most_tokens` does."""

    likely: int
    ample: int


@lru_cache(maxsize=256)
def _ample(text: str) -> int:
    """Some tokenizers give each digit and sign a token. Few take under three bytes for the rest."""
    signs = _SIGN_OR_DIGIT.subn("", text)[1]
    return signs + (len(text.encode()) - signs) // 3


def prompt_size(texts: Sequence[str]) -> PromptSize:
    return PromptSize(likely_tokens(texts), sum(map(_ample, texts)) + _CHAT_TEMPLATE_TOKENS)
