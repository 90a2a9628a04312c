"""The hashes that name texts and inputs. They are stored, so they must never change."""

import hashlib
import json


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def digest(content: object) -> str:
    return text_hash(json.dumps(content, sort_keys=True, allow_nan=False))
