"""Takes a model's answer from a text that may begin with its thinking."""

import json
import re

_END_OF_THOUGHT = re.compile(r"</(?:think|thinking|thought|reasoning)>|\[/THINK\]")


def _is_json(text: str) -> bool:
    unfenced = text.strip().removeprefix("```").removeprefix("json").removesuffix("```")
    try:
        json.loads(unfenced, strict=False)
    except (ValueError, RecursionError):
        return False
    return True


def final_answer(text: str) -> str:
    """What follows the thinking, if that is JSON up to the very end, and so not a draft.

    Any other text stays whole, as does an answer that only quotes such a tag.
    """
    ends = [found.end() for found in _END_OF_THOUGHT.finditer(text)]
    if not ends or _is_json(text):
        return text
    return next((text[end:].strip() for end in ends if _is_json(text[end:])), text)
