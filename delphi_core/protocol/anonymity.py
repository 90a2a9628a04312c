"""Removes from a text whatever would tell which panelist wrote it."""

import re
from collections.abc import Callable
from functools import partial

from delphi_core.study.values import Panel, Quantity

REMOVED = "[name removed]"
# What a model may call itself, by a word in its id.
_FAMILIES = {
    "claude": ("Claude", "Anthropic"),
    "gpt": ("ChatGPT", "GPT", "OpenAI"),
    "gemini": ("Gemini",),
    "gemma": ("Gemma",),
    "llama": ("Llama",),
    "mistral": ("Mistral",),
    "qwen": ("Qwen",),
    "deepseek": ("DeepSeek",),
    "smollm": ("SmolLM",),
}


def _phrase(name: str) -> str:
    return r"[\s_-]+".join(map(re.escape, re.split(r"[\s_-]+", name.strip())))


def _is_wordlike(name: str) -> bool:
    """A name such as `1` or `B` cannot be told from ordinary text, except after "expert"."""
    return sum(map(str.isalpha, name)) >= (3 if name.isascii() else 2)


def anonymiser(panel: Panel, quantity: Quantity, context: str) -> Callable[[str], str]:
    """Hide the panel's roles, backgrounds, seats, models and people.

    A model family that the question or the evidence mentions is the subject, and stays.
    """
    people = {row.expert for row in (*quantity.people, *quantity.prior)}
    names = {*people, *panel.model_names}
    for seat in panel.seats:
        names |= {seat.persona.role, seat.persona.background.rstrip(".")}
    for model in panel.models:
        names |= {model.id, model.name.rpartition("/")[2]}
    patterns = [
        _phrase(name)
        for name in sorted(names, key=lambda name: (-len(name), name))
        if _is_wordlike(name)
    ]

    labels = sorted({*(seat.label for seat in panel.seats), *people}, reverse=True)
    patterns.append(rf"(?:expert|panell?ist|seat)\s+(?-i:{'|'.join(map(re.escape, labels))})")
    parts = {part for person in people for part in person.split() if part[0].isupper()}
    patterns += [f"(?-i:{re.escape(part)})" for part in sorted(parts) if _is_wordlike(part)]

    models = " ".join(f"{model.name} {model.listed_id}" for model in panel.models).lower()
    if aliases := [alias for word, known in _FAMILIES.items() if word in models for alias in known]:
        texts = [context, quantity.question, *(item.text for item in quantity.evidence)]
        patterns += [
            rf"{alias}(?:-?\d(?:[\w.-]*\w)?)?"
            for alias in aliases
            if not any(alias in text for text in texts)
        ]
    return partial(
        re.compile(rf"(?<!\w)(?:{'|'.join(patterns)})(?!\w)", re.IGNORECASE).sub, REMOVED
    )
