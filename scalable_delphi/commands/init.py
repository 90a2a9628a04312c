"""`delphi init`."""

from importlib.resources import files
from pathlib import Path

from delphi_core.errors import BadInput, suggestion

_EXAMPLES = Path(str(files("delphi_data"))) / "examples"


def init(directory: str | Path = ".", *, example: str = "phishing") -> Path:
    """Write an example study and its evidence, and return the study file. Overwrites nothing."""
    names = sorted(folder.name for folder in _EXAMPLES.iterdir())
    if example not in names:
        hint = suggestion(example, names) or f" The examples: {', '.join(names)}."
        raise BadInput(f"--example: there is no example {example!r}.{hint}")
    source = _EXAMPLES / example
    copies = {
        Path(directory) / file.relative_to(source): file.read_bytes()
        for file in sorted(source.rglob("*"))
        if file.is_file()
    }
    for target, content in copies.items():
        if target.exists() and target.read_bytes() != content:
            raise BadInput(f"{target}: this file exists already. Name an empty folder.")
    for target, content in copies.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
    return Path(directory) / "study.yaml"
